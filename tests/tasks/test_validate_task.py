"""task=validate. Every answer here is simulated."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import topictorch as tt
from topictorch.analysis import recurrence
from topictorch.analysis.coding_files import KEY, read_key, write_simulated_answers
from topictorch.storage import drafts

FIT = "data.path=themes.csv", "data.max_df=1", "report=none"
VALIDATE = "task=validate", "run=run", "validate.refits=4"
AGAIN = "task=validate", "run=run", "out=check"


def change_table(**columns):
    pl.read_csv("themes.csv", infer_schema=False).with_columns(**columns).write_csv("themes.csv")


def add_codes():
    """Each row's theme, but for every third row."""
    themes = pl.Series(np.repeat(["boat", "appl", "cell"], [150, 90, 60]))
    change_table(area=pl.when(pl.int_range(300) % 3 > 0).then(themes))


def answers(folder="check"):
    tasks = read_key(Path(folder, KEY))
    files = (write_simulated_answers(tasks, f"{name}.json", seed=ord(name[0])) for name in ("ann", "bo"))
    return f"validate.answers=[{','.join(map(str, files))}]"


def contents(folder):
    return {name: Path(folder, name).read_bytes() for name in drafts.names_in(Path(folder))}


@pytest.fixture(scope="module")
def themes_csv(tmp_path_factory, save_table):
    """Three themes of 150, 90 and 60 documents. Their words are unlike, as word tasks need."""
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("bcdfghjklmnpqrtvwxz"), 7)) for _ in range(180)]
    themes = np.repeat([0, 1, 2], [150, 90, 60])
    return save_table(
        tmp_path_factory.mktemp("data") / "themes.csv",
        id=[f"{row:04}" for row in range(300)],
        outlet=["Herald", "Times"] * 150,
        text=[" ".join(random.choice(words[theme::3], 20)) for theme in themes],
    )


@pytest.fixture
def fitted(cli, themes_csv):
    shutil.copy(themes_csv, "themes.csv")
    cli(*FIT, "k=3", "out=run")
    add_codes()


@pytest.fixture
def refitted(monkeypatch):
    """The fits that are made from now on."""
    fit, made = recurrence.fit_and_match, []
    monkeypatch.setattr(recurrence, "fit_and_match", lambda *job: made.append(job[1]) or fit(*job))
    return made


def test_the_command_python_and_a_repeat_agree(cli, fitted, read_table):
    Path("run/labels.csv").write_text("topic,label\n0,Boats\n")
    said = cli(*VALIDATE, "validate.codes=area", "out=check")
    cli("--config-path", "check", "out=again")
    model, corpus = tt.load("run"), tt.read("themes.csv", max_df=1)
    found = tt.validate(model, corpus, codes="area", refits=4, labels={0: "Boats"}, progress=False)
    assert "All 3 topics recur.\nEach was found again in 100% of 4 refits" in said.out
    assert contents("again") == contents("check")
    assert tt.open_validation("check").topics().equals(found.topics())
    first = read_table("check/topics.csv")[0]
    assert list(first.items())[:3] == [("topic", "0"), ("label", "Boats"), ("recurs", "1.0")]
    assert (first["code"], first["purity"], first["coded"]) == ("boat", "1.0", "100")


def test_the_figures_for_codes_are_scikit_learns_on_the_topics_as_merged(cli, themes_csv):
    shutil.copy(themes_csv, "themes.csv")
    add_codes()
    cli(*FIT, "k=6", "out=run")
    Path("run/labels.csv").write_text("topic,label,merge,hide\n1,,Both,\n4,,Both,\n5,,,yes\n")
    rows = pl.read_parquet("run/documents.parquet").drop_nulls("area")
    shown = rows.select("topic_0", pl.col("topic_1") + pl.col("topic_4"), "topic_2", "topic_3")
    cli(*AGAIN, "validate.codes=area", "validate.refits=0")
    found, pair = tt.open_validation("check"), (rows["area"], shown.to_numpy().argmax(1))
    assert found.agreement()["documents"] == 200
    assert found.agreement()["adjusted_rand"] == pytest.approx(metrics.adjusted_rand_score(*pair))
    assert found.agreement()["mutual_information"] == pytest.approx(metrics.mutual_info_score(*pair))
    assert found.codes()["topic"].tolist() == [0, 1, 2, 3] and found.codes()["label"][1] == "Both"
    assert found.codes()[["appl", "boat", "cell"]].sum().sum() == 200
    assert "after merging and hiding topics" in found.paragraph
    model, corpus = tt.load("run"), tt.read("themes.csv", max_df=1)
    assert tt.validate(model, corpus, "area", 0, labels=tt.open_run("run")).agreement() == found.agreement()


def test_codes_can_come_from_a_table_of_metadata(cli, fitted):
    pl.read_csv("themes.csv", infer_schema=False).select("id", policy="area").write_csv("codes.csv")
    cli(*AGAIN, "validate.refits=0", "data.metadata=codes.csv", "validate.codes=policy")
    assert tt.open_validation("check").agreement()["adjusted_rand"] == 1


def test_answers_join_the_first_commands_results_without_refits_or_a_new_page(cli, fitted, refitted):
    cli(*VALIDATE, "validate.codes=area", "out=check")
    before, fits = contents("check"), len(refitted)
    Path("run/labels.csv").write_text("topic,label,merge\n0,Boats,\n1,,Rest\n2,,Rest\n")
    Path("themes.csv").unlink()
    assert "simulated" in cli(*AGAIN, answers()).out
    cli(*AGAIN)
    after, found = contents("check"), tt.open_validation("check")
    assert len(refitted) == fits
    assert all(after[name] == before[name] for name in ("coding.html", KEY, "code_agreement.csv"))
    assert found.topics()["label"][0] == "Boats"
    assert found.topics()[["recurs", "word_answers", "simulated"]].values.tolist() == [[1, 2, True]] * 3
    assert len(found.intrusion("coders")) == 2
    assert all(word in found.paragraph for word in ("afresh", "Rand", "simulated"))
    assert found.paragraph.startswith(tt.open_run("run").validated.description + " Intrusion tasks")
    cli(*AGAIN, "validate.answers=[]")
    assert not list(Path("check").rglob("intrusion*"))


def test_scoring_answers_and_opening_import_no_torch(cli, fitted):
    cli(*VALIDATE, "out=check")
    script = (
        "import sys, topictorch as tt; from topictorch.cli.app import main\n"
        "tt.open_validation('check').html(); assert 'torch' not in sys.modules\n"
        "assert main(sys.argv[1:]) == 0 and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, *AGAIN, answers()], check=True, capture_output=True)


def test_a_later_command_does_only_what_it_asks_anew(cli, fitted, refitted):
    cli(*AGAIN, "validate.refits=0")
    cli(*AGAIN, "validate.codes=area")
    assert not refitted
    cli(*AGAIN, "validate.refits=2")
    fits = len(refitted)
    cli(*AGAIN, "validate.refits=2", "validate.codes=outlet")
    cli(*AGAIN, "validate.refits=0")
    found = tt.open_validation("check").checks
    assert (len(refitted), found.recurrence.refits, found.coded.column) == (fits, 2, "outlet")


def test_a_page_that_coders_may_hold_is_never_lost(cli, fitted):
    cli(*AGAIN, "validate.refits=0")
    given, before = answers(), contents("check")
    cli(*FIT, "k=4", "out=other")
    change_table(text=pl.col("text").reverse())
    refusals = {
        "validate.word_tasks=1": "coders may be at work",
        "seed=1": "with seed=0",
        "data.path=themes.csv": "on other documents",
    }
    for option, message in refusals.items():
        assert message in cli(*AGAIN, option, status=2).err
    assert "of other topics" in cli("task=validate", "run=other", "out=check", status=2).err
    assert contents("check") == before
    anew = cli(*AGAIN, "validate.refits=0", "seed=1", "data.path=themes.csv", "overwrite=true")
    assert "another coding page" in cli(*AGAIN, given, status=2).err
    (kept,) = Path("check").glob("coding-key-*.json")
    assert kept.name in anew.err
    shutil.copy(kept, Path("check", KEY))
    cli(*AGAIN, given)


def test_runs_are_mixed_into_the_page_under_names_that_differ(cli, fitted):
    cli(*FIT, "k=3", "method=nmf", "out=nmf/run")
    cli(*FIT, "k=2", "out=two")
    assert "the same topics as run" in cli(*AGAIN, "validate.compare=run", status=2).err
    cli(*AGAIN, "validate.refits=0", "validate.compare=[nmf/run,two]")
    answers()
    Path("bo.json").rename("bo, Jo (1).json")
    assert "Simulated coders found" in cli(*AGAIN, 'validate.answers=[ann.json, "bo, Jo (1).json"]').out
    assert set(tt.open_validation("check").intrusion()["run"]) == {"run", "nmf/run", "two"}


def test_the_runs_report_marks_fragile_topics(cli, themes_csv, read_table):
    shutil.copy(themes_csv, "themes.csv")
    cli(*FIT[:2], "k=8", "report.map_documents=0", "out=run")
    cli(*VALIDATE, "out=check")
    fragile = tt.open_validation("check").topics()["fragile"].tolist()
    assert any(fragile) and not all(fragile)
    cli("task=validate", "run=run", "validate.refits=0", "validate.codes=outlet", "out=without")
    cli("task=report", "run=run")
    assert ["fragile" in row["flags"] for row in read_table("run/topic_summary.csv")] == fragile
    assert "fitted the model afresh 4 times" in Path("run/report.html").read_text(encoding="utf-8")


def test_a_run_that_cannot_be_written_is_validated_with_a_warning(cli, fitted):
    before = contents("run")
    with drafts.drafting(Path("run")):
        assert "could not be told" in cli(*VALIDATE, "out=check").err
    assert contents("run") == before
    cli(*AGAIN)
    assert tt.open_run("run").recurs == [1, 1, 1]


def test_other_documents_mark_no_run(cli, fitted):
    pl.read_csv("themes.csv", infer_schema=False).head(250).write_csv("part.csv")
    cli("task=apply", "run=run", "data.path=part.csv", "report=none", "out=applied")
    for run, *data in (("run", "data.path=part.csv"), ("applied",)):
        said = cli("task=validate", f"run={run}", "validate.refits=2", *data)
        assert "marks none as fragile" in " ".join(said.out.split())
        assert tt.open_run(run).validated is None


def test_a_run_from_python_is_validated_on_its_counts_or_needs_its_file_named_once(cli, themes_csv):
    corpus = tt.Corpus.from_texts(pl.read_csv(themes_csv)["text"].to_list(), max_df=1)
    tt.save_run(model := tt.NMF(k=3).fit(corpus), corpus, "run", write=False)
    assert "All 3 topics recur." in cli(*VALIDATE).out
    tt.save_run(model, corpus, "run", overwrite=True, write=False, excerpts=False)
    assert "add data.path=FILE" in cli(*VALIDATE, status=2).err
    cli(*VALIDATE, f"data.path={themes_csv}", "out=check")
    cli(*AGAIN, "validate.codes=outlet")
    assert tt.open_run("run").recurs == [1, 1, 1]


def test_a_run_of_the_first_release_is_validated_and_marked(cli):
    kept = Path(__file__).parent / "format_1"
    shutil.copytree(kept / "run", "run")
    cli(*VALIDATE, f"data.path={kept / 'texts.csv'}", "out=check")
    assert tt.open_run("run").recurs == tt.open_validation("check").topics()["recurs"].tolist()


@pytest.mark.parametrize("when", ["fit", "first command", "second command"])
def test_nothing_of_a_private_run_is_quoted(cli, themes_csv, when):
    shutil.copy(themes_csv, "themes.csv")
    told = pl.format("my secret is that of number {}", pl.int_range(300) // 2)
    change_table(why=told, text=pl.col("text") + " and it was so")
    private = {
        step: ["report.excerpts=false"] * (step == when)
        for step in ("fit", "first command", "second command")
    }
    cli(*FIT, "k=5", "out=run", *private["fit"])
    cli(*AGAIN, "validate.refits=0", "validate.codes=why", *private["first command"])
    cli(*AGAIN, answers(), *private["second command"])
    said = cli(*AGAIN).out.encode()
    for content in (said, *contents("check").values()):
        assert b"secret" not in content and b"it was so" not in content
    assert "code 150" in tt.open_validation("check").codes()


def test_an_interrupted_command_goes_on_with_the_rest(cli, fitted, refitted, monkeypatch):
    cli(*VALIDATE, "out=whole")
    fits, fit = len(refitted), recurrence.fit_and_match

    def interrupted(shared, refit):
        if refit.number == 2:
            raise KeyboardInterrupt
        return fit(shared, refit)

    with monkeypatch.context() as patch:
        patch.setattr(recurrence, "fit_and_match", interrupted)
        assert "the same command goes on" in cli(*VALIDATE, "out=broken", status=130).err
    assert not Path("broken").exists()
    cli(*VALIDATE, "out=broken")
    assert len(refitted) == 2 * fits
    assert contents("broken") == contents("whole")
    assert not Path("runs/checkpoints").exists()


def test_a_mistake_is_named_before_any_refit_and_writes_nothing(cli, fitted, refitted):
    mistakes = {
        "k=5": "the run's model is used as it is",
        "data.stem=false": "the run's own text settings",
        "export=[xlsx]": "use task=report",
        "validate.codes=aera": "set validate.codes to one, such as 'area'",
        "validate.codes=id": "like free text or ids",
        "validate.word_tasks=-1": "at least 0",
        "validate.answers=nobody.json": "There is no file",
        "validate.compare=nowhere": "does not exist",
        "data.cluster=nothing": "no column",
    }
    for option, message in mistakes.items():
        assert message in cli(*VALIDATE, option, "out=check", status=2).err
    assert "add task=validate" in cli("validate.codes=area", status=2).err
    assert not refitted and not Path("check").exists()


def test_the_runs_methods_say_when_its_topics_were_merged_after_the_codes_were_compared(cli, fitted):
    def is_outdated():
        return "before we changed which topics" in Path("run/methods.txt").read_text("utf-8")

    codes = *AGAIN, "validate.codes=area", "validate.refits=0"
    cli("task=report", "run=run", "export=tex", "report=none")
    assert "merged as" not in cli(*codes).out and not is_outdated()
    Path("run/labels.csv").write_text("topic,label,merge\n1,,Both\n2,,Both\n")
    cli("task=report", "run=run", "report=none")
    assert is_outdated()
    assert "merged as" in cli(*codes).out and not is_outdated()


def test_a_run_is_not_made_private_around_a_coding_page_that_quotes_it(cli, themes_csv):
    shutil.copy(themes_csv, "themes.csv")
    cli(*FIT, "k=5", "out=run")
    assert "document tasks, about" in cli(*AGAIN[:2], "validate.refits=0", "out=run/check").out
    private = "task=report", "run=run", "report.excerpts=false", "report=none"
    assert "changed or added: check." in cli(*private, status=2).err
    shutil.move("run/check", "check")
    cli(*private)
    assert "document tasks, about" not in cli(*AGAIN).out
