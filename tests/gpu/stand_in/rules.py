"""What CUDA refuses, and which operations make the host wait for it."""

from functools import cache, cached_property

import torch

from tests.gpu.stand_in import generator
from tests.gpu.stand_in.tensor import CardTensor

_PUTS = {"index_put", "index_put_", "_index_put_impl_"}
_INDEXING = {"index", *_PUTS}
_FILLS_BY_ITEM = {"masked_fill", "masked_fill_", "index_fill", "index_fill_"}
_TAKING_HOST_SCALARS = {"fill", "fill_", "where", *_FILLS_BY_ITEM, *_PUTS}  # as pointwise operations do
PRODUCTS = {"mm", "addmm", "addmm_", "bmm", "baddbmm", "mv", "addmv", "dot"}
_WAITING = {
    *("_local_scalar_dense", "is_nonzero", "equal", "allclose"),  # the host gets a value
    *("nonzero", "masked_select", "bincount", "_unique2", "unique_dim", "unique_consecutive"),  # or a size
    *("_linalg_eigh", "_linalg_svd", "linalg_pinv", "linalg_lstsq", "_linalg_check_errors"),  # or a status
}
_ONLY_BOOKKEEPING = {"_local_scalar_dense", "_unsafe_view", "resize_", "is_same_size"}


class Operation:
    """What is known of one of torch's operations before its arguments are."""

    of = cache(lambda overload: Operation(overload))

    def __init__(self, overload):
        self.name = name = overload.overloadpacket.__name__
        self.changes_layout = torch.Tag.inplace_view in overload.tags
        does_nothing = overload.is_view or self.changes_layout or name in _ONLY_BOOKKEEPING
        self.launches = not (does_nothing or "empty" in name)
        self.takes_host_scalars = name in _TAKING_HOST_SCALARS or _is_pointwise(overload)
        self.written = [
            (position, argument.name)
            for position, argument in enumerate(overload._schema.arguments)
            if argument.alias_info and argument.alias_info.is_write
        ]


def _is_pointwise(overload):
    """torch tags only some of an operation's forms."""
    family = getattr(torch.ops.aten, overload.overloadpacket.__name__.rstrip("_"), overload.overloadpacket)
    return any(torch.Tag.pointwise in getattr(family, form).tags for form in family.overloads())


class Call:
    """An operation with its arguments."""

    def __init__(self, overload, args, kwargs):
        self.overload, self.args, self.kwargs = overload, args, kwargs
        self.operation = Operation.of(overload)
        self.name = self.operation.name
        self.on_card, self.on_host, self.generator = [], [], None
        for argument in (*args, *kwargs.values()):
            for part in argument if isinstance(argument, list | tuple) else (argument,):
                if isinstance(part, torch.Tensor):
                    (self.on_card if isinstance(part, CardTensor) else self.on_host).append(part)
                elif isinstance(part, torch._C.Generator):
                    self.generator = part
        device = kwargs.get("device")
        self.ends_on_card = bool(self.on_card) if device is None else device.type == "cuda"
        if self.name == "copy_":
            self.ends_on_card = isinstance(args[0], CardTensor)

    @cached_property
    def written(self):
        values = (
            self.args[position] if position < len(self.args) else self.kwargs[name]
            for position, name in self.operation.written
        )
        return [part for value in values for part in (value if isinstance(value, list) else [value])]

    @cached_property
    def source(self):
        """What is copied, if this is a copy between the host and the card."""
        if self.name not in ("_to_copy", "copy_"):
            return None
        source = self.args[self.name == "copy_"]
        crosses = isinstance(source, torch.Tensor) and isinstance(source, CardTensor) != self.ends_on_card
        return source if crosses else None

    def check_generator(self):
        if self.generator is not None and generator.is_on_card(self.generator) != self.ends_on_card:
            wanted, found = ("cuda", "cpu") if self.ends_on_card else ("cpu", "cuda")
            raise RuntimeError(f"Expected a '{wanted}' device type for generator but found '{found}'")

    def check_operands(self):
        device = self.kwargs.get("device")
        if self.ends_on_card and device is not None and device.index not in (None, 0):
            raise torch.AcceleratorError("CUDA error: invalid device ordinal")
        if self.name in PRODUCTS and not self.args[0].is_floating_point():
            raise NotImplementedError(f"\"{self.name}_cuda\" not implemented for '{self.args[0].dtype}'")
        if self.on_card and self.on_host and self.source is None and self._mixes_devices():
            raise RuntimeError(
                "Expected all tensors to be on the same device, but found at least two devices, "
                f"cuda:0 and cpu! (in {self.overload})"
            )

    def _mixes_devices(self):
        strays = self.on_host
        if self.name in _INDEXING:
            if self.args[0].is_cpu:
                return True
            strays = [value for value in self.args[2:3] if value.is_cpu]  # indices are brought over
        if any(tensor.is_cpu for tensor in self.written):
            return True
        return any(tensor.dim() or not self.operation.takes_host_scalars for tensor in strays)

    @property
    def waits(self):
        name, args, kwargs = self.name, self.args, self.kwargs
        if self.source is not None:
            return not (kwargs.get("non_blocking") or any(args[2:]))
        if name in _INDEXING:
            return self._indexing_waits()
        if name in _FILLS_BY_ITEM:
            return isinstance(args[-1], CardTensor)
        if name == "repeat_interleave":
            return kwargs.get("output_size") is None
        if name == "segment_reduce":
            return kwargs.get("lengths") is not None and not kwargs.get("unsafe")
        return name in _WAITING

    def _indexing_waits(self):
        """A mask must be counted, and whatever is on the host must be uploaded."""
        indices = [index for index in self.args[1] if index is not None]
        masks = [index for index in indices if index.dtype == torch.bool]
        puts_number = self.name in _PUTS and self.args[2].is_cpu and not any(self.args[3:4])
        if puts_number and len(masks) == len(indices) == 1 and masks[0].is_cuda:
            return False  # torch turns it into masked_fill_
        return bool(masks or self.on_host)
