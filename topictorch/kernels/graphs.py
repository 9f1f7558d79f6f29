"""Running many small operations as one CUDA graph, where launching each would take longer than it runs."""

import gc
from collections.abc import Callable
from functools import cache
from typing import Any, Generic, TypeVar

import torch

from topictorch.kernels.backend import backend_for
from topictorch.kernels.bundle import Bundle

T = TypeVar("T")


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
        if self.device.type != "cuda" or backend_for(self.device) != "triton":
            return self.function(*(bundle.to(self.device) for bundle in bundles))
        shapes = tuple(bundle.layout for bundle in bundles)
        with torch.cuda.device(self.device):
            if shapes not in self._graphs:
                self._graphs[shapes] = self._record([bundle.copied_to(self.device) for bundle in bundles])
            graph, arguments, result = self._graphs[shapes]
            for argument, bundle in zip(arguments, bundles, strict=True):
                argument.overwrite(bundle)
            graph.replay()
        return result

    def _record(self, arguments: list[Bundle]) -> tuple[torch.cuda.CUDAGraph, list[Bundle], T]:
        """Not through `torch.cuda.graph`, which would empty the allocator's cache each time."""
        graph, stream, was_collecting = torch.cuda.CUDAGraph(), _recording_stream(self.device), gc.isenabled()
        pool = next((earlier.pool() for earlier, _, _ in self._graphs.values()), None)
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self.function(*arguments)  # kernels are compiled and tested, and libraries take their memory
            graph.capture_begin(pool=pool, capture_error_mode="thread_local")
            gc.disable()  # freeing an old graph would spoil the recording
            try:
                result = self.function(*arguments)
            finally:
                if was_collecting:
                    gc.enable()
                graph.capture_end()
        torch.cuda.current_stream().wait_stream(stream)
        return graph, arguments, result


@cache  # cuBLAS keeps memory for each stream that it has met
def _recording_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)
