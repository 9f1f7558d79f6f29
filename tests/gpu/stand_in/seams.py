"""All that the stand-in knows of topictorch's private names."""

import sys
from contextlib import contextmanager

import pytest

from tests.gpu.stand_in.tensor import DEVICE
from topictorch.kernels import backend, devices, self_test


def launch_of():
    """The function from (kernel, backend) to a `launch`."""
    return backend._launch_of


def replace_launch_of(patch, replacement):
    patch.setattr(backend, "_launch_of", replacement)


@contextmanager
def meeting_a_card(proven):
    """What topictorch learns of cuda:0 holds for one card only."""
    _clear_caches()
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(backend, "_faults", {})
            patch.setattr(devices, "_working", {DEVICE} if proven else set())
            if proven:
                patch.setattr(self_test, "fault_of", lambda *_: None)
            yield
    finally:
        _clear_caches()


def _clear_caches():
    for name, module in list(sys.modules.items()):
        if name.startswith("topictorch.kernels."):
            for value in vars(module).values():
                if hasattr(value, "cache_clear") and value.__module__ == name:
                    value.cache_clear()
