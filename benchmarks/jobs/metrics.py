"""Completion perplexity, diversity and topic matching of an LDA. Peers are given the same topics."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from benchmarks.bench import OURS, Bench, Row
from benchmarks.twins import twins
from topictorch import metrics

PEERS = ("scikit-learn", "tomotopy", "topica")


def rows(bench: Bench) -> Iterator[Row]:
    measures = {"perplexity": _perplexity, "diversity": _diversity, "matching": _matching}
    for k in bench.k:
        cases = {case: rows_of for name, rows_of in measures.items() if bench.wants(case := f"K={k}, {name}")}
        model = bench.lda(k) if cases else None
        for case, rows_of in cases.items():
            yield from rows_of(bench, case, model)


def _perplexity(bench: Bench, case: str, model: Any) -> Iterator[Row]:
    """From the held-out counts. Each peer infers from the same half, and numpy scores the other."""
    heldout, word_topic = bench.tokens.heldout, np.ascontiguousarray(model.topic_word.T.cpu().numpy())

    def complete(peer: Any) -> float:
        seen, rest = metrics.split_tokens(heldout.counts, seed=0)
        shares = peer.of_counts(seen.astype(np.float32)).astype(np.float32)
        words = (rest.indices[start:stop] for start, stop in pairwise(rest.indptr))
        chances = np.concatenate([word_topic[ids] @ share for ids, share in zip(words, shares, strict=True)])
        mixed = chances * (1 - metrics.UNIFORM_SHARE) + metrics.UNIFORM_SHARE / len(word_topic)
        return float(np.exp(-np.average(np.log(mixed), weights=rest.data)))

    seconds, value = bench.time_ours(model.heldout, heldout)
    yield (ours := Row(case, OURS, seconds, {"perplexity": value}))
    for library, peer in twins(bench, model).items():
        yield bench.peer(ours, library, partial(complete, peer), lambda value: {"perplexity": value})


def _diversity(bench: Bench, case: str, model: Any) -> Iterator[Row]:
    topics = model.top_words(metrics.DIVERSITY_WORDS)
    seconds, value = bench.time(partial(metrics.diversity, topics))
    yield (ours := Row(case, OURS, seconds, {"diversity": value}))
    if "topica" in bench.peers:
        from topica import topic_diversity

        yield bench.peer(ours, "topica", partial(topic_diversity, topics), lambda value: {"diversity": value})


def _matching(bench: Bench, case: str, model: Any) -> Iterator[Row]:
    """With a shuffled, noisy copy of the topics."""
    random, first = np.random.default_rng(0), np.ascontiguousarray(model.topic_word.cpu().numpy())
    order = random.permutation(len(first))
    second = first[order] * random.standard_gamma(4, first.shape, np.float32)
    second /= second.sum(1, keepdims=True)

    def judge(pairs: Any) -> dict[str, float]:
        return {"pairs right": sum(int(order[pair[1]] == pair[0]) for pair in pairs) / len(order)}

    tensors = (model.topic_word.new_tensor(topics) for topics in (first, second))
    match = partial(metrics.match_topics, *tensors)
    match()
    seconds, found = bench.time(match)
    yield (ours := Row(case, OURS, seconds, judge(zip(found.first, found.second, strict=True))))
    if "topica" in bench.peers:
        from topica import align_topics

        yield bench.peer(ours, "topica", partial(align_topics, first, second), judge)
