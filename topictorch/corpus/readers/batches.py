"""A table that arrives in batches, whose columns and types are known once the last has come."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import polars as pl

from topictorch.corpus.columns import as_strings, unique_names
from topictorch.errors import InputError

# Each row's file. Its own name must differ from those of all the other columns.
ORIGIN = "\0origin"
KEPT_BYTES = 64 * 2**20  # a table of this size is read only once

_WORDS = pl.List(pl.String)


class Batches:
    """Can be gone through again and again, with only one batch in memory."""

    def __init__(self, read: Callable[[], Iterable[pl.DataFrame]]) -> None:
        self._read = read
        self._types: dict[str, set[pl.DataType]] = {}
        self._kept: list[pl.DataFrame] | None = None
        self.height: int | None = None  # known after one pass

    def __iter__(self) -> Iterator[pl.DataFrame]:
        if self._kept is not None:
            yield from self._kept
            return
        kept, size, height = list[pl.DataFrame](), 0.0, 0
        for batch in self._read():
            for name, dtype in batch.schema.items():
                self._types.setdefault(name, set()).add(dtype)
            size, height = size + batch.estimated_size() + cell_bytes(batch), height + batch.height
            kept.append(batch)
            if size > KEPT_BYTES:
                kept.clear()
            if self.height is not None and height > self.height:
                break
            yield batch
        if self.height not in (None, height):
            raise InputError("The data changed while it was being read; try again when it is complete.")
        self.height, self._kept = height, kept if size <= KEPT_BYTES else None

    def conformed(self, batch: pl.DataFrame, extra: Sequence[str] = ()) -> pl.DataFrame:
        """With all the table's columns, and these `extra` ones of its own. Mixed types become text."""
        columns = []
        for name in sorted(self._types, key=lambda name: name == ORIGIN):
            types = self._types[name] - {pl.Null()} or {pl.Null()}
            dtype = next(iter(types)) if len(types) == 1 else pl.String()
            column = batch.get_column(name, default=None)
            if column is None or column.dtype == pl.Null:
                column = pl.Series(name, dtype=dtype).clear(batch.height)
            elif column.dtype != dtype:
                column = column.list.join("\n") if column.dtype == _WORDS else as_strings(column)
            columns.append(column.alias(origin_name(list(self._types))) if name == ORIGIN else column)
        return pl.DataFrame([*columns, *(batch[name] for name in extra)])

    def joined(self, batches: Iterable[pl.DataFrame], extra: Sequence[str] = ()) -> pl.DataFrame:
        tables = [self.conformed(batch, extra) for batch in batches]
        return pl.concat(tables, rechunk=False) if tables else pl.DataFrame()


def origin_name(names: Sequence[str]) -> str:
    return unique_names([*names, "file"])[-1]


def cell_bytes(rows: pl.DataFrame) -> int:
    """What `estimated_size` leaves out: 16 bytes for each cell of text. In a survey that is most of all."""
    return 16 * rows.height * rows.dtypes.count(pl.String())


def compacted(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows that polars takes from a batch still point into its strings, and would keep them all alive."""
    nested = pl.DataFrame(
        [column for column in rows if column.dtype.is_nested() or column.dtype == pl.Binary]
    )
    if nested.width:  # Arrow's oldest layout has no pointers
        rows = rows.with_columns(
            pl.read_ipc(nested.write_ipc(None, compat_level=pl.CompatLevel.oldest()).getvalue())
        )
    return rows.with_columns(column + "" for column in rows if column.dtype == pl.String)
