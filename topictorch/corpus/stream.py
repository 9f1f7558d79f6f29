"""An input's rows, batch by batch: numbered, filtered by `data.where`, and with their dates read."""

from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from functools import partial

import polars as pl

from topictorch.corpus.columns import ROW, UNREAD, as_strings, find_column, find_columns, folded, listing
from topictorch.corpus.notes import Log, counted, excerpt
from topictorch.corpus.options import DataOptions
from topictorch.corpus.readers.batches import Batches, compacted
from topictorch.corpus.readers.dates import DateColumn, DateReader, evident_dates
from topictorch.corpus.where import Cells, Where
from topictorch.errors import InputError

_HEAD_ROWS = 200
_DISTINCT, _PREFIX = 1000, 20  # values and their characters: enough to tell a column of countries or numbers


class _UndecidedError(Exception):
    """Whether a batch's rows pass depends on later ones."""


class Stream:
    """The first pass learns what only all the rows together can tell, so no result depends on batches."""

    def __init__(
        self,
        batches: Batches,
        options: DataOptions,
        log: Log,
        date_names: Sequence[str],
        check: Callable[[pl.DataFrame], object] | None = None,
    ) -> None:
        """`date_names` are those that the column of dates may have, in order of preference.

        `check` is shown the first rows at once. It is given only where they have all the columns.
        """
        self._check = check
        self.batches, self.options, self.log, self._date_names = batches, options, log, date_names
        self._where = Where(options.where) if options.where else None
        self._dates: dict[str, DateColumn] = {}
        self._date_readers: dict[str, DateReader | None] = {}
        self._distinct: dict[str, pl.Series] = {}
        self._head: list[pl.DataFrame] = []
        self._is_known = False
        self.n_passed = 0

    def __iter__(self) -> Iterator[pl.DataFrame]:
        """The rows that pass, each with its number in the input. `joined` gives them their final columns."""
        self.n_passed = 0
        undecided_from = 0 if self._is_known else None
        if not self._is_known:
            for start, batch in self._numbered():
                self._learn(batch, start)
                if undecided_from is None:
                    try:
                        yield self._passing(batch)
                    except _UndecidedError:
                        undecided_from = start
            self._is_known = True
        if undecided_from is not None:
            yield from (self._passing(batch) for start, batch in self._numbered() if start >= undecided_from)
        if self._where and self.batches.height:
            condition, n_rows = excerpt(self._where.text, 200), counted(self.batches.height, "row")
            unseen = " or ".join(self._where.unseen()[:5])
            if not self.n_passed:
                advice = f"no row has {unseen}" if unseen else "check its values"
                raise InputError(f"None of the {n_rows} passes data.where={condition}; {advice}.")
            if unseen:
                self.log.warn(f"No row has {unseen}; check the spelling in data.where.")
            self.log.note(
                f"Kept the {self.n_passed:,} of {n_rows} where {' '.join(self._where.text.split())}."
            )

    def joined(self, batches: Sequence[pl.DataFrame]) -> pl.DataFrame:
        return self.batches.joined(batches, [ROW])

    def head(self) -> pl.DataFrame:
        """The input's first rows, whether or not they pass."""
        return self.joined(self._head).drop(ROW, UNREAD, strict=False)

    def dates(self, column: pl.Series) -> pl.Series | None:
        """Of some rows of this column. None if it is blank in all the input."""
        name = column.name
        if name not in self._dates:
            return None
        if column.dtype in (pl.Date, pl.Datetime):
            return column.dt.date()
        if name not in self._date_readers:
            order, origin = self.options.date_order, self.options.date_origin
            self._date_readers[name] = self._dates[name].reader(order, self.log, origin)
        reader = self._date_readers[name]
        return None if reader is None else reader(column)

    def _numbered(self) -> Iterator[tuple[int, pl.DataFrame]]:
        start = 0
        for batch in self.batches:
            numbers = pl.int_range(start, start + batch.height, eager=True).alias(ROW)
            yield start, pl.DataFrame([*batch, numbers])
            start += batch.height

    def _learn(self, batch: pl.DataFrame, start: int) -> None:
        if start < _HEAD_ROWS:
            self._head.append(batch.head(_HEAD_ROWS - start))
            if self._check and batch.height:
                self._check(self.head())
        wanted = set(map(folded, [*self._date_names, *(self._where.may_be_dates if self._where else ())]))
        asked = set(map(folded, self._where.needs_distinct if self._where else ()))
        for column in batch:
            is_wanted = folded(column.name) in wanted or (
                self._where and column.dtype in (pl.Date, pl.Datetime)
            )
            if is_wanted and column.count():
                self._dates.setdefault(column.name, DateColumn(column.name)).add(column, start)
            if folded(column.name) in asked:
                values = as_strings(column).str.strip_chars().str.head(_PREFIX).drop_nulls()
                values = pl.concat([self._distinct.get(column.name, values.clear()), values])
                self._distinct[column.name] = values.unique(maintain_order=True).head(_DISTINCT) + ""

    def _passing(self, batch: pl.DataFrame) -> pl.DataFrame:
        if self._where and batch.height:
            mask = self._where.mask(
                batch, partial(self._cells, self.joined([batch]) if self._is_known else batch)
            )
            batch = batch if mask.all() else compacted(batch.filter(mask))
        self.n_passed += batch.height
        return batch

    def _cells(self, batch: pl.DataFrame, name: str) -> Cells:
        columns = [column for column in batch.columns if column not in (ROW, UNREAD)]
        if (found := find_column(columns, name)) is None:
            if not (self._is_known or self._check):
                raise _UndecidedError
            near = get_close_matches(name, columns, n=1, cutoff=0.7)
            hint = (
                f"did you mean {near[0]}?" if near else f"if it is a value, write it in quotes, as '{name}'."
            )
            known = f", only {listing(columns)}" if columns else ""
            raise InputError(f"data.where names {name}, but the data has no such column{known}; {hint}")
        column = batch[found]

        def dates() -> pl.Series:
            days = self.dates(column) if self._is_known else evident_dates(column)
            if days is None and not self._is_known:
                raise _UndecidedError
            return pl.Series(dtype=pl.Date).clear(len(column)) if days is None else days

        def distinct() -> pl.Series:
            if not self._is_known and len(self._distinct[found]) < _DISTINCT:
                raise _UndecidedError
            return self._distinct[found]

        has_role = find_columns(columns, [[each] for each in self._date_names]) == [found]
        return Cells(column, has_role or column.dtype in (pl.Date, pl.Datetime), dates, distinct)
