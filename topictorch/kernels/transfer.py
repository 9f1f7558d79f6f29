"""What a training step needs of its device beyond the kernels: uploads, memory and mixed precision."""

import numpy as np
import torch
from torch import Tensor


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
