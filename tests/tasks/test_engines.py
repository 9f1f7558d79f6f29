"""Where workers are put, and what a failed GPU does. The GPUs and their faults are simulated."""

import os
import sys
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager
from importlib.util import find_spec
from types import SimpleNamespace

import pytest

from topictorch import kernels
from topictorch.engines import ray_engine, ray_session
from topictorch.engines.local import InProcess, code_version
from topictorch.errors import FitError, InputError, TopictorchWarning
from topictorch.selection import search
from topictorch.tasks import batch

STUDY = "task=study", "study.methods=[lsa,nmf]", "study.k=[2,3,5]", "device=cpu"
FAULT = "CUDA error: an illegal memory access was encountered"
needs_ray = pytest.mark.skipif(not find_spec("ray"), reason="Ray is not installed")
needs_two_cores = pytest.mark.skipif(
    not hasattr(os, "sched_setaffinity") or ray_session.usable_cores() < 2, reason="no mask can be narrowed"
)


def break_the_gpu_at(call, work, patch):
    """`work`, until its `call`th call and all that follow fail."""
    calls = []

    def breaking(shared, item):
        calls.append(str(item))
        if len(calls) < call:
            return work(shared, item)
        patch.setattr(kernels, "is_broken", lambda: True)
        raise RuntimeError(f"{FAULT}\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1")

    return breaking, calls


def test_a_broken_gpu_stops_a_study_which_then_resumes(cli, quick, monkeypatch):
    with monkeypatch.context() as patch:
        breaking, before = break_the_gpu_at(3, search.run_trial, patch)
        patch.setattr(search, "run_trial", breaking)
        said = cli(*STUDY, *quick, status=1)
    assert len(before) == 3
    assert "Failed" not in said.out
    assert f"The GPU failed (RuntimeError: {FAULT}) and" in " ".join(said.err.split())

    counting, after = break_the_gpu_at(1000, search.run_trial, monkeypatch)
    monkeypatch.setattr(search, "run_trial", counting)
    cli(*STUDY, *quick)
    assert [trial in after for trial in before] == [False, False, True]


def test_a_broken_gpu_stops_a_sweep_which_then_resumes(cli, quick, monkeypatch):
    sweep = "-m", "method=lsa", "k=2,3,4", "device=cpu", *quick
    with monkeypatch.context() as patch:
        breaking, calls = break_the_gpu_at(2, batch._fit_in_place, patch)
        patch.setattr(batch, "_fit_in_place", breaking)
        assert "The GPU failed" in cli(*sweep, status=1).err
    assert len(calls) == 2
    assert cli(*sweep).out.count("done before the sweep was stopped") == 1


def test_other_errors_fail_only_their_own_fit():
    def fail(_, error):
        raise error

    errors = [RuntimeError("CUDA out of memory."), MemoryError(), InputError("Too few."), KeyError("k")]
    outcomes = [outcome for _, outcome in InProcess("cpu").map(fail, None, errors)]
    assert [type(outcome) for outcome in outcomes] == [FitError, FitError, InputError, FitError]
    assert [str(outcome).split(".")[0] for outcome in outcomes] == [
        "It ran out of memory",
        "It ran out of memory",
        "Too few",
        "KeyError: 'k'",
    ]


@pytest.mark.parametrize(
    ("asked", "share", "sharers", "expected"),
    [(None, 32, 4, 4), (None, 2, 4, 2), (None, 32, 20, 1), (None, 0, 1, 1), (8, 2, 4, 8)],
)
def test_a_workers_threads_are_its_part_of_the_mask(monkeypatch, asked, share, sharers, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
    monkeypatch.setattr(os, "environ", {})
    ray_engine.Worker(asked, share, sharers, {})
    assert os.environ["NUMBA_NUM_THREADS"] == os.environ["OMP_NUM_THREADS"] == str(expected)


@needs_ray
@needs_two_cores
def test_the_ray_that_we_start_has_the_cores_of_the_mask():
    mask = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(mask)})
    try:
        with ray_session.session(None):
            import ray

            assert ray.cluster_resources()["CPU"] == 1
    finally:
        os.sched_setaffinity(0, mask)


@needs_ray
class TestOnFourGpus:
    @pytest.fixture(scope="class")
    @classmethod
    def environment(cls):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("CUDA_VISIBLE_DEVICES", "96,97,98,99")  # which no machine has
            with ray_session.session(None, num_gpus=4, num_cpus=4) as environment:
                yield environment

    @pytest.fixture
    def start(self, environment, monkeypatch, tmp_path):
        """Starts workers that load no torch, have two cores, and find a GPU until the file `gone` exists."""
        import ray

        version, gone = code_version(), tmp_path / "gone"

        class Light(ray_engine.Worker):
            def __init__(self, *arguments):
                os.sched_getaffinity = lambda _: {0, 1}
                super().__init__(*arguments)

            def start(self, device):
                sys.modules["topictorch.kernels"] = SimpleNamespace(is_broken=lambda: False)
                return version, "cpu" if gone.exists() else "cuda", self.threads

        @contextmanager
        def started(workers):
            with closing(ray_engine.OnRay("auto")) as engine:
                engine.start(workers, None, environment)
                yield engine
            deadline = time.monotonic() + 30
            while ray.available_resources().get("GPU") != 4:
                assert time.monotonic() < deadline, "the GPUs were not given back"
                time.sleep(0.05)

        monkeypatch.setattr(ray_engine, "Worker", Light)
        return started

    @pytest.fixture
    def work(self, tmp_path):
        """Does what its item says, noting the process, and gives the process and its GPU."""

        def work(_, item):
            kernels, log = sys.modules["topictorch.kernels"], tmp_path / str(item)
            is_first_try = not log.exists()
            with log.open("a") as file:
                print(os.getpid(), file=file)
            if item == "dies":
                os._exit(1)
            if item == "breaks" or (item == "breaks once" and is_first_try):
                kernels.is_broken = lambda: True
            if kernels.is_broken():
                raise RuntimeError(FAULT)
            if item in ("out of memory", "wrong"):
                raise RuntimeError(item)
            if item == "unsendable":
                return threading.Lock()
            return os.getpid(), os.environ["CUDA_VISIBLE_DEVICES"]

        return work

    @pytest.mark.parametrize(("workers", "expected"), [(5, [1, 1, 1, 2]), (9, [2, 2, 2, 3])])
    def test_workers_are_spread_evenly(self, start, work, workers, expected):
        with start(workers) as engine:
            gpus = dict(outcome for _, outcome in engine.map(work, [], range(workers)))
        assert sorted(Counter(gpus.values()).values()) == expected

    @pytest.mark.parametrize(("workers", "threads"), [(1, 2), (2, 1)])
    def test_workers_divide_a_mask_smaller_than_rays_count(self, start, workers, threads):
        with start(workers) as engine:
            assert engine.threads == threads

    def test_only_a_broken_or_dead_worker_is_replaced(self, start, work, tmp_path):
        items = ["a", "out of memory", "wrong", "unsendable", "b", "breaks once", "breaks", "dies", "c"]
        with start(1) as engine:
            outcomes = dict(engine.map(work, [], items))
        tries = {item: (tmp_path / item).read_text().split() for item in items}
        assert [len(set(tries[item])) for item in items] == [1, 1, 1, 1, 1, 2, 3, 3, 1]
        assert outcomes["b"] == outcomes["a"]
        assert "ran out of memory" in str(outcomes["out of memory"])
        assert str(outcomes["wrong"]) == "RuntimeError: wrong"
        assert "could not be sent" in str(outcomes["unsendable"])
        assert f"The GPU failed at the last of 3 tries (RuntimeError: {FAULT})" in str(outcomes["breaks"])
        assert "worker died" in str(outcomes["dies"])
        assert outcomes["breaks once"][1] == outcomes["c"][1] == outcomes["a"][1]

    def test_a_worker_that_comes_back_without_its_gpu_gets_no_fits(self, start, work, tmp_path):
        with start(2) as engine:
            (tmp_path / "gone").touch()
            with pytest.warns(TopictorchWarning, match="can no longer use its GPU"):
                outcomes = dict(engine.map(work, [], ["breaks once", *range(4)]))
                with pytest.raises(FitError, match="no worker left"):
                    list(engine.map(work, [], ["breaks", "never"]))
        assert len(outcomes) == 5
        assert len(set(outcomes.values())) == 1
        assert not (tmp_path / "never").exists()
