"""Fits, and the demo's whole command, beside other processes that each keep a core busy.

The default is compared with one thread, and with threads that always spin. They take turns --repeats times,
so that a drift in the machine's speed falls on all alike.
"""

import math
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import product
from tempfile import TemporaryDirectory
from unittest import mock

from benchmarks.bench import OURS, Bench, Row
from benchmarks.processes import TRAIN, python
from topictorch import kernels
from topictorch.errors import TopictorchWarning
from topictorch.kernels import waiting
from topictorch.methods.registry import method_named

PEERS = ()
METHODS = ("lda", "hdp", "nmf", "lsa", "fa", "docnade", "nvdm")
NETWORK_PASSES = 3


def rows(bench: Bench) -> Iterator[Row]:
    turn = replace(bench, repeats=1)
    for others, name in product((0, 1, 2 * bench.threads), (*METHODS, "command")):
        if not bench.wants(case := f"{name}, beside {others}"):
            continue
        timed = partial(_command, turn) if name == "command" else partial(_fit, turn, name)
        ways = {OURS: partial(timed, bench.threads), "one thread": partial(timed, 1)}
        if name != "command":
            ways["always spinning"] = partial(_spinning, ways[OURS])
        with _others(others):
            turns = [[way() for way in ways.values()] for _ in range(bench.repeats)]
        for way, times in zip(ways, zip(*turns, strict=True), strict=True):
            yield Row(case, way, statistics.median(times))
    kernels.set_threads(bench.threads)


def _fit(bench: Bench, name: str, threads: int) -> float:
    options = {} if name == "hdp" else {"k": bench.k[0]}
    options |= {"passes": NETWORK_PASSES} if name in ("docnade", "nvdm") else {}
    kernels.set_threads(threads)
    time.sleep(waiting.LOOK_EVERY)
    with warnings.catch_warnings(action="ignore", category=TopictorchWarning):  # that networks stop early
        return bench.fit(partial(method_named(name), seed=bench.seed, **options))[0]


def _spinning(timed: Callable[[], float]) -> float:
    with mock.patch.object(waiting, "cores_left", return_value=math.inf):
        return timed()


def _command(bench: Bench, threads: int) -> float:
    with TemporaryDirectory() as folder:
        words = f"k={bench.k[0]}", f"threads={threads}", f"out={folder}/run", "overwrite=true"
        return bench.time(partial(python, TRAIN, *words))[0]


@contextmanager
def _others(number: int) -> Iterator[None]:
    with ExitStack() as cleanup:
        for _ in range(number):
            process = cleanup.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            cleanup.callback(process.kill)
        yield
