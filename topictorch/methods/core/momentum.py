"""Nesterov's momentum: its weights, and a form for quantities that must stay positive."""

import torch
from torch import Tensor

from topictorch.methods.core.checkpoints import Resumable


def extrapolate(new: Tensor, old: Tensor | None, momentum: float) -> Tensor:
    """About new * (new / old) ** momentum, for a momentum under 1, written over `old`.

    The power is replaced by a ratio of two blends of `old` and `new`, which is cheaper and is bounded.
    """
    if old is None:
        return new.clone()
    if not momentum:
        return old.copy_(new)
    behind = old.lerp_(new, (1 - momentum) / 2)
    return torch.div(new, behind, out=behind).mul_(new).lerp_(new, (1 - momentum) / (1 + momentum))


class Momentum(Resumable):
    """Nesterov's weights for extrapolating, started afresh when the loss rises. Never waits for a GPU."""

    state_names = ("run", "loss")

    def __init__(self, device: torch.device) -> None:
        self.run = torch.zeros((), device=device)  # steps since the loss last rose
        self.loss = torch.full((), torch.inf, dtype=torch.float64, device=device)

    @property
    def weight(self) -> Tensor:
        return self.run / (self.run + 3)

    def record(self, loss: Tensor) -> None:
        self.run, self.loss = (self.run + 1) * (loss <= self.loss), loss
