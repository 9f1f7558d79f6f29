"""A table's columns: finding them by the names that people type, and telling which cells are missing."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

import polars as pl

from topictorch.corpus.notes import excerpt
from topictorch.errors import InputError

_LISTED = 20

# A reader may add this column: why a row's file could not be read, or null. It becomes the row's status.
UNREAD = "\0unread"
ROW = "\0row"  # a row's number in the input, from 0

# A missing value, as R, pandas, SQL and Excel write it.
MISSING_MARKS = (
    "NA",
    "N/A",
    "n/a",
    "#N/A",
    "#NULL!",
    "<NA>",
    "nan",
    "NaN",
    "NaT",
    "None",
    "null",
    "NULL",
    "\\N",
)

_GONE = "(deleted|removed|redacted|withheld|omitted|unavailable|not (available|provided)|missing|blank|empty)"
_PART = "(abstract|text|content|description|summary|title|transcript)"
_POSTED = "(message|post|comment|tweet|media|image|video|audio)"
_NOTICE = (
    rf"no {_PART}( is)?( available| provided| given)?"
    rf"|(this |the )?({_PART}|{_POSTED})( is| was| has been)? {_GONE}"
)
# "Deleted" alone can be somebody's answer, so it counts only in brackets.
_PLACEHOLDER = rf"(?i)^([\[<(] ?{_GONE}( by \w+)? ?[\]>)]|[\[<(]?({_NOTICE})\.?[\]>)]?)\.?$"
_LONGEST_PLACEHOLDER = 64  # bytes


def folded(name: str) -> str:
    return "".join(name.casefold().replace("_", " ").replace("\ufeff", "").split())


def find_column(columns: Sequence[str], name: str) -> str | None:
    """The column called `name`, or failing that the first that differs only in case and spacing."""
    if name in columns:
        return name
    wanted = folded(name)
    return next((column for column in columns if len(column) < 1000 and folded(column) == wanted), None)


def find_columns(columns: Sequence[str], choices: Sequence[Sequence[str]]) -> list[str] | None:
    """The columns for the first of `choices` whose names are all there."""
    for names in choices:
        found = list(filter(None, (find_column(columns, name) for name in names)))
        if len(found) == len(names):
            return found
    return None


def require_column(table: pl.DataFrame, name: str, option: str) -> str:
    found = find_column(table.columns, name)
    if found is None:
        raise no_column(table.columns, [name], option)
    return found


def no_column(
    columns: Sequence[str],
    names: Sequence[str],
    option: str,
    likely: str | None = None,
    where: str = "The data",
) -> InputError:
    name = next((name for name in names if find_column(columns, name) is None), names[0])
    if not columns:
        return InputError(f"data.{option}={name} names a column, but this data has none; leave it out.")
    likely = next(iter(get_close_matches(name, columns, n=1, cutoff=0.7)), likely)
    hint = f", such as {excerpt(likely, 40)}" if likely else ""
    return InputError(
        f"{where} has no column {name!r}, only {listing(columns)}; set data.{option} to one{hint}."
    )


def listing(columns: Sequence[str]) -> str:
    shown = [excerpt(column, 40) for column in columns[:_LISTED] if column]
    return ", ".join(shown + ["…"] * (len(columns) > _LISTED))


def longest_column(table: pl.DataFrame) -> str | None:
    texts = [column for column in table.head(200) if column.dtype == pl.String]
    return max(texts, key=lambda column: column.str.len_bytes().sum()).name if texts else None


def unique_names(names: Sequence[str | None]) -> list[str]:
    """Headers with blanks named by position, and repeats numbered."""
    uses: dict[str, int] = {}
    for position, given in enumerate(names, 1):
        name = stem = (given or "").strip() or f"column_{position}"
        while name in uses:
            uses[stem] += 1
            name = f"{stem}_{uses[stem]}"
        uses[name] = 1
    return list(uses)


def as_strings(column: pl.Series) -> pl.Series:
    """Values as their owner sees them: a float column's 7.0 is 7, and its NaN is missing."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        values = [None if value is None else str(value) for value in column.to_list()]
        return pl.Series(column.name, values, dtype=pl.String)
    return column.cast(pl.String)


def may_be_thousands(column: pl.Series) -> pl.Series:
    """Texts such as 1.200, which is twelve hundred in much of the world."""
    if column.dtype != pl.String:
        return pl.repeat(False, len(column), eager=True)
    return column.str.contains(r"^\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*$").fill_null(False)


def refuse_unclear_points(column: pl.Series) -> None:
    """Beside 950 and no other kind of number, nothing says what the point in 1.200 means."""
    unclear = may_be_thousands(column)
    if not unclear.any():
        return
    others = column.filter(~unclear).str.strip_chars()
    others = others.filter(others.cast(pl.Float64, strict=False).is_finite())
    if len(others) and others.str.contains(r"^[-+]?\d{1,3}$").all():
        value = column.filter(unclear)[0].strip()
        raise InputError(
            f"In the column {column.name}, {value} could be {value.replace('.', '')} or a decimal. Save such "
            f"numbers with nothing between the thousands, or with a fourth decimal, as {value}0."
        )


def is_placeholder(text: str | None) -> bool:
    bare = text.strip() if text and len(text) <= _LONGEST_PLACEHOLDER else ""
    return bare in MISSING_MARKS or bool(re.match(_PLACEHOLDER, bare))


def without_placeholders(texts: pl.Series) -> pl.Series:
    """With null for a text that only says that there is none, such as NA or [deleted]."""
    short = (texts.str.len_bytes() <= _LONGEST_PLACEHOLDER).arg_true()
    bare = texts.gather(short).str.strip_chars()
    missing = short.filter(bare.is_in(MISSING_MARKS) | bare.str.contains(_PLACEHOLDER))
    return texts.clone().scatter(missing, None) if len(missing) else texts
