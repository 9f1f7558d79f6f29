"""The rule for each method's K and levels, and for the one answer. docs/choosing-k.md has it in words."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from topictorch.selection.matching import MATCH
from topictorch.selection.scores import Curve

OVERALL = "overall"
NO_STRUCTURE, NO_RESULT = "no structure", "no result"

LEAST_Z = 3  # standard errors by which a document's halves must be more alike than two documents' are
# A smaller gain is noise, and stability alone then decides: in log perplexity, and as a share of squares.
LEAST_GAIN, LEAST_LINEAR_GAIN = 0.05, 0.001
FULL_GAIN = 0.99  # of the best; more topics than reach it are too many
POWER = 3  # of stability, in the score
STABLE = 0.7
NEAR_BEST = 2 / 3  # of the best score
MOST_LEVELS, LEVEL_RATIO, LEVEL_SCORE = 3, 2, 1 / 3
CLEAR_LEAD = 0.1  # in stability, or in agreement with the user's codes


@dataclass(frozen=True)
class Recommendation:
    """For one method."""

    # "fit", "score", "codes", "own", "priors", or "earlier" for the rule of a release before 0.4.0.
    basis: str  # without a K, NO_STRUCTURE or NO_RESULT
    k: int | None = None
    levels: list[int] = field(default_factory=list)  # ascending; they hold `k`
    edge: str | None = None  # "smallest" or "largest", if a K beyond the grid could be better
    said: str = ""  # the range that an earlier rule gave

    @property
    def entry(self) -> str:
        return self.basis if self.k is None else self.said or str(self.k)


@dataclass(frozen=True)
class Answer:
    """What a study says. Every table, page and sentence reads it here."""

    by_method: dict[str, Recommendation]
    method: str | None
    overall: Recommendation
    usual: str | None = None  # the method that would have been chosen, had `method` not been clearly better

    @property
    def k(self) -> int | None:
        return self.overall.k

    @property
    def levels(self) -> list[int]:
        return self.overall.levels

    def with_own_k(self, method: str, k: int) -> Self:
        """A method that finds its own K is recommended with that of its saved model."""
        own = Recommendation("own", k, [k])
        return replace(
            self,
            by_method=self.by_method | {method: own},
            overall=own if method == self.method else self.overall,
        )


def score_of(curves: Mapping[str, Curve], least_gain: float) -> Curve | None:
    """What the topics explain, discounted by how much they change from fold to fold."""
    gain, stability = curves.get("gain"), curves.get("stability")
    if gain is None or stability is None or not (grid := [k for k in gain.k if k in stability.k]):
        return None
    steadiness = stability.at(grid).values.clip(0) ** POWER
    return Curve(grid, gain.at(grid).mean.clip(least_gain) * steadiness)


def last_useful(gain: Curve) -> int:
    """The K at which held-out fit stops improving."""
    best = gain.mean.max()
    return gain.k[int(np.argmax(gain.mean >= FULL_GAIN * best))] if best > 0 else gain.k[-1]


def has_structure(z: np.ndarray, folds: int) -> bool:
    """`z` are the fits' values of the measure "halves". Only folds are independent, not K or seeds."""
    return bool(len(z)) and z.mean() * np.sqrt(folds) >= LEAST_Z


def recommend(
    curves: Mapping[str, Curve], least_gain: float = LEAST_GAIN, least_k: int = 2
) -> Recommendation:
    """For a method that is fitted at each K, and has found structure."""
    if (score := score_of(curves, least_gain)) is None:
        return Recommendation(NO_RESULT)
    grid, last = np.array(score.k), last_useful(curves["gain"].at(score.k))
    worth = np.where(grid <= last, score.mean, -1)
    if "codes" in curves:
        basis, k = "codes", curves["codes"].k[int(curves["codes"].mean.argmax())]
    elif last < grid[-1] and curves["stability"].at([last]).mean[0] >= STABLE:
        basis, k = "fit", last
    else:
        basis, k = "score", _middle_of_the_best(grid, worth)

    # Any text falls stably in two, so that is no level.
    levels, is_readable = [k], (grid > 2) & (curves["stability"].at(score.k).mean >= MATCH)
    while len(levels) < MOST_LEVELS:
        is_apart = (grid >= LEVEL_RATIO * max(levels)) | (grid * LEVEL_RATIO <= min(levels))
        others = np.where(is_apart & is_readable, worth, -1)
        if others.max() < LEVEL_SCORE * worth.max():
            break
        levels.append(int(grid[others.argmax()]))
    best = grid[worth.argmax()] if basis == "score" else k
    edge = "largest" if best == grid[-1] else "smallest" if best == grid[0] > least_k else None
    return Recommendation(basis, k, sorted(levels), edge if len(grid) > 1 else None)


def _middle_of_the_best(grid: np.ndarray, score: np.ndarray) -> int:
    """Which of several good K is the very best changes with the seed, and their middle far less."""
    lead = score - NEAR_BEST * score.max() + 1e-12
    near = grid[lead > 0]
    centre = np.average(np.log(near), weights=lead[lead > 0])
    return int(near[np.abs(np.log(near) - centre).argmin()])


def answer_from(
    by_method: dict[str, Recommendation],
    curves: Mapping[str, Mapping[str, Curve]],
    preferred: list[str],
    challengers: list[str],
) -> Answer:
    """The first of the `preferred` methods with a K, unless one of the `challengers` is clearly better."""
    found = [method for method in preferred if by_method[method].k is not None]
    if not found:
        is_judged = any(each.basis == NO_STRUCTURE for each in by_method.values())
        return Answer(by_method, None, Recommendation(NO_STRUCTURE if is_judged else NO_RESULT))
    usual = found[0]
    leads = {
        method: lead_over(by_method[usual], curves[usual], by_method[method], curves[method])
        for method in found[1:]
        if method in challengers
    }
    best = max(leads, key=leads.__getitem__, default=None)
    if best is None or leads[best] < CLEAR_LEAD:
        return Answer(by_method, usual, by_method[usual])
    return Answer(by_method, best, by_method[best], usual)


def lead_over(
    usual: Recommendation, its: Mapping[str, Curve], other: Recommendation, theirs: Mapping[str, Curve]
) -> float:
    """By the user's codes, each at its own K. Or else in stability at every level of both, if as coherent."""
    if usual.basis == other.basis == "codes":
        return float(theirs["codes"].mean.max() - its["codes"].mean.max())
    levels = sorted({*usual.levels, *other.levels})
    names = "stability", "c_npmi"
    if not all(name in each and set(levels) <= set(each[name].k) for each in (its, theirs) for name in names):
        return 0
    stability, coherence = (theirs[name].at(levels).mean - its[name].at(levels).mean for name in names)
    return float(stability.min()) if coherence.min() >= 0 else 0
