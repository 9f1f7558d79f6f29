import numpy as np
import pytest
import scipy.sparse
import scipy.stats
import torch
from sklearn import decomposition
from sklearn.decomposition._factor_analysis import _ortho_rotation

import topictorch as tt
from benchmarks.planted import draw
from topictorch.kernels import Csr
from topictorch.methods.linear.gaussian import Gaussian
from topictorch.methods.linear.matrix import Matrix
from topictorch.methods.linear.varimax import varimax


def test_log_likelihood_by_hand():
    gaussian = Gaussian(torch.tensor([[1], [0.5], [-1]]), torch.tensor([1, 2, 0.5]))
    matrix = Matrix(Csr.from_scipy(scipy.sparse.csr_matrix([[1, 0, 2]])))
    assert gaussian.log_likelihood(matrix, torch.full((3,), 0.5)) == pytest.approx(-5.067621, abs=1e-5)


@pytest.fixture(scope="module")
def corpus():
    """Counts with three factors, and no word near the noise floor."""
    random = np.random.default_rng(0)
    counts = random.poisson(0.5 + random.gamma(1, 1, (400, 3)) @ random.random((3, 30)) ** 4)
    return tt.Corpus.from_counts(scipy.sparse.csr_matrix(counts), [f"w{i}" for i in range(30)])


def test_it_reaches_scikit_learns_maximum(corpus):
    dense = corpus.counts.toarray()
    model = tt.FactorAnalysis(k=3, weighting="count").fit(corpus, "cpu")
    oracle = decomposition.FactorAnalysis(3, svd_method="lapack", tol=1e-6).fit(dense)
    assert model.summary["floored_words"] == 0
    assert model.heldout(corpus) == pytest.approx(oracle.score(dense), abs=1e-3)
    assert model.history[-1]["log_likelihood"] == pytest.approx(oracle.score(dense), abs=1e-3)


def test_scores_and_likelihood_follow_from_the_dense_covariance(corpus):
    model = tt.FactorAnalysis(k=3, weighting="count").fit(corpus, "cpu")
    loadings, some = model.topic_word.double().numpy().T, corpus.counts[:20]
    covariance, mean = loadings @ loadings.T + np.diag(model.noise), corpus.counts.toarray().mean(0)
    unseen = tt.Corpus.from_counts(some, corpus.vocabulary)
    expected = (some.toarray() - mean) @ np.linalg.solve(covariance, loadings)
    np.testing.assert_allclose(model.transform(unseen), expected, atol=1e-4)
    density = scipy.stats.multivariate_normal(mean, covariance).logpdf(some.toarray())
    assert model.heldout(unseen) == pytest.approx(density.mean(), abs=1e-3)


def test_twin_words_and_unseen_words_are_floored_and_counted():
    counts = draw(200, 40, topics=3, mean_length=60).corpus.counts.toarray()
    twin = 10 * np.random.default_rng(0).poisson(1, (200, 1))
    # A word that hardly varies would rightly reach the floor too.
    counts = np.hstack([counts[:, counts.var(0) > 2], twin, twin, 0 * twin])
    corpus = tt.Corpus.from_counts(scipy.sparse.csr_matrix(counts), [f"w{i}" for i in range(counts.shape[1])])
    model = tt.FactorAnalysis(k=3, weighting="count").fit(corpus, "cpu")
    floor = np.maximum(0.005 * counts.var(0), 0.01 * counts.var(0).mean())
    assert model.summary["floored_words"] == 3
    unbounded = decomposition.FactorAnalysis(3, tol=1e-6, svd_method="lapack").fit(counts[:, :-1])
    assert (unbounded.noise_variance_ < floor[:-1]).tolist() == [False] * (len(floor) - 3) + [True] * 2
    np.testing.assert_allclose(model.noise[-3:], floor[-3:], rtol=1e-4)


@pytest.mark.parametrize("light_words", [0, 2000])
@pytest.mark.parametrize("scale", [1, 1e-12])
def test_varimax_matches_scikit_learn(light_words, scale):
    random = np.random.default_rng(0)
    simple = random.random((120, 6)) ** 8 * np.arange(6, 12)
    loadings = np.vstack([simple, random.normal(0, 0.1, (light_words, 6))])
    loadings = loadings @ scipy.stats.ortho_group.rvs(6, random_state=0)
    expected = _ortho_rotation(loadings, tol=1e-12, max_iter=1000).T
    expected = (expected * np.sign((expected**3).sum(0)))[:, np.argsort(-(expected**2).sum(0))]
    rotation = varimax(torch.tensor(loadings * scale)).numpy()
    np.testing.assert_allclose(rotation.T @ rotation, np.eye(6), atol=1e-5)
    np.testing.assert_allclose(loadings @ rotation, expected, atol=0.02)


@pytest.mark.parametrize("loadings", [torch.zeros(5, 3), -torch.ones(4, 1), torch.ones(2, 4)])
def test_varimax_of_degenerate_loadings_is_a_rotation(loadings):
    rotation = varimax(loadings)
    torch.testing.assert_close(rotation.T @ rotation, torch.eye(loadings.shape[1]))
    assert ((loadings @ rotation).pow(3).sum(0) >= 0).all()
