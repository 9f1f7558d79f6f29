"""Which device to run on, whether it works, how much it holds, and sending tensors to it."""

import warnings
from functools import cache

import numpy as np
import torch
from torch import Tensor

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
    capacity = torch.cuda.get_device_properties(device).total_memory // _BYTES_AN_ENTRY
    return None if entries <= capacity else capacity // 4


def free_memory(device: torch.device) -> int:
    """A GPU's unused bytes, with those that torch keeps for reuse."""
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """`tensor.to(device)`, without waiting for a GPU to finish the work that is queued on it."""
    if tensor.is_cpu and device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def upload(array: np.ndarray, dtype: type, device: torch.device) -> Tensor:
    """As `dtype` on `device`. The CPU shares the array if it can, and a GPU converts counts itself."""
    if device.type == "cuda" and array.dtype == np.int32 and dtype is np.float32:
        return upload(array, np.int32, device).float()
    return torch.from_numpy(np.require(array, dtype, ["C", "W"])).to(device, non_blocking=True)


def normal(
    shape: tuple[int, ...], random: torch.Generator, device: torch.device, out: Tensor | None = None
) -> Tensor:
    """Standard normal numbers. A GPU draws its own, seeded by `random`, since the host would hold it up."""
    if device.type == "cuda":
        random = torch.Generator(device).manual_seed(draw_seed(random))
    return torch.randn(shape, generator=random, device=device, out=out)


def draw_seed(random: torch.Generator) -> int:
    return int(torch.randint(2**62, (), generator=random))


class Scratch:
    """Memory that each step reuses for its largest matrix: fresh pages cost a third of a large step."""

    def __init__(self, device: torch.device) -> None:
        self._bytes = torch.empty(0, dtype=torch.uint8, device=device)

    def matrix(self, rows: int, columns: int, dtype: torch.dtype = torch.float32) -> Tensor:
        """It holds anything at first, and is valid until the next is asked for."""
        if not self._bytes.is_cpu:  # a GPU's allocator reuses memory itself, and a graph needs its own
            return self._bytes.new_empty((rows, columns), dtype=dtype)
        size = rows * columns * dtype.itemsize
        if size > len(self._bytes):
            self._bytes = self._bytes.new_empty(size + size // 8)
        return self._bytes[:size].view(dtype).view(rows, columns)


def has_mixed_precision(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)


def has_fast_float64(device: torch.device) -> bool:
    """The A100, H100 and B200 do. Other GPUs take 32 or 64 times as long as in float32."""
    return device.type == "cuda" and torch.cuda.get_device_capability(device) in ((8, 0), (9, 0), (10, 0))
