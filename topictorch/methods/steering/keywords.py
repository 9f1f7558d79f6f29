"""Keywords in one corpus: where their topics start, and whether the corpus bears those out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from topictorch.corpus import Encoder
from topictorch.corpus.keywords import Keywords, entries_of
from topictorch.corpus.text.keywords import terms_of
from topictorch.methods.core.data import Documents

_SUPPORT_ENTRIES = 2_000_000  # of the documents on which support is measured


@dataclass(frozen=True, eq=False)
class Anchors:
    """The terms that the keywords stand for, and the topics that they belong to."""

    terms: dict[int, list[int]]  # by topic; the commonest first, and only those that occur
    absent: dict[int, list[str]]  # by topic: the keywords that stand for none
    words: Tensor  # (W,) all those terms
    owners: Tensor  # (W, K) 1 where the term is a keyword of the topic

    @classmethod
    def of(
        cls, keywords: Keywords, topics: Mapping[str, int], k: int, encoder: Encoder, docs: Documents
    ) -> "Anchors":
        counts, found = docs.word_counts.cpu().numpy(), terms_of(entries_of(keywords), encoder)
        found = {entry: [at for at in ids if counts[at]] for entry, ids in found.items()}
        terms, absent = {}, {}
        for name, entries in keywords.items():
            own = {at for entry in entries for at in found[entry]}
            terms[topics[name]] = sorted(own, key=lambda at: (-counts[at], at))
            absent[topics[name]] = [entry for entry in entries if not found[entry]]
        words = np.array(sorted({at for ids in terms.values() for at in ids}), np.int64)
        owners = torch.zeros(len(words), k)
        for topic, ids in terms.items():
            owners[words.searchsorted(ids), topic] = 1
        return cls(terms, absent, torch.from_numpy(words).to(docs.device), owners.to(docs.device))

    def favour(self, counts: Tensor) -> Tensor:
        """Add half of each keyword's tokens in all the topics (V, K) to those in its own, in place."""
        rows, k = counts[self.words], self.owners.shape[1]
        rows[:, :k] += self.owners * (rows.sum(1, keepdim=True) / 2 / self.owners.sum(1, keepdim=True))
        counts[self.words] = rows
        return counts

    def confine(self, weights: Tensor) -> Tensor:
        """Take each keyword out of the topics (V, K) that are not its own, in place."""
        rows = weights[self.words]
        rows[:, : self.owners.shape[1]] *= self.owners
        weights[self.words] = rows
        return weights

    def lifts(self, docs: Documents, first: int) -> dict[int, Tensor]:
        """By topic, from `first`: how many times commoner each word is in documents with its keywords, (V,)."""
        counts, topics = docs.host, [topic for topic, ids in self.terms.items() if ids and topic >= first]
        if not topics:
            return {}
        hits = counts @ _indicators([self.terms[topic] for topic in topics], docs.n_words)
        rates = sparse.diags(1 / np.asarray(counts.sum(1)).ravel()) @ hits
        beside = torch.from_numpy((rates.T.tocsr() @ counts).toarray())
        frequency = docs.word_counts.cpu() / docs.n_tokens
        lifts = beside / beside.sum(1, keepdim=True) / frequency.clamp(min=1e-30)
        return dict(zip(topics, lifts.float(), strict=True))

    def support(self, docs: Documents, score: Callable[[Any], Tensor], seed: int) -> dict[int, float]:
        """By topic: the correlation between holding its keywords, and its score from the other words.

        Half of a topic's keywords are hidden at a time, since a theme may have few words beside them.
        """
        counts, topics = docs.host, list(self.terms)
        if counts.nnz > _SUPPORT_ENTRIES:
            counts = counts[np.random.default_rng(seed).random(len(docs)) < _SUPPORT_ENTRIES / counts.nnz]
        total, weight = np.zeros(len(topics)), np.zeros(len(topics))
        for half in (0, 1):
            hidden = _indicators([self.terms[topic][half::2] for topic in topics], docs.n_words)
            holds, rest = (counts @ hidden).toarray() > 0, counts.copy()
            rest.data[np.diff(hidden.indptr)[rest.indices] > 0] = 0
            rest.eliminate_zeros()
            scores = score(rest).cpu().numpy()[:, topics]
            is_scored = np.diff(rest.indptr) > 0
            total += holds.sum(0) * _correlations(holds[is_scored], scores[is_scored])
            weight += holds.sum(0)
        return dict(zip(topics, (total / weight.clip(1)).tolist(), strict=True))


def _indicators(terms: list[list[int]], n_words: int) -> sparse.csr_matrix:
    """(V, lists), with 1 where a list holds a term."""
    rows, columns = [at for ids in terms for at in ids], [n for n, ids in enumerate(terms) for _ in ids]
    return sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, columns)), (n_words, len(terms)))


def _correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of each column with its counterpart; 0 where either is constant."""
    first, second = (each - each.sum(0, np.float64) / max(len(each), 1) for each in (first, second))
    return (first * second).sum(0) / np.sqrt((first**2).sum(0) * (second**2).sum(0)).clip(1e-30)
