"""A study's tables of scores, a measure in them as a curve over K, and the K that a curve prefers."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl

_RUN: dict[str, Any] = {"fold": pl.Int64, "seed": pl.Int64}
WHOLE = "all documents"  # in the name of a fit that holds no fold out
SCORES: dict[str, Any] = {
    "method": pl.String,
    "k": pl.Int64,
    **_RUN,
    "measure": pl.String,
    "value": pl.Float64,
}
# Further columns of scores in a study of priors. They are text, since LDA's own alpha is "auto".
PRIORS: dict[str, Any] = {"alpha": pl.String, "eta": pl.String}
SPECTRA: dict[str, Any] = {"method": pl.String, **_RUN, "rank": pl.Int64, "value": pl.Float64}
CHOICES: dict[str, Any] = {"method": pl.String, "measure": pl.String, "entry": pl.String, "k": pl.Int64}


@dataclass(frozen=True, eq=False)
class Curve:
    k: list[int]
    values: np.ndarray  # (runs, K); a run is one fold with one seed

    @classmethod
    def of(cls, scores: pl.DataFrame, runs: int, over: str = "k") -> "Curve | None":
        """From one method's rows for one measure. A K that any of the `runs` lacks is left out."""
        whole = scores.filter(pl.len().over(over) == runs).sort("fold", "seed", over)
        if whole.is_empty():
            return None
        return cls(whole[over].unique().sort().to_list(), whole["value"].to_numpy().reshape(runs, -1))

    @cached_property
    def mean(self) -> np.ndarray:
        return self.values.mean(0)

    @cached_property
    def error(self) -> np.ndarray:
        """The standard error, once each run's own level is taken out: some folds are harder at every K."""
        runs = len(self.values)
        if runs == 1:
            return np.zeros(len(self.k))
        return (self.values - self.values.mean(1, keepdims=True)).std(0, ddof=1) / np.sqrt(runs)

    def at(self, k: list[int]) -> "Curve":
        return Curve(k, self.values[:, [self.k.index(each) for each in k]])


@dataclass(frozen=True)
class Choice:
    entry: str  # as in the paper's table: 50, 20-50, small or large, with * where unclear
    k: int
    high: int  # the end of the stretch of good K that starts at `k`


def choose(k: list[int], mean: np.ndarray, error: np.ndarray) -> Choice:
    """The first stretch of K within one standard error of the best. Higher is better."""
    best = int(np.argmax(mean))
    good = mean >= mean[best] - error[best] - 1e-12 * abs(mean[best])
    stretches = [list(run) for is_good, run in groupby(range(len(k)), good.__getitem__) if is_good]
    first = stretches[0]
    peak = max(first, key=mean.__getitem__)
    low, high = k[first[0]], k[first[-1]]
    if len(k) == 1:
        return Choice(str(low), low, high)
    entry = "small" if peak == 0 else "large" if peak == len(k) - 1 else span(low, high)
    return Choice(entry + "*" * (len(stretches) > 1 or int(good.sum()) > len(k) / 2), low, high)


def span(low: int, high: int) -> str:
    return str(low) if low == high else f"{low}-{high}"
