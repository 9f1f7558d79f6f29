"""What a training step needs of its device beyond the kernels: uploads, memory and mixed precision."""

import torch
from torch import Tensor


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """`tensor.to(device)`, without waiting for a GPU to finish the work that is queued on it."""
    if tensor.is_cpu and device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


class Scratch:
    """Memory that each step reuses for its largest matrix: fresh pages cost a third of a large step."""

    def __init__(self, device: torch.device) -> None:
        self._bytes = torch.empty(0, dtype=torch.uint8, device=device)

    def matrix(self, rows: int, columns: int, dtype: torch.dtype = torch.float32) -> Tensor:
        """It holds anything at first, and is valid until the next is asked for."""
        size = rows * columns * dtype.itemsize
        if size > len(self._bytes):
            self._bytes = self._bytes.new_empty(size + size // 8)
        return self._bytes[:size].view(dtype).view(rows, columns)


def has_mixed_precision(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)
