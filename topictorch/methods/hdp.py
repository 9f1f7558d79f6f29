"""The hierarchical Dirichlet process (Teh et al. 2006), with truncated stick-breaking weights.

It is LDA whose document-topic prior is alpha times the corpus's topic weights pi, so it takes lda.py's
steps, and between them estimates pi, drops unused topics and merges pairs (Bryant and Sudderth 2012).

A fit with every topic up to the truncation would be slow, and what survived would depend on the
truncation. So fits of doubling size are made to a sample until one has topics to spare. Those are then
refined on every document.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from topictorch.corpus import Corpus
from topictorch.errors import warn
from topictorch.kernels.csr import segment_sums
from topictorch.kernels.devices import send
from topictorch.kernels.fold_in import TINY, count_words, fold_in, mean_field_weights, padded
from topictorch.methods.core import descriptions, memory
from topictorch.methods.core.checkpoints import Resumable
from topictorch.methods.core.data import Documents
from topictorch.methods.core.model import Pass
from topictorch.methods.core.options import MethodOptions, OptionNames
from topictorch.methods.dirichlet.model import SPARE_ALPHA, MixtureModel, require_priors, word_weights
from topictorch.methods.dirichlet.schedules import GrowingBatch, has_settled
from topictorch.methods.dirichlet.start import nmf_shares
from topictorch.methods.lda import LDA, MIN_ALPHA, Posterior
from topictorch.metrics.perplexity import product_at_entries

_NOTABLE_SHARE = 0.005

# Of the search.
FIRST_SIZE, _SURE_OF_NONE = 16, 128
SPARE = 0.15  # a size that loses this share of its topics was ample
_PASSES_A_SIZE, _PASSES_BEFORE_STICKS, _PASSES_A_MERGE, _MERGE_ROUNDS = 20, 8, 3, 30
_FEWEST_TABLES = 2
_COSTLY = 0.05  # merges or a doubling that lose this much log-likelihood per predicted token are undone
_TELLING_LENGTH = 40  # tokens; half of a shorter document says little, so every difference in fit is smaller
_MOMENTUM = 0.8

Topics = dict[str, Any]  # their "counts" (V, K) and "alpha" (K,), and how well they "fit"

# Of merging.
_NEIGHBOURS = 2
_PRESENT = 0.05  # tokens; a document with fewer of either topic adds next to nothing to their entropy
_PAIRS_AT_A_TIME = 64
_ENTROPY_DOCUMENTS = 400
_SLIGHT = 0.2  # a topic that absorbs less than this share of itself may absorb another at once


@dataclass(frozen=True, kw_only=True)
class HDPOptions(MethodOptions):
    truncation: int
    alpha: float
    gamma: float
    eta: float | None
    sample: int
    tolerance: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_at_least(1, "truncation", "sample")
        require_priors(self, "alpha", "gamma", "eta")
        self.require(lambda tolerance: tolerance > 0, "above 0", "tolerance")


def default_eta(n_tokens: int, n_words: int) -> float:
    """Large enough that a large corpus does not get a topic for each thread, and small in a small one."""
    return round(max(0.05, min(0.005 * n_tokens / n_words, n_words / 3000, 0.5)), 3)


def stick_weights(tables: Tensor, gamma: float) -> Tensor:
    """The corpus's topic weights pi, given how often each topic was drawn. The commonest break first."""
    ordered, order = tables.double().sort(descending=True, stable=True)
    # As sums of triangles, since a GPU's cumsum does not repeat.
    square = len(tables), len(tables)
    broken = (1 + ordered) / (1 + gamma + ordered.expand(square).triu().sum(1))
    weights = broken * (1 - broken).log().expand(square).tril(-1).sum(1).exp()
    return (weights / weights.sum())[order.argsort()].float()


class Search(Resumable):
    """For the number of topics: fit, merge, and then double or refine."""

    state_names = (
        *("posterior", "schedule", "random", "is_refining", "stepped_back"),
        *("size", "passes_left", "merges", "unmerged", "smaller"),
    )

    def __init__(
        self,
        docs: Documents,
        options: HDPOptions,
        eta: float,
        random: torch.Generator,
        check_memory: Callable[[int], None],
    ) -> None:
        """`check_memory` refuses a number of topics that there is no memory for."""
        self.docs, self.options, self.eta = docs, options, eta
        self.random, self.seed, self.check_memory = random, random.initial_seed(), check_memory
        self.sample = docs
        if len(docs) > options.sample:
            rows = torch.randperm(len(docs), generator=random)[: options.sample]
            self.sample = docs.subset(rows)
        self.limit = min(options.truncation, len(self.sample) + docs.n_words)
        self.costly = _COSTLY * min(1, docs.n_tokens / len(docs) / _TELLING_LENGTH)
        self.is_refining = False
        self.stepped_back = False  # to a size that had no topics to spare, since twice as many did worse
        self.unmerged: Topics = {}  # this size's
        self.smaller: Topics = {}  # what the last size came to
        self._begin_size(min(FIRST_SIZE, self.limit))

    def run_pass(self) -> Pass:
        if not self.is_refining and not self.passes_left and not self._merge():
            self._end_size()
        posterior, schedule = self.posterior, self.schedule
        last = self.is_refining and has_settled(schedule.log_likelihoods, self.options.tolerance)
        perplexity = (
            math.exp(-schedule.run_pass(posterior, last))
            if self.is_refining
            else schedule.queue_pass(posterior).neg().exp()
        )
        self.passes_left -= 1
        if self.is_refining or self.merges or schedule.run > _PASSES_BEFORE_STICKS:
            posterior.alpha[: posterior.k] = (self.options.alpha * self.weights()).clamp_(min=MIN_ALPHA)
        return Pass({"training perplexity": perplexity, "topics": posterior.k}, converged=last)

    def weights(self) -> Tensor:
        """pi (K,), from a sample of the documents, which is enough for a prior."""
        tables = self.posterior.tables(self.schedule.sample) * self.schedule.n_documents
        return stick_weights(tables, self.options.gamma)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"k": self.posterior.k}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        shaped = state["posterior"]["word_topic"][:, : state["k"]]
        self._begin(self.docs if state["is_refining"] else self.sample, shaped, shaped[0])
        super().load_state_dict(state)

    def _begin(self, docs: Documents, counts: Tensor, alpha: Tensor) -> None:
        self.posterior = Posterior(counts, alpha, self.eta)
        self.schedule = GrowingBatch(docs, [len(docs)], self.random, _MOMENTUM, rounds=1)

    def _begin_size(self, size: int) -> None:
        counts = nmf_shares(self.sample, size, self.random).mul_(self.sample.word_counts[:, None].float())
        self._begin(self.sample, counts, counts.new_full((size,), self.options.alpha / size))
        self.size, self.passes_left, self.merges = size, _PASSES_A_SIZE, 0

    def _merge(self) -> bool:
        """Drop the unused topics and join pairs, if there are any."""
        posterior, schedule = self.posterior, self.schedule
        if not self.merges:
            self.unmerged = self._topics()
        if self.merges == _MERGE_ROUNDS:
            return False
        by_batch = [posterior.tables(batch, len(batch.docs)) * len(batch.docs) for batch in schedule.batches]
        tables = torch.stack(by_batch).sum(0)
        remaining, into = (
            ((tables >= _FEWEST_TABLES) | (tables == tables.max())).cpu(),
            torch.eye(posterior.k),
        )
        for large, small in Assignment(posterior, schedule).merges():
            into[small, large], remaining[small], remaining[large] = 1, False, True
        if remaining.all():
            return False
        into = send(
            into[:, remaining], self.docs.device
        )  # (K, fewer): 1 where an old topic goes into a new one
        for batch in schedule.batches:
            assert batch.doc_topic is not None
            batch.doc_topic = padded(batch.doc_topic[:, : posterior.k] @ into, SPARE_ALPHA)
            batch.ahead = batch.doc_topic.clone()
        schedule.run, schedule.log_likelihoods = 0, []
        self.posterior = Posterior(posterior.counts @ into, posterior.alpha[: posterior.k] @ into, self.eta)
        self.passes_left, self.merges = _PASSES_A_MERGE, self.merges + 1
        return True

    def _end_size(self) -> None:
        """Go on to twice the size, or to refining."""
        found = self._topics() if self.merges else self.unmerged
        del self.posterior, self.schedule  # their memory is needed
        # With too few topics each is a blur of several, and the bound can prefer to join them all.
        if found["fit"] < self.unmerged["fit"] - self.costly:
            found = self.unmerged
        k = len(found["alpha"])
        # Many faint topics look like none at all, until there are enough to fit them.
        is_ample = (k > 1 or self.size >= _SURE_OF_NONE) and k <= (1 - SPARE) * self.size
        if self.smaller and found["fit"] < self.smaller["fit"] - self.costly:
            self.stepped_back = True
            self._refine(self.smaller)
        elif is_ample or self.size == self.limit:
            self._refine(found)
        else:
            self.smaller, size = found, min(2 * self.size, self.limit)
            self.check_memory(size)
            self._begin_size(size)

    def _refine(self, found: Topics) -> None:
        counts = found["counts"] + 1e-3  # words that the sample lacks start evenly shared
        counts *= self.docs.word_counts[:, None].float() / counts.sum(1, keepdim=True)
        self._begin(self.docs, counts, found["alpha"])
        self.is_refining, self.sample, self.unmerged, self.smaller = True, self.docs, {}, {}

    def _topics(self) -> Topics:
        posterior, schedule = self.posterior, self.schedule
        fit = posterior.scoring_prior(schedule.sample, schedule.n_documents, self.seed, most_parts=1)[1]
        return {"counts": posterior.counts, "alpha": posterior.alpha[: posterior.k], "fit": fit}


class HDP(MixtureModel[HDPOptions]):
    """`tt.HDP(truncation=1000, seed=0, **options)`; conf/method/hdp.yaml explains the options."""

    name = "hdp"
    description = descriptions.hdp
    Options = HDPOptions
    learned = (*MixtureModel.learned, "weights")
    weights: Tensor  # pi (K,)
    work: Search
    finds_own_k = True
    option_names = OptionNames(size="method.truncation")

    @property
    def first_k(self) -> int:
        return min(FIRST_SIZE, self.options.truncation)

    def memory_needed(self, size: memory.Size) -> memory.Need:
        whole = super().memory_needed(size)
        # Merging keeps five more matrices for the sample, and the topics of two other fits.
        sampled = min(1, self.options.sample / size.documents) * size.by_document
        return memory.Need(whole.sparse, whole.dense + 5 * sampled + 2 * size.by_word)

    def start(self, docs: Documents, random: torch.Generator) -> None:
        def check_memory(topics: int) -> None:
            self.check_size(memory.Size.of(docs.host, topics), docs.device)

        self.summary["eta"] = self.options.eta or default_eta(docs.n_tokens, docs.n_words)
        self.work = Search(docs, self.options, self.summary["eta"], random, check_memory)

    def run_pass(self, docs: Documents, number: int) -> Pass:
        return self.work.run_pass()

    def finish(self, docs: Documents) -> None:
        posterior, schedule, weights = self.work.posterior, self.work.schedule, self.work.weights()
        alpha, _ = posterior.scoring_prior(schedule.sample, schedule.n_documents, self.seed)
        self.k, order = posterior.k, posterior.largest_first()
        self.word_topic, self.alpha, self.weights = (
            posterior.word_topic[:, order],
            alpha[order],
            weights[order],
        )
        sizes = posterior.counts.sum(0)
        self.summary["topics"] = self.k
        self.summary["topics_over_half_a_percent"] = int((sizes >= _NOTABLE_SHARE * sizes.sum()).sum())
        if self.work.stepped_back:
            self.summary["stepped_back"] = True

    def refit(self, corpus: Corpus) -> LDA:
        """With the number of topics held, so that each has its counterpart."""
        return LDA(
            self.k, self.seed, eta=self.summary["eta"], update=self.update_rule, mode="batch"
        ).fit_from(self, corpus)

    def scree(self) -> Tensor:
        return self.weights.sort(descending=True).values

    def diagnose(self) -> None:
        if self.work.stepped_back:
            warn(
                f"HDP's count of {self.k} topics is rough: it had none to spare, but twice as many predicted "
                "words worse. Few or short texts can cause this; trust a study's other methods more."
            )
        elif self.k > (1 - SPARE) * self.options.truncation:
            warn(
                f"HDP uses {self.k} topics, and so has reached its limit of {self.options.truncation}; "
                f"raise {self.option_names.size} to see how many it would choose."
            )


class Assignment:
    """A mean-field sharing of the tokens, and the merges that raise its collapsed variational bound."""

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
        """(remaining, absorbed) for the pairs that gain by joining, and that do not disturb one another."""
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
        lost = segment_sums(self._entropy_in(rows, a[pair], b[pair]), offsets)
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
            entropies[part] = segment_sums(_entropy(*shares), docs.indptr)
        return entropies


def _entropy(first: Tensor, second: Tensor) -> Tensor:
    """Of telling two counts apart."""
    both = first + second + TINY
    return -(first * (first / both + TINY).log_() + second * (second / both + TINY).log_())
