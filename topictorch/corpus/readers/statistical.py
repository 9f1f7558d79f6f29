"""The files of SPSS, Stata and SAS, as those programs show them: with labels, dates and missing values."""

import re
import struct
import subprocess
import sys
import warnings
from collections import Counter
from contextlib import suppress
from datetime import datetime
from typing import Any

import polars as pl

from topictorch.corpus.columns import as_strings
from topictorch.corpus.inputs import require_memory, table_of
from topictorch.corpus.readers.files import File, Request, check_size, damaged_file

# Formats of SPSS and SAS that show only part of a date, which pyreadstat would leave as numbers.
_MORE_DATES = ["MOYR", "QYR", "WKYR", "MONYY", "YYMM", "YYMON", "YYQ", "YEAR", "WORDDATE", "E8601DA"]
_STATA_TIME = re.compile(r"%-?(?:t([cCdwmqh])|d)")
_MONTHS_IN = {"m": 1, "q": 3, "h": 6}
_BYTES_A_CELL = 32  # as a Python number in a list


def read_spss(file: File, request: Request) -> pl.DataFrame:
    if file.magic.startswith(b"$FL"):
        return _read_labelled(file, "read_sav", encoding=_named_encoding(file))
    return _read_labelled(file, "read_por")


def read_sas(file: File, request: Request) -> pl.DataFrame:
    reader = "read_xport" if file.magic.startswith(b"HEADER RECORD") else "read_sas7bdat"
    return _read_labelled(file, reader, encoding=_named_encoding(file))


def read_stata(file: File, request: Request) -> pl.DataFrame:
    with file.path.open("rb") as stream:
        is_unicode = re.search(rb"<release>(11[89]|12\d)", stream.read(31))
    if is_unicode:
        most = file.path.stat().st_size  # a damaged header may announce billions of rows
        table, meta = _pyreadstat(file, "read_dta", disable_datetime_conversion=True, row_limit=most)
    else:
        table, meta = _old_stata(file)
    formats = meta.original_variable_types
    columns = (_stata_time(column, formats.get(column.name) or "") for column in table)
    return pl.DataFrame([_as_displayed(column, meta) for column in columns])


def _read_labelled(file: File, reader: str, **options: Any) -> pl.DataFrame:
    """Unlike Stata's, these files may be packed, so the header is read first for their size."""
    _try_header(file, reader)
    _, meta = _pyreadstat(file, reader, metadataonly=True, **options)
    n_rows, is_zipped = meta.number_rows or 0, file.magic.startswith(b"$FL3")
    row_bytes = sum(meta.variable_storage_width.values()) if is_zipped else meta.number_columns
    check_size(file.name, n_rows * row_bytes, file.path.stat().st_size)
    require_memory(n_rows * meta.number_columns * _BYTES_A_CELL, f"Reading {file.name}")
    table, meta = _pyreadstat(file, reader, extra_date_formats=_MORE_DATES, **options)
    return pl.DataFrame([_as_displayed(column, meta) for column in table])


def _named_encoding(file: File) -> str | None:
    return file.named_encoding and file.encoding.removesuffix("-sig").replace("iso8859", "iso-8859")


def _pyreadstat(file: File, reader: str, **options: Any) -> tuple[pl.DataFrame, Any]:
    import pyreadstat

    try:
        with warnings.catch_warnings(action="ignore"):  # about repeated names, which it numbers
            return getattr(pyreadstat, reader)(file.path, output_format="polars", **options)
    except (
        *(pyreadstat.ReadstatError, pyreadstat.PyreadstatError, pl.exceptions.PolarsError),
        *(UnicodeError, OverflowError, IndexError, TypeError),
    ) as error:
        raise damaged_file(file, error) from None


def _try_header(file: File, reader: str) -> None:
    """In a process of its own, since some damage there crashes pyreadstat."""
    code = (
        f"import sys, pyreadstat; pyreadstat.{reader}(sys.argv[1], metadataonly=True, output_format='dict')"
    )
    trial = subprocess.run([sys.executable, "-P", "-c", code, file.path], capture_output=True)
    if trial.returncode not in (0, 1):
        raise damaged_file(file, ValueError("its list of variables is garbled"))


def _old_stata(file: File) -> tuple[pl.DataFrame, Any]:
    """Before Stata 14 a file names no encoding. pyreadstat fails on long strings that are not UTF-8."""
    import pandas as pd

    _, meta = _pyreadstat(file, "read_dta", metadataonly=True, encoding="iso-8859-1")
    try:
        with warnings.catch_warnings(action="ignore"):  # about Latin-1, which keeps every byte
            frame = pd.read_stata(
                file.path, compression=None, convert_dates=False, convert_categoricals=False
            )
    except (ValueError, struct.error, EOFError, KeyError, IndexError) as error:
        raise damaged_file(file, error) from None
    meta.variable_value_labels = {
        name: dict(zip(labels, _decoded(pl.Series(list(labels.values())), file), strict=True))
        for name, labels in meta.variable_value_labels.items()
    }
    return pl.DataFrame([_decoded(column, file) for column in table_of(frame)]), meta


def _decoded(column: pl.Series, file: File) -> pl.Series:
    """No library serves: chardet garbles the apostrophes of short labels, and ftfy is 250 times slower."""
    if column.dtype == pl.String:
        for encoding in [file.encoding] if file.named_encoding else ["utf-8", "cp1252"]:
            with suppress(UnicodeError):
                texts = [text and text.encode("latin-1").decode(encoding) for text in column]
                return pl.Series(column.name, texts, pl.String)
    return column


def _stata_time(column: pl.Series, display: str) -> pl.Series:
    """Stata counts from 1960, in the unit that the format names. Neither library knows every spelling."""
    found = _STATA_TIME.match(display)
    if found is None or column.dtype == pl.String:
        return column
    unit, start = (found[1] or "d").lower(), pl.lit(datetime(1960, 1, 1))
    count = pl.lit(column.cast(pl.Float64).floor().cast(pl.Int64, strict=False))
    if unit == "c":
        return pl.select((start + pl.duration(milliseconds=count)).alias(column.name)).to_series()
    count = pl.when(count.abs() < (700_000 if unit == "d" else 15_000)).then(count)  # within the calendar
    if unit == "d":
        day = (start + pl.duration(days=count)).dt.date()
    elif unit == "w":  # a year has 52, and the first begins with it
        day = pl.date(1960 + count // 52, 1, 1) + pl.duration(days=7 * (count % 52))
    else:
        months = count * _MONTHS_IN[unit]
        day = pl.date(1960 + months // 12, months % 12 + 1, 1)
    return pl.select(day.alias(column.name)).to_series()


def _as_displayed(column: pl.Series, meta: Any) -> pl.Series:
    """With its value labels. A code without a label stays itself, and codes that share one are told apart."""
    if column.dtype == pl.String:
        column = column.replace("", None)
    elif column.dtype.is_float() and ((column == column.round()) & (column.abs() <= 2**53)).all():
        column = column.cast(pl.Int64)  # SPSS and SAS have no integers
    elif column.dtype.is_float() and meta.readstat_variable_types.get(column.name) == "float":
        column = column.cast(pl.Float32)  # or 0.1 would show as 0.10000000149
    if not (labels := meta.variable_value_labels.get(column.name)):
        return column
    codes = column.drop_nulls().unique()
    used = {
        text: labels[code] for code, text in zip(codes, as_strings(codes), strict=True) if labels.get(code)
    }
    uses = Counter(used.values())
    names = {code: label if uses[label] == 1 else f"{label} ({code})" for code, label in used.items()}
    return as_strings(column).replace(names) if names else column
