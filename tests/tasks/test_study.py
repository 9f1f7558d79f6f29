import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from torchmetrics import MeanMetric

import topictorch as tt
from topictorch.engines import local
from topictorch.measures import MEASURES, Measure
from topictorch.methods.core.memory import Need
from topictorch.results import study_folder
from topictorch.selection import search, trials
from topictorch.settings import defaults

PRIORS = "task=study", "study=priors", "k=3", "study.folds=2", "out=p"


@pytest.fixture
def study(cli, quick):
    def run(*arguments, status=0):
        given = {argument.partition("=")[0] for argument in arguments}
        usual = ["study.methods=[lsa,nmf]", "study.k=[2,3,5]", "study.folds=2", "out=s", *quick]
        usual = [argument for argument in usual if argument.partition("=")[0] not in given]
        return cli("task=study", *usual, *arguments, status=status)

    return run


@pytest.fixture
def fits(monkeypatch):
    """Notes each fit of a search, and raises `fits.fault(trial)` in its place if that gives an error."""

    class Fits(list):
        def fault(self, trial):
            return None

    def run_trial(data, trial):
        if error := made.fault(trial):
            raise error
        made.append((trial.method, trial.k))
        return trials.run_trial(data, trial)

    made = Fits()
    monkeypatch.setattr(search, "run_trial", run_trial)
    return made


def test_a_study_writes_its_tables_and_runs_that_can_be_applied(study, cli, read_table, themes_csv):
    said = study().out
    assert "Estimated time" in said
    assert "Use NMF with 3 topics." in said
    assert list(read_table("s/scores.csv")[0]) == ["method", "k", "fold", "seed", "measure", "value"]
    choices = read_table("s/choices.csv")
    overall = [(row["measure"], row["entry"], row["k"]) for row in choices if row["method"] == "overall"]
    assert overall == [("method", "nmf", "3"), ("level", "3", "3"), ("recommended", "3", "3")]
    assert [row["k"] for row in read_table("s/tree.csv")] == list("2233355555")
    assert r"recommended & 3 & 3 \\" in Path("s/choices.tex").read_text()
    assert [theme["found_by"] for theme in read_table("s/themes.csv")] == ["2"] * 3
    cli("task=apply", "run=s/nmf-k3", f"data.path={themes_csv}", "out=new", "report=none")
    assert len(read_table("new/documents.csv")) == 300

    opened = tt.open_study("s")
    assert opened.recommendation + "\n" == Path("s/recommendation.txt").read_text()
    assert (opened.method, opened.k, opened.model().name, opened.model("lsa").k) == ("nmf", 3, "nmf", 3)
    assert "We chose NMF with 3 topics" in opened.html()
    assert "We chose this number among 2, 3 and 5" in tt.open_run("s/nmf-k3").html()
    cli("--config-path", "s", "out=again")
    assert Path("again/scores.csv").read_bytes() == Path("s/scores.csv").read_bytes()


def test_an_interrupted_study_resumes_to_the_same_result(study, fits):
    study("out=whole")
    fits.clear()
    fits.fault = lambda trial: KeyboardInterrupt() if len(fits) == 3 else None
    assert "3 of 8 fits are recorded" in study("out=null", status=130).err
    assert not Path("runs/study/scores.csv").exists()
    damaged = next(file for file in Path("runs/study/.fits").glob("*.npz") if file.stem != "begun")
    damaged.write_bytes(damaged.read_bytes()[:200])
    fits.fault = lambda trial: None
    study("out=null")
    assert len(fits) == 9
    for name in ("scores.csv", "choices.csv", "themes.csv"):
        assert Path("runs/study", name).read_bytes() == Path("whole", name).read_bytes()
    assert "runs/study-2" in study("out=null", "study.methods=[lsa]").out  # narrower, so it replaces nothing


def test_a_wider_grid_fits_only_what_is_new_and_keeps_the_users_labels(study, fits):
    study("study.methods=[nmf]", "study.k=[2]")
    assert "not recommended: nmf-k2" in study("study.methods=[nmf]").out
    labels = Path("s/nmf-k3/labels.csv")
    labels.write_text("topic,label\n0,Boats\n")
    fits.clear()
    assert "Fitting the recommended" not in study("study.methods=[nmf]", "study.k=[2,3,5,7]").out
    assert fits == [("nmf", 7)] * 2
    assert labels.read_text() == "topic,label\n0,Boats\n"
    assert "among 2, 3, 5 and 7 by" in tt.open_run("s/nmf-k3").info.k_reason
    assert "that this one lacks" in study("study.methods=[nmf]", status=2).err
    study("study.methods=[nmf]", "report.excerpts=false", "overwrite=true")
    assert len(fits) == 2
    assert tt.open_run("s/nmf-k3").snippets.is_empty()
    assert not Path("s/nmf-k2").exists()  # which still quoted the documents


@pytest.mark.parametrize(
    "change", ["data.max_words=25", "seed=1", "study.options.nmf.passes=40", "data.cluster=date"]
)
def test_other_data_or_settings_reuse_nothing_and_replace_nothing_unasked(study, fits, change):
    study("study.methods=[nmf]", "study.k=[3,5]")
    assert "other data or settings" in study("study.methods=[nmf]", change, status=2).err
    study("study.methods=[nmf]", "study.k=[5]", change, "overwrite=true")
    assert fits.count(("nmf", 5)) == 4
    assert [path.name for path in Path("s").glob("nmf-*")] == ["nmf-k5"]


def test_a_new_default_or_release_reuses_nothing(study, fits, monkeypatch):
    arguments = "study.methods=[nmf]", "study.k=[3]"
    study(*arguments)
    monkeypatch.setitem(defaults("method/nmf"), "tolerance", 0.001)
    study(*arguments, status=2)
    study(*arguments, "overwrite=true")
    assert len(fits) == 4
    monkeypatch.setattr(local, "__version__", "99")
    assert "Fitting the recommended" in study(*arguments, "overwrite=true").out
    assert len(fits) == 6


def test_a_run_that_the_user_put_in_the_folder_is_not_replaced(study, cli, quick):
    study("study.methods=[nmf]", "study.k=[2]")
    cli("method=nmf", "k=3", "seed=7", "out=s/nmf-k3", *quick)
    assert "already holds results" in " ".join(study("study.methods=[nmf]").out.split())
    assert tt.load("s/nmf-k3").seed == 7


def test_a_users_run_in_place_of_the_studys_is_neither_taken_for_it_nor_discarded(study, cli, quick):
    study("study.methods=[nmf]")
    cli("method=nmf", "k=3", "seed=7", "out=s/nmf-k3", "overwrite=true", *quick)
    assert "already holds results" in " ".join(study("study.methods=[nmf]").out.split())
    study("study.methods=[lsa]", "seed=1", "overwrite=true")
    assert tt.load("s/nmf-k3").seed == 7


def test_the_runs_that_an_earlier_release_marked_are_discarded(study):
    study("study.methods=[nmf]")
    shutil.rmtree("s/.fits/runs")
    Path("s/.fits/nmf-k3.run").touch()
    study("study.methods=[lsa,nmf]", "study.k=[2]", "report.excerpts=false", "overwrite=true")
    assert sorted(path.name for path in Path("s").glob("*-k*")) == ["lsa-k2", "nmf-k2"]


def test_failed_fits_are_reported_left_out_and_tried_again(study, fits, read_table):
    errors = {
        ("nmf", 5, 0): MemoryError(),
        ("lsa", 5, 0): ZeroDivisionError("x"),
        ("lsa", 5, 1): tt.FitError("y"),
    }
    fits.fault = lambda trial: errors.get((trial.method, trial.k, trial.fold))
    assert "Failed: nmf, k=5, fold 0, seed 0. It ran out of memory" in study().out
    recommended = {row["method"]: row["entry"] for row in read_table("s/choices.csv")}
    assert recommended == {"lsa": "no result", "nmf": "3", "overall": "3"}
    assert tt.open_study("s").findings.curves["nmf"]["c_v"].k == [2, 3]
    fits.clear()
    assert "Every fit of the study failed" in study("study.methods=[lsa]", "out=t", status=1).err
    errors.clear()
    study()
    assert len(fits) == 3


def test_an_unfinished_study_says_that_other_folds_start_it_afresh(study, fits):
    fits.fault = lambda trial: KeyboardInterrupt() if len(fits) == 1 else None
    study("study.methods=[lsa]", status=130)
    fits.fault = lambda trial: None
    assert "starts afresh" in " ".join(study("study.methods=[lsa]", "data.cluster=date").out.split())
    assert len(fits) == 3
    assert "cluster of related documents was also kept in one fold." in tt.open_study("s").html()


def test_a_study_of_the_first_release_is_not_resumed(study):
    shutil.copytree(Path(__file__).parent / "stored_study", "s")
    assert "another version" in study("study.methods=[lsa,lda]", status=2).err


def test_a_refits_advice_names_options_that_a_study_takes(study):
    said = study("study.methods=[lda]", "study.k=[20]", "study.options.lda.passes=2").err
    assert "raise study.options.lda.passes" in said
    assert "try study.k=10 or less" in said


def test_a_study_that_cannot_fit_starts_no_fit(study, fits, monkeypatch):
    monkeypatch.setattr(tt.NMF, "memory_needed", lambda _, size: Need(0, 1e18 * (size.topics > 3)))
    said = study(status=2).err
    assert "set study.k to 3 or less" in said
    assert "leave nmf out of study.methods" in said
    assert (fits, Path("s").exists()) == ([], False)
    monkeypatch.setattr(tt.NMF, "memory_needed", lambda _, size: Need(0, 1e18 * (size.documents > 200)))
    assert "The search has room, but nmf" in study().err
    assert tt.open_study("s").findings.runs == {"lsa": "lsa-k3"}


def test_priors_are_chosen_by_perplexity(cli, quick, read_table):
    """Each document has one theme of ten words, so small priors are right, and the perplexity is 10."""
    priors = "study.alpha=[0.05,50]", "study.eta=[0.05,500]"
    said = cli(*PRIORS, *priors, "export=png", *quick).out
    assert "alpha=0.05 and eta=0.05, for LDA with 3 topics" in said
    assert "method.alpha=0.05 method.eta=0.05" in " ".join(said.split())
    assert [row["entry"] for row in read_table("p/choices.csv")] == ["0.05", "0.05", "3", "lda", "3", "3"]
    assert tt.open_study("p").findings.best_priors.best[2] == pytest.approx(10, rel=0.05)
    assert [path.name for path in Path("p/figures").iterdir()] == ["priors_k3.png"]


@pytest.mark.parametrize(
    ("fixed", "usual_eta", "expected"),
    [((50, 500), 0.02, ("auto", 0.02)), ((0.05, 0.05), 500, (0.05, 0.05))],
    ids=["default wins", "fixed wins"],
)
def test_the_recommended_model_has_the_priors_that_predict_best(cli, quick, fixed, usual_eta, expected):
    """An eta of 500 gives every topic a large share of the other themes' words, so its side must lose."""
    priors = f"study.alpha=[{fixed[0]}]", f"study.eta=[{fixed[1]}]", f"study.options.lda.eta={usual_eta}"
    said = cli(*PRIORS, *priors, *quick).out
    options = tt.load("p/lda-k3").options
    assert (options.alpha, options.eta) == expected
    assert tt.open_run("p/lda-k3").info.k_reason.startswith("We chose the priors")
    assert tt.open_study("p").choices()["entry"][:2].tolist() == list(map(str, expected))
    assert ("Keep LDA's default priors" in said) == (expected[0] == "auto")


class WordCount(MeanMetric):
    def update(self, topics):
        super().update(float(sum(map(len, topics))))


def test_a_new_measure_is_one_entry(study, cli, quick, read_table, monkeypatch):
    entry = Measure("listed", "words listed", False, lambda *_: WordCount(), words=28)
    monkeypatch.setitem(MEASURES, "listed", entry)
    study()
    scores = {
        (int(row["k"]), float(row["value"]))
        for row in read_table("s/scores.csv")
        if row["measure"] == "listed"
    }
    assert scores == {(2, 56), (3, 84), (5, 140)}
    opened = tt.open_study("s")
    assert opened.table().loc["words listed"].tolist() == ["small", "small"]
    assert "words listed: small (lower is better)" in opened.html()
    assert "Lower is better for words listed" in cli("-m", *quick, "method=lsa", "k=2,3", "out=swept").out
    assert [row["listed"] for row in read_table("swept/comparison.csv")] == ["56.0", "84.0"]


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("k=5", "study.k="),
        ("method=lda", "study.methods="),
        ("holdout=0.1", "folds"),
        ("study.k=[1]", "a K of 2 or more"),
        ("study.options.eta=0.1", "study.options.lda.eta="),
        ("+study.options.nmf.passe=1", "Did you mean passes"),
        ("out=mine", "not a run's"),
    ],
)
def test_what_a_study_would_ignore_or_harm_is_refused(study, argument, message):
    Path("mine").mkdir()
    Path("mine/thesis.txt").touch()
    assert message in study(argument, status=2).err
    assert not Path("s").exists()


def test_a_folder_is_opened_without_its_records_but_not_if_newer_or_damaged(study, cli):
    study("study.methods=[lsa]")
    shutil.rmtree("s/.fits")
    Path("s/choices.csv").unlink()
    assert "Use LSA with 3 topics" in cli("task=report", "run=s").out
    written = {path.name for path in Path("s").rglob("*")}
    assert {"choices.csv", "report.html", "lsa_scree.png", "lsa_coherence.pdf", "lsa_heldout.pdf"} <= written
    Path("s/scores.csv").write_text("method,k\n")
    with pytest.raises(tt.InputError, match=r"scores\.csv is missing or damaged"):
        tt.open_study("s")
    Path("s/study.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(tt.InputError, match="newer format"):
        tt.open_study("s")


def test_a_study_of_the_first_format_still_opens_and_says_the_same(read_table):
    folder = Path(__file__).parent / "stored_study"
    stored = tt.open_study(folder)
    assert stored.recommended == {"lsa": 3, "lda": 3, "overall": 3}
    assert stored.choices().astype(str).to_dict("records") == read_table(folder / "choices.csv")
    assert stored.themes()["found_by"].tolist() == [2, 2, 2]
    assert "Use about 3 topics" in stored.html()


def test_an_earlier_studys_answer_is_kept_and_not_worked_out_again(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "stored_study", tmp_path / "s")
    choices = folder / "choices.csv"
    choices.write_text(choices.read_text().replace("overall,recommended,3,3", "overall,recommended,3-5,4"))
    stored = tt.open_study(folder)
    assert (stored.method, stored.k, stored.levels) == (None, 4, [4])
    study_folder.write_tables(stored.findings, folder)
    choices.unlink()
    assert tt.open_study(folder).recommendation == stored.recommendation
    assert "whose range was 3-5" in stored.recommendation


def test_an_earlier_studys_answer_is_never_hdps_model_which_had_another_k():
    stored = tt.open_study(Path(__file__).parent / "stored_study")
    info, runs = stored.findings.info, stored.findings.runs
    assert (stored.method, stored.findings.run_names[0]) == ("lda", runs["lda"])
    own = replace(info, methods=info.methods | {"lda": replace(info.methods["lda"], finds_own_k=True)})
    assert study_folder._earlier_answer(stored.folder, own, runs).method == "lsa"


def test_an_earlier_study_is_not_explained_by_todays_rule():
    stored = tt.open_study(Path(__file__).parent / "stored_study")
    page = stored.html()
    assert "cubed" not in page
    assert "first chart decides" not in page
    at_edge = replace(stored.findings, info=replace(stored.findings.info, grid=[2, 3]))
    assert "at the edge" in replace(stored, findings=at_edge).recommendation


def test_an_earlier_study_without_its_choices_goes_by_its_models(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "stored_study", tmp_path / "s")
    (folder / "choices.csv").write_text("method;measure;entry;k\n")
    assert tt.open_study(folder).recommended == {"lsa": 3, "lda": 3, "overall": 3}
