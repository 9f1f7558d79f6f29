"""A run's figures, sized for a journal's page. Each one's label is its caption."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from topictorch.analysis import PERIODS
from topictorch.analysis.prevalence import (
    first_topic,
    has_intervals,
    leading_groups,
    with_gaps,
    without_strays,
)
from topictorch.errors import warn
from topictorch.report.layout import (
    LETTERS_AN_INCH,
    LINE,
    PAGE_HEIGHT,
    date_ticks,
    fractions,
    lines_in,
    panel_pages,
)
from topictorch.report.run.mix import mix_notice
from topictorch.report.run.text import RunText
from topictorch.report.style import ACCENT, INK, MUTED, PAGE_WIDTH, RULE, colour, figure_style, wrapped
from topictorch.results.run import RunData

MOST_TOPICS = 50
_GROUPS_IN_ONE_CHART, _GROUPS_IN_PANELS = 8, 30
_MAP_SIZE, _EDGE = np.array([PAGE_WIDTH, 5.4]), np.array([0.7, 0.3])  # inches
_HALO = {"boxstyle": "round,pad=0.1", "facecolor": "white", "edgecolor": "none", "alpha": 0.75}
_LEADER = {"arrowstyle": "-", "color": MUTED, "linewidth": 0.4, "shrinkA": 0, "shrinkB": 0}
# Where a label is tried, in inches from its point, the nearest first.
_SHIFTS = sorted(
    ((x / 8, y / 16) for x in range(-8, 9) for y in range(-12, 13)), key=lambda shift: np.hypot(*shift)
)


def draw_all(run: RunData) -> dict[str, Figure]:
    """What overruns a page goes on in further figures, such as trends_2."""
    run, topics = run.shown, _chosen_topics(run)
    texts = [*run.names, *(word for pole in run.poles for top in run.top_words(10, pole) for word in top)]
    if run.group_table is not None:
        texts += run.group_table["group"].unique().cast(pl.String).to_list()
    drawers = {
        "topics": _topics,
        "trends": _trends,
        "groups": _groups,
        "document_map": _document_map,
        "topic_map": _topic_map,
    }
    with figure_style(texts):
        return {
            name + f"_{page}" * (page > 1): figure
            for name, draw in drawers.items()
            for page, figure in enumerate(draw(run, topics), 1)
        }


def _chosen_topics(run: RunData) -> list[int]:
    """By their positions among those shown. A member stands for its merged topic."""
    asked = run.options.figure_topics or []
    if beyond := [topic for topic in asked if topic >= run.k]:
        warn(f"The figures leave out topic {beyond[0]}, since topics run from 0 to {run.k - 1}.")
    if hidden := [topic for topic in asked if topic in run.hide]:
        warn(f"The figures leave out topic {hidden[0]}, since it is hidden.")
    positions = run.merging.positions
    chosen = dict.fromkeys(positions[topic] for topic in asked if topic in positions)
    return list(chosen or range(min(run.shown.k, MOST_TOPICS)))


def _topics(run: RunData, topics: list[int]) -> Iterator[Figure]:
    words = [run.top_words(10 if len(run.poles) == 1 else 5, pole) for pole in run.poles]
    texts = []
    for topic in topics:
        text = " vs ".join(", ".join(pole[topic]) for pole in words if pole[topic])
        texts.append(wrapped(f"{run.labels[topic]}: {text}" if topic in run.labels else text, 92))
    heights, sizes = np.array([LINE * lines_in(text) + 0.06 for text in texts]), run.measurements.sizes
    pages = (heights.cumsum() / (PAGE_HEIGHT - 1.3)).astype(int)
    for rows in (np.flatnonzero(pages == page) for page in np.unique(pages)):
        tall, y = heights[rows].sum(), heights[rows].cumsum() - heights[rows] / 2
        figure = Figure((PAGE_WIDTH, tall + 0.55))
        axes = figure.add_axes(fractions(figure, 0.36, 0.45, 1.5, tall))
        axes.barh(y, [100 * sizes[topics[row]] for row in rows], 0.12, color=ACCENT)
        axes.set_yticks(y, [str(run.numbers[topics[row]]) for row in rows])
        axes.set(ylim=(tall, 0), xlim=(0, 105 * max(*sizes, 1e-9)), xlabel=f"% of {run.size_name}")
        axes.xaxis.set_major_locator(MaxNLocator(4))
        for row, middle in zip(rows, y, strict=True):
            axes.text(1.03, middle, texts[row], va="center", transform=axes.get_yaxis_transform(), size=7)
        figure.set_label(f"Sizes and top words of {_which(run, len(rows))}, in {run.n_scored:,} documents.")
        yield figure


def _trends(run: RunData, topics: list[int]) -> Iterator[Figure]:
    if run.trend_table is None or run.period is None:
        return
    table = without_strays(run.trend_table)
    by_topic = with_gaps(table, run.period).partition_by("topic")
    periods, sizes = by_topic[0]["period"], by_topic[0]["n"].fill_null(0).to_numpy()
    days, ticks = periods.to_physical().to_numpy(), date_ticks(periods[0], periods[-1], run.period)
    step = PERIODS[run.period][1]
    strays = first_topic(run.trend_table)["n"].sum() - sizes.sum()
    caption = (
        f"{_unit(run)} of each topic by {run.period}, in {sizes.sum():,} documents; the first panel "
        f"gives their number in each {run.period}.{_intervals(run, table)}"
        + f" {strays:,} documents with stray dates are left out." * bool(strays)
        + " An open circle has no interval." * (0 < table["low"].null_count() < len(table))
        + f" {RunText(run).adjustment(run.period)}"
    )
    if mix := mix_notice(run):
        caption += f" {mix.text} {mix.command()}, with the run's folder for FOLDER."
    titles = ["Documents (n)", *(_title(run, topic) for topic in topics)]
    below = 0.12 + LINE * max(map(lines_in, ticks.values()))
    for figure, panels in panel_pages(titles, 3, left=0.4, height=0.62, below=below, y=_unit(run)):
        for panel, axes in panels.items():
            axes.set_xticks(list(ticks), list(ticks.values()), size=6)
            axes.set_xlim(days[0] - 0.6 * step, days[-1] + 0.6 * step)
            axes.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 4, 5, 10], integer=not panel))
            if not panel:
                axes.bar(days, sizes, 0.8 * step, color=MUTED, linewidth=0)
                continue
            mean, low, high = _scaled(run, by_topic[topics[panel - 1]])
            axes.fill_between(days, low, high, color=ACCENT, alpha=0.2, linewidth=0)
            is_blank = np.isnan(np.pad(mean, 1, constant_values=np.nan))
            is_apart = is_blank[:-2] & is_blank[2:]  # a line and a band need two points
            axes.vlines(days[is_apart], low[is_apart], high[is_apart], color=ACCENT, alpha=0.3, linewidth=1.5)
            has_dot = list(is_apart | (len(days) < 12))
            axes.plot(days, mean, "o-", color=ACCENT, linewidth=1, markersize=2, markevery=has_dot)
            if not (is_lone := np.isnan(low)).all():
                axes.plot(
                    days[is_lone], mean[is_lone], "o", color=ACCENT, markerfacecolor="white", markersize=2.5
                )
            if run.kind == "signed":
                axes.axhline(0, color=MUTED, linewidth=0.4)
            else:
                axes.set_ylim(bottom=0)
        figure.set_label(caption)
        yield figure


def _groups(run: RunData, topics: list[int]) -> Iterator[Figure]:
    if run.group_table is None:
        return
    by_topic = leading_groups(run.group_table, _GROUPS_IN_PANELS).partition_by("topic")
    shown, every = len(by_topic[0]), first_topic(run.group_table)
    column = run.info.columns["group"] or "group"
    caption = (
        f"{_unit(run)} of each topic by {column}, in {every['n'].sum():,} "
        f"documents.{_intervals(run, run.group_table)}"
        + f" Each panel has the {shown} of {len(every):,} groups whose intervals begin highest."
        * (shown < len(every))
        + f" {RunText(run).adjustment(column)}"
    )
    for figure in (_group_panels if shown > _GROUPS_IN_ONE_CHART else _group_charts)(run, topics, by_topic):
        figure.set_label(caption)
        yield figure


def _group_charts(run: RunData, topics: list[int], by_topic: list[pl.DataFrame]) -> Iterator[Figure]:
    """A row for each topic, in two columns, with a mark for each group."""
    names, titles = (
        _group_names(by_topic[0], 34),
        {topic: wrapped(_title(run, topic), 26) for topic in topics},
    )
    pitch = max(0.075 * len(names), LINE * max(map(lines_in, titles.values()))) + 0.1
    legend = -(-len(names) // 3) * (LINE * max(map(lines_in, names)) + 0.06) + 0.15
    a_page = 2 * int((PAGE_HEIGHT - legend - 0.45) / pitch)
    for first in range(0, len(topics), a_page):
        halves = np.array_split(topics[first : first + a_page], 2 if len(topics[first:]) > 6 else 1)
        tall, width = pitch * len(halves[0]), PAGE_WIDTH / len(halves)
        figure = Figure((PAGE_WIDTH, tall + legend + 0.45))
        for number, half in enumerate(halves):
            box = fractions(figure, number * width + 1.65, 0.45, width - 1.8, tall)
            axes = figure.add_axes(box, sharex=figure.axes[0] if number else None)
            mean, low, high = np.stack([_scaled(run, by_topic[topic]) for topic in half], axis=1)
            for group in range(len(names)):
                y = np.arange(len(half)) + 0.8 * ((group + 0.5) / len(names) - 0.5)
                axes.hlines(y, low[:, group], high[:, group], color=colour(group), linewidth=0.9)
                axes.plot(mean[:, group], y, "os^Dv<>p"[group], color=colour(group), markersize=3)
            beside = axes.get_yaxis_transform()
            axes.hlines(np.arange(len(half) - 1) + 0.5, 0, 1, color=RULE, linewidth=0.5, transform=beside)
            for row, topic in enumerate(half):
                axes.text(-0.02, row, titles[topic], ha="right", va="center", transform=beside, size=7)
            axes.set(yticks=[], ylim=(len(halves[0]) - 0.5, -0.5), xlabel=_unit(run))
            axes.xaxis.set_major_locator(MaxNLocator(4))
        figure.legend(figure.axes[0].lines, names, loc="upper center", ncols=3, fontsize=7)
        yield figure


def _group_panels(run: RunData, topics: list[int], by_topic: list[pl.DataFrame]) -> Iterator[Figure]:
    """A panel for each topic, with a row for each group."""
    names = [_group_names(by_topic[topic], 42) for topic in topics]
    heights = [np.array([0.1 * lines_in(name) + 0.02 for name in each]) for each in names]
    left = 0.2 + max(len(line) for each in names for name in each for line in name.splitlines()) / 19
    titles, height = [_title(run, topic) for topic in topics], max(map(sum, heights))
    for figure, panels in panel_pages(titles, 2 if left > 1.3 else 3, left, height, 0.25, x=_unit(run)):
        for panel, axes in panels.items():
            mean, low, high = _scaled(run, by_topic[topics[panel]])
            y = heights[panel].cumsum() - heights[panel] / 2
            axes.hlines(y, low, high, color=ACCENT, linewidth=0.9)
            axes.plot(mean, y, "o", color=ACCENT, markersize=2.5)
            axes.set(yticks=[], ylim=(height, 0))
            axes.axvline(0, color=MUTED, linewidth=0.4)  # which also keeps zero on the axis
            axes.spines["left"].set_visible(False)
            axes.xaxis.set_major_locator(MaxNLocator(3))
            for middle, name in zip(y, names[panel], strict=True):
                axes.text(
                    -0.04, middle, name, ha="right", va="center", transform=axes.get_yaxis_transform(), size=6
                )
        yield figure


def _document_map(run: RunData, shown: list[int]) -> Iterator[Figure]:
    if (document_map := run.document_map) is None:
        return
    figure, axes = _map_figure(
        f"t-SNE map of {len(document_map.rows):,} of {run.n_scored:,} documents, coloured by their "
        f"leading topic (KL divergence {document_map.divergence:.2f})."
    )
    colours = [colour(run.numbers[topic]) for topic in document_map.leading]
    x, y = document_map.points.T
    axes.scatter(x, y, s=7 if len(colours) > 500 else 18, c=colours, linewidths=0, alpha=0.85)
    clusters = [cluster for cluster in run.map_clusters if cluster.topic in shown]
    _name_points(axes, [(cluster.number, cluster.name, cluster.centre) for cluster in clusters])
    yield figure


def _topic_map(run: RunData, shown: list[int]) -> Iterator[Figure]:
    if (points := run.topic_map) is None:
        return
    figure, axes = _map_figure(
        f"Map of the {run.k} topics by their words. Area shows size, and lines join close topics."
    )
    links = [points[list(pair)] for pair in run.links]
    axes.add_collection(LineCollection(links, colors=RULE, linewidths=1, zorder=0))
    sizes = np.array(run.measurements.sizes)
    areas = 8 + sizes / max(sizes.max(), 1e-30) * min(600, 15_000 / run.k)
    x, y = points.T
    axes.scatter(x, y, s=areas, c=[colour(number) for number in run.numbers], linewidths=0, alpha=0.8)
    in_turn = sorted(shown, key=lambda topic: topic not in run.labels)
    _name_points(axes, [(str(run.numbers[topic]), run.names[topic], points[topic]) for topic in in_turn])
    yield figure


def _map_figure(caption: str) -> tuple[Figure, Axes]:
    figure = Figure(tuple(_MAP_SIZE), label=caption)
    axes = figure.add_axes(fractions(figure, *_EDGE, *_MAP_SIZE - 2 * _EDGE))
    axes.set_axis_off()
    return figure, axes


def _name_points(axes: Axes, named: list[tuple[str, str, np.ndarray]]) -> None:
    """Each (number, name, point) in turn takes the nearest free place, or failing that is only a number."""
    axes.autoscale_view()
    taken = np.empty((0, 4))  # each label's middle and half its size, in inches
    for number, name, point in named:
        middles = axes.transLimits.transform(point) * (_MAP_SIZE - 2 * _EDGE) + _EDGE + np.array(_SHIFTS)
        for text in (wrapped(f"{number} {name}", 24), number):
            half = (
                np.array([max(map(len, text.splitlines())) / LETTERS_AN_INCH, LINE * lines_in(text)]) / 2
                + 0.02
            )
            is_free = (np.abs(middles[:, None] - taken[:, :2]) >= half + taken[:, 2:]).any(2).all(1)
            is_free &= (np.abs(middles - _MAP_SIZE / 2) <= _MAP_SIZE / 2 - half).all(1)
            if is_free.any():
                break
        best = int(is_free.argmax())
        taken = np.vstack([taken, [*middles[best], *half]])
        style: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "center"}
        if best:
            style["arrowprops"] = _LEADER
        offset = 72 * np.array(_SHIFTS[best])
        axes.annotate(text, tuple(point), tuple(offset), size=6.5, color=INK, bbox=_HALO, **style)


def _group_names(table: pl.DataFrame, width: int) -> list[str]:
    return [wrapped(f"{group} (n={n:,})", width) for group, n in table.select("group", "n").rows()]


def _scaled(run: RunData, table: pl.DataFrame) -> np.ndarray:
    return table.select("mean", "low", "high").to_numpy().T * (100 if run.kind == "shares" else 1)


def _intervals(run: RunData, table: pl.DataFrame) -> str:
    clustered = f", clustered by {column}" if (column := run.info.columns["cluster"]) else ""
    return (
        f" The 95% confidence intervals{clustered}{',' * bool(column)} take the topics as given."
        * has_intervals(table)
    )


def _unit(run: RunData) -> str:
    return "Mean share (%)" if run.kind == "shares" else f"Mean {run.score_name}"


def _title(run: RunData, topic: int) -> str:
    return f"{run.numbers[topic]} {run.names[topic]}"


def _which(run: RunData, shown: int) -> str:
    return f"{shown} of " * (shown < run.k) + f"the {run.k} {run.info.title} topics"
