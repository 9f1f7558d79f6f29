import pickle
import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import pandas as pd
import patsy
import polars as pl
import pyreadstat
import pytest
import statsmodels.formula.api as smf

from topictorch.analysis import formula as module
from topictorch.analysis.formula import design_of
from topictorch.corpus import read
from topictorch.errors import InputError

START = date(2015, 1, 1)


def survey(seed=0, n=400):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "party": rng.choice(["Labour", "Green", "Tory"], n),
            "sex": rng.choice(["f", "m"], n),
            "age": rng.integers(18, 90, n),
            "income": rng.lognormal(3, 1, n).round(2),
            "wave": rng.choice([1, 2, 10], n),
            "treated": rng.random(n) < 0.5,
            "day": [START + timedelta(int(days)) for days in [0, *rng.integers(0, 2000, n - 1)]],
        }
    )


def design(formula, table=None, **options):
    table = survey() if table is None else table
    return design_of(formula, table, np.ones(table.height, bool), **options)


def with_cells(name, cells):
    """The survey as text, with `cells` from the third row on."""
    table = survey().cast(pl.String)
    return table.with_columns(table[name].scatter(range(2, 2 + len(cells)), cells))


def assert_agrees_with_statsmodels(ours, theirs, seed):
    table = survey(seed)
    in_years = table.with_columns(day=(pl.col("day") - START).dt.total_days() / 365.25)
    frame = pd.DataFrame(in_years.to_dict(as_series=False))
    frame["y"] = np.random.default_rng(seed).normal(size=len(frame)) + frame["age"] / 20
    expected, made = smf.ols(f"y ~ {theirs}", frame).fit(), design(ours, table.cast(pl.String))
    coefficients, _, rank, _ = np.linalg.lstsq(made.matrix, frame["y"], rcond=None)
    assert rank == len(set(made.terms)) == made.matrix.shape[1] == expected.df_model + 1
    np.testing.assert_allclose(made.matrix @ coefficients, expected.fittedvalues, atol=1e-6)
    assert [grid.variable for grid in made.grids] == made.variables
    parsers = {
        "party": str,
        "sex": str,
        "wave": int,
        "treated": lambda text: text == "true",
        "day": lambda text: (date.fromisoformat(text) - START).days / 365.25,
    }
    for grid in made.grids:
        for at in {0, len(grid.values) // 2, len(grid.values) - 1}:
            changed = frame.assign(**{grid.variable: parsers.get(grid.variable, float)(grid.values[at])})
            assert grid.rows[at] @ coefficients == pytest.approx(expected.predict(changed).mean(), abs=1e-5)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("~ 1 + treated + party", "treated + party"),
        ("party:sex", "party:sex"),
        ("party / age", "party / age"),
        ("(party + sex + age)^2 - party:age", "(party + sex + age)**2 - party:age"),
        ("sex * party:age", "sex * party:age"),
        ("s(day) + factor(wave)", "bs(day, df=10) + C(wave)"),
        ("s(wave)", "C(wave)"),
        ("bs(age, 4, degree=2) * sex", "bs(age, df=4, degree=2) * sex"),
        ("ns(age, 2)", f"cr(age, knots=[{survey()['age'].median()}], constraints='center')"),
        ("age * I((age - 40)^2) + log(1 + income)", "age * I((age - 40)**2) + np.log1p(income)"),
        ("C(wave) + wave:age", "C(wave) + wave:age"),
    ],
)
def test_fits_and_predictions_equal_statsmodels(ours, theirs):
    assert_agrees_with_statsmodels(ours, theirs, 0)


@pytest.mark.parametrize("seed", range(20))
def test_random_formulas_equal_statsmodels(seed):
    choices = [
        [("party", "party")],
        [("sex", "sex"), ("treated", "treated")],
        [("C(wave)", "C(wave)"), ("wave", "wave")],
        [("age", "age"), ("cr(age, df=3)", "cr(age, df=3, constraints='center')")],
        [("log(income)", "np.log(income)"), ("scale(income)", "standardize(income, ddof=1)")],
        [("day", "day"), ("bs(day, df=5)", "bs(day, df=5)")],
    ]
    rng = np.random.default_rng(seed)
    factors = [choices[i][rng.integers(len(choices[i]))] for i in rng.permutation(len(choices))[:4]]
    pattern = "{} %s {} %s {} + {}" % tuple(rng.choice(["+", "*", ":", "/"], 2))  # noqa: UP031
    assert_agrees_with_statsmodels(*(pattern.format(*side) for side in zip(*factors, strict=True)), seed)


def test_polynomials_and_splines_are_marked_as_bases():
    assert_agrees_with_statsmodels("poly(age, 2) * sex", "(age + I(age**2)) * sex", 0)
    made = design("sex * poly(age, 2) + log(income)")
    assert made.is_basis.tolist() == [False, False, True, True, False, True, True]
    expected = patsy.dmatrix("bs(age, df=5)", {"age": survey()["age"].to_numpy()})
    np.testing.assert_allclose(design("bs(age, df=5)").matrix, expected, atol=1e-12)


def test_terms_are_named_and_coded_against_the_reference():
    table = survey()
    made = design("party * age + C(wave) + treated", reference={"Party": "labour"})
    assert made.terms == [
        *("intercept", "party[Green]", "party[Tory]", "age", "wave[2]", "wave[10]", "treated[true]"),
        *("party[Green]:age", "party[Tory]:age"),
    ]
    assert made.references == {"party": "Labour", "wave": "1", "treated": "false"}
    assert made.matrix.dtype == np.float64
    np.testing.assert_array_equal(made.matrix[:, -1], (table["party"] == "Tory") * table["age"])
    made = design("C(wave) + treated", reference={"wave": 10.0, "treated": True})
    assert made.terms == ["intercept", "wave[1]", "wave[2]", "treated[false]"]
    assert design("1").matrix.tolist() == [[1.0]] * table.height


def test_columns_are_found_as_typed():
    names = {"party": "Party ID", "age": "आयु", "income": "net.pay", "sex": "性别", "wave": "2020"}
    made = design("`party id` + आयु + log(NET.PAY) + `性别` + `2020`", survey().rename(names))
    assert made.variables == list(names.values())
    assert made.terms[2:] == ["Party ID[Tory]", "आयु", "log(net.pay)", "性别[m]", "2020"]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx", "dta"])
def test_every_format_gives_the_same_design(tmp_path, suffix):
    table, path = (
        survey().with_columns(
            text=pl.format(
                "{} policy {}", "party", pl.when("treated").then(pl.lit("tax")).otherwise(pl.lit("war"))
            )
        ),
        tmp_path / f"survey.{suffix}",
    )
    table = table.with_columns(table["age"].scatter(3, None), table["party"].scatter(5, None))
    if suffix == "dta":
        labels = {"treated": {0: "FALSE", 1: "TRUE"}}
        pyreadstat.write_dta(table.cast({"treated": pl.Int32}), path, variable_value_labels=labels)
    else:
        {"csv": table.write_csv, "parquet": table.write_parquet, "xlsx": table.write_excel}[suffix](path)
    rows = read(path).rows
    formula = "party * age + log(income) + C(wave) + treated + bs(day, df=4)"
    made, expected = design(formula, rows), design(formula, table)
    assert (made.terms, made.missing) == (expected.terms, {"party": 1, "age": 1})
    np.testing.assert_array_equal(made.matrix, expected.matrix)
    assert [grid.values for grid in made.grids] == [grid.values for grid in expected.grids]


def test_rows_without_a_covariate_are_left_out_and_counted():
    table = with_cells("age", ["n/a", "", None, "None", "NaN", "."])
    table = table.with_columns(table["party"].scatter([7, 8, 9, 10], ["NA", " ", " LABOUR", "None"]))
    eligible = np.arange(table.height) != 2
    made = design_of("age + party", table, eligible)
    assert made.missing == {"age": 5, "party": 2}
    assert np.flatnonzero(~made.used).tolist() == [2, 3, 4, 5, 6, 7, 8]
    assert made.terms == ["intercept", "age", "party[Labour]", "party[None]", "party[Tory]"]
    assert len(made.matrix) == made.used.sum() and eligible.sum() == table.height - 1


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("age", ["refused"]),
        ("income", ["refused"] * 300),
        ("age", ["3,5"]),
        ("age", ["inf"]),
        ("age", ["3,5"] * 398),
        ("day", ["unknown"]),
    ],
)
def test_a_stray_cell_is_named(name, cells):
    with pytest.raises(InputError, match=rf"{name} holds .* row 3 has '{cells[0]}'.*C\({name}\)"):
        design(name, with_cells(name, cells))


def test_a_point_that_could_mark_thousands_gives_no_slope():
    table = with_cells("wave", ["1.200"])
    with pytest.raises(InputError, match=r"wave, 1\.200 could be 1200 or a decimal"):
        design("wave", table)
    assert len(design("C(wave)", table).terms) == 4


def test_a_category_may_mix_words_and_codes():
    assert design("C(wave)", with_cells("wave", ["pilot"])).terms[1:] == [
        "wave[2]",
        "wave[10]",
        "wave[pilot]",
    ]
    assert design("C(wave)", with_cells("wave", ["1.1", "1.10"])).terms[1:3] == ["wave[1.1]", "wave[1.10]"]


def test_dates_enter_in_years_from_the_first():
    table = survey()
    years = (table["day"] - START).dt.total_days().to_numpy() / 365.25
    for spelling in ("%d.%m.%Y", "%m/%d/%y", "%B %d, %Y", "%Y-%m-%d 10:30:00"):
        made = design("day", table.with_columns(pl.col("day").dt.strftime(spelling)))
        np.testing.assert_allclose(made.matrix[:, 1], years)
    made = design("day", table.with_columns(pl.col("day").dt.strftime("%Y%m%d")), dates={"day": table["day"]})
    np.testing.assert_allclose(made.matrix[:, 1], years)
    bare = design("y", table.select(y=pl.col("day").dt.year()), dates={"y": table["day"].dt.truncate("1y")})
    np.testing.assert_array_equal(bare.matrix[:, 1], table["day"].dt.year())
    with pytest.raises(InputError, match=r"data\.date_order=.*data\.date=day"):
        design("day", pl.DataFrame({"day": ["01/02/2020", "03/04/2020", "05/06/2020"]}))


def test_a_few_far_strays_do_not_squeeze_a_grid():
    (grid,) = design("x", pl.DataFrame({"x": [-5000, *range(400)]})).grids
    assert 0 <= float(grid.values[0]) < 10 < 390 < float(grid.values[-1]) < 400


def test_grids_cover_what_was_observed_and_survive_pickling():
    table = survey().with_columns(town=pl.Series([f"town {i % 60 if i < 300 else 59}" for i in range(400)]))
    made = pickle.loads(pickle.dumps(design("town + wave + age + income + day", table)))
    town, wave, *others = made.grids
    assert (town.kind, len(town.values), town.values[:2]) == ("category", 50, ["town 0", "town 1"])
    assert "town 59" in town.values
    assert (wave.kind, wave.values) == ("number", ["1", "2", "10"])
    assert [grid.kind for grid in others] == ["number", "number", "date"]
    for grid in others:
        assert grid.rows.shape == (len(set(grid.values)), len(made.terms)) and len(grid.values) == 40
        assert grid.values[::39] == [str(table[grid.variable].min()), str(table[grid.variable].max())]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("partie", "'partie'.*did you mean party"),
        ("zzz", "choose among 'party', 'sex'"),
        ("birth year", "did you mean `birth year`"),
        ("age + same", "same is constant"),
        ("empty", "empty is missing in 400 rows"),
        ("age + `birth year`", "birth year is collinear with age,"),
        ("party + left", r"left\[true\] is collinear with party\[Tory\],"),
        ("party:left", "is (constant|collinear)"),
        ("name", "name has 400 levels in 400 rows"),
        ("C(age) * party * C(wave)", "for 400 rows, .* from age:party:wave.*more rows than terms"),
        ("scale(log(age - 18))", r"log\(age - 18\)\) has no value where age is 18.*above 0"),
        ("log(party)", r"log\(party\) needs numbers"),
        ("bs(wave, df=5)", "needs 6 distinct values, but has 3"),
        ("bs(age, df=2)", "needs df=3"),
        ("bs(rare, df=6)", "lower its df"),
        ("ns(rare, df=6)", "lower its df"),
        ("poly(age, 1e9)", "whole number"),
        ("log(C(age))", "cannot be in a function"),
        ("age^2", r"I\(x\^2\)"),
        ("age - 1", "intercept cannot"),
        ("-1 + age", "intercept cannot"),
        ("0 + age", "intercept cannot"),
        ("1:3 ~ age", "what follows the ~"),
        ("", "ends too soon"),
        ("(age + sex", "ends too soon"),
        ("age*sex*party*wave*day*income*treated", "6 variables in an interaction"),
        pytest.param("(" * 2000 + "age", "100 pairs", id="nested"),
    ],
)
def test_mistakes_are_named(formula, message):
    table = survey().with_columns(
        (2020 - pl.col("age")).alias("birth year"),
        same=1,
        empty=None,
        left=pl.col("party") != "Tory",
        name=pl.format("person {}", pl.int_range(pl.len())),
        rare=(pl.col("age") - 75).clip(0),
    )
    with pytest.raises(InputError, match=message) as error:
        design(formula, table)
    assert "effects.formula" in str(error.value)


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ({"party": "Whig"}, r"'Whig'.*effects\.reference\.party= to one of 'Green', 'Labour'"),
        ({"age": 40}, r"effects\.reference\.age.*C\(age\)"),
        ({"partie": "Tory"}, "did you mean party"),
    ],
)
def test_a_wrong_reference_is_named(reference, message):
    with pytest.raises(InputError, match=message):
        design("party + age", reference=reference)


@pytest.mark.parametrize("limit", ["MAX_COLUMNS", "MAX_CELLS"])
def test_a_design_past_the_limit_is_refused(monkeypatch, limit):
    monkeypatch.setattr(module, limit, 50)
    with pytest.raises(InputError, match=r"from age, but a design has at most .*50 "):
        design("sex + C(age)")


CODE = [
    "open('ran','w')",
    "__import__('pathlib').Path('ran').touch()",
    "{open('ran','w')}",
    "(lambda: open('ran','w'))()",
    "[open('ran','w') for _ in age]",
    "age.to_csv('ran')",
    "np.savetxt('ran', age)",
    "age.__class__",
    "age[0]",
    "eval(party)",
    "Q('age')",
    "age; import os",
    "age # remark",
    "age | sex",
]


@pytest.mark.parametrize("code", CODE)
def test_a_formula_runs_no_code(tmp_path, monkeypatch, code):
    monkeypatch.chdir(tmp_path)
    for place in ("{}", "age + {}", "I({})", "bs(age, df={})", "C(party, {})", "`{}`"):
        with pytest.raises(InputError):
            design(place.format(code))
    assert not list(tmp_path.iterdir())


def test_names_and_levels_are_only_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for code in CODE:
        table = pl.DataFrame({code: ["0 none", f"`{code}`"] * 3})
        assert design(f"`{code}`", table).terms == ["intercept", f"{code}[`{code}`]"]
    assert not list(tmp_path.iterdir())


def test_any_string_of_tokens_gives_a_design_or_a_message():
    tokens = [*"+-*:/^(),~`=12", "party", "age", "day", "treated", "log(", "C(", "s(", "cr(", "poly(", "df"]
    rng, table, n_designs = np.random.default_rng(0), survey(n=60), 0
    for _ in range(3000):
        try:
            made = design(" ".join(rng.choice(tokens, rng.integers(1, 6))), table)
        except InputError:
            continue
        assert np.linalg.matrix_rank(made.matrix) == len(made.terms)
        n_designs += 1
    assert n_designs > 50


def test_torch_is_not_imported():
    code = "import sys, topictorch.analysis.formula; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
