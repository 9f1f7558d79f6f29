"""A run's mean scores by group or period. They are estimated from its counts, and kept with the run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from topictorch.analysis import prevalence
from topictorch.analysis.merging import Merging
from topictorch.results import merged
from topictorch.storage.checksums import digest


@dataclass(frozen=True, eq=False)
class Means:
    """A run's copies share this, so no table is worked out twice."""

    # Each gives the model or the rows' counts, once they are needed. A private or older run has no counts.
    model: Callable[[], Any] | None = None
    counts: Callable[[], Any] | None = None
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)  # by `key`

    @staticmethod
    def key(groups: pl.Series, clusters: pl.Series) -> str:
        levels = prevalence.in_natural_order(groups.drop_nulls().unique()).cast(pl.String).to_list()
        ranks = (each.rank("dense").fill_null(0).to_numpy().astype(np.int64) for each in (groups, clusters))
        return digest(groups.name, levels, *ranks)[:32]

    def can_give(self, groups: pl.Series, clusters: pl.Series) -> bool:
        return self.counts is not None or self.key(groups, clusters) in self.tables

    def by(
        self, groups: pl.Series, scores: pl.DataFrame, clusters: pl.Series, kind: str, merging: Merging
    ) -> pl.DataFrame:
        """As `prevalence.means_by`, but of the adjusted and merged scores. Only a new table needs torch."""
        own, *summed = self.to_keep(groups, scores, clusters, kind, merging).values()
        if summed:
            return summed[0]
        return added_up(own, groups, scores, clusters, kind, merging) if merging else own

    def to_keep(
        self, groups: pl.Series, scores: pl.DataFrame, clusters: pl.Series, kind: str, merging: Merging
    ) -> dict[str, pl.DataFrame]:
        """By their keys: the table of the model's own topics, and that of any sums if it can be had."""
        wanted = {(key := self.key(groups, clusters)): Merging(merging.k)}
        wanted |= {digest(key, merging.members)[:32]: merging} if merging.sums else {}
        if self.counts is not None and (lacking := [key for key in wanted if key not in self.tables]):
            from topictorch.analysis.adjustment import Scorer, by_group

            used = groups.is_not_null() & scores.to_series().is_not_null()
            groups, clusters, (model, counts) = groups.filter(used), clusters.filter(used), self._loaded
            prevalence.check_size(groups.name, groups.n_unique(), scores.width)
            scorer = Scorer(counts if used.all() else counts[used.to_numpy()], model.seed)
            numbers = groups.rank("dense").to_numpy().astype(np.int64) - 1
            adjusted = scorer.adjusted(model, by_group(numbers), scores.filter(used).to_numpy())
            for key in lacking:
                table = pl.from_numpy(wanted[key].add_up(adjusted.scores), orient="row")
                self.tables[key] = prevalence.means_by(groups, table, clusters, kind, adjusted.reliability)
        return {key: self.tables[key] for key in wanted if key in self.tables}

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        assert self.model and self.counts
        return self.model(), self.counts()


def added_up(
    own: pl.DataFrame,
    groups: pl.Series,
    scores: pl.DataFrame,
    clusters: pl.Series,
    kind: str,
    merging: Merging,
) -> pl.DataFrame:
    """The merged table from that of the model's `own` topics, for a run that has no counts.

    Means add up exactly. The members' errors cancel as far as those of their plain scores do.
    """

    def margins(table: pl.DataFrame, k: int) -> np.ndarray:
        mean, low, high = table.select("mean", "low", "high").to_numpy().T
        return np.maximum(mean - low, high - mean).reshape(-1, k)  # one end may have been cut off

    mean = merging.add_up(own["mean"].to_numpy().reshape(-1, merging.k))
    margin = merging.add_up(margins(own, merging.k))
    if merging.sums:
        apart = margins(prevalence.means_by(groups, scores, clusters, "signed"), merging.k)
        together = prevalence.means_by(groups, merged.scores(scores, merging), clusters, "signed")
        margin *= (margins(together, len(merging.members)) + 1e-12) / (merging.add_up(apart) + 1e-12)
    low, high = np.clip([mean - margin, mean + margin], *prevalence.RANGES[kind])
    return own.filter(pl.col("topic").is_in(merging.numbers)).with_columns(
        pl.col("topic").rank("dense").cast(pl.Int64) - 1,
        *(
            pl.Series(name, values.ravel(), nan_to_null=True)
            for name, values in dict(mean=mean, low=low, high=high).items()
        ),
    )


def given(value: Any) -> Any:
    """With `partial`, a loader of what is in memory already. Unlike a lambda, it can be pickled."""
    return value
