import numpy as np
import pytest
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn import decomposition

import topictorch as tt
from benchmarks.linear import tfidf
from benchmarks.planted import draw
from topictorch.kernels import Csr
from topictorch.methods.linear.matrix import Matrix
from topictorch.methods.linear.svd import Lanczos


def svd_of(dense, k, centred=False):
    matrix = Matrix(Csr.from_scipy(scipy.sparse.csr_matrix(dense)))
    lanczos = Lanczos(matrix, k, torch.Generator().manual_seed(0), centred)
    assert any(lanczos.grow(1e-3) <= 1e-3 for _ in range(50))
    return [tensor.numpy() for tensor in lanczos.result()]


def split(documents, words):
    corpus = draw(documents + 50, words, topics=6, mean_length=60).corpus
    parts = corpus.counts[:documents], corpus.counts[documents:]
    return [tt.Corpus.from_counts(counts, corpus.vocabulary) for counts in parts]


@given(st.integers(2, 200), st.integers(2, 200), st.floats(0.01, 1), st.booleans(), st.integers(0, 99))
def test_singular_values_match_a_dense_svd(rows, columns, share, centred, seed):
    dense = np.random.default_rng(seed).poisson(2 / np.arange(1, columns + 1) ** 0.7, (rows, columns))
    k = max(1, int(share**2 * min(rows, columns)))
    values, vectors = svd_of(dense, k, centred)
    target = dense - dense.mean(0) * centred
    exact = np.linalg.svd(target, compute_uv=False)[:k]
    resolved = exact > 0.01 * np.linalg.norm(dense, 2)
    np.testing.assert_allclose(values[resolved], exact[resolved], rtol=1e-3)
    np.testing.assert_allclose(np.linalg.norm(target @ vectors, axis=0)[resolved], exact[resolved], rtol=1e-3)
    np.testing.assert_allclose(vectors.T @ vectors, np.diag(values > 0), atol=5e-3)
    assert (vectors.max(0) >= -vectors.min(0)).all()


def test_a_value_repeated_more_often_than_the_block_is_wide():
    values, _ = svd_of(np.diag([3.0] * 40 + [1.0] * 600), 45)
    np.testing.assert_allclose(values, [3] * 40 + [1] * 5, rtol=1e-3)


def test_copies_that_show_only_late_are_still_searched_for():
    others = np.arange(1, 701) ** -0.15
    exact = np.r_[others, [others[35:37].mean()] * 20]
    np.testing.assert_allclose(svd_of(np.diag(exact), 62)[0], np.sort(exact)[::-1][:62], rtol=1e-3)


@pytest.mark.parametrize("copies", [20, 40, 70])
def test_a_corpus_of_disjoint_copies_repeats_its_largest_value(copies):
    part = np.random.default_rng(0).poisson(0.3, (60, 50))
    values, _ = svd_of(scipy.sparse.block_diag([part] * copies), copies)
    np.testing.assert_allclose(values, np.linalg.norm(part, 2), rtol=1e-3)


@pytest.mark.parametrize("k", [10, 90])
def test_the_flat_spectrum_of_noise_is_within_the_tolerance(k):
    dense = np.random.default_rng(0).poisson(0.02, (1500, 1000))
    exact = np.linalg.eigvalsh(len(dense) * np.cov(dense.T, ddof=0))[::-1][:k] ** 0.5
    np.testing.assert_allclose(svd_of(dense, k, centred=True)[0], exact, rtol=1e-3)


def test_the_demo_corpus_is_within_the_tolerance():
    corpus = tt.read()
    exact = decomposition.TruncatedSVD(30, algorithm="arpack").fit(tfidf(corpus.counts)).singular_values_
    model = tt.LSA(k=30).fit(corpus)
    assert model.summary["krylov_dimension"] < 300
    np.testing.assert_allclose(model.spectrum.cpu(), exact, rtol=1e-3)


@pytest.mark.parametrize("shape", [(300, 120), (100, 300)])
def test_lsa_matches_dense_algebra(shape):
    train, test = split(*shape)
    model = tt.LSA(k=5, weighting="count").fit(train, "cpu")
    right = np.linalg.svd(train.counts.toarray(), full_matrices=False)[2][:5]
    right *= np.sign(right[range(5), np.abs(right).argmax(1)])[:, None]
    unseen = test.counts.toarray()
    np.testing.assert_allclose(model.topic_word, right, atol=1e-4)
    np.testing.assert_allclose(model.transform(test), unseen @ right.T, atol=1e-3)
    assert model.heldout(test) == pytest.approx(1 - np.sum((unseen @ right.T) ** 2) / np.sum(unseen**2), 1e-4)

    first = (torch.randperm(shape[1], generator=torch.Generator().manual_seed(3)) % 2 == 0).numpy()
    error = 0
    for half in (first, ~first):
        scores = np.linalg.lstsq(right[:, half].T, unseen[:, half].T)[0].T
        error += np.sum((unseen[:, ~half] - scores @ right[:, ~half]) ** 2)
    assert model.heldout_entries(test, seed=3) == pytest.approx(error / np.sum(unseen**2), 1e-3)


@pytest.mark.parametrize("shape", [(300, 120), (100, 300)])
def test_pca_matches_scikit_learn(shape):
    train, test = split(*shape)
    model = tt.PCA(k=5, weighting="count").fit(train, "cpu")
    oracle = decomposition.PCA(5, svd_solver="full").fit(train.counts.toarray())
    np.testing.assert_allclose(model.topic_word, oracle.components_, atol=1e-4)
    np.testing.assert_allclose(model.transform(test), oracle.transform(test.counts.toarray()), atol=1e-3)
    assert model.heldout(test) == pytest.approx(oracle.score(test.counts.toarray()), abs=1e-3)
    assert model.summary["explained"] == pytest.approx(oracle.explained_variance_ratio_.sum(), 1e-4)


def test_new_documents_are_weighted_by_the_fitted_idf():
    train, test = split(100, 300)
    model = tt.LSA(k=3, norm=None).fit(train, "cpu")
    frequency = train.counts.getnnz(axis=0)
    assert (frequency == 0).any()
    weights = test.counts.toarray() * np.log(100 / frequency.clip(min=1)) * (frequency > 0)
    np.testing.assert_allclose(model.transform(test), weights @ model.topic_word.numpy().T, atol=1e-4)


@pytest.mark.parametrize("method", [tt.LSA, tt.PCA])
def test_one_fit_serves_every_smaller_k(method, tmp_path):
    train, test = split(300, 120)
    whole, fresh = method(k=40).fit(train), method(k=4).fit(train)
    whole.truncated(4).save(tmp_path)
    cut = tt.load(tmp_path)
    assert (whole.k, len(whole.spectrum), cut.k) == (40, 40, 4)
    torch.testing.assert_close(cut.spectrum, fresh.spectrum)
    torch.testing.assert_close(cut.transform(test), fresh.transform(test), atol=1e-3, rtol=0)
    assert cut.heldout(test) == pytest.approx(fresh.heldout(test), 1e-4)
    assert cut.summary["explained"] == pytest.approx(fresh.summary["explained"], 1e-4)
    with pytest.raises(tt.InputError, match="from 1 to the 40"):
        whole.truncated(41)
