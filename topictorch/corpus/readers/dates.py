"""Dates as people and programs write them.

No library serves: of 30 spellings dateutil read 15, and dateparser 24, 100 times slower; both made up dates.
"""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, timedelta
from functools import cache
from unicodedata import combining, normalize

import polars as pl

from topictorch.corpus.columns import MISSING_MARKS, as_strings
from topictorch.corpus.notes import Log, counted, excerpt
from topictorch.corpus.options import DATE_ORDERS, DATE_ORIGINS
from topictorch.corpus.readers.batches import compacted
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
_MISSING = {*map(str.lower, MISSING_MARKS), "", "-", ".", "?"}
_ISO = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_TIME = re.compile(
    r"t?(?<!\d)\d{1,2}[:h]\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]\.?m\b\.?)? ?"
    r"(?:z\b|(?:gmt|utc)? ?[+-]\d\d(?::?\d\d)?\b)?"
)
_NUMERIC = re.compile(r"(\d{1,4}) ?[-/.年년 ] ?(\d{1,2}) ?[-/.月월 ] ?(\d{1,4})(?!\d)")
_NUMBER = re.compile(r"(-?\d{1,19})(?:[.,]\d+)?")
_POINTED_YEAR = re.compile(r"(1\d{3}|2[01]\d\d)(?:[.,](\d+))?")
# Fixed, so that a file is read the same in any year: two-digit years and guessed day counts end here.
_LAST_YEAR = 2039
_MOST_KEYS = 1_000_000  # more than the days of two thousand years
_LONGEST = 100  # characters of a value that are looked at
_FIRST_POSTS = date(2004, 1, 1)  # of Facebook, Reddit and Twitter, whose exports are in Unix time

Readings = dict[str, date]  # what a value means under each order in which it is a date
DateReader = Callable[[pl.Series], pl.Series]


class DateColumn:
    """A column that arrives in batches. What a value means depends on all the others."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._tallies: list[pl.DataFrame] = []  # for each key, its first value and row, and how many have it

    def add(self, column: pl.Series, first_row: int = 0) -> None:
        if self._tallies and self._tallies[0].height > _MOST_KEYS:
            return
        values = _values(column)
        rows = pl.DataFrame({"key": _keys(values), "value": values}).with_row_index("row")
        self._tallies.append(
            _tally(rows.with_columns(pl.col("row").cast(pl.Int64) + first_row, n=pl.lit(1, pl.Int64)))
        )
        if len(self._tallies) > 50 or sum(map(len, self._tallies)) > 2 * _MOST_KEYS:
            self._tallies = [_tally(pl.concat(self._tallies))]

    def reader(self, order: str | None, log: Log, origin: str | None) -> DateReader | None:
        """What gives the dates of any of the rows; None if the column is blank."""
        tally = _tally(pl.concat(self._tallies))
        if tally.height > _MOST_KEYS:
            raise InputError(
                f"The column {self.name} has too many different values for dates, such as "
                f"{excerpt(tally['value'][0])}; write them as 2024-01-31, or set data.date to another column."
            )
        tally = tally.filter(~pl.col("value").str.to_lowercase().is_in(_MISSING))
        if tally.is_empty():
            return None
        days = _days(tally, self.name, order, log, origin)
        return lambda column: _keys(_values(column)).replace_strict(
            tally["key"], days, default=None, return_dtype=pl.Date
        )


def parse_dates(
    column: pl.Series, order: str | None, log: Log, origin: str | None = None
) -> pl.Series | None:
    """One date or null per row; None if the column is blank. A year or a month stands for its first day."""
    if column.dtype in (pl.Date, pl.Datetime):
        return column.dt.date() if column.count() else None
    whole = DateColumn(column.name)
    whole.add(column)
    reader = whole.reader(order, log, origin)
    return None if reader is None else reader(column)


def evident_dates(column: pl.Series) -> pl.Series | None:
    """The dates, if no other rows could change their meaning: all are blank or written as 2024-01-31."""
    if column.dtype in (pl.Date, pl.Datetime):
        return column.dt.date()
    values = _values(column)
    if values.str.contains(f"^({_ISO})?$").all():
        return values.str.to_date("%Y-%m-%d", strict=False)
    return None


def _values(column: pl.Series) -> pl.Series:
    values = as_strings(column.dt.date() if column.dtype == pl.Datetime else column).str.strip_chars()
    values = values.str.head(_LONGEST)
    has_time = values.str.contains(rf"^{_ISO}[T ]\d\d:").fill_null(False)
    return values.str.head(10).zip_with(has_time, values) if has_time.any() else values


def _keys(values: pl.Series) -> pl.Series:
    """Equal for values that differ only in the time of day, so millions of time stamps have few."""
    if values.str.contains(":", literal=True).any():
        values = values.str.replace(r"(^|\D)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?", "${1}00:00")
    is_count = values.str.contains(r"^(?:[0-9]{9,19}(?:[.,]\d+)?|[0-9]{5}[.,]\d+)$").fill_null(False)
    if not is_count.any():
        return values
    digits = values.str.replace(r"[.,]\d+$", "")
    size = digits.str.len_bytes().cast(pl.Int64)
    # As in `_since`. Those that may be dates without separators keep their first eight digits.
    seconds = pl.lit(digits).str.head(size - (size - 9).clip(0) // 3 * 3).cast(pl.Int64, strict=False)
    may_be_written = (size == 5) | (size.is_in([10, 12, 14]) & digits.str.contains("^(19|20)"))
    start = pl.when(may_be_written).then(digits.str.head(8)).otherwise(pl.lit(""))
    key = pl.concat_str(pl.lit(""), size, start, seconds // 86_400, separator="\0")
    return pl.select(pl.when(is_count).then(key).otherwise(values).alias(values.name)).to_series()


def _tally(rows: pl.DataFrame) -> pl.DataFrame:
    groups = rows.drop_nulls("key").group_by("key", maintain_order=True)
    return compacted(groups.agg(pl.first("value", "row"), pl.sum("n")))


def _days(tally: pl.DataFrame, name: str, order: str | None, log: Log, origin: str | None) -> pl.Series:
    distinct = tally["value"].to_list()
    numbers = {value: found[1] for value in distinct if (found := _NUMBER.fullmatch(value))}
    # Among dates such as 200112, 90113 has lost its zero.
    if not origin and any(len(digits) == 6 and _from_digits(digits) for digits in numbers.values()):
        numbers |= {value: digits.zfill(6) for value, digits in numbers.items() if len(digits) == 5}
    counts = _counts(numbers, origin, name, log)
    if not origin:
        counts |= _pointed_years(numbers, order, name, log)
    readings = {
        value: _from_digits(numbers[value]) if len(numbers.get(value, "")) > 4 else _readings(value)
        for value in distinct
        if value not in counts
    }
    order = _order_of(readings, order, name)
    written = {value: found[order] for value, found in readings.items() if order in found}
    dates = pl.Series(list(map((written | counts).get, distinct)), dtype=pl.Date)
    unread = tally.filter(dates.is_null())
    if n_unread := int(unread["n"].sum()):
        first = unread["value"][0]
        example = f"{excerpt(first)} in row {unread['row'][0] + 1:,}"
        if 2 * n_unread > tally["n"].sum():
            may_count = first in numbers and not origin
            fix = "if they count days or seconds, set data.date_origin; else " if may_count else ""
            raise InputError(
                f"The column {name} holds values that are not dates, such as {example}; "
                f"{fix}write them as 2024-01-31, or set data.date to another column."
            )
        log.warn(
            f"The column {name} has no readable date in {counted(n_unread, 'row')}, such as "
            f"{example}; trends leave such rows out."
        )
    if any(f"{day.year}" not in value for value, day in written.items()):
        log.note(f"Two-digit years in {name} were read as {_LAST_YEAR - 99} to {_LAST_YEAR}.")
    return dates


def _counts(numbers: dict[str, str], origin: str | None, name: str, log: Log) -> dict[str, date]:
    """The dates of those values that count days, seconds or smaller units from a program's first day."""
    if origin:
        return _since(origin, {v: n for v, n in numbers.items() if len(n) != 8 or not _from_digits(n)})
    times = {v: n for v, n in numbers.items() if len(n) in (9, 10, 12, 13, 16, 19) and not _from_digits(n)}
    stamps = _since("unix", times)
    _require_unix({value: day for value, day in stamps.items() if len(numbers[value]) <= 13}, numbers, name)
    days = {value: n for value, n in numbers.items() if len(n) == 5 and 10_000 <= int(n) < 80_000}
    if days:
        latest = max(days, key=days.__getitem__)
        meanings = {each: _since(each, {latest: days[latest]})[latest] for each in ("excel", "stata", "r")}
        if meanings["stata"].year <= _LAST_YEAR:
            raise InputError(
                f"The column {name} counts days, but from when is not known: {latest} is "
                f"{meanings['excel']} in Excel, {meanings['stata']} in Stata or SAS, "
                f"and {meanings['r']} in R; set data.date_origin=excel, stata or r."
            )
    serials = _since("excel", days)
    for program, found in (("Excel dates", serials), ("Unix times", stamps)):
        for value in list(found)[:1]:
            log.note(f"Numbers in {name} were read as {program}: {value} is {found[value]}.")
    return serials | stamps


def _require_unix(stamps: dict[str, date], numbers: dict[str, str], name: str) -> None:
    """SAS's seconds and Stata's milliseconds look the same, and would be read ten years late."""
    latest = max(stamps, key=stamps.__getitem__, default=None)
    if latest is None or _FIRST_POSTS <= stamps[latest] <= date.today() + timedelta(1):
        return
    unit, program = ("seconds", "SAS") if len(numbers[latest]) <= 10 else ("milliseconds", "Stata")
    other = _since(program.lower(), {latest: numbers[latest]})[latest]
    raise InputError(
        f"The column {name} counts {unit}, but from when is not known: {latest} is {stamps[latest]} as a "
        f"Unix time and {other} in {program}; set data.date_origin=unix or {program.lower()}."
    )


def _pointed_years(values: Iterable[str], order: str | None, name: str, log: Log) -> dict[str, date]:
    """The dates of values such as 2020.5, where the whole column tells a fraction from a month."""
    years = {value: found for value in values if (found := _POINTED_YEAR.fullmatch(value))}
    after = {value: found[2] for value, found in years.items() if int(found[2] or 0)}
    if not after:
        return {}
    first = next(iter(after))
    are_months = all(len(each) <= 2 and int(each) <= 12 for each in after.values())
    if order == "ym" or (are_months and any(len(each) == 2 for each in after.values())):
        # Among 2020.09 and 2020.11, 2020.1 is October, which lost its zero as a number.
        lost_zero = any(each[0] == "0" for each in after.values()) and "10" not in after.values()
        months = {value: "10" if lost_zero and each == "1" else each for value, each in after.items()}
        return {value: day for value, month in months.items() if (day := _day(value[:4], month, 1))}
    fractions = {value: float(f"0.{each}") for value, each in after.items()}
    # R's monthly series count in twelfths, so that 2020.083 is February.
    in_twelfths = all(abs(12 * each - round(12 * each)) < 0.05 and each < 0.95 for each in fractions.values())
    dates = {}
    for value, fraction in fractions.items():
        start = date(int(value[:4]), 1, 1)
        n_days = (start.replace(year=start.year + 1) - start).days
        by_day = start + timedelta(min(int(fraction * n_days + 0.05), n_days - 1))
        dates[value] = start.replace(month=round(12 * fraction) + 1) if in_twelfths else by_day
    if are_months and len(after) == len(years) and order != "ymd":
        raise InputError(
            f"In column {name}, {first} may be the month {_day(first[:4], after[first], 1):%Y-%m} or the "
            f"decimal year for {dates[first]}; set data.date_order=ym for months, or ymd for decimal years."
        )
    log.note(f"Numbers in {name} were read as decimal years: {first} is {dates[first]}.")
    return dates


def _since(origin: str, numbers: dict[str, str]) -> dict[str, date]:
    """A number's size tells its unit. SPSS counts only seconds, and Stata's times are in milliseconds."""
    dates = {}
    for value, digits in numbers.items():
        number, size = int(digits), len(digits.lstrip("-"))
        if origin == "stata" and size > 6:
            days = number // 86_400_000
        else:
            days = number if size <= 6 else number // (86_400 * 1000 ** max(0, (size - 9) // 3))
        with suppress(OverflowError):
            if 1600 <= (day := DATE_ORIGINS[origin] + timedelta(days)).year <= 2200:
                dates[value] = day
    return dates


def parse_date(value: str) -> date | None:
    """The date in a line of text, if it can be read in only one way."""
    days = set(_readings(value).values())
    return days.pop() if len(days) == 1 else None


def _order_of(readings: dict[str, Readings], given: str | None, name: str) -> str:
    """The order of day, month and year that the whole column fits, unless several do and they disagree."""
    dated = {value: found for value, found in readings.items() if found}
    orders = [order for order in DATE_ORDERS if all(order in found for found in dated.values())]
    if given:
        return "ym" if orders == ["ym"] else given
    if not orders:
        misfits = (next((v for v in dated if order not in dated[v]), "") for order in ("mdy", "dmy"))
        examples = " and ".join(dict.fromkeys(misfits))
        raise InputError(
            f"The column {name} mixes day-first and month-first dates, such as {examples}; write them "
            "one way, or set data.date_order=dmy or mdy to leave the others out."
        )
    for value, found in dated.items():
        # Among separators, a two-digit year comes first only where little else fits, or on request.
        meanings = {found[order]: order for order in (orders if value.isdigit() else orders[:2])}
        if len(meanings) > 1:
            raise InputError(
                f"In column {name}, year, month and day can't be told apart: {value} may be "
                f"{' or '.join(map(str, meanings))}; set data.date_order={' or '.join(meanings.values())}."
            )
    return orders[0]


def _readings(value: str) -> Readings:
    text = value[:_LONGEST].lower()
    if not text.isascii():
        text = normalize("NFC", "".join(c for c in normalize("NFKD", text) if not combining(c)))
    text = _TIME.sub(" ", text).strip(" ,'\"")
    if text.isdecimal() and len(text) > 4:
        return _from_digits(text)
    numeric = _NUMERIC.search(text)
    if numeric is None or _month_in(text[numeric.start() :]):
        day = _from_period(text) or _from_words(text)
    elif len(numeric[1]) == 4:
        day = _day(*numeric.groups())
    else:
        return _in_each_order(*numeric.groups())
    return dict.fromkeys(DATE_ORDERS, day) if day else {}


def _in_each_order(first: str, second: str, third: str) -> Readings:
    days = {
        "dmy": _day(third, second, first),
        "mdy": _day(third, first, second),
        "ymd": _day(first, second, third),
    }
    return {order: day for order, day in days.items() if day}


def _day(year: str, month: str | int, day: str | int) -> date | None:
    if len(year) not in (2, 4) or len(str(day)) > 2:
        return None
    full_year = int(year) if len(year) == 4 else _LAST_YEAR - (_LAST_YEAR - int(year)) % 100
    try:
        return date(full_year, int(month), int(day))
    except ValueError:
        return None


def _from_digits(digits: str) -> Readings:
    """A date without separators: 200112, 15012020, 20200115, or that with its time."""
    if not digits.isdecimal():
        return {}
    begins_with_year = 1500 <= int(digits[:4]) <= 2200
    if len(digits) == 6:
        month = begins_with_year and _day(digits[:4], digits[4:], 1)
        return _in_each_order(digits[:2], digits[2:4], digits[4:]) | ({"ym": month} if month else {})
    # As a Unix time, 202001151030 would fall in 1976, and 2020011510 in 2034.
    is_with_time = len(digits) in (10, 12, 14) and digits.startswith(("19", "20"))
    is_year_first = begins_with_year and (len(digits) == 8 or is_with_time)
    if is_year_first and (day := _day(digits[:4], digits[4:6], digits[6:8])):
        return dict.fromkeys(DATE_ORDERS, day)
    if len(digits) in (7, 8) and 1500 <= int(digits[-4:]) <= 2200:
        return _in_each_order(digits[:-6], digits[-6:-4], digits[-4:])
    return {}


def _from_period(text: str) -> date | None:
    if found := re.fullmatch(r"(\d{4})(?:[.,]0|年)?", text):
        return _day(found[1], 1, 1) if 1000 <= int(found[1]) <= 2200 else None
    if found := re.fullmatch(r"(\d{4}) ?[-/.m年] ?(\d{1,2})月?", text):
        return _day(found[1], found[2], 1)
    if found := re.fullmatch(r"(\d{1,2})[-/.](\d{4})", text):
        return _day(found[2], found[1], 1)
    if found := re.fullmatch(r"(?:(\d{4})[- ]?q([1-4])|q([1-4])[- /]?(\d{4}))", text):
        return _day(found[1] or found[4], 3 * int(found[2] or found[3]) - 2, 1)
    if found := re.fullmatch(r"([12]\d{3})w([1-4]?\d|5[0-2])", text):  # Stata's weeks begin with the year
        return date(int(found[1]), 1, 1) + timedelta(weeks=int(found[2]) - 1)
    if found := re.fullmatch(r"(\d{4})h([12])", text):
        return _day(found[1], 6 * int(found[2]) - 5, 1)
    return None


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
