"""A run's words, documents and measures once its topics are merged. The model and corpus are not needed."""

from dataclasses import replace

import numpy as np
import polars as pl

from topictorch.analysis.merging import Merging, membership
from topictorch.results.excerpts import TYPICAL
from topictorch.results.run_info import Measurements


def scores(by_topic: pl.DataFrame, merging: Merging) -> pl.DataFrame:
    return by_topic.select(sums(by_topic.columns, merging))


def sums(names: list[str], merging: Merging) -> list[pl.Expr]:
    """The columns of the topics that are shown, from those of the model's."""
    return [
        pl.sum_horizontal([names[topic] for topic in topics], ignore_nulls=False).alias(names[topics[0]])
        for topics in merging.members
    ]


def measurements(measured: Measurements, merging: Merging) -> Measurements:
    """A sum has no coherence, since that is counted on the texts. The model's overall measures stay."""
    by_topic = {
        name: [values[first] if not others else None for first, *others in merging.members]
        for name, values in measured.by_topic.items()
    }
    return replace(measured, by_topic=by_topic, sizes=merging.add_up(np.array(measured.sizes)).tolist())


def candidates(words: pl.DataFrame, sizes: list[float], merging: Merging) -> pl.DataFrame:
    """The members' words, which count by their topics' sizes."""
    parts = pl.Series(_parts(sizes, merging).sum(1)).cast(words["weight"].dtype).gather(words["topic"])
    return (
        _by_position(words.with_columns(pl.col("weight") * parts), merging)
        .group_by("pole", "topic", "word", maintain_order=True)
        .agg(pl.col("weight", "exclusivity").sum())
        .sort(
            pl.col("pole") == "negative",
            "topic",
            pl.when(pole="negative").then("weight").otherwise(-pl.col("weight")),
            maintain_order=True,
        )
        .with_columns(rank=pl.int_range(1, pl.len() + 1).over("pole", "topic"))
        .filter(pl.col("rank") <= words["rank"].max())
        .select(words.columns)
    )


def similarity(cosines: np.ndarray, words: pl.DataFrame, sizes: list[float], merging: Merging) -> np.ndarray:
    """A topic's length as a vector lies almost wholly in its heaviest words."""
    lengths = np.sqrt(np.bincount(words["topic"], words["weight"] ** 2, merging.k)).clip(1e-12)
    mixing = _parts(sizes, merging) * lengths[:, None]
    products = mixing.T @ cosines @ mixing
    norms = np.sqrt(products.diagonal()).clip(1e-30)
    return (products / norms / norms[:, None]).clip(max=1)


def typical(documents: pl.DataFrame, merged_scores: pl.DataFrame, merging: Merging) -> pl.DataFrame:
    """Of the members' typical documents, those with the highest sums."""
    found = _by_position(documents, merging).unique(
        ["topic", "pole", "row"], keep="first", maintain_order=True
    )
    sums = [float(f"{merged_scores[row, topic]:.4g}") for row, topic in found.select("row", "topic").rows()]
    ranked = found.with_columns(score=pl.Series(sums, dtype=pl.Float64)).sort(
        "topic", pl.col("pole") == "negative", -pl.col("score").abs(), maintain_order=True
    )
    return ranked.filter(pl.int_range(pl.len()).over("topic", "pole") < TYPICAL)


def _parts(sizes: list[float], merging: Merging) -> np.ndarray:
    """(K, shown): each member's part of its merged topic."""
    parts = membership(merging.k, merging.members) * np.array(sizes).clip(1e-12)[:, None]
    return parts / parts.sum(0)


def _by_position(table: pl.DataFrame, merging: Merging) -> pl.DataFrame:
    positions = pl.col("topic").replace_strict(merging.positions, default=None)
    return table.with_columns(positions).drop_nulls("topic")
