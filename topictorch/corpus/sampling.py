"""A simple random sample of rows that arrive in batches: those whose numbers have the smallest hashes."""

import numpy as np
import polars as pl

from topictorch.corpus.columns import ROW
from topictorch.corpus.readers.batches import cell_bytes, compacted
from topictorch.corpus.text.hashing import GOLDEN


class Sample:
    """Holds little more than `size` rows at any time, in their order; or all, if `size` is None."""

    def __init__(self, size: int | None, seed: int) -> None:
        self.size, self._start = size, np.random.SeedSequence(seed).generate_state(1, np.uint64)
        self._batches: list[pl.DataFrame] = []
        self._bar: np.uint64 | None = None  # the largest hash that can still be in the sample
        self.n_rows, self.n_bytes = 0, 0.0  # that are held

    def add(self, batch: pl.DataFrame) -> None:
        self._hold(batch)
        if self.size is not None and self.n_rows > 1.25 * self.size:
            self._trim(self.size)

    def batches(self) -> list[pl.DataFrame]:
        if self.size is not None and self.n_rows > self.size:
            self._trim(self.size)
        return self._batches

    def _hold(self, batch: pl.DataFrame) -> None:
        if self._bar is not None and not (is_in := self._hashes(batch) <= self._bar).all():
            batch = compacted(batch.filter(is_in))
        if batch.height:
            self._batches.append(batch)
            self.n_rows += batch.height
            self.n_bytes += batch.estimated_size() + cell_bytes(batch)

    def _trim(self, size: int) -> None:
        waiting = self._batches[::-1]
        self._bar = np.partition(np.concatenate(list(map(self._hashes, waiting))), size - 1)[size - 1]
        self._batches, self.n_rows, self.n_bytes = [], 0, 0
        while waiting:
            self._hold(waiting.pop())

    def _hashes(self, batch: pl.DataFrame) -> np.ndarray:
        """SplitMix64 (Steele, Lea and Flood 2014), which never gives two rows the same hash."""
        state = self._start + batch[ROW].to_numpy().astype(np.uint64) * GOLDEN
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
        return state ^ (state >> np.uint64(31))
