"""Running many small operations as one CUDA graph, where launching each would take longer than it runs."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from math import prod
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from topictorch.kernels.backend import runs_triton_alone
from topictorch.kernels.devices import send

T = TypeVar("T")
_ALIGNMENT = 16  # bytes, on which the kernels expect a tensor to begin


@dataclass(frozen=True, eq=False)
class Bundle:
    """Named tensors that travel as one run of bytes, since a small copy costs as much as a large."""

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


def steady_size(size: int, device: torch.device) -> int:
    """What to pad a size to that differs from batch to batch, so that a few graphs serve all batches."""
    step = 1 << max(size.bit_length() - 3, 0) if device.type == "cuda" else 1
    return -(-size // step) * step


class Replayed(Generic[T]):
    """Calls `function` on bundles. A GPU records it once for each set of shapes, and then replays that.

    So it must change no tensor that it did not make, never wait for the GPU, and read only its arguments
    and tensors that stay where they are. Its result is valid until the next call.
    """

    def __init__(self, function: Callable[..., T], device: torch.device) -> None:
        self.function, self.device = function, device
        self._graphs: dict[Any, tuple[torch.cuda.CUDAGraph, list[Bundle], T]] = {}

    def __call__(self, *bundles: Bundle) -> T:
        if runs_triton_alone(self.device):  # the plain forms of the kernels wait for the GPU
            shapes = tuple(bundle.layout for bundle in bundles)
            with torch.cuda.device(self.device):
                if shapes in self._graphs or self._record(shapes, bundles):
                    graph, arguments, result = self._graphs[shapes]
                    for argument, bundle in zip(arguments, bundles, strict=True):
                        argument.overwrite(bundle)
                    graph.replay()
                    return result
        return self.function(*(bundle.to(self.device) for bundle in bundles))

    def close(self) -> None:
        """Free the graphs now. Freed during a later fit, they would take along memory that its graphs use."""
        self._graphs.clear()

    def _record(self, shapes: Any, bundles: tuple[Bundle, ...]) -> bool:
        """Not through `torch.cuda.graph`, which would empty the allocator's cache for every graph."""
        arguments, graph = [bundle.copied_to(self.device) for bundle in bundles], torch.cuda.CUDAGraph()
        pool = next((earlier.pool() for earlier, _, _ in self._graphs.values()), None)
        with _on_side_stream(self.device):
            self.function(*arguments)  # kernels are compiled and tested, and libraries take their memory
            if not runs_triton_alone(self.device):
                return False
            if pool is None:  # a recording can use no cached memory, nor free that of earlier fits' graphs
                torch.cuda.empty_cache()
            graph.capture_begin(pool=pool, capture_error_mode="thread_local")
            try:
                result = self.function(*arguments)
            finally:
                graph.capture_end()
        self._graphs[shapes] = graph, arguments, result
        return True


@contextmanager
def _on_side_stream(device: torch.device) -> Iterator[None]:
    """CUDA records on no other. Garbage waits meanwhile, since freeing an old graph spoils a recording."""
    stream, was_collecting = _side_stream(device), gc.isenabled()
    stream.wait_stream(torch.cuda.current_stream())
    gc.disable()
    try:
        with torch.cuda.stream(stream):
            yield
    finally:
        if was_collecting:
            gc.enable()
        torch.cuda.current_stream().wait_stream(stream)


@cache  # cuBLAS keeps memory for each stream that it has met
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)
