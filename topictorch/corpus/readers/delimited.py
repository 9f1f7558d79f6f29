"""CSV and TSV.

The standard library's parser streams, tells short rows from blank cells and knows the line of a fault.
"""

import csv
import re
from array import array
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import StringIO
from itertools import islice
from typing import Any

import polars as pl

from topictorch.corpus.notes import counted, excerpt
from topictorch.corpus.readers import grids
from topictorch.corpus.readers.fragments import fragments
from topictorch.corpus.readers.request import Request
from topictorch.corpus.readers.streams import File
from topictorch.errors import InputError

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\uffff"  # in a table of one column, commas are text
_FENCE = "```"  # ends a table that was copied from Markdown
_BATCH_ROWS, _BATCH_CHARACTERS = 50_000, 1 << 24


class _QuoteError(InputError):
    pass


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str]
    header_line: int
    n_above: int  # lines with something on them


def layout_of(file: File, request: Request) -> Layout | None:
    """The separator under which the first lines have a header; of several, the one with most columns."""
    layouts = []
    for separator, rows in _first_rows(file).items():
        at = grids.find_header(rows, request)
        if at is not None:
            separator = separator if len(rows[at]) > 1 else _NO_SEPARATOR
            layouts.append(Layout(separator, rows[at], at, sum(grids.filled(row) > 0 for row in rows[:at])))
    return max(layouts, key=lambda layout: (grids.filled(layout.header), len(layout.header)), default=None)


def read_delimited(file: File, request: Request) -> pl.DataFrame:
    layout = layout_of(file, request)
    if layout is None:
        rows = max(_first_rows(file).values(), key=lambda rows: _typical_width(rows))
        raise grids.no_header(file.name, rows, request)
    literal = {"quoting": csv.QUOTE_NONE}
    try:
        body = _body(file, layout, request, {} if request.options.quotes else literal)
    except _QuoteError as error:
        # Programs that write TSV seldom quote, and some write \" for a quotation mark.
        head = file.head()
        has_escapes = '\\"' in head
        if not has_escapes and (layout.separator != "\t" or '"' in head.split("\n")[layout.header_line]):
            raise
        meaning = (
            'with \\" as a quotation mark' if has_escapes else "with quotation marks as part of the text"
        )
        request.remarks.note(f"{file.name} was read {meaning}.")
        try:
            body = _body(file, layout, request, {"escapechar": "\\"} if has_escapes else literal, exact=True)
        except InputError:
            raise error from None
    return grids.tidied(body, layout.header, layout.n_above, file.name, request)


def _first_rows(file: File) -> dict[str, list[list[str]]]:
    """The cells of the first lines. A row of several lines stands on its last, and no header is inside it."""
    lines = file.head().split("\n")
    rows: dict[str, list[list[str]]] = {separator: [] for separator in _SEPARATORS}
    at = 0
    while at < min(len(lines), grids.HEAD_ROWS):
        spans = {separator: _row_at(lines, at, separator) for separator in _SEPARATORS}
        longest = max(n_lines for _, n_lines in spans.values())
        for separator, (cells, n_lines) in spans.items():
            rows[separator] += [[]] * (longest - 1) + [cells if n_lines == longest else []]
        at += longest
    return rows


def _row_at(lines: list[str], at: int, separator: str) -> tuple[list[str], int]:
    """A row's cells, and how many lines they take. A stray quotation mark in a title swallows none."""
    following = (line + "\n" for line in islice(lines, at, None))
    reader = csv.reader(following, delimiter=separator, skipinitialspace=True, strict=True)
    with suppress(csv.Error):
        if len(cells := next(reader, [])) > 1 and "\n" not in cells[0]:
            return cells, reader.line_num
    return _cells(lines[at], separator), 1


def _cells(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader(StringIO(line), delimiter=separator, skipinitialspace=True), [])
    return []


def _typical_width(rows: list[list[str]]) -> int:
    """How many short cells the likeliest header has."""
    return max((len(row) for row in rows[:5] if all(len(cell) < 40 for cell in row)), default=0)


@contextmanager
def _long_fields() -> Iterator[None]:
    before = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _body(
    file: File, layout: Layout, request: Request, dialect: dict[str, Any], exact: bool = False
) -> pl.DataFrame:
    """The rows below the header, with null for an empty cell. `exact` refuses short rows too."""
    width, separator = len(layout.header), layout.separator
    batches, rows, size, n_rows = [], [], 0, 0
    lines_above, short = array("q"), {}  # for each row; the number of cells of those that lack some
    with file.open() as stream, _long_fields():
        header_line = list(islice(stream, layout.header_line + 1))[-1]
        is_padded = width > 1 and header_line.count(separator + " ") >= width - 1
        lines = map(_with_backslashes_kept, stream) if "escapechar" in dialect else stream
        reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=is_padded, **dialect)
        lines_done = 0

        def place() -> str:
            return f"row {n_rows + 1:,} of {file.name} (line {layout.header_line + lines_done + 2:,})"

        try:
            for cells in reader:
                if cells == [_FENCE] and layout.n_above:
                    cells = []
                if len(cells) != width:
                    if any(map(str.strip, cells[width:])) or (exact and cells and len(cells) < width):
                        raise InputError(
                            f"There are {len(cells)} cells in {place()}, but {width} in the header; "
                            f"put quotation marks around text that contains {separator!r}."
                        )
                    if len(cells) < width and any(map(str.strip, cells)):
                        short[n_rows] = len(cells)
                    cells = (cells + [""] * width)[:width]
                n_lines = reader.line_num - lines_done
                if (
                    separator == "\t"
                    and n_lines > 1
                    and "".join(cells).count("\t") == (n_lines - 1) * (width - 1)
                ):
                    raise csv.Error  # whole rows, caught between two quotation marks of the text
                rows.append(cells)
                lines_above.append(lines_done)
                size, n_rows, lines_done = size + sum(map(len, cells)), n_rows + 1, reader.line_num
                if size > _BATCH_CHARACTERS or len(rows) == _BATCH_ROWS:
                    batches.append(_frame(rows, width))
                    rows, size = [], 0
        except csv.Error:
            raise _QuoteError(
                f"A quotation mark in {place()} is never closed, or stands inside a quoted cell; "
                "mend it, or set data.quotes=false if this file does not quote its cells."
            ) from None
    body = pl.concat([*batches, _frame(rows, width)], rechunk=False)
    text_at = min(map(layout.header.index, request.text_columns(layout.header) or layout.header[:1]))
    suspects = fragments(body, short, text_at, separator, is_padded) if width > 1 else []
    _refuse_fragment(
        file, {layout.header_line + lines_above[row] + 2: row in short for row in suspects}, separator
    )
    if short:
        request.remarks.note(
            f"The last cells of {counted(len(short), 'row')} of {file.name} are missing, so blank."
        )
    return body


def _refuse_fragment(file: File, is_short: dict[int, bool], separator: str) -> None:
    """Name the first of these lines, unless quotation marks show that it is a whole row."""
    with file.open() as stream:
        for number, line in enumerate(islice(stream, max(is_short, default=0)), 1):
            if number not in is_short:
                continue
            if is_short[number]:
                fault, mend = "has fewer cells than the header", f"add the missing {separator!r}"
            elif any(cell.lstrip().startswith('"') for cell in line.split(separator, 2)[:2]):
                continue
            else:
                fault, mend = "looks like part of a text, not like a row", "put them around its first cell"
            raise InputError(
                f"Line {number:,} of {file.name}, {excerpt(line, 40)}, {fault}; put quotation marks around "
                f"a text that has line breaks, or if the line is a whole row, {mend}."
            )


def _with_backslashes_kept(line: str) -> str:
    """R escapes quotation marks but not backslashes, which the parser would drop."""
    return re.sub(rf'(\\[\\"\n{_SEPARATORS}])|\\', lambda found: found[1] or "\\\\", line)


def _frame(rows: list[list[str]], width: int) -> pl.DataFrame:
    columns = {str(i): [cells[i] or None for cells in rows] for i in range(width)}
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
