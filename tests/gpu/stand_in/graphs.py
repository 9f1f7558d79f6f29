"""CUDA graphs. A capture records work without doing it, and a replay does it on the same memory."""

import weakref
from itertools import count

import torch

_pools = count(1)


def pool_handle():
    return 0, next(_pools)


class Graph:
    """Takes the place of `torch.cuda.CUDAGraph`."""

    def __init__(self, card, streams):
        self._card, self._streams = card, streams
        self.reset()

    def reset(self):
        self.steps, self._pool, self._stream = [], None, None
        self._borrowed, self._generators = {}, set()
        self._is_spoiled = self._is_captured = False

    def register_generator_state(self, generator):
        self._generators.add(generator._cdata)

    def capture_begin(self, pool=None, capture_error_mode="global"):
        if capture_error_mode not in ("global", "thread_local", "relaxed"):
            raise RuntimeError(f"Unknown capture error mode: {capture_error_mode}")
        if self._is_captured:
            raise RuntimeError("This CUDAGraph instance already owns a captured graph.")
        if self._streams.current is self._streams.default:
            raise RuntimeError("CUDA graphs must be captured on a non-default stream.")
        if self._card.capture:
            self._card.capture.refuse("another capture")
        self._pool, self._stream = pool or pool_handle(), self._streams.current
        self._card.capture = self

    def capture_end(self):
        if self._card.capture is not self or self._streams.current is not self._stream:
            raise RuntimeError("Capture must end on the same stream it began on.")
        self._card.capture = None
        if self._is_spoiled:
            raise torch.AcceleratorError(
                "CUDA error: operation failed due to a previous error during capture"
            )
        self._is_captured = True

    def refuse(self, what):
        self._is_spoiled = True
        raise torch.AcceleratorError(f"CUDA error: operation not permitted when stream is capturing: {what}")

    def use(self, tensors, generator=None):
        """A graph holds addresses, and so does not keep alive the tensors that were made outside it."""
        if generator is not None and generator._cdata not in self._generators:
            raise RuntimeError("A generator that draws in a capture needs graph.register_generator_state.")
        for tensor in tensors:
            if not tensor.block.is_pooled:
                self._borrowed[weakref.ref(tensor.block)] = f"{tensor.dtype} {tuple(tensor.shape)}"

    def replay(self):
        self._require_captured()
        for block, description in self._borrowed.items():
            if block() is None:
                raise RuntimeError(f"The graph uses a tensor that has been freed since: {description}.")
        self._card.launch("replay")
        self._card.run(lambda: [step() for step in self.steps])

    def pool(self):
        self._require_captured()
        return self._pool

    def _require_captured(self):
        if not self._is_captured:
            raise RuntimeError("Called a CUDAGraph without a preceding successful capture.")
