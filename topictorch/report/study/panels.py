"""What a study's charts show. The figures and the page draw the same panels."""

from dataclasses import dataclass

from topictorch.report.study.table import ROWS
from topictorch.selection import recommend as rule
from topictorch.selection.curves import Curve
from topictorch.selection.findings import COHERENCES, RECOMMENDED, Findings

# A figure's name, and its panels.
FIGURES = {
    "recommendation": (RECOMMENDED, "gain"),
    "coherence": COHERENCES,
    "heldout": ("heldout", "heldout_entries"),
    "scree": ("elbow",),
    "stability": ("diversity", "stability"),
}


@dataclass(frozen=True)
class Panel:
    curve: Curve
    x_label: str
    y_label: str
    note: str  # the choice, in words
    marked: int | None  # the K that is chosen
    band: tuple[int, int] | None  # the K that are about as good, or allowed
    is_scree: bool = False
    ruled_out: tuple[int, ...] = ()  # by held-out fit


def panels(findings: Findings, method: str) -> dict[str, Panel]:
    """By measure, in the order of FIGURES."""
    curves, about, best = findings.curves[method], findings.methods[method], findings.recommendations[method]
    x_label = "The K heaviest topics" if about["finds_own_k"] else "Number of topics, K"
    made = {}
    if not about["finds_own_k"] and (quality := rule.quality_of(curves)) and (gained := curves.get("gain")):
        good, allowed = (
            None if low is None or high is None else (low, high)
            for low, high in ((best.low, best.high), (best.floor, best.cap))
        )
        note = f"recommended: {best.entry}"
        out = tuple(k for k in quality.k if allowed and not allowed[0] <= k <= allowed[1] and k != best.k)
        made[RECOMMENDED] = Panel(quality, x_label, "Quality", note, best.k, good, ruled_out=out)
        note = f"held-out fit allows {best.floor}-{best.cap}" if best.basis == "quality" else note
        gain = Curve(gained.k, 100 * gained.values)
        band = allowed if best.basis == "quality" else None
        unit = "log points" if about["has_perplexity"] else "% of squares"
        made["gain"] = Panel(gain, x_label, f"Gain ({unit})", note, best.k, band)
    for measure, choice in findings.choices[method].items():
        if measure == "elbow":
            scree, y_label = findings.screes[method], "Weight" if about["finds_own_k"] else "Singular value"
            note = f"elbow: {choice.k} of {len(scree.k):,} values"
            made[measure] = Panel(scree, "Rank", y_label, note, choice.k, None, is_scree=True)
            continue
        label = {
            "heldout": about["heldout"]
            .removeprefix("probabilistic PCA ")
            .removeprefix("Gaussian ")
            .capitalize(),
            "heldout_entries": "Loss on held-out entries",
        }.get(measure, measure if measure in COHERENCES else measure.capitalize())
        better = "higher" if findings.is_higher_better(method, measure) else "lower"
        note = f"{ROWS[measure]}: {choice.entry} ({better} is better)"
        made[measure] = Panel(curves[measure], x_label, label, note, choice.k, (choice.k, choice.high))
    return {measure: made[measure] for group in FIGURES.values() for measure in group if measure in made}


def ticks(grid: list[int], most: int = 8) -> list[int]:
    """As many of the grid's K as have room on a logarithmic axis."""
    least_step, kept = (grid[-1] / grid[0]) ** (1 / (most + 2)), [grid[-1]]
    for k in reversed(grid[:-1]):
        if kept[0] / k >= least_step:
            kept.insert(0, k)
    return kept
