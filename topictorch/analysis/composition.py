"""Whether the mix of groups changes over time, so that a trend may only reflect who is writing."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl
from scipy.special import rel_entr

_LEAST_CHANGE = 0.25  # in a group's share of the documents
_LEAST_PART = 0.02  # of the documents, both in a stretch and outside it
_CHANCE = 0.01  # that a steady mix is reported
_MOST_STEPS, _MOST_GROUPS = 100, 50


@dataclass(frozen=True)
class Shift:
    group: str
    first: date  # the stretch's earliest and latest documents
    last: date
    inside: float  # the group's share of the documents in the stretch
    outside: float


def clearest_shift(design: pl.DataFrame, periods: pl.Series) -> Shift | None:
    """The stretch of periods in which a group's share differs most surely from its share at other times.

    It must differ by a quarter of the documents, and by more than chance: a likelihood-ratio test, corrected
    for all the stretches and groups tried. A cluster's documents of one date and group are one draw.
    """
    rows = design.select("date", "cluster", pl.col("group").cast(pl.String), period=periods).drop_nulls()
    n_periods = rows["period"].n_unique()
    if n_periods < 2:
        return None
    n_steps = min(n_periods, _MOST_STEPS)
    rows = rows.with_columns(step=(pl.col("period").rank("dense").cast(pl.Int64) - 1) * n_steps // n_periods)
    draws = rows.group_by("step", "date", "cluster", "group").len()
    step, size = draws["step"].to_numpy(), draws["len"].to_numpy().astype(np.float64)
    start, stop = np.triu_indices(n_steps + 1, 1)

    def split(weights: np.ndarray) -> np.ndarray:
        """Their sums inside and outside each stretch, (2, stretches)."""
        running = np.r_[0, np.bincount(step, weights, n_steps).cumsum()]
        inside = running[stop] - running[start]
        return np.array([inside, running[-1] - inside])

    sizes = rows["group"].value_counts().sort("count", "group", descending=[True, False])
    groups, documents = sizes["group"].head(_MOST_GROUPS), split(size)
    effective = documents**2 / split(size**2).clip(1)  # Kish's number of independent draws
    shares = np.array([split(size * (draws["group"] == g).to_numpy()) for g in groups]) / documents.clip(1)
    pooled = ((effective * shares).sum(1, keepdims=True) / effective.sum(0)).clip(1e-12, 1 - 1e-12)
    evidence = (effective * (rel_entr(shares, pooled) + rel_entr(1 - shares, 1 - pooled))).sum(1)
    evidence *= np.abs(shares[:, 0] - shares[:, 1]) >= _LEAST_CHANGE
    evidence *= documents.min(0) >= _LEAST_PART * len(rows)
    if evidence.max() < np.log(evidence.size / _CHANCE):
        return None
    # Two groups, or the two sides of a date, can tie: name the surplus, in the smaller part.
    is_best = evidence >= evidence.max() * (1 - 1e-9)
    group, stretch = min(
        np.argwhere(is_best).tolist(), key=lambda at: (documents[0, at[1]], -shares[at[0], 0, at[1]])
    )
    dates = rows.filter(pl.col("step").is_between(start[stretch], stop[stretch] - 1))["date"].sort()
    return Shift(groups[group], dates[0], dates[-1], *shares[group, :, stretch].tolist())
