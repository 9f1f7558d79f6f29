"""Carries out torch's operations on the card: checks each, counts it, and has the CPU compute it."""

from contextlib import contextmanager, nullcontext

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tests.gpu.stand_in import gradients, pinning
from tests.gpu.stand_in.memory import spoil
from tests.gpu.stand_in.rules import PRODUCTS, Call, Operation
from tests.gpu.stand_in.tensor import CardTensor

_HOST, _META = torch.device("cpu"), torch.device("meta")


@contextmanager
def routed_to(card):
    before = torch._C._only_lift_cpu_tensors()
    torch._C._set_only_lift_cpu_tensors(True)  # torch.tensor(..., device=) then uploads where we can see it
    try:
        with _Router(card):
            yield
    finally:
        torch._C._set_only_lift_cpu_tensors(before)


class _Router(TorchDispatchMode):
    def __init__(self, card):
        super().__init__()
        self.card = card

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # nothing is compiled here, and torch's guard against that slows each operation

    def __torch_dispatch__(self, overload, types, args=(), kwargs=None):
        card, call = self.card, Call(overload, args, kwargs or {})
        call.check_generator()
        if not call.on_card and not call.ends_on_card:
            if call.kwargs.get("pin_memory"):
                return pinning.marked(overload(*args, **call.kwargs | {"pin_memory": False}))
            return overload(*args, **call.kwargs)
        call.check_operands()
        if call.waits:
            card.wait(call.name if call.source is None else "upload" if call.ends_on_card else "download")
        if call.operation.launches:
            card.launch(call.name)
        result = _recorded(card, call) if card.capture and call.operation.launches else _computed(card, call)
        return _on_card(card, call, result) if call.ends_on_card else result


def _mapped(function, value):
    """Apply `function` to the tensors in arguments or results. torch's tree_map is several times slower."""
    if isinstance(value, torch.Tensor):
        return function(value)
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(_mapped(function, part) for part in value)
    return value


def _converted(call, convert, device=_HOST):
    kwargs = {name: _mapped(convert, value) for name, value in call.kwargs.items()}
    if kwargs.get("device") is not None:
        kwargs["device"] = device
    if call.source is not None:
        kwargs.pop("non_blocking", None)
    return _mapped(convert, call.args), kwargs


def _contents(tensor):
    return tensor.contents if isinstance(tensor, CardTensor) else tensor


def _compute(overload, args, kwargs):
    name = Operation.of(overload).name
    if name in PRODUCTS and args[1].dtype in (torch.bfloat16, torch.float16):
        return _half_product(name, args, kwargs)
    return overload(*args, **kwargs)


def _half_product(name, args, kwargs):
    """Summed in float32, as on a card. Most CPUs are also very slow at 16 bits."""
    factors = [value for value in args if isinstance(value, torch.Tensor)]
    if factors[-1].dtype != factors[-2].dtype:
        raise RuntimeError(f"expected mat1 and mat2 to have the same dtype (in {name})")
    dtype = args[-1] if isinstance(args[-1], torch.dtype) else factors[-1].dtype  # out_dtype is CUDA's own
    scales = {key: value for key, value in kwargs.items() if key != "out"}
    product = getattr(torch, name.rstrip("_"))(*(factor.float() for factor in factors), **scales)
    out = args[0] if name.endswith("_") else kwargs.get("out")
    return product.to(dtype) if out is None else out.resize_(product.shape).copy_(product)


def _computed(card, call):
    needs_gradient = any(tensor.contents.requires_grad for tensor in call.on_card)
    with gradients.recording() if needs_gradient else nullcontext():
        result = _compute(call.overload, *_converted(call, _contents))
    if call.source is not None and not call.waits:
        if call.ends_on_card:
            if pinning.is_pinned(call.source):
                card.read_later(call.source)
        elif call.name == "_to_copy" or pinning.is_pinned(result):  # torch pins the result of the first
            card.deliver_later(result)
    return result


def _recorded(card, call):
    """Add the call to the graph without doing it. New results hold nonsense until a replay."""
    graph, overload = card.capture, call.overload  # a step that held `call` would keep its tensors alive
    if call.source is not None and not all(map(pinning.is_pinned, call.on_host)):
        graph.refuse("a copy from or to pageable memory")
    graph.use(call.on_card, call.generator)

    def frozen(tensor):
        """A number on the host is passed by value; a tensor by its address and its present shape."""
        return tensor.clone() if tensor.is_cpu and call.source is None else _contents(tensor).detach()

    if call.written:
        if "out" in call.kwargs and not call.kwargs["out"].numel():
            call.kwargs["out"].contents.resize_(_placeholders(call).shape)
        args, kwargs = _converted(call, frozen)
        card.run(lambda: _compute(overload, args, kwargs))
        results = tuple(map(_contents, call.written))
        results = None if not call.overload._schema.returns else results[0] if len(results) == 1 else results
    else:
        results, (args, kwargs) = _placeholders(call), _converted(call, frozen)
        targets = [tensor.detach() for tensor in _listed(results)]
        card.run(lambda: torch._foreach_copy_(targets, _listed(_compute(overload, args, kwargs))))
    return results


def _listed(results):
    return list(results) if isinstance(results, list | tuple) else [results]


def _placeholders(call):
    def shape_only(tensor):
        return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=_META)

    def placeholder(like):
        tensor = torch.empty_strided(like.shape, like.stride(), dtype=like.dtype)
        spoil(tensor)
        return tensor

    args, kwargs = _converted(call, shape_only, _META)
    return _mapped(placeholder, _compute(call.overload, args, kwargs))


def _on_card(card, call, result):
    given = {id(tensor.contents): tensor for tensor in call.written}

    def wrapped(contents):
        is_new = id(contents) not in given
        block = card.memory.block_of(contents)
        if is_new:
            if card.capture and not call.overload.is_view and call.name != "_unsafe_view":
                block.is_pooled = True
            return CardTensor(contents, block)
        tensor = given[id(contents)]
        if call.operation.changes_layout or tensor.shape != contents.shape:
            tensor.take_layout(block)
        return tensor

    return _mapped(wrapped, result)
