from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from topictorch.analysis import prevalence


def sandwich_interval(values, clusters):
    """Regression on a constant, with Stata's vce(cluster), written with matrices."""
    ones, names = np.ones((len(values), 1)), set(clusters)
    bread = np.linalg.inv(ones.T @ ones)
    mean = (bread @ ones.T @ values)[0]
    if len(names) == 1:
        return mean, None, None
    residuals = values - mean
    meat = ones.T @ (np.outer(residuals, residuals) * np.equal.outer(clusters, clusters)) @ ones
    error = np.sqrt(max((bread @ meat @ bread)[0, 0], 0) * len(names) / (len(names) - 1))
    margin = stats.t.ppf(0.975, len(names) - 1) * error
    return mean, mean - margin, mean + margin


ROW = st.tuples(st.sampled_from(["a", "b", None]), st.integers(0, 4), st.none() | st.integers(-9, 9))


@given(st.lists(ROW, max_size=30))
def test_intervals_equal_the_sandwich_estimator(rows):
    schema = {"group": pl.String, "cluster": pl.Int64, "score": pl.Float32}
    table = pl.DataFrame([("a", 0, 1), *rows], schema, orient="row")
    found = prevalence.means_by(table["group"], table.select("score"), table["cluster"], "signed")
    parts = table.drop_nulls().partition_by("group", as_dict=True)
    assert len(found) == len(parts)
    for row in found.iter_rows(named=True):
        part = parts[(row["group"],)]
        expected = sandwich_interval(part["score"].to_numpy(), part["cluster"].to_numpy())
        assert (row["n"], row["mean"], row["low"], row["high"]) == pytest.approx(
            (len(part), *expected), abs=1e-5
        )


def test_repeating_a_cluster_does_not_narrow_the_interval():
    scores = np.random.default_rng(0).dirichlet(np.ones(40), 12)

    def bounds(copies):
        repeated, clusters = np.repeat(scores, copies, axis=0), pl.Series(np.repeat(range(12), copies))
        found = prevalence.means_by(
            pl.Series("group", ["a"] * 12 * copies), pl.DataFrame(repeated), clusters, "shares"
        )
        return found.select("low", "high").to_numpy().T

    ordinary = stats.t.interval(0.95, 11, scores.mean(0), stats.sem(scores))
    np.testing.assert_allclose(bounds(1), np.clip(ordinary, 0, 1))
    np.testing.assert_allclose(bounds(10), bounds(1))


@pytest.mark.parametrize(
    ("days", "period"),
    [
        (1, "day"),
        (30, "day"),
        (365, "week"),
        (2000, "month"),
        (7000, "quarter"),
        (25000, "year"),
        (80000, "decade"),
    ],
)
def test_the_period_fits_the_span(days, period):
    dates = [date(1800, 3, 5) + timedelta(row * days // 3000) for row in range(3000)] + [date(1066, 1, 1)]
    assert prevalence.fitting_period(pl.Series(dates), pl.Series(range(3001))) == period


def test_bare_years_have_no_finer_period():
    dates = pl.Series([date(2020 + row % 3, 1, 1) for row in range(300)])
    assert prevalence.fitting_period(dates, pl.Series(range(300))) == "year"


@pytest.mark.parametrize(
    ("period", "first"),
    [("day", (8, 16)), ("week", (8, 13)), ("month", (8, 1)), ("quarter", (7, 1)), ("year", (1, 1))],
)
def test_a_period_is_named_by_its_first_day(period, first):
    assert prevalence.first_days(pl.Series([date(1855, 8, 16)]), period)[0] == date(1855, *first)


def test_a_group_of_one_lucky_document_does_not_lead():
    groups = pl.Series("group", ["lucky"] + ["high"] * 4 + ["low"] * 4)
    scores = pl.DataFrame({"score": [1.0, 0.5, 0.6, 0.5, 0.6, 0.1, 0.2, 0.1, 0.2]})
    table = prevalence.means_by(groups, scores, pl.Series(range(9)), "shares")
    assert prevalence.leading_groups(table, 2)["group"].to_list() == ["high", "low"]


def test_a_group_that_surely_lacks_a_topic_does_not_lead():
    groups = pl.Series("group", ["alone", "lacking", "lacking"])
    table = prevalence.means_by(groups, pl.DataFrame({"score": [0.9, 0, 0]}), pl.Series(range(3)), "shares")
    assert prevalence.leading_groups(table, 1)["group"].to_list() == ["alone"]


def test_charts_leave_out_stray_dates_only():
    def drawn(years):
        periods, ones = (
            pl.Series("period", [date(year, 1, 1) for year in years]),
            pl.Series([1.0] * len(years)),
        )
        table = prevalence.means_by(periods, ones.to_frame(), pl.Series(range(len(years))), "shares")
        return prevalence.without_strays(table)["period"].dt.year().to_list()

    assert drawn([1900] + [2001, 2002, 2003] * 100) == [2001, 2002, 2003]
    assert drawn([2000] + [2001, 2002, 2003] * 100) == [2000, 2001, 2002, 2003]


@pytest.mark.parametrize(
    "names",
    [
        ["1", "2", "10"],
        ["-2", "-1", "0.25", "0.5", "10", "other"],
        ["wave 2", "Wave 3", "wave 10"],
        ["18-24", "25-34", "100+"],
        ["de Gaulle", "Éire", "France", "中国"],
        [1, 2, 10],
    ],
)
def test_groups_come_in_natural_order_with_their_own_means(names):
    places = np.random.default_rng(1).permutation(np.repeat(range(len(names)), 3))
    groups, scores = pl.Series("group", names).gather(places), pl.DataFrame({"score": places * 1.0})
    table = prevalence.means_by(groups, scores, pl.Series(range(len(places))), "weights")
    assert table.select("group", "mean").rows() == [(name, place) for place, name in enumerate(names)]


def years(*numbers):
    return [date(year, 1, 1) for year in numbers]


WEEKDAYS = [day for n in range(26) if (day := date(2024, 1, 1) + timedelta(n)).weekday() < 5]


@pytest.mark.parametrize(
    ("dates", "period", "gaps"),
    [
        (years(2010, 2011, 2012, 2018, 2019, 2020), "year", years(2013)),
        (years(2010, 2011, 2013, 2014), "year", years(2012)),
        (years(2010, 2020), "year", years(2011)),
        (years(2010), "year", []),
        (years(1997, 2001, 2005, 2010, 2015, 2017), "year", []),
        (years(1932, 1936, 1948, 1952, 1956), "year", years(1937)),
        ([date(2000, 1, 20), date(2001, 4, 2), date(2002, 1, 9), date(2003, 2, 1)], "quarter", []),
        ([date(2023, month, 5) for month in (1, 2, 3, 5, 6)], "month", [date(2023, 4, 1)]),
        (WEEKDAYS, "day", []),
        (WEEKDAYS[:7] + WEEKDAYS[9:], "day", [WEEKDAYS[7]]),
    ],
)
def test_a_gap_is_a_break_in_the_usual_rhythm(dates, period, gaps):
    scores = pl.DataFrame(np.ones((len(dates), 2)))
    periods = prevalence.first_days(pl.Series(dates), period)
    table = prevalence.means_by(periods, scores, pl.Series(range(len(dates))), "weights")
    broken = prevalence.with_gaps(table, period)
    assert broken.filter(pl.col("mean").is_null()).select("period", "topic").rows() == [
        (day, topic) for day in gaps for topic in (0, 1)
    ]
    assert broken["period"].is_sorted()
    assert broken.drop_nulls("mean").equals(table)
