"""What a run leaves out under `report.excerpts=false`."""

from collections.abc import Collection, Mapping
from typing import Any

import polars as pl

_WORDS, _UNSPACED_LETTERS, _SHARE = 4, 12, 0.1
_PROSE = (
    rf"(\S+\s+){{{_WORDS - 1}}}\S|[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}\p{{Thai}}]{{{_UNSPACED_LETTERS}}}"
)


def text_columns(rows: pl.DataFrame, modelled: Collection[str], roles: Collection[str | None]) -> list[str]:
    """The columns that were modelled, and any others that people wrote in, such as further answers.

    A category repeats, however long its name. So a column is written in if many of its cells are
    sentences that occur once.
    """
    names = {*modelled, *(f"{name}_input" for name in modelled)}
    candidates = [column for column in rows if column.name not in ("id", "status", *roles)]
    return [column.name for column in candidates if column.name in names or _is_written_in(column)]


def _is_written_in(column: pl.Series) -> bool:
    if column.dtype == pl.List(pl.String):
        column = column.list.join(" ")
    if column.dtype not in (pl.String, pl.Categorical):
        return False
    cells = column.cast(pl.String).filter(column.cast(pl.String).str.len_bytes() > 0)
    return (cells.is_unique() & cells.str.contains(_PROSE)).sum() > _SHARE * len(cells)


def numbers_of(summary: Mapping[str, Any]) -> dict[str, Any]:
    """A corpus's summary without the parts that quote it."""
    quoting = ("examples", "boilerplate", "reading", "warnings")
    return {
        key: numbers_of(value) if isinstance(value, Mapping) else value
        for key, value in summary.items()
        if key not in quoting
    }
