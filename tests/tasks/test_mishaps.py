"""Locked files, full disks, kills and damage: nothing is lost or used wrongly, and the file is named."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import topictorch as tt
from topictorch.results import output_dir
from topictorch.storage import drafts

STUDY = "task=study", "study.methods=[lsa]", "study.k=[3]", "study.folds=2"


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def write(folder, **files):
    with output_dir.claim(folder, "", overwrite=True) as output:
        for name, text in files.items():
            (output.draft / name).write_text(text)


@contextmanager
def held_open(name):
    """As on Windows, where a file that Excel has open can be neither moved, replaced nor deleted."""
    held = Path(name).resolve()

    def refusing(operation):
        def attempt(*paths, **options):
            if held in [Path(path).resolve() for path in paths]:
                raise PermissionError(13, "The file is being used by another process", os.fspath(paths[0]))
            return operation(*paths, **options)

        return attempt

    with pytest.MonkeyPatch.context() as patch:
        for operation in ("replace", "rename", "unlink"):
            patch.setattr(os, operation, refusing(getattr(os, operation)))
        yield


@contextmanager
def room_for(size):
    """The system then fails each write past this many bytes of a file, as it does on a full disk."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture(scope="module")
def fitted(themes_csv):
    corpus = tt.read(themes_csv, max_df=1)
    return tt.LSA(k=3).fit(corpus), corpus


@pytest.fixture
def run(cli, fitted):
    return tt.save_run(*fitted, "run", write=False)


@pytest.mark.parametrize("name", ["documents.csv", "labels.csv", "topics.csv", "model/model.json"])
def test_a_file_that_is_open_elsewhere_leaves_the_old_run_whole(cli, quick, run, name):
    Path("run/labels.csv").write_text("topic,label\n0,Boats\n")
    before, command = contents("run"), (*quick, "method=lsa", "k=2", "out=run", "overwrite=true")
    with held_open(f"run/{name}"):
        said = cli(*command, status=1).err
    assert said.startswith(f"Error: run/{name} cannot be used")
    assert f"close {Path(name).name} " in said
    assert contents("run") == before
    cli(*command)
    assert tt.load("run").k == 2


def test_a_report_a_model_and_an_export_are_all_or_nothing_too(cli, run, fitted):
    Path("run/labels.csv").write_text("topic,label\n0,Boats\n")
    before = contents("run")
    with held_open("run/trends.csv"):
        assert "close trends.csv" in cli("task=report", "run=run", "report=none", status=1).err
    with held_open("run/model/weights.safetensors"), pytest.raises(PermissionError, match="close weights"):
        tt.LSA(k=2).fit(fitted[1]).save("run/model", overwrite=True)
    with held_open("run/documents.csv"), pytest.raises(PermissionError, match=r"close documents\.csv"):
        run.export("run/documents.csv", overwrite=True)
    assert contents("run") == before


@pytest.mark.parametrize("name", ["scores.csv", "lsa-k3/documents.csv"])
def test_a_study_keeps_its_old_models_unless_the_new_scores_go_in(cli, quick, name):
    cli(*STUDY, *quick, "out=s")
    before = contents("s")
    with held_open(f"s/{name}"):
        assert f"s/{name}" in cli(*STUDY, *quick, "out=s", "seed=1", "overwrite=true", status=1).err
    assert {path: now for path, now in contents("s").items() if ".fits" not in path.parts} == {
        path: then for path, then in before.items() if ".fits" not in path.parts
    }


def test_a_sweep_names_the_file_that_is_open(cli, quick):
    command = "-m", *quick, "method=lsa", "k=2,3", "out=s", "overwrite=true"
    cli(*command)
    with held_open("s/lsa-k2/topics.csv"):
        assert "lsa-k2: failed. s/lsa-k2/topics.csv cannot be used" in cli(*command, status=1).out


def test_a_kill_between_any_two_moves_is_undone(tmp_path):
    script = """if True:
        import os, pathlib
        from topictorch.results.output_dir import claim
        for last in range(7):
            if os.fork():
                assert os.waitstatus_to_exitcode(os.wait()[1]) == 9
                continue
            moves, replace = iter(range(99)), os.replace
            os.replace = lambda *paths: (replace(*paths), next(moves) == last and os._exit(9))
            with claim(str(last), "", True) as output:
                for name in "ace":
                    (output.draft / name).write_text("new")
            os._exit(0)"""
    folders = [tmp_path / str(last) for last in range(7)]
    for folder in folders:
        write(folder, a="old", b="old", e="old")
        (folder / "e").write_text("edited")
    before = contents(tmp_path)
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    for folder in folders:
        with pytest.raises(tt.InputError, match="already holds results"):
            output_dir.check(folder, overwrite=False)
    assert contents(tmp_path) == before


def test_a_journal_cannot_reach_outside_its_folder(tmp_path):
    write(tmp_path / "run", a="1")
    (tmp_path / "outside").write_text("mine")
    (tmp_path / "run/.partial").mkdir()
    plan = {"renamed": {"taken": "../outside", "../placed": "a"}, "removed": [], "added": []}
    (tmp_path / "run/.partial/journal.json").write_text(json.dumps(plan))
    drafts.recover(tmp_path / "run")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["outside", "run"]


@pytest.mark.parametrize("link", [".partial", ".partial/old", ".partial/draft"])
def test_a_link_in_the_drafts_place_is_not_followed(tmp_path, link):
    write(tmp_path / "run", a="old")
    write(tmp_path / "mine", a="mine", lock="mine")
    before = contents(tmp_path / "mine")
    (tmp_path / "run" / link).parent.mkdir(exist_ok=True)
    (tmp_path / "run" / link).symlink_to(tmp_path / "mine")
    write(tmp_path / "run", a="new")
    assert contents(tmp_path / "mine") == before


def test_a_folder_in_a_files_place_is_kept(tmp_path):
    write(tmp_path, a="1")
    (tmp_path / "b").mkdir()
    (tmp_path / "b/notes").write_text("mine")
    with pytest.warns(tt.TopictorchWarning, match="b-kept"):
        write(tmp_path, b="2")
    assert (tmp_path / "b-kept/notes").read_text() == "mine"


def test_a_sweep_that_is_killed_as_a_jobs_folder_appears_resumes(cli, quick, monkeypatch):
    commit, command = drafts.Draft.commit, ("-m", *quick, "method=lsa", "k=2,3")

    def commit_and_keep_the_moment(draft, *changes):
        commit(draft, *changes)
        if draft.folder.name == "lsa-k2":
            shutil.copytree("runs", "as_killed")
            signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch:
        patch.setattr(drafts.Draft, "commit", commit_and_keep_the_moment)
        cli(*command, status=130)
    shutil.rmtree("runs")
    Path("as_killed").rename("runs")
    assert "lsa-k2: done before" in cli(*command).out
    assert not list(Path("runs").rglob(".*"))


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx", "dta"])
def test_a_full_disk_names_the_export(run, suffix):
    with room_for(1000), pytest.raises(OSError, match="make room") as failure:
        run.export(f"scores.{suffix}")
    assert failure.value.filename == f"scores.{suffix}"
    assert list(Path().iterdir()) == [Path("run")]


def test_a_full_disk_names_the_models_file(cli, fitted):
    with room_for(100), pytest.raises(OSError, match="make room") as failure:
        fitted[0].save("model")
    assert failure.value.filename == str(Path("model/weights.safetensors").resolve())
    assert not list(Path().iterdir())


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("size", [0, 100, 700, 2000, 6000, 25_000])
def test_a_full_disk_gets_one_sentence_and_leaves_the_old_run(cli, quick, run, size):
    before = contents("run")
    with room_for(size):
        said = cli(*quick, "k=3", "out=run", "overwrite=true", "export=[xlsx,png]", status=1).err
    assert said.startswith("Error: run/"), said
    assert (said.count("\n"), ".partial" in said, "make room" in said) == (1, False, True)
    assert contents("run") == before


@pytest.mark.parametrize(
    "name", ["documents.parquet", "metrics.json", "internal/similarity.npy", "internal/design.parquet"]
)
def test_a_damaged_file_of_a_run_is_refused(run, name):
    whole = Path("run", name).read_bytes()
    is_text = name.endswith("json")
    Path("run", name).write_bytes(
        whole.replace(b"0.", b"1.") if is_text else whole[:-24] + b"\x01" + whole[-23:]
    )
    with pytest.raises(tt.InputError, match=f"{name} is missing, damaged"):
        tt.open_run("run")


@pytest.mark.parametrize("damage", [lambda whole: b"", lambda whole: whole[:200] + bytes(len(whole) - 200)])
def test_damaged_fingerprints_are_named(cli, run, themes_csv, damage):
    file = Path("run/internal/fitted.npy")
    file.write_bytes(damage(file.read_bytes()))
    assert (
        f"{file} is missing, damaged" in cli("task=apply", "run=run", f"data.path={themes_csv}", status=2).err
    )


def test_line_ends_that_git_changed_are_no_damage(run):
    for file in Path("run").rglob("*.json"):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert tt.open_run("run").top_words() == tt.load("run").top_words()


@pytest.mark.filterwarnings("ignore:.*was kept as")
def test_a_damaged_study_is_refused_and_its_command_mends_it(cli, quick):
    cli(*STUDY, *quick, "out=s")
    scores, weights = Path("s/scores.csv"), Path("s/lsa-k3/model/weights.safetensors")
    scores.write_text("".join(scores.read_text().splitlines(keepends=True)[:-2]))
    weights.write_bytes(weights.read_bytes()[:-16] + b"\x01" * 16)
    with pytest.raises(tt.InputError, match=r"scores\.csv is missing or damaged"):
        tt.open_study("s")
    cli(*STUDY, *quick, "out=s")
    assert tt.open_study("s").model("lsa").k == 3
