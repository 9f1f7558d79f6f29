"""The orthogonal matrix nearest a square one."""

import math

import torch
from torch import Tensor

from topictorch.kernels.devices import has_fast_float64, send
from topictorch.kernels.threads import decompose

_SMALL = 64  # up to here, an SVD on the host takes less time than the launches
_SMALLEST = 1e-9  # singular value, as a share of the matrix's length, that the iteration brings to 1
_CUSHION = 0.1  # steps that are tuned to smaller values than this would magnify rounding errors


def nearest_orthogonal(square: Tensor) -> Tensor:
    """U V', from its SVD. A data centre's GPU is far quicker at products, so it iterates."""
    if len(square) > _SMALL and has_fast_float64(square.device):
        found = _newton_schulz(square.double())
        if len(found) - float(found.square().sum()) < 1e-6:  # unless it lacks a direction
            return found.to(square.dtype)
    left, _, right = decompose(torch.linalg.svd, square.cpu())
    return send(left @ right, square.device)


def _newton_schulz(square: Tensor) -> Tensor:
    """Each step keeps the singular vectors, and draws the singular values up towards 1."""
    square, least = square / square.norm(), _SMALLEST
    while least < 1 - 1e-10:
        low = max(least, _CUSHION)
        scale = math.sqrt(3 / (1 + low + low**2))  # takes `low` and 1 to the same value, and none past 1
        square = square.addmm(square, square.T @ square, beta=1.5 * scale, alpha=-0.5 * scale**3)
        least = scale * least * (3 - (scale * least) ** 2) / 2
    return square
