"""A tensor that says it is on cuda:0."""

import torch

DEVICE = torch.device("cuda", 0)


class CardTensor(torch.Tensor):
    """Its numbers are in `contents`, a host tensor. `dispatch` answers torch's operations on it."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, contents, block):
        is_dense = contents.layout == torch.strided
        layout = (contents.stride(), contents.storage_offset()) if is_dense else ()
        tensor = cls._make_wrapper_subclass(cls, contents.shape, *layout, dtype=contents.dtype, device=DEVICE)
        tensor.contents, tensor.block = contents, block
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        raise RuntimeError(f"{operation} was given a card's tensor, but this thread has no card.")

    def take_layout(self, block):
        """After an operation has reshaped or resized `contents` in place."""
        reshaped = CardTensor(self.contents, block)
        with torch._C._DisableTorchDispatch():
            self.data, self.block = reshaped, block

    # torch refuses these for a subclass, or would read its empty storage.

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, *, force=False):
        if not force:
            raise TypeError(f"can't convert {DEVICE} device type tensor to numpy. Use Tensor.cpu() first.")
        return self.detach().cpu().numpy()

    def data_ptr(self):
        return self.contents.data_ptr()

    def untyped_storage(self):
        return self.contents.untyped_storage()

    def requires_grad_(self, requires_grad=True):
        """See `gradients`."""
        self.contents.requires_grad_(requires_grad)
        return self

    def record_stream(self, stream):
        pass

    def __deepcopy__(self, memo):
        return self.detach().clone()

    def __reduce_ex__(self, protocol):
        """It comes back on the host, as with `map_location="cpu"`."""
        return self.cpu().__reduce_ex__(protocol)

    def __format__(self, spec):
        return format(self.item(), spec) if self.dim() == 0 else repr(self)

    def __repr__(self):
        return f"{self.contents!r} on {DEVICE}"
