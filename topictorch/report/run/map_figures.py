"""The figures of a run's two maps."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from topictorch.report.layout import LETTERS_AN_INCH, LINE, fractions, lines_in
from topictorch.report.run.map_clusters import map_clusters
from topictorch.report.style import INK, MUTED, PAGE_WIDTH, RULE, colour, wrapped
from topictorch.results.maps import leading_topics

if TYPE_CHECKING:
    from topictorch.results.run import Run

_SIZE, _EDGE = np.array([PAGE_WIDTH, 5.4]), np.array([0.7, 0.3])  # inches
_HALO = {"boxstyle": "round,pad=0.1", "facecolor": "white", "edgecolor": "none", "alpha": 0.75}
# Where a label is tried, in inches from its point, the nearest first.
_SHIFTS = sorted(
    ((x / 8, y / 16) for x in range(-8, 9) for y in range(-12, 13)), key=lambda shift: np.hypot(*shift)
)


def documents(run: "Run", shown: list[int]) -> Iterator[Figure]:
    if (drawn := run.document_map) is None:
        return
    figure, axes = _canvas(
        f"t-SNE map of {len(drawn.rows):,} of {run.scored.sum():,} documents, coloured by their leading "
        f"topic (KL divergence {drawn.divergence:.2f})."
    )
    colours = [colour(topic) for topic in leading_topics(run.scores[drawn.rows].to_numpy(), run.kind)]
    x, y = drawn.points.T
    axes.scatter(x, y, s=7 if len(colours) > 500 else 18, c=colours, linewidths=0, alpha=0.85)
    clusters = [cluster for cluster in map_clusters(run, drawn) if cluster.topic in shown]
    _name_points(axes, [(cluster.number, cluster.name, cluster.centre) for cluster in clusters])
    yield figure


def topics(run: "Run", shown: list[int]) -> Iterator[Figure]:
    if (points := run.topic_map) is None:
        return
    figure, axes = _canvas(
        f"Map of the {run.k} topics by their words. Area shows size, and lines join close topics."
    )
    links = [points[list(pair)] for pair in run.links]
    axes.add_collection(LineCollection(links, colors=RULE, linewidths=1, zorder=0))
    sizes = np.array(run.metrics["topics"]["size"])
    areas = 8 + sizes / max(sizes.max(), 1e-30) * min(600, 15_000 / run.k)
    x, y = points.T
    axes.scatter(x, y, s=areas, c=[colour(topic) for topic in range(run.k)], linewidths=0, alpha=0.8)
    in_turn = sorted(shown, key=lambda topic: topic not in run.labels)
    _name_points(axes, [(str(topic), run.names[topic], points[topic]) for topic in in_turn])
    yield figure


def _canvas(caption: str) -> tuple[Figure, Axes]:
    figure = Figure(tuple(_SIZE), label=caption)
    axes = figure.add_axes(fractions(figure, *_EDGE, *_SIZE - 2 * _EDGE))
    axes.set_axis_off()
    return figure, axes


def _name_points(axes: Axes, named: list[tuple[str, str, np.ndarray]]) -> None:
    """Each (number, name, point) in turn takes the nearest free place, or failing that is only a number."""
    axes.autoscale_view()
    taken = np.empty((0, 4))  # each label's middle and half its size, in inches
    for number, name, point in named:
        middles = axes.transLimits.transform(point) * (_SIZE - 2 * _EDGE) + _EDGE + np.array(_SHIFTS)
        for text in (wrapped(f"{number} {name}", 24), number):
            half = (
                np.array([max(map(len, text.splitlines())) / LETTERS_AN_INCH, LINE * lines_in(text)]) / 2
                + 0.02
            )
            is_free = (np.abs(middles[:, None] - taken[:, :2]) >= half + taken[:, 2:]).any(2).all(1)
            is_free &= (np.abs(middles - _SIZE / 2) <= _SIZE / 2 - half).all(1)
            if is_free.any():
                break
        best = int(is_free.argmax())
        taken = np.vstack([taken, [*middles[best], *half]])
        place: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "center"}
        if best:
            place["arrowprops"] = {
                "arrowstyle": "-",
                "color": MUTED,
                "linewidth": 0.4,
                "shrinkA": 0,
                "shrinkB": 0,
            }
        offset = 72 * np.array(_SHIFTS[best])
        axes.annotate(text, tuple(point), tuple(offset), size=6.5, color=INK, bbox=_HALO, **place)
