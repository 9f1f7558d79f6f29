"""How near effects come to a planted truth, and how often their intervals cover it, with default settings.

The topics are ten of an LDA of --corpus, so they overlap as real ones do. Each of --repeats draws new
documents and fits them afresh, and the topic with the effect takes turns. The cases without an effect use the
corpus's own documents, cut short. topica's is STM with x as its covariate, and `estimate_effect` on 25 draws.
"""

import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

import topictorch as tt
from benchmarks.bench import OURS, Bench, Row
from topictorch.analysis.adjustment import extracts_of
from topictorch.blocks import row_lengths
from topictorch.metrics import match_topics

PEERS = ("topica",)
K, DOCUMENTS, EFFECT = 10, 2000, 0.1
# The prior's sum, and how the covariate x is drawn.
DESIGNS = {"two groups": 2.0, "unequal groups, purer documents": 0.5, "a number, 100 clusters": 2.0}

Random = np.random.Generator
Estimator = Callable[["Case", int], tuple[np.ndarray, np.ndarray]]  # topics; estimate, low and high of each


@dataclass(frozen=True)
class Case:
    counts: Any
    x: np.ndarray
    clusters: np.ndarray | None = None

    def corpus(self) -> tt.Corpus:
        columns = {"x": self.x} | ({} if self.clusters is None else {"cluster": self.clusters})
        return tt.Corpus.from_counts(
            self.counts, [f"w{i}" for i in range(self.counts.shape[1])], metadata=columns
        )


def rows(bench: Bench) -> Iterator[Row]:
    warnings.simplefilter("ignore", tt.TopictorchWarning)
    corpus = bench.tokens.corpus()
    topics = tt.LDA(k=K).fit(corpus, "cpu").topic_word.double().numpy()
    topics /= topics.sum(1, keepdims=True)
    estimators: dict[str, Estimator] = {OURS: ours} | ({"topica STM": _topica} if bench.peers else {})
    for design, length in product(DESIGNS, (25, 100)):
        if bench.wants(case := f"{design}, {length} tokens"):
            for library, estimator in estimators.items():
                yield _planted(case, library, estimator, bench, topics, design, length)
    long = corpus.counts[row_lengths(corpus.counts) >= 50]
    for null in ("permuted", "only length differs", "assigned by cluster"):
        if bench.wants(case := f"no effect: {null}"):
            for library, estimator in estimators.items():
                yield _without_effect(case, library, estimator, bench, long, null)


def draw(
    topics: np.ndarray, design: str, length: int, affected: int, random: Random, n: int = DOCUMENTS
) -> Case:
    """The share of the `affected` topic is 0.1 + EFFECT * x, and the others divide the rest evenly."""
    k, clusters, shift = len(topics), None, 0.0
    if design == "two groups":
        x = np.arange(n) % 2.0
    elif design.startswith("unequal"):
        x = 1.0 * (np.arange(n) % 4 == 0)
    else:
        clusters = np.arange(n) % 100
        x, shift = random.random(100)[clusters], random.uniform(-0.04, 0.04, 100)[clusters]
    share = 0.1 + EFFECT * x + shift
    means = np.where(np.arange(k) == affected, share[:, None], (1 - share[:, None]) / (k - 1))
    shares = random.gamma(DESIGNS[design] * means) + 1e-300
    tokens = random.multinomial(length, shares / shares.sum(1, keepdims=True))
    documents = np.repeat(np.tile(np.arange(n), k), tokens.T.ravel())
    words = np.concatenate(
        [random.choice(len(p), size, p=p) for p, size in zip(topics, tokens.sum(0), strict=True)]
    )
    return Case(
        sparse.csr_matrix((np.ones_like(words), (documents, words)), (n, topics.shape[1])), x, clusters
    )


def cut(counts: Any, length: int, random: Random) -> Any:
    """Each document's random `length` tokens."""
    extracts, averaging = extracts_of(counts, length, random)
    return extracts[averaging.indptr[:-1]]


def as_texts(counts: Any) -> list[list[str]]:
    """Each word is spelt as its column's number."""
    return [np.repeat(row.indices, row.data).astype(str).tolist() for row in counts]


def ours(case: Case, seed: int) -> tuple[np.ndarray, np.ndarray]:
    corpus = case.corpus()
    model = tt.LDA(k=K, seed=seed).fit(corpus, "cpu")
    cluster = None if case.clusters is None else "cluster"
    table = tt.effects(model, corpus, "x", cluster, seed=seed, progress=False).table()
    return model.topic_word.numpy(), table[table["term"] == "x"][["estimate", "low", "high"]].to_numpy()


def _topica(case: Case, seed: int) -> tuple[np.ndarray, np.ndarray]:
    import topica

    x, model = case.x[:, None], topica.STM(K, seed=seed)
    model.fit(as_texts(case.counts), prevalence=x, progress=False)
    effects = topica.estimate_effect(model, x, cluster=case.clusters, nsims=25, seed=seed)
    topics = np.zeros((K, case.counts.shape[1]))
    topics[:, np.array(model.vocabulary, int)] = model.topic_word
    return topics, np.array([(each.coef[1], each.ci_low[1], each.ci_high[1]) for each in effects])


def _planted(
    case: str, library: str, estimator: Estimator, bench: Bench, topics: np.ndarray, design: str, length: int
) -> Row:
    began, ratios, covered, others = time.perf_counter(), [], [], []
    for repeat in range(bench.repeats):
        seed, affected = bench.seed + repeat, repeat % K
        found, estimates = estimator(
            draw(topics, design, length, affected, np.random.default_rng(seed)), seed
        )
        estimate, low, high = estimates[match_topics(topics, found).second.numpy()].T
        truth = np.where(np.arange(K) == affected, EFFECT, -EFFECT / (K - 1))
        covers = (low <= truth) & (truth <= high)
        ratios.append(estimate[affected] / EFFECT)
        covered.append(covers[affected])
        others.append(np.delete(covers, affected))
    quality = {
        "estimate / truth": np.mean(ratios),
        "covers": np.mean(covered),
        "other topics covered": np.mean(others),
    }
    return Row(case, library, (time.perf_counter() - began) / bench.repeats, quality)


def _without_effect(
    case: str, library: str, estimator: Estimator, bench: Bench, counts: Any, null: str
) -> Row:
    began, significant = time.perf_counter(), []
    for seed in range(bench.seed, bench.seed + bench.repeats):
        random = np.random.default_rng(seed)
        rows = np.sort(random.permutation(counts.shape[0])[:DOCUMENTS])
        short, x, clusters = cut(counts[rows], 25, random), random.permutation(len(rows)) % 2.0, None
        if null == "only length differs":
            treated = sparse.diags(x.astype(int), dtype=int)
            short = short - treated @ short + treated @ cut(counts[rows], 100, random)
        elif null == "assigned by cluster":  # neighbours in the file, which share a source or a time
            clusters = np.arange(len(rows)) * 20 // len(rows)
            x = (random.permutation(20) % 2.0)[clusters]
        _, low, high = estimator(Case(short, x, clusters), seed)[1].T
        significant.append((low > 0) | (high < 0))
    return Row(
        case, library, (time.perf_counter() - began) / bench.repeats, {"significant": np.mean(significant)}
    )
