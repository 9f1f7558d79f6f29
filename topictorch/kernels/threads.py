"""How many CPU threads torch and numba use."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar

import torch
from torch import Tensor

from topictorch.settings import require

T = TypeVar("T")

_SMALL = 320  # rows of a square matrix
_numba = threading.local()  # the `threads` that we last gave it; its count belongs to the calling thread
_workqueue_turn = threading.RLock()  # that layer aborts if two threads launch at once


def set_threads(threads: int) -> None:
    """Give numba and torch the same number of threads."""
    import numba

    require(threads >= 1, "threads", threads, "at least 1")
    config: Any = numba.config
    # OpenMP shares its threads with torch; an installed TBB would otherwise be chosen, and fight it.
    # On macOS numba can load conda's OpenMP beside torch's, and crash.
    config.THREADING_LAYER_PRIORITY = (
        ["workqueue", "omp", "tbb"] if sys.platform == "darwin" else ["omp", "tbb", "workqueue"]
    )
    numba.set_num_threads(min(threads, config.NUMBA_NUM_THREADS))
    _numba.threads = threads
    _numba.turn = _workqueue_turn if numba.threading_layer() == "workqueue" else nullcontext()
    # Starting numba's threads resets torch's count.
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)


def numba_turn() -> AbstractContextManager[Any]:
    """Launch a numba kernel in this. It then has as many threads as torch."""
    if getattr(_numba, "threads", None) != torch.get_num_threads():
        set_threads(torch.get_num_threads())
    return _numba.turn


def decompose(decomposition: Callable[..., T], square: Tensor, **options: Any) -> T:
    """A small matrix gets one thread. More are no quicker, and wait for each other at every row."""
    with one_thread() if len(square) <= _SMALL else nullcontext():
        return decomposition(square, **options)


@contextmanager
def one_thread() -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
