"""Scores of new documents from raw text, singly and together, against peers that are given our topics.

Each of our timings starts from a model just loaded, since a model remembers the spellings that it has met.
"""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import topictorch as tt
from benchmarks.bench import OURS, Bench, Row
from benchmarks.prepare import texts_of
from benchmarks.twins import METHODS, twins

PEERS = ("scikit-learn", "tomotopy")
USES_TOKENS = False
MANY_CHARACTERS, MOST_DOCUMENTS, SINGLE_DOCUMENTS = 3_000_000, 5000, 100

Calls = list[list[str]]  # the texts of each


def rows(bench: Bench) -> Iterator[Row]:
    has_words = bench.corpus.row_counts.getnnz(axis=1) > 0
    texts = texts_of(bench.corpus).filter(has_words).shuffle(seed=1).head(MOST_DOCUMENTS)
    many = texts.filter(texts.str.len_chars().cum_sum().shift(fill_value=0) < MANY_CHARACTERS).to_list()
    singles = [[text] for text in many[:SINGLE_DOCUMENTS]]
    ways = {f"{len(singles)} one at a time": singles, f"{len(many):,} at once": [many]}
    for method, k in product(METHODS, bench.k):
        cases = {case: calls for way, calls in ways.items() if bench.wants(case := f"{method}, K={k}, {way}")}
        if cases:
            with TemporaryDirectory() as folder:
                yield from _compare(bench, bench.sample_model(method, k), cases, Path(folder, "model"))


def _compare(bench: Bench, model: Any, cases: dict[str, Calls], saved: Path) -> Iterator[Row]:
    def transform(calls: Calls, loaded: Any) -> list[np.ndarray]:
        return [loaded.transform(texts).cpu().numpy() for texts in calls]

    def peer_transform(calls: Calls, peer: Any) -> list[np.ndarray]:
        return [peer.of_texts(texts) for texts in calls]

    model.save(saved)
    peers = twins(bench, model)
    for case, calls in cases.items():
        model.transform(calls[0])  # loads the kernels
        seconds, scores = bench.time(partial(transform, calls), partial(tt.load, saved, bench.device))
        judge = partial(_agreement, model, np.vstack(scores))
        yield (ours := Row(case, OURS, seconds, judge(scores)))
        for library, peer in peers.items():
            yield bench.peer(ours, library, partial(peer_transform, calls, peer), judge)


def _agreement(model: Any, ours: np.ndarray, scores: list[np.ndarray]) -> dict[str, float]:
    theirs = np.vstack(scores)
    if model.scores == "shares":
        theirs = theirs / theirs.sum(1, keepdims=True).clip(min=1e-30)
    return {"cosine with ours": float((ours * theirs).sum() / np.linalg.norm(ours) / np.linalg.norm(theirs))}
