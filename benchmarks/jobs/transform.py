"""Scores of new documents from raw text, one and many, against peers that are given our topics."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from benchmarks.bench import OURS, Bench, Row
from benchmarks.twins import METHODS, twins

PEERS = ("scikit-learn", "tomotopy")
USES_TOKENS = False
MANY_CHARACTERS, MOST_DOCUMENTS = 3_000_000, 5000


def rows(bench: Bench) -> Iterator[Row]:
    corpus: Any = bench.corpus
    texts = corpus.texts.filter(corpus.row_counts.getnnz(axis=1) > 0).shuffle(seed=1).head(MOST_DOCUMENTS)
    many = texts.filter(texts.str.len_chars().cum_sum().shift(fill_value=0) < MANY_CHARACTERS).to_list()
    batches = {"one document": [sorted(many, key=len)[len(many) // 2]], f"{len(many):,} documents": many}
    for method, k in product(METHODS, bench.k):
        cases = {f"{method}, K={k}, {size}": batch for size, batch in batches.items()}
        if not bench.wants(*cases):
            continue
        model = bench.sample_model(method, k)
        peers = twins(bench, model)
        model.transform(many[:2])
        for case in filter(bench.wants, cases):
            seconds, scores = bench.time(partial(model.transform, cases[case]))
            judge = partial(_agreement, model, scores.cpu().numpy())
            yield (ours := Row(case, OURS, seconds, judge(scores.cpu().numpy())))
            for library, peer in peers.items():
                yield bench.peer(ours, library, partial(peer.of_texts, cases[case]), judge)


def _agreement(model: Any, ours: np.ndarray, theirs: np.ndarray) -> dict[str, float]:
    if model.scores == "shares":
        theirs = theirs / theirs.sum(1, keepdims=True).clip(min=1e-30)
    return {"cosine with ours": float((ours * theirs).sum() / np.linalg.norm(ours) / np.linalg.norm(theirs))}
