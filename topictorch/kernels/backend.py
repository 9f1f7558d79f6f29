"""Which form of the kernels to run."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch

from topictorch.errors import InputError, warn
from topictorch.kernels import self_test, waiting
from topictorch.kernels.threads import numba_turn
from topictorch.settings import require_choice

_FILES = {"torch": "reference", "numba": "cpu", "triton": "gpu"}  # in a kernel's folder
_chosen: ContextVar[str] = ContextVar("backend", default="auto")
_faults: dict[tuple[str, torch.device], dict[int, str | None]] = {}  # of a kernel on a card, by its tile


@contextmanager
def use(backend: str) -> Iterator[None]:
    """Run one form of the kernels whatever the device: "torch", "numba", "triton", or "auto"."""
    require_choice("kernels", backend, ("auto", *_FILES))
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
    triton.knobs.compilation.listener = triton.knobs.compilation.listener or _log_compiling
    return None


def _log_compiling(*, cache_hit: bool, **_: Any) -> None:
    if not cache_hit:
        logging.getLogger("topictorch.compiling").info(
            "Compiling kernels for this GPU. That slows this run, but not later ones."
        )


def run(kernel: str, device: torch.device, *arguments: Any, width: int | None = None) -> Any:
    """Call `launch` in the backend's file in kernels/<kernel>/.

    A kernel that is written in Triton gives the `width` of its dense rows, for which it is compiled.
    The others are plain torch on a GPU.
    """
    backend = backend_for(device)
    waiting.adapt(torch.get_num_threads())
    if backend == "numba":
        with numba_turn():
            return _launch_of(kernel, backend)(*arguments)
    on_card = device.type == "cuda"
    if backend == "triton" and (width is None or (on_card and not passes_self_test(kernel, device, width))):
        backend = "torch"
    # Triton launches on the current GPU, wherever its arguments are.
    with torch.cuda.device(device) if on_card else nullcontext():
        return _launch_of(kernel, backend)(*arguments)


def tile_width(width: int) -> int:
    """The power of two that holds a dense row in a Triton kernel."""
    return max(16, 1 << (width - 1).bit_length())


def passes_self_test(kernel: str, card: torch.device, width: int) -> bool:
    """Each tile is other machine code, and is tested when it is first needed."""
    faults, tile = _faults.setdefault((kernel, card), {}), tile_width(width)
    if tile not in faults:
        example = import_module(f"topictorch.kernels.{kernel}.reference").example
        launches = _launch_of(kernel, "triton"), _launch_of(kernel, "torch")
        fault = self_test.fault_of(f"{kernel}-{tile}", example, *launches, width, card)
        if fault and not any(faults.values()) and _chosen.get() == "auto":
            warn(f"Triton's {kernel} kernel {fault}, so the slower plain torch takes its place.")
        faults[tile] = fault
    if faults[tile] and _chosen.get() == "triton":
        raise InputError(f"Triton's {kernel} kernel {faults[tile]}; use kernels=auto.")
    return not faults[tile]


def runs_triton_alone(device: torch.device) -> bool:
    """Whether `device` is a GPU on which no kernel has given way to plain torch so far."""
    is_triton = device.type == "cuda" and backend_for(device) == "triton"
    return is_triton and not any(
        any(tiles.values()) for (_, card), tiles in _faults.items() if card == device
    )


@cache
def _launch_of(kernel: str, backend: str) -> Any:
    return import_module(f"topictorch.kernels.{kernel}.{_FILES[backend]}").launch
