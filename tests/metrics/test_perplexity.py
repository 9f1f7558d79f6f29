import math
import sys
from unittest.mock import patch

import numpy as np
import pytest
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import topictorch as tt
from topictorch.kernels import Csr
from topictorch.metrics import (
    UNIFORM_SHARE,
    CompletionPerplexity,
    mixture_log_likelihood,
    split_blocks,
    split_tokens,
)

count_arrays = arrays(np.int64, array_shapes(min_dims=2, max_dims=2, max_side=9), elements=st.integers(0, 4))


def test_tokens_weigh_alike_across_documents_and_processes():
    first, second = CompletionPerplexity(), CompletionPerplexity()
    first.update(torch.tensor([3 * math.log(0.5), 0.0]), torch.tensor([3, 0]))
    second.update(torch.tensor([math.log(0.25)]), torch.tensor([1]))
    first.merge_state(second)
    assert (first.log_likelihood / first.tokens).item() == pytest.approx(-0.866434, abs=1e-6)
    assert first.compute().item() == pytest.approx(2.378414, abs=1e-6)
    assert first.higher_is_better is False


def test_totals_stay_exact_past_float32():
    metric = CompletionPerplexity()
    for tokens in (2**24, 1, 3_000_000_000):
        metric.update(torch.zeros(1), torch.tensor([tokens]))
    assert metric.tokens.item() == 3_016_777_217


def test_no_tokens_is_an_error_and_not_nan():
    metric = CompletionPerplexity()
    metric.update(torch.zeros(2), torch.zeros(2))
    with pytest.raises(tt.InputError, match="No held-out token"):
        metric.compute()


@given(count_arrays)
def test_the_halves_add_up_and_leave_the_counts_alone(dense):
    counts = scipy.sparse.csr_matrix(dense)
    seen, rest = split_tokens(counts, seed=1)
    assert ((seen + rest).toarray() == dense).all()
    assert (counts.toarray() == dense).all()
    assert (seen.data > 0).all() and (rest.data > 0).all()


@given(count_arrays, st.integers(1, 20), st.integers(1, 9), st.sampled_from(["int32", "float32"]))
def test_the_halves_are_one_run_of_tosses_however_the_rows_are_cut(dense, entries, row_size, dtype):
    expected = np.zeros_like(dense)
    expected[dense > 0] = np.random.default_rng(3).binomial(dense[dense > 0], 0.5)
    counts = scipy.sparse.csr_matrix(dense, dtype=dtype)
    with patch.multiple(
        sys.modules[split_tokens.__module__], _SPLIT_AT_A_TIME=entries, _ENTRIES_A_ROW=row_size
    ):
        halves, blocks = split_tokens(counts, seed=3), list(split_blocks(counts, seed=3))
    for side, wanted in enumerate((expected, dense - expected)):
        assert np.array_equal(halves[side].toarray(), wanted)
        assert np.array_equal(np.vstack([block[side].toarray() for block in blocks]), wanted)
    for seen, rest in blocks:
        assert seen.shape[0] == 1 or seen.shape[0] * row_size + (seen + rest).nnz <= entries


def test_no_documents_split_into_no_documents():
    assert [half.shape for half in split_tokens(scipy.sparse.csr_matrix((0, 3)))] == [(0, 3)] * 2


def test_each_token_is_dealt_by_its_own_seeded_coin():
    counts = scipy.sparse.csr_matrix(np.full((100, 100), 2))
    seen = split_tokens(counts, seed=0)[0].toarray()
    assert np.bincount(seen.ravel()) / seen.size == pytest.approx([0.25, 0.5, 0.25], abs=0.02)
    assert (split_tokens(counts, seed=0)[0].toarray() == seen).all()
    assert (split_tokens(counts, seed=1)[0].toarray() != seen).any()


@pytest.mark.filterwarnings("error")
@given(count_arrays, st.sampled_from([1, 3, 63]), st.sampled_from([None, 5]))
def test_the_mixture_equals_the_dense_formula(dense, k, block_entries):
    random = np.random.default_rng(0)
    shares, topics = random.dirichlet(np.ones(k), len(dense)), random.dirichlet(np.ones(dense.shape[1]), k)
    p = (1 - UNIFORM_SHARE) * shares @ topics + UNIFORM_SHARE / dense.shape[1]
    rest = Csr.from_scipy(scipy.sparse.csr_matrix(dense), block_entries=block_entries)
    ours = mixture_log_likelihood(rest, torch.from_numpy(shares), torch.from_numpy(topics))
    assert ours.dtype == torch.float64
    assert ours.numpy() == pytest.approx((dense * np.log(p)).sum(1), abs=1e-4)


def test_an_unseen_word_has_a_finite_cost_and_an_empty_document_none():
    rest = Csr.from_scipy(scipy.sparse.csr_matrix([[0, 1], [0, 0]]))
    ours = mixture_log_likelihood(rest, torch.tensor([[1.0], [torch.nan]]), torch.tensor([[1.0, 0.0]]))
    assert ours.tolist() == pytest.approx([math.log(UNIFORM_SHARE / 2), 0])
