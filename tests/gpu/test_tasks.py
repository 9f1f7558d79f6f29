"""Every task of the command line on a card, real or not, which `device=auto` chooses."""

import csv
import json
from pathlib import Path

import pytest

import topictorch as tt
from topictorch.cli.app import main
from topictorch.settings import choices_in, defaults
from topictorch.tasks import TASKS

pytestmark = pytest.mark.cuda
DATA = "data.path=themes.csv", "data.max_df=1"
METHODS = choices_in("method")
NETWORKS = [name for name in METHODS if "learning_rate" in defaults(f"method/{name}")]


@pytest.fixture
def cli(kernels_run, tmp_path, monkeypatch, capsys, themed_texts):
    """Runs the command line in a folder that holds themes.csv, and gives what it printed."""
    monkeypatch.chdir(tmp_path)
    with Path("themes.csv").open("w", newline="", encoding="utf-8") as file:
        texts = enumerate(themed_texts((30, 70, 50)))
        rows = [(f"{2000 + row % 6}-03-01", "AB"[row % 2], text) for row, text in texts]
        csv.writer(file).writerows([("date", "outlet", "text"), *rows])

    def run(*arguments):
        kernels_run.clear()
        status, said = main(list(arguments)), "".join(capsys.readouterr())
        assert status == 0, said
        return said

    return run


def table(path):
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_each_task_is_tried_here():
    source = Path(__file__).read_text(encoding="utf-8")
    assert [task for task in TASKS if f'"task={task}"' not in source] == []


@pytest.mark.parametrize("name", METHODS)
def test_fit_with_a_holdout_and_a_report_and_then_apply(name, cli, kernels_run):
    size = "method.truncation=8" if name == "hdp" else "k=3"
    brief = ["method.passes=4"] * (name in NETWORKS)
    options = "holdout=0.2", "data.group=outlet", "data.date=date", "report.map_documents=0"
    cli("task=fit", f"method={name}", size, *DATA, *brief, *options, "out=run")
    assert tt.load("run").summary["device"] == "cuda"
    assert json.loads(Path("run/metrics.json").read_text())["heldout"]
    assert Path("run/report.html").exists()

    cli("task=apply", "run=run", "data.path=themes.csv", "out=applied", "report.map_documents=0")
    assert "triton" in {form for _, form in kernels_run}
    fitted, applied = (
        [float(row["topic_0"]) for row in table(f"{folder}/documents.csv")] for folder in ("run", "applied")
    )
    assert applied == pytest.approx(fitted, abs=1e-3)


def test_report_again_with_its_map_and_another_reference(cli):
    cli(*DATA, "k=3", "out=run", "reference=themes.csv", "report.map_documents=40", "report.map_starts=1")
    Path("run/labels.csv").write_text("topic,label\n1,Sailing\n")
    cli("task=report", "run=run")
    assert "Sailing" in Path("run/report.html").read_text(encoding="utf-8")


def test_replicate_fits_on_the_card_from_the_stored_counts(cli, kernels_run):
    cli(*DATA, "k=3", "data.group=outlet", "out=run", "report=none", "export=[tex,zip]")
    said = cli("task=replicate", "run=run")
    assert "found the same 3 topics" in said
    assert "triton" in {form for _, form in kernels_run}


def test_prepare_leaves_the_card_alone(card, cli):
    assert "150" in cli("task=prepare", *DATA)
    assert not card.launches


def test_study(cli, kernels_run):
    brief = [f"study.options.{name}.passes=3" for name in NETWORKS]
    grid = f"study.methods=[{','.join(METHODS)}]", "study.k=[2,3]", "study.folds=2", "study.truncation=8"
    said = cli("task=study", *DATA, *grid, *brief, "out=study", "report=none")
    assert "GPU" in said
    assert "failed" not in said  # a study outlives its fits' errors
    assert {row["method"] for row in table("study/scores.csv")} == set(METHODS)
    assert "triton" in {form for _, form in kernels_run}


def test_study_of_priors(cli, kernels_run):
    grid = "study.k=[3]", "study.folds=2", "study.alpha=[0.1,1]", "study.eta=[0.1]"
    assert "failed" not in cli("task=study", "study=priors", *DATA, *grid, "out=study", "report=none")
    assert "triton" in {form for _, form in kernels_run}


@pytest.mark.parametrize("name", ["lda", "plsa", "nmf"])
def test_effects_equal_the_cpus(name, cli, kernels_run):
    cli(f"method={name}", "k=3", *DATA, "report=none", "out=run")
    effects = "task=effects", "run=run", "effects.formula=outlet", "effects.refits=2", "report=none"
    cli(*effects, "effects.vary=[split]", "out=card")
    assert "triton" in {form for _, form in kernels_run}
    cli(*effects, "device=cpu", "out=cpu")
    card, cpu = (tt.open_effects(folder).table()[["estimate", "se"]].to_numpy() for folder in ("card", "cpu"))
    assert card == pytest.approx(cpu, abs=2e-3)
    assert len(tt.open_effects("card").specifications()) == 6


@pytest.mark.parametrize("name", ["lda", "lsa"])
def test_a_validation_equals_the_cpus(name, cli, kernels_run):
    cli(f"method={name}", "k=3", *DATA, "report=none", "out=run")
    validate = "task=validate", "run=run", "validate.refits=2", "validate.codes=outlet"
    assert "left out" not in cli(*validate, "out=card")  # it outlives its fits' errors
    assert "triton" in {form for _, form in kernels_run}
    cli(*validate, "device=cpu", "out=cpu")
    card, cpu = (tt.open_validation(folder) for folder in ("card", "cpu"))
    assert card.topics()["recurs"].tolist() == cpu.topics()["recurs"].tolist() == [1, 1, 1]
    assert card.codes().equals(cpu.codes())
    from_python = tt.validate(tt.load("run"), tt.read("themes.csv", max_df=1), "outlet", 2, progress=False)
    assert from_python.topics().equals(card.topics())


def test_sweep(cli):
    cli("-m", *DATA, "method=lda,lsa", "k=2,3", "holdout=0.1", "report=none", "out=sweep")
    runs = [row["run"] for row in table("sweep/comparison.csv")]
    assert [tt.load(f"sweep/{run}").summary["device"] for run in runs] == ["cuda"] * 4


@pytest.mark.parametrize("method", ["lda", "plsa", "nmf"])
def test_rows_in_parts_get_the_scores_and_means_of_the_cpu(cli, monkeypatch, method):
    monkeypatch.setattr("topictorch.corpus.parts.PART_ROWS", 60)
    sample = "data.sample=80", "data.group=outlet", "report=none"
    assert "Scored 150 rows in parts" in cli(f"method={method}", "k=3", *DATA, *sample, "out=card")
    cli("task=apply", "run=card", DATA[0], *sample, "device=cpu", "out=host")
    for name, column in (("documents.csv", "topic_0"), ("groups.csv", "mean"), ("trends.csv", "high")):
        card, host = ([float(row[column]) for row in table(f"{run}/{name}")] for run in ("card", "host"))
        assert card == pytest.approx(host, abs=2e-3)
