"""task=effects, and the adjusted means of a run's folder."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import topictorch as tt
from topictorch.analysis import refits

EFFECTS = "task=effects", "run=run", "effects.formula=outlet + date", "effects.refits=4", "report=none"


@pytest.fixture
def fitted(cli, themes_csv):
    shutil.copy(themes_csv, "themes.csv")
    cli("data.path=themes.csv", "data.max_df=1", "report=none", "k=3", "out=run")


def table(folder):
    return Path(folder, "effects.csv").read_bytes()


def test_the_command_python_and_a_repeat_agree(cli, fitted, read_table):
    Path("run/labels.csv").write_text("topic,label\n0,Boats\n")
    cli(*EFFECTS, "out=first")
    cli("--config-path", "first", "out=again")
    model, corpus = tt.load("run"), tt.read("themes.csv", max_df=1)
    found = tt.effects(model, corpus, "outlet + date", refits=4, labels={0: "Boats"}, progress=False)
    assert table("again") == table("first")
    assert tt.open_effects("first").table().equals(found.table())
    first = read_table("first/effects.csv")[0]
    assert ",".join(first) == "topic,label,term,estimate,se,low,high,p,p_adjusted,n,clusters"
    assert first["label"] == "Boats"


def test_an_interrupted_command_goes_on_with_the_rest(cli, fitted, monkeypatch):
    cli(*EFFECTS, "out=whole")
    refit, numbers = refits.refit, []

    def interrupted_once(shared, number):
        numbers.append(number)
        if len(numbers) == 4:
            raise KeyboardInterrupt
        return refit(shared, number)

    monkeypatch.setattr(refits, "refit", interrupted_once)
    assert "the same command goes on" in cli(*EFFECTS, "out=broken", status=130).err
    assert not Path("broken").exists()
    cli(*EFFECTS, "out=broken")
    assert numbers == [refits.WHOLE, 0, 1, 2, 2, 3]
    assert table("broken") == table("whole")
    assert not Path("runs/checkpoints").exists()


def test_a_column_that_was_added_after_the_fit_can_be_used(cli, fitted):
    themes = pl.read_csv("themes.csv", infer_schema=False)
    themes.with_columns(sails=pl.col("text").str.starts_with("boat").cast(pl.Int8)).write_csv("themes.csv")
    cli(*EFFECTS[:2], "effects.formula=sails", *EFFECTS[3:], "out=found")
    estimates = tt.open_effects("found").table().query("term == 'sails'")["estimate"]
    assert estimates.iloc[0] == pytest.approx(1, abs=0.02)


def test_topics_from_other_documents_are_taken_as_given(cli, fitted):
    cli("task=apply", "run=run", "data.path=themes.csv", "report=none", "out=applied")
    cli("task=effects", "run=applied", "effects.formula=outlet", "report=none", "out=found")
    assert "are the cluster jackknife's, and take the topics as given" in tt.open_effects("found").paragraph


def test_other_texts_in_the_file_are_refused_until_it_is_named(cli, fitted):
    themes = pl.read_csv("themes.csv", infer_schema=False)
    themes.with_columns(pl.col("text").reverse()).write_csv("themes.csv")
    assert "other documents or words" in cli(*EFFECTS, status=2).err
    cli(*EFFECTS, "data.path=themes.csv")


@pytest.mark.parametrize(
    "option", ["holdout=0.2", "data.passage=20", "data.pool=date", "data.deduplicate=true", "data.stem=true"]
)
def test_any_run_knows_its_own_file_and_clusters_can_be_dropped(cli, quick, option):
    cli(*quick, "k=3", "data.cluster=date", option, "out=run")
    cli(*EFFECTS, "out=clustered")
    cli(*EFFECTS, "data.cluster=null", "out=single")
    assert [tt.open_effects(out).table()["clusters"][0] for out in ("clustered", "single")] == [150, 300]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["task=effects", "run=run"], "effects.formula"),
        ([*EFFECTS, "k=5"], "the run's model is used as it is"),
        ([*EFFECTS, "data.stem=false"], "the run's own text settings"),
        ([*EFFECTS, "export=[xlsx]"], "only figures"),
        ([*EFFECTS, "data.cluster=outlet"], "at least 3 clusters"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(cli, fitted, words, message):
    assert message in cli(*words, "out=found", status=2).err
    assert not Path("found").exists()


@pytest.fixture
def short(cli, save_table):
    """Texts of four words, whose plain means are well short of the adjusted ones."""
    random = np.random.default_rng(0)
    words = [theme + letter for theme in ("apple", "boat") for letter in "abcdefghijklmnop"]
    shares = random.beta(1 + np.arange(600) % 2 * 2, 2)
    texts = [" ".join(random.choice(words, 4, p=np.repeat([p, 1 - p], 16) / 16)) for p in shares]
    save_table("short.csv", text=texts, wave=[1, 2] * 300, half=[1] * 300 + [2] * 300)
    return "data.path=short.csv", "data.language=none", "k=2", "report.map_documents=0"


def means(folder):
    return pl.read_csv(f"{folder}/groups.csv")["mean"].to_numpy()


def plain_means(folder, group):
    scores = pl.read_parquet(f"{folder}/documents.parquet").group_by(group).agg(pl.col("^topic_.*$").mean())
    return scores.sort(group).drop(group).to_numpy().ravel()


def test_a_report_on_a_new_group_equals_a_fit_with_it(cli, short):
    cli(*short, "data.group=wave", "out=direct")
    cli(*short, "out=later")
    Path("short.csv").unlink()
    cli("task=report", "run=later", "data.group=wave")
    np.testing.assert_allclose(means("later"), means("direct"), atol=1e-6)
    assert np.ptp(means("later")) > 1.2 * np.ptp(plain_means("later", "wave"))


def test_a_private_run_holds_no_counts_and_keeps_its_adjusted_means(cli, short):
    cli(*short, "data.group=wave", "out=run")
    adjusted = means("run")
    assert list(Path("run").rglob("counts*"))
    cli("task=report", "run=run", "report.excerpts=false")
    assert not list(Path("run").rglob("counts*"))
    np.testing.assert_array_equal(means("run"), adjusted)
    assert "plain means" in "".join(vars(cli("task=report", "run=run", "data.group=half")).values())
    np.testing.assert_allclose(means("run"), plain_means("run", "half"), atol=1e-6)
    cli("task=report", "run=run", "data.group=wave")
    np.testing.assert_array_equal(means("run"), adjusted)
