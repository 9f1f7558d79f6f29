"""tt.effects, against statsmodels, planted truths and a published experiment."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf

import topictorch as tt
from benchmarks.jobs.coverage import EFFECT, draw, ours
from topictorch.analysis.refits import aligned
from topictorch.methods.registry import method_named
from topictorch.metrics import match_topics
from topictorch.settings import choices_in

pytestmark = pytest.mark.filterwarnings("ignore::topictorch.errors.TopictorchWarning")
ENDS = ["estimate", "low", "high"]


def survey(length, n=240):
    """The treated give 20 points more of their words to apples, and as much less to boats."""
    random = np.random.default_rng(0)
    columns = pl.DataFrame(
        {
            "treated": np.arange(n) % 2,
            "party": random.choice(["Green", "Labour", "Tory"], n),
            "age": random.integers(18, 80, n),
            "town": np.arange(n) // 8,
        }
    )
    words = np.array([theme + letter for theme in ("apple", "boat", "cello") for letter in "abcdefghij"])
    shares = [random.dirichlet([0.3 + 0.3 * x, 0.7 - 0.3 * x, 0.5]) for x in columns["treated"]]
    texts = [" ".join(random.choice(words, length, p=np.repeat(each, 10) / 10)) for each in shares]
    return columns.with_columns(text=pl.Series(texts))


def read(table):
    return tt.read(table, max_df=1.0, language="none")


@pytest.fixture(scope="module")
def corpus():
    return read(survey(40))


@pytest.fixture(scope="module")
def model(corpus):
    return tt.LDA(k=3).fit(corpus)


def effects(*arguments, refits=0, **options):
    return tt.effects(*arguments, refits=refits, progress=False, **options)


def rows(table, term):
    return table[table["term"] == term]


def apples(model):
    return int(model.topic_word[:, model.vocabulary.index("applea")].abs().argmax())


def test_with_fixed_topics_and_long_documents_it_is_clustered_least_squares(model):
    table = survey(5000)
    corpus = read(table)
    found = effects(model, corpus, "treated * age + party", "town", reference={"party": "Labour"})
    data = pd.DataFrame(table.drop("text").to_dict(as_series=False))
    for topic, score in enumerate(model.transform(corpus).numpy().T):
        theirs = smf.ols("y ~ treated * age + C(party, Treatment('Labour'))", data.assign(y=score)).fit(
            cov_type="cluster", cov_kwds={"groups": table["town"].to_numpy()}, use_t=True
        )
        mine = found.table().query(f"topic == {topic}").set_index("term")
        for name in theirs.params.index:
            term = name.replace("C(party, Treatment('Labour'))[T.", "party[").replace("Inter", "inter")
            margin = 0.005 * theirs.bse[name]
            assert mine.loc[term, "estimate"] == pytest.approx(theirs.params[name], abs=margin)
            assert mine.loc[term, "se"] == pytest.approx(theirs.bse[name], abs=margin)

        predicted = found.predictions().query(f"topic == {topic} and variable == 'party'").set_index("value")
        for party in ("Green", "Tory"):
            expected = theirs.predict(data.assign(party=party)).mean()
            assert predicted.loc[party, "mean"] == pytest.approx(expected, abs=1e-3)


def test_a_planted_effect_is_found_and_covered(overlapping):
    """The job `coverage` measures this over many repeats, and on shorter texts."""
    found = []
    for seed in range(4):
        topics, estimates = ours(
            draw(overlapping, "two groups", 100, seed, np.random.default_rng(seed)), seed
        )
        found.append(estimates[match_topics(overlapping, topics).second[seed]])
    estimate, low, high = np.array(found).T
    assert estimate.mean() == pytest.approx(EFFECT, rel=0.15)
    assert (low > 0).all()
    assert ((low < EFFECT) & (high > EFFECT)).sum() >= 3


@pytest.mark.parametrize("name", choices_in("method"))
def test_every_method_finds_the_treatment_and_refits_widen_its_intervals(name, corpus):
    method = method_named(name)
    model = (method(truncation=8) if name == "hdp" else method(k=3)).fit(corpus)
    given, refitted = (rows(effects(model, corpus, "treated", refits=n).table(), "treated") for n in (0, 2))
    assert given["p_adjusted"].min() < 0.001
    assert (refitted["se"] > given["se"]).all()
    np.testing.assert_allclose(
        refitted["estimate"], given["estimate"], atol=0.1 * given["estimate"].abs().max()
    )


def test_a_seed_repeats_the_refits(model, corpus):
    first, again, other = (effects(model, corpus, "treated", refits=4, seed=s).table() for s in (1, 1, 2))
    assert first.equals(again)
    assert not first["se"].equals(other["se"])


def test_refitted_topics_are_put_back_in_order_and_sign():
    scores = np.random.default_rng(0).normal(size=(50, 3))
    found, correlation = aligned(scores[:, [2, 0, 1]] * [1, -1, 1], scores, signed=True)
    np.testing.assert_allclose(found, scores)
    np.testing.assert_allclose(correlation, 1, atol=1e-5)


def test_merged_topics_add_up_and_their_errors_do_not(model, corpus):
    table = rows(effects(model, corpus, "treated", refits=4, merge=[[0, 1]]).table(), "treated")
    first, second, third, merged = table["estimate"]
    assert table["topic"].tolist() == ["0", "1", "2", "0+1"]
    assert merged == pytest.approx(first + second) == pytest.approx(-third, abs=1e-5)
    assert table["se"].iloc[3] == pytest.approx(table["se"].iloc[2], rel=1e-3)  # shares sum to 1


def test_rows_without_a_value_or_a_word_are_left_out_and_counted(model):
    table, row = survey(40), pl.int_range(pl.len())
    holed = table.with_columns(age=pl.when(row >= 7).then("age"), text=pl.when(row < 237).then("text"))
    found = effects(model, read(holed), "treated + age")
    assert "10 of 240 rows: 3 with no word of the vocabulary and 7 with no value for age" in found.paragraph
    np.testing.assert_allclose(
        found.table()[ENDS], effects(model, read(table[7:237]), "treated + age").table()[ENDS], atol=1e-4
    )


def test_copies_of_a_text_are_no_further_evidence(model):
    once, thrice = (effects(model, read(pl.concat([survey(40)] * n)), "treated").table() for n in (1, 3))
    np.testing.assert_allclose(thrice["se"], once["se"], rtol=0.02)


def test_rows_without_a_cluster_are_counted(model):
    table = survey(40).with_columns(town=pl.when(pl.col("town") < 25).then("town"))
    found = effects(model, read(table), "treated", "town")
    assert "65 clusters, each being the documents with one value of town or one of the 40" in found.paragraph
    assert "town is missing in 40 rows" in str(found)


def test_a_refit_to_pooled_rows_sees_only_its_half(monkeypatch):
    corpus, sizes = tt.read(survey(40), max_df=1.0, language="none", pool="party"), []
    model = tt.LDA(k=2).fit(corpus)
    monkeypatch.setattr(tt.LDA, "refit", lambda self, half: sizes.append(half.counts.sum()) or self)
    effects(model, corpus, "treated", refits=2)
    assert sizes == [240 * 40, 120 * 40, 120 * 40]


def test_each_specification_finds_the_same_topic_and_effect(model, corpus):
    found = effects(model, corpus, "treated", vary=["k", "method", "text", "split"])
    table = rows(found.specifications(), "treated").query(f"topic == {apples(model)}")
    assert table["varies"].tolist() == ["k", "k", "method", "text", "text", "split"]
    same_k = table[table["varies"] != "k"]
    assert same_k["words"].str.startswith("apple").all()
    own = rows(found.table(), "treated")["estimate"].iloc[apples(model)]
    assert ((same_k["low"] > 0) & (same_k["low"] < own) & (same_k["high"] > own)).all()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("treatd", {}, "treatd"),
        ("treated + I(2 * treated)", {}, r"I\(treated \* 2\) is collinear with treated"),
        ("__import__('os').getcwd()", {}, "__import__"),
        ("age", {"cluster": "treated"}, "at least 3 clusters, and treated has 2"),
        ("age", {"cluster": "twon"}, "twon"),
        ("party", {"reference": {"party": "Whig"}}, "Whig"),
        ("age", {"merge": [[0, 3]]}, "from 0 to 2"),
        ("age", {"cluster": np.arange(240)}, "a column's name"),
        ("age", {"labels": ["Apples"]}, "a dict"),
        ("age", {"refits": 1}, "effects.refits"),
        ("age", {"vary": ["seed"]}, "effects.vary"),
        ("age", {"corection": "bh"}, "corection"),
    ],
)
def test_a_mistake_is_named(model, corpus, formula, options, message):
    with pytest.raises(tt.InputError, match=message):
        effects(model, corpus, formula, **options)


def test_the_published_experiment_under_any_seed(real_data):
    """Roberts and others (2014) found +0.27."""
    corpus, found = tt.read(real_data / "gadarian.parquet"), []
    for seed in range(4):
        model = tt.LDA(k=3, seed=seed).fit(corpus)
        topic = int(model.topic_word[:, model.vocabulary.index("welfare")].argmax())
        table = effects(model, corpus, "treatment + pid_rep", refits=None, seed=seed).table()
        found.append(rows(table, "treatment")[ENDS].to_numpy()[topic])
    estimate, low, _ = np.array(found).T
    assert 0.2 < estimate.min() <= estimate.max() < min(0.36, estimate.min() + 0.04)
    assert low.min() > 0
