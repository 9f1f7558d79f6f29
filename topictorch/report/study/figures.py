"""A study's figures, sized for a journal's page."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from topictorch.report.study.panels import FIGURES, Panel, panels, ticks
from topictorch.report.study.tree import tree_figure
from topictorch.report.style import ACCENT, CONTRAST, INK, MUTED, PAGE_WIDTH, figure_style
from topictorch.selection.findings import RECOMMENDED, Findings, Priors

_ROW_HEIGHT = 2.2  # inches
_LEFT, _RIGHT, _BELOW, _ABOVE = 0.68, 0.12, 0.42, 0.26  # of each panel, in inches


def draw_all(findings: Findings) -> dict[str, Figure]:
    """By name: "recommendation", "tree", and such as "lda_coherence", "lda_heldout" and "lsa_scree"."""
    with figure_style():
        figures = {f"priors_k{priors.k}": _heat_map(priors) for priors in findings.priors}
        overview = []
        for method, info in findings.methods.items():
            drawn = panels(findings, method)
            overview += [(info.title, drawn[RECOMMENDED])] if RECOMMENDED in drawn else []
            for name, measures in FIGURES.items():
                if shown := [(info.title, panel) for measure, panel in drawn.items() if measure in measures]:
                    figures[f"{method}_{name}"] = _figure(shown)
        if overview:
            figures["recommendation"] = _figure(overview, findings.answer.k)
    if findings.tree and (tree := tree_figure(findings.tree, findings.answer.levels, findings.answer.k)):
        figures["tree"] = tree
    return figures


def _figure(shown: list[tuple[str, Panel]], overall: int | None = None) -> Figure:
    """Laid out by hand, since matplotlib's own layout would triple the time to draw."""
    columns, rows = min(len(shown), 2), math.ceil(len(shown) / 2)
    width, height = PAGE_WIDTH / 2 * columns, _ROW_HEIGHT * rows
    figure = Figure((width, height))
    size = (PAGE_WIDTH / 2 - _LEFT - _RIGHT) / width, (_ROW_HEIGHT - _BELOW - _ABOVE) / height
    for number, (title, panel) in enumerate(shown):
        row, column = divmod(number, 2)
        corner = (column * PAGE_WIDTH / 2 + _LEFT) / width, ((rows - 1 - row) * _ROW_HEIGHT + _BELOW) / height
        axes = figure.add_axes((*corner, *size))
        _draw(axes, title, panel)
        if overall is not None:
            axes.axvline(overall, color=MUTED, linewidth=0.8, linestyle=":", label=f"the answer: {overall}")
            if number == 0:
                axes.legend(fontsize=7, loc="best")
    return figure


def _draw(axes: Axes, title: str, panel: Panel) -> None:
    curve = panel.curve
    if panel.is_scree:
        axes.fill_between(
            curve.k, curve.mean - curve.error, curve.mean + curve.error, color=ACCENT, alpha=0.3, lw=0
        )
        axes.plot(
            curve.k, curve.mean, color=ACCENT, linewidth=1, marker="o" * (len(curve.k) <= 30), markersize=2
        )
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    else:
        line = {"marker": "o", "markersize": 2.5, "linewidth": 1, "elinewidth": 0.7, "capsize": 1.5}
        axes.errorbar(curve.k, curve.mean, curve.error, color=ACCENT, **line)  # type: ignore[arg-type]
        axes.set_xscale("log")
        axes.set_xticks(ticks(curve.k, 12), map(str, ticks(curve.k, 12)))
        axes.minorticks_off()
    if panel.ruled_out:
        hollow = {"markersize": 4, "markerfacecolor": "white", "markeredgecolor": MUTED, "zorder": 3}
        values = curve.at(list(panel.ruled_out)).mean
        axes.plot(panel.ruled_out, values, "o", label="ruled out by held-out fit", **hollow)  # type: ignore[arg-type]
    if panel.band is not None and panel.band[0] < panel.band[1]:
        axes.axvspan(*panel.band, color=CONTRAST, alpha=0.1, linewidth=0)
    if panel.marked in curve.k:
        value = curve.mean[curve.k.index(panel.marked)]
        axes.plot(
            [panel.marked], [value], "o", markersize=7, markerfacecolor="none", markeredgecolor=CONTRAST
        )
    axes.yaxis.set_major_locator(MaxNLocator(5))
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.set_title(f"{title}, {panel.note}", loc="left", y=1)
    axes.set(xlabel=panel.x_label, ylabel=panel.y_label)


def _heat_map(priors: Priors) -> Figure:
    values = priors.perplexity
    figure = Figure(
        (min(PAGE_WIDTH, 1.4 + 0.55 * len(priors.etas)), 0.9 + 0.36 * len(priors.alphas)), layout="tight"
    )
    axes = figure.subplots()
    # The colours follow the excess over the best, or one hopeless corner would leave the rest alike.
    excess = (values / np.nanmin(values) - 1).clip(0.002)
    scale = LogNorm(0.002, max(np.nanmax(excess), 0.02))
    axes.imshow(excess, cmap="cividis_r", norm=scale, aspect="auto", origin="lower")
    for (row, column), value in np.ndenumerate(values):
        if np.isfinite(value):
            ink = INK if scale(excess[row, column]) < 0.45 else "white"
            text = f"{value:,.0f}" if value >= 100 else f"{value:.1f}"
            axes.text(column, row, text, ha="center", va="center", color=ink, fontsize=7)
    alpha, eta, _ = priors.best
    corner = priors.etas.index(eta) - 0.5, priors.alphas.index(alpha) - 0.5
    axes.add_patch(
        Rectangle(corner, 1, 1, fill=False, edgecolor=CONTRAST, linewidth=2, clip_on=False, zorder=3)
    )
    axes.set_xticks(range(len(priors.etas)), [f"{eta:g}" for eta in priors.etas])
    axes.set_yticks(range(len(priors.alphas)), [f"{alpha:g}" for alpha in priors.alphas])
    axes.set(xlabel="eta, the topic-word prior", ylabel="alpha, the document-topic prior")
    axes.set_title(f"Held-out perplexity, K = {priors.k}", loc="left")
    return figure
