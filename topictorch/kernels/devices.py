"""Which device to run on, whether it works, and how much it holds."""

import warnings
from functools import cache

import torch

from topictorch.errors import InputError, first_line, is_out_of_memory, warn
from topictorch.settings import require

_BYTES_AN_ENTRY = 96  # eight for the matrix, the rest for its weighted, shuffled and transposed copies
_working: set[torch.device] = set()


def resolve_device(name: str | torch.device = "auto") -> torch.device:
    """Turn "auto", "cpu", "cuda" or "cuda:1" into a device that works on this machine."""
    if name == "auto":
        return _or_cpu(_current_card()) if torch.cuda.is_available() else torch.device("cpu")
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
    card = torch.device("cuda", int(number)) if number else _current_card()
    if fault := _fault_of(card):
        raise InputError(f"device={name} cannot be used, because {fault}; try device=cpu.")
    return card


def _current_card() -> torch.device:
    """Asking torch would start CUDA, which is for `_fault_of` to try. Until then, the current card is 0."""
    return torch.device("cuda", torch.cuda.current_device() if torch.cuda.is_initialized() else 0)


@cache  # so that one job does not change its device halfway
def _or_cpu(card: torch.device) -> torch.device:
    if fault := _fault_of(card):
        warn(f"The CPU is used instead of the GPU, because {fault}.")
    return torch.device("cpu") if fault else card


def _fault_of(card: torch.device) -> str | None:
    """Try a small sum. `is_available` is true even of a card that this build of torch has no code for."""
    if card in _working:
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # torch's pages of advice on an old card
            ones = torch.ones(8, 8, device=card)
            if float((ones @ ones).sum()) != 8**3:
                return "the GPU got a small sum wrong"
    except Exception as error:  # a missing kernel, driver or library each raises its own
        return _in_words(error, card)
    _working.add(card)
    return None


def _in_words(error: Exception, card: torch.device) -> str:
    if is_out_of_memory(error):
        return "other programs hold all the GPU's memory"
    if "no kernel image" in str(error):
        major, minor = torch.cuda.get_device_capability(card)
        return (
            f"this build of PyTorch has no code for the {torch.cuda.get_device_name(card)} "
            f"(compute capability {major}.{minor})"
        )
    return f"PyTorch cannot run on the GPU ({first_line(error)})"


def is_broken() -> bool:
    """Whether this process has used CUDA and can no longer. After a fault in a kernel, every call fails."""
    try:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize(next(iter(_working), None))
    except RuntimeError:
        return True
    return False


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
