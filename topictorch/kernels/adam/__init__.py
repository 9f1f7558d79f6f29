"""Adam (Kingma and Ba 2015) on only those rows of a matrix that a batch touches."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from topictorch.kernels.backend import run

MEAN_DECAY, SQUARE_DECAY, EPSILON = 0.9, 0.99, 1e-8


@dataclass(frozen=True)
class Trained:
    """A float32 matrix of weights and Adam's memory of it. Each row counts its own steps."""

    weights: Tensor
    mean: Tensor
    square: Tensor
    steps: Tensor

    @classmethod
    def of(cls, weights: Tensor) -> "Trained":
        weights = weights.float().contiguous()
        steps = torch.zeros(len(weights), dtype=torch.int32, device=weights.device)
        return cls(weights, torch.zeros_like(weights), torch.zeros_like(weights), steps)

    @cached_property
    def every_row(self) -> Tensor:
        return torch.arange(len(self.weights), device=self.weights.device)


def adam_step(trained: Trained, rows: Tensor, gradient: Tensor, rate: float, pull: float = 0.0) -> None:
    """Move the distinct `rows` (int64) against `gradient`, which has one row for each of them.

    A row's gradient gains weights * pull / (its steps so far). With pull = precision * passes so far,
    that spreads a normal prior evenly over the steps that the row takes in a pass, few or many.
    """
    if gradient.shape != (len(rows), trained.weights.shape[1]):
        raise ValueError(f"Expected a gradient of {len(rows)} whole rows, got {tuple(gradient.shape)}.")
    if len(rows):
        arguments = trained, rows, gradient.float().contiguous(), float(rate), float(pull)
        run("adam", gradient.device, *arguments, width=gradient.shape[1])
