"""An input in parts, for scoring more rows than memory holds."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from topictorch.corpus.columns import ROW
from topictorch.corpus.corpus import Corpus, reading_of
from topictorch.corpus.inputs import CountMatrix
from topictorch.corpus.notes import Log
from topictorch.corpus.options import DataOptions
from topictorch.corpus.source import Reading, Source, opened
from topictorch.corpus.text.encoder import Encoder
from topictorch.corpus.tokens import offsets_of
from topictorch.errors import warn

# Fixed, so that the parts are the same on every machine.
PART_ROWS, PART_BYTES = 100_000, 64 * 2**20
_BYTES_A_COUNT = 8  # about what its word would take as text


@dataclass(frozen=True, eq=False)
class Part:
    """Consecutive rows, not yet tokenised. All the parts of an input have the same columns and types."""

    number: int  # from 0
    first_row: int  # how many rows the earlier parts have
    is_last: bool
    source: Source
    options: DataOptions

    @property
    def n_rows(self) -> int:
        return self.source.rows.height

    def corpus(self, encoder: Encoder) -> Corpus:
        """What `read(encoder=encoder)` gives for these rows, without warning again.

        Its `summary` and `notes` search for near-copies, which takes longer than all the rest.

        Where there are several parts, `groups` and `clusters` are as the input spells them, with NA and the
        like still in. `roles.labels_of(distinct, role, times)` cleans them as a whole read would: give it
        all parts' distinct values, in order of appearance and under the column's name, and their counts.
        """
        silent = Corpus.of(replace(self.source, log=Log()), self.options, encoder)
        return replace(silent, _log=self.source.log)


def read_parts(encoder: Encoder, path: Any = None, **options: Any) -> Iterator[Part]:
    """The rows that `read(path, encoder, **options)` gives without `sample`.

    All the input is gone through before the first part, so any error or warning comes then, and once.
    """
    given, settings, log, usual = reading_of(path, encoder.columns, options | {"sample": None})
    with opened(given, settings, log, usual) as reading:
        deque(reading.stream, 0)
        first_row, n_rows = 0, reading.stream.n_passed
        for number, table in enumerate(_tables(reading)):
            source = reading.source(table, is_all=table.height == n_rows)
            for sentence in log.warnings if number == 0 else ():
                warn(sentence)
            yield Part(number, first_row, first_row + table.height == n_rows, source, settings)
            first_row += table.height


def _tables(reading: Reading) -> Iterator[pl.DataFrame]:
    """Each has as many rows as the limits allow, and at least one."""
    waiting, sizes, n_rows, n_bytes = [], [], 0, 0
    for batch in reading.stream:
        waiting.append(reading.stream.joined([batch]))
        sizes.append(_sizes(waiting[-1], reading))
        n_rows, n_bytes = n_rows + batch.height, n_bytes + sizes[-1].sum()
        if n_rows > PART_ROWS or n_bytes > PART_BYTES:
            table, offsets, start = pl.concat(waiting, rechunk=False), offsets_of(np.concatenate(sizes)), 0
            while (end := _end_of_part(offsets, start)) < table.height:
                yield table[start:end]
                start = end
            waiting, sizes = [table[start:]], [np.diff(offsets[start:])]
            n_rows, n_bytes = table.height - start, sizes[0].sum()
    yield pl.concat(waiting, rechunk=False) if waiting else pl.DataFrame()


def _end_of_part(offsets: np.ndarray, start: int) -> int:
    by_bytes = int(offsets.searchsorted(offsets[start] + PART_BYTES, "right")) - 1
    return min(max(by_bytes, start + 1), start + PART_ROWS)


def _sizes(table: pl.DataFrame, reading: Reading) -> np.ndarray:
    """The bytes of each row's strings, in all its columns."""
    sizes = np.zeros(table.height, np.int64)
    for column in table:
        text = column.list.join(" ") if column.dtype == pl.List(pl.String) else column
        if text.dtype == pl.String:
            sizes += text.str.len_bytes().fill_null(0).to_numpy()
    if isinstance(content := reading.given.content, CountMatrix):
        sizes += _BYTES_A_COUNT * np.diff(content.counts.indptr)[table[ROW].to_numpy()]
    return sizes
