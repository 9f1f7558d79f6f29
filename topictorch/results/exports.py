"""Tables as CSV, Parquet, xlsx, Stata and pandas. Text stays text in each."""

import io
import json
import re
import string
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
import polars.selectors as cs

from topictorch.errors import InputError, warn
from topictorch.storage.files import writing

if TYPE_CHECKING:
    import pandas as pd

# A spreadsheet evaluates a cell that begins with one of these signs, in either width.
_SIGNED = r"^\s*[-=+@－＝＋＠]"
# These can call or link to nothing: a bare sign, a number (-1,5e-3 or +49 30 1234) or a name (-dQw4_w-9).
_PLAIN = r"^\s*[-+@－＋＠](-*|[\d.,\x20]+([eE][-+]?\d+)?%?|[\w.]+|[\d_.-]*\pL[\w.@-]*)\s*$"
_MENTION = r"^\s*@\w[^(|!]*$"  # as a tweet or a list of accounts begins
_XLSX_ROWS, _XLSX_COLUMNS, _XLSX_CHARACTERS = 1_048_575, 16_384, 32_767
_EXACT_INTEGERS = 10**15  # Excel keeps 15 digits, and Stata's doubles little more
_STATA_NAME, _STATA_LABEL, _STATA_SHORT_TEXT = 32, 80, 244
_STATA_TYPES = r"str\d+|alias"  # reserved, beside the words that pandas lists


def write_csv(table: pl.DataFrame, path: Path, include_bom: bool = False, append: bool = False) -> list[str]:
    """An apostrophe goes before each cell that a spreadsheet would evaluate. Returns those cells' columns."""
    table = flat(table)
    changed = [text for text in table.select(cs.string()) if _is_formula(text).any()]
    table = table.with_columns(map(_as_text, changed))
    table.columns = _as_text(pl.Series(table.columns)).to_list()
    with writing(path), path.open("ab" if append else "wb") as file:
        table.write_csv(file, include_bom=include_bom, include_header=not append)
    return [text.name for text in changed]


def _is_formula(cells: pl.Series) -> pl.Series:
    harmless = _PLAIN if cells.name == "id" else f"{_PLAIN}|{_MENTION}"
    return (cells.str.contains(_SIGNED) & ~cells.str.contains(harmless)).fill_null(False)


def _as_text(cells: pl.Series) -> pl.Series:
    return ("'" + cells).zip_with(_is_formula(cells), cells).alias(cells.name)


def check_xlsx_size(rows: int, columns: int) -> None:
    if rows > _XLSX_ROWS or columns > _XLSX_COLUMNS:
        raise InputError(
            f"An Excel sheet holds {_XLSX_ROWS:,} rows and {_XLSX_COLUMNS:,} columns, and these scores "
            f"have {rows:,} and {columns:,}; use documents.parquet, or export=dta."
        )


class _Unclosing(io.BytesIO):
    """After a failure xlsxwriter leaves its zip open, and that writes here when it is collected."""

    def close(self) -> None:
        pass


def write_xlsx(sheets: Mapping[str, pl.DataFrame], path: Path) -> None:
    # xlsxwriter cleans up after no failure, so it gets a folder that we remove, and packs in memory.
    with writing(path), tempfile.TemporaryDirectory(dir=path.parent, ignore_cleanup_errors=True) as scratch:
        packed = _Unclosing()
        _pack_xlsx(sheets, packed, scratch)
        path.write_bytes(packed.getbuffer())


def _pack_xlsx(sheets: Mapping[str, pl.DataFrame], packed: io.BytesIO, scratch: str) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(packed, {"constant_memory": True, "use_zip64": True, "tmpdir": scratch}) as book:
        bold = book.add_format({"bold": True})
        for name, table in sheets.items():
            check_xlsx_size(*table.shape)
            table = _numbers_and_text(table)
            for column in table.select(cs.string()):
                if (column.str.len_chars() > _XLSX_CHARACTERS).any():
                    warn(
                        f"Excel's cells hold {_XLSX_CHARACTERS:,} characters, so {column.name} is cut short."
                    )
            sheet = book.add_worksheet(name)
            sheet.freeze_panes(1, 1)
            sheet.set_row(0, None, bold)
            for column_number, title in enumerate(table.columns):
                _write_cell(sheet, 0, column_number, title)
            for row_number, row in enumerate(table.iter_rows(), 1):
                for column_number, value in enumerate(row):
                    _write_cell(sheet, row_number, column_number, value)


def write_stata(table: pl.DataFrame, path: Path, labels: Mapping[str, str]) -> None:
    """Stata's names are narrow, so each column's own name, or its entry in `labels`, is its label."""
    from pandas.io.stata import StataParser

    table = _numbers_and_text(table).with_columns(cs.string().fill_null(""))
    names: dict[str, str] = {}
    reserved = StataParser().RESERVED_WORDS
    # Columns whose names need no change have first call on them.
    for column in sorted(table.columns, key=lambda name: not name.isidentifier()):
        base = "".join(c if c.isalpha() or c in string.digits else "_" for c in column)
        base = re.sub(r"[\x80-\xbf]", "_", base)  # pandas takes none of these, not even µ
        if not base[:1].isalpha() or base in reserved or re.fullmatch(_STATA_TYPES, base):
            base = f"_{base}"
        name, number = base[:_STATA_NAME], 1
        while name in names.values():
            number += 1
            name = f"{base[: _STATA_NAME - 5]}_{number}"
        names[column] = name
    texts = table.select(cs.string())
    to_pandas(table.rename(names)).to_stata(
        path,
        version=118,
        write_index=False,
        variable_labels={name: labels.get(column, column)[:_STATA_LABEL] for column, name in names.items()},
        convert_strl=[names[text.name] for text in texts if (text.str.len_bytes() > _STATA_SHORT_TEXT).any()],
    )


def to_pandas(table: pl.DataFrame) -> "pd.DataFrame":
    """polars' own conversion needs pyarrow, a large package that nothing else here does."""
    import pandas as pd

    def convert(column: pl.Series) -> Any:
        if column.dtype.is_integer() and column.has_nulls():
            return pd.array(column.to_list())  # numpy would round long integers to floats
        return column.to_list() if column.dtype.is_nested() else column.to_numpy(writable=True)

    return pd.DataFrame({column.name: convert(column) for column in table})


def flat(table: pl.DataFrame) -> pl.DataFrame:
    """With text in place of lists, records and the other types that only Parquet has."""

    def as_text(value: Any) -> str | None:
        return None if value is None else json.dumps(value, ensure_ascii=False, default=str)

    odd = table.select(cs.nested() | cs.binary() | cs.duration() | cs.object())
    table = table.with_columns(pl.Series(c.name, map(as_text, c.to_list()), pl.String) for c in odd)
    return table.with_columns((cs.categorical() | cs.enum() | cs.by_dtype(pl.Null)).cast(pl.String))


def _numbers_and_text(table: pl.DataFrame) -> pl.DataFrame:
    """Finite numbers and text only. Dates become ISO text, since Excel has none before 1900."""

    def convert(column: pl.Series) -> pl.Series:
        if column.dtype.is_float():
            return column.set(~column.is_finite().fill_null(True), None)
        if column.dtype.is_integer() or column.dtype == pl.Boolean:
            numbers = column.cast(pl.Float64)
            if not (numbers.abs() >= _EXACT_INTEGERS).any():
                return numbers
        return column.cast(pl.String)

    return pl.DataFrame([convert(column) for column in flat(table)])


def _write_cell(sheet: Any, row: int, column: int, value: Any) -> None:
    if isinstance(value, float):
        sheet.write_number(row, column, value)
    elif value:
        sheet.write_string(row, column, value[:_XLSX_CHARACTERS])
