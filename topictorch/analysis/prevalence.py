"""Each topic's mean score by period or group, with intervals that allow for clustered documents."""

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import stdtrit

from topictorch.analysis import PERIODS
from topictorch.corpus import Corpus
from topictorch.corpus.copies import may_be_stock_answers
from topictorch.corpus.counted import CountedCorpus
from topictorch.errors import InputError

RANGES = {"shares": (0, 1), "weights": (0, np.inf), "signed": (-np.inf, np.inf)}
MAX_TABLE_ROWS = 50_000_000
_MOST_PERIODS = 100
_MOST_GROUPS = 12  # in a chart
_FEWEST_CLUSTERS = 5  # in a typical period, for its interval to say anything
_TOPICS_AT_ONCE = 8  # each takes four float64 copies of its scores


def means_by(
    keys: pl.Series,
    scores: pl.DataFrame,
    clusters: pl.Series,
    kind: str,
    reliability: np.ndarray | None = None,
) -> pl.DataFrame:
    """The columns `keys.name`, topic, n, mean, low, high and clusters.

    The 95% interval uses the cluster-robust standard error with the factor G / (G - 1), and Student's t
    on G - 1 degrees of freedom, for the G clusters in a period or group. One cluster gives no interval.
    Rows with no key or no scores are left out. The keys come in natural order.
    `reliability` is that of adjusted scores, none of which is missing.
    """
    used = keys.is_not_null() & scores.to_series().is_not_null()
    keys, clusters = keys.filter(used), clusters.filter(used)
    levels = in_natural_order(keys.unique())
    check_size(keys.name, len(levels), scores.width)
    level = levels.arg_sort().to_numpy().astype(np.int64)[keys.rank("dense").to_numpy() - 1]
    # A unit is one cluster's part of one level.
    unit_keys = level * (len(level) + 1) + clusters.rank("dense").to_numpy()
    _, first, unit = np.unique(unit_keys, return_index=True, return_inverse=True)
    unit_level, unit_size = level[first], np.bincount(unit)
    n, n_units = np.bincount(level), np.bincount(unit_level)
    by_unit, by_level = summing(unit, len(first)), summing(unit_level, len(levels))

    mean, spread = np.empty((2, len(levels), scores.width))
    for start in range(0, scores.width, _TOPICS_AT_ONCE):
        block = slice(start, start + _TOPICS_AT_ONCE)
        totals = by_unit @ scores.select(scores.columns[block]).filter(used).to_numpy().astype(np.float64)
        mean[:, block] = by_level @ totals / n[:, None]
        spread[:, block] = by_level @ (totals - unit_size[:, None] * mean[unit_level, block]) ** 2
    return table_of_means(levels, n, n_units, mean, spread, np.bincount(level, reliability), kind)


def table_of_means(
    levels: pl.Series,
    n: np.ndarray,
    n_units: np.ndarray,
    mean: np.ndarray,
    spread: np.ndarray,
    information: np.ndarray,
    kind: str,
) -> pl.DataFrame:
    """`spread` (levels, K) sums the clusters' squared residuals, and `information` the reliabilities."""
    freedom, k = np.where(n_units > 1, n_units - 1, np.nan), mean.shape[1]
    margin = (stdtrit(freedom, 0.975) * np.sqrt(n_units / freedom) / information)[:, None] * np.sqrt(spread)
    floor, ceiling = RANGES[kind]

    each = np.repeat(np.arange(len(levels)), k)
    return pl.DataFrame(
        {
            levels.name: levels.gather(each),
            "topic": np.tile(np.arange(k), len(levels)),
            "n": n[each],
            "mean": mean.ravel(),
            "low": np.maximum(mean - margin, floor).ravel(),
            "high": np.minimum(mean + margin, ceiling).ravel(),
            "clusters": n_units[each],
        },
        nan_to_null=True,
    )


def copy_numbers(corpus: Corpus) -> pl.Series:
    """A number for each row, shared by copies, which are no independent evidence. Stock answers are."""
    if isinstance(corpus, CountedCorpus):  # its stock answers were set apart while it had its texts
        return pl.Series(corpus.row_copy_groups)
    is_stock = may_be_stock_answers(corpus.row_counts, corpus.vocabulary, corpus.texts)
    return pl.Series(np.where(is_stock, -1 - np.arange(len(corpus)), corpus.row_copy_groups))


def in_natural_order(values: pl.Series) -> pl.Series:
    """Numbers by their value, also within text (wave 2, wave 10); letters without case or accent."""
    if values.dtype not in (pl.String, pl.Categorical):
        return values.sort()
    text = pl.col("value").cast(pl.String)
    letters = text.str.normalize("NFKD").str.replace_all("[\u0300-\u036f]", "").str.to_lowercase()
    padded = letters.str.replace_all("[0-9]+", "0" * 20 + "${0}").str.replace_all("0*([0-9]{20})", "${1}")
    keys = text.cast(pl.Float64, strict=False), padded, text
    return values.to_frame("value").sort(keys, nulls_last=True).to_series().alias(values.name)


def check_size(name: str, levels: int, k: int) -> None:
    if levels * k > MAX_TABLE_ROWS:
        raise InputError(
            f"{levels:,} {name}s and {k:,} topics would make a table of over {MAX_TABLE_ROWS:,} rows; "
            "choose a coarser data.group or report.period."
        )


def first_topic(table: pl.DataFrame) -> pl.DataFrame:
    """A row for each period or group."""
    return table.filter(pl.col("topic") == pl.col("topic").min())


def has_intervals(table: pl.DataFrame) -> bool:
    return table["low"].is_not_null().any()


def main_range(values: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """Of ascending values, without the outer 1% of the documents if those would squeeze the rest."""
    reached = counts.cumsum()
    first, last = values[np.searchsorted(reached, np.array([0.01, 0.99]) * reached[-1])]
    return (first, last) if 0 < 2 * (last - first) < np.ptp(values) else (values[0], values[-1])


def without_strays(table: pl.DataFrame) -> pl.DataFrame:
    """For charts."""
    periods = first_topic(table)
    ends = main_range(periods["period"].to_physical().to_numpy(), periods["n"].to_numpy())
    return table.filter(pl.col("period").to_physical().is_between(*ends))


def with_gaps(table: pl.DataFrame, period: str) -> pl.DataFrame:
    """For charts: with a row of nulls for each topic where a gap begins, so that lines and bands break there.

    A gap is a step from one period with documents to the next that is over half as long again as the usual
    step. So elections every four years make a line, and one that is missing breaks it.
    """
    periods, (every, length) = table["period"].unique().sort(), PERIODS[period]
    days = periods.to_numpy()
    if period == "day" and np.is_busday(days).all():
        steps = np.busday_count(days[:-1], days[1:])  # a source that rests at weekends misses nothing
    else:
        steps = np.rint(np.diff(days).astype(np.int64) / length)
    usual = np.quantile(steps, 0.5, method="lower") if len(steps) > 1 else 1
    starts = periods[:-1].filter(steps > 1.5 * usual).dt.offset_by(every)
    gaps = starts.to_frame().join(table.select("topic").unique(), how="cross")
    return pl.concat([table, gaps], how="diagonal").sort("period", "topic")


def leading_groups(table: pl.DataFrame, most: int = _MOST_GROUPS) -> pl.DataFrame:
    """All the groups if they are few, and otherwise each topic's `most` highest, highest first.

    They are picked by the low end of their interval, or the groups with a document or two would win.
    """
    if table["group"].n_unique() <= most:
        return table.sort("topic", maintain_order=True)
    # No interval says no less than one that reaches down to zero.
    low = pl.col("low").fill_null(pl.min_horizontal(pl.col("low").min().over("topic"), 0))
    ranked = table.sort(low, "mean", descending=True, maintain_order=True)
    picked = ranked.filter(pl.int_range(pl.len()).over("topic") < most)
    return picked.sort("topic", "mean", descending=[False, True], maintain_order=True)


def first_days(dates: pl.Series, period: str) -> pl.Series:
    """The first day of each date's period. Weeks begin on Monday."""
    return dates.dt.truncate(PERIODS[period][0]).alias("period")


def precision(dates: pl.Series) -> str:
    """The finest period that the dates can tell: they may all be bare years, or bare months."""
    return next(period for period in ("year", "month", "day") if (first_days(dates, period) == dates).all())


def fitting_period(dates: pl.Series, clusters: pl.Series) -> str:
    """The finest period that gives a readable number of points, each with enough documents behind it."""
    dated = pl.DataFrame({"date": dates, "cluster": clusters}).drop_nulls("date")
    days = dated["date"].to_physical().to_numpy()
    span = np.ptp(np.quantile(days, [0.01, 0.99]))  # a few stray dates should not decide
    names = list(PERIODS)[list(PERIODS).index(precision(dated["date"])) :]
    readable = [name for name in names if span / PERIODS[name][1] <= _MOST_PERIODS] or names[-1:]
    chosen = readable[0]
    for name in readable:
        sizes = dated.group_by(first_days(dated["date"], name)).agg(pl.col("cluster").n_unique())["cluster"]
        if len(sizes) < 4 and name != chosen:
            break  # too few points to show a trend
        chosen = name
        if np.median(sizes.to_numpy()) >= _FEWEST_CLUSTERS:
            break
    return chosen


def summing(index: np.ndarray, size: int) -> sparse.csr_array:
    """The matrix that adds up the rows that have the same `index`."""
    return sparse.csr_array((np.ones(len(index)), (index, np.arange(len(index)))), (size, len(index)))
