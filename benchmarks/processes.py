"""Running a script as a process of its own, as a user would. It needs Linux."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryFile

from topictorch.errors import FitError

TRAIN = Path(__file__).parents[1] / "train.py"


def python(*words: object, **variables: str) -> int:
    """Run Python with these arguments and environment variables, and return its peak memory in bytes."""
    command = [sys.executable, *map(str, words)]
    with (
        TemporaryFile("w+") as log,
        subprocess.Popen(command, env=os.environ | variables, stdout=log, stderr=log) as process,
    ):
        try:
            _, status, usage = os.wait4(process.pid, 0)
        except BaseException:  # as when a slow peer is stopped
            process.kill()
            raise
        if code := os.waitstatus_to_exitcode(status):
            log.seek(0)
            raise FitError(f"{' '.join(command)} ended with status {code}:\n{log.read()}")
    return usage.ru_maxrss * 1024
