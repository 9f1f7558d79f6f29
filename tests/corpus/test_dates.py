"""Dates that are bare numbers, or have two-digit years."""

from datetime import date, datetime

import pytest

from topictorch.corpus import read
from topictorch.corpus.readers import dates
from topictorch.errors import InputError


def dates_of(values, **options):
    return (
        read({"text": ["tax"] * len(values), "when": values}, date="when", **options)
        .dates.cast(str)
        .to_list()
    )


def seconds_since(*start):
    return int((datetime(2020, 1, 15, 23, 30) - datetime(*start)).total_seconds())


@pytest.mark.parametrize(
    ("origin", "number"),
    [
        *[("stata", 21929), ("sas", 21929.0), ("R", 18276), ("excel", 43845.9), ("r", 20200115)],
        *[("unix", seconds_since(1970, 1, 1) * 1000**power) for power in range(4)],
        ("stata", seconds_since(1960, 1, 1) * 1000),
        ("sas", seconds_since(1960, 1, 1)),
        ("spss", seconds_since(1582, 10, 14)),
    ],
)
def test_a_count_from_a_named_origin(origin, number):
    assert dates_of([number], date_origin=origin) == ["2020-01-15"]


def test_small_and_negative_counts_are_no_years():
    assert dates_of([-1, 0, 2000, 18276], date_origin="r") == [
        "1969-12-31",
        "1970-01-01",
        "1975-06-24",
        "2020-01-15",
    ]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([21929], "1960-01-14 in Excel, 2020-01-15 in Stata.*data.date_origin"),
        (["18276", "2020-01-15"], "2020-01-15 in R.*data.date_origin"),
        ([3000, 9000], "data.date_origin"),
        ([200112, 190113, 201130], "2012-01-20 or 2020-01-12; set data.date_order=dmy or ymd"),
        ([200112, 200211], "2001-12-01; set data.date_order=dmy or ymd or ym"),
        ([4102444800000], "2100-01-01 as a Unix time and 2089-12-31 in Stata.*date_origin=unix or stata"),
        ([1579046400, 4102444800], "2089-12-31 in SAS.*date_origin=unix or sas"),
        ([946684800], "2000-01-01 as a Unix time and 1989-12-31 in SAS"),
        ([2020.5, 2021.5], "month 2020-05 or the decimal year for 2020-07-01; set data.date_order=ym"),
        (["01022020"], "data.date_order=dmy or mdy"),
    ],
)
def test_numbers_with_two_meanings_are_asked_about(values, message):
    with pytest.raises(InputError, match=message):
        dates_of(values)


@pytest.mark.parametrize(
    ("values", "order", "expected"),
    [
        ([200112, 190113, 201130, 90113], "ymd", "2020-01-12 2019-01-13 2020-11-30 2009-01-13"),
        ([200112, 991231], None, "2020-01-12 1999-12-31"),
        ([200112, 202003], None, "2001-12-01 2020-03-01"),
        ([200112, 202003], "ymd", "2001-12-01 2020-03-01"),
        ([200112], "ym", "2001-12-01"),
        ([15012020, 1022020], None, "2020-01-15 2020-02-01"),
        ([202001151030, 20200115103000, 2020011510], None, "2020-01-15 " * 3),
        ([21929, 43845], None, "1960-01-14 2020-01-15"),
        ([2020.5, 2021.25, 2018.0], None, "2020-07-01 2021-04-01 2018-01-01"),
        ([2020.0, 2020.5], None, "2020-01-01 2020-07-01"),
        ([2020.083, 2020.917], None, "2020-02-01 2020-12-01"),
        (["2020,0383", "2021,999"], None, "2020-01-15 2021-12-31"),
        ([2020.5], "ym", "2020-05-01"),
        ([2020.5], "ymd", "2020-07-01"),
        (["2020.1", "2020.11"], None, "2020-01-01 2020-11-01"),
        ([2020.09, 2020.10, 2020.11], None, "2020-09-01 2020-10-01 2020-11-01"),
        ([1142974214, 1579046400.5], None, "2006-03-21 2020-01-15"),
        ([1579046400000], None, "2020-01-15"),
        (["2020h2", "2020w3"], None, "2020-07-01 2020-01-15"),
    ],
)
def test_the_whole_column_decides(values, order, expected):
    assert dates_of(values, date_order=order) == expected.split()


@pytest.mark.parametrize("year", [2001, 2071])
def test_two_digit_years_do_not_depend_on_today(monkeypatch, year):
    class Today(date):
        today = classmethod(lambda _: date(year, 6, 1))

    monkeypatch.setattr(dates, "date", Today)
    assert dates_of(["25/03/39", "25/03/40"], date_order="dmy") == ["2039-03-25", "1940-03-25"]
