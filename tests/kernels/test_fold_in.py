import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import digamma

import topictorch as tt
from topictorch import kernels
from topictorch.kernels import Csr
from topictorch.kernels.fold_in import RULES, count_words, fold_in


def problem(k, seed=0, documents=6, words=11):
    random = np.random.default_rng(seed)
    counts = random.poisson(0.9, (documents, words))
    counts[1], counts[:, 2] = 0, 0
    alpha = random.uniform(0.01, 0.5, k)
    doc_topic = random.gamma(0.5, 4, (documents, k)) + alpha
    return counts, doc_topic, random.dirichlet(np.full(words, 0.5), k).T + 1e-6, alpha


def unit_of(alpha):
    """Any weights will do, if they differ between the topics."""
    return alpha**2 / 3


def by_the_formula(counts, doc_topic, word_topic, alpha, rule):
    """Expected counts as (documents, words, topics), and the log-evidence."""
    g, b = doc_topic[:, None], word_topic[None]
    p = b * (np.exp(digamma(g)) + 1e-12 if rule == "mean_field" else g)
    if rule == "leave_out":
        p = b * (np.maximum(g - alpha - p / p.sum(2, keepdims=True), 0) + alpha)
    if rule == "collapsed":
        whole = p.sum(2, keepdims=True)
        z = np.maximum((b * (g - 2 * p / whole)).sum(2, keepdims=True), 0.05 * whole)
        p = p / (1 + b / z + counts[..., None] * g * unit_of(alpha) / whole)
    return counts[..., None] * p / p.sum(2, keepdims=True), (counts * np.log(p.sum(2))).sum()


def tensors(arrays, device):
    return [torch.tensor(np.ascontiguousarray(a), dtype=torch.float32, device=device) for a in arrays]


def check_one_round(k, rule, device, block_entries=None, **sizes):
    counts, *dense = problem(k, **sizes)
    expected, expected_evidence = by_the_formula(counts, *dense, rule)
    docs, words = (Csr.from_scipy(sp.csr_matrix(m), device, block_entries) for m in (counts, counts.T))
    doc_topic, word_topic, alpha = tensors(dense, device)
    evidence = torch.zeros((), dtype=torch.float64, device=device)
    by_document = fold_in(
        docs, doc_topic, word_topic, alpha, rule, unit=unit_of(alpha), log_evidence=evidence
    )
    by_word = count_words(
        words, doc_topic, word_topic, alpha, rule, unit=unit_of(alpha), add_to=torch.ones_like(word_topic)
    )
    np.testing.assert_allclose(by_document.cpu(), expected.sum(1) + dense[2], rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(by_word.cpu(), expected.sum(0) + 1, rtol=1e-4, atol=1e-5)
    assert float(evidence) == pytest.approx(expected_evidence, rel=1e-4, abs=1e-3)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("k", [1, 16, 63, 1001])
def test_one_round_matches_the_formula(k, rule, device):
    check_one_round(k, rule, device)


@given(
    st.integers(1, 70),
    st.sampled_from(RULES),
    st.integers(3, 40),
    st.sampled_from([None, 7]),
    st.integers(0, 99),
)
def test_cpu_kernel_matches_the_formula_at_any_size(k, rule, words, block_entries, seed):
    check_one_round(k, rule, torch.device("cpu"), block_entries, seed=seed, words=words)


def test_mean_field_reaches_the_known_limit(device):
    docs = Csr.from_scipy(sp.csr_matrix([[3, 1, 2]]), device)
    dense = tensors([np.ones((1, 2)), [[0.6, 0.1], [0.3, 0.2], [0.1, 0.7]], [0.5, 0.5]], device)
    assert fold_in(docs, *dense, "mean_field")[0].tolist() == pytest.approx([3.921429, 3.078571], abs=1e-4)
    limit = fold_in(docs, *dense, "mean_field", rounds=40)
    assert limit[0].tolist() == pytest.approx([4.407304, 2.592696], abs=1e-4)


def with_stored_shares(counts, k, alpha, eta):
    """gamma and lambda at a fixed point of collapsed inference that keeps every entry's shares."""
    entries = counts.tocoo()
    x, every = entries.data[:, None], np.arange(counts.nnz)
    by_document, by_word = (sp.csr_matrix((entries.data, (at, every))) for at in (entries.row, entries.col))
    p = np.random.default_rng(0).dirichlet(np.ones(k), counts.nnz)
    for _ in range(150):
        g, topics = by_document @ p + alpha, by_word @ p + eta
        new = (g[entries.row] - p) * (topics[entries.col] - x * p) / (topics.sum(0) - x * p)
        p = (p + new / new.sum(1, keepdims=True)) / 2  # damped, since all the entries move at once
    return g, topics


def test_the_collapsed_rule_comes_nearest_to_inference_with_stored_shares():
    counts = tt.read().counts[::20]
    counts = counts[:, counts.getnnz(0) > 0]
    k, alpha, eta = 30, 1 / 30, 0.02
    g, topics = with_stored_shares(counts, k, alpha, eta)
    *dense, unit = tensors([g, topics / topics.sum(0), np.full(k, alpha), 1 / topics.sum(0)], "cpu")
    docs, words, moved = Csr.from_scipy(counts), Csr.from_scipy(counts.T.tocsr()), {}
    for rule in ("plain", "leave_out", "collapsed"):
        by_document = fold_in(docs, *dense, rule, unit=unit).numpy()
        by_word = count_words(words, *dense, rule, unit=unit, add_to=torch.full(topics.shape, eta)).numpy()
        moved[rule] = np.array([abs(by_document - g).sum(), abs(by_word - topics).sum()]) / 2 / counts.sum()
    assert (moved["collapsed"] < 0.03).all()  # of the tokens
    assert (moved["collapsed"] < 0.6 * np.minimum(moved["plain"], moved["leave_out"])).all()


def test_each_document_stops_on_its_own(device):
    counts, *dense = problem(5)
    expected = dense[0].copy()
    taken = set()
    for row in range(len(counts)):
        for taken_here in range(1, 31):  # noqa: B007
            new = (
                by_the_formula(counts[[row]], expected[[row]], *dense[1:], "leave_out")[0].sum(1)[0]
                + dense[2]
            )
            change, expected[row] = np.abs(new - expected[row]).sum(), new
            if change <= 0.02 * counts[row].sum():
                break
        taken.add(taken_here)
    doc_topic, *rest = tensors(dense, device)
    docs = Csr.from_scipy(sp.csr_matrix(counts), device)
    fold_in(docs, doc_topic, *rest, "leave_out", out=doc_topic, rounds=30, tolerance=0.02)
    assert len(taken) > 2
    np.testing.assert_allclose(doc_topic.cpu(), expected, rtol=1e-3, atol=1e-5)


def test_the_number_of_threads_changes_no_byte():
    counts, *dense = problem(20, documents=200, words=50)
    docs, dense, threads = (
        Csr.from_scipy(sp.csr_matrix(counts)),
        tensors(dense, "cpu"),
        torch.get_num_threads(),
    )
    results = []
    for n in (1, 2, threads):
        kernels.set_threads(n)
        results.append(fold_in(docs, *dense, "leave_out", rounds=3))
    assert torch.equal(results[0], results[1])


def test_a_wrong_shape_never_reaches_the_kernel():
    counts, doc_topic, word_topic, alpha = problem(4)
    with pytest.raises(ValueError, match="shape"):
        fold_in(
            Csr.from_scipy(sp.csr_matrix(counts)),
            *tensors([doc_topic, word_topic[1:], alpha], "cpu"),
            "plain",
        )
