"""A column as numbers, dates or categories, whichever format it was saved in."""

from contextlib import suppress

import polars as pl

from topictorch.analysis.formula_grammar import as_typed
from topictorch.corpus.columns import as_strings, refuse_unclear_points
from topictorch.corpus.notes import Log, excerpt
from topictorch.corpus.options import DATE_ORDERS
from topictorch.corpus.readers.dates import parse_dates
from topictorch.corpus.roles import labels_of
from topictorch.errors import InputError

_MEANT_AS_NUMBER = r"^[-+−]?[$€£]?\s?\d[\d.,'’\s]*[%$€£]?$"  # 3,5 and $1,200 and 12%
_FEW_CODES = 10
_PROBED = 200  # distinct values, to tell whether a column holds dates


def covariate_of(column: pl.Series, dates: pl.Series | None, as_category: bool) -> pl.Series:
    """Of type Float64, Date or String, with null for what is missing.

    `dates` is the column as the corpus parsed it. `as_category` lets words stand among numbers or dates.
    """
    text = as_strings(column).str.strip_chars()
    numbers = text.cast(pl.Float64, strict=False)
    numbers = numbers.set(~numbers.is_finite(), None) + 0.0  # -0 is 0
    if dates is not None and not (numbers == dates.dt.year()).fill_null(dates.is_null()).all():
        return dates.alias(column.name)  # bare years stay numbers
    if column.dtype in (pl.Date, pl.Datetime):
        return column.dt.date()

    # "None" is a level among words, but missing among numbers, dates and truth values.
    words = labels_of(text.set(numbers.is_not_null(), None), "group")
    words = words.set(words.str.to_lowercase() == "none", None)
    if not numbers.count() and words.str.to_lowercase().is_in(["true", "false"]).all():
        return words.str.to_lowercase()
    if not words.count():
        if not as_category:
            refuse_unclear_points(column)
        # As codes, 1.1 and 1.10 differ.
        codes = labels_of(text.set(numbers.is_null(), None), "group") if as_category else numbers
        return codes if codes.n_unique() > numbers.n_unique() else numbers
    cells = text.set(words.is_null() & numbers.is_null(), None)
    try:
        if _are_dates(cells):
            return _dates(cells)
        numeric = cells.filter(numbers.is_not_null() | words.str.contains(_MEANT_AS_NUMBER))
        # Most may have refused to give their income, so the distinct values count too.
        if len(numeric) > cells.count() / 2 or numeric.n_unique() > max(_FEW_CODES, cells.n_unique() / 2):
            raise _stray(words, "numbers", "1234.5")
    except InputError:
        if not as_category:
            raise
    return labels_of(column, "group")


def _are_dates(cells: pl.Series) -> bool:
    probe = cells.drop_nulls().unique(maintain_order=True).head(_PROBED)
    written = probe.filter(probe.cast(pl.Float64, strict=False).is_null())
    for order in DATE_ORDERS:
        with suppress(InputError):
            dates = parse_dates(written, order, Log())
            if dates is not None and dates.count() >= len(probe) / 2:
                return True
    return False


def _dates(cells: pl.Series) -> pl.Series:
    try:
        dates = parse_dates(cells, None, Log())
    except InputError as error:
        raise InputError(f"{error} Those options apply to a fit with data.date={cells.name}.") from None
    assert dates is not None
    if dates.count() < cells.count():
        raise _stray(cells.set(dates.is_not_null(), None), "dates", "2024-01-31")
    return dates


def _stray(strays: pl.Series, kind: str, example: str) -> InputError:
    row = strays.is_not_null().arg_true()[0]
    return InputError(
        f"The column {strays.name} holds {kind}, but row {row + 1:,} has {excerpt(strays[row])}. Write such "
        f"cells like {example} or leave them empty; or, for a level for each value, write "
        f"C({as_typed(strays.name)}) in effects.formula=."
    )
