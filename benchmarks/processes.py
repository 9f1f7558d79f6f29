"""Running a script as a process of its own, as a user would. It needs Linux."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryFile

from topictorch.errors import FitError

TRAIN = Path(__file__).parents[1] / "train.py"
# A process inherits its parent's peak memory, so the one to be measured gets a small parent.
_LAUNCHER = """
import resource, subprocess, sys
code = subprocess.call([sys.executable, *sys.argv[1:]])
if code:
    sys.exit(f"Its own status was {code}.")
print("", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def python(*words: object, **variables: str) -> str:
    """Run Python with these arguments and environment variables, and return what it printed."""
    command = [sys.executable, *map(str, words)]
    with TemporaryFile("w+", errors="replace") as log:
        code = subprocess.call(command, env=os.environ | variables, stdout=log, stderr=log)
        log.seek(0)
        if code:
            raise FitError(f"{' '.join(command)} ended with status {code}:\n{log.read()}")
        return log.read()


def peak_bytes(*words: object, **variables: str) -> int:
    """The same, but return its peak memory."""
    return measured(*words, **variables)[1]


def measured(*words: object, **variables: str) -> tuple[str, int]:
    """Both what it printed and its peak memory."""
    said = python("-c", _LAUNCHER, *words, **variables)
    return said, int(said.split()[-1]) * 1024
