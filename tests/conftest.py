import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import settings

# Without a GPU the Triton kernels run in Triton's interpreter, which must be chosen before they load.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps prepared corpora out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOPICTORCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of real corpora, which is not part of the project."""
    folder = Path(os.environ.get("TOPICTORCH_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real corpora are absent; set TOPICTORCH_TEST_DATA")
    return folder


@pytest.fixture(params=["torch", "numba", pytest.param("triton", marks=pytest.mark.cuda)])
def device(request):
    """Runs a test once on each form of the kernels, and gives the device for that form."""
    from topictorch import kernels

    if request.param == "triton":
        pytest.importorskip("triton")
    with kernels.use(request.param):
        yield kernels.resolve_device("auto" if request.param == "triton" else "cpu")


@pytest.fixture(scope="session")
def themed_texts():
    """Makes texts of 40 words from one of three themes of ten words: apple*, boat* or cello*."""

    def make(per_theme=(100, 100, 100), seed=0):
        random = np.random.default_rng(seed)
        return [
            " ".join(theme + letter for letter in random.choice(list("abcdefghij"), 40))
            for theme, size in zip(("apple", "boat", "cello"), per_theme, strict=True)
            for _ in range(size)
        ]

    return make


@pytest.fixture
def killed_write():
    """Leaves what a process does that is killed while it writes a file."""
    script = (
        "import os, pathlib, sys; from topictorch.storage.files import atomic\n"
        "with atomic(pathlib.Path(sys.argv[1])) as draft: draft.write_text('half'); os._exit(9)"
    )

    def write(target):
        assert subprocess.run([sys.executable, "-c", script, target], check=False).returncode == 9
        assert list(target.parent.glob(".partial-*"))

    return write
