"""A run's mean scores by group or period. They are estimated from its counts, and kept with the run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from topictorch.analysis import prevalence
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

    def by(self, groups: pl.Series, scores: pl.DataFrame, clusters: pl.Series, kind: str) -> pl.DataFrame:
        """As `prevalence.means_by`, but of adjusted scores. Only a new table needs torch."""
        if (key := self.key(groups, clusters)) not in self.tables:
            from topictorch.analysis.adjustment import Scorer, by_group

            used = groups.is_not_null() & scores.to_series().is_not_null()
            groups, clusters, (model, counts) = groups.filter(used), clusters.filter(used), self._loaded
            prevalence.check_size(groups.name, groups.n_unique(), scores.width)
            scorer = Scorer(counts if used.all() else counts[used.to_numpy()], model.seed)
            numbers = groups.rank("dense").to_numpy().astype(np.int64) - 1
            adjusted = scorer.adjusted(model, by_group(numbers), scores.filter(used).to_numpy())
            table = pl.from_numpy(adjusted.scores, orient="row")
            self.tables[key] = prevalence.means_by(groups, table, clusters, kind, adjusted.reliability)
        return self.tables[key]

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        assert self.model and self.counts
        return self.model(), self.counts()


def given(value: Any) -> Any:
    """With `partial`, a loader of what is in memory already. Unlike a lambda, it can be pickled."""
    return value
