"""The command line: configuration in, one task out."""

import gc
import logging
import os
import re
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from importlib import import_module
from typing import Any

from topictorch import __version__, console
from topictorch.errors import FitError, InputError, TopictorchWarning, explaining_memory, first_line
from topictorch.settings import CONF
from topictorch.storage.files import explained
from topictorch.tasks import TASKS, sources
from topictorch.tasks.job import groups, method_names

_LESS_MEMORY = "Lower k or data.max_words, or use fewer documents"
_EXAMPLES = """\
  {command} method=lda k=50                    # on the embedded State of the Union passages
  {command} method=nmf k=30 data.path=articles.csv data.text=body data.group=outlet out=runs/nmf30
  {command} -m method=lda,nmf k=10,20,50       # a sweep, with a subfolder for each job
  {command} task=study data.path=articles.csv  # compare the methods, and choose k
  {command} task=apply run=runs/nmf30 data.path=new.csv out=runs/new
  {command} task=report run=runs/nmf30         # again, after editing labels.csv
  {command} --config-path runs/nmf30           # repeat a run from its config.yaml"""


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
        with _plain_warnings(), _stopping_cleanly(), explaining_memory(_LESS_MEMORY):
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
    if {"--help", "-h", "help"} & set(arguments):
        return console.say(_help(arguments))
    if "--version" in arguments:
        return console.say(f"topictorch {__version__}")
    from topictorch.cli.overrides import compose, is_sweep

    jobs = [sources.with_kept_word_lists(job) for job in compose(arguments)]
    for job in jobs:
        job.check()
    if not jobs:
        return None
    task = jobs[0].config["task"]
    with nullcontext() if task == "report" else _saying_if_compiling():  # a report seldom loads numba
        if len(jobs) > 1 or is_sweep(arguments):  # hydra.mode=MULTIRUN needs no -m
            return import_module("topictorch.tasks.sweep").run(jobs)
        sources.refuse_inside([jobs[0].config["out"]], [jobs[0].config])
        return import_module(f"topictorch.tasks.{task}").run(jobs[0])


def _help(arguments: list[str]) -> str:
    chosen = dict(argument.partition("=")[::2] for argument in arguments)
    parts = [
        f"topictorch {__version__}: fit topic models to your texts, and choose among them.",
        "Options are written name=value.\n" + _EXAMPLES.format(command=console.command()),
        "Tasks\n" + "\n".join(f"  task={name:<23}{summary}" for name, summary in TASKS.items()),
        f"Methods\n  method={'|'.join(method_names())}\n  Add method=NAME to --help for its options.",
        "Options, with their defaults\n" + _options("config", ""),
    ]
    for group, choice in groups().items():
        if group == "method" and chosen.get(group) in method_names():
            choice = chosen[group]
        for name in [choice, "ray"] if group == "engine" else [choice]:
            parts.append(f"Options of {group}={name}\n" + _options(f"{group}/{name}", f"{group}."))
    return "\n\n".join(parts)


def _options(name: str, prefix: str) -> str:
    """The options of conf/<name>.yaml with their comments, which stand beside or above them."""
    text = (CONF / f"{name}.yaml").read_text(encoding="utf-8")
    lines = []
    for above, key, value, beside in re.findall(r"^((?:#.*\n)*)([a-z]\w*): (.+?)(?: +# (.*))?$", text, re.M):
        setting = f"{prefix}{key}={value.replace(', ', ',')}"
        lines.append(f"  {setting:<27} {beside or ' '.join(above.replace('# ', '').split())}".rstrip())
    return "\n".join(lines)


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
def _saying_if_compiling() -> Iterator[None]:
    from numba.core import event

    say_once = cache(console.say)

    class Numba(event.Listener):
        def on_start(self, event: Any) -> None:
            say_once("Compiling kernels for this machine. That slows this run, but not later ones.")

        def on_end(self, event: Any) -> None:
            pass

    class Triton(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            say_once(record.getMessage())

    logger, handler = logging.getLogger("topictorch.compiling"), Triton()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with event.install_listener("numba:compile", Numba()):
            yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """Treat `kill`, which is also how a scheduler ends a job, as Ctrl-C."""
    before = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
