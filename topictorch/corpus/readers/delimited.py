"""CSV and TSV.

The standard library's parser tells short rows from blank cells and knows the line of a fault. polars' does
neither but is several times as fast, so it gets each block of lines in which there is nothing to tell.
"""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO, Any

import numpy as np
import polars as pl

from topictorch import memory
from topictorch.corpus.columns import MISSING_MARKS
from topictorch.corpus.inputs import SMALL_BYTES
from topictorch.corpus.notes import Log, counted, excerpt
from topictorch.corpus.options import DataOptions
from topictorch.corpus.readers import files, headers
from topictorch.corpus.readers.files import File, Request, Scratch
from topictorch.corpus.tokens import offsets_of
from topictorch.errors import InputError

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\uffff"  # in a table of one column, commas are text
_FENCE = "```"  # ends a table that was copied from Markdown
_WIDEST_REGULAR = 100  # columns, past which the pattern of a regular block is slow
_CONTEXT_ROWS = 5000  # the first rows of a file show its habits

_WORD = r"(^|\s)[\p{P}--[@#_]]*\p{L}[\p{L}\p{M}'’-]*[\p{L}\p{M}]\p{P}*(\s|$)"
_KINDS_OF_CHARACTER = r"\d", r"\s", r"\p{Lu}", r"\p{Ll}", r"\p{Lo}"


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
        at = headers.find_header(rows, request)
        if at is not None:
            separator = separator if len(rows[at]) > 1 else _NO_SEPARATOR
            layouts.append(Layout(separator, rows[at], at, sum(headers.filled(row) > 0 for row in rows[:at])))
    return max(layouts, key=lambda layout: (headers.filled(layout.header), len(layout.header)), default=None)


def read_delimited(file: File, request: Request) -> Iterator[pl.DataFrame]:
    layout = layout_of(file, request)
    if layout is None:
        rows = max(_first_rows(file).values(), key=_typical_width)
        raise headers.no_header(file.name, rows, request)
    dialect = request.dialects[file] if file in request.dialects else _dialect(file, layout, request)
    body = _body(file, layout, request, dialect)
    return headers.to_table(body, layout.header, layout.n_above, file.name, request)


def _dialect(file: File, layout: Layout, request: Request) -> dict[str, Any]:
    """Programs that write TSV seldom quote, and some write \\" for a quotation mark.

    Only the last line may show it, so a file that could be such a one is tried to its end.
    """
    literal, head = {"quoting": csv.QUOTE_NONE}, file.head()
    usual, has_escapes = {} if request.options.quotes else literal, '\\"' in head
    if not has_escapes and (layout.separator != "\t" or '"' in head.split("\n")[layout.header_line]):
        return usual
    try:
        deque(_body(file, layout, request, usual), 0)
    except _QuoteError as error:
        meaning = (
            'with \\" as a quotation mark' if has_escapes else "with quotation marks as part of the text"
        )
        request.log.note(f"{file.name} was read {meaning}.")
        try:
            deque(_body(file, layout, request, {"escapechar": "\\"} if has_escapes else literal, True), 0)
        except InputError:
            raise error from None
    return request.dialects[file]


def read_columns(file: File, names: list[str], others: bool = False) -> pl.DataFrame | None:
    """These columns of a CSV file that is no corpus, as text; None if it has no header with them all.

    With `others`, its further columns follow.
    """
    request = Request(DataOptions.of({}), Log(), Scratch(file.path.parent), [names])  # nothing is unpacked
    if layout_of(file, request) is None:
        return None
    table = pl.concat(read_delimited(file, request), how="diagonal")
    found = request.text_columns(table.columns) or []
    return table.select(*found, *(column for column in table.columns if others and column not in found))


def _first_rows(file: File) -> dict[str, list[list[str]]]:
    """The cells of the first lines. A row of several lines stands on its last, and no header is inside it."""
    lines = file.head().split("\n")
    rows: dict[str, list[list[str]]] = {separator: [] for separator in _SEPARATORS}
    at = 0
    while at < min(len(lines), headers.HEAD_ROWS):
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
    with suppress(csv.Error):
        return next(csv.reader([lines[at]], delimiter=separator, skipinitialspace=True), []), 1
    return [], 1


def _typical_width(rows: list[list[str]]) -> int:
    """How many short cells the likeliest header has."""
    return max((len(row) for row in rows[:5] if all(len(cell) < 40 for cell in row)), default=0)


@contextmanager
def _long_fields() -> Iterator[None]:
    """A quotation mark that is never closed must not draw the rest of an archive into memory."""
    before = csv.field_size_limit(min(max(memory.available() // 16, SMALL_BYTES), 2**31 - 1))
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _body(
    file: File, layout: Layout, request: Request, dialect: dict[str, Any], exact: bool = False
) -> Iterator[pl.DataFrame]:
    """The rows below the header, with null for an empty cell. `exact` refuses short rows too."""
    width, separator = len(layout.header), layout.separator
    text_at = min(map(layout.header.index, request.text_columns(layout.header) or layout.header[:1]))
    context, context_short, n_short = _frame([], width), dict[int, int](), 0
    suspects: dict[int, bool] = {}  # by line: whether it is short
    with file.open() as stream:
        header_line = list(islice(stream, layout.header_line + 1))[-1]
        is_padded = width > 1 and header_line.count(separator + " ") >= width - 1
        parser = _Parser(file.name, layout, dialect, is_padded, exact, n_lines=layout.header_line + 1)
        for block in parser.blocks(stream):
            n_short += len(block.short)
            if width > 1 and file not in request.dialects:
                short = context_short | {context.height + row: n for row, n in block.short.items()}
                found = _fragments(pl.concat([context, block.rows]), short, text_at, separator, is_padded)
                if rows := [row - context.height for row in found if row >= context.height]:
                    lines = block.first_lines()
                    suspects |= {int(lines[row]): row in block.short for row in rows}
                if context.is_empty():
                    context = block.rows.head(_CONTEXT_ROWS)
                    context_short = {row: n for row, n in short.items() if row < context.height}
            yield block.rows
    if not parser.n_rows:
        yield context
    _refuse_fragment(file, suspects, separator)
    request.dialects[file] = dialect
    if n_short:
        request.log.note(f"The last cells of {counted(n_short, 'row')} of {file.name} are missing, so blank.")


@dataclass(frozen=True)
class _Block:
    rows: pl.DataFrame
    short: dict[int, int]  # the number of cells of each row that lacks some
    lines_above: int
    offsets: list[int] | None = None  # the lines of the block above each row, if they were counted

    def first_lines(self) -> np.ndarray:
        """The number of the line on which each row begins."""
        if self.offsets is not None:
            return self.lines_above + 1 + np.array(self.offsets)
        breaks = self.rows.select(pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True)))
        return self.lines_above + 1 + offsets_of(breaks.to_series().to_numpy() + 1)


@dataclass
class _Parser:
    name: str
    layout: Layout
    dialect: dict[str, Any]
    is_padded: bool
    exact: bool
    n_lines: int  # so far
    n_rows: int = 0

    def blocks(self, stream: IO[str]) -> Iterator[_Block]:
        while data := _next_lines(stream):
            # To the end of a quoted cell, if that is near.
            is_open, rest = not self.dialect and _count(data, '"') % 2, list[bytes]()
            while is_open and len(rest) < 1000 and (line := stream.readline()):
                rest.append(line.encode())
                is_open = not line.count('"') % 2
            data += b"".join(rest)
            yield self._regular(data) or self._irregular(data.decode(), stream)

    def _regular(self, data: bytes) -> _Block | None:
        """If every row has all its cells, and quotation marks stand only where the standard puts them."""
        width, separator = len(self.layout.header), self.layout.separator
        if self.is_padded or "escapechar" in self.dialect or not 1 < width <= _WIDEST_REGULAR:
            return None
        if len(data) < files.BATCH_BYTES // 64:  # too little to repay compiling the pattern
            return None
        mark, tab = f"[{separator}]", "\t" * (separator == "\t")
        cell = f"[^{separator}\n]*" if self.dialect else f'(?:[^"{separator}\n]*|(?:"[^"{tab}]*")+)'
        # Under a header of ours, so that polars does not take the first bytes for a file's signature.
        header = separator.join(map(str, range(width))).encode()
        table = b"".join([header, b"\n", data, b"" if data.endswith(b"\n") else b"\n"])
        pattern = rf"\A(?:{cell}(?:{mark}{cell}){{{width - 1}}}\n)*\z"
        if not pl.Series([table]).cast(pl.String).str.contains(pattern).item():
            return None
        quote = None if self.dialect else '"'
        rows = pl.read_csv(table, separator=separator, quote_char=quote, infer_schema=False, null_values="")
        block = _Block(rows, {}, self.n_lines)
        self.n_rows, self.n_lines = self.n_rows + rows.height, self.n_lines + _count(table, "\n") - 1
        return block

    @files.collector_paused()
    def _irregular(self, text: str, stream: IO[str]) -> _Block:
        """The rows that begin in `text`. The last may go on in `stream`."""
        width, separator = len(self.layout.header), self.layout.separator
        own = io.StringIO(text).readlines()
        lines: Iterator[str] = chain(own, stream)
        lines = map(_with_backslashes_kept, lines) if "escapechar" in self.dialect else lines
        reader = csv.reader(
            lines, delimiter=separator, strict=True, skipinitialspace=self.is_padded, **self.dialect
        )
        rows: list[list[str]] = []
        short, offsets, lines_done = {}, [], 0

        def location() -> str:
            return (
                f"row {self.n_rows + len(rows) + 1:,} of {self.name} (line {self.n_lines + lines_done + 1:,})"
            )

        try:
            with _long_fields():
                for cells in reader:
                    if self.layout.n_above and cells == [_FENCE]:
                        cells = []
                    if len(cells) != width:
                        if any(map(str.strip, cells[width:])) or (self.exact and 0 < len(cells) < width):
                            raise InputError(
                                f"There are {len(cells)} cells in {location()}, but {width} in the header; "
                                f"put quotation marks around text that contains {separator!r}."
                            )
                        if len(cells) < width and any(map(str.strip, cells)):
                            short[len(rows)] = len(cells)
                        cells = (cells + [""] * width)[:width]
                    n_lines = reader.line_num - lines_done
                    is_wrapped_tsv = separator == "\t" and n_lines > 1
                    if is_wrapped_tsv and "".join(cells).count("\t") == (n_lines - 1) * (width - 1):
                        raise csv.Error  # whole rows, caught between two quotation marks of the text
                    rows.append(cells)
                    offsets.append(lines_done)
                    if (lines_done := reader.line_num) >= len(own):
                        break
        except csv.Error:
            raise _QuoteError(
                f"A quotation mark in {location()} is never closed, or stands inside a quoted cell; "
                "mend it, or set data.quotes=false if this file does not quote its cells."
            ) from None
        block = _Block(_frame(rows, width), short, self.n_lines, offsets)
        self.n_rows, self.n_lines = self.n_rows + len(rows), self.n_lines + lines_done
        return block


def _next_lines(stream: IO[str]) -> bytes:
    """In UTF-8. Pieces that fit the processor's cache are decoded twice as fast."""
    size = min(files.BATCH_BYTES, 1 << 14)
    pieces = [
        piece.encode() for piece in islice(iter(lambda: stream.read(size), ""), files.BATCH_BYTES // size)
    ]
    return b"".join([*pieces, stream.readline().encode()])


def _count(data: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))  # quicker than bytes.count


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


def _fragments(
    body: pl.DataFrame, short: dict[int, int], text_at: int, separator: str, is_padded: bool
) -> list[int]:
    """The rows that are parts of a text with unquoted line breaks: they begin as prose, and not with a key.

    `short` gives the number of cells of each row that lacks some, and `text_at` the place of the text.
    """
    if not short and not text_at:  # a text in the first column leaves a short row where it breaks
        return []
    first, second = (body.to_series(i).fill_null("") for i in (0, 1))
    is_spaced = (second.str.contains(r"^ +\S") | is_padded) & (separator in ",;")
    is_code = first.str.contains(r"^[^ ]*[0-9][^ ]*$")
    has_codes = is_code.sum() > (first != "").sum() / 2
    may_be_thousands = second.str.contains(r"^\d{3} ") & first.str.contains(r"^\D?\d{1,3}$")  # "7,000 men"
    if not short and not may_be_thousands.any() and (is_code.all() or not (has_codes or is_spaced.any())):
        return []
    written = body.select(pl.any_horizontal(pl.all().is_not_null())).to_series().arg_true()
    if not len(written):
        return []
    first, is_spaced = first.gather(written).str.head(100), is_spaced.gather(written)
    may_be_thousands = may_be_thousands.gather(written)
    is_prose = first.str.contains(_WORD) & ~first.is_in(MISSING_MARKS)
    n_cells = written.replace_strict(short, default=body.width, return_dtype=pl.Int64)
    is_short = n_cells < body.width
    # "However, the": prose has a space after its comma. If the first row has too, that is the file's habit.
    has_comma = is_prose & is_spaced
    has_comma &= not has_comma[0]
    is_sound = ~is_short & ~has_comma

    shapes = sum(first.str.contains(kind).to_numpy() << i for i, kind in enumerate(_KINDS_OF_CHARACTER))
    is_odd = pl.Series(~np.isin(shapes, np.asarray(shapes)[is_sound.to_numpy()]))
    is_new = is_prose & ~first.is_in(first.filter(is_sound).implode())
    # A program that quotes some cells quotes line breaks too, so there a new name alone is no evidence.
    is_quoted = has_comma.any() and any(column.str.contains(f"[{separator}\n]").any() for column in body)
    numbers = first.cast(pl.Int64, strict=False).set(may_be_thousands, None)
    breaks_count = (numbers.backward_fill() == numbers.forward_fill() + 1).fill_null(False)
    is_sentence = first.str.count_matches(" ") > 2

    is_fragment = is_short & ((n_cells <= text_at) | (is_odd & is_sound.any()) | is_new)
    is_fragment |= has_comma & (is_odd | (is_new & (not is_quoted)))
    is_fragment |= is_prose & (breaks_count | is_sentence) & has_codes
    is_fragment |= may_be_thousands & breaks_count & (numbers.drop_nulls().diff() > 0).all()
    return written.filter(is_fragment).to_list()
