"""Workbooks: xlsx, xls and ods."""

from typing import Any

import polars as pl

from topictorch.corpus.notes import excerpt
from topictorch.corpus.readers import headers
from topictorch.corpus.readers.files import File, Request, damaged_file
from topictorch.errors import InputError


def read_workbook(file: File, request: Request) -> pl.DataFrame:
    import fastexcel

    wanted = request.options.sheet
    try:
        book = fastexcel.read_excel(file.path.read_bytes())
        names = [name for name in book.sheet_names if wanted is None or name.casefold() == wanted.casefold()]
        if not names:
            sheets = ", ".join(map(excerpt, book.sheet_names))
            raise InputError(f"{file.name} has no sheet {wanted!r}, only {sheets}; set data.sheet to one.")
        grid = {name: book.load_sheet(name, header_row=None, dtypes="string").to_polars() for name in names}
    except fastexcel.FastExcelError as error:
        raise damaged_file(file, error) from None
    heads = {
        name: [[cell or "" for cell in row] for row in cells.head(headers.HEAD_ROWS).iter_rows()]
        for name, cells in grid.items()
    }
    found = [(name, at) for name in names if (at := headers.find_header(heads[name], request)) is not None]
    if not found:
        raise headers.no_header(file.name, heads[max(names, key=lambda name: grid[name].height)], request)
    # A sheet of notes may name the text column too, but the data is larger.
    name, at = max(found, key=lambda pair: grid[pair[0]].estimated_size())
    if others := [excerpt(other) for other, _ in found if other != name]:
        request.log.warn(
            f"Only the sheet {excerpt(name)} of {file.name} was read, and not {', '.join(others)}; "
            "data.sheet chooses another."
        )
    body = _unrounded(grid[name], book, name)[at + 1 :].select(
        pl.all().str.replace_all("_x000D_", "", literal=True).replace("", None)
    )
    n_above = sum(headers.filled(cells) > 0 for cells in heads[name][:at])
    return pl.concat(headers.to_table([body], heads[name][at], n_above, file.name, request))


def _unrounded(cells: pl.DataFrame, book: Any, sheet: str) -> pl.DataFrame:
    """As strings, fastexcel gives numbers nine decimals, so 1e-12 is "0". Excel itself keeps 15 digits."""
    shown = cells.cast(pl.Float64, strict=False)
    if not any(((column == 0) | (column != column.round())).any() for column in shown):
        return cells
    exact, columns = book.load_sheet(sheet, header_row=None, dtypes="float").to_polars(), cells.get_columns()
    for column, rounded, numbers in zip(columns, shown, exact, strict=True):
        if len(at := (rounded != numbers).arg_true()):
            column.scatter(at, [f"{number:.15g}" for number in numbers.gather(at)])
    return pl.DataFrame(columns)
