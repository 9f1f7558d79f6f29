"""The time from counts to the effects of the column --by, and how much of them is left in short documents.

topica's is STM with that column as its covariate, then `estimate_effect` or its bootstrap. The cut cases
score a few random tokens of each document with the topics of the whole ones. Their figure is the slope of
the groups' deviations from the mean on those of the whole documents, so 1 is right.
"""

import warnings
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import polars as pl

import topictorch as tt
from benchmarks.bench import OURS, Bench, Row
from benchmarks.jobs.coverage import as_texts, cut
from topictorch.analysis.adjustment import Scorer, by_group
from topictorch.blocks import row_lengths
from topictorch.errors import InputError

PEERS = ("topica",)
USES_TOKENS = False
MANY_REFITS, BOOTSTRAPS = 200, 2


def rows(bench: Bench) -> Iterator[Row]:
    if bench.by is None:
        raise InputError("Name the table's column of groups with --by.")
    warnings.simplefilter("ignore", tt.TopictorchWarning)
    read = tt.read(bench.path, text=bench.text, cache=False)
    used = (row_lengths(read.row_counts) > 0) & read.rows[bench.by].is_not_null().to_numpy()
    counts, groups = (
        read.row_counts[used],
        np.unique(read.rows[bench.by].filter(used), return_inverse=True)[1],
    )
    columns = pl.DataFrame({"group": groups}).cast(pl.String)
    corpus = partial(tt.Corpus.from_counts, counts, read.vocabulary, metadata=columns)
    for k in bench.k:
        yield from _speed(bench, corpus, groups, k)
    for k, length in product(bench.k, (8, 25)):
        if bench.wants(case := f"cut to {length} tokens, K={k}"):
            yield from _cut_short(
                case, bench, tt.LDA(k=k, seed=bench.seed).fit(corpus()), counts, groups, length
            )


def _speed(bench: Bench, corpus: Any, groups: np.ndarray, k: int) -> Iterator[Row]:
    def ours(refits: int | None, documents: tt.Corpus) -> None:
        model = tt.LDA(k=k, seed=bench.seed).fit(documents, bench.device)
        tt.effects(model, documents, "C(group)", refits=refits, progress=False, threads=bench.threads)

    refits = {"topics as given": 0, "default refits": None, f"{MANY_REFITS} refits": MANY_REFITS}
    wanted = {f"{name}, K={k}": number for name, number in refits.items() if bench.wants(f"{name}, K={k}")}
    if wanted:
        ours(2, corpus())  # loads the kernels
    for case, number in wanted.items():
        yield (row := Row(case, OURS, bench.time(partial(ours, number), corpus)[0]))
        if bench.peers:
            yield _topica(bench, row, as_texts(corpus().counts), groups, k, bootstrap=number == MANY_REFITS)


def _topica(bench: Bench, ours: Row, texts: Any, groups: np.ndarray, k: int, bootstrap: bool) -> Row:
    import topica

    x, everything = np.eye(groups.max() + 1)[groups, 1:], np.arange(len(texts))

    def fit(picks: Any) -> Any:
        model = topica.STM(k, seed=bench.seed)
        model.fit([texts[i] for i in picks], prevalence=x[picks], num_threads=bench.threads, progress=False)
        return model

    if not bootstrap:
        return bench.peer(ours, "topica STM", lambda: topica.estimate_effect(fit(everything), x, nsims=25))
    few = partial(
        topica.standard_errors, fit(everything), texts, method="bootstrap", X=x, n_boot=BOOTSTRAPS, refit=fit
    )
    seconds = bench.time(few)[0] * MANY_REFITS / BOOTSTRAPS
    return Row(ours.case, f"topica's bootstrap, from the time of {BOOTSTRAPS}", seconds)


def _cut_short(
    case: str, bench: Bench, model: Any, counts: Any, groups: np.ndarray, length: int
) -> Iterator[Row]:
    def deviations(scores: np.ndarray) -> np.ndarray:
        means = np.eye(groups.max() + 1)[groups].T @ scores / np.bincount(groups)[:, None]
        return ((means - scores.mean(0)) * np.sqrt(np.bincount(groups))[:, None]).ravel()

    short, predict = cut(counts, length, np.random.default_rng(bench.seed)), by_group(groups)
    estimators = {
        OURS: lambda counts: Scorer(counts).scores(model, predict),
        "means of documents.csv": lambda counts: model.transform(counts).cpu().numpy(),
    }
    for name, scores in estimators.items():
        seconds, found = bench.time(partial(scores, short))
        whole = deviations(scores(counts))
        yield Row(case, name, seconds, {"slope": float(deviations(found) @ whole / (whole @ whole))})
