"""Varimax (Kaiser 1958): the rotation under which each topic has a few heavy words and many near zero."""

import torch
from torch import Tensor

from topictorch.kernels.polar import nearest_orthogonal

_HEAVY_SHARE = 0.999


def varimax(loadings: Tensor, steps: int = 100, tolerance: float = 1e-6) -> Tensor:
    """The orthogonal (K, K) matrix R that rotates `loadings` (V, K), without Kaiser's row normalisation.

    The columns of `loadings @ R` have positive sums of cubes and falling sums of squares.
    Scores rotate alike, as `scores @ R`.
    """
    # Scaled, so that fourth powers neither overflow nor vanish.
    scaled = loadings.detach().float() / loadings.detach().abs().max().float().clamp(min=1e-30)
    rotation, covariance = torch.eye(scaled.shape[1], device=scaled.device), scaled.T @ scaled

    # A word adds at most its length^4 to the criterion, so most words hardly matter until the end.
    reach, order = scaled.square().sum(1).square().double().sort(descending=True, stable=True)
    reach = reach.cpu()  # a GPU's cumsum does not repeat
    heavy = int((reach.cumsum(0) < _HEAVY_SHARE * reach.sum()).sum()) + 1
    stages = [(scaled, steps)]
    if heavy < len(scaled) // 2:
        stages = [(scaled[order[:heavy]], steps), (scaled, max(1, steps // 20))]

    for rows, limit in stages:
        previous, previous_gradient, run = 0.0, torch.zeros_like(rotation), -1
        for _ in range(limit):
            spread = covariance @ rotation
            column_means = (rotation * spread).sum(0) / len(scaled)  # of the rotated squares
            gradient = rows.T @ (rows @ rotation).pow_(3) - spread * column_means
            criterion = float((rotation * gradient).sum(dtype=torch.float64))
            # The next rotation is the orthogonal matrix nearest the gradient. Momentum halves the steps.
            run = run + 1 if criterion >= previous else 0
            rotation = nearest_orthogonal(previous_gradient.lerp(gradient, 1 + min(run / (run + 2), 0.8)))
            if abs(criterion - previous) <= tolerance * abs(criterion):
                break
            previous, previous_gradient = criterion, gradient

    rotated = scaled @ rotation
    rotation = rotation * torch.where(rotated.pow(3).sum(0) < 0, -1.0, 1.0)
    return rotation[:, rotated.square().sum(0).argsort(descending=True, stable=True)].to(loadings.dtype)
