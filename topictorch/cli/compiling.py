"""The first run after installing compiles its kernels. It says so, and has a second core share the work."""

import logging
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from topictorch import console


@contextmanager
def attended(config: Mapping[str, Any]) -> Iterator[None]:
    from numba.core import event

    say_once, cleanup = cache(console.say), ExitStack()

    @cache
    def on_first() -> None:
        from topictorch.engines.helper import start_python

        console.say("Compiling kernels for this machine. That slows this run, but not later ones.")
        if config["task"] == "fit" and config["threads"] != 1 and config["device"] in ("auto", "cpu"):
            ahead = start_python("topictorch.kernels.precompile", "precompile", stdout=subprocess.DEVNULL)
            cleanup.enter_context(ahead)
            cleanup.callback(ahead.kill)  # numba writes its cache all or nothing

    class Numba(event.Listener):
        def on_start(self, event: Any) -> None:
            on_first()

        def on_end(self, event: Any) -> None:
            pass

    class Triton(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            say_once(record.getMessage())

    logger, handler = logging.getLogger("topictorch.compiling"), Triton()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    cleanup.callback(logger.removeHandler, handler)
    with cleanup, event.install_listener("numba:compile", Numba()):
        yield
