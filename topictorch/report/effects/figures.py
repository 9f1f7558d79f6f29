"""The figures of an analysis of effects, sized for a journal's page. Each one's label is its caption."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from topictorch.analysis.prevalence import precision
from topictorch.report.effects.text import EffectsText
from topictorch.report.effects.view import EffectsView, Term, Variable
from topictorch.report.layout import LETTERS_AN_INCH, LINE, date_ticks, fractions, lines_in, panel_pages
from topictorch.report.style import ACCENT, CONTRAST, MUTED, PAGE_WIDTH, figure_style, shortened, wrapped

_MOST_ROWS, _MOST_PANELS = 50, 12
_LONGEST_NAME, _LONGEST_LEVEL = 60, 30
_ROUND = [1, 2, 5, 10]  # steps between ticks


def draw_all(view: EffectsView) -> dict[str, Figure]:
    """By name: such as "effect_1_treatment", "prediction_2_date" and "specifications"."""
    texts = [*view.names.values(), *view.terms, *view.variables, *view.info.references.values()]
    texts += [value for variable in view.variables.values() for value in variable.values]
    figures = {}
    with figure_style(texts):
        for number, term in enumerate(view.terms.values(), 1):
            figures[_file_name("effect", number, term.name)] = _coefficients(view, term)
        for number, variable in enumerate(view.variables.values(), 1):
            for page, figure in enumerate(_predictions(view, variable), 1):
                figures[_file_name("prediction", number, variable.name) + f"_{page}" * (page > 1)] = figure
        if first := view.clearest_varied:
            figures["specifications"] = _specifications(view, first["topic"], view.terms[first["term"]])
    return figures


def _file_name(kind: str, number: int, name: str) -> str:
    """The number keeps apart the names that differ only in what a file's name cannot hold."""
    return "_".join([kind, str(number), *re.findall("[a-z0-9]+", name.lower()[:40])])


def _coefficients(view: EffectsView, term: Term) -> Figure:
    text = EffectsText(view)
    rows = term.rows.sort("p", nulls_last=True).head(_MOST_ROWS)
    rows = rows.sort("estimate", descending=True, nulls_last=True)
    names = [
        shortened(f"{topic} {view.names[topic]}", _LONGEST_NAME - 10) + " (fragile)" * (topic in view.fragile)
        for topic in rows["topic"]
    ]
    figure = _dot_figure(view, term.contrast, names, rows, rows["is_clear"].to_list())
    figure.set_label(
        f"Effect of {term.name} on each topic's {view.score_name}, in {view.info.n:,} documents. "
        f"{text.intervals} A filled point is a clear effect. {text.reading}"
        + f" These are the {len(rows)} clearest of {len(term.rows):,} topics."
        * (len(rows) < len(term.rows))
    )
    return figure


def _specifications(view: EffectsView, topic: str, term: Term) -> Figure:
    others, main = view.varied[topic, term.name], term.rows.filter(topic=topic)
    names = ["Main estimate"] + [
        shortened(name, _LONGEST_NAME - 11) + ("" if r is None else f" (r = {r:.2f})")
        for name, r in others.select("specification", "similarity").rows()
    ]
    rows = pl.concat(each.select("estimate", "low", "high") for each in (main, others))
    title = f"Topic {view.title(topic)}. {term.contrast}"
    figure = _dot_figure(view, title, names, rows, [True, *~others["is_weak"]])
    figure.axes[0].axvline(main["estimate"][0], color=CONTRAST, linewidth=0.8, linestyle=":")
    figure.set_label(
        f"Effect of {term.name} on topic {view.title(topic)} under other specifications, with 95% confidence "
        f"intervals. The dotted line is the main estimate. {EffectsText(view).matches}"
    )
    return figure


def _dot_figure(
    view: EffectsView, title: str, names: list[str], rows: pl.DataFrame, is_filled: list[bool]
) -> Figure:
    left = min(0.25 + max(map(len, names)) / (LETTERS_AN_INCH - 1), PAGE_WIDTH / 2)
    title, tall = wrapped(title, 100), len(names) * (0.15 if len(names) > 15 else 0.22)
    figure = Figure((PAGE_WIDTH, tall + 0.62 + 0.135 * lines_in(title)))
    axes = figure.add_axes(fractions(figure, left, 0.45, PAGE_WIDTH - left - 0.25, tall))
    figure.text(*fractions(figure, 0.1, tall + 0.54, 0, 0)[:2], title, va="bottom")
    _dots(axes, names, rows.select("estimate", "low", "high"), is_filled, size=7)
    axes.xaxis.set_major_locator(MaxNLocator(7, steps=_ROUND))
    axes.set_xlabel(f"Effect ({view.unit})")
    return figure


def _dots(axes: Axes, names: list[str], points: pl.DataFrame, is_filled: Sequence[bool], size: int) -> None:
    (middle, low, high), y = points.to_numpy().T, np.arange(len(names))
    colours = np.where(is_filled, ACCENT, MUTED).tolist()
    axes.axvline(0, color=MUTED, linewidth=0.5)  # which also keeps zero on the axis
    axes.hlines(y, low, high, color=colours, linewidth=0.9)
    faces = np.where(is_filled, ACCENT, "white").tolist()
    axes.scatter(middle, y, 2 * size, faces, edgecolors=colours, linewidths=0.8, zorder=3)
    axes.set(yticks=[], ylim=(len(names) - 0.5, -0.5))
    axes.spines["left"].set_visible(False)
    for row, name in enumerate(names):  # several times quicker than ticks
        axes.text(-0.02, row, name, ha="right", va="center", transform=axes.get_yaxis_transform(), size=size)


def _predictions(view: EffectsView, variable: Variable) -> Iterator[Figure]:
    chosen = list(variable.by_topic)[:_MOST_PANELS]
    topics = [topic for topic in view.names if topic in chosen]
    titles = [view.title(topic) for topic in topics]
    points = [variable.by_topic[topic].select("mean", "low", "high") for topic in topics]
    draw = _category_panels if variable.kind == "category" else _band_panels
    for figure in draw(view, variable, titles, points):
        figure.set_label(
            f"{view.mean_name} of each topic by {variable.name}"
            + ", averaged over the other variables" * (len(view.variables) > 1)
            + f", in {view.info.n:,} documents. {EffectsText(view).intervals}"
            + f" These are the {len(topics)} of {len(view.names):,} topics that vary most."
            * (len(topics) < len(view.names))
        )
        yield figure


def _category_panels(
    view: EffectsView, variable: Variable, titles: list[str], points: list[pl.DataFrame]
) -> Iterator[Figure]:
    names = [shortened(value, _LONGEST_LEVEL) for value in variable.values]
    left, height = 0.2 + max(map(len, names)) / LETTERS_AN_INCH, 0.12 * len(names) + 0.1
    name = f"{view.mean_name}, by {shortened(variable.name, _LONGEST_NAME)}"
    for figure, panels in panel_pages(titles, 2 if left > 1.3 else 3, left, height, 0.25, x=name):
        for panel, axes in panels.items():
            _dots(axes, names, points[panel], [True] * len(names), size=6)
            axes.xaxis.set_major_locator(MaxNLocator(3, steps=_ROUND))
        yield figure


def _band_panels(
    view: EffectsView, variable: Variable, titles: list[str], points: list[pl.DataFrame]
) -> Iterator[Figure]:
    values, ticks = pl.Series(variable.values), {}
    if variable.kind == "date":
        values = values.str.to_date()
        ticks = date_ticks(values[0], values[-1], precision(values))
    x = values.to_physical().cast(pl.Float64).to_numpy()
    below, name = 0.12 + LINE * max(map(lines_in, ["", *ticks.values()])), shortened(variable.name, 100)
    for figure, panels in panel_pages(titles, 3, 0.45, 1.05, below, x=name, y=view.mean_name):
        for panel, axes in panels.items():
            mean, low, high = points[panel].to_numpy().T
            axes.fill_between(x, low, high, color=ACCENT, alpha=0.2, linewidth=0)
            axes.plot(x, mean, color=ACCENT, linewidth=1)
            axes.axhline(0, color=MUTED, linewidth=0.4)
            axes.yaxis.set_major_locator(MaxNLocator(4, steps=_ROUND))
            axes.xaxis.set_major_locator(MaxNLocator(4, steps=_ROUND))
            if ticks:
                axes.set_xticks(list(ticks), list(ticks.values()), size=6)
        yield figure
