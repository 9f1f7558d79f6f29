"""The command line: configuration in, one task out."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from typing import Any

from topictorch import __version__, console
from topictorch.cli import compiling
from topictorch.cli.arguments import parse
from topictorch.cli.compose import compose
from topictorch.cli.messages import help_text
from topictorch.errors import FitError, InputError, TopictorchWarning, explaining_memory, first_line
from topictorch.results import sources
from topictorch.settings import config_dir
from topictorch.storage.files import explained
from topictorch.tasks.job import Job

_LESS_MEMORY = "Lower k or data.max_words, or use fewer documents"


def main(arguments: list[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    if arguments is not None:
        return _run(arguments)
    # Imports make many lasting objects. Looking among them for garbage, as they come and at exit, is slow.
    gc.set_threshold(100_000, 20, 100)
    # Huge pages make a large new tensor cheaper to fill. It is set for the whole process.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    status = _run(sys.argv[1:])
    gc.freeze()
    return status


def _run(arguments: list[str]) -> int:
    try:
        with _plain_warnings(), _kill_as_interrupt(), explaining_memory(_LESS_MEMORY):
            _dispatch(arguments)
    except (InputError, FitError) as error:
        console.complain(f"Error: {error}")
        return 2 if isinstance(error, InputError) else 1
    except OSError as error:
        console.complain(f"Error: {explained(error)}")
        return 1
    except RuntimeError as error:
        kernels = sys.modules.get("topictorch.kernels")
        if not (kernels and kernels.is_broken()):
            raise
        console.complain(f"Error: The GPU failed ({first_line(error)}); try kernels=torch or device=cpu.")
        return 1
    except KeyboardInterrupt as stop:
        how_to_go_on = getattr(stop, "__notes__", [])
        console.complain(" ".join(["Stopped. Nothing was left half written.", *how_to_go_on]))
        return 130
    return 0


def _dispatch(arguments: list[str]) -> None:
    if "--version" in arguments:
        return console.say(f"topictorch {__version__}")
    command = parse(arguments)
    with config_dir(command.config_dir):
        if command.help or "help" in command.overrides:
            return console.say(help_text(command.overrides))
        jobs, is_sweep = compose(command)
        return _run_jobs(jobs, is_sweep) if jobs else None


def _run_jobs(jobs: list[Job], is_sweep: bool) -> None:
    for job in jobs:
        job.check()
    task = jobs[0].config["task"]
    with nullcontext() if task == "report" else compiling.attended(jobs[0].config):  # it loads numba
        if is_sweep:
            return import_module("topictorch.tasks.sweep").run(jobs)
        sources.refuse_inside([jobs[0].config["out"]], [jobs[0].config])
        return import_module(f"topictorch.tasks.{task}").run(jobs[0])


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """Print ours as plain lines, once each. Libraries' are shown only under python -W."""
    shown = set()

    def show(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if (issubclass(category, TopictorchWarning) or sys.warnoptions) and str(message) not in shown:
            shown.add(str(message))
            console.complain(f"Warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", TopictorchWarning)
        warnings.showwarning = show
        yield


@contextmanager
def _kill_as_interrupt() -> Iterator[None]:
    """Treat `kill`, which is also how a scheduler ends a job, as Ctrl-C."""
    before = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
