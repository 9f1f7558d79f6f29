"""Non-negative least squares for many rows at once, by coordinate descent."""

import torch
from torch import Tensor

from topictorch.kernels.backend import run


def nnls(rows: Tensor, targets: Tensor, gram: Tensor, sweeps: int, tolerance: float = 0.0) -> None:
    """Move each of `rows` (N, K), in place, towards the w >= 0 that minimises w @ gram @ w / 2 - w @ target.

    A sweep sets each coordinate in turn to its best value; one with a zero on `gram`'s diagonal becomes 0.
    A row stops once a sweep moves it by at most `tolerance` of its length, whatever the other rows do.
    """
    k = rows.shape[1]
    if rows.dtype != torch.float32 or not rows.is_contiguous():
        raise ValueError(f"Expected contiguous float32 rows, got {rows.dtype} with strides {rows.stride()}.")
    if (targets.shape, gram.shape) != (rows.shape, (k, k)):  # the kernels index without bounds checks
        raise ValueError(f"Expected shapes {rows.shape} and {(k, k)}, got {targets.shape} and {gram.shape}.")
    diagonal = gram.diagonal()
    inverse = torch.where(diagonal > 1e-30, 1 / diagonal, 0.0)
    # Coordinate k's best value is max(0, target[k] * inverse[k] - coupling[k] @ w).
    coupling = (gram * inverse[:, None]).fill_diagonal_(0)
    if rows.numel():
        tensors = (tensor.float().contiguous() for tensor in (targets, coupling, inverse))
        run("nnls", rows.device, rows, *tensors, sweeps, tolerance**2, width=k)
