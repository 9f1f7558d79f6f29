"""Completion perplexity: infer from half of a document's tokens, and predict the other half."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torchmetrics import Metric

from topictorch.blocks import row_blocks
from topictorch.errors import InputError
from topictorch.kernels.csr import Csr, segment_sums

# Mixed into every prediction, so that a word which the model never saw has a finite cost.
UNIFORM_SHARE = 1e-4
# In entries. Documents count too, since a model holds several (documents, K) matrices.
_SPLIT_AT_A_TIME, _ENTRIES_A_ROW = 2**22, 128

Halves = tuple[scipy.sparse.csr_matrix, scipy.sparse.csr_matrix]


def split_tokens(counts: Any, seed: int = 0) -> Halves:
    """Deal each token of scipy `counts` by a coin toss to the seen half or to the rest."""
    whole = scipy.sparse.csr_matrix(counts)
    # Joining the blocks would hold them twice. Room that is left unwritten takes no memory.
    values, words = (
        [np.empty(whole.nnz, kind) for _ in range(2)] for kind in (_count_type(whole), whole.indices.dtype)
    )
    offsets, row = np.zeros((2, whole.shape[0] + 1), np.int64), 0
    for halves in split_blocks(whole, seed):
        for side, half in enumerate(halves):
            entries = slice(offsets[side, row], offsets[side, row] + half.nnz)
            values[side][entries], words[side][entries] = half.data, half.indices
            offsets[side, row : row + len(half.indptr)] = entries.start + half.indptr
        row += half.shape[0]
    seen, rest = (
        scipy.sparse.csr_matrix(half, whole.shape) for half in zip(values, words, offsets, strict=True)
    )
    return seen, rest


def split_blocks(counts: Any, seed: int = 0) -> Iterator[Halves]:
    """The halves of `split_tokens`, for one run of rows after another, in bounded memory."""
    whole, random = scipy.sparse.csr_matrix(counts), np.random.default_rng(seed)
    for _, block in row_blocks(whole, _SPLIT_AT_A_TIME, _ENTRIES_A_ROW):
        rest = block.astype(_count_type(whole))  # a copy
        rest.sum_duplicates()  # also sorts, so that equal matrices split alike
        seen = rest.copy()
        seen.data[:] = random.binomial(rest.data, 0.5)
        rest.data -= seen.data
        seen.eliminate_zeros()
        rest.eliminate_zeros()
        yield seen, rest


def _count_type(counts: Any) -> type:
    return np.int32 if counts.dtype == np.int32 else np.int64


def mixture_log_likelihood(rest: Csr, shares: Tensor, topic_word: Tensor) -> Tensor:
    """Each document's log-probability of its `rest` tokens, (N,) in float64.

    The rows of `shares` (N, K) and of `topic_word` (K, V) are distributions.
    """
    if shares.shape != (len(rest), len(topic_word)) or topic_word.shape[1] != rest.n_columns:
        raise ValueError(
            f"Expected shares ({len(rest)}, K) and topics (K, {rest.n_columns}), "
            f"got {tuple(shares.shape)} and {tuple(topic_word.shape)}."
        )
    word_topic = topic_word.detach().T.float().contiguous()
    total = torch.zeros(len(rest), dtype=torch.float64, device=rest.device)
    for rows, block in rest.in_cache():
        if block.nnz:
            mixed = product_at_entries(block, shares[rows].detach().float().contiguous(), word_topic).double()
            log_probability = mixed.mul_(1 - UNIFORM_SHARE).add_(UNIFORM_SHARE / rest.n_columns).log_()
            total[rows] = segment_sums(log_probability.mul_(block.values), block.indptr)
    return total


def product_at_entries(pattern: Csr, left: Tensor, right: Tensor) -> Tensor:
    """left @ right.T, at the entries of `pattern` only."""
    with warnings.catch_warnings():
        # torch 2.11 and 2.12 give the second of these even when check_invariants is passed.
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta|Sparse invariant checks")
        entries = torch.sparse_csr_tensor(
            pattern.indptr,
            pattern.indices.long(),
            pattern.values,
            (len(pattern), pattern.n_columns),
            check_invariants=False,
        )
        return torch.sparse.sampled_addmm(entries, left, right.T, beta=0.0).values()


def perplexity(log_likelihood: Tensor, tokens: Tensor) -> Tensor:
    """exp(-log-likelihood per token), from totals or from one value a document."""
    n_tokens = tokens.sum(dtype=torch.float64)
    if not n_tokens:
        raise InputError("No held-out token is a word of the vocabulary; hold out more documents.")
    return torch.exp(-log_likelihood.sum(dtype=torch.float64) / n_tokens)


class CompletionPerplexity(Metric):
    """Perplexity per token over all the documents given, so that long documents weigh more."""

    is_differentiable = False
    higher_is_better = False
    full_state_update = False
    log_likelihood: Tensor
    tokens: Tensor

    def __init__(self, **metric_options: Any) -> None:
        super().__init__(**metric_options)
        for name in ("log_likelihood", "tokens"):
            self.add_state(name, torch.zeros((), dtype=torch.float64), dist_reduce_fx="sum")

    def update(self, log_likelihood: Tensor, tokens: Tensor) -> None:
        """Add documents: the log-probability of each one's predicted tokens, and their number."""
        self.log_likelihood += log_likelihood.sum(dtype=torch.float64)
        self.tokens += tokens.sum(dtype=torch.float64)

    def compute(self) -> Tensor:
        return perplexity(self.log_likelihood, self.tokens)
