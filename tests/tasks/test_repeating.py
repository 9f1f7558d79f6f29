"""--config-path: a run's configuration is data, and repeats that run or says why it cannot."""

import shutil
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

import topictorch as tt
from topictorch.cli.arguments import parse
from topictorch.cli.compose import compose
from topictorch.engines.local import InProcess
from topictorch.tasks import batch

FIRST_RELEASE = Path(__file__).parent / "format_1"
FIT = "data.path=in.csv", "data.max_df=1", "method=lsa", "k=3", "report=none", "out=run"
AGAIN = "--config-path", "run", "out=again"
LABELS = "topic,label\n0,Boats\n"


def jobs_of(arguments):
    return compose(parse(arguments))[0]


@pytest.fixture
def data(cli, themes_csv):
    return Path(shutil.copy(themes_csv, "in.csv"))


@pytest.fixture
def config(cli):
    """Lays some YAML over the configuration of a stored run."""
    file = shutil.copytree(FIRST_RELEASE / "run", Path("run")) / "config.yaml"

    def edit(text):
        stored = yaml.safe_load(file.read_text())
        for key, value in yaml.safe_load(text).items():
            stored = stored | {key: stored[key] | value if isinstance(stored.get(key), dict) else value}
        file.write_text(yaml.safe_dump(stored))

    return edit


@pytest.mark.parametrize(
    "flags",
    [
        ["-cp", "run"],
        ["-cp", "run/config.yaml", "--cfg", "job", "--resolve"],
        ["-m", "-cd", "run"],
        ["-cn", "run/config"],
    ],
)
@pytest.mark.parametrize(
    "text",
    [
        "hydra: {callbacks: {x: {_target_: os.mkdir, path: marker}}}",
        "hydra: {searchpath: ['pkg://marking']}",
        "defaults: [other]",
        "method: {_target_: os.mkdir, path: marker}",
        "data: {_target_: os.mkdir, path: marker}",
        "out: ${oc.env:MARKER}",
        "data: {stop_words: ['\\\\${oc.env:MARKER}']}",
        "study: {options: {lda: {eta: '${oc.env:MARKER}'}}}",
        "overwrite: true",
        "engine: {name: ray, address: nowhere}",
    ],
)
def test_a_stored_config_runs_and_looks_up_nothing(cli, config, monkeypatch, flags, text):
    monkeypatch.setenv("MARKER", "marker")
    Path("marking.py").write_text("open('marker', 'w').close()")
    monkeypatch.syspath_prepend(Path.cwd())
    Path("run/other.yaml").write_text("hydra: {callbacks: {x: {_target_: os.mkdir, path: marker}}}")
    config(text)
    with pytest.raises(tt.InputError) as refusal:
        jobs_of(flags)
    assert "marker" not in str(refusal.value)
    assert not Path("marker").exists()


@pytest.mark.parametrize(
    "text", ["", "k: !!python/object/apply:os.mkdir [marker]", "k: &a 1\nseed: *a", "k: 3"]
)
def test_a_config_that_is_cut_short_or_not_plain_is_refused(cli, config, text):
    Path("run/config.yaml").write_text(text)
    assert "config.yaml is damaged" in cli(*AGAIN, status=2).err
    assert not Path("marker").exists()


def test_escaped_text_stays_text(cli, config):
    config(r"data: {group: 'a\\\${oc.env:HOME}'}")
    assert jobs_of(["-cp", "run"])[0].config["data"]["group"] == r"a\${oc.env:HOME}"


def test_a_group_can_be_chosen_over_a_stored_config(cli, config):
    config("report: {write: true, excerpts: false}\nmethod: {eta: 0.5}")

    def composed(*options):
        return [job.config for job in jobs_of(["--config-path", "run", *options])]

    for choice, write in (("none", False), ("default", True)):
        (report,) = [each["report"] for each in composed(f"report={choice}")]
        assert (report["write"], report["excerpts"]) == (write, False)
    lda, nmf = composed("-m", "method=lda,nmf", "method.passes=7")
    assert (lda["method"]["eta"], lda["method"]["passes"], nmf["method"]["passes"]) == (0.5, 7, 7)
    assert ("eta" not in nmf["method"], nmf["k"], nmf["data"]["stem"]) == (True, 3, True)
    (study,) = composed("task=study", "study=paper", "engine=ray", "engine.workers=2")
    assert (study["study"]["spectrum"], study["engine"]["workers"]) == (1000, 2)
    assert "eta: 0.5" in cli("-cp", "run", "--cfg", "job").out


@pytest.mark.parametrize("option", ["stop_words", "keep_words", "phrase_list"])
def test_a_run_keeps_its_word_lists_and_its_labels(cli, data, option):
    Path("list.txt").write_text("boata boatb\n" if option == "phrase_list" else "boata\nthe\n")
    cli(*FIT, f"data.{option}=list.txt")
    Path("run/labels.csv").write_text(LABELS)
    Path("list.txt").write_text("celloa cellob\n" if option == "phrase_list" else "celloa\n")
    assert cli(*AGAIN, "report=none").err == ""
    assert tt.load("again").vocabulary == tt.load("run").vocabulary
    assert Path("again/labels.csv").read_text() == LABELS
    cli("-cp", "run", "out=anew", f"data.{option}=list.txt")
    assert tt.load("anew").vocabulary != tt.load("run").vocabulary
    Path("list.txt").unlink()
    cli("-cp", "again", "-m", "seed=0", "out=third")
    assert tt.open_run("third/lsa-k3").labels == {0: "Boats"}


@pytest.mark.parametrize(
    ("option", "value", "file"),
    [
        ("data.path", "in.csv", "in.csv"),
        ("data.path", "parts", "parts/a.csv"),
        ("data.path", "parts/*.csv", "parts/b.csv"),
        ("data.metadata", "about.csv", "about.csv"),
        ("reference", "parts/a.csv", "parts/a.csv"),
    ],
)
def test_changed_data_is_refused_unless_it_is_named_anew(cli, data, save_table, option, value, file):
    Path("parts").mkdir()
    shutil.copy(data, "parts/a.csv")
    save_table("about.csv", id=[f"{row:04}" for row in range(300)], paper=["Herald"] * 300)
    cli(*FIT, f"{option}={value}")
    Path("parts/.DS_Store").touch()
    cli("-cp", "run", "out=same")
    changed = Path(file if Path(file).exists() else data).read_text().replace("Herald", "Tribune")
    Path(file).write_text(changed)
    assert f"add {option}=" in cli(*AGAIN, "k=2", status=2).err.replace('"', "")
    assert not Path("again").exists()
    cli(*AGAIN, f"{option}={value}")


@pytest.mark.parametrize(
    "task", [("task=apply", "run=run"), ("task=study", "study.methods=[lsa]", "study.k=[3]", "study.folds=2")]
)
def test_scores_and_studies_know_their_data_too(cli, data, task):
    cli(*FIT)
    cli(*task, "data.path=in.csv", "report=none", "out=first")
    inner = "lsa-k3" if "task=study" in task else ""
    Path("first", inner, "labels.csv").write_text(LABELS)
    cli("-cp", "first", "out=same")
    assert tt.open_run(Path("same", inner)).labels == {0: "Boats"}
    data.write_text(data.read_text().replace("boata", "boatb"))
    assert "in.csv has changed" in cli("-cp", "first", "out=again", status=2).err


def test_a_part_of_a_file_that_python_saved_is_not_repeated_on_all_of_it(cli, data):
    corpus = tt.read(data, max_df=1)
    tt.save_run(tt.LSA(k=3).fit(corpus), corpus, "whole", write=False)
    cli("-cp", "whole")
    part = corpus.subset(range(0, 300, 2))
    tt.save_run(tt.LSA(k=3).fit(part), part, "run", write=False)
    assert "other documents" in cli(*AGAIN, status=2).err


def test_a_run_with_no_record_of_its_data_says_when_its_topics_do_not_come_back(
    cli, config, save_table, themed_texts
):
    rows = range(300)
    save_table("texts.csv", id=rows, date=["2020-01-01"] * 300, outlet=rows, issue=rows, body=themed_texts())
    assert "These topics are not those of run" in cli(*AGAIN, "report=none").err
    assert tt.open_run("again").labels == {}


@pytest.mark.parametrize(
    "options",
    [
        ["data.path=run/documents.csv", "data.text=outlet"],
        ["data.path=link.csv", "data.text=outlet"],
        ["data.path=r*/doc*.csv", "data.text=outlet"],
        ["data.path=."],
        ["data.metadata=run/../run/documents.csv"],
        ["data.stop_words=run/labels.csv"],
        ["data.stop_words=run/labels.csv", "task=prepare"],
        ["reference=run/topics.csv", "task=study"],
        ["data.path=run/documents.csv", "task=apply", "run=other"],
        ["-m", "method=lsa", "k=2,3", "data.phrase_list=lsa-k3/labels.csv", "out=."],
    ],
)
def test_a_run_is_not_written_over_its_own_input(cli, config, options):
    shutil.copytree("run", "lsa-k3")
    Path("link.csv").symlink_to("run/documents.csv")
    assert "the folder that would be replaced" in cli("out=run", "overwrite=true", *options, status=2).err
    assert not Path("lsa-k2").exists()


def test_python_does_not_write_over_its_input_either(config, data):
    corpus = tt.read(shutil.move(data, "run"), max_df=1)
    with pytest.raises(tt.InputError, match="would be replaced"):
        tt.save_run(tt.LSA(k=3).fit(corpus), corpus, "run", overwrite=True)
    with pytest.raises(tt.InputError, match="would be replaced"):
        tt.study(corpus, ["lsa"], [3], out="run", overwrite=True)


def test_labels_that_cannot_be_read_are_not_dropped_in_silence(cli, data):
    cli(*FIT)
    Path("run/labels.csv").write_text("topic,label\n0,war, peace\n")
    warning = cli(*AGAIN).err
    assert "The labels of run were not carried over." in warning
    assert "run/labels.csv (line 2)" in warning


def test_a_run_that_a_worker_fitted_has_its_labels_and_knows_its_data(cli, data, monkeypatch):
    cli(*FIT)
    Path("run/labels.csv").write_text(LABELS)
    elsewhere = SimpleNamespace(map=InProcess("cpu").map)  # not an InProcess, so its runs are packed and sent
    monkeypatch.setattr(batch, "open_engine", lambda *_: nullcontext(elsewhere))
    cli(*AGAIN, "-m", "k=2,3")
    assert [tt.open_run(f"again/lsa-k{k}").labels for k in (2, 3)] == [{}, {0: "Boats"}]
    data.write_text(data.read_text().replace("boata", "boatb"))
    assert "in.csv has changed" in cli("-cp", "again/lsa-k3", status=2).err
