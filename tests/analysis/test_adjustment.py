"""Means of adjusted scores keep a planted difference, and do not take length for one."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import topictorch as tt
from benchmarks.jobs.coverage import cut, draw
from topictorch.analysis.adjustment import Scorer, by_group, extracts_of
from topictorch.metrics import match_topics

pytestmark = pytest.mark.filterwarnings("ignore::topictorch.errors.TopictorchWarning")


@pytest.fixture(scope="module")
def long(overlapping):
    return draw(overlapping, "two groups", 200, 0, np.random.default_rng(1), n=1000)


def difference(scores, x):
    return scores[x == 1].mean(0) - scores[x == 0].mean(0)


@pytest.mark.parametrize("method", [tt.LDA, tt.PLSA])
def test_group_means_of_ten_tokens_equal_those_of_whole_documents(method, overlapping, long):
    model, random = method(k=10).fit(long.corpus()), np.random.default_rng(2)
    topic = int(match_topics(overlapping, model.topic_word).second[0])
    whole = draw(overlapping, "two groups", 300, 0, random, n=10_000)
    short = replace(whole, counts=cut(whole.counts, 10, random))
    expected = difference(model.transform(whole.counts).numpy(), whole.x)[topic]
    first, second = tt.Run.of(model, short.corpus()).groups("x").query(f"topic == {topic}")["mean"]
    assert second - first == pytest.approx(expected, rel=0.1)
    assert difference(model.transform(short.counts).numpy(), short.x)[topic] < 0.85 * expected


def test_shares_stay_shares_and_long_documents_keep_theirs(overlapping, long):
    model = tt.LDA(k=10).fit(long.corpus())
    longer = draw(overlapping, "two groups", 3000, 0, np.random.default_rng(2), n=200)
    adjusted = Scorer(longer.counts).adjusted(model, by_group(longer.x.astype(int)))
    np.testing.assert_allclose(adjusted.scores.sum(1), 1, atol=1e-4)
    assert adjusted.scores.min() >= 0
    np.testing.assert_allclose(adjusted.scores, model.transform(longer.counts).numpy(), atol=0.005)
    assert adjusted.reliability.min() > 0.98


@pytest.mark.parametrize("method", [tt.LDA, tt.NMF, tt.LSA, tt.PCA, tt.FactorAnalysis])
def test_length_does_not_pass_for_an_effect(method, long):
    """The same documents twice, once cut short."""
    counts = sparse.vstack([cut(long.counts, 20, np.random.default_rng(0)), long.counts], "csr")
    x, model = np.repeat([0, 1], 1000), method(k=10).fit(long.corpus())
    scores, own = Scorer(counts).scores(model, by_group(x)), model.transform(counts).numpy()
    assert np.abs(difference(scores, x) / scores.std(0)).max() < 0.15
    if method in (tt.NMF, tt.LSA):
        assert np.abs(difference(own, x) / own.std(0)).max() > 0.3


@pytest.mark.parametrize("method", [tt.NMF, tt.LSA])
def test_a_few_one_word_rows_leave_the_others_scores_alone(method, long):
    model, groups = method(k=10).fit(long.corpus()), np.r_[long.x, [0] * 30].astype(int)
    counts = sparse.vstack([long.counts, cut(long.counts[:30], 1, np.random.default_rng(0))], "csr")
    own, scores = model.transform(long.counts).numpy(), Scorer(counts).scores(model, by_group(groups))[:1000]
    spread = model.transform(counts).numpy().std(0)
    assert (np.abs(difference(scores, long.x) - difference(own, long.x)) < 0.2 * spread).all()


@given(st.integers(0, 1000), st.integers(1, 12))
def test_extracts_have_one_length_and_only_their_documents_tokens(seed, length):
    random = np.random.default_rng(seed)
    dense = random.poisson(random.uniform(0, 2, (6, 1)), (6, 8)) + np.eye(6, 8, dtype=int)
    extracts, averaging = extracts_of(sparse.csr_matrix(dense), length, random)
    document = averaging.tocsc().indices
    assert (extracts.toarray() <= dense[document]).all()
    assert extracts.toarray().sum(1).tolist() == np.minimum(dense.sum(1), length)[document].tolist()
    np.testing.assert_allclose(averaging.sum(1), 1, rtol=1e-6)


def test_the_scoring_priors_sum_hardly_moves_with_the_seed(real_data):
    corpus = tt.read(real_data / "gadarian.parquet")
    sums = [tt.LDA(k=3, seed=seed).fit(corpus).prior_sum for seed in range(6)]
    assert max(sums) / min(sums) < 1.5
