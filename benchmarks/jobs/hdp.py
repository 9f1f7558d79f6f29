"""HDP at our defaults, against Gibbs sampling. Each finds its own number of topics, so --k is not read."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import topictorch as tt
from benchmarks import gibbs
from benchmarks.bench import OURS, Bench, Row

PEERS = ("tomotopy",)
INITIAL_TOPICS = 50  # a head start for tomotopy, whose default is 2


def rows(bench: Bench) -> Iterator[Row]:
    def judge(topic_word: Any) -> dict[str, float]:
        return {"topics": len(topic_word)} | bench.scorer.judge(topic_word)

    seconds, model = bench.fit(lambda: tt.HDP(seed=bench.seed))
    yield (ours := Row("HDP", OURS, seconds, judge(model.topic_word)))
    if "tomotopy" in bench.peers:
        import tomotopy

        peer = partial(tomotopy.HDPModel, initial_k=INITIAL_TOPICS, seed=bench.seed + 1)
        yield gibbs.row(bench, ours, peer, judge, f"{gibbs.LIBRARY} from {INITIAL_TOPICS} topics")
