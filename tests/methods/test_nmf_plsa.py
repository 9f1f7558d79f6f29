import numpy as np
import pytest
import scipy.optimize
import scipy.special
import torch
from sklearn import decomposition
from sklearn.decomposition._nmf import _initialize_nmf

import topictorch as tt
from benchmarks.linear import tfidf
from benchmarks.planted import draw
from topictorch.kernels import Csr
from topictorch.methods.linear.matrix import Matrix
from topictorch.methods.nmf import Divergence, Frobenius, nndsvd

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(scope="module")
def corpus():
    return draw(documents=300, words=200, topics=5, mean_length=60).corpus


def divergence(counts, fit):
    return scipy.special.kl_div(counts, fit).sum() / counts.sum()


def squared_error(weights, fit):
    return np.sum((weights - fit) ** 2) / np.sum(weights**2)


@pytest.mark.parametrize(
    ("solver", "beta_loss", "loss_of"),
    [(Frobenius, "frobenius", squared_error), (Divergence, "kullback-leibler", divergence)],
)
def test_plain_steps_are_scikit_learns_multiplicative_updates(corpus, solver, beta_loss, loss_of):
    random, counts = np.random.default_rng(0), corpus.counts.astype(float)
    left, right = random.random((300, 5)), random.random((5, 200))
    start = (torch.tensor(factor).float().contiguous() for factor in (left, right.T))
    ours = solver(Matrix(Csr.from_scipy(counts)), *start, accelerate=False)
    loss = ours.run(15)
    oracle = decomposition.NMF(5, solver="mu", beta_loss=beta_loss, init="custom", tol=0, max_iter=15)
    expected = oracle.fit_transform(counts, W=left, H=right) @ oracle.components_
    np.testing.assert_allclose(ours.documents @ ours.words.T, expected, rtol=1e-3, atol=1e-5)
    assert loss == pytest.approx(loss_of(counts.toarray(), expected), 1e-4)


@pytest.mark.parametrize(("solver", "loss_of"), [(Frobenius, squared_error), (Divergence, divergence)])
def test_acceleration_helps_and_reports_the_true_loss(corpus, solver, loss_of):
    def after_ten_steps(accelerate):
        random = torch.Generator().manual_seed(0)
        start = torch.rand(300, 9, generator=random), torch.rand(200, 9, generator=random)
        fit = solver(Matrix(Csr.from_scipy(corpus.counts)), *start, accelerate)
        return fit.run(10), loss_of(corpus.counts.toarray(), (fit.documents @ fit.words.T).numpy())

    reported, true = after_ten_steps(True)
    assert reported == pytest.approx(true, 1e-4)
    assert reported < 0.99 * after_ten_steps(False)[0]


def test_the_start_is_nndsvda(corpus):
    weights = tfidf(corpus.counts[:, corpus.counts.getnnz(axis=0) > 0])
    left, right = nndsvd(Matrix(Csr.from_scipy(weights)), 4, torch.Generator().manual_seed(0))
    expected = _initialize_nmf(weights.astype(float), 4, "nndsvda", random_state=0)
    np.testing.assert_allclose(left, expected[0], atol=1e-3)
    np.testing.assert_allclose(right.T, expected[1], atol=1e-3)


def test_nmf_is_as_good_as_scikit_learns_and_scores_by_least_squares(corpus):
    weights = tfidf(corpus.counts).toarray()
    model = tt.NMF(k=5).fit(corpus, "cpu")
    topics, scores = model.topic_word.numpy(), model.transform(corpus).numpy()
    oracle = decomposition.NMF(5, random_state=0).fit(weights)
    assert model.summary["loss"] <= 1.001 * oracle.reconstruction_err_**2 / np.sum(weights**2)
    np.testing.assert_allclose(scores, [scipy.optimize.nnls(topics.T, row)[0] for row in weights], atol=1e-3)
    assert model.heldout(corpus) == pytest.approx(squared_error(weights, scores @ topics), 1e-4)
    np.testing.assert_allclose(topics.sum(1), 1, rtol=1e-5)
    assert (np.diff(scores.sum(0)) <= 0).all()


def test_plsa_is_kl_nmf_of_counts_and_as_good_as_scikit_learns(corpus):
    counts = corpus.counts.toarray()
    plsa, nmf = tt.PLSA(k=5).fit(corpus, "cpu"), tt.NMF(k=5, loss="kl", weighting="count").fit(corpus, "cpu")
    assert torch.equal(plsa.topic_word, nmf.topic_word)
    shares, masses = plsa.transform(corpus).numpy(), nmf.transform(corpus).numpy()
    np.testing.assert_allclose(shares * counts.sum(1, keepdims=True), masses, rtol=1e-4, atol=1e-6)

    loss = divergence(counts, masses @ nmf.topic_word.numpy())
    oracle = decomposition.NMF(5, solver="mu", beta_loss="kullback-leibler", random_state=0)
    assert loss <= 1.0001 * divergence(counts, oracle.fit_transform(counts) @ oracle.components_)
    assert plsa.summary["loss"] == pytest.approx(loss, 1e-3)
    assert nmf.heldout(corpus) == pytest.approx(loss, 1e-3)


def test_one_plsa_topic_is_the_word_frequencies(corpus):
    frequencies = np.asarray(corpus.counts.sum(0)) / corpus.counts.sum()
    np.testing.assert_allclose(tt.PLSA(k=1).fit(corpus).topic_word.cpu(), frequencies, atol=1e-6)


@pytest.mark.parametrize(("k", "expected"), [(1, 30), (3, 10)])
def test_plsa_perplexity_on_three_themes_of_ten_words(themed_texts, k, expected):
    model = tt.PLSA(k=k).fit(tt.Corpus.from_texts(themed_texts()))
    assert model.heldout(themed_texts(seed=1)) == pytest.approx(expected, rel=0.02)


def test_a_topic_that_dies_is_revived(monkeypatch, themed_texts):
    def start_with_a_dead_topic(*arguments):
        documents, words = nndsvd(*arguments)
        words[:, 1] = 0
        return documents, words

    corpus = tt.Corpus.from_texts(themed_texts())
    expected = tt.NMF(k=3).fit(corpus).summary["loss"]
    monkeypatch.setattr("topictorch.methods.nmf.nndsvd", start_with_a_dead_topic)
    model = tt.NMF(k=3).fit(corpus)
    assert model.summary["empty_topics"] == 0
    assert model.summary["loss"] == pytest.approx(expected, rel=1e-3)
