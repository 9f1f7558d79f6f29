"""Timing a call, and stopping one that takes too long."""

import gc
import multiprocessing
import signal
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch

T = TypeVar("T")

# One timing of a quick call is mostly noise, so it is repeated for this long, or this often.
QUICK_SECONDS, QUICK_REPEATS = 0.3, 50


class Stopped(BaseException):  # not an Exception, which a peer might catch
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


def measure(
    work: Callable[..., T],
    setup: Callable[[], Any] | None,
    repeats: int,
    device: torch.device,
    limit: float | None = None,
) -> tuple[float, T]:
    """The median seconds of `work()`, or of `work(setup())` with `setup` untimed, and its last result."""

    def now() -> float:
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        return time.perf_counter()

    gc.collect()
    times: list[float] = []
    opened = now()
    while True:
        given = () if setup is None else (setup(),)
        with _stopping_after(limit):
            began = now()
            result = work(*given)
            times.append(now() - began)
        if len(times) >= repeats and (now() - opened > QUICK_SECONDS or len(times) >= QUICK_REPEATS):
            return statistics.median(times), result


@contextmanager
def _stopping_after(limit: float | None) -> Iterator[None]:
    """Raise Stopped at the first line of Python after `limit` seconds.

    It takes a signal, because a process forked after OpenMP's threads have run would hang.
    """
    if limit is None:
        yield
        return

    def stop(*_: Any) -> None:
        raise Stopped(time.perf_counter() - began)

    began, earlier = time.perf_counter(), set(multiprocessing.active_children())
    handler = signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, limit)
    try:
        yield
    except Stopped:
        for worker in set(multiprocessing.active_children()) - earlier:
            worker.terminate()
        raise
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
