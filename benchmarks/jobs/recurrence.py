"""Whether `tt.validate` tells true topics from surplus ones, and how long it takes.

Ten topics are planted in 2,000 documents: distinct ones, or those of an LDA of --corpus, which overlap as
real ones do. Each of --repeats draws new documents. A fit's true topics are those that pair best with the
planted ones, and the rest are surplus. The timed case validates an LDA of --corpus itself; topica's is its
`bootstrap_stability`, which makes the refits alone.
"""

import time
import warnings
from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy import sparse

import topictorch as tt
from benchmarks import planted
from benchmarks.bench import OURS, Bench, Row
from benchmarks.jobs.coverage import as_texts
from topictorch.methods.registry import method_named
from topictorch.metrics import match_topics
from topictorch.selection.matching import FRAGILE

PEERS = ("topica",)
K, DOCUMENTS, REFITS, BOOTSTRAPS = 10, 2000, 20, 2
# A document's tokens, and how many times the largest topic is the smallest.
DESIGNS = {
    "distinct": (60, 1),
    "overlapping": (100, 1),
    "overlapping, unequal": (100, 5),
    "overlapping, unequal, short": (30, 3),
}
FITS = (("lda", 10), ("lda", 13), ("lda", 20), ("nmf", 10), ("nmf", 13), ("hdp", None), ("fa", 13))


def rows(bench: Bench) -> Iterator[Row]:
    warnings.simplefilter("ignore", tt.TopictorchWarning)
    corpus = bench.tokens.corpus()
    overlapping = tt.LDA(k=K).fit(corpus, "cpu").topic_word.double().numpy()
    distinct = planted.draw(10, 2000, K, seed=bench.seed).topic_word
    for design, (method, k) in product(DESIGNS, FITS):
        if bench.wants(case := f"{design}: {method}" + f", K={k}" * bool(k)):
            yield _planted(case, bench, distinct if design == "distinct" else overlapping, design, method, k)
    for k in bench.k:
        if bench.wants(case := f"{REFITS} refits, K={k}"):
            yield from _speed(case, bench, corpus, k)


def draw(topics: np.ndarray, length: int, spread: float, seed: int, n: int = DOCUMENTS) -> tt.Corpus:
    random, (k, words) = np.random.default_rng(seed), topics.shape
    sizes = np.geomspace(spread, 1, k)
    tokens = random.multinomial(length, random.dirichlet(sizes / sizes.sum(), n))
    documents = np.repeat(np.tile(np.arange(n), k), tokens.T.ravel())
    drawn = [random.choice(words, size, p=p / p.sum()) for p, size in zip(topics, tokens.sum(0), strict=True)]
    counts = sparse.csr_matrix((np.ones_like(documents), (documents, np.concatenate(drawn))), (n, words))
    return tt.Corpus.from_counts(counts, [f"w{word}" for word in range(words)])


def _planted(case: str, bench: Bench, topics: np.ndarray, design: str, method: str, k: int | None) -> Row:
    began, found = time.process_time(), {"true": [], "surplus": []}
    for seed in range(bench.seed, bench.seed + bench.repeats):
        corpus = draw(topics, *DESIGNS[design], seed)
        model = method_named(method).build(k, seed).fit(corpus, bench.device)
        recurs = tt.validate(model, corpus, refits=REFITS, seed=seed, progress=False).topics()["recurs"]
        true = match_topics(topics, model.topic_word, model.scores == "signed").second.tolist()
        found["true"] += list(recurs[true])
        found["surplus"] += list(recurs.drop(true))
    shares = {kind: np.array(values) for kind, values in found.items() if values}
    quality = {f"{kind} recur": values.mean() for kind, values in shares.items()}
    quality |= {f"{kind} fragile": (values < FRAGILE).mean() for kind, values in shares.items()}
    return Row(case, OURS, (time.process_time() - began) / bench.repeats, quality)


def _speed(case: str, bench: Bench, corpus: tt.Corpus, k: int) -> Iterator[Row]:
    model = tt.LDA(k=k, seed=bench.seed).fit(corpus, bench.device)

    def ours(refits: int = REFITS) -> None:
        tt.validate(model, corpus, refits=refits, progress=False, threads=bench.threads)

    ours(1)  # loads the kernels
    yield (row := Row(case, OURS, bench.time(ours)[0]))
    if bench.peers:
        import topica

        texts, began = as_texts(corpus.counts), time.perf_counter()
        topica.bootstrap_stability(texts, k=k, n_boot=BOOTSTRAPS, seed=bench.seed)
        seconds = (time.perf_counter() - began) * REFITS / (BOOTSTRAPS + 1)  # it also fits the original
        yield Row(row.case, f"topica LDA, from {BOOTSTRAPS} refits", seconds)
