"""Merging and hiding topics from labels.csv."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st

import topictorch as tt
from topictorch.analysis.adjustment import Scorer, by_group
from topictorch.analysis.merging import Merging
from topictorch.errors import InputError
from topictorch.results import labels
from topictorch.storage.checksums import checksum

LABELS = "topic,label,words,merge,hide\n0,Zero,,,x\n1,,,Fruit,\n2,Two,,,\n3,,,fruit ,\n"


@pytest.fixture(scope="module")
def fitted(tmp_path_factory, save_table):
    """A run of five themes in short, mixed texts. Themes 0 and 1 take each other's place between outlets."""
    random, folder = np.random.default_rng(0), tmp_path_factory.mktemp("merging")
    words = np.array([[theme + end for end in "abcdefgh"] for theme in ("ax", "bo", "cu", "di", "el")])
    priors = [[0.6, 0.2, 0.4, 0.3, 0.2], [0.2, 0.6, 0.4, 0.3, 0.2]]
    themes = [random.choice(5, 20, p=random.dirichlet(priors[row % 2])) for row in range(400)]
    file = save_table(
        folder / "texts.csv",
        text=[" ".join(words[each, random.integers(8, size=20)]) for each in themes],
        outlet=["Herald", "Times"] * 200,
        date=[f"{2000 + row // 100}-01-01" for row in range(400)],
        author=[row // 4 for row in range(400)],
    )
    corpus = tt.read(file, group="outlet", date="date", cluster="author", stem=False, phrases=False)
    model = tt.LDA(k=5).fit(corpus)
    tt.save_run(model, corpus, folder / "run", map_documents=60, map_starts=1)
    return folder / "run", model, corpus


@pytest.fixture
def run(fitted, cli):
    return Path(shutil.copytree(fitted[0], "run"))


@pytest.mark.parametrize(
    ("rows", "sentence"),
    [
        ("0,,,x\n", "With 1 topic hidden, the report has 4 topics."),
        ("0,,A,\n1,,A,\n", "With 2 topics merged into 1, the report has 4 topics."),
        ("0,,A,\n1,,A,\n2,,,x\n", "With 2 topics merged into 1 and 1 topic hidden, the report has 3 topics."),
    ],
)
def test_the_command_tells_only_of_what_was_done(run, cli, rows, sentence):
    (run / "labels.csv").write_text(f"topic,label,merge,hide\n{rows}")
    assert sentence in cli("task=report", "run=run").out


def test_every_table_has_the_sum_and_lacks_the_hidden_topic(run, cli):
    before, weights = pd.read_csv(run / "documents.csv"), checksum(run / "model/weights.safetensors")
    sizes = pd.read_csv(run / "topic_summary.csv")["size"]
    (run / "labels.csv").write_text(LABELS)
    cli("task=report", "run=run", "export=[xlsx,dta]")

    for after in (
        pd.read_csv(run / "documents.csv"),
        pd.DataFrame(pl.read_parquet(run / "documents.parquet").to_dict(as_series=False)),
        pd.read_stata(run / "documents.dta"),
        tt.open_run(run).documents(),
    ):
        assert list(after.filter(like="topic_")) == ["topic_1", "topic_2", "topic_4"]
        np.testing.assert_allclose(after["topic_1"], before["topic_1"] + before["topic_3"], rtol=1e-5)
        np.testing.assert_allclose(after["topic_4"], before["topic_4"], rtol=1e-5)
    for name in ("topics", "topic_summary", "groups", "trends"):
        table = pd.read_csv(run / f"{name}.csv").fillna({"label": ""})
        assert dict(zip(table["topic"], table["label"], strict=True)) == {1: "Fruit", 2: "Two", 4: ""}
    summary = pd.read_csv(run / "topic_summary.csv")
    np.testing.assert_allclose(summary["size"], [sizes[1] + sizes[3], sizes[2], sizes[4]])
    assert summary["merged"][0] == "1+3"
    assert checksum(run / "model/weights.safetensors") == weights


def test_merging_can_be_undone(run, cli):
    before = {file.name: file.read_bytes() for file in run.glob("*.csv")}
    (run / "labels.csv").write_text(LABELS)
    cli("task=report", "run=run")
    (run / "labels.csv").write_bytes(before["labels.csv"])
    cli("task=report", "run=run")
    assert {file.name: file.read_bytes() for file in run.glob("*.csv")} == before


def test_a_merged_topic_has_the_words_of_the_mixture(fitted):
    folder, model, _ = fitted
    whole = tt.open_run(folder)
    sizes, topics = np.array(whole.measurements.sizes), model.topic_word.numpy()
    mixture = sizes[[1, 3]] @ topics[[1, 3]] / sizes[[1, 3]].sum()
    shown = whole.with_topics(merge={"Fruit": [1, 3]}).shown
    words = shown.word_table(16).filter(topic=1)
    assert words["word"].to_list() == [model.vocabulary[at] for at in np.argsort(-mixture)[:16]]
    np.testing.assert_allclose(words["weight"], np.sort(mixture)[::-1][:16], rtol=1e-4)
    cosine = mixture @ topics[0] / np.linalg.norm(mixture) / np.linalg.norm(topics[0])
    assert shown.similarity[0, 1] == pytest.approx(cosine, rel=1e-3)


def test_the_interval_of_a_sum_is_that_of_the_summed_scores(fitted):
    folder, model, corpus = fitted
    times = np.arange(400) % 2
    adjusted = Scorer(corpus.row_counts).adjusted(model, by_group(times))
    frame = pd.DataFrame({"y": adjusted.scores[:, [1, 3]].sum(1), "author": np.arange(400) // 4})[times == 1]
    oracle = smf.ols("y ~ 1", frame).fit(cov_type="cluster", cov_kwds={"groups": frame["author"]}, use_t=True)
    margin = np.diff(oracle.conf_int().to_numpy())[0, 0] / 2 / adjusted.reliability[times == 1].mean()

    groups = tt.open_run(folder).with_topics(merge={"Fruit": [1, 3]}).groups()
    row = groups.query("topic == 1 and group == 'Times'").iloc[0]
    assert row["mean"] == pytest.approx(oracle.params.iloc[0], rel=1e-3)
    assert row["high"] - row["mean"] == pytest.approx(margin, rel=1e-2)


@pytest.mark.filterwarnings("error::topictorch.errors.TopictorchWarning")
@pytest.mark.parametrize("topics", [[1, 3], [0, 1, 2, 3]])
def test_a_private_run_merges_its_adjusted_means(run, cli, topics):
    exact = tt.open_run(run).with_topics(merge={"Fruit": topics}, hide=[4]).trends()
    cli("task=report", "run=run", "report.excerpts=false")
    private = tt.open_run(run).with_topics(merge={"Fruit": topics}, hide=[4]).trends()
    pd.testing.assert_frame_equal(private.drop(columns=["low", "high"]), exact.drop(columns=["low", "high"]))
    np.testing.assert_allclose(private["high"] - private["low"], exact["high"] - exact["low"], rtol=0.03)


def test_effects_follow_the_labels(run, cli, fitted):
    _, model, corpus = fitted
    (run / "labels.csv").write_text(LABELS)
    cli("task=effects", "run=run", "effects.formula=outlet", "effects.refits=4", "out=effects", "report=none")
    table = pd.read_csv("effects/effects.csv")
    assert table["topic"].unique().tolist() == [1, 2, 4]
    assert table["label"][0] == "Fruit"
    summed = tt.effects(model, corpus, "outlet", refits=4, merge=[1, 3], progress=False).table()
    columns = ["estimate", "se", "low", "high"]
    np.testing.assert_allclose(table.query("topic == 1")[columns], summed.query("topic == '1+3'")[columns])
    in_python = tt.effects(model, corpus, "outlet", refits=4, labels=tt.open_run(run), progress=False)
    np.testing.assert_allclose(in_python.table()[columns], table[columns])
    assert "sum of topics 1 and 3" in in_python.html()
    with pytest.raises(InputError, match="another model"):
        tt.effects(tt.LDA(k=3).fit(corpus), corpus, "outlet", labels=tt.open_run(run))


def test_new_documents_and_repeats_keep_the_merging(run, cli, fitted):
    (run / "labels.csv").write_text(LABELS)
    cli("task=apply", "run=run", f"data.path={fitted[0].parent / 'texts.csv'}", "out=new", "report=none")
    cli("--config-path", "run", "out=again", "report=none")
    for folder in ("new", "again"):
        assert list(pd.read_csv(f"{folder}/documents.csv").filter(like="topic_")) == [
            f"topic_{number}" for number in (1, 2, 4)
        ]
        assert tt.open_run(folder).merging == tt.open_run(run).merging


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ("1,,,maybe", "write x"),
        ("1,,a,x\n2,,a,", "take it out of the merge"),
        ("1,,a,\n1,,b,", "two values of merge"),
        ("9,,a,", "from 0 to 4"),
        ("\n".join(f"{topic},,,TRUE" for topic in range(5)), "keep at least one"),
    ],
)
def test_unclear_merging_is_refused(run, rows, said):
    (run / "labels.csv").write_text(f"topic,label,merge,hide\n{rows}\n")
    with pytest.raises(InputError, match=said):
        tt.open_run(run)


@pytest.mark.parametrize("rows", ["1,,3,", "2,Trade,,\n1,,Trade,", "1,,Econmy,\n2,,Economy,\n3,,Economy,"])
def test_a_name_that_merges_nothing_is_pointed_out(run, rows):
    (run / "labels.csv").write_text(f"topic,label,merge,hide\n{rows}\n")
    with pytest.warns(tt.TopictorchWarning, match="beside topic 1 alone"):
        assert 1 not in tt.open_run(run).merge


def test_an_unknown_column_is_named(tmp_path):
    (tmp_path / "labels.csv").write_text("topic;label;Merged;HIDE;empty\r\n0;;a;1;\r\n1;;a;0;\r\n")
    with pytest.warns(tt.TopictorchWarning, match="'Merged'.*Did you mean merge") as caught:
        assert labels.read(tmp_path / "labels.csv", 2) == labels.Labels({}, {}, [0])
    assert len(caught) == 1


def test_signed_topics_can_be_hidden_but_not_added(fitted):
    run = tt.Run.of(tt.LSA(k=3).fit(fitted[2]), fitted[2], map_documents=0)
    shown = run.with_topics(hide=[0]).shown
    assert shown.top_words(5, "negative") == run.top_words(5, "negative")[1:]
    assert shown.typical.drop("topic").equals(run.typical.filter(run.typical["topic"] > 0).drop("topic"))
    with pytest.raises(InputError, match="cannot be added"):
        run.with_topics(merge={"Both": [1, 2]})


@given(st.lists(st.sampled_from(["", "", "a", "b", "hidden"]), min_size=1, max_size=12))
def test_each_topic_is_counted_once_unless_hidden(fates):
    fates = [*fates, ""]
    topics = {name: [at for at, fate in enumerate(fates) if fate == name] for name in ("a", "b", "hidden")}
    hidden = topics.pop("hidden")
    merging = Merging.of(len(fates), topics, hidden)
    powers = 2.0 ** np.arange(len(fates))
    assert merging.add_up(powers).sum() == powers.sum() - powers[hidden].sum()
    firsts = {min(topics.get(fate, [at])) for at, fate in enumerate(fates)}
    assert merging.numbers == sorted(firsts - {*hidden})
