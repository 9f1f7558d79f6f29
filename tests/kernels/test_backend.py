import subprocess
import sys
from types import SimpleNamespace

import pytest
import scipy.sparse as sp
import torch

import topictorch as tt
from topictorch import kernels
from topictorch.kernels import backend
from topictorch.kernels.csr import take_rows

CPU, CARD = torch.device("cpu"), torch.device("cuda", 0)


@pytest.fixture
def machine(monkeypatch):
    """Stands in for a card, and for what Triton does as it starts there."""
    triton = pytest.importorskip("triton")
    monkeypatch.setenv("TRITON_INTERPRET", "0")
    for name in ("_gpu_backend", "_triton_obstacle"):
        monkeypatch.setattr(backend, name, getattr(backend, name).__wrapped__)  # past their caches

    def describe(capability=(9, 0), has_compiler=True):
        def start():
            if not has_compiler:
                raise RuntimeError("Failed to find C compiler.")

        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
        driver = SimpleNamespace(active=SimpleNamespace(get_current_target=start))
        monkeypatch.setattr(triton.runtime, "driver", driver)

    return describe


def test_each_device_gets_its_form(machine):
    machine()
    assert (kernels.backend_for(CPU), kernels.backend_for(CARD)) == ("numba", "triton")


@pytest.mark.parametrize(
    ("facts", "reason"), [({"has_compiler": False}, "C compiler"), ({"capability": (6, 1)}, "too old")]
)
def test_a_card_on_which_triton_cannot_run_takes_plain_torch(machine, facts, reason):
    machine(**facts)
    with pytest.warns(tt.TopictorchWarning, match=reason):
        assert kernels.backend_for(CARD) == "torch"


@pytest.mark.parametrize(("form", "where"), [("numba", CARD), ("triton", CPU)])
def test_a_form_on_the_wrong_device_is_refused(machine, form, where):
    with kernels.use(form), pytest.raises(tt.InputError, match="use kernels=auto"):
        kernels.backend_for(where)


def test_the_parts_of_a_streamed_matrix_stay_off_the_card():
    streamed = kernels.Csr.from_scipy(sp.eye(9, format="csr"), CARD, block_entries=5)
    part = take_rows(streamed, torch.tensor([4, 2]))
    for matrix in (part, part.transposed()):
        assert (matrix.values.device, matrix.device, matrix.block_entries) == (CPU, CARD, 5)


def test_macos_gets_numbas_own_threads_and_callers_take_turns():
    script = """
import sys, numba, scipy.sparse, torch
from concurrent.futures import ThreadPoolExecutor
from topictorch import kernels
from topictorch.kernels import threads

threads.sys = type("sys", (), {"platform": "darwin"})
sparse, dense = kernels.Csr.from_scipy(scipy.sparse.eye(50_000, format="csr")), torch.ones(50_000, 64)
with ThreadPoolExecutor(4) as pool:
    totals = set(pool.map(lambda _: float(kernels.spmm(sparse, dense).sum()), range(40)))
print(numba.threading_layer(), *totals)
"""
    said = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert said.stdout.split() == ["workqueue", "3200000.0"], said.stderr
