"""The text of a formula as terms. What is not in this grammar is refused, and nothing is evaluated.

sum      = product {("+" | "-") product}
product  = crossing {("*" | "/") crossing}
crossing = power {":" power}
power    = ("(" sum ")" | "1" | factor) ["^" number]
factor   = column | function "(" argument {"," [option "="] number} ")"
argument = number ("+" | "*") operand | operand [("+" | "-" | "*" | "/" | "^") number]
operand  = factor | "(" argument ")"
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

import numpy as np

from topictorch.corpus.columns import find_column
from topictorch.corpus.notes import excerpt
from topictorch.errors import InputError

ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
POINTWISE = ("log", "log2", "log10", "log1p", "sqrt", "scale", "I")
# Each with its options, in R's order, and their defaults. A df of 0 is left to the function.
BASES = {
    "bs": {"df": 0, "degree": 3},
    "s": {"df": 0},
    "cr": {"df": 4},
    "ns": {"df": 4},
    "poly": {"degree": 1},
}
_CATEGORIES = ("C", "factor", "as.factor")

_MOST_TERMS = 500
_MOST_CROSSED = 6  # factors in one term
_MOST_PARENTHESES = 100
_LARGEST_OPTION = 100

_LETTER = r"(?:[\w.]|[^\x00-\x7f\s])"  # \w lacks the vowel signs of Indic scripts
_NAME = re.compile(rf"`[^`]+`|{_LETTER}+")
_NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?")
_TOKEN = re.compile(rf"{_NUMBER.pattern}(?!{_LETTER})|{_NAME.pattern}|\*\*|\S")


@dataclass(frozen=True)
class Factor:
    """One column, and what is done to it."""

    column: str
    text: str
    steps: tuple[tuple[str, float], ...] = ()  # innermost first: a function, or an operator and its number
    coding: str | None = None  # "C", or a key of BASES
    options: dict[str, int] = field(default_factory=dict, compare=False)


Term = frozenset[Factor]  # the intercept is the empty one


def terms_of(formula: str, columns: Sequence[str]) -> list[tuple[Factor, ...]]:
    """In R's order: the intercept, the main effects, then ever higher interactions."""
    parser = _Parser(formula, columns)
    if parser.tokens.count("(") > _MOST_PARENTHESES:
        raise _too_large()
    if "~" in parser.tokens[1:]:
        raise InputError("The topics are the outcome, so set effects.formula= to what follows the ~ alone.")
    parser.accept("~")
    terms = sorted(dict.fromkeys([Term(), *parser.sum()]), key=len)
    parser.expect("")
    return [tuple(sorted(term, key=parser.factors.index)) for term in terms]


def as_typed(column: str) -> str:
    """A column's name as a formula needs it."""
    return column if _NAME.fullmatch(column) and not _NUMBER.fullmatch(column) else f"`{column}`"


class _Parser:
    def __init__(self, formula: str, columns: Sequence[str]) -> None:
        self.formula, self.columns = formula, columns
        self.tokens = ["^" if token == "**" else token for token in _TOKEN.findall(formula)] + [""]
        self.factors: list[Factor] = []  # as they appear

    def sum(self) -> list[Term]:
        terms = [] if self.tokens[0] == "-" else self.product()
        while sign := self.accept("+", "-"):
            others = self.product()
            if sign == "-" and Term() in others:
                raise _no_intercept()
            terms = _distinct(terms + others) if sign == "+" else [t for t in terms if t not in others]
        return terms

    def product(self) -> list[Term]:
        terms = self.crossing()
        while sign := self.accept("*", "/"):
            others = self.crossing()
            added = (
                others + _crossed(terms, others) if sign == "*" else _crossed([Term().union(*terms)], others)
            )
            terms = _distinct(terms + added)
        return terms

    def crossing(self) -> list[Term]:
        terms = self.power()
        while self.accept(":"):
            terms = _crossed(terms, self.power())
        return terms

    def power(self) -> list[Term]:
        if self.tokens[0] == "0":
            raise _no_intercept()
        if self.accept("1"):
            terms = [Term()]
        elif self.accept("("):
            terms = self.sum()
            self.expect(")")
        else:
            self.factors.append(self.factor())
            terms = [Term(self.factors[-1:])]
        if not self.accept("^"):
            return terms
        if len(terms) == 1:  # R would drop the power without a word
            raise InputError(
                "In effects.formula, ^ crosses terms, as in (a + b)^2; for a square write I(x^2)."
            )
        crossed = terms
        for _ in range(self.whole_number() - 1):
            crossed = _crossed(crossed, terms)
        return crossed

    def factor(self) -> Factor:
        if _NUMBER.fullmatch(self.tokens[0]) or not _NAME.fullmatch(self.tokens[0]):
            raise self.unexpected()
        name = self.tokens.pop(0)
        if not self.accept("("):
            column = column_named(name.strip("`"), self.columns, "effects.formula", self.formula)
            return Factor(column, column)
        if name not in (functions := (*BASES, *_CATEGORIES, *POINTWISE)):
            raise InputError(
                f"A formula has no function {excerpt(name)}; effects.formula= takes {', '.join(functions)}. "
                "A reference level is set by effects.reference.COLUMN=LEVEL."
            )
        inner, given = self.argument(), self.options(name)
        self.expect(")")
        if name in _CATEGORIES:
            if inner.steps:
                raise InputError(f"In effects.formula, {name}() takes a column alone, not {inner.text}.")
            return replace(inner, coding="C")
        text = f"{name}({inner.text}{''.join(f', {key}={value}' for key, value in given.items())})"
        if name in BASES:
            return replace(inner, text=text, coding=name, options=BASES[name] | given)
        return replace(inner, text=text, steps=(*inner.steps, (name, 0)))

    def options(self, function: str) -> dict[str, int]:
        given: dict[str, int] = {}
        while self.accept(","):
            free = [key for key in BASES.get(function, ()) if key not in given]
            if not free:
                raise self.unexpected()
            if key := self.accept(*free):
                self.expect("=")
            given[key or free[0]] = self.whole_number()
        return given

    def argument(self) -> Factor:
        if _NUMBER.fullmatch(self.tokens[0]):
            number, sign, inner = self.number(), self.expect("+", "*"), self.operand()
        else:
            inner = self.operand()
            if self.tokens[0] not in ARITHMETIC:
                return inner
            sign, number = self.tokens.pop(0), self.number()
        text = f"{inner.text}^{number}" if sign == "^" else f"{inner.text} {sign} {number}"
        return replace(inner, text=text, steps=(*inner.steps, (sign, float(number))))

    def operand(self) -> Factor:
        if self.accept("("):
            inner = self.argument()
            self.expect(")")
            return replace(inner, text=f"({inner.text})")
        inner = self.factor()
        if inner.coding:
            raise InputError("In effects.formula, a category, spline or polynomial cannot be in a function.")
        return inner

    def number(self) -> str:
        if not _NUMBER.fullmatch(self.tokens[0]):
            raise self.unexpected()
        return self.tokens.pop(0)

    def whole_number(self) -> int:
        number = float(self.number())
        if not (1 <= number <= _LARGEST_OPTION and number.is_integer()):
            raise InputError(
                f"In effects.formula, {number:g} should be a whole number from 1 to {_LARGEST_OPTION}."
            )
        return int(number)

    def accept(self, *tokens: str) -> str | None:
        return self.tokens.pop(0) if self.tokens[0] in tokens else None

    def expect(self, *tokens: str) -> str:
        if self.tokens[0] not in tokens:
            raise self.unexpected()
        return self.tokens.pop(0)

    def unexpected(self) -> InputError:
        fault = f"cannot be read from {excerpt(self.tokens[0])} on" if self.tokens[0] else "ends too soon"
        return InputError(
            f"The formula {excerpt(self.formula, 100)} {fault}. Write it like "
            "effects.formula='party * age + bs(date, df=5)', with `backticks` around a name that has "
            "spaces or signs."
        )


def column_named(name: str, columns: Sequence[str], option: str, formula: str = "") -> str:
    if (found := find_column(columns, name)) is not None:
        return found
    unquoted = [column for column in columns if column.startswith(name) and column in formula]
    likely = unquoted or get_close_matches(name, columns, n=1, cutoff=0.6)
    listed = ", ".join(excerpt(column, 40) for column in columns[:20]) + ", …" * (len(columns) > 20)
    hint = f"did you mean {as_typed(likely[0])}?" if likely else f"choose among {listed}."
    raise InputError(
        f"{option} names {excerpt(name)}, but the data has no such column beside its text; {hint}"
    )


def _crossed(left: list[Term], right: list[Term]) -> list[Term]:
    return _distinct([first | second for first in left for second in right])


def _distinct(terms: list[Term]) -> list[Term]:
    terms = list(dict.fromkeys(terms))
    if len(terms) > _MOST_TERMS or any(len(term) > _MOST_CROSSED for term in terms):
        raise _too_large()
    return terms


def _too_large() -> InputError:
    return InputError(
        f"A formula can have {_MOST_TERMS} terms, {_MOST_CROSSED} variables in an interaction and "
        f"{_MOST_PARENTHESES} pairs of parentheses at most; set effects.formula= to a shorter one."
    )


def _no_intercept() -> InputError:
    return InputError("The intercept cannot be removed; leave 0 and -1 out of effects.formula=.")
