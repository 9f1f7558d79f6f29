"""What LSA, PCA, factor analysis, NMF and pLSA share: weighting, and awkward corpora."""

import warnings
from functools import partial

import numpy as np
import pytest
import scipy.sparse
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import topictorch as tt
from benchmarks.planted import draw
from topictorch import kernels
from topictorch.methods.core.data import Documents
from topictorch.methods.linear.matrix import Matrix

CPU = torch.device("cpu")
WEIGHTED = [tt.LSA, tt.PCA, tt.FactorAnalysis, tt.NMF]
METHODS = {method.name: method for method in (*WEIGHTED, tt.PLSA)} | {"kl": partial(tt.NMF, loss="kl")}
each_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


def corpus_of(counts):
    return tt.Corpus.from_counts(scipy.sparse.csr_matrix(counts), [f"w{i}" for i in range(counts.shape[1])])


@pytest.mark.parametrize("block_entries", [None, 3])
def test_tfidf_by_hand(block_entries):
    # The first word is in every document, and the last in none.
    counts = scipy.sparse.csr_matrix([[1, 2, 1, 0], [3, 0, 0, 0], [1, 1, 0, 0], [1, 0, 0, 0]])
    docs = Documents(counts, CPU, block_entries)
    plain = np.log(2) * np.array([[0, 2, 2, 0], [0, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0]])
    unit = np.array([[0, 0.5**0.5, 0.5**0.5, 0], [0, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0]])
    for settings_, expected in (
        (("tfidf", False), plain),
        (("tfidf", True), unit),
        (("count",), counts.toarray()),
    ):
        matrix = Matrix.of(docs, *settings_)
        assert matrix is Matrix.of(docs, *settings_)
        np.testing.assert_allclose(matrix.times(torch.eye(4)), expected, atol=1e-6)
        np.testing.assert_allclose(matrix.transposed_times(torch.eye(4)), expected.T, atol=1e-6)
        np.testing.assert_allclose(matrix.variance, expected.var(0), atol=1e-6)


@each_method
@settings(max_examples=25)
@given(data=st.data())
def test_tiny_corpora_give_finite_results_or_a_message(method, data):
    shape = data.draw(st.tuples(st.integers(1, 6), st.integers(1, 6)))
    counts = data.draw(arrays(np.int64, shape, elements=st.sampled_from([0, 1, 2, 1000, 1_500_000_000])))
    counts = np.tile(counts, (data.draw(st.integers(1, 3)), 1))
    counts[~counts.any(1), 0] = 1
    options = {} if method is tt.PLSA else {"weighting": data.draw(st.sampled_from(["tfidf", "count"]))}
    k = data.draw(st.integers(1, method(**options).max_k(*counts.shape)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tt.TopictorchWarning)
        try:
            model = method(k=k, **options).fit(corpus_of(counts), "cpu")
        except tt.InputError as error:
            weights = counts if model_takes_counts(options) else tfidf_directions(counts)
            are_alike = np.allclose(weights, weights[0], atol=2e-3 * weights.max())
            assert (counts > 0).sum(1).max() == 1 if "No two words" in str(error) else are_alike, error
            return
        unseen = corpus_of(np.vstack([counts, np.ones_like(counts[:1])]))
        assert model.transform(unseen).isfinite().all()
        assert np.isfinite(model.heldout(unseen))
        assert not hasattr(model, "heldout_entries") or np.isfinite(model.heldout_entries(unseen))


def model_takes_counts(options):
    return options.get("weighting") != "tfidf"


def tfidf_directions(counts):
    weights = counts * np.log(len(counts) / (counts > 0).sum(0).clip(min=1))
    return weights / np.linalg.norm(weights, axis=1, keepdims=True).clip(min=1e-30)


@pytest.mark.parametrize("method", WEIGHTED)
def test_words_that_are_in_every_document(method):
    corpus = corpus_of(np.array([[1, 5], [4, 1], [2, 2]]))
    with pytest.raises(tt.InputError, match=r"method\.weighting=count"):
        method(k=1).fit(corpus)
    assert method(k=1, weighting="count").fit(corpus).topic_word.any()


@pytest.mark.parametrize("method", [tt.PCA, tt.FactorAnalysis])
def test_identical_documents_have_no_variation(method):
    with pytest.raises(tt.InputError, match="all alike"):
        method(k=1, weighting="count").fit(corpus_of(np.tile([1, 2, 0], (5, 1))))


@pytest.mark.parametrize(("method", "rank"), [(tt.LSA, 3), (tt.PCA, 2), (tt.FactorAnalysis, 2)])
def test_topics_past_the_rank_are_empty_and_reported(method, rank):
    corpus = corpus_of(np.tile(np.kron(np.eye(3, dtype=int), np.arange(1, 21)), (30, 1)))
    with pytest.warns(tt.TopictorchWarning, match=f"keep k to {rank} or less"):
        model = method(k=6).fit(corpus)
    assert model.topic_word.any(1).tolist() == [True] * rank + [False] * (6 - rank)


@pytest.mark.parametrize(("method", "limit"), [(tt.LSA, 4), (tt.PCA, 3), (tt.NMF, 4), (tt.PLSA, 4)])
def test_an_impossible_k_gets_the_allowed_range(method, limit):
    corpus = tt.Corpus.from_texts(["tax vote tax law", "tax vote", "law farm", "farm rain"])
    with pytest.raises(tt.InputError, match=f"from 1 to {limit} "):
        method(k=20).fit(corpus)


@pytest.mark.parametrize(
    "options", [{"weighting": "idf"}, {"norm": "l1"}, {"passes": 0}, {"tolerance": -1.0}, {"loss": "l1"}]
)
def test_a_bad_option_is_named(options):
    with pytest.raises(tt.InputError, match=f"^{next(iter(options))} must be"):
        tt.NMF(**options)


@pytest.fixture(scope="module")
def planted():
    return draw(documents=1500, words=600, topics=8, mean_length=100).corpus.counts.toarray()


@each_method
def test_a_fit_ignores_earlier_fits_and_streaming(method, planted, monkeypatch):
    counts = planted[:200]
    first = method(k=4).fit(corpus_of(counts), "cpu")
    corpus = corpus_of(counts)
    monkeypatch.setattr(Documents.of(corpus, CPU), "block_entries", 4000)
    tt.FactorAnalysis(k=5, seed=1).fit(corpus, "cpu")
    assert torch.equal(method(k=4).fit(corpus, "cpu").topic_word, first.topic_word)


@each_method
def test_the_forms_that_store_a_transpose_stream_to_the_same_bytes(method, planted, monkeypatch):
    whole, streamed = corpus_of(planted[:100]), corpus_of(planted[:100])
    monkeypatch.setattr(Documents.of(streamed, CPU), "block_entries", 2500)
    with kernels.use("torch"):
        assert torch.equal(*(method(k=3).fit(corpus, "cpu").topic_word for corpus in (whole, streamed)))


@pytest.mark.parametrize("name", ["fa", "nmf", "kl", "plsa"])
def test_a_start_on_samples_ends_as_well_and_is_described(name, planted, monkeypatch):
    corpus = corpus_of(planted)
    direct = METHODS[name](k=8).fit(corpus)
    for constant, value in (("_SAMPLE_RATIO", 2), ("_SAMPLE_ENTRIES", 1), ("_SAMPLE_DOCUMENTS_A_TOPIC", 40)):
        monkeypatch.setattr(f"topictorch.methods.linear.model.{constant}", value)
    sampled = METHODS[name](k=8).fit(corpus)
    assert sampled.heldout(corpus) == pytest.approx(direct.heldout(corpus), rel=2e-3)
    assert "first fitted to 375 and then 750 of the documents" in sampled.describe()
    assert "first fitted" not in direct.describe()


@each_method
def test_scores_follow_a_refit_and_an_edit(method, planted):
    first, second = corpus_of(planted[:100]), corpus_of(planted[100:200])
    used, fresh = method(k=3).fit(first), method(k=3).fit(second)
    used.transform(first)
    before = used.fit(second).transform(first)
    used.components[:50, 0] *= 2
    fresh.components[:50, 0] *= 2
    assert not torch.allclose(used.transform(first), before)
    assert torch.equal(used.transform(first), fresh.transform(first))
    assert torch.equal(method(k=3).fit(second).transform(first), before)


@pytest.mark.parametrize("method", [tt.LSA, tt.NMF])
def test_heldout_entries_find_the_planted_k_where_reconstruction_keeps_falling(method, planted):
    train, test = corpus_of(planted[:1000]), corpus_of(planted[1000:])
    models = [method(k=k).fit(train) for k in (4, 8, 24)]
    losses = [model.heldout(test) for model in models]
    assert losses == sorted(losses, reverse=True)
    assert np.argmin([model.heldout_entries(test) for model in models]) == 1


@pytest.mark.filterwarnings("ignore:nmf was still improving")
def test_descriptions_follow_the_settings(planted):
    corpus = corpus_of(planted[:200])
    default = tt.NMF(k=2).fit(corpus)
    plain = tt.NMF(k=2, accelerate=False, norm=None, passes=1).fit(corpus)
    for phrase in ("hierarchical alternating", "unit length", "It stopped after"):
        assert phrase in default.describe()
        assert phrase not in plain.describe()
    assert "limit of 10 steps" in plain.describe()
    assert any("Cichocki" in work for work in default.references)
    assert not any("Cichocki" in work for work in plain.references)
