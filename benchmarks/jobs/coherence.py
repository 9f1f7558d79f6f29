"""The four coherence measures of an LDA's top words, on the whole corpus."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import topictorch as tt
from benchmarks.bench import OURS, Bench, Row
from topictorch import metrics

Score = Callable[[list[list[str]], str], Any]  # topics and a measure, to one value per topic


def rows(bench: Bench) -> Iterator[Row]:
    peers = {peer: _SCORES[peer](bench) for peer in bench.peers}
    for k in bench.k:
        yield from _compare(bench, bench.lda(k).top_words(metrics.COHERENCE_WORDS), peers)


def _compare(bench: Bench, topics: list[list[str]], peers: dict[str, Score]) -> Iterator[Row]:
    def judge(ours: np.ndarray, values: np.ndarray) -> dict[str, float]:
        return {"mean": values.mean(), "largest gap from ours": np.abs(values - ours).max()}

    peer_rows: dict[str, list[Row]] = {peer: [] for peer in peers}
    for measure in metrics.MEASURES:
        if bench.wants(case := f"K={len(topics)}, {measure}"):
            score = partial(tt.coherence, topics, measure=measure, device=bench.device)
            seconds, scores = bench.time_ours(score, bench.tokens)
            values = scores.cpu().numpy()
            yield (ours := Row(case, OURS, seconds, judge(values, values)))
            for peer, peer_score in peers.items():
                row = bench.peer(ours, peer, partial(peer_score, topics, measure), partial(judge, values))
                peer_rows[peer].append(row)
                yield row

    score_all = partial(metrics.coherences, topics, device=bench.device)

    def all_four(case: str, seconds: float) -> Iterator[Row]:
        yield Row(case, OURS, seconds)
        for peer, each in peer_rows.items():
            if len(each) == len(metrics.MEASURES):
                yield Row(case, peer, sum(r.seconds for r in each), stopped=any(r.stopped for r in each))

    if bench.wants(case := f"K={len(topics)}, all four"):
        yield from all_four(case, bench.time_ours(score_all, bench.tokens)[0])
    # A run already has its Corpus. The peers' windows start from lists of words, so show that route too.
    if bench.wants(case := f"K={len(topics)}, all four, from lists of words"):
        seconds, _ = bench.time(lambda texts: score_all(tt.Corpus.from_tokens(texts)), bench.tokens.texts)
        yield from all_four(case, seconds)


def _topica(bench: Bench) -> Score:
    import topica

    texts = bench.tokens.texts()

    def score(topics: list[list[str]], measure: str) -> Any:
        values = topica.coherence(topics, texts, coherence_type=measure)
        n = len(topics[0])
        # Its u_mass is a sum over pairs, and adds 1 to each count.
        return values / (n * (n - 1) / 2) if measure == "u_mass" else values

    return score


def _gensim(bench: Bench) -> Score:
    from gensim import corpora, models

    texts = bench.tokens.texts()
    dictionary = corpora.Dictionary(texts)
    bags = [dictionary.doc2bow(text) for text in texts]

    def score(topics: list[list[str]], measure: str) -> Any:
        reference = {"corpus": bags} if measure == "u_mass" else {"texts": texts}
        model = models.CoherenceModel(
            topics=topics, dictionary=dictionary, coherence=measure, processes=bench.threads, **reference
        )
        return np.array(model.get_coherence_per_topic())

    return score


_SCORES = {"topica": _topica, "gensim": _gensim}
PEERS = tuple(_SCORES)
