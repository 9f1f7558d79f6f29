"""Pinned host memory, which is ordinary memory with a mark."""


def marked(tensor):
    tensor.untyped_storage().is_marked_pinned = True
    return tensor


def is_pinned(tensor):
    return hasattr(tensor.untyped_storage(), "is_marked_pinned")


def pinned(tensor):
    if not tensor.is_cpu:
        raise RuntimeError(f"cannot pin a tensor on {tensor.device}: only dense CPU tensors can be pinned")
    return tensor if is_pinned(tensor) else marked(tensor.clone())
