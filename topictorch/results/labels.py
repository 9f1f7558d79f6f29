"""labels.csv: the file in which users name, merge and hide their topics."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from unicodedata import normalize

import chardet
import polars as pl

from topictorch.corpus.columns import find_column, folded
from topictorch.corpus.readers.delimited import read_columns
from topictorch.corpus.readers.files import File
from topictorch.errors import InputError, warn
from topictorch.results.exports import write_csv
from topictorch.results.run import RunData
from topictorch.settings import near_spelling

RunT = TypeVar("RunT", bound=RunData)

NAME = "labels.csv"
# Those in which Excel saves a plain CSV file.
_CODE_PAGES = (*(f"cp{page}" for page in (*range(1250, 1258), 874, 932, 949)), "gb18030", "big5", "mac-roman")
_TELLING_CELLS = 5
_COLUMNS, _FOR_READING = ("topic", "label", "merge", "hide"), ("words", "negative_words")
_YES, _NO = ("x", "yes", "y", "true", "1", "1.0", "hide"), ("", "no", "n", "false", "0", "0.0")


@dataclass(frozen=True)
class Labels:
    labels: dict[int, str]
    merge: dict[str, list[int]]
    hide: list[int]


def write(run: RunData, path: Path) -> None:
    table = run.topic_table.select(
        "topic",
        "label",
        pl.col("^.*words$"),
        merge=pl.col("topic").replace_strict(run.merge, default=None, return_dtype=pl.String),
        hide=pl.when(pl.col("topic").is_in(run.hide)).then(pl.lit("x")),
    )
    # Without the mark, Excel opens the file in the system's code page, and saves it in that too.
    write_csv(table, path, include_bom=True)


def applied(path: Path, run: RunT) -> RunT:
    """The run with all that the file says."""
    said = read(path, run.k)
    try:
        return run.with_labels(said.labels).with_topics(said.merge, said.hide)
    except InputError as error:
        raise InputError(f"In {path}: {error}") from None


def read(path: Path, k: int) -> Labels:
    """However a spreadsheet saved the file. Rows may be sorted, removed or left blank."""
    cells: dict[str, dict[int, str]] = {column: {} for column in _COLUMNS[1:]}
    for number, *row in _rows(path) if path.exists() else []:
        for column, cell in zip(cells, row, strict=True):
            if not cell:
                continue
            if not (number.removesuffix(".0").isdecimal() and (topic := int(float(number))) < k):
                raise InputError(f"{path} gives {cell!r} to topic {number!r}; topics run from 0 to {k - 1}.")
            # The apostrophe that keeps a name from being a formula is no part of it.
            cell = cell[1:] if cell[:2] in ("'=", "'+", "'-", "'@") else cell
            if cells[column].setdefault(topic, cell) != cell:
                two = "two labels" if column == "label" else f"two values of {column}"
                raise InputError(f"{path} gives topic {topic} {two}; keep one.")
            if cell == "#NAME?":
                warn(f"Excel took the {column} of topic {topic} for a formula; type an apostrophe before it.")
    return Labels(cells["label"], _merged(path, cells["merge"]), _hidden(path, cells["hide"]))


def _merged(path: Path, cells: dict[int, str]) -> dict[str, list[int]]:
    """Names that differ only in case or spacing are one."""
    named: dict[str, list[int]] = {}
    for topic, name in sorted(cells.items()):
        named.setdefault(folded(normalize("NFKC", name)), []).append(topic)
    for topic, *others in named.values():
        if not others:
            warn(
                f"{path} has {cells[topic]!r} under merge beside topic {topic} alone, so nothing is added to "
                "it; write one name, such as Economy, beside each of the topics that belong together."
            )
    return {cells[topics[0]]: topics for topics in named.values() if len(topics) > 1}


def _hidden(path: Path, cells: dict[int, str]) -> list[int]:
    for topic, cell in cells.items():
        if cell.lower() not in _YES + _NO:
            raise InputError(
                f"{path} has {cell!r} under hide beside topic {topic}; write x, or leave it empty."
            )
    return [topic for topic, cell in cells.items() if cell.lower() in _YES]


def _rows(path: Path) -> list[tuple[str, ...]]:
    """Each row's cells under `_COLUMNS`. The file may lack the last two."""
    file = File(path, str(path), _code_page(path))
    try:
        table = read_columns(file, ["topic", "label"], others=True)
    except InputError as error:
        fault = str(error).partition("; ")[0]  # the readers' advice is about data.* options
        raise InputError(f"{fault}; put a label with a comma in quotes, and save as CSV UTF-8.") from None
    if table is None:
        raise InputError(f"{path} must be a CSV file whose first line names the columns topic and label.")
    table = table.select(pl.all().cast(pl.String).fill_null("").str.strip_chars())
    known = {name: find_column(table.columns, name) for name in _COLUMNS + _FOR_READING}
    for column in table.columns:
        if column not in known.values() and (table[column] != "").any():
            near = near_spelling(column, _COLUMNS)
            warn(
                f"The column {column!r} of {path} is not used; only label, merge and hide are."
                + f" Did you mean {near}?" * bool(near)
            )
    filled = table.with_columns(pl.lit("").alias(name) for name in _COLUMNS if known[name] is None)
    return [*zip(*(filled[known[name] or name] for name in _COLUMNS), strict=True)]


def _code_page(path: Path) -> str:
    """From the labels alone. Judging by the whole file, as for a corpus, garbled 10 of 28 such files."""
    raw = path.read_bytes()
    with suppress(UnicodeError):
        raw.decode(encoding := "utf-16" if raw.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig")
        return encoding
    # A few accented letters are too little to tell code pages apart, and most likely Excel's Western one.
    cells = [cell for cell in re.split(rb'[,;"\t\r\n]', raw) if not cell.isascii()]
    is_telling = len(cells) >= _TELLING_CELLS or re.search(rb"[\x80-\xff]{3}", raw)
    found = (
        chardet.detect(b" ".join(cells), include_encodings=_CODE_PAGES)["encoding"] if is_telling else None
    )
    encoding = found or "cp1252"
    warn(
        f"{path} is not in UTF-8, so it was read as {encoding}, as in "
        f"{cells[0].decode(encoding, 'replace')[:40]!r}; if that is garbled, save it as CSV UTF-8."
    )
    return encoding
