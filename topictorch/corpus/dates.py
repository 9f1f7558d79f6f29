"""Dates as people and programs write them."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import date, timedelta
from functools import cache

import polars as pl

from topictorch.corpus.readers.columns import as_strings
from topictorch.corpus.remarks import Remarks, counted, excerpt
from topictorch.errors import InputError

# English, German, French, Spanish, Italian, Portuguese, Dutch and Nordic, without accents.
_MONTHS = (
    "january januar janner janvier enero gennaio janeiro januari",
    "february februar fevrier febrero febbraio fevereiro februari",
    "march marz maerz mrz mars marzo marco maart mrt marts",
    "april avril abril aprile",
    "may mai mayo maggio maio mei maj",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus augusti",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro desember",
)
_MISSING = {"", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "-", ".", "?"}
_TIME = re.compile(
    r"t?(?<!\d)\d{1,2}[:h]\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]\.?m\b\.?)? ?"
    r"(?:z\b|(?:gmt|utc)? ?[+-]\d\d(?::?\d\d)?\b)?"
)
_NUMERIC = re.compile(r"(\d{1,4}) ?[-/.年년 ] ?(\d{1,2}) ?[-/.月월 ] ?(\d{1,4})(?!\d)")
_EXCEL_EPOCH, _UNIX_EPOCH = date(1899, 12, 30), date(1970, 1, 1)
_ORDERS = ("dmy", "mdy", "ymd")

Readings = dict[str, date]  # what a value means under each order in which it is a date


def parse_dates(
    column: pl.Series, order: str | None, remarks: Remarks, origin: str | None = None
) -> pl.Series | None:
    """One date or null per row; None if the column is blank. A year or a month stands for its first day."""
    if column.dtype in (pl.Date, pl.Datetime):
        return column.dt.date() if column.count() else None
    values = as_strings(column).str.strip_chars()
    # Dropping the time first leaves few distinct values, even among millions of time stamps.
    values = values.str.replace(r"^(\d{4}-\d\d-\d\d)[T ]\d\d:.*", "$1")
    distinct = [
        value for value in values.unique(maintain_order=True).drop_nulls() if value.lower() not in _MISSING
    ]
    if not distinct:
        return None
    readings = {value: _readings(value) for value in distinct}
    order = order or _only_order(readings, column.name)
    known = {value: found[order] for value, found in readings.items() if order in found}
    dates = values.replace_strict(known, default=None, return_dtype=pl.Date)
    unread = (values.is_in(distinct) & dates.is_null()).arg_true()
    if len(unread):
        example = f"{excerpt(values[unread[0]])} in row {unread[0] + 1:,}"
        if len(unread) > dates.count():
            raise InputError(
                f"The column {column.name} holds values that are not dates, such as {example}; "
                "write them as 2024-01-31, or set data.date to another column."
            )
        remarks.warn(
            f"The column {column.name} has no readable date in {counted(len(unread), 'row')}, such as "
            f"{example}; such rows are fitted, but left out of trends."
        )
    if any(not re.search(r"\d{4}", value) for value in known):
        remarks.note(f"Two-digit years in {column.name} were read as the latest such year that has begun.")
    if serial := next((value for value in known if re.fullmatch(r"\d{5}([.,]\d+)?", value)), None):
        remarks.note(f"Numbers in {column.name} were read as Excel dates: {serial} is {known[serial]}.")
    return dates


def parse_date(value: str) -> date | None:
    """The date in a line of text, if it can be read in only one way."""
    days = set(_readings(value).values())
    return days.pop() if len(days) == 1 else None


def _only_order(readings: dict[str, Readings], name: str) -> str:
    """The order of day, month and year that the whole column fits, unless several do and they disagree."""
    dated = {value: found for value, found in readings.items() if found}
    orders = [order for order in _ORDERS if all(order in found for found in dated.values())]
    if not orders:
        examples = _first_each(
            next((v for v in dated if order not in dated[v]), "") for order in ("mdy", "dmy")
        )
        raise InputError(
            f"The column {name} mixes day-first and month-first dates, such as {examples}; write them "
            "one way, or set data.date_order=dmy or mdy to leave the others out."
        )
    if len(orders) > 1:
        orders = orders[:2]  # a two-digit year comes first only where nothing else fits, or on request
    for value, found in dated.items():
        if found[orders[0]] != found[orders[-1]]:
            raise InputError(
                f"In column {name}, day and month can't be told apart: {value} may be {found[orders[0]]} "
                f"or {found[orders[-1]]}; set data.date_order={orders[0]} or data.date_order={orders[-1]}."
            )
    return orders[0]


def _first_each(values: Iterable[str]) -> str:
    return " and ".join(dict.fromkeys(values))


def _readings(value: str) -> Readings:
    plain = "".join(
        c for c in unicodedata.normalize("NFKD", value[:100].lower()) if not unicodedata.combining(c)
    )
    text = _TIME.sub(" ", unicodedata.normalize("NFC", plain)).strip(" ,'\"")
    numeric = _NUMERIC.search(text)
    if numeric is None or _month_in(text[numeric.start() :]):
        day = _from_number(text) or _from_period(text) or _from_words(text)
        return dict.fromkeys(_ORDERS, day) if day else {}
    first, second, third = numeric.groups()
    if len(first) == 4:
        day = _day(first, second, third)
        return dict.fromkeys(_ORDERS, day) if day else {}
    days = {
        "dmy": _day(third, second, first),
        "mdy": _day(third, first, second),
        "ymd": _day(first, second, third),
    }
    return {order: day for order, day in days.items() if day}


def _day(year: str, month: str | int, day: str | int) -> date | None:
    if len(year) not in (2, 4) or len(str(day)) > 2:
        return None
    now = date.today().year
    try:
        return date(int(year) if len(year) == 4 else now - (now - int(year)) % 100, int(month), int(day))
    except ValueError:
        return None


def _from_number(text: str) -> date | None:
    found = re.fullmatch(r"(\d+)([.,]\d+)?", text)
    if found is None:
        return None
    digits, number = found[1], int(found[1])
    if len(digits) == 4 and (found[2] or ".0")[1:] == "0":
        return _day(digits, 1, 1) if 1000 <= number <= 2200 else None
    if len(digits) == 5:
        return _EXCEL_EPOCH + timedelta(number) if number < 80_000 else None
    if len(digits) in (6, 8) and 1500 <= int(digits[:4]) <= 2200:
        return _day(digits[:4], digits[4:6], digits[6:] or 1)
    if len(digits) in (9, 10, 12, 13):  # seconds or milliseconds since 1970
        seconds = number if len(digits) <= 10 else number // 1000
        return _UNIX_EPOCH + timedelta(seconds // 86_400)
    return None


def _from_period(text: str) -> date | None:
    if found := re.fullmatch(r"(\d{4}) ?[-/.m年] ?(\d{1,2})月?", text):
        return _day(found[1], found[2], 1)
    if found := re.fullmatch(r"(\d{1,2})[-/.](\d{4})", text):
        return _day(found[2], found[1], 1)
    if found := re.fullmatch(r"(?:(\d{4})[- ]?q([1-4])|q([1-4])[- /]?(\d{4}))", text):
        return _day(found[1] or found[4], 3 * int(found[2] or found[3]) - 2, 1)
    return _day(text[:4], 1, 1) if re.fullmatch(r"\d{4}年", text) else None


def _from_words(text: str) -> date | None:
    month, numbers = _month_in(text), re.findall(r"\d+", text)
    if month is None or not 1 <= len(numbers) <= 2:
        return None
    if len(numbers) == 1:
        return _day(numbers[0], month, 1) if len(numbers[0]) == 4 else None
    day, year = sorted(numbers, key=len)
    return _day(year, month, day)


def _month_in(text: str) -> int | None:
    """The last month named, since "mar" before another month is a Tuesday."""
    months = [_month_names().get(word) for word in re.findall(r"[a-z]+", text)]
    return next(filter(None, reversed(months)), None)


@cache
def _month_names() -> dict[str, int]:
    meanings: dict[str, set[int]] = {}
    for month, names in enumerate(_MONTHS, 1):
        for name in names.split():
            for form in (name, name[:3], name[:4], name[:5]):
                meanings.setdefault(form, set()).add(month)
    return {form: min(months) for form, months in meanings.items() if len(months) == 1}
