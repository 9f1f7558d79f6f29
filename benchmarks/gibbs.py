"""tomotopy's Gibbs samplers, the peers of LDA and HDP."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.bench import Bench, Row

SWEEPS = 200
LIBRARY = f"tomotopy, {SWEEPS} sweeps"


def row(
    bench: Bench,
    ours: Row,
    make_model: Callable[[], Any],
    judge: Callable[[np.ndarray], dict[str, float]],
    library: str = LIBRARY,
) -> Row:
    """The seconds of the sweeps alone, without loading the documents. The topics in use are judged."""

    def load() -> Any:
        model = make_model()
        for document in bench.tokens.train.texts():
            model.add_doc(document)
        return model

    def train(model: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The training result may differ")  # with several workers
            # It can be stopped only when it calls back.
            model.train(SWEEPS, workers=bench.threads, callback=(lambda *_: None) if bench.patience else None)
        return model

    def judge_topics(model: Any) -> dict[str, float]:
        in_use = [k for k in range(model.k) if not hasattr(model, "is_live_topic") or model.is_live_topic(k)]
        topic_word = [model.get_topic_word_dist(topic) for topic in in_use]
        return judge(bench.tokens.align(topic_word, list(model.used_vocabs)))

    return bench.peer(ours, library, train, judge_topics, load)
