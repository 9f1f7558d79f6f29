"""Rows of cells to a table: what CSV files and worksheets have in common."""

from collections.abc import Sequence

import polars as pl

from topictorch.corpus.notes import counted, excerpt
from topictorch.corpus.readers.columns import no_column, unique_names
from topictorch.corpus.readers.request import Request
from topictorch.corpus.readers.surveys import named_by_choice
from topictorch.errors import InputError

HEAD_ROWS = 100  # the header is among these

Cells = Sequence[str]


def filled(cells: Cells) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def find_header(rows: Sequence[Cells], request: Request) -> int | None:
    """The first row that names the text column, which a title may precede."""
    if not request.text_names:
        return _first_full(rows)
    naming = [i for i, cells in enumerate(rows) if request.text_columns(cells)]
    for i in naming:
        # In a table without that column, "text" may be a value, as of a column named "type".
        is_value = sum(filled(cells) >= filled(rows[i]) > 1 for cells in rows[:i]) > 0 and (
            any(rows[j] != rows[i] for j in naming)
            or filled(rows[0]) == filled(rows[i - 1]) == filled(rows[i]) > 2
        )
        is_title = filled(rows[i]) == 1 and any(filled(rows[j]) > 1 for j in naming[:2])
        if not is_value and not is_title:
            return i
    top = [i for i, cells in enumerate(rows) if filled(cells)][:2]
    is_survey = len(top) == 2 and request.text_columns(named_by_choice(rows[top[0]], rows[top[1]]))
    return top[0] if is_survey and not naming else None


def _first_full(rows: Sequence[Cells]) -> int | None:
    # R and pandas leave the first column, of row numbers, without a name.
    widths = [filled(cells) and 1 + filled(cells[1:]) for cells in rows]
    usual = sorted(filter(None, widths))
    return next(
        (i for i, width in enumerate(widths) if usual and width >= 0.75 * usual[len(usual) // 2]), None
    )


def no_header(name: str, rows: Sequence[Cells], request: Request) -> InputError:
    at = _first_full(rows)
    if at is None:
        return InputError(f"{name} is empty; check data.path.")
    cells = [cell.strip() for cell in rows[at]]
    if max(map(len, cells)) > 60:
        return InputError(
            f"{name} has no header row with a column {request.text_names[0][0]!r}: it begins "
            f"{excerpt(', '.join(cells))}; add one, or set data.format=lines if each line is a document."
        )
    sizes = [sum(len(row[i]) for row in rows[at + 1 :] if i < len(row)) for i in range(len(cells))]
    likely = cells[sizes.index(max(sizes))] if max(sizes) > 12 * (len(rows) - at - 2) else None
    return no_column(cells, request.text_names[0], "text", likely, name)


def tidied(body: pl.DataFrame, header: Cells, n_above: int, name: str, request: Request) -> pl.DataFrame:
    """Name the columns of `body`. Drop blank rows, repeats of the header and unnamed blank columns."""
    if n_above:
        request.remarks.note(f"Skipped {counted(n_above, 'line')} above the header of {name}.")
    cells = dict(zip(body.columns, header, strict=True))
    marks = body.select(
        is_blank=~pl.any_horizontal(pl.all().str.contains(r"\S").fill_null(False)),
        is_header=pl.all_horizontal(
            pl.col(column).str.head(len(cell) + 2).str.strip_chars_start("\ufeff").fill_null("") == cell
            for column, cell in cells.items()
        )
        & (filled(header) > 1),
    )
    for mark, what in (("is_blank", "empty row"), ("is_header", "repeated header row")):
        if n := int(marks[mark].sum()):
            request.remarks.note(f"Skipped {counted(n, what)} in {name}.")
    body = body.filter(~marks["is_blank"] & ~marks["is_header"])
    names = dict(zip(body.columns, unique_names(header), strict=True))
    used = [column for column, cell in cells.items() if cell.strip() or body[column].count()]
    return pl.DataFrame([body[column].alias(names[column]) for column in used])
