"""The local engine on a CPU of two cores, with real helper processes."""

import importlib
import os
import signal
import subprocess
import sys
import threading
from contextlib import closing, nullcontext
from pathlib import Path

import joblib
import psutil
import pytest
import torch
import yaml
from matplotlib.figure import Figure

import topictorch as tt
from topictorch import memory
from topictorch.engines import side_by_side
from topictorch.engines.local import Cost
from topictorch.engines.side_by_side import LARGE, SideBySide
from topictorch.errors import FitError, TopictorchWarning
from topictorch.report import style
from topictorch.tasks import batch

CHORES = """
import os, pathlib, threading, time
import torch
from topictorch.errors import InputError, warn

def chore(shared, item):
    '''The first item keeps the parent busy until a helper has begun the last.'''
    parent, folder = shared
    if os.getpid() == parent:
        deadline = time.monotonic() + 120
        while item == "first" and not (folder / "last").exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        return "here", torch.get_num_threads()
    if item in ("last", "dies", "endless"):
        (folder / "last").write_text(str(os.getpid()))
    if item == "dies":
        os._exit(9)
    if item == "endless":
        try:
            while True:
                time.sleep(0.02)
        finally:
            (folder / "tidied").touch()
    if item == "speaks":
        print("A line.")
        os.write(1, b"A library's noise.")
        warn("A doubt.")
    if item == "refuses":
        raise InputError("Too few.")
    return threading.Lock() if item == "unsendable" else ("helper", torch.get_num_threads())
"""


@pytest.fixture(scope="module")
def chore(tmp_path_factory):
    """From a module that only this process's sys.path leads to, as one under --config-dir."""
    folder = tmp_path_factory.mktemp("modules")
    (folder / "chores.py").write_text(CHORES)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setattr(joblib, "cpu_count", lambda: 2)
        yield importlib.import_module("chores").chore


@pytest.fixture(scope="module")
def engine(chore):
    with closing(SideBySide("cpu", 2)) as engine:
        yield engine


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def run(engine, chore, tmp_path, monkeypatch, two_threads):
    """Maps the items, of which this process takes the first."""
    feed, taken = side_by_side._feed, threading.Event()

    def feed_later(helper, task, waiting, ended):
        while waiting and waiting[0] == "first":
            taken.wait(0.01)
        feed(helper, task, waiting, ended)

    monkeypatch.setattr(side_by_side, "_feed", feed_later)
    return lambda *items: engine.map(chore, (os.getpid(), tmp_path), ["first", *items], lambda _: Cost(10))


@pytest.fixture
def told(run, engine, monkeypatch):
    """The replies of a helper that is ready, and that tasks use. This process waits for it to take a fit."""
    dict(run("last"))
    replies, ask, attempt, asked = [], side_by_side.Helper.run, side_by_side.attempt, threading.Event()

    def noting(helper, item):
        asked.set()
        replies.append(ask(helper, item))
        return replies[-1]

    monkeypatch.setattr(batch, "open_engine", lambda *_: nullcontext(engine))
    monkeypatch.setattr(side_by_side.Helper, "run", noting)
    monkeypatch.setattr(side_by_side, "attempt", lambda *fit: asked.wait(60) and attempt(*fit))
    return replies


def test_a_helper_says_and_gives_what_this_process_would(run, capsys):
    with pytest.warns(TopictorchWarning, match="A doubt."):
        outcomes = dict(run("speaks", "refuses", "last"))
    assert repr(outcomes.pop("refuses")) == "InputError('Too few.')"
    assert outcomes == {"first": ("here", 1), "speaks": ("helper", 1), "last": ("helper", 1)}
    assert capsys.readouterr().out == "A line.\n"
    assert torch.get_num_threads() == 2


def test_what_cannot_travel_runs_here(run, monkeypatch):
    of_a_notebook = type("OfANotebook", (), {"__module__": "__main__"})
    monkeypatch.setattr(sys.modules["__main__"], "OfANotebook", of_a_notebook, raising=False)
    outcomes = dict(run(of_a_notebook, threading.Lock(), "unsendable", "last"))
    assert [where for where, _ in outcomes.values()].count("here") == 4
    assert outcomes["last"][0] == "helper"


def test_a_sweep_is_the_same_wherever_its_fits_ran(told, cli, quick, monkeypatch):
    sweep = "-m", "method=lda,nmf,nvdm", "k=2,3", "device=cpu", *quick
    cli(*sweep, "out=both")
    assert told
    assert all(told)
    cli("-cp", "both/nvdm-k3", "out=again")
    assert yaml.safe_load(Path("both/nvdm-k3/config.yaml").read_text())["threads"] == 1
    assert torch.equal(tt.load("both/nvdm-k3").topic_word, tt.load("again").topic_word)

    monkeypatch.setattr(side_by_side, "_pickled_size", lambda _: None)
    cli(*sweep, "out=alone")
    for run in (f"{method}-k{k}" for method in ("lda", "nmf", "nvdm") for k in (2, 3)):
        assert torch.equal(tt.load(f"both/{run}").topic_word, tt.load(f"alone/{run}").topic_word)


def test_the_refits_of_effects_and_validation_can_travel(told, cli, quick):
    cli("k=3", "out=run", "data.group=outlet", "device=cpu", *quick)
    for task in (["task=effects", "effects.formula=outlet", "effects.refits=10"], ["task=validate"]):
        cli(*task, "run=run", "device=cpu")
        assert told
        assert all(reply and not isinstance(reply.outcome, Exception) for reply in told)
        told.clear()


def test_a_helper_saves_the_same_figures(told, engine, tmp_path):
    for folder, where in (("both", engine), ("alone", None)):
        with style.figure_style():
            figures = {name: Figure((1, 1)) for name in "abcd"}
            for name, figure in figures.items():
                figure.subplots(subplot_kw={"title": f"${name}$"})
        style.write_figures(figures, tmp_path / folder, ["png", "pdf"], where)
    assert told
    assert all(reply and reply.outcome is None for reply in told)
    for file in (f"figures/{name}.{suffix}" for name in "abcd" for suffix in ("png", "pdf")):
        assert (tmp_path / "both" / file).read_bytes() == (tmp_path / "alone" / file).read_bytes()
    (tmp_path / "figures").touch()
    with pytest.raises(FileExistsError):
        style.write_figures(figures, tmp_path, ["png"], engine)


def test_ctrl_c_hands_over_what_has_ended_and_ends_the_helpers(run, tmp_path, monkeypatch):
    attempt, outcomes = side_by_side.attempt, {}

    def interrupted(*fit):
        attempt(*fit)
        raise KeyboardInterrupt

    monkeypatch.setattr(side_by_side, "attempt", interrupted)
    with pytest.raises(KeyboardInterrupt):
        outcomes.update(run("a", "endless"))
    assert outcomes == {"a": ("helper", 1)}
    assert (tmp_path / "tidied").exists()
    assert not psutil.pid_exists(int((tmp_path / "last").read_text()))


def test_a_helper_that_dies_fails_one_fit(run):
    outcomes = dict(run("dies", "a", "b"))
    assert isinstance(error := outcomes.pop("dies"), FitError)
    assert "process died" in str(error)
    assert outcomes == dict.fromkeys(("first", "a", "b"), ("here", 1))


@pytest.mark.parametrize(
    ("cores", "cost", "threads"),
    [
        pytest.param(2, Cost(1), 1, id="too little work"),
        pytest.param(2, Cost(10, memory=4e9), 1, id="room for one at a time"),
        pytest.param(2, Cost(LARGE + 1), 2, id="large"),
        pytest.param(2, None, 2, id="no cost given"),
        pytest.param(1, Cost(10), 2, id="one core"),
    ],
)
def test_no_helper_is_started(chore, tmp_path, monkeypatch, two_threads, cores, cost, threads):
    monkeypatch.setenv(memory.OVERRIDE, "8")
    monkeypatch.setattr(side_by_side, "Helper", lambda: pytest.fail("a helper was started"))
    outcomes = SideBySide("cpu", cores).map(chore, (os.getpid(), tmp_path), "abc", cost and (lambda _: cost))
    assert list(outcomes) == [(item, ("here", threads)) for item in "abc"]


@pytest.mark.parametrize(
    ("device", "threads", "gigabytes", "seconds", "helpers"),
    [
        ("cpu", "8", "64", 1000, 3),
        ("cpu", "8", "64", 12, 1),
        ("cpu", "8", "64", 3, 0),
        ("cpu", "1", "64", 1000, 0),
        ("cpu", "8", "3", 1000, 2),
        ("cuda", "8", "64", 1000, 0),
    ],
)
def test_helpers_start_early_as_far_as_work_cores_and_memory_go(
    monkeypatch, device, threads, gigabytes, seconds, helpers
):
    started = []
    monkeypatch.setattr(joblib, "cpu_count", lambda: 4)
    monkeypatch.setattr(side_by_side, "Helper", lambda: started.append(1))
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    monkeypatch.setenv(memory.OVERRIDE, gigabytes)
    SideBySide(device).expect(seconds)
    assert len(started) == helpers


def test_a_sweep_that_compares_threads_or_repeats_a_run_keeps_its_threads(chore, cli, quick, two_threads):
    def threads(folder, *arguments):
        cli(*arguments, "-m", f"out={folder}")
        return [
            yaml.safe_load(file.read_text())["threads"] for file in sorted(Path(folder).glob("*/config.yaml"))
        ]

    fit = "method=lsa", "device=cpu", *quick
    assert threads("several", *fit, "k=2,3") == [1, 1]
    assert threads("one", *fit, "k=2") == [None]
    assert threads("compared", *fit, "k=2", "threads=1,2") == [1, 2]
    assert threads("repeated", "-cp", "one/lsa-k2", "seed=0,1") == [None, None]


def test_a_gpu_stays_in_this_process(chore, tmp_path, monkeypatch):
    monkeypatch.setattr(SideBySide, "device_type", "cuda")
    monkeypatch.setattr(side_by_side, "Helper", lambda: pytest.fail("a helper was started"))
    outcomes = SideBySide("cuda", 2).map(chore, (os.getpid(), tmp_path), "abc", lambda _: Cost(10))
    assert [where for _, (where, _) in outcomes] == ["here"] * 3


def test_a_python_that_cannot_be_started_costs_nothing_but_time(chore, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "absent"))
    outcomes = SideBySide("cpu", 2).map(chore, (os.getpid(), tmp_path), "abc", lambda _: Cost(10))
    assert [where for _, (where, _) in outcomes] == ["here"] * 3


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGKILL")
def test_a_script_without_a_guard_runs_once_and_its_helper_ends_with_it(chore, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import os, pathlib, signal, sys, joblib\n"
        f"sys.path[:] = {sys.path!r}\n"
        "from chores import chore\n"
        "from topictorch.engines.local import Cost\n"
        "from topictorch.engines.side_by_side import SideBySide\n"
        "with open('began', 'a') as file: file.write('once')\n"
        "joblib.cpu_count, shared = lambda: 2, (os.getpid(), pathlib.Path())\n"
        "for _ in SideBySide('cpu', 2).map(chore, shared, ['first', 'endless'], lambda _: Cost(10)):\n"
        "    os.kill(os.getpid(), signal.SIGKILL)\n"
    )
    assert subprocess.run([sys.executable, script], cwd=tmp_path, check=False).returncode == -signal.SIGKILL
    try:
        helper = psutil.Process(int((tmp_path / "last").read_text()))
        psutil.wait_procs([helper], timeout=5)
        assert helper.status() == psutil.STATUS_ZOMBIE  # where nothing collects orphans
    except psutil.NoSuchProcess:
        pass
    assert (tmp_path / "tidied").exists()
    assert (tmp_path / "began").read_text() == "once"
