"""Real runs, stopped by a real signal in the middle of a pass."""

import signal
from pathlib import Path
from types import SimpleNamespace

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import topictorch as tt
from topictorch.results import run_folder
from topictorch.storage.finished import FinishedRuns

OFTEN = "checkpoint_minutes=0"


@pytest.fixture
def passes(monkeypatch):
    """Notes LDA's passes over all the documents as (k, number), and sends Ctrl-C once at `stop_at`."""
    noted, run_pass = SimpleNamespace(taken=[], stop_at=None), tt.LDA.run_pass

    def watched(model, docs, number):
        if len(docs) == 300:
            if (model.k, number) == noted.stop_at:
                noted.stop_at = None
                noted.taken.clear()
                signal.raise_signal(signal.SIGINT)
            noted.taken.append((model.k, number))
        return run_pass(model, docs, number)

    monkeypatch.setattr(tt.LDA, "run_pass", watched)
    return noted


def scores(run):
    return Path(run, "documents.csv").read_bytes()


def curve(run):
    events = EventAccumulator(str(Path(run, "tensorboard"))).Reload()
    return [(event.step, event.value) for event in events.Scalars("training perplexity")]


@pytest.mark.parametrize(("out", "run"), [("null", "runs/lda-k3"), (".", ".")])
def test_the_same_command_goes_on_to_the_same_result(cli, quick, passes, tmp_path_factory, out, run):
    whole = tmp_path_factory.mktemp("whole")
    cli(*quick, "k=3", f"out={whole}")
    assert not list(Path().iterdir())  # so short a fit saves nothing
    command, passes.stop_at = (*quick, "k=3", f"out={out}", OFTEN), (3, 2)
    assert "run the same command to go on" in cli(*command, status=130).err
    assert "lda-k3 resumed from its checkpoint, after pass 2" in cli(*command).out
    assert passes.taken[0] == (3, 2)
    assert scores(run) == scores(whole)
    assert curve(run) == curve(whole)
    assert not list(Path().rglob("*checkpoints"))


def test_a_checkpoint_outlives_a_run_that_could_not_be_written(cli, quick, passes, monkeypatch):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(run_folder, "write_tables", full_disk)
        cli(*quick, "k=3", OFTEN, status=1)
    passes.taken.clear()
    assert "resumed" in cli(*quick, "k=3", OFTEN).out
    assert not passes.taken


@pytest.mark.parametrize("checkpoints", [".", "file/saved"])
def test_a_run_keeps_the_models_warnings_and_not_the_checkpoints(cli, quick, checkpoints):
    Path("file").touch()
    said = cli(*quick, "k=3", "method.passes=2", OFTEN, f"checkpoints={checkpoints}", "out=run").err
    assert ("without a new checkpoint" in said) == (checkpoints != ".")
    kept = " ".join(tt.open_run("run").info.warnings)
    assert "still improving" in kept
    assert "checkpoint" not in kept


def test_checkpoints_can_be_turned_off(cli, quick, passes):
    passes.stop_at = 3, 2
    assert "same command" not in cli(*quick, "k=3", OFTEN, "checkpoints=null", status=130).err
    assert not list(Path().iterdir())
    assert "null for none" in cli(*quick, "checkpoints=false", status=2).err
    assert "at least 0" in cli(*quick, "checkpoint_minutes=-1", status=2).err


def test_a_sweep_goes_on_with_the_job_that_was_stopped(cli, quick, passes, read_table):
    command, passes.stop_at = ("-m", *quick, "k=2,3,4", OFTEN), (3, 2)
    assert "1 of 3 runs are finished" in cli(*command, status=130).err
    assert "lda-k2: done before" in cli(*command).out
    assert passes.taken[0] == (3, 2)
    assert [row["k"] for row in read_table("runs/sweep/comparison.csv")] == ["2", "3", "4"]
    assert [path.name for path in Path("runs").iterdir()] == ["sweep"]
    assert "overwrite=true" in cli(*command, "out=runs/sweep", status=2).err  # now that it is finished


def test_a_sweep_does_not_mix_runs_of_data_that_has_changed(cli, passes, themed_texts, save_table):
    command = "-m", "data.path=in.csv", "data.max_df=1", "report=none", "k=2,3", "out=s"
    save_table("in.csv", text=themed_texts())
    passes.stop_at = 3, 0
    cli(*command, status=130)
    save_table("in.csv", text=themed_texts(seed=1))
    assert "have changed" in cli(*command, status=2).err
    cli(*command, "overwrite=true")
    assert passes.taken[0] == (2, 0)


def test_a_sweep_does_not_take_another_run_for_one_that_it_finished(cli, quick, passes):
    command, passes.stop_at = ("-m", *quick, "k=2,3", "out=s", "overwrite=true"), (3, 0)
    cli(*command, status=130)
    cli(*quick, "k=2", "seed=7", "out=s/lda-k2", "overwrite=true")
    assert "overwrite=true" in cli(*command[:-1], status=2).err
    cli(*command)
    assert tt.load("s/lda-k2").seed == 0


def test_a_sweep_that_is_under_way_is_not_taken_for_a_stopped_one(cli, quick, monkeypatch):
    command, add = ("-m", *quick, "k=2,3"), FinishedRuns.add

    def add_and_start_the_same_again(finished, *arguments):
        add(finished, *arguments)
        monkeypatch.setattr(FinishedRuns, "add", add)
        cli(*command)

    monkeypatch.setattr(FinishedRuns, "add", add_and_start_the_same_again)
    cli(*command)
    for name in ("sweep", "sweep-2"):
        assert {path.name for path in Path("runs", name).iterdir()} == {
            *("lda-k2", "lda-k3", "comparison.csv", "topictorch-files.json")
        }


def test_a_study_goes_on_with_its_recommended_model(cli, quick, passes):
    command = "task=study", "study.methods=[lda]", "study.k=[3]", "study.folds=2", *quick, OFTEN
    passes.stop_at = 3, 2
    assert "The fit has a checkpoint" in cli(*command, status=130).err
    assert "after pass 2" in cli(*command).out
    assert passes.taken[0] == (3, 2)
    assert [path.name for path in Path("runs").iterdir()] == ["study"]
