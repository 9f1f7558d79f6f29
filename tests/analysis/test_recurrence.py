"""Which topics recur, on text whose topics are known."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import topictorch as tt
from benchmarks import planted
from benchmarks.bench import Bench
from benchmarks.jobs.recurrence import draw, rows
from topictorch.analysis.recurrence import best_matches
from topictorch.methods.registry import method_named
from topictorch.metrics import match_topics
from topictorch.settings import choices_in, defaults

pytestmark = pytest.mark.filterwarnings("ignore::topictorch.errors.TopictorchWarning")


def validated(model, corpus, refits=4, **options):
    return tt.validate(model.fit(corpus), corpus, refits=refits, progress=False, **options)


@pytest.fixture(scope="module")
def themes(themed_texts):
    return tt.Corpus.from_texts(themed_texts((40, 80, 60)), max_df=1, phrases=False)


def test_overlapping_topics_of_unequal_size_recur_and_surplus_ones_do_not():
    distinct = planted.draw(10, 600, 6, seed=3).topic_word
    topics = 0.6 * distinct + 0.4 * distinct.mean(0)
    corpus = draw(topics, length=80, spread=3, seed=3, n=1000)
    recurs = validated(model := tt.LDA(k=9), corpus, refits=12).topics()["recurs"]
    true = match_topics(topics, model.topic_word).second.tolist()
    assert recurs[true].mean() > 0.9
    assert recurs.drop(true).mean() < 0.5


def test_parts_of_a_theme_that_lie_in_the_same_documents_are_named(themes):
    found = validated(model := tt.NMF(k=4), themes, refits=1)
    ((first, second),) = found.checks.recurrence.twins
    assert model.top_words(1)[first][0][:4] == model.top_words(1)[second][0][:4]
    assert f"{first} with {second}. They may be parts of one theme" in str(found)


def test_keyword_topics_are_refitted_with_their_keywords_and_that_is_said(themes):
    keywords = {"Boats": ["boata", "boatb"], "Cellos": ["cello*"], "Apples": ["applea"]}
    found = validated(tt.LDA(k=3, keywords=keywords), themes, refits=2)
    assert found.topics()[["label", "recurs"]].values.tolist() == [[name, 1] for name in keywords]
    assert set(found.matches()["fit"]) == {"K = 4", "NMF"}
    assert "the same keywords" in found.paragraph and "would not suggest it" in str(found)


def test_topics_of_noise_are_fragile_even_if_they_went_on_from_an_earlier_fit():
    counts = np.random.default_rng(0).multinomial(60, np.full(300, 1 / 300), 400)
    corpus = tt.Corpus.from_counts(counts, [f"w{word}" for word in range(300)])
    assert validated(tt.LDA(start=tt.LDA(k=4).fit(corpus)), corpus).topics()["fragile"].all()


@pytest.mark.parametrize("name", choices_in("method"))
def test_every_method_can_be_validated(name, themes):
    method, is_network = method_named(name), "learning_rate" in defaults(f"method/{name}")
    k = 3 if method.scores != "signed" or name == "lsa" else 2  # three themes differ along two axes
    found = validated(method.build(k, 0, **{"passes": 3} if is_network else {}), themes, refits=2)
    table = found.topics()
    assert list(table)[:3] == ["topic", "label", "recurs"]
    assert table["recurs"].between(0 if is_network else 0.5, 1).all()
    assert ("recurs_at_other_k" in table) != method.finds_own_k
    assert set(found.matches()["fit"]) >= {"LDA" if name == "nmf" else "NMF"}


@given(st.integers(0, 1000), st.booleans())
def test_matches_ignore_order_and_scale_and_for_signed_topics_sign(seed, signed):
    random = np.random.default_rng(seed)
    ours, order = random.normal(size=(200, 5)), random.permutation(5)
    scale = random.uniform(0.1, 9, 5) * (random.choice([-1, 1], 5) if signed else 1)
    theirs = (ours + random.normal(0, 0.3, ours.shape))[:, order] * scale + 4
    nearest, correlation, found = best_matches(ours, theirs, signed)
    assert found.all() and order[nearest].tolist() == [*range(5)]
    assert correlation == pytest.approx(np.corrcoef(ours.T, theirs.T)[range(5), 5 + nearest])


def test_a_whole_theme_vouches_for_one_of_its_parts_and_a_constant_for_none():
    large, small = np.random.default_rng(0).normal(size=(2, 500))
    ours = np.column_stack([large, small, np.ones(500)])
    _, correlation, found = best_matches(ours, (1.2 * large + small)[:, None], False)
    assert correlation[1] > 0.5
    assert found.tolist() == [True, False, False]


def test_copies_and_clusters_go_to_one_half_and_each_refit_has_its_own_seed(themed_texts, monkeypatch):
    texts = themed_texts((30, 30, 30))
    metadata = {"author": [row // 3 for row in range(90)] + [None] * 10, "text_of": [*range(90), *range(10)]}
    corpus = tt.Corpus.from_texts(texts + texts[:10], metadata=metadata, max_df=1)
    model, fit, seen = tt.LDA(k=3).fit(corpus), tt.LDA.fit, {}

    def recorded(model, corpus, *rest):
        if len(corpus) < 100:
            seen[model.seed] = corpus.rows
        return fit(model, corpus, *rest)

    monkeypatch.setattr(tt.LDA, "fit", recorded)
    found = tt.validate(model, corpus, refits=4, cluster="author", progress=False)
    halves = list(seen.values())
    assert len({tuple(half["id"]) for half in halves}) == 4
    for first, second in (halves[:2], halves[2:]):
        assert len(first) + len(second) == 100 and len(first) == pytest.approx(50, abs=6)
        for column in metadata:
            assert not set(first[column].drop_nulls()) & set(second[column])
    assert "with copies and documents with the same author kept together" in found.paragraph


def test_clusters_too_large_to_halve_are_divided_and_that_is_said(themed_texts):
    corpus = tt.Corpus.from_texts(themed_texts((30, 30, 30)), metadata={"blog": ["a", "b"] * 45}, max_df=1)
    found = validated(tt.NMF(k=3), corpus, cluster="blog")
    assert "too large to go to one half" in str(found)
    assert found.topics()["recurs"].tolist() == [1, 1, 1]


def test_a_corpus_too_small_to_halve_says_what_to_type():
    corpus = tt.Corpus.from_texts(["tax vote tax law", "tax vote", "law farm", "farm rain"], min_df=1)
    with pytest.raises(tt.FitError, match=r"validate\.refits=0"):
        validated(tt.LSA(k=3), corpus)


def test_the_benchmark_counts_true_and_surplus_topics(tmp_path):
    planted.draw(400, 200, 10, 60).tokens.save(tmp_path / "tokens.npz")
    bench = Bench(tmp_path / "tokens.npz", "text", None, [], 1, torch.device("cpu"), [], 1, 0)
    (row,) = rows(replace(bench, cases=re.compile("distinct: nmf, K=13")))
    assert row.quality["true recur"] > 0.9 > row.quality["surplus recur"]
