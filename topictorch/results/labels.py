"""labels.csv: the file in which users name, merge and hide their topics."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from unicodedata import normalize

import polars as pl

from topictorch.corpus.columns import find_column, folded
from topictorch.corpus.readers.code_pages import code_page
from topictorch.corpus.readers.delimited import read_columns
from topictorch.corpus.readers.files import File
from topictorch.errors import InputError, warn
from topictorch.results.exports import write_csv
from topictorch.results.run import RunData
from topictorch.settings import near_spelling

RunT = TypeVar("RunT", bound=RunData)

NAME = "labels.csv"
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
    file = File(path, str(path), code_page(path))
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
