"""A second Python that fits beside this one: both ends of the pipes between them.

It is a plain subprocess. So it never runs the user's script again, as multiprocessing would; nothing that it
is sent touches the disk; and it ends when its pipe closes, however its parent ended.
"""

import _thread
import gc
import io
import os
import pickle
import subprocess
import sys
import threading
import time
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass, field
from importlib import import_module
from queue import SimpleQueue
from typing import IO, Any

from topictorch import console
from topictorch.engines.local import attempt, code_version
from topictorch.errors import record_warnings, warn

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1"
)
_GRACE = 3  # seconds in which a stopped fit can clear its drafts away


@dataclass(frozen=True)
class Reply:
    outcome: Any
    warnings: list[str] = field(default_factory=list)
    printed: str = ""
    complained: str = ""

    def told(self) -> Any:
        """The outcome, once the user has heard all that the fit would have said in this process."""
        for line in self.printed.splitlines():
            console.say(line)
        for line in self.complained.splitlines():
            console.complain(line)
        for warning in self.warnings:
            warn(warning)
        return self.outcome


def start_python(module: str, function: str, stdout: int) -> "subprocess.Popen[bytes]":
    """Call a function in a Python that has this one's packages, one thread and no GPU."""
    search_path = {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {module} import {function}; {function}()"],
        stdin=subprocess.PIPE,
        stdout=stdout,
        stderr=subprocess.DEVNULL,
        env=os.environ | _ONE_THREAD | search_path | {"CUDA_VISIBLE_DEVICES": ""},
        start_new_session=True,  # Ctrl-C is for the parent, which then stops it
    )


class Helper:
    """Its methods wait for the other process, and raise ChildProcessError if that has died."""

    def __init__(self) -> None:
        self._process: Any = start_python(__name__, "serve", stdout=subprocess.PIPE)
        self.turn = threading.Lock()  # for whoever talks to it

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def load(self, task: bytes) -> bool:
        """Give it a working folder, `work` and `shared`. False if it cannot read them, or has other code."""
        return self._ask("load", task) == code_version()

    def run(self, item: Any) -> Reply | None:
        """None if the item or its outcome cannot travel, as a class that a notebook defines cannot."""
        try:
            return self._ask("run", pickle.dumps(item))
        except ChildProcessError:
            raise
        except Exception:  # each library refuses to be pickled in its own way
            return None

    def stop(self) -> None:
        with suppress(OSError):
            self._process.stdin.close()

    def wait(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_GRACE)
        self._process.kill()
        self._process.wait()
        self._process.stdout.close()

    def _ask(self, request: str, content: bytes) -> Any:
        try:
            _send((request, content), self._process.stdin)
            answer = pickle.load(self._process.stdout)
        except (EOFError, OSError, ValueError, pickle.PickleError):
            self._process.kill()
            self._process.wait()
            raise ChildProcessError from None
        return pickle.loads(answer)


def serve() -> None:
    """The helper's whole life."""
    requests: SimpleQueue[tuple[str, bytes]] = SimpleQueue()
    # Whatever a library prints or reads must stay out of the pipes.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for stream in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    threading.Thread(target=_listen, args=(incoming, requests), daemon=True).start()
    try:
        gc.set_threshold(100_000, 20, 100)  # as in the command line: looking for garbage slows imports
        import_module("topictorch.methods.core.model")  # while the parent has nothing for it yet
        gc.freeze()
        while (request := requests.get())[0] != "stop":
            try:
                if request[0] == "load":
                    work = shared = None  # their memory is needed
                    folder, work, shared = pickle.loads(request[1])
                    os.chdir(folder)
                    answer = pickle.dumps(code_version())
                else:
                    answer = pickle.dumps(_reply(work, shared, pickle.loads(request[1])))
            except Exception:  # a fit's own errors are outcomes, so something could not be read or sent
                answer = pickle.dumps(None)
            _send(answer, outgoing)
    finally:
        os._exit(0)  # taking torch down in good order would take a second


def _listen(incoming: IO[bytes], requests: SimpleQueue[tuple[str, bytes]]) -> None:
    with suppress(EOFError, OSError, pickle.PickleError):
        while True:
            requests.put(pickle.load(incoming))
    _thread.interrupt_main()
    requests.put(("stop", b""))
    time.sleep(_GRACE)
    os._exit(1)


def _reply(work: Any, shared: Any, item: Any) -> Reply:
    with (
        record_warnings(quietly=True) as warnings,
        redirect_stdout(io.StringIO()) as printed,
        redirect_stderr(io.StringIO()) as complained,
    ):
        outcome = attempt(work, shared, item)
    return Reply(outcome, warnings, printed.getvalue(), complained.getvalue())


def _send(message: Any, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()
