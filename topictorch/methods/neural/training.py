"""What the networks hold while they train, and when their training slows down and stops."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

import torch
from torch import Tensor

from topictorch.kernels.adam import Trained, adam_step
from topictorch.kernels.devices import Scratch
from topictorch.methods.core.checkpoints import Resumable
from topictorch.methods.neural.batches import Batches

_ASTRAY = 0.1  # in loss per token: about a tenth of the perplexity


class EarlyStopping(Resumable):
    """Keeps the weights with the lowest validation loss, and lowers the learning rate when that stalls."""

    state_names = ("rate", "losses", "best", "stalls", "best_weights")

    def __init__(
        self, weights: dict[str, Tensor], rate: float, decay: float, patience: int, tolerance: float
    ) -> None:
        self.weights, self.rate, self.decay = weights, rate, decay
        self.patience, self.tolerance = patience, tolerance
        self.losses: list[float] = []
        self.best = math.inf
        self.stalls = 0
        self.best_weights = {name: tensor.clone() for name, tensor in weights.items()}

    def record(self, loss: float, excused: bool = False) -> None:
        """Take the loss per token of the weights as they stand. An `excused` stall does not count."""
        self.losses.append(loss)
        if loss < self.best - self.tolerance:
            if self.decay == 1:
                self.stalls = 0
        elif not excused:
            self.stalls += 1
            self.rate *= self.decay
        if loss < self.best:
            self.best = loss
            for name, tensor in self.weights.items():
                self.best_weights[name].copy_(tensor)

    @property
    def is_done(self) -> bool:
        return self.stalls >= self.patience

    @property
    def went_astray(self) -> bool:
        """Whether every step left the weights far worse than they began."""
        return min(self.losses[1:]) > self.losses[0] + _ASTRAY


@dataclass
class Work(Resumable):
    state_names = ("schedule", "random", "steps", "stretches")

    trained: dict[str, Trained]
    batches: Batches
    validation: Any  # scipy counts
    schedule: EarlyStopping
    random: torch.Generator
    scratch: Scratch
    steps: int = 0
    stretches: list[list[int]] = field(default_factory=list)  # the batches that this pass has still to take
    gradients: Any = None  # the network's function for them, if a GPU replays it
    noise: Any = None  # where that function finds a step's random numbers

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"trained": self._tensors()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        for tensor, saved in zip(self._tensors(), state["trained"], strict=True):
            tensor.copy_(saved)  # in place, since the weights are the model's own buffers

    def _tensors(self) -> list[Tensor]:
        return [getattr(trained, part.name) for trained in self.trained.values() for part in fields(trained)]

    @property
    def passes(self) -> float:
        return self.steps / len(self.batches)

    def descend(
        self, name: str, rows: Tensor | None, gradient: Tensor, prior: float, pace: float = 1
    ) -> None:
        """Move `rows` of the weights, or all of them."""
        trained = self.trained[name]
        rows = trained.every_row if rows is None else rows
        adam_step(trained, rows, gradient, self.schedule.rate * pace, prior * self.passes)
