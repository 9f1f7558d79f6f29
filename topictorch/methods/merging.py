"""Which of HDP's topics the data would rather see joined, by the gain in a collapsed variational bound."""

import torch
from torch import Tensor

from topictorch.kernels.fold_in import TINY, count_words, fold_in, mean_field_weights
from topictorch.methods.posterior import Posterior, word_weights
from topictorch.methods.schedules import GrowingBatch
from topictorch.metrics.perplexity import product_at_entries

_NEIGHBOURS = 2
_PRESENT = 0.05  # tokens; a document with fewer of either topic adds next to nothing to their entropy
_PAIRS_AT_A_TIME = 64
_ENTROPY_DOCUMENTS = 400
_SLIGHT = 0.2  # a topic that absorbs less than this share of itself may absorb another at once


class Assignment:
    """One mean-field sharing of the tokens of `schedule`'s documents, and the terms of its bound."""

    def __init__(self, posterior: Posterior, schedule: GrowingBatch) -> None:
        self.schedule, self.eta, k = schedule, posterior.eta, posterior.k
        self.alpha = posterior.alpha[:k]
        self.weights = word_weights(posterior.word_topic, "leave_out", posterior.live)
        word_counts, doc_counts, doc_weights = torch.zeros_like(self.weights), [], []
        no_prior = torch.zeros_like(posterior.alpha)
        for batch in schedule.batches:
            assert batch.doc_topic is not None
            weights = mean_field_weights(batch.doc_topic)
            counts = fold_in(batch.docs, weights, self.weights, no_prior, "plain")
            count_words(batch.words, weights, self.weights, no_prior, "plain", add_to=word_counts)
            doc_weights.append(weights)
            doc_counts.append(counts[:, :k])
        self.by_word, self.by_document = (
            word_counts[:, :k].T.contiguous(),
            torch.cat(doc_counts).T.contiguous(),
        )
        self.doc_weights = torch.cat(doc_weights)
        self.terms = self._terms(self.by_word, self.by_document, self.alpha)

    def merges(self) -> list[tuple[int, int]]:
        """(kept, absorbed) for the pairs that gain by joining, and that do not disturb one another."""
        pairs = self._candidates()
        if not len(pairs):
            return []
        gains = torch.cat([self._gain_without_entropy(*part.T) for part in pairs.split(_PAIRS_AT_A_TIME)])
        # Joining can only lose entropy, which is dear to measure, so it comes last.
        promising = (gains > 0).nonzero().squeeze(1)
        if not len(promising):
            return []
        pairs, gains, sizes = pairs[promising], gains[promising], self.by_word.sum(1)[pairs[promising]]
        lost = torch.cat([self._entropy_lost(*part.T) for part in pairs.split(_PAIRS_AT_A_TIME)])
        chosen: list[tuple[int, int]] = []
        changed: set[int] = set()
        enlarged: set[int] = set()
        for gain, a, b, size_a, size_b, entropy in sorted(
            torch.column_stack([gains, pairs, sizes, lost]).tolist(), reverse=True
        ):
            (least, small), (most, large) = sorted([(size_a, int(a)), (size_b, int(b))])
            if gain > entropy and not {small, large} & changed and small not in enlarged:
                chosen.append((large, small))
                enlarged.add(large)
                changed |= {small} if least < _SLIGHT * most else {small, large}
        return chosen

    def _terms(self, by_word: Tensor, by_document: Tensor, alpha: Tensor) -> Tensor:
        """Each topic's part of the bound, with its words' and the documents' distributions integrated out."""
        eta = by_word.new_full((), self.eta)
        prior_mass, total = eta.double() * by_word.shape[1], by_word.sum(1).double()
        words = (by_word + eta).lgamma_().sub_(eta.lgamma()).sum(1) - (prior_mass + total).lgamma()
        documents = (by_document + alpha[:, None]).lgamma_().sub_(alpha.lgamma()[:, None]).sum(1)
        return words + prior_mass.lgamma() + documents

    def _candidates(self) -> Tensor:
        """(P, 2): each topic with those nearest in words, and those most often in the same documents."""
        k = len(self.alpha)
        words = self.weights[:, :k].T.sqrt()
        documents = torch.nn.functional.normalize(self.by_document - self.by_document.mean(1, keepdim=True))
        chosen = torch.zeros(k, k, dtype=torch.bool, device=words.device)
        for vectors in (words, documents):
            likeness = (vectors @ vectors.T).fill_diagonal_(-torch.inf)
            chosen.scatter_(1, likeness.argsort(descending=True, stable=True)[:, :_NEIGHBOURS], True)
        return (chosen | chosen.T).triu(1).nonzero()

    def _gain_without_entropy(self, a: Tensor, b: Tensor) -> Tensor:
        joined = (part[a] + part[b] for part in (self.by_word, self.by_document, self.alpha))
        return self._terms(*joined) - self.terms[a] - self.terms[b]

    def _entropy_lost(self, a: Tensor, b: Tensor) -> Tensor:
        """Of each pair: measured on some of the documents that have both topics, and scaled up to all."""
        counts = self.by_document[a], self.by_document[b]
        has_both = torch.minimum(*counts) > _PRESENT
        measured = has_both & (has_both.cumsum(1) <= _ENTROPY_DOCUMENTS)  # they are in a random order
        pair, rows = measured.nonzero().T.contiguous()
        offsets = torch.searchsorted(pair, torch.arange(len(a) + 1, device=a.device))
        lost = _sums(self._entropy_in(rows, a[pair], b[pair]), offsets)
        at_most = _entropy(*counts)  # if words said nothing about which of the two it was
        return lost * (at_most * has_both).sum(1) / (at_most * measured).sum(1).clamp_(min=TINY)

    def _entropy_in(self, rows: Tensor, a: Tensor, b: Tensor) -> Tensor:
        """Of telling topic a from topic b, over the tokens of each of these documents."""
        entropies = self.weights.new_zeros(len(rows))
        for part, docs in self.schedule.take(rows).in_cache() if len(rows) else ():
            mine, row = self.doc_weights[rows[part]], docs.entry_rows()
            factor = docs.values / (product_at_entries(docs, mine, self.weights) + TINY)
            first_cell = docs.indices.long() * self.weights.shape[1]
            shares = (
                mine.gather(1, topic[:, None]).take(row)
                * self.weights.take(first_cell + topic.take(row))
                * factor
                for topic in (a[part], b[part])
            )
            entropies[part] = _sums(_entropy(*shares), docs.indptr)
        return entropies


def _entropy(first: Tensor, second: Tensor) -> Tensor:
    """Of telling two counts apart."""
    both = first + second + TINY
    return -(first * (first / both + TINY).log_() + second * (second / both + TINY).log_())


def _sums(values: Tensor, offsets: Tensor) -> Tensor:
    return torch.segment_reduce(values, "sum", offsets=offsets, unsafe=True)
