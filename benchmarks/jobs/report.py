"""From a fitted LDA and its corpus to an HTML page, against pyLDAvis.

Ours also scores the documents, counts coherence, quotes typical documents and draws trends and, by default,
a t-SNE map. pyLDAvis is handed the scores, and shows only the topics and their words.
"""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import topictorch as tt
from benchmarks.bench import OURS, WARM_UP_DOCUMENTS, Bench, Row, beside

PEERS = ("pyLDAvis",)
USES_TOKENS = False
VARIANTS: dict[str, dict[str, int]] = {"whole": {}, "no map": {"map_documents": 0}}


def rows(bench: Bench) -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        for k in bench.k:
            cases = {case: each for name, each in VARIANTS.items() if bench.wants(case := f"K={k}, {name}")}
            if cases:
                yield from _compare(bench, bench.sample_model("lda", k), cases, Path(folder, "page.html"))


def _compare(bench: Bench, model: Any, cases: dict[str, dict[str, int]], page: Path) -> Iterator[Row]:
    def write(corpus: Any, **options: int) -> None:
        page.write_text(tt.Run.of(model, corpus, **options).html(), encoding="utf-8")

    def size(_: None) -> dict[str, float]:
        return {"MB": page.stat().st_size / 1e6}

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tt.TopictorchWarning)
        write(bench.corpus.subset(np.arange(len(bench.corpus.rows)) < WARM_UP_DOCUMENTS), map_documents=100)
    ours = []
    for case in cases:
        # A copy of the corpus has yet to find its notes, its near-copies and its reference for coherence.
        seconds, _ = bench.time(partial(write, **cases[case]), partial(replace, bench.corpus))
        ours.append(Row(case, OURS, seconds, size(None)))
    peer = bench.peer(ours[0], "pyLDAvis", _pyldavis(bench, model, page), size) if bench.peers else None
    yield from beside(ours, peer)


def _pyldavis(bench: Bench, model: Any, page: Path) -> Any:
    import pyLDAvis

    counts = bench.corpus.counts[bench.corpus.counts.getnnz(axis=1) > 0]
    topics, shares = (tensor.cpu().double().numpy() for tensor in (model.topic_word, model.transform(counts)))
    lengths, frequencies = (np.asarray(counts.sum(axis)).ravel() for axis in (1, 0))

    def write() -> None:
        # Its worker processes cost more than they save.
        prepared = pyLDAvis.prepare(topics, shares, lengths, model.vocabulary, frequencies, n_jobs=1)
        pyLDAvis.save_html(prepared, str(page))

    return write
