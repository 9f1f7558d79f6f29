"""The tree of topics across K: its layout, the page's data, and a figure for a paper."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from topictorch.report.style import ACCENT, CONTRAST, INK, MUTED, PAGE_WIDTH, figure_style, shortened
from topictorch.selection.matching import FRAGILE, MATCH
from topictorch.selection.tree import LEAST_SOURCE, Tree

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

READABLE_K = 50  # the most topics whose words fit a screen, or a journal's page
# In pixels: the bars of one K together, the thinnest bar, the gap between two, and a line of words.
_ALL_TOKENS, _THINNEST, _GAP, _LINE = 300, 5, 5, 14
_SWEEPS, _MOST_LINES = 4, 3
_MOST_LAYOUTS = 20  # in a page; with one for every K, a fine grid's page would grow with the cube of K
# In the figure, a pixel is a hundredth of an inch.
_PER_INCH, _BAR, _LETTER, _LAST_WORDS, _HEADING = 100, 5, 4.8, 175, 30


@dataclass(frozen=True)
class Band:
    """Tokens that pass from a topic to one at the next K. Its ends are spans down from each bar's top."""

    source: int
    target: int
    start: tuple[float, float]
    end: tuple[float, float]


class Layout:
    """Each topic is a bar, beside its parts. So the bands from parents never cross."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        sizes = [np.array([topic.size for topic in tier.topics]) for tier in tree.tiers]
        self.heights = [(size * _ALL_TOKENS).clip(_THINNEST) for size in sizes]
        self.flows = [np.zeros((coarse.k, fine.k)) for coarse, fine in pairwise(tree.tiers)]
        for flow, tier, heights in zip(self.flows, tree.tiers[1:], self.heights[1:], strict=True):
            for target, topic in enumerate(tier.topics):
                flow[list(topic.sources), target] = heights[target] * np.array([*topic.sources.values()])
        self.parts = [tree.parts(at) for at in range(len(tree.tiers))]
        self.orders = [np.arange(tier.k) for tier in tree.tiers]  # the topics, from the top down
        for _ in range(_SWEEPS):
            for at in range(len(tree.tiers)):
                self.orders[at] = self._order(at)

    def tops(self, last: int) -> list[np.ndarray]:
        """Of each tier's bars, when the tree is drawn as far as the tier `last`."""
        from scipy.optimize import isotonic_regression

        centres: list[np.ndarray] = []
        for at in range(last, -1, -1):
            order = self.orders[at]
            slots = (self.heights[at][order] + _GAP).clip(_LINE)
            packed, shifts = slots.cumsum() - slots / 2, np.zeros(len(order))
            if centres:  # as near to the middle of its parts as its neighbours allow
                parts = self.parts[at]
                kept = [place for place, topic in enumerate(order) if parts[topic]]
                groups = [parts[topic] for topic in order[kept]]
                wanted = [np.average(centres[0][each], weights=self.heights[at + 1][each]) for each in groups]
                nearest = isotonic_regression(wanted - packed[kept], weights=slots[kept]).x
                shifts = np.interp(range(len(order)), kept, nearest)
            centres.insert(0, (packed + shifts)[order.argsort()])
        tops = [centre - height / 2 for centre, height in zip(centres, self.heights, strict=False)]
        return [top - min(map(np.min, tops)) + _GAP for top in tops]

    def bands(self, at: int) -> list[Band]:
        """From the tier `at` to the next. They fill each bar in the order of their other ends."""
        flow, above, below = self.flows[at], self.orders[at], self.orders[at + 1]
        leaving = flow * (self.heights[at] / flow.sum(1).clip(self.heights[at]))[:, None]
        starts = leaving[:, below].cumsum(1)[:, below.argsort()]
        starts += (self.heights[at] - leaving.sum(1))[:, None] / 2
        ends = flow[above].cumsum(0)[above.argsort()] + (self.heights[at + 1] - flow.sum(0)) / 2
        return [
            Band(i, j, (starts[i, j] - leaving[i, j], starts[i, j]), (ends[i, j] - flow[i, j], ends[i, j]))
            for j, topic in enumerate(self.tree.tiers[at + 1].topics)
            for i in topic.sources
        ]

    def _order(self, at: int) -> np.ndarray:
        """By parent, and then by the mean place of the topics that each shares tokens with."""
        places = [(order.argsort() + 0.5) / len(order) for order in self.orders]
        neighbours = [(self.flows[at - 1].T, places[at - 1])] if at else []
        neighbours += [(self.flows[at], places[at + 1])] if at < len(self.flows) else []
        pull, weight = 1e-6 * places[at], np.full(len(places[at]), 1e-6)
        for flow, theirs in neighbours:
            pull, weight = pull + flow @ theirs, weight + flow.sum(1)
        parents = [
            0 if topic.parent is None else places[at - 1][topic.parent]
            for topic in self.tree.tiers[at].topics
        ]
        return np.lexsort((pull / weight, parents))


def caption(tree: Tree) -> str:
    """How to read the picture, on the page and on paper."""
    divided = {
        "shares": "",
        "weights": " A document's tokens are divided among the topics in proportion to its scores.",
        "signed": " A document's tokens are divided among the topics in proportion to its squared scores.",
    }
    text = (
        "Each column is a fit with K topics. Each bar is a topic, as tall as its share of the tokens in "
        f"{tree.documents:,} documents.{divided[tree.kind]} Bands show where its tokens were at the K "
        "before: in its parent, the topic that gives most of them, and in any other that gives "
        f"{LEAST_SOURCE:.0%} or more."
    )
    if not any(tier.folds for tier in tree.tiers):
        return f"{text} There were no fits to folds, so stability is not shown."
    return (
        f"{text} A bar is filled if at least {FRAGILE:.0%} of the folds' own fits find the topic again, as "
        f"a mutual best match whose scores correlate by {MATCH} or more. A split is stable, and has a "
        "diamond, if the topic and two or more of its parts are found again."
    )


def tree_data(
    tree: Tree, levels: Sequence[int], answer_k: int | None, links: Mapping[int, str]
) -> dict[str, Any]:
    """For study_tree.js. `links` has the address of the saved model's report at some K."""
    layout, marks, ks = Layout(tree), _marks(tree, levels, answer_k), tree.ks
    upto = max([*ks[:2], *marks, *(k for k in ks if k <= READABLE_K)])
    ends = {upto, *ks[:: -math.ceil(len(ks) / _MOST_LAYOUTS)]}
    tiers = []
    for at, tier in enumerate(tree.tiers):
        stable, again = tree.stable_splits(at), tier.found_again
        topics = [
            {
                "words": topic.words,
                "label": topic.label,
                "size": topic.size,
                "found": topic.found,
                "isFound": again[number] if tier.folds else None,
                "isStable": stable[number],
                "sources": sorted(topic.sources.items(), key=lambda source: (-source[1], source[0])),
                "height": round(float(layout.heights[at][number]), 1),
            }
            for number, topic in enumerate(tier.topics)
        ]
        bands = layout.bands(at - 1) if at else []
        tops = layout.tops(at) if tier.k in ends else []
        tiers.append(
            {
                "k": tier.k,
                "folds": tier.folds,
                "mark": marks.get(tier.k, ""),
                "link": links.get(tier.k),
                "topics": topics,
                "order": layout.orders[at].tolist(),
                "bands": [[b.source, b.target, *np.round([*b.start, *b.end], 1).tolist()] for b in bands],
                "tops": [top.round().astype(int).tolist() for top in tops],
            }
        )
    first = answer_k if answer_k in marks else min(marks, default=ks[0])
    return {"tiers": tiers, "k": first, "upto": upto, "caption": caption(tree)}


def tree_figure(tree: Tree, levels: Sequence[int], answer_k: int | None) -> "Figure | None":
    """The tree as far as `READABLE_K`, with words at the levels and the last K. None if that is no tree."""
    from matplotlib.figure import Figure

    tree = replace(tree, tiers=[tier for tier in tree.tiers if tier.k <= READABLE_K])
    if len(tree.tiers) < 2:
        return None
    layout, marks = Layout(tree), _marks(tree, levels, answer_k)
    tops, width = layout.tops(len(tree.tiers) - 1), PAGE_WIDTH * _PER_INCH
    height = max((top + heights).max() for top, heights in zip(tops, layout.heights, strict=True)) + _GAP
    steps = np.array([3.0 if k in marks else 1.0 for k in tree.ks[:-1]])  # a level's words need room
    steps *= (width - _LAST_WORDS - 4 * _BAR) / steps.sum()
    lefts = np.cumsum([4 * _BAR, *steps])
    with figure_style(topic.label + topic.words for tier in tree.tiers for topic in tier.topics):
        figure = Figure((PAGE_WIDTH, (height + _HEADING) / _PER_INCH))
        figure.set_label(f"How topics split as their number, K, grows. {caption(tree)}")
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, -_HEADING))
        axes.set_axis_off()
        _draw_bands(axes, layout, lefts, tops)
        for at, (k, room) in enumerate(zip(tree.ks, [*steps, _LAST_WORDS], strict=True)):
            _draw_bars(axes, layout, at, lefts[at], tops[at])
            look: dict[str, Any] = {"color": CONTRAST, "fontweight": "bold"} if k in marks else {}
            heading = f"{marks.get(k, '')}\n{'' if at else 'K = '}{k}"
            axes.text(lefts[at] + _BAR / 2, -3, heading, ha="center", va="bottom", fontsize=7, **look)
            if k in marks or k == tree.ks[-1]:
                _draw_words(axes, layout, at, lefts[at], tops[at], room)
    return figure


def _marks(tree: Tree, levels: Sequence[int], answer_k: int | None) -> dict[int, str]:
    return {k: "answer" if k == answer_k else "level" for k in tree.ks if k in (*levels, answer_k)}


def _draw_bands(axes: "Axes", layout: Layout, lefts: np.ndarray, tops: list[np.ndarray]) -> None:
    from matplotlib.collections import PolyCollection

    along = np.linspace(0, 1, 24)
    eased = along**2 * (3 - 2 * along)
    outlines, colours = [], []
    for at, (coarse, fine) in enumerate(pairwise(layout.tree.tiers)):
        x = lefts[at] + _BAR + along * (lefts[at + 1] - lefts[at] - _BAR)
        before, after = coarse.found_again, fine.found_again
        for band in layout.bands(at):
            start, end = tops[at][band.source] + band.start, tops[at + 1][band.target] + band.end
            upper, lower = start[:, None] + (end - start)[:, None] * eased
            outlines.append(np.c_[[*x, *x[::-1]], [*upper, *lower[::-1]]])
            if fine.topics[band.target].parent != band.source:
                colours.append((MUTED, 0.1))
            else:
                colours.append((ACCENT, 0.3) if before[band.source] and after[band.target] else (MUTED, 0.22))
    axes.add_collection(PolyCollection(outlines, facecolors=colours, linewidths=0))


def _draw_bars(axes: "Axes", layout: Layout, at: int, left: float, tops: np.ndarray) -> None:
    from matplotlib.collections import PolyCollection

    tier, heights, right = layout.tree.tiers[at], layout.heights[at], left + _BAR
    bars = [[(left, a), (right, a), (right, b), (left, b)] for a, b in zip(tops, tops + heights, strict=True)]
    fills = [ACCENT if is_found else "white" if tier.folds else MUTED for is_found in tier.found_again]
    edges = [ACCENT if is_found else MUTED for is_found in tier.found_again]
    axes.add_collection(PolyCollection(bars, facecolors=fills, edgecolors=edges, linewidths=0.6))
    middles = (tops + heights / 2)[[bool(each) for each in layout.tree.stable_splits(at)]]
    axes.plot([right + 3] * len(middles), middles, "D", markersize=3.2, color=INK, markeredgewidth=0)


def _draw_words(axes: "Axes", layout: Layout, at: int, left: float, tops: np.ndarray, room: float) -> None:
    letters = max(2, int((room - 3 * _BAR) / _LETTER))
    for topic, top, height in zip(layout.tree.tiers[at].topics, tops, layout.heights[at], strict=True):
        terms = ", ".join(term.replace(" ", "\N{NO-BREAK SPACE}") for term in topic.words.split(", "))
        lines = textwrap.wrap(topic.label or terms, letters, break_long_words=False, break_on_hyphens=False)
        shown = [shortened(line, letters) for line in lines[: int(np.clip(height // _LINE, 1, _MOST_LINES))]]
        axes.text(left + _BAR + 8, top + height / 2, "\n".join(shown).rstrip(", "), va="center", fontsize=6)
