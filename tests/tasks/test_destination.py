import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from topictorch.errors import InputError, TopictorchWarning
from topictorch.methods.lda import LDA
from topictorch.results import output_dir, run_folder


def contents(path):
    return {
        file.relative_to(path).as_posix(): file.read_bytes()
        for file in Path(path).rglob("*")
        if file.is_file()
    }


def write(out, overwrite=False, **files):
    with output_dir.claim(out, "name", overwrite) as output:
        for name, text in files.items():
            (output.draft / name).write_text(text)
    return output.folder


def test_results_are_refused_before_the_data_is_read(cli):
    write("run", a="1")
    assert "overwrite=true" in cli("out=run", "data.path=absent.csv", status=2).err
    Path("mine").mkdir()
    Path("mine/thesis.tex").write_text("years of work")
    assert "not a run's" in cli("out=mine", "overwrite=true", status=2).err
    assert "is a file" in cli("out=mine/thesis.tex", "overwrite=true", status=2).err
    assert "mine/thesis.tex/run cannot be used" in cli("out=mine/thesis.tex/run", status=1).err
    assert contents("mine") == {"thesis.tex": b"years of work"}


def test_overwriting_replaces_only_what_a_run_wrote_and_nobody_changed(tmp_path):
    out = write(tmp_path / "run", same="old", edited="old", stale="old", annotated="old")
    for name in ("edited", "annotated", "notes", "clash"):
        (out / name).write_text("mine")
    with pytest.warns(TopictorchWarning, match="kept as"):
        write(out, True, same="new", edited="new", clash="new")
    found = {name: text for name, text in contents(out).items() if name != output_dir.MANIFEST}
    mine = dict.fromkeys(["edited-kept", "clash-kept", "annotated", "notes"], b"mine")
    assert found == dict.fromkeys(["same", "edited", "clash"], b"new") | mine


def test_a_manifest_cannot_reach_outside_its_folder(tmp_path):
    out = write(tmp_path / "run", a="same")
    (tmp_path / "outside").write_text("same")
    checksum = json.loads((out / output_dir.MANIFEST).read_text())["a"]
    (out / output_dir.MANIFEST).write_text(json.dumps({"../outside": checksum}))
    write(out, True, b="new")
    assert (tmp_path / "outside").exists()


def test_runs_at_the_same_time_never_share_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with output_dir.claim(None, "name") as first:
        assert (first.folder, write(None, a="2")) == (Path("runs/name"), Path("runs/name-2"))
        with pytest.raises(InputError, match="Another run"):
            write(first.folder, True)
    assert write(None) == Path("runs/name-3")


def test_labels_carry_over_to_the_same_topics_and_are_kept_beside_others(cli, quick, read_table):
    labels = "topic,label\n0,Boats\n"
    options = [*quick, "method=lsa", "out=run", "overwrite=true"]
    cli(*options, "k=3")
    Path("run/labels.csv").write_text(labels)
    assert "Boats" in cli(*options, "k=3").out
    assert Path("run/labels.csv").read_text() == labels
    assert "labels-kept.csv" in cli(*options, "k=2").err
    assert Path("run/labels-kept.csv").read_text() == labels
    assert [row["label"] for row in read_table("run/labels.csv")] == ["", ""]
    assert len(list(Path("run/tensorboard").glob("events*"))) == 1


@pytest.mark.parametrize(
    ("number", "owner", "step"),
    [(signal.SIGTERM, LDA, "run_pass"), (signal.SIGINT, run_folder, "write_tables")],
)
def test_an_interrupted_run_changes_nothing(cli, quick, monkeypatch, number, owner, step):
    before = contents(write("old", a="1"))
    monkeypatch.setattr(owner, step, lambda *_, **__: signal.raise_signal(number))
    for out in ("old", "new/run"):
        assert cli(*quick, "k=3", f"out={out}", "overwrite=true", status=130).err.startswith("Stopped.")
    assert list(Path().iterdir()) == [Path("old")]
    assert contents("old") == before


def test_a_killed_run_leaves_no_results_and_does_not_block_the_next(tmp_path):
    script = """if True:
        import os
        from topictorch.results.output_dir import claim
        with claim("run", "") as output:
            (output.draft / "half").write_text("wri")
            os._exit(9)"""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment).returncode == 9
    assert not (tmp_path / "run").exists()
    write(tmp_path / "run", whole="written")
    assert set(contents(tmp_path)) == {"run/whole", f"run/{output_dir.MANIFEST}"}
