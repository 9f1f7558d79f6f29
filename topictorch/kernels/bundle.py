"""Named tensors that travel as one run of bytes, since a small copy costs a GPU as much as a large one."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import torch
from torch import Tensor

from topictorch.kernels.transfer import send

_ALIGNMENT = 16  # bytes, on which the kernels expect a tensor to begin


@dataclass(frozen=True, eq=False)
class Bundle:
    layout: tuple[tuple[str, torch.Size, torch.dtype], ...]
    contents: dict[str, Tensor] | Tensor  # as they were given, or in a copy as bytes
    device: torch.device

    @classmethod
    def of(cls, **tensors: Tensor) -> "Bundle":
        layout = tuple((name, tensor.shape, tensor.dtype) for name, tensor in tensors.items())
        return cls(layout, tensors, next(iter(tensors.values())).device)

    def __getitem__(self, name: str) -> Tensor:
        return self._tensors[name]

    def to(self, device: torch.device) -> "Bundle":
        return self if device == self.device else self.copied_to(device)

    def copied_to(self, device: torch.device) -> "Bundle":
        copy = self._bytes().clone() if device == self.device else send(self._bytes(), device)
        return Bundle(self.layout, copy, device)

    def overwrite(self, source: "Bundle") -> None:
        """With a bundle of the same layout. This one must be a copy, on a GPU."""
        packed = source._bytes()
        self._bytes().copy_(packed.pin_memory() if packed.is_cpu else packed, non_blocking=True)

    def _bytes(self) -> Tensor:
        if isinstance(self.contents, Tensor):
            return self.contents
        parts: list[Tensor] = []
        for tensor in self.contents.values():
            if parts and (gap := -len(parts[-1]) % _ALIGNMENT):
                parts.append(parts[-1].new_zeros(gap))
            parts.append(tensor.reshape(-1).view(torch.uint8))
        return torch.cat(parts) if len(parts) > 1 else parts[0]

    @cached_property
    def _tensors(self) -> dict[str, Tensor]:
        if isinstance(self.contents, dict):
            return self.contents
        tensors, start = {}, 0
        for name, shape, dtype in self.layout:
            size = prod(shape) * dtype.itemsize
            tensors[name] = self.contents[start : start + size].view(dtype).view(shape)
            start += size + -size % _ALIGNMENT
        return tensors
