"""`torch.Generator(device="cuda")`."""

from weakref import WeakValueDictionary

import torch

from tests.gpu.stand_in.tensor import DEVICE

_HostGenerator = torch.Generator
_SALT = 0x5DEECE66D  # a card draws other numbers from a seed than a CPU does
_on_card = WeakValueDictionary()


class _CardGenerator(_HostGenerator):
    device = DEVICE

    def manual_seed(self, seed):
        return super().manual_seed(seed ^ _SALT)

    def initial_seed(self):
        return super().initial_seed() ^ _SALT


class _AnyGenerator(type):
    def __instancecheck__(cls, instance):
        return isinstance(instance, _HostGenerator)

    def __call__(cls, device="cpu"):
        if torch.device(device).type != "cuda":
            return _HostGenerator(device)
        generator = _CardGenerator()
        _on_card[generator._cdata] = generator
        return generator


class Generator(metaclass=_AnyGenerator):
    """Takes the place of `torch.Generator`."""


def is_on_card(generator):
    """By address, since torch hands an operation a new Python object for the same generator."""
    return generator._cdata in _on_card
