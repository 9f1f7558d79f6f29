import shutil
from importlib.util import find_spec

import pytest
import torch

from tests.gpu import stand_in
from topictorch import kernels
from topictorch.kernels import backend


@pytest.fixture(scope="session")
def plug_in():
    """`stand_in.plugged_in`, for a test that chooses the card's traits or works without it too."""
    if torch.cuda.is_available():
        pytest.skip("this machine has a real card")
    if not (shutil.which("g++") and find_spec("triton")):
        pytest.skip("the stand-in card needs g++ and Triton")
    return stand_in.plugged_in


@pytest.fixture
def card(plug_in):
    """A stand-in card that has passed its self-tests, and that `device="auto"` chooses."""
    with plug_in(proven=True) as card:
        yield card


@pytest.fixture
def gpu(request):
    """This machine's card, or else the stand-in. Mark a test that uses it `cuda`."""
    if not torch.cuda.is_available():
        request.getfixturevalue("card")
    return kernels.resolve_device("cuda")


@pytest.fixture
def kernels_run(monkeypatch, gpu):
    """The (kernel, form) pairs that have been launched."""
    seen, launch_of = set(), backend._launch_of
    with monkeypatch.context() as patch:
        patch.setattr(backend, "_launch_of", lambda *pair: seen.add(pair) or launch_of(*pair))
        yield seen
