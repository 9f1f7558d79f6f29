"""Which device and which form of the kernels to run, and on how many threads."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch

from topictorch.errors import InputError, warn
from topictorch.settings import require, require_choice

_BYTES_AN_ENTRY = 96  # eight for the matrix, the rest for its weighted, shuffled and transposed copies
_chosen: ContextVar[str] = ContextVar("backend", default="auto")
_numba = threading.local()  # the `threads` that we last gave it; its count belongs to the calling thread


def resolve_device(name: str | torch.device = "auto") -> torch.device:
    """Turn "auto", "cpu", "cuda" or "cuda:1" into a device that this machine has."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, number = str(name).replace("gpu", "cuda").partition(":")
    well_formed = kind in ("cpu", "cuda") and (not number or number.isdecimal())
    require(well_formed, "device", name, "auto, cpu, cuda or cuda:N")
    if kind == "cpu":
        return torch.device("cpu")
    present = torch.cuda.device_count()
    if int(number or 0) >= present:
        raise InputError(
            f"device={name} was asked for, but PyTorch finds {present or 'no'} GPUs; try device=cpu."
        )
    return torch.device("cuda", int(number) if number else torch.cuda.current_device())


def block_entries(device: torch.device, entries: int) -> int | None:
    """How many of a sparse matrix's `entries` to bring to `device` at a time; None if it can live there.

    It goes by the card's size and not by what is free, so that the same fit is cut the same way each time.
    """
    if device.type != "cuda":
        return None
    room = torch.cuda.get_device_properties(device).total_memory // _BYTES_AN_ENTRY
    return None if entries <= room else room // 4


def free_memory(device: torch.device) -> int:
    """A GPU's unused bytes, with those that torch keeps for reuse."""
    kept = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + kept


@contextmanager
def use(backend: str) -> Iterator[None]:
    """Run one form of the kernels whatever the device: "torch", "numba", "triton", or "auto"."""
    require_choice("kernels", backend, ("auto", "torch", "numba", "triton"))
    token = _chosen.set(backend)
    try:
        yield
    finally:
        _chosen.reset(token)


def backend_for(device: torch.device) -> str:
    chosen = _chosen.get()
    if chosen == "numba" and device.type != "cpu":
        raise InputError("kernels=numba runs on the CPU only; add device=cpu, or use kernels=auto.")
    if chosen == "triton" and (obstacle := _triton_obstacle(device)):
        raise InputError(f"kernels=triton cannot run, because {obstacle}; use kernels=auto.")
    if chosen != "auto":
        return chosen
    return "numba" if device.type == "cpu" else _gpu_backend(device)


@cache
def _gpu_backend(device: torch.device) -> str:
    if obstacle := _triton_obstacle(device):
        warn(
            f"The GPU will use the slower plain-torch kernels, because {obstacle}; device=cpu may be quicker."
        )
    return "torch" if obstacle else "triton"


@cache
def _triton_obstacle(device: torch.device) -> str | None:
    if not find_spec("triton"):
        return "Triton is not installed"
    import triton

    if triton.knobs.runtime.interpret:
        return None
    if device.type != "cuda":
        return "Triton needs a GPU"
    if torch.cuda.get_device_capability(device) < (7, 0):
        return "this GPU is too old for Triton"
    try:
        triton.runtime.driver.active.get_current_target()  # builds a C extension on first use
    except Exception:  # whatever a missing compiler, header or driver library raises
        return "Triton could not start (it needs a C compiler and Python's header files)"
    return None


def run(kernel: str, device: torch.device, *arguments: Any) -> Any:
    """Call `launch` in kernels/<kernel>_<backend>.py."""
    backend = backend_for(device)
    launch = _launch_of(kernel, backend)
    if backend == "numba" and getattr(_numba, "threads", None) != torch.get_num_threads():
        set_threads(torch.get_num_threads())
    if device.type != "cuda":
        return launch(*arguments)
    with torch.cuda.device(device):  # Triton launches on the current GPU, wherever its arguments are
        return launch(*arguments)


@cache
def _launch_of(kernel: str, backend: str) -> Any:
    return import_module(f"topictorch.kernels.{kernel}_{backend}").launch


def set_threads(threads: int) -> None:
    """Give numba and torch the same number of threads."""
    import numba

    require(threads >= 1, "threads", threads, "at least 1")
    config: Any = numba.config
    # OpenMP shares its threads with torch; an installed TBB would otherwise be chosen, and fight it.
    config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]
    numba.set_num_threads(min(threads, config.NUMBA_NUM_THREADS))
    _numba.threads = threads
    # Starting numba's threads resets torch's count.
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)


def is_broken() -> bool:
    """Whether this process has used CUDA and can no longer. After a fault in a kernel, every call fails."""
    try:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
    except RuntimeError:
        return True
    return False
