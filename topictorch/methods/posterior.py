"""Variational inference for the models in which a document mixes topics: LDA and HDP."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from topictorch.kernels import Csr
from topictorch.kernels.fold_in import count_words, fold_in, padded
from topictorch.methods.core.state import Resumable
from topictorch.methods.momentum import extrapolate

# The fold-in rule of each update. Leave-out is zero-order collapsed inference (Asuncion et al. 2009)
# with a token's own share recomputed instead of stored; textbook is Hoffman, Blei and Bach (2010).
RULES = {"leave_out": "leave_out", "textbook": "mean_field"}
SPARE_ALPHA = 1e-12  # of the topics that only pad
_SCORING_ROUNDS, _SCORING_TOLERANCE = 100, 1e-3
MIN_ALPHA = 1e-4
_ALPHA_DOCUMENTS = 1024


@dataclass
class Batch(Resumable):
    """Documents, and what is kept about them between visits."""

    changing = ("doc_topic", "ahead")

    docs: Csr
    doc_topic: Tensor | None = None  # gamma (N, K): topic counts plus alpha
    ahead: Tensor | None = None  # doc_topic, carried on in the direction that it last moved

    @cached_property
    def words(self) -> Csr:
        return self.docs.transposed()

    @cached_property
    def lengths(self) -> Tensor:
        return self.docs.row_sums().float()


def word_weights(word_topic: Tensor, update: str, live: Tensor, out: Tensor | None = None) -> Tensor:
    """The fold-in's B (V, K) from lambda; zero for the topics that are not `live`."""
    totals = word_topic.sum(0)
    if update == "textbook":
        return torch.digamma(word_topic, out=out).sub_(totals.digamma()).exp_().clamp_(min=1e-20).mul_(live)
    return torch.mul(word_topic, live / totals, out=out)


def even_start(lengths: Tensor, alpha: Tensor, live: Tensor) -> Tensor:
    """gamma for documents that have not been looked at yet."""
    return torch.addr(alpha, lengths, live / live.sum())


class FixedTopics:
    """lambda (V, K), made ready for scoring documents."""

    def __init__(self, word_topic: Tensor, update: str) -> None:
        self.k, self.rule = word_topic.shape[1], RULES[update]
        self.live = padded(word_topic.new_ones(self.k), 0.0)
        self.weights = word_weights(padded(word_topic, 1.0), update, self.live)

    def shares(self, docs: Csr, alpha: Tensor) -> Tensor:
        """(N, K), from a fresh fold-in that runs until each document settles."""
        alpha = padded(alpha, SPARE_ALPHA)
        doc_topic = even_start(docs.row_sums().float(), alpha, self.live)
        fold_in(
            docs, doc_topic, self.weights, alpha, self.rule,
            out=doc_topic, rounds=_SCORING_ROUNDS, tolerance=_SCORING_TOLERANCE,
        )  # fmt: skip
        counts = doc_topic[:, : self.k]
        return counts / counts.sum(1, keepdim=True)


class Posterior(Resumable):
    """The topics' lambda (counts plus eta) and the prior alpha, padded with spare topics of no weight."""

    changing = ("word_topic", "ahead", "alpha")

    def __init__(self, counts: Tensor, alpha: Tensor, eta: float, update: str = "leave_out") -> None:
        self.k, self.eta, self.update = len(alpha), eta, update
        self.word_topic = padded(counts + eta, eta)  # (V, K)
        self.ahead = self.word_topic.clone()
        self.weights = torch.empty_like(self.word_topic)
        self.alpha = padded(alpha, SPARE_ALPHA)
        self.live = padded(torch.ones_like(alpha), 0.0)

    @property
    def counts(self) -> Tensor:
        return (self.word_topic[:, : self.k] - self.eta).clamp_(min=0)

    def step(
        self,
        batches: Iterable[Batch],
        *,
        scale: float = 1.0,
        step_size: float = 1.0,
        momentum: float = 0.0,
        rounds: int = 1,
        tolerance: float = 0.0,
    ) -> Tensor:
        """Fold in `batches`, then move the topics towards `scale` times their word counts.

        Returns the log-likelihood of their tokens, each predicted from the rest of its document.
        """
        rule = RULES[self.update]
        # Buffers are handed round, since on a CPU new memory costs as much as the arithmetic.
        weights = word_weights(self.ahead, self.update, self.live, out=self.weights)
        target = self.ahead.fill_(self.eta / scale)
        log_likelihood = weights.new_zeros((), dtype=torch.float64)
        for batch in batches:
            if batch.ahead is None:
                start = even_start(batch.lengths, self.alpha, self.live)
                batch.ahead = fold_in(batch.docs, start, weights, self.alpha, rule)
            others = (batch.ahead.sum(1) - 1).clamp_(min=self.alpha.sum())
            log_likelihood -= others.log_().mul_(batch.lengths).sum()
            doc_topic = fold_in(
                batch.docs, batch.ahead, weights, self.alpha, rule,
                out=batch.ahead, rounds=rounds, tolerance=tolerance, log_evidence=log_likelihood,
            )  # fmt: skip
            batch.doc_topic, batch.ahead = doc_topic, extrapolate(doc_topic, batch.doc_topic, momentum)
            count_words(batch.words, batch.ahead, weights, self.alpha, rule, add_to=target)
        if scale != 1 or step_size != 1:
            target.mul_(scale).lerp_(self.word_topic, 1 - step_size)
        self.word_topic, self.ahead = target, extrapolate(target, self.word_topic, momentum)
        return log_likelihood

    def without(self, docs: Csr, doc_topic: Tensor) -> Tensor:
        """lambda (V, K), less what these documents put in."""
        weights = word_weights(self.word_topic, self.update, self.live)
        theirs = torch.zeros_like(weights)
        count_words(docs.transposed(), doc_topic, weights, self.alpha, RULES[self.update], add_to=theirs)
        return (self.word_topic - theirs)[:, : self.k].clamp_(min=self.eta)

    def rescale(self, factor: float) -> None:
        """Make the counts those of a corpus `factor` times as large."""
        self.ahead.copy_(self.word_topic.sub_(self.eta).clamp_(min=0).mul_(factor).add_(self.eta))

    def tables(self, batch: Batch, documents: int = _ALPHA_DOCUMENTS) -> Tensor:
        """How many times the first `documents` drew each topic from the prior, on average, (K,).

        A fractional count is read as a chance that the topic is there at all (Teh, Kurihara and Welling
        2008). Taken as it stands, every trace of a topic would count as a draw.
        """
        assert batch.doc_topic is not None
        alpha = self.alpha[: self.k]
        counts = (batch.doc_topic[:documents, : self.k] - alpha).clamp_(min=1e-6)
        present = -torch.expm1(-counts)
        return alpha * ((alpha + counts / present).digamma_().sub_(alpha.digamma()).mul_(present)).mean(0)

    def learn_alpha(self, batch: Batch, total: float | None) -> None:
        """Take a step of Minka's fixed point, keeping alpha's sum at `total` if that is given."""
        tables = self.tables(batch)
        alpha = self.alpha[: self.k]
        if total is None:
            mass = alpha.sum()
            target = tables / ((mass + batch.lengths[:_ALPHA_DOCUMENTS]).digamma() - mass.digamma()).mean()
        else:
            target = tables * (total / tables.sum())
        alpha.copy_(target.clamp_(min=MIN_ALPHA))
