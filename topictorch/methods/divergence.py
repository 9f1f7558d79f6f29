"""Non-negative factorisation under Kullback-Leibler divergence, which on counts is pLSA."""

from dataclasses import replace
from typing import Self

import torch
from torch import Tensor

from topictorch.kernels import Csr
from topictorch.kernels.fold_in import count_words, fold_in, padded
from topictorch.methods.descent import Descent
from topictorch.methods.frobenius import FLOOR, frobenius_nmf
from topictorch.methods.linear.matrix import Matrix
from topictorch.methods.momentum import extrapolate

START_STEPS = 10
_MOST_MOMENTUM = 0.9
# Higher than FLOOR, so that a share or a probability that was given up early can come back.
_SHARE_FLOOR, _PROBABILITY_FLOOR = 1e-6, 1e-9
_SMOOTHING = 0.1  # of a sample's topics, towards the whole corpus's word frequencies
_FIRST_ROUNDS = 4
_EVIDENCE_AT_A_TIME = 1 << 24  # entries


def frobenius_start(matrix: Matrix, guide: Matrix, k: int, random: torch.Generator) -> tuple[Tensor, Tensor]:
    """Deal half of each document and word to the topics as a short Frobenius NMF of `guide` does.

    The other half is spread over all topics, with noise that parts any twins among them.
    """
    documents, words = frobenius_nmf(guide, k, random, START_STEPS)
    documents = to_one(documents.mul_(words.sum(0)), 1).add_(1 / k)
    noise = torch.rand(words.shape, generator=random).to(words.device)
    words = to_one(to_one(words, 0), 1).add_(noise, alpha=2 / k).mul_(matrix.mean.float()[:, None])
    return documents, to_one(words, 0)


class Divergence(Descent):
    """Lowers KL(X, documents @ words') by multiplicative updates (Lee and Seung 2001), which are EM steps.

    The columns of `words` sum to 1, so a row of `documents` holds the document's mass in each topic.
    Accelerated, each factor is carried on by a power of the ratio by which its update changed it.
    """

    changing = ("_documents", "_words", "_updated_documents", "_updated_words", "_folded", "_run", "loss")

    def __init__(self, matrix: Matrix, documents: Tensor, words: Tensor, accelerate: bool = True) -> None:
        self.matrix, self.accelerate, self.k = matrix, accelerate, words.shape[1]
        self.lengths = matrix.by_document.row_sums().float()[:, None]
        self._least_mass = (_SHARE_FLOOR * self.lengths).clamp_(min=1e-30)  # or no weight would give 0 / 0
        self.total, self.x_log_x = matrix.mean.sum() * matrix.n_documents, sum_x_log_x(matrix.by_document)
        self._documents, self._words = padded(documents * words.sum(0), 0), to_one(padded(words, 0), 0)
        self._in_use = padded(words.new_ones(self.k), 0)
        self._no_prior = torch.zeros_like(self._in_use)
        # The last updates, before extrapolation.
        self._updated_documents: Tensor | None = None
        self._updated_words: Tensor | None = None
        self._folded: Tensor | None = None  # the next update of the documents, if measuring the loss made it
        self._run = 0  # steps since the loss last rose

    @classmethod
    def from_words(cls, matrix: Matrix, words: Tensor) -> Self:
        words = words.lerp(to_one(matrix.mean.float(), 0)[:, None], _SMOOTHING)
        documents = topic_masses(matrix.by_document, padded(words, 0), words.shape[1], _FIRST_ROUNDS)
        return cls(matrix, documents, words)

    @property
    def documents(self) -> Tensor:
        return self._documents[:, : self.k]

    @property
    def words(self) -> Tensor:
        return self._words[:, : self.k]

    def run(self, steps: int) -> float:
        """Take `steps` steps, and return the divergence per unit of X's mass (per token, for counts)."""
        for _ in range(steps):
            self._step()
        x_log_fit = torch.zeros_like(self.total)
        rows = self.matrix.by_document
        if rows.values.is_cpu and rows.block_entries is None and rows.nnz > _EVIDENCE_AT_A_TIME:
            rows = replace(rows, block_entries=_EVIDENCE_AT_A_TIME)
        factors = self._documents, self._words
        self._folded = fold_in(rows, *factors, self._no_prior, "plain", log_evidence=x_log_fit)
        surplus = self.documents.sum(1).sum(dtype=torch.float64) - self.total
        loss = float((self.x_log_x - x_log_fit + surplus) / self.total)
        if loss > self.loss:
            self._run = 0
        return loss

    def _step(self) -> None:
        if not self.accelerate:
            self._documents = self._fold_in().clamp_(min=FLOOR)
            counts = self._count_words()
            self._documents *= counts.sum(0) / self._documents.sum(0)  # H's new row sums move into W
            self._words = to_one(counts, 0).clamp_(min=FLOOR * self._in_use)
            return
        momentum = min(self._run / (self._run + 3), _MOST_MOMENTUM)
        self._run += 1
        updated = self._fold_in().clamp_(min=self._least_mass)
        ahead = extrapolate(updated, self._updated_documents, momentum)
        self._documents, self._updated_documents = scaled_to(self.lengths, ahead, 1), updated
        updated = to_one(self._count_words(), 0).clamp_(min=_PROBABILITY_FLOOR)
        self._words = scaled_to(self._in_use, extrapolate(updated, self._updated_words, momentum), 0)
        self._updated_words = updated

    def _fold_in(self) -> Tensor:
        """The documents' update, which may be written over them."""
        folded, self._folded = self._folded, None
        if folded is not None:
            return folded
        factors = self._documents, self._words
        return fold_in(self.matrix.by_document, *factors, self._no_prior, "plain", out=self._documents)

    def _count_words(self) -> Tensor:
        counts = torch.zeros_like(self._words)
        for slab, documents in self.matrix.by_word.beside(self._documents):
            count_words(slab, documents, self._words, self._no_prior, "plain", add_to=counts)
        return counts


def topic_masses(rows: Csr, words: Tensor, k: int, rounds: int = 200) -> Tensor:
    """Each row's mass in each of `k` fixed topics, whose `words` are `padded`, by EM from even shares."""
    masses = padded(words.new_ones(k), 0).repeat(len(rows), 1)
    no_prior = words.new_zeros(words.shape[1])
    fold_in(rows, masses, words, no_prior, "plain", out=masses, rounds=rounds, tolerance=1e-4)
    return masses[:, :k].contiguous()


def sum_x_log_x(rows: Csr) -> Tensor:
    total = torch.zeros((), dtype=torch.float64, device=rows.device)
    for _, piece in rows.pieces():
        total += piece.values.clamp(min=1e-30).log_().mul_(piece.values).sum(dtype=torch.float64)
    return total


def to_one(weights: Tensor, dim: int) -> Tensor:
    """Scale in place to sums of 1 along `dim`; zeros stay zeros."""
    return weights.div_(weights.sum(dim, keepdim=True).clamp_(min=1e-30))


def scaled_to(sums: Tensor, weights: Tensor, dim: int) -> Tensor:
    """Scale positive `weights` in place to `sums` along `dim`."""
    return weights.mul_(sums / weights.sum(dim, keepdim=True))
