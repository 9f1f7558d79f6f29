"""Scores whose means can be compared between groups of documents, however short those are.

A document's own best estimate is pulled towards the average, the more the shorter it is, so differences
between means of such estimates are too small. Shares are therefore estimated again with a prior of each
document's own. Other scores have no prior to mend, and are taken from extracts of equal length.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from scipy.optimize import brentq
from torch import Tensor

from topictorch.analysis.estimates import Adjustment
from topictorch.blocks import row_blocks, row_lengths
from topictorch.kernels import Csr, block_entries
from topictorch.kernels.fold_in import fold_in, padded
from topictorch.methods.core.model import TopicModel
from topictorch.methods.dirichlet.model import SPARE_ALPHA, FixedTopics, scoring_prior

_MOST_STEPS, _MOMENTUM = 100, 0.8
_TOLERANCE = 0.002  # a step's change in the predictions, as a share of their spread
_LEAST_SHARE = 1e-4  # in a prior, since a linear prediction can fall below zero
_PROBE, _PROBE_ROUNDS, _SAMPLE = 0.1, 6, 5000
_MOST_EXTRACTS = 16  # of a document
_SHORTER = 0.02  # the share of the documents that may be shorter than an extract
_TELLING_LENGTH, _SHORTER_IF_TINY = 15, 0.1  # so that a few one-word rows do not set the length for all
_MOST_SPREAD = 2  # of the extracts' means, as a multiple of the documents' own scores'

Predict = Callable[[Tensor], Tensor]  # from scores (N, K) to a regression's fitted values


@dataclass(frozen=True)
class Adjusted:
    scores: np.ndarray  # (N, K)
    # (N,): the part of a score that its words decide, and not its prior. A mean's error is divided by it.
    reliability: np.ndarray


def adjustment_of(model: TopicModel[Any]) -> Adjustment:
    return "prior" if model.is_mixture else "extracts"


class Scorer:
    """Scores the same rows of counts, each with a word at least, under any model of their vocabulary."""

    def __init__(self, counts: Any, seed: int = 0) -> None:
        self.counts, self.seed, self.lengths = counts, seed, row_lengths(counts)

    def adjusted(self, model: TopicModel[Any], predict: Predict, own: np.ndarray | None = None) -> Adjusted:
        """`own` are the model's own scores, if they are known."""
        scores, prior = self._estimate(model, predict, own)
        kappa = 0 if prior is None else self.kappa(model, scores, prior)
        return Adjusted(scores.cpu().numpy(), self.lengths / (self.lengths + kappa))

    def scores(self, model: TopicModel[Any], predict: Predict, near: np.ndarray | None = None) -> np.ndarray:
        """A mixture's are found sooner from shares that are `near` them."""
        return self._estimate(model, predict, near if model.is_mixture else None)[0].cpu().numpy()

    def _estimate(
        self, model: TopicModel[Any], predict: Predict, own: np.ndarray | None
    ) -> tuple[Tensor, Tensor | None]:
        if not model.is_mixture:
            return self._from_extracts(model, _own_scores(model, self.counts, own)), None
        docs = Csr.from_scipy(self.counts, model.device, block_entries(model.device, self.counts.nnz))
        start = _own_scores(model, self.counts, own)
        return own_prior(docs, topics_of(model), start, self.strength(model), predict)

    def strength(self, model: TopicModel[Any]) -> float:
        """The prior's sum. A mixture that was fitted without a prior gets the one that predicts best."""
        if model.prior_sum is not None:
            return model.prior_sum
        docs, word_topic = Csr.from_scipy(self.counts[self._sample], model.device), model.topic_word.T
        parts = [(word_topic.contiguous() + 1e-12, docs)]
        return float(scoring_prior(parts, model.infer(docs).sum(0), "leave_out", self.seed)[0].sum())

    @cached_property
    def _sample(self) -> np.ndarray:
        """Row numbers. Those of a small corpus repeat."""
        return np.resize(np.random.default_rng(self.seed).permutation(len(self.lengths)), _SAMPLE)

    def kappa(self, model: TopicModel[Any], shares: Tensor, prior: Tensor) -> float:
        """n tokens have the reliability n / (n + kappa), by how far shares follow a nudged prior."""
        rows, lengths = torch.from_numpy(self._sample).to(shares.device), self.lengths[self._sample]
        docs, shares, prior = (
            Csr.from_scipy(self.counts[self._sample], shares.device),
            shares[rows],
            prior[rows],
        )
        signs = torch.randint(2, prior.shape, generator=torch.Generator().manual_seed(self.seed)) * 2.0 - 1
        signs, strength, topics = signs.to(prior.device), prior.sum(1, keepdim=True), topics_of(model)
        nudge = _PROBE * (signs - (signs * prior).sum(1, keepdim=True) / strength)  # relative, and sums to 0
        totals = docs.row_sums().float()[:, None] + strength
        counts = (shares * totals - prior).clamp_(min=0)

        def nudged(own: Tensor) -> Tensor:
            moved = counts
            for _ in range(_PROBE_ROUNDS):
                moved = _topic_counts(docs, topics, moved, own)
            return (moved + own) / totals

        response = (nudged(prior * (1 + nudge)) - nudged(prior * (1 - nudge))) / 2
        followed = float((response * nudge).sum() / (prior / strength * nudge**2).sum().clamp(min=1e-30))
        target = min(max(followed, 1e-9), 0.99)
        return brentq(lambda kappa: (kappa / (kappa + lengths)).mean() - target, 0, 100.0 * lengths.max())

    def _from_extracts(self, model: TopicModel[Any], own: Tensor) -> Tensor:
        """Each document's mean over its extracts, put on the scale of its own scores."""
        if self._extracts is None:
            return own
        means = torch.empty_like(own)
        for rows, extracts, averaging in self._extracts:
            means[rows] = torch.from_numpy(averaging @ model.transform(extracts).cpu().numpy()).to(own)
        means -= means.mean(0)
        centred = own - own.mean(0)
        slope = extracts_slope((means * centred).sum(0), means.norm(dim=0) ** 2, centred.square().sum(0))
        return means.div_(slope).add_(own.mean(0))

    @cached_property
    def extract_length(self) -> int:
        shortest, short = np.quantile(self.lengths, [_SHORTER, _SHORTER_IF_TINY], method="lower")
        return int(max(shortest, min(short, _TELLING_LENGTH)))

    @cached_property
    def _extracts(self) -> list[tuple[slice, Any, Any]] | None:
        if (length := self.extract_length) == self.lengths.max():
            return None
        random = np.random.default_rng(self.seed)
        blocks = row_blocks(self.counts, row_size=_MOST_EXTRACTS)
        return [(rows, *extracts_of(block, length, random)) for rows, block in blocks]


def own_prior(
    docs: Csr, topics: FixedTopics, shares: Tensor, strength: float, predict: Predict
) -> tuple[Tensor, Tensor]:
    """Shares (N, K) under a prior whose mean is their own regression, at its fixed point, and that prior.

    This is EM for a Dirichlet regression with the topics held fixed (after Mimno and McCallum 2008).
    """
    lengths = docs.row_sums().float()[:, None]
    mean = previous = predict(shares)
    counts = (shares * (lengths + strength)).sub_(shares.mean(0), alpha=strength).clamp_(min=0)
    for step in range(_MOST_STEPS):
        prior = prior_at(ahead(previous, mean, step), strength)
        counts = _topic_counts(docs, topics, counts, prior)
        shares = (counts + prior).div_(lengths + strength)
        previous, mean = mean, predict(shares)
        if (
            step > 1
            and (mean - previous).norm() <= _TOLERANCE * (mean - mean.mean(0)).norm() + 1e-6 * mean.norm()
        ):
            break
    return shares, prior


def ahead(previous: Tensor, mean: Tensor, step: int) -> Tensor:
    """Where momentum takes the means on their way to the fixed point."""
    return previous.lerp(mean, 1 + min(step / (step + 3), _MOMENTUM))


def prior_at(mean: Tensor, strength: float) -> Tensor:
    prior = mean.clamp(min=_LEAST_SHARE)
    return prior.mul_(strength / prior.sum(1, keepdim=True))


def extracts_slope(products: Tensor, squares: Tensor, own_squares: Tensor) -> Tensor:
    """Of the extracts' means on the documents' own scores, from centred sums of products and squares."""
    own_squares = own_squares.clamp(min=1e-30)
    # Where the own scores mostly tell length, the slope is near 0, and would blow noise up.
    least = (squares.clamp(min=0) / own_squares).sqrt() / _MOST_SPREAD
    return (products / own_squares).maximum(least).clamp(min=1e-30)


def extracts_of(counts: Any, length: int, random: np.random.Generator) -> tuple[Any, Any]:
    """Counts of random extracts of `length` tokens, and the matrix that averages them by document.

    A document's extracts cover its shuffled tokens in turn, and the last one wraps round.
    """
    lengths, tokens = row_lengths(counts), np.repeat(counts.indices, counts.data)
    tokens = tokens[np.argsort(np.repeat(np.arange(len(lengths)), lengths) + random.random(len(tokens)))]
    sizes, n_extracts = np.minimum(lengths, length), np.minimum(-(-lengths // length), _MOST_EXTRACTS)
    taken = sizes * n_extracts
    document = np.repeat(np.arange(len(lengths)), taken)
    place = np.arange(len(document)) - (taken.cumsum() - taken)[document]
    words = tokens[(lengths.cumsum() - lengths)[document] + place % lengths[document]]
    offsets = np.r_[0, np.repeat(sizes, n_extracts).cumsum()]
    extracts = sparse.csr_matrix((np.ones_like(words), words, offsets), (len(offsets) - 1, counts.shape[1]))
    extracts.sum_duplicates()
    weights = np.repeat(1 / n_extracts, n_extracts).astype(np.float32)
    return extracts, sparse.csr_matrix((weights, np.arange(len(weights)), np.r_[0, n_extracts.cumsum()]))


def by_regression(design: np.ndarray) -> Predict:
    basis = torch.from_numpy(np.linalg.qr(design)[0]).float()
    return lambda scores: (on_device := basis.to(scores.device)) @ (on_device.T @ scores)


def by_group(groups: np.ndarray) -> Predict:
    """`groups` numbers each row's group, from 0."""
    averaging = sparse.csr_array(
        (1 / np.bincount(groups)[groups], (groups, np.arange(len(groups)))), dtype="f4"
    )
    rows = torch.from_numpy(groups)
    return lambda scores: torch.from_numpy(averaging @ scores.cpu().numpy())[rows].to(scores.device)


def _own_scores(model: TopicModel[Any], counts: Any, known: np.ndarray | None) -> Tensor:
    return model.transform(counts) if known is None else torch.tensor(known, device=model.device).float()


def topics_of(model: TopicModel[Any]) -> FixedTopics:
    return FixedTopics(model.topic_word.T + 1e-20, "leave_out")


def _topic_counts(docs: Csr, topics: FixedTopics, counts: Tensor, prior: Tensor) -> Tensor:
    """One round of the fold-in, with a prior for each document. The kernel's own is only a floor here."""
    floor, state = padded(prior.amin(0), SPARE_ALPHA), padded(counts + prior, SPARE_ALPHA)
    return fold_in(docs, state, topics.weights, floor, "leave_out", out=state).sub_(floor)[:, : topics.k]
