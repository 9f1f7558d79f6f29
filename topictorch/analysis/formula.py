"""From a formula and the documents' columns to a design matrix, and to the rows that predict from it.

formulaic evaluates Python, so it sees only numbers and names made up here. It supplies the splines and
polynomials, and decides which categories of a term leave out their reference level.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from formulaic import Formula, transforms
from scipy.linalg.lapack import dpotrf

from topictorch.analysis.covariates import covariate_of
from topictorch.analysis.formula_grammar import ARITHMETIC, BASES, Factor, as_typed, column_named, terms_of
from topictorch.analysis.prevalence import in_natural_order, main_range
from topictorch.corpus.columns import as_strings, find_column
from topictorch.corpus.notes import counted, excerpt
from topictorch.errors import InputError

MAX_COLUMNS = 2_000
MAX_CELLS = 500_000_000  # 4 GB
_MOST_LEVELS, _MOST_POINTS = 50, 40  # in a grid
_NEARLY_ALL = 0.8  # levels for each row
_UNEXPLAINED = 1e-11  # the share of a column's variance below which it is collinear
_CELLS_AT_ONCE = 2**22
_DAYS_A_YEAR = 365.25
_FUNCTIONS: dict[str, Callable] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "I": np.asarray,
}


@dataclass(frozen=True)
class Grid:
    """`rows @ coefficients` predicts at each value, with the other variables as they were observed."""

    variable: str
    kind: str  # "category", "number" or "date"
    values: list[str]
    rows: np.ndarray  # (len(values), P)


@dataclass(frozen=True)
class Design:
    matrix: np.ndarray  # (n, P) of full rank, the intercept first
    terms: list[str]  # a name for each column
    is_basis: np.ndarray  # (P,) a spline's or polynomial's column, which means nothing alone
    used: np.ndarray  # (N,) over the input rows
    missing: dict[str, int]  # eligible rows left out, under each column that they lack
    variables: list[str]
    references: dict[str, str]  # each category's reference level
    grids: list[Grid] = field(default_factory=list, repr=False)  # one for each variable


@dataclass(frozen=True)
class _Coding:
    """How a factor turns its variable's values into columns."""

    names: list[str]
    encode: Callable[[pl.Series], np.ndarray]  # (len(names), values); the first call fixes knots and scales
    reference: str | None = None  # a category's, which is its first column


# A column of the design is the product of one column from each of its factors.
_Column = tuple[tuple[Factor, int], ...]


def design_of(
    formula: str,
    columns: pl.DataFrame,
    eligible: np.ndarray,
    reference: Mapping[str, Any] = {},
    dates: Mapping[str, pl.Series] = {},
) -> Design:
    """The design of those `eligible` rows that have every variable. `dates` are columns already parsed."""
    terms = terms_of(formula, columns.columns)
    factors = list(dict.fromkeys(factor for term in terms for factor in term))
    variables = {}
    for name in dict.fromkeys(factor.column for factor in factors):
        as_category = all(factor.coding == "C" for factor in factors if factor.column == name)
        variables[name] = covariate_of(columns[name], dates.get(name), as_category)
    variables, used, missing = _complete_rows(variables, np.asarray(eligible, dtype=bool))

    chosen = {column_named(key, columns.columns, "effects.reference"): reference[key] for key in reference}
    codings = {
        factor: _coding(factor, variables[factor.column], chosen.get(factor.column)) for factor in factors
    }
    references = {f.column: coding.reference for f, coding in codings.items() if coding.reference is not None}
    for name in chosen.keys() - references.keys():
        raise InputError(
            f"effects.reference.{name} is set, but {name} is not a category in the formula; "
            f"leave that out, or write C({as_typed(name)}) in effects.formula=."
        )

    layout = _layout(terms, codings, int(used.sum()))
    names = [":".join(codings[factor].names[i] for factor, i in column) or "intercept" for column in layout]
    observed = {factor: coding.encode(variables[factor.column]) for factor, coding in codings.items()}
    for factor, encoded in observed.items():
        _require_finite(factor, variables[factor.column], encoded)
    matrix = np.empty((used.sum(), len(layout)), order="F")
    for at, column in enumerate(layout):
        matrix[:, at] = math.prod(observed[factor][i] for factor, i in column)
    is_basis = np.array([any(factor.coding in BASES for factor, _ in column) for column in layout])
    _require_full_rank(matrix, names, is_basis)
    grids = [
        _grid(values, values.name in references, layout, codings, observed) for values in variables.values()
    ]
    return Design(matrix, names, is_basis, used, missing, list(variables), references, grids)


def _complete_rows(
    variables: dict[str, pl.Series], eligible: np.ndarray
) -> tuple[dict[str, pl.Series], np.ndarray, dict[str, int]]:
    used, missing = eligible.copy(), {}
    for name, values in variables.items():
        lacking = eligible & values.is_null().to_numpy()
        if lacking.any():
            missing[name] = int(lacking.sum())
            used &= ~lacking
    if missing and not used.any():
        counts = ", ".join(f"{name} is missing in {counted(n, 'row')}" for name, n in missing.items())
        raise InputError(f"No row has every variable: {counts}; take one out of effects.formula=.")
    if not used.any():
        raise InputError("No document has scores, so there are no effects to estimate.")
    variables = {name: values.filter(used) for name, values in variables.items()}
    for name, values in variables.items():
        if values.n_unique() == 1:
            raise InputError(
                f"The term {name} is constant: it is {excerpt(as_strings(values[:1])[0])} in the "
                f"{counted(len(values), 'row')} that can be used; take it out of effects.formula=."
            )
    return variables, used, missing


def _coding(factor: Factor, values: pl.Series, reference: Any) -> _Coding:
    if factor.coding == "C" or (values.dtype == pl.String and factor == Factor(values.name, values.name)):
        return _category(values, reference)
    if values.dtype == pl.String:
        raise InputError(
            f"The term {factor.text} needs numbers or dates, but {values.name} holds text such as "
            f"{excerpt(values[0])}; write {as_typed(values.name)} alone in effects.formula=."
        )
    states: list[dict] = [{} for _ in factor.steps]
    first_day = values.to_physical().min()

    def numbers(given: pl.Series) -> np.ndarray:
        x = given.to_physical().to_numpy()
        if given.dtype == pl.Date:
            x = (x - first_day) / _DAYS_A_YEAR
        with np.errstate(all="ignore"):
            for (name, number), state in zip(factor.steps, states, strict=True):
                if name == "scale":
                    if not state:  # or one undefined value would spoil all, and the wrong one be named
                        _require_finite(factor, given, x)
                    x = transforms.scale(x, _state=state)
                else:
                    x = ARITHMETIC[name](x, number) if name in ARITHMETIC else _FUNCTIONS[name](x)
        return x

    x = numbers(values)
    _require_finite(factor, values, x)
    if factor.coding is None:
        return _Coding([factor.text], lambda given: numbers(given)[None])
    width, basis = _basis(factor, x)
    return _Coding([f"{factor.text}[{i + 1}]" for i in range(width)], lambda given: basis(numbers(given)))


def _category(values: pl.Series, reference: Any) -> _Coding:
    name, levels = values.name, values.unique()
    if len(levels) > max(2, _NEARLY_ALL * len(values)):
        raise InputError(
            f"The term {name} has {len(levels):,} levels in {len(values):,} rows, nearly one for each; "
            "take it out of effects.formula=, or use a column with broader categories."
        )
    levels = in_natural_order(levels)
    labels = as_strings(levels).to_list()
    first = labels[0] if reference is None else _level_named(reference, labels, name)
    order = np.argsort([label != first for label in labels], kind="stable")

    def encode(given: pl.Series) -> np.ndarray:
        return order[:, None] == given.replace_strict(levels, pl.Series(np.arange(len(levels)))).to_numpy()

    return _Coding([f"{name}[{labels[i]}]" for i in order], encode, first)


def _level_named(reference: Any, labels: list[str], name: str) -> str:
    typed = pl.Series([str(reference)])
    as_number = as_strings(typed.cast(pl.Float64, strict=False))[0]  # 2.0 and 02 are 2
    found = find_column(labels, typed[0]) or (as_number in labels and as_number)
    if not found:
        listed = ", ".join(excerpt(label, 40) for label in labels[:20]) + ", …" * (len(labels) > 20)
        raise InputError(
            f"No row that can be used has {excerpt(typed[0])} as its {name}; "
            f"set effects.reference.{name}= to one of {listed}."
        )
    return found


def _basis(factor: Factor, x: np.ndarray) -> tuple[int, Callable[[np.ndarray], np.ndarray]]:
    """The number of columns, and the function that makes them. None of them stands for the intercept."""
    n_values, df, degree = len(np.unique(x)), factor.options.get("df"), factor.options.get("degree", 3)
    if factor.coding == "s":  # as in stm
        df = df or max(1, min(10, n_values - 1))
        degree = min(degree, df)
    width, fewest = df or degree, 2 if factor.coding in ("cr", "ns") else degree
    if width < fewest:
        raise InputError(f"The term {factor.text} needs df={fewest} or more; raise it in effects.formula=.")
    if width >= n_values:
        raise InputError(
            f"The term {factor.text} needs {width + 1} distinct values, but has {n_values}; lower its df or "
            f"degree, or write C({as_typed(factor.column)}), in effects.formula=."
        )
    state: dict = {}
    if factor.coding == "poly":
        return width, lambda x: np.asarray(transforms.poly(x, degree, _state=state)).T
    if factor.coding in ("bs", "s"):
        spline = partial(transforms.basis_spline, df=width, degree=degree, extrapolation="extend")
    else:
        # As in R, ns puts its knots at quantiles of the rows, and cr at those of the distinct values.
        knots = np.quantile(x if factor.coding == "ns" else np.unique(x), np.linspace(0, 1, width + 1))
        if not np.diff(knots).all():
            raise InputError(
                f"Too many rows share a value for the knots of {factor.text}; "
                "lower its df, or write cr for ns, in effects.formula=."
            )
        spline = partial(transforms.natural_cubic_spline, knots=knots[1:-1], constraints="center")
    return width, lambda x: np.array(list(spline(x, _state=state).values()))


def _layout(terms: list[tuple[Factor, ...]], codings: dict[Factor, _Coding], n_rows: int) -> list[_Column]:
    """The design's columns. A model matrix of two made-up rows shows how to code each term."""
    aliases = {factor: f"x{i}" for i, factor in enumerate(codings)}
    sample = pd.DataFrame(
        {
            aliases[factor]: [0.0, 1.0] if coding.reference is None else pd.Categorical(["a", "b"])
            for factor, coding in codings.items()
        },
        index=range(2),
    )
    formula = Formula([":".join(aliases[factor] for factor in term) or "1" for term in terms])
    blocks = []
    structure = formula.get_model_matrix(sample, context={}).model_spec.structure
    for term, coded in zip(terms, structure, strict=True):
        for part in coded.scoped_terms:
            starts = {each.factor.expr: int(each.reduced) for each in part.factors}
            blocks.append(
                {f: range(starts[aliases[f]], len(codings[f].names)) for f in term if aliases[f] in starts}
            )

    widths = [math.prod(map(len, block.values())) for block in blocks]
    width, widest = sum(widths), ":".join(factor.text for factor in blocks[widths.index(max(widths))])
    if width >= n_rows or width > MAX_COLUMNS or width * n_rows > MAX_CELLS:
        limit = f"at most {MAX_COLUMNS:,} terms and {MAX_CELLS:,} cells (terms times rows)"
        raise InputError(
            f"The formula makes {counted(width, 'term')} for {counted(n_rows, 'row')}, {max(widths):,} from "
            f"{widest or 'the intercept'}, but a design has "
            f"{'more rows than terms' if width >= n_rows else limit}; set effects.formula= to a smaller one."
        )
    return [tuple(zip(block, each, strict=True)) for block in blocks for each in product(*block.values())]


def _require_finite(factor: Factor, values: pl.Series, encoded: np.ndarray) -> None:
    undefined = np.flatnonzero(~np.isfinite(np.atleast_2d(encoded)).all(axis=0))
    if len(undefined):
        is_log = any(name.startswith("log") for name, _ in factor.steps)
        fix = f"a logarithm needs numbers above 0, so try log({as_typed(factor.column)} + 1)"
        raise InputError(
            f"The term {factor.text} has no value where {factor.column} is "
            f"{as_strings(values[undefined[:1]])[0]}; {fix if is_log else 'change it'} in effects.formula=."
        )


def _require_full_rank(matrix: np.ndarray, names: list[str], is_basis: np.ndarray) -> None:
    """Name the first column that those before it explain."""

    def refusal(at: int, fault: str) -> InputError:
        fix = "lower its df or degree" if is_basis[at] else "take out one of the terms involved"
        return InputError(f"The term {names[at]} {fault}; {fix} in effects.formula=.")

    if "intercept" in names[1:]:
        raise InputError("The name intercept is taken; write I(intercept) in effects.formula=.")
    spans = np.ptp(matrix, axis=0)
    for at in np.flatnonzero(spans == 0)[1:].tolist():
        raise refusal(at, "is constant" if matrix[0, at] else "is constant: it is 0 in every row")
    # Centred, or a year and its square would look alike.
    means, gram = matrix[:, 1:].mean(axis=0), np.zeros((len(names) - 1, len(names) - 1))
    for rows in np.array_split(matrix[:, 1:], matrix.size // _CELLS_AT_ONCE + 1):
        centred = (rows - means) / spans[1:]
        gram += centred.T @ centred
    correlations = gram / np.sqrt(np.outer(gram.diagonal(), gram.diagonal()))
    cholesky, failed_at = dpotrf(correlations)  # counted from 1, or 0 for none
    is_explained = (cholesky.diagonal() ** 2 < _UNEXPLAINED) | (np.arange(len(gram)) == failed_at - 1)
    for at in np.flatnonzero(is_explained).tolist():
        weights = np.abs(np.linalg.solve(correlations[:at, :at], correlations[:at, at]))
        others = [names[i + 1] for i in np.flatnonzero(weights > 1e-4 * weights.max())]
        listed = ", ".join(others[:5]) + ", …" * (len(others) > 5)
        raise refusal(at + 1, f"is collinear with {listed}, so their effects cannot be told apart")


def _grid(
    values: pl.Series,
    is_category: bool,
    layout: list[_Column],
    codings: dict[Factor, _Coding],
    observed: dict[Factor, np.ndarray],
) -> Grid:
    """Each factor has one variable, so a column's mean is this variable's part times the mean of the rest."""
    points = _commonest(values) if is_category else _points(values)
    encoded = {f: coding.encode(points) for f, coding in codings.items() if f.column == values.name}
    rows = np.empty((len(points), len(layout)))
    for at, column in enumerate(layout):
        rest = math.prod(observed[factor][i] for factor, i in column if factor not in encoded)
        rows[:, at] = np.mean(rest) * math.prod(encoded[f][i] for f, i in column if f in encoded)
    kind = "category" if is_category else "date" if values.dtype == pl.Date else "number"
    defined = np.flatnonzero(np.isfinite(rows).all(axis=1))  # log(x^2) has a gap at 0
    return Grid(values.name, kind, as_strings(points[defined]).to_list(), rows[defined])


def _commonest(values: pl.Series) -> pl.Series:
    counts = values.alias("level").value_counts().sort("count", "level", descending=[True, False])
    return in_natural_order(counts["level"].head(_MOST_LEVELS))


def _points(values: pl.Series) -> pl.Series:
    """The values if they are few, and otherwise round numbers at even steps over their main range."""
    distinct = values.unique().sort()
    if len(distinct) <= _MOST_POINTS:
        return distinct
    x = np.sort(values.to_physical().to_numpy())
    points, step = np.linspace(*main_range(x, np.ones(len(x))), _MOST_POINTS, retstep=True)
    decimals = 0 if (x == x.round()).all() else 1 - math.floor(math.log10(step))
    points[1:-1] = points[1:-1].round(decimals) + 0.0  # -0 is 0
    return pl.Series(points.astype(x.dtype)).cast(values.dtype).unique(maintain_order=True)
