"""Topics' words, ranked from frequent to distinctive, and how alike the topics are."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

CANDIDATES = 200  # of a topic's heaviest words; the most distinctive of all its words would be rare noise
SLIDER_STEPS = 10


def candidates(
    topic_word: np.ndarray, heaviest: Mapping[str, np.ndarray], vocabulary: Sequence[str], sizes: np.ndarray
) -> pl.DataFrame:
    """The columns pole, topic, rank, word, weight and exclusivity, from each pole's `heaviest` ids (K, n).

    Exclusivity is the part of a word's weight that falls to the topic, when topics count by their size.
    """
    mass = np.abs(topic_word)
    mass *= ((sizes + 1e-9) / np.maximum(mass.sum(1), 1e-30))[:, None].astype(mass.dtype)
    totals, words = np.maximum(mass.sum(0), 1e-30), pl.Series(vocabulary, dtype=pl.String)
    tables = []
    for pole, ids in heaviest.items():
        topic, rank = (index.ravel() for index in np.indices(ids.shape))
        word = ids.ravel()
        table = {
            "pole": pole,
            "topic": topic,
            "rank": rank + 1,
            "word": words.gather(word),
            "weight": topic_word[topic, word],
            "exclusivity": mass[topic, word] / totals[word],
        }
        tables.append(pl.DataFrame(table))
    # In a small vocabulary, the negative pole's list would run on into the positive words.
    return pl.concat(tables).filter((pl.col("pole") == "positive") | (pl.col("weight") < 0))


def rankings(weight: np.ndarray, exclusivity: np.ndarray, n: int) -> list[list[int]]:
    """The positions of one pole's `n` most relevant words, at each step from frequent to distinctive.

    This is the relevance of Sievert and Shirley (2014): within a topic, exclusivity is proportional to lift.
    `weight` has the sign of its pole taken off.
    """
    logs = np.log(np.maximum([weight, np.where(weight > 0, exclusivity, 0)], 1e-30, dtype=np.float64))
    lean = np.linspace(0, 1, SLIDER_STEPS + 1)[:, None]
    relevance = (1 - lean) * logs[0] + lean * logs[1]
    return np.argsort(-relevance, axis=1, kind="stable")[:, :n].tolist()
