"""The functions of torch that ask CUDA's runtime, answered for the card."""

from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import pytest
import torch
import torch._dynamo  # it indexes torch's functions as it loads, so it must meet the real ones
from torch.utils._python_dispatch import _disable_current_modes

from tests.gpu.stand_in import generator, gradients, graphs, pinning
from tests.gpu.stand_in.card import ARCHITECTURES
from tests.gpu.stand_in.streams import Event, Stream, Streams
from tests.gpu.stand_in.tensor import CardTensor


@contextmanager
def answering(card):
    with pytest.MonkeyPatch.context() as patch:
        for name, answer in (_traits(card) | _memory(card) | _queues(card)).items():
            patch.setattr(torch.cuda, name, answer)
        patch.setattr(torch, "Generator", generator.Generator)
        patch.setattr(torch, "sparse_csr_tensor", _taking_card_tensors(card, torch.sparse_csr_tensor))
        patch.setattr(torch.autograd, "grad", gradients.taking_card_tensors(card, torch.autograd.grad))
        patch.setattr(torch.Tensor, "pin_memory", pinning.pinned)
        patch.setattr(torch.Tensor, "is_pinned", pinning.is_pinned)
        yield


def _always(value):
    return lambda *_, **__: value


def _traits(card):
    def properties(device=None):
        major, minor = card.capability
        sizes = {"total_memory": card.memory.size, "multi_processor_count": 132}
        return SimpleNamespace(name=card.name, major=major, minor=minor, uuid="stand-in", **sizes)

    return {
        **dict.fromkeys(("_lazy_init", "init", "set_device", "set_rng_state_all"), _always(None)),
        **dict.fromkeys(("is_available", "is_initialized"), _always(True)),
        "device_count": _always(1),
        "current_device": _always(0),
        "device": _always(nullcontext()),
        "manual_seed_all": _always(None),
        "get_rng_state_all": _always([]),
        "get_arch_list": lambda: [f"sm_{number}" for number in ARCHITECTURES],
        "get_device_properties": properties,
        "get_device_name": lambda device=None: card.name,
        "get_device_capability": lambda device=None: card.capability,
        "is_bf16_supported": lambda *_, **__: card.capability >= (8, 0),
    }


def _memory(card):
    memory = card.memory
    return {
        **dict.fromkeys(("memory_allocated", "memory_reserved"), lambda device=None: memory.used),
        **dict.fromkeys(("max_memory_allocated", "max_memory_reserved"), lambda device=None: memory.peak),
        "reset_peak_memory_stats": lambda device=None: setattr(memory, "peak", memory.used),
        "mem_get_info": lambda device=None: (memory.size - memory.used, memory.size),
        "empty_cache": _always(None),
    }


def _queues(card):
    streams = Streams(card)

    @contextmanager
    def capturing(graph, pool=None, stream=None, capture_error_mode="global"):
        card.wait("synchronize")
        with streams.using(stream or Stream(card)):
            graph.capture_begin(pool, capture_error_mode)
            try:
                yield
            finally:
                graph.capture_end()

    return {
        "synchronize": lambda device=None: card.wait("synchronize"),
        "Stream": _made_by(Stream, card),
        "Event": _made_by(Event, card),
        "stream": streams.using,
        "current_stream": lambda device=None: streams.current,
        "default_stream": lambda device=None: streams.default,
        "CUDAGraph": _made_by(graphs.Graph, card, streams),
        "graph": capturing,
        "graph_pool_handle": graphs.pool_handle,
        "is_current_stream_capturing": lambda: card.capture is not None,
    }


def _made_by(kind, *arguments):
    """A class and not a function, since modules that are imported meanwhile use it in annotations."""
    return type(kind.__name__, (kind,), {"__init__": lambda self, *_, **__: kind.__init__(self, *arguments)})


def _taking_card_tensors(card, construct):
    """torch builds a sparse tensor in C++, out of a dispatch mode's sight."""

    def sparse_csr_tensor(*args, **kwargs):
        parts = args[:3]
        if not any(isinstance(part, CardTensor) for part in parts):
            return construct(*args, **kwargs)
        if not all(isinstance(part, CardTensor) for part in parts):
            raise RuntimeError("Expected all tensors to be on the same device (in sparse_csr_tensor)")
        with _disable_current_modes():
            contents = construct(*(part.contents for part in parts), *args[3:], **kwargs)
            return CardTensor(contents, card.memory.block_of(contents))

    return sparse_csr_tensor
