"""Which columns `report.excerpts=false` leaves out."""

from datetime import date

import polars as pl
import pytest

from topictorch.results.privacy import text_columns

N = 240
COUNTRIES = [
    "United States of America",
    "United Kingdom of Great Britain and Northern Ireland",
    "Republic of the Congo",
    "Saint Vincent and the Grenadines",
    "Bolivia (Plurinational State of)",
    "Côte d'Ivoire",
    "France",
    "Chad",
    "Peru",
]


def each(pattern, n=N):
    return [pattern.format(row) for row in range(n)]


def among(filler, values):
    return [*values, *[filler] * (N - len(values))]


ANSWERS = {
    **{f"optional among {f}": among(f, each("P{} is my husband", 20)) for f in ("NA", "-99", "No", "", None)},
    "only one": among("No", ["he hits me"]),
    "written among categories": [*["Labour", "Green"] * 119, "Labour", "none since my arrest"],
    "twice each": each("my boss harassed me on day {}", N // 2) * 2,
    "ten times each": among("NA", each("P{} is my husband", 20)) * 10,
    "long, of few people": each("I have told nobody about day {} " + "and never will " * 4, 4) * 60,
    "three words": each("X{} hits me"),
    "two words": each("Bad boss {}"),
    "capitals": each("HE HIT ME {}"),
    "headlines": each("My Boss Harassed Me {}"),
    "chinese": among("无", ["我丈夫打我"]),
    "arabic": among("لا", ["زوجي يضربني"]),
    "categorical": pl.Series(each("X{} hits me"), dtype=pl.Categorical),
    "enum": pl.Series(each("X{} hits me"), dtype=pl.Enum(each("X{} hits me"))),
    "tokens": [answer.split() for answer in each("X{} hits me")],
    "records": [{"reply": answer} for answer in each("X{} hits me")],
}
LABELS = {
    "countries": among("Spain", COUNTRIES),
    "countries once each": COUNTRIES,
    "parties": among("Labour", ["Scottish National Party", "Bündnis 90/Die Grünen", "green", "自民党"]),
    "outlets": among("tass.com", ["The New York Times", "BBC News", "de Volkskrant"]),
    "scale": among("Agree", ["Neither agree nor disagree"] * 5),
    "numbers": range(N),
    "numbers as text": among("NA", each("1 {:03},5", 100)),
    "dates": [date(2020, 1, 15)] * N,
    "dates as text": ["15 January 2020", "Jan 15, 2020 10:00 AM", "15 de enero de 2020", "2020年1月15日"],
    "empty": pl.Series([None] * N, dtype=pl.String),
}


def left_out(values, copies=None):
    rows = pl.Series("column", values).to_frame()
    return text_columns(rows, pl.Series(copies or range(len(rows))), [], []) == ["column"]


@pytest.mark.parametrize("kind", ANSWERS)
def test_answers_are_left_out(kind):
    assert left_out(ANSWERS[kind])


@pytest.mark.parametrize("kind", LABELS)
def test_labels_stay(kind):
    assert not left_out(LABELS[kind])


def test_copies_of_a_text_do_not_make_its_answer_a_category():
    assert left_out(each("X{} hits me", 20) * 10, copies=[*range(20)] * 10)


def test_columns_with_a_role_stay_and_modelled_ones_go():
    prose = each("site number {}")
    rows = pl.DataFrame({"id": prose, "site": prose, "status_input": prose, "Answer": ["no"] * N})
    assert text_columns(rows, pl.Series(range(N)), ["answer"], ["site", "status", None]) == ["Answer"]
