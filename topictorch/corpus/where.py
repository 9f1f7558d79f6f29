"""`data.where`: a condition on the columns, which chooses rows.

Python's parser gives it its structure, from a text in which names and values are only numbered placeholders.
Nothing is ever compiled or run.
"""

import ast
import operator
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from functools import reduce
from itertools import pairwise
from typing import Any

import polars as pl

from topictorch.corpus.columns import ROW, as_strings, may_be_thousands, refuse_unclear_points
from topictorch.corpus.notes import excerpt
from topictorch.corpus.readers.dates import parse_date
from topictorch.corpus.roles import labels_of, looks_missing, tidied
from topictorch.errors import InputError

_TOKEN = re.compile(
    r"""\s*(?:(?P<text>'(?:[^']|'')*'|"(?:[^"]|"")*"|[‘“„][^’“”]*[’“”])|`(?P<column>[^`]+)`
    |(?P<day>\d{4}-\d\d(?:-\d\d)?(?![\w.]))|(?P<number>[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.]))
    |(?P<word>\w[\w.]*)|(?P<sign>[=!<>]=|<>|&&?|\|\|?|[=<>!()\[\],]))""",
    re.VERBOSE,
)
_SIGNS = {"=": "==", "<>": "!=", "&": "and", "&&": "and", "|": "or", "||": "or", "!": "not"}
_KEYWORDS = ("and", "or", "not", "in", "is")
_CONSTANTS = {"true": True, "false": False, **dict.fromkeys(["none", "null", "na", "missing"])}
_TRUTHS = {True: ["true", "t", "yes", "y", "1"], False: ["false", "f", "no", "n", "0"]}
_ORDERINGS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
_MIRRORED = {ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Gt: ast.Lt, ast.GtE: ast.LtE}
_PERIOD = re.compile(r"([12]\d{3})(?:-(\d\d)(?:-(\d\d))?)?")


@dataclass(frozen=True)
class Column:
    name: str


@dataclass(frozen=True)
class Cells:
    """A column of one batch."""

    values: pl.Series
    is_dated: bool  # it is the column of dates, or of a type that only dates have
    dates: Callable[[], pl.Series]
    distinct: Callable[[], pl.Series]  # the first distinct values of the whole column


# Each fault is a mask of rows, their values, and what these should have been.
Faults = list[tuple[pl.Series, pl.Series, str]]
Condition = Callable[[Callable[[str], Cells], Faults], pl.Series]


class Where:
    """A missing value equals nothing, and is neither above nor below anything."""

    def __init__(self, text: str) -> None:
        self.text, self._operands = text, list[Any]()
        self.may_be_dates: set[str] = set()  # the columns that are compared with something like a date
        self.needs_distinct: set[str] = set()  # those in which other rows tell what NA or 1.200 means
        self._seen: dict[tuple[str, str], bool] = {}  # whether a column has had a word that is asked for
        try:
            self._condition = self._compiled(ast.parse(" ".join(self._words()), mode="eval").body)
        except (SyntaxError, RecursionError, MemoryError):
            raise self._unreadable() from None

    def mask(self, batch: pl.DataFrame, cells: Callable[[str], Cells]) -> pl.Series:
        """A value that cannot be compared is an error, unless the rest of the condition settles its row."""
        faults: Faults = []
        mask = self._condition(cells, faults)
        for is_faulty, values, expected in faults:
            if len(rows := (is_faulty & mask.is_null()).arg_true()):
                value = values[rows[0]]
                if self.text.isidentifier() and value[0].isdigit():  # all that a shell leaves of year>2000
                    raise self._unreadable("put the whole condition in quotation marks")
                raise InputError(
                    f"data.where takes the column {values.name} for {expected}, but row "
                    f"{batch[ROW][rows[0]] + 1:,} has {excerpt(value, 40)}; {_remedy(values.name, value)}."
                )
        return mask

    def unseen(self) -> list[str]:
        """The words that no row has had, which may be misspelt."""
        return [f"{excerpt(word, 40)} in {name}" for (name, word), seen in self._seen.items() if not seen]

    def _unreadable(self, advice: str = "") -> InputError:
        usual = "write a condition such as \"year >= 2000 and party in ('Labour', 'Green')\""
        return InputError(f"data.where={excerpt(self.text, 200)} cannot be read; {advice or usual}.")

    def _words(self) -> Iterator[str]:
        at, was_name = 0, False
        while self.text[at:].strip():
            if (token := _TOKEN.match(self.text, at)) is None:
                raise self._unreadable()
            kind, at = str(token.lastgroup), token.end()
            word, follows_name = token[kind], was_name
            was_name = kind == "word" and word.lower() not in _KEYWORDS
            if kind == "sign" or (kind == "word" and not was_name):
                yield _SIGNS.get(word, word.lower())
            elif was_name and follows_name and isinstance(self._operands[-1], Column):
                self._operands[-1] = Column(f"{self._operands[-1].name} {word}")
            else:
                self._operands.append(_operand(kind, word))
                yield f"_{len(self._operands) - 1}"

    def _compiled(self, node: ast.expr) -> Condition:
        match node:
            case ast.BoolOp(op, values):
                return _combined(
                    operator.and_ if isinstance(op, ast.And) else operator.or_, map(self._compiled, values)
                )
            case ast.UnaryOp(ast.Not(), operand):
                return _negated(self._compiled(operand))
            case ast.Compare(left, ops, others):
                pairs = zip(ops, pairwise(map(self._value, [left, *others])), strict=True)
                return _combined(operator.and_, (self._comparison(type(op), *pair) for op, pair in pairs))
            case ast.Name() if isinstance(column := self._value(node), Column):
                return self._comparison(ast.Eq, column, True)
        raise self._unreadable()

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return self._operands[int(name[1:])]
            case ast.List(items) | ast.Tuple(items) if items and all(isinstance(i, ast.Name) for i in items):
                return list(map(self._value, items))
        raise self._unreadable()

    def _comparison(self, op: Any, left: Any, right: Any) -> Condition:
        if opposite := {ast.NotEq: ast.Eq, ast.IsNot: ast.Is, ast.NotIn: ast.In}.get(op):
            return _negated(self._comparison(opposite, left, right))
        if op is ast.In and isinstance(left, str) and isinstance(right, Column):
            return lambda cells, _: _contains(cells(right.name).values, left)
        if isinstance(right, Column) and not isinstance(left, Column):
            op, left, right = _MIRRORED.get(op, op), right, left
        column = Column(left) if isinstance(left, str) else left  # SQL puts names in quotation marks
        if not isinstance(column, Column) or (isinstance(right, list) and op in _ORDERINGS):
            raise self._unreadable()
        values = right if isinstance(right, list) else [right]
        if any(map(_period, values)):
            self.may_be_dates.add(column.name)
        if op in _ORDERINGS or not all(value and isinstance(value, str) for value in values):
            self.needs_distinct.update(each.name for each in (column, *values) if isinstance(each, Column))
        return lambda cells, faults: self._compared(op, cells(column.name), values, cells, faults)

    def _compared(
        self, op: Any, own: Cells, values: list[Any], cells: Callable[[str], Cells], faults: Faults
    ) -> pl.Series:
        """Whether the comparison holds for any of `values`. Null where a cell is of the wrong kind."""
        name, text = own.values.name, as_strings(own.values).str.strip_chars()
        is_missing = looks_missing(text)
        compare = _ORDERINGS.get(op, operator.eq)
        results, words, numbers = [], [], []
        for value in values:
            period = _period(value)
            is_day = isinstance(value, str) and (len(value) == 10 or (len(value) == 7 and op in _ORDERINGS))
            if period and (own.is_dated or is_day):
                results.append(_in_relation(op, own.dates(), *period))
            elif isinstance(value, Column) and op in _ORDERINGS:
                other = cells(value.name)
                if own.is_dated and other.is_dated:
                    results.append(compare(own.dates(), other.dates()).fill_null(False))
                else:
                    theirs = as_strings(other.values).str.strip_chars()
                    found = compare(_numbers(own, text, faults), _numbers(other, theirs, faults))
                    results.append(found & ~is_missing & ~looks_missing(theirs))
            elif isinstance(value, Column):
                theirs = as_strings(cells(value.name).values)
                if op is ast.In:
                    raise self._unreadable(
                        f"to look for a word, put it in quotes, as in 'tax' in {value.name}"
                    )
                results.append(((_folded(text) == _folded(theirs)) & ~is_missing).fill_null(False))
            elif type(value) in (int, float):
                numbers.append(value)
            elif op in _ORDERINGS:
                if not isinstance(value, str) or not re.fullmatch(r"-?\d+(\.\d+)?", value):
                    raise self._unreadable("only numbers, and dates written as '2024-01-31', have an order")
                numbers.append(_operand("number", value))
            elif value is None or value == "":
                results.append(own.dates().is_null() if own.is_dated else is_missing & ~_is_name(text, own))
            elif isinstance(value, bool):
                folded = _folded(text)
                is_faulty = ~folded.is_in(_TRUTHS[True] + _TRUTHS[False]) & ~is_missing
                faults.append((is_faulty, text, "true or false"))
                results.append((folded.is_in(_TRUTHS[value]) & ~is_missing).set(is_faulty, None))
            elif own.is_dated:
                raise self._unreadable(f"{name} is compared with dates written as '2024-01-31'")
            else:
                words.append(value)
        if words:
            folded, wanted = _folded(text), _folded(pl.Series(words))
            results.append(folded.is_in(wanted.implode()).fill_null(False))
            for word, is_seen in zip(words, wanted.is_in(folded.filter(results[-1]).implode()), strict=True):
                self._seen[name, word] = is_seen or self._seen.get((name, word), False)
        if numbers:
            floats, whole = _numbers(own, text, faults), text.cast(pl.Int64, strict=False)
            for number in numbers:
                found = compare(floats, float(number))
                if isinstance(number, int) and 2**53 <= abs(number) < 2**63:  # floats would confuse long ids
                    found = compare(whole, number).fill_null(found)
                results.append(found & ~is_missing)
        return reduce(operator.or_, results)


def _operand(kind: str, word: str) -> Any:
    if kind == "number":
        return int(word) if word.lstrip("+-").isdecimal() and len(word) < 100 else float(word)
    if kind == "text":
        return word[1:-1].replace(2 * word[0], word[0])
    if kind == "word" and word.lower() in _CONSTANTS:
        return _CONSTANTS[word.lower()]
    return word if kind == "day" else Column(word)


def _combined(join: Callable[[Any, Any], Any], conditions: Iterator[Condition]) -> Condition:
    each = list(conditions)
    return lambda cells, faults: reduce(join, (condition(cells, faults) for condition in each))


def _negated(condition: Condition) -> Condition:
    return lambda cells, faults: ~condition(cells, faults)


def _period(value: Any) -> tuple[date, date] | None:
    """The first and last day of 2024, '2024-01' or '2024-01-31'."""
    if found := _PERIOD.fullmatch(str(value)):
        month, day = (int(part) if part else None for part in found.groups()[1:])
        with suppress(ValueError):
            first = date(int(found[1]), 1 if month is None else month, 1 if day is None else day)
            if day or not month:
                return first, first if day else first.replace(month=12, day=31)
            return first, (first + timedelta(31)).replace(day=1) - timedelta(1)
    return None


def _in_relation(op: Any, dates: pl.Series, first: date, last: date) -> pl.Series:
    if op in _ORDERINGS:
        return _ORDERINGS[op](dates, first if op in (ast.Lt, ast.GtE) else last).fill_null(False)
    return dates.is_between(first, last).fill_null(False)


def _numbers(cells: Cells, text: pl.Series, faults: Faults) -> pl.Series:
    if may_be_thousands(cells.values).any():
        refuse_unclear_points(pl.concat([cells.distinct(), text]))
    numbers = text.cast(pl.Float64, strict=False).fill_nan(None)
    faults.append((numbers.is_null() & ~looks_missing(text), text, "numbers"))
    return numbers


def _remedy(column: str, value: str) -> str:
    """Leaving a row out is no remedy where its value is only written in another way."""
    if re.fullmatch(r"[-+−]?[$€£]?\s?\d[\d.,'’\s]*[%$€£]?", value) and value.count(".") < 2:
        return "save the numbers like 1234.5, with a decimal point and nothing between the thousands"
    if re.search(r"\d[-/.]\d+[-/.]\d", value) or parse_date(value):
        return "if these are dates, compare them with a whole date in quotes, as '2024-01-31'"
    return f'mend it, or leave such rows out by adding "and {column} != {excerpt(value, 40)}"'


def _is_name(text: pl.Series, own: Cells) -> pl.Series:
    """As among groups, NA can be Namibia, and None an answer, though not among numbers or truth values."""
    marks = text.str.to_lowercase()
    if not (may_be := marks.is_in(["na", "none"]).fill_null(False)).any():
        return may_be
    known = own.distinct()
    others = known.filter(~looks_missing(known)).str.to_lowercase()
    if (others.cast(pl.Float64, strict=False).is_not_null() | others.is_in(["true", "false"])).all():
        return may_be & False
    labels = labels_of(pl.concat([pl.Series(text.name, ["NA"]), known]), "cluster")
    return may_be & ((marks == "none") | (labels[0] is not None))


def _folded(text: pl.Series) -> pl.Series:
    """Without what tells the spellings of one group apart."""
    distinct = text.unique().drop_nulls()
    plain = tidied(distinct).str.replace_all("’", "'")
    return text.replace(distinct, plain.str.to_uppercase().str.to_lowercase())


def _contains(column: pl.Series, part: str) -> pl.Series:
    """In any case, with any white space or apostrophe, and with accents stored in either way."""
    forms = dict.fromkeys(pl.escape_regex(unicodedata.normalize(form, part)) for form in ("NFC", "NFD"))
    pattern = re.sub("['’]", "['’]", re.sub(r"\s+", r"\\s+", "|".join(forms)))
    return as_strings(column).str.contains(f"(?i){pattern}").fill_null(False)
