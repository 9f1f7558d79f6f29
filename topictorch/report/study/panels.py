"""What a study's charts show. The figures and the page draw the same panels."""

from dataclasses import dataclass, replace

from topictorch.measures import COHERENCES
from topictorch.report.study.table import row_label
from topictorch.selection import recommend as rule
from topictorch.selection.findings import RECOMMENDED, Findings
from topictorch.selection.scores import Curve

# Each method's figures for a paper, and their panels. The page also has a panel for every other measure.
FIGURES = {"coherence": COHERENCES, "heldout": ("heldout", "heldout_entries"), "scree": ("elbow",)}


@dataclass(frozen=True)
class Panel:
    curve: Curve
    x_label: str
    y_label: str
    note: str  # the choice, in words
    marked: int | None  # the K that is chosen
    band: tuple[int, int] | None  # the K that are about as good
    is_scree: bool = False
    ruled_out: tuple[int, ...] = ()  # by held-out fit


def panels(findings: Findings, method: str) -> dict[str, Panel]:
    """By measure: what decides the recommendation, then those of FIGURES, then the rest."""
    curves, info, best = findings.curves[method], findings.methods[method], findings.recommendations[method]
    x_label = "The K heaviest topics" if info.finds_own_k else "Number of topics, K"
    made = {}
    if not info.finds_own_k and (gained := curves.get("gain")):
        note, marked = f"recommended: {best.entry}", best.k
        unit = "log perplexity x 100" if info.has_perplexity else "% of squares"
        gain = Panel(Curve(gained.k, 100 * gained.values), x_label, f"Gain ({unit})", note, marked, None)
        score = rule.score_of(curves, findings.least_gain(method))
        if best.basis == "codes":
            made[RECOMMENDED] = Panel(curves["codes"], x_label, "Agreement with codes", note, marked, None)
        elif best.basis == "score" and score:
            out = tuple(k for k in score.k if k > rule.last_useful(gained))
            score = Curve(score.k, 100 * score.values)
            made[RECOMMENDED] = Panel(score, x_label, "Score", note, marked, None, ruled_out=out)
        else:
            made[RECOMMENDED] = gain
        if made[RECOMMENDED] is not gain:
            made["gain"] = replace(gain, note="gain over word frequencies (higher is better)", marked=None)
    for measure, choice in findings.choices[method].items():
        if measure == "elbow":
            scree, y_label = findings.screes[method], "Weight" if info.finds_own_k else "Singular value"
            note = f"elbow: {choice.k} of {len(scree.k):,} values"
            made[measure] = Panel(scree, "Rank", y_label, note, choice.k, None, is_scree=True)
            continue
        label = _y_label(measure, info.heldout)
        better = "higher" if findings.is_higher_better(method, measure) else "lower"
        note = f"{row_label(measure)}: {choice.entry} ({better} is better)"
        made[measure] = Panel(curves[measure], x_label, label, note, choice.k, (choice.k, choice.high))
    groups = [(RECOMMENDED, "gain", "stability"), *FIGURES.values(), made]
    return {measure: made[measure] for group in groups for measure in made if measure in group}


def _y_label(measure: str, heldout: str) -> str:
    if measure == "heldout":
        return heldout.removeprefix("probabilistic PCA ").removeprefix("Gaussian ").capitalize()
    if measure == "heldout_entries":
        return "Loss on held-out entries"
    return measure if measure in COHERENCES else row_label(measure).capitalize()


def ticks(grid: list[int], most: int = 8) -> list[int]:
    """As many of the grid's K as have room on a logarithmic axis."""
    least_step, chosen = (grid[-1] / grid[0]) ** (1 / (most + 2)), [grid[-1]]
    for k in reversed(grid[:-1]):
        if chosen[0] / k >= least_step:
            chosen.insert(0, k)
    return chosen
