"""What estimates owe to the topics' own error: fit again to halves of the clusters, and estimate again."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from topictorch import __version__, kernels
from topictorch.analysis.adjustment import Predict, Scorer, by_regression
from topictorch.analysis.regression import Regression
from topictorch.corpus import Corpus
from topictorch.engines.local import Cost, Engine, code_version
from topictorch.errors import record_warnings
from topictorch.methods.core.model import TopicModel
from topictorch.metrics import match_topics
from topictorch.selection.plan import core_seconds
from topictorch.storage.arrays import Entry
from topictorch.storage.checksums import digest, source_digest
from topictorch.storage.finished import FinishedWork

Item = TypeVar("Item")

WHOLE = -1  # the refit to all the documents, with which the halves are compared
_FEWEST, _MOST, _SECONDS = 10, 30, 120  # by default; of one core, in all


@dataclass(frozen=True)
class Fits:
    """Where the many fits run, what is recorded of them, and who is told: (what, done, of how many)."""

    engine: Engine
    finished: FinishedWork
    report: Callable[[str, int, int], None]
    device: str = "auto"
    kernels: str = "auto"

    def map(
        self,
        what: str,
        work: Callable[[Any, Item], Entry],
        shared: Any,
        items: Mapping[str, Item],
        cost: Cost,
    ) -> Iterator[tuple[Item, Entry | Exception]]:
        """`items` are by their keys, and `cost` is that of each. Recorded ones are not done again."""
        recorded = {key: self.finished.get(key) for key in items}
        yield from ((items[key], entry) for key, entry in recorded.items() if entry)
        pending = [(key, item) for key, item in items.items() if not recorded[key]]
        outcomes = self.engine.map(_keyed, (work, shared), pending, lambda _: cost)
        for done, ((key, item), outcome) in enumerate(outcomes, len(items) - len(pending) + 1):
            if not isinstance(outcome, Exception):
                self.finished.put(key, outcome)
            self.report(what, done, len(items))
            yield item, outcome


def _keyed(shared: tuple[Callable[[Any, Any], Entry], Any], item: tuple[str, Any]) -> Entry:
    return shared[0](shared[1], item[1])


@dataclass(frozen=True, eq=False)
class Refitting:
    """What the refits share. A worker gets it once."""

    model: TopicModel[Any]
    corpus: Corpus  # in the model's terms
    clusters: np.ndarray  # of each of its input rows, numbered from 0
    used: np.ndarray  # the rows in the regression
    regression: Regression
    scores: np.ndarray  # of those rows, adjusted
    seed: int
    device: str
    kernels: str

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.corpus.row_counts[self.used], self.seed)

    @cached_property
    def predict(self) -> Predict:
        return by_regression(self.regression.design)

    def half(self, number: int) -> np.ndarray:
        """A mask over the input rows. Refits come in pairs, whose halves make up the whole."""
        if number == WHOLE:
            return np.ones(len(self.clusters), bool)
        order = np.random.default_rng([self.seed, number // 2]).permutation(self.clusters.max() + 1)
        return order[self.clusters] % 2 == number % 2

    def fingerprint(self, device_type: str) -> str:
        """Of all that a refit depends on, but its number."""
        model, regression = self.model, self.regression
        arrays = (
            model.topic_word.cpu().numpy(),
            self.clusters,
            self.used,
            regression.design,
            regression.contrasts,
        )
        code = __version__, code_version(type(model)), source_digest("analysis", "selection/matching.py")
        settings = self.seed, model.seed, vars(model.options), model.prior_sum, device_type, self.kernels
        return digest(self.corpus.fingerprint, *(array.ravel() for array in arrays), code, settings)


@dataclass(frozen=True)
class TopicError:
    """For each contrast and outcome, (C, K)."""

    variance: np.ndarray
    bias: np.ndarray
    stability: np.ndarray  # (K,) of the topics


def refit_cost(model: TopicModel[Any], corpus: Corpus) -> Cost:
    """That of a fit to all the documents, since one to half of them then scores them all."""
    counts = corpus.counts
    return Cost.of(model, counts, core_seconds(model.name, model.k, counts.nnz, len(corpus.vocabulary)))


def default_refits(model: TopicModel[Any], corpus: Corpus) -> int:
    """By the corpus's size and not by the clock, so that the same command gives the same result."""
    return int(np.clip(_SECONDS // refit_cost(model, corpus).seconds, _FEWEST, _MOST))


def refit(shared: Refitting, number: int) -> Entry:
    """The estimates under one refit's topics: from all the rows, and the part of them from its own half."""
    half, corpus = shared.half(number), shared.corpus
    with kernels.use(shared.kernels), record_warnings(quietly=True):
        original = shared.model.to(kernels.resolve_device(shared.device))
        model = original.refit(corpus.subset(half))
        near = shared.scores if original.refits_from_own_topics else None
        scores = shared.scorer.scores(model, shared.predict, near)
    scores, correlation = aligned(scores, shared.scores, model.scores == "signed")
    # Half an estimate is of half the rows, so the other half must count for nothing.
    own = np.where(half[shared.used, None], scores, 0)
    estimate = shared.regression.estimate
    return {"all": estimate(scores), "own": estimate(own), "correlation": correlation}


def aligned(scores: np.ndarray, like: np.ndarray, signed: bool) -> tuple[np.ndarray, np.ndarray]:
    """`scores` with the order and signs of the topics in `like`, and their correlations with those."""
    first, second = like - like.mean(0), scores - scores.mean(0)
    matching = match_topics(first.T, second.T, signed)
    order = matching.second.numpy()
    signs = np.where((first * second[:, order]).sum(0) < 0, -1, 1) if signed else 1
    return scores[:, order] * signs, matching.cosine.numpy()


def topic_error(refits: dict[int, Entry], estimate: np.ndarray, outcomes: np.ndarray) -> TopicError:
    """`outcomes` (K, more) adds topics up. Halves vary about the whole as the whole would about the truth.

    Error in the topics also dilutes an effect, twice as much on half the documents. So where refits start
    from the model's topics, and a `WHOLE` one is their baseline, the split-half jackknife measures that.
    A half's own rows show too little of it, for the start has seen the other half; all the rows can show too
    much, for unseen documents are scored worse. So it takes the mean of the two.
    """
    halves = [entry for number, entry in sorted(refits.items()) if number != WHOLE]
    baseline, bias = estimate, np.zeros_like(estimate)
    if WHOLE in refits:
        baseline = refits[WHOLE]["all"]
        bias = np.mean([entry["own"] + entry["all"] / 2 for entry in halves], 0) - baseline
    variance = np.mean([((entry["all"] - baseline) @ outcomes) ** 2 for entry in halves], 0)
    return TopicError(variance, bias @ outcomes, np.mean([entry["correlation"] for entry in halves], 0))
