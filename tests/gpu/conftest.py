import shutil
from importlib.util import find_spec

import pytest
import torch

from tests.gpu import stand_in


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
