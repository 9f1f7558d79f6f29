"""The part of a fit's work that its passes change, which is what a checkpoint holds."""

from typing import Any, ClassVar

import torch
from torch import Tensor


class Resumable:
    """`changing` names the attributes that passes change; `start` makes the rest again from the seed.

    They may be tensors, numbers, text, None, generators, other Resumables, and lists or dicts of those.
    Loading assigns new tensors, so one that is shared with another object needs an override that copies.
    """

    changing: ClassVar[tuple[str, ...]]

    def state_dict(self) -> dict[str, Any]:
        """It shares the tensors, so write it before the next pass."""
        return {name: _state_of(getattr(self, name)) for name in self.changing}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in self.changing:
            setattr(self, name, _restored(getattr(self, name, None), state[name]))


def _state_of(value: Any) -> Any:
    if isinstance(value, Resumable):
        return value.state_dict()
    if isinstance(value, torch.Generator):
        return value.get_state()
    if isinstance(value, dict):
        return {key: _state_of(part) for key, part in value.items()}
    return [_state_of(part) for part in value] if isinstance(value, list | tuple) else value


def _restored(present: Any, state: Any) -> Any:
    if isinstance(present, Resumable):
        present.load_state_dict(state)
        return present
    if isinstance(present, torch.Generator):
        return present.set_state(state.cpu())
    if isinstance(present, dict):
        return {key: _restored(present.get(key), part) for key, part in state.items()}
    if isinstance(present, list) and len(present) == len(state):
        return list(map(_restored, present, state))
    return state.to(present.device) if isinstance(present, Tensor) and isinstance(state, Tensor) else state


def copied_to(state: Any, device: torch.device) -> Any:
    """With tensors of its own on `device`, aligned as new ones are, since BLAS rounds by alignment."""
    if isinstance(state, dict):
        return {key: copied_to(part, device) for key, part in state.items()}
    if isinstance(state, list):
        return [copied_to(part, device) for part in state]
    return state.to(device, copy=True) if isinstance(state, Tensor) else state
