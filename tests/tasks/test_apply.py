import json
import shutil
from pathlib import Path

import pytest

import topictorch as tt
from topictorch.cli.app import main
from topictorch.tasks import apply


@pytest.fixture(scope="module")
def fitted(tmp_path_factory, save_table):
    folder = tmp_path_factory.mktemp("fitted")
    file = save_table(folder / "r.csv", body=["tax vote tax law", "tax vote", "law farm", "farm rain"])
    options = ["data.text=body", "data.stem=true", "data.language=en", "k=2", "report=none"]
    assert main([f"data.path={file}", f"out={folder / 'run'}", *options]) == 0
    return folder / "run"


@pytest.fixture
def small_run(cli, fitted, save_table):
    shutil.copytree(fitted, "run")
    save_table("new.csv", id="abcd", body=["tax zebra", "tax", "zebra", "TAXES"])
    return Path("run")


def test_new_text_gets_the_saved_vocabulary_and_settings(cli, small_run, read_table):
    (small_run / "labels.csv").write_text("topic,label\n1,Named\n")
    said = cli("task=apply", "run=run", "data.path=new.csv")
    a, b, c, d = read_table("runs/run-applied/documents.csv")
    assert a["topic_0"] == b["topic_0"] == d["topic_0"] != ""
    assert (c["id"], c["status"], c["topic_0"]) == ("c", "no known words", "")
    assert "zebra" in said.out
    assert "Nothing was fitted" in said.out and "s to fit" not in said.out
    assert f"counted in {tt.open_run('run').measurements.coherence_corpus}." in said.out
    applied = tt.open_run("runs/run-applied")
    assert applied.metrics["unknown_words"] == {"terms": 1, "tokens": 2}
    assert applied.labels == {1: "Named"}


def test_a_model_saved_alone_can_be_applied(cli, small_run, read_table):
    shutil.copytree(small_run / "model", "model")
    assert "no held-out" in cli("task=apply", "run=model", "data.path=new.csv", "out=new", "report=none").out
    assert len(read_table("new/documents.csv")) == 4


def test_only_unseen_documents_count_as_held_out(
    cli, quick, themes_csv, themed_texts, save_table, read_table
):
    cli(*quick, "k=3", "out=run", "holdout=0.1", "report.excerpts=false")
    seen = [row["text"] for row in read_table(themes_csv)]
    save_table("mixed.csv", text=seen[:50] + themed_texts((10, 10, 10), seed=1))
    cli("task=apply", "run=run", "data.path=mixed.csv", "out=mixed", "report=none")
    mixed = tt.open_run("mixed")
    assert mixed.metrics["heldout_documents"] == 30
    assert mixed.metrics["heldout"] == pytest.approx(10, abs=0.8)
    assert not mixed.options.excerpts
    said = cli("task=apply", "run=mixed", f"data.path={themes_csv}", "out=same", "report=none")
    assert "heldout" not in tt.open_run("same").metrics
    assert "300 of the documents" in said.out


@pytest.mark.parametrize(
    ("file", "damage", "said"),
    [
        ("model/weights.safetensors", lambda raw: raw[:-9], "cut short"),
        ("model/model.json", lambda raw: raw[:40], "cut short"),
        ("documents.parquet", lambda raw: raw[:-9], "cut short"),
        ("run.json", lambda raw: json.dumps(json.loads(raw) | {"format": 99}).encode(), "upgrade"),
    ],
)
def test_a_damaged_or_newer_run_is_named(cli, small_run, file, damage, said):
    (small_run / file).write_bytes(damage((small_run / file).read_bytes()))
    error = cli("task=apply", "run=run", "data.path=new.csv", status=2).err
    assert said in error
    assert Path(file).name in error
    assert not Path("runs").exists()


def test_apply_never_replaces_its_own_run_or_falls_back_on_the_demo(cli, small_run):
    assert "data.path=" in cli("task=apply", "run=run", status=2).err
    assert (
        "out=" in cli("task=apply", "run=run", "data.path=new.csv", "out=run", "overwrite=true", status=2).err
    )


def test_very_many_new_documents_are_all_scored_but_measured_on_a_sample(
    cli, quick, themed_texts, save_table, monkeypatch
):
    cli(*quick, "method=lsa", "k=3", "out=first")
    monkeypatch.setattr(apply, "_MOST_HELD_OUT", 1000)  # a third of their entries
    save_table("many.csv", text=themed_texts(seed=1))
    assert (
        "from a random" in cli("task=apply", "run=first", "data.path=many.csv", "out=many", "report=none").out
    )
    applied = tt.open_run("many")
    assert applied.scored.sum() == 300
    assert 70 < applied.metrics["heldout_documents"] < 130
