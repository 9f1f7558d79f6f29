"""Raw text to a pruned matrix of counts, with and without key phrases."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import topictorch as tt
from benchmarks.bench import OURS, Bench, Row
from benchmarks.prepare import texts_of

PEERS = ("scikit-learn",)
USES_TOKENS = False


def rows(bench: Bench) -> Iterator[Row]:
    """Both sides start from a Python list of strings, and use the same stop words and pruning."""
    corpus: Any = bench.corpus
    texts = texts_of(corpus).to_list()
    peer = None
    if bench.peers:
        from sklearn.feature_extraction.text import CountVectorizer

        vectorizer = CountVectorizer(
            stop_words=list(corpus.encoder.rules.stop_words),
            min_df=corpus.summary["min_df"],
            max_df=float(corpus.summary["max_df"]),
            max_features=corpus.options.max_words,
        )
        peer = bench.time(partial(vectorizer.fit_transform, texts))
    for case, phrases in (("words", False), ("words and RAKE phrases", True)):
        seconds, ours = bench.time(
            partial(tt.Corpus.from_texts, texts, stem=False, min_df=None, phrases=phrases)
        )
        yield Row(case, OURS, seconds, _size(ours.counts))
        if peer:
            yield Row(case, "scikit-learn, CountVectorizer of words", peer[0], _size(peer[1]))


def _size(counts: Any) -> dict[str, float]:
    return {"terms": counts.shape[1], "tokens": counts.sum()}
