import csv
import zipfile
from datetime import date

import fastexcel
import pandas as pd
import polars as pl
import pytest

from topictorch.errors import InputError
from topictorch.results import exports

FORMULAS = ["=cmd", "+SUM(1)", "-2+3|cmd!A0", "@SUM(A1)", "\t=1", "-2+3", "+1-1", "＝1", "-a\n+1"]
FORMULAS += ["=cmd|' /C calc'!A0", '=HYPERLINK("a","b")', "@a+SUM(1)"]
HARMLESS = ["007", "-5", "@user", "+49 30 1234", "<r>é政</r>", "{=1}", "http://example.org", "NA", "1e5"]
HARMLESS += ["+44123", "-1.5e-3", "-0,5%", "-", "-9Qw4_w-XcQ", "@josé_1", "@a@b.example"]
PAIRS = len(FORMULAS + HARMLESS) // 2


@pytest.fixture
def table():
    texts = FORMULAS + HARMLESS
    columns = {"id": texts, "=title": texts, "tweet": 1234567890123456789, "day": date(1790, 1, 8)}
    scores = pl.Series([0.25, None] * PAIRS, dtype=pl.Float32)
    return pl.DataFrame(columns).with_columns(tags=pl.Series([["é", "b"]] * 2 * PAIRS), topic_0=scores)


def test_csv_disarms_formulas_and_changes_nothing_else(table, tmp_path):
    assert exports.write_csv(table, tmp_path / "out.csv") == ["id", "=title"]
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    for column in ("id", "'=title"):
        assert [row[column] for row in rows] == [f"'{text}" for text in FORMULAS] + HARMLESS
    assert list(rows[1].values())[2:] == ["1234567890123456789", "1790-01-08", '["é", "b"]', ""]


def test_csv_leaves_mentions_and_negative_numbers_fit_for_analysis(tmp_path):
    columns = {"reply": ["@ann, @bo", "@ann thanks", None], "tone": ["-5", "-.5e-2", "+1"], "n": [-1, -2, 3]}
    assert exports.write_csv(pl.DataFrame(columns), tmp_path / "out.csv") == []
    found = pd.read_csv(tmp_path / "out.csv")
    assert found["reply"][:2].to_list() == ["@ann, @bo", "@ann thanks"]
    assert (found["tone"].to_list(), found["n"].to_list()) == ([-5, -0.005, 1], [-1, -2, 3])


def test_xlsx_holds_text_exactly_and_no_formula(table, tmp_path):
    exports.write_xlsx({"documents": table}, tmp_path / "out.xlsx")
    with zipfile.ZipFile(tmp_path / "out.xlsx") as book:
        sheet = book.read("xl/worksheets/sheet1.xml")
    assert b"<f" not in sheet
    assert b"hyperlink" not in sheet
    found = fastexcel.read_excel(tmp_path / "out.xlsx").load_sheet(0).to_polars()
    assert found["id"].to_list() == found["=title"].to_list() == FORMULAS + HARMLESS
    assert found.row(0)[2:] == ("1234567890123456789", "1790-01-08", '["é", "b"]', 0.25)
    assert found["topic_0"][1] is None


def test_a_table_too_long_for_excel_is_refused():
    exports.check_xlsx_size(2**20 - 1, 5)
    with pytest.raises(InputError, match="parquet"):
        exports.check_xlsx_size(2**20, 5)


@pytest.mark.filterwarnings("error")
def test_stata_gets_legal_names_and_every_value(table, tmp_path):
    odd = {
        "in": 1,
        "a b": "x" * 3000,
        "a_b": True,
        "y" * 40: None,
        "y" * 41: "z",
        "2020": 1.5,
        "m²": 2,
        "país": 3,
    }
    table = table.with_columns(**{name: pl.lit(value) for name, value in odd.items()})
    exports.write_stata(table, tmp_path / "out.dta", {"topic_0": "Économie"})
    with pd.read_stata(tmp_path / "out.dta", iterator=True) as reader:
        found, labels = reader.read(), reader.variable_labels()
    assert found["id"].to_list() == FORMULAS + HARMLESS
    assert found["tweet"][0] == "1234567890123456789"
    assert found["topic_0"].isna().to_list() == [False, True] * PAIRS
    assert list(labels.values())[5:] == ["Économie", *odd]
    assert found.iloc[0, 6:].to_list() == [1, "x" * 3000, 1, "", "z", 1.5, 2, 3]
    assert labels["a_b"] == "a_b"


def test_pandas_keeps_long_integers_beside_missing_ones():
    frame = exports.to_pandas(pl.DataFrame({"tweet": [1234567890123456789, None]}))
    assert frame["tweet"][0] == 1234567890123456789


@pytest.mark.filterwarnings("error")
def test_stata_gets_no_name_that_it_reserves(tmp_path):
    reserved = ["str5", "str2045", "strL", "alias", "if", "_n", "_r_b", "_weight", "CO₂", "µg"]
    free = ["str", "str5a", "strength"]
    exports.write_stata(pl.DataFrame({name: [1] for name in reserved + free}), tmp_path / "out.dta", {})
    with pd.read_stata(tmp_path / "out.dta", iterator=True) as reader:
        labels = reader.variable_labels()
    assert list(labels.values()) == reserved + free
    assert set(labels) & {*reserved, *free} == set(free)
