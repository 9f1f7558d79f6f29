"""A run's report: the data that its page draws from."""

from typing import Any

import numpy as np
import polars as pl

from topictorch.analysis import PERIODS, prevalence
from topictorch.report.html import render
from topictorch.report.run.mix import mix_notice
from topictorch.report.run.text import RunText
from topictorch.results import maps
from topictorch.results.flags import NEAR_DUPLICATE, WEAK_IN_DOCUMENTS, WEAK_IN_WINDOWS
from topictorch.results.run import CANDIDATES, RunData
from topictorch.selection.matching import FRAGILE

SHOWN_WORDS, SLIDER_STEPS = 15, 10
_SEARCHED_WORDS, _NOTEBOOK_TOPICS = 50, 50
_MOST_TREND_POINTS = 150_000  # over all topics; about 3 MB
_MOST_GROUP_POINTS = 60_000
_MOST_GROUPS_AT_FIRST, _LEADING_GROUPS = 30, 12  # in a chart: all if they are few, or else the highest
_DIGITS = 4  # significant ones, of a score
_LONGEST_NAME = 120
_PERIOD_NAMES = {
    "day": "%Y-%m-%d",
    "week": "Week of %Y-%m-%d",
    "month": "%B %Y",
    "quarter": "%Y Q%q",
    "year": "%Y",
    "decade": "%Ys",
}


def run_page(whole: RunData) -> str:
    run = whole.shown
    topics = _topics(run)
    data = {
        "scoreName": run.score_name,
        "sizeName": run.size_name,
        "digits": _DIGITS,
        "topics": topics,
        "stems": _stems(run, topics),
        "trends": _trends(run),
        "groups": _groups(run),
        "documentMap": _document_map(run),
        "topicMap": None if run.topic_map is None else _positions(run.topic_map) | {"links": run.links},
    }
    lacking = run.design.filter(run.scored).null_count().row(0, named=True)
    if run.all_rows:
        tables = (("date", run.trend_table), ("group", run.group_table))
        in_tables = {
            role: prevalence.first_topic(each)["n"].sum() for role, each in tables if each is not None
        }
        lacking = {role: run.n_scored - int(n) for role, n in in_tables.items()}
    return render(
        "run.html",
        data,
        run=run,
        whole=whole,
        text=RunText(whole),
        mix=mix_notice(run),
        scored=run.n_scored,
        quotes=run.quotes,
        undated=lacking.get("date"),
        ungrouped=lacking.get("group"),
        steps=SLIDER_STEPS,
        candidates=CANDIDATES,
        searched=_SEARCHED_WORDS,
        fragile=FRAGILE,
        near_duplicate=NEAR_DUPLICATE,
        weak=(WEAK_IN_WINDOWS, WEAK_IN_DOCUMENTS),
        trial_steps=maps.EXAGGERATED_STEPS + maps.TRIAL_STEPS,
    )


def notebook_table(run: RunData) -> str:
    """A row for each topic, with no script."""
    run = run.shown
    table = run.topic_table.drop(set(run.topic_measures) - {"c_npmi"})
    table = table.select(column.name for column in table if column.is_not_null().any())
    formats = {"size": "{:.1%}", "c_npmi": "{:.3f}", "recurs": "{:.0%}"}
    rows = [
        ["" if value is None else formats.get(name, "{}").format(value) for name, value in row.items()]
        for row in table.head(_NOTEBOOK_TOPICS).iter_rows(named=True)
    ]
    caption = f"{run.info.title}: {run.k:,} topics in {run.n_scored:,} documents"
    return render("table.html", caption=caption, header=table.columns, rows=rows, more=run.k - len(rows))


def word_rankings(weight: np.ndarray, exclusivity: np.ndarray, n: int) -> list[list[int]]:
    """The positions of one pole's `n` most relevant words, at each step from frequent to distinctive.

    This is the relevance of Sievert and Shirley (2014): within a topic, exclusivity is proportional to lift.
    `weight` has the sign of its pole taken off.
    """
    logs = np.log(np.maximum([weight, np.where(weight > 0, exclusivity, 0)], 1e-30, dtype=np.float64))
    lean = np.linspace(0, 1, SLIDER_STEPS + 1)[:, None]
    relevance = (1 - lean) * logs[0] + lean * logs[1]
    return np.argsort(-relevance, axis=1, kind="stable")[:, :n].tolist()


def _topics(run: RunData) -> list[dict[str, Any]]:
    candidates = run.candidates.partition_by("topic", "pole", as_dict=True)
    typical: dict[tuple[Any, ...], list[dict[str, Any]]] = {key: [] for key in candidates}
    sources = _sources(run, run.typical["row"].to_numpy())
    for row, source in zip(run.typical.iter_rows(named=True), sources, strict=True):
        quoted = {"source": source, "score": row["score"], "pieces": row["pieces"] if run.quotes else []}
        typical.get((row["topic"], row["pole"]), []).append(quoted)
    return [
        {
            "number": run.numbers[topic],
            "members": run.members[topic],
            "recurs": run.recurs and run.recurs[topic],
            "name": run.names[topic],
            "label": run.labels.get(topic, ""),
            "flags": run.flags[topic],
            "near": [
                [run.numbers[o], round(float(run.similarity[topic, o]), 2)] for o in run.neighbours[topic]
            ],
            "size": run.measurements.sizes[topic],
            **{name: run.measurements.by_topic[name][topic] for name in ("c_npmi", "c_v")},
            "poles": [
                _pole(candidates[topic, pole], pole) | {"typical": typical[topic, pole]}
                for pole in run.poles
                if (topic, pole) in candidates
            ],
        }
        for topic in range(run.k)
    ]


def _pole(candidates: pl.DataFrame, pole: str) -> dict[str, Any]:
    weight = candidates["weight"].to_numpy() * (1 if pole == "positive" else -1)
    rankings = word_rankings(weight, candidates["exclusivity"].to_numpy(), SHOWN_WORDS)
    needed = np.union1d(rankings, np.arange(min(_SEARCHED_WORDS, len(weight))))
    return {
        "words": candidates["word"].gather(needed).to_list(),
        "weights": [float(f"{value:.3g}") for value in weight[needed]],
        "exclusivity": np.rint(100 * candidates["exclusivity"].to_numpy()[needed]).astype(int).tolist(),
        "rankings": np.searchsorted(needed, rankings).tolist(),
    }


def _stems(run: RunData, topics: list[dict[str, Any]]) -> list[tuple[str, str]]:
    """The stem of each word that the page holds, so that a search finds it in its other forms too."""
    if run.info.stemmer is None:
        return []
    import Stemmer

    stemmer = Stemmer.Stemmer(run.info.stemmer)
    terms = (term for topic in topics for pole in topic["poles"] for term in pole["words"])
    forms = sorted({word for term in terms for word in term.split()})
    return list(zip(forms, stemmer.stemWords(forms), strict=True))


def _trends(run: RunData) -> dict[str, Any] | None:
    table, period = run.trend_table, run.period
    if table is None or period is None:
        return None
    dated, table = prevalence.first_topic(table)["n"].sum(), prevalence.without_strays(table)
    is_fixed = run.all_rows and not run.all_rows.counts
    if len(table) > _MOST_TREND_POINTS and period != "decade" and not is_fixed:
        names = list(PERIODS)
        return _trends(run.with_options(period=names[names.index(period) + 1]))
    table = prevalence.with_gaps(table, period)
    first = prevalence.first_topic(table)
    unit = max(period, prevalence.precision(run.design["date"]), key=list(PERIODS).index)
    return {
        "period": period,
        "periodDays": PERIODS[unit][1],
        "strays": int(dated) - int(first["n"].sum()),
        "days": first["period"].cast(pl.String).to_list(),
        "names": first["period"].dt.strftime(_PERIOD_NAMES[unit]).to_list(),
        "n": first["n"].to_list(),
        "clusters": first["clusters"].to_list(),
        "values": _by_topic(table),
    }


def _groups(run: RunData) -> dict[str, Any] | None:
    if run.group_table is None:
        return None
    numbered = run.group_table.with_columns(position=pl.int_range(pl.len()) // run.k)
    table = prevalence.leading_groups(numbered, max(_MOST_GROUP_POINTS // run.k, _LEADING_GROUPS))
    table = table.with_columns(position=pl.col("position").rank("dense") - 1).sort("topic", "position")
    named = table.unique("position").sort("position")
    names = _as_text(named["group"])
    count, short = len(numbered) // run.k, _short(names)
    return {
        "column": run.info.columns["group"] or "group",
        "count": count,
        "held": len(table) // run.k,
        "shown": count if count <= _MOST_GROUPS_AT_FIRST else _LEADING_GROUPS,
        "names": (short if short.is_unique().all() else names).to_list(),
        "n": named["n"].to_list(),
        "clusters": named["clusters"].to_list(),
        "values": _by_topic(table, "position"),
    }


def _by_topic(table: pl.DataFrame, *first: str) -> list[list[tuple[Any, ...]]]:
    rounded = table.select("topic", *first, pl.col("mean", "low", "high").round_sig_figs(_DIGITS))
    return [part.rows() for part in rounded.partition_by("topic", include_key=False)]


def _document_map(run: RunData) -> dict[str, Any] | None:
    document_map = run.document_map
    if document_map is None:
        return None
    texts = dict(run.snippets.iter_rows()) if run.quotes else {}
    scores = run.scores
    clusters = [
        {
            "topic": run.numbers[cluster.topic],
            "isNegative": cluster.is_negative,
            "number": cluster.number,
            "name": cluster.name,
            "centre": cluster.centre.round(3).tolist(),
            "members": cluster.members.tolist(),
            "scores": [
                float(f"{score:.{_DIGITS}g}")
                for score in scores.to_series(cluster.topic).gather(document_map.rows[cluster.members])
            ],
        }
        for cluster in run.map_clusters
    ]
    return _positions(document_map.points) | {
        "clusters": clusters,
        "rows": (document_map.rows + 1).tolist(),
        "sources": _sources(run, document_map.rows),
        "texts": [texts.get(row, "") for row in document_map.rows.tolist()],
    }


def _positions(points: np.ndarray) -> dict[str, Any]:
    x, y = points.round(3).T.tolist()
    return {"x": x, "y": y}


def _sources(run: RunData, rows: np.ndarray) -> list[str]:
    """Each row's id, date and group. Its other columns may hold text, so they stay out of the page."""
    columns = [run.rows["id"], *(run.design[role] for role in ("date", "group") if role in run.design)]
    parts = zip(*(_short(_as_text(column.gather(rows), column)) for column in columns), strict=True)
    named = (" · ".join(dict.fromkeys(filter(None, each))) for each in parts)
    return [name or f"row {row + 1}" for name, row in zip(named, rows, strict=True)]


def _as_text(values: pl.Series, among: pl.Series | None = None) -> pl.Series:
    """Dates are written no more finely than those that they are `among` are known."""
    if values.dtype != pl.Date:
        return values.cast(pl.String)
    return values.dt.strftime(_PERIOD_NAMES[prevalence.precision(values if among is None else among)])


def _short(names: pl.Series) -> pl.Series:
    """Cut in the middle, since long names often differ only at their ends."""
    cut = names.str.head(_LONGEST_NAME // 2) + "…" + names.str.tail(_LONGEST_NAME // 2)
    return cut.zip_with(names.str.len_chars() > _LONGEST_NAME, names)
