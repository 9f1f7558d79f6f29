"""Keywords in one corpus: where their topics start, and whether the corpus bears those out."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from topictorch.corpus import Encoder
from topictorch.corpus.keywords import Keywords, entries_of
from topictorch.corpus.text.keywords import lost_in_stems, terms_of
from topictorch.methods.core.data import Documents
from topictorch.methods.linear.matrix import Matrix

_COMPARED_TERMS, _COMPARED_TOKENS = 16, 10  # a topic's commonest terms, if they occur so often


@dataclass(frozen=True, eq=False)
class Anchors:
    """The terms that the keywords stand for, and the topics that they belong to."""

    terms: dict[int, list[int]]  # by topic; the commonest first, and only those that occur
    absent: dict[int, list[str]]  # by topic: the keywords that stand for none
    lost: dict[str, str]  # the keywords that are counted under quite another word, and that word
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
        lost = lost_in_stems(found, encoder)
        return cls(terms, absent, lost, torch.from_numpy(words).to(docs.device), owners.to(docs.device))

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
        """By topic, from `first`: how much commoner each word is beside its keywords than overall, (V,)."""
        counts, topics = docs.host, [topic for topic, ids in self.terms.items() if ids and topic >= first]
        if not topics:
            return {}
        hits = counts @ _indicators([self.terms[topic] for topic in topics], docs.n_words)
        rates = sparse.diags(1 / np.asarray(counts.sum(1)).ravel()) @ hits
        beside = torch.from_numpy((rates.T.tocsr() @ counts).toarray())
        frequency = docs.word_counts.cpu() / docs.n_tokens
        lifts = beside / beside.sum(1, keepdim=True) / frequency.clamp(min=1e-30)
        return dict(zip(topics, lifts.float(), strict=True))

    def agreement(self, docs: Documents) -> dict[int, float | None]:
        """By topic: how far its terms keep the same company, from 0 to 1; None if all are rare.

        That is the mean cosine between the words beside one term and those beside the others, times the
        share of their company that chance would not give. It asks the documents and not the model, which
        can make a topic of any words that it is given.
        """
        matrix, found = Matrix.of(docs), dict[int, float | None].fromkeys(self.terms)
        mean, counts = matrix.mean.float(), docs.word_counts.cpu()
        for topic, ids in self.terms.items():
            if not (ids := [at for at in ids[:_COMPARED_TERMS] if counts[at] >= _COMPARED_TOKENS]):
                continue
            own = torch.zeros(docs.n_words, len(ids))
            own[ids, range(len(ids))] = 1
            own, weights = own.to(docs.device), counts[ids].float().sqrt().to(docs.device)
            holding = matrix.times(own)
            company = matrix.transposed_times(holding, mean).mul_(1 - own)
            whole = company.sum(1, keepdim=True)
            cosines = torch.cosine_similarity(company, (whole - company) * (1 - own), 0)
            alike = cosines @ weights / weights.sum() if len(ids) > 1 else 1
            # By chance a document, of length 1, adds the square of its weight, less its keywords' part.
            chance = (holding.sum(1).square() * (1 - holding.square().sum(1))).sum()
            beyond_chance = (1 - chance / whole.square().sum().clamp(min=1e-30)).clamp(0, 1)
            found[topic] = round(max(float(alike * beyond_chance), 0.0), 4)
        return found


def _indicators(terms: list[list[int]], n_words: int) -> sparse.csr_matrix:
    """(V, lists), with 1 where a list holds a term."""
    rows, columns = [at for ids in terms for at in ids], [n for n, ids in enumerate(terms) for _ in ids]
    return sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, columns)), (n_words, len(terms)))
