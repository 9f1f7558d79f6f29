"""The recommended K of each method, and of all together. docs/choosing-k.md gives the rule in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median_high, median_low

import numpy as np

from topictorch.selection.scores import Curve, span

NO_STRUCTURE, NO_RESULT = "no structure", "no result"

# The least gain that counts as structure: in log perplexity, and as a share of the sum of squares.
LEAST_GAIN, LEAST_LINEAR_GAIN = 0.01, 0.0005
CHANCE_GAIN = 0.5  # over the number of documents: a linear gain that noise stays below
# A K is too small if doubling it raises the gain by more than this share times log2(K): 20% at 10 topics
# and 40% at 100. On a large corpus the gain never stops growing, and a fixed share would rule out every K.
DOUBLING_GAIN = 0.06
CAP = 0.98  # of the best gain; more topics than reach it are too many
KNEE_GAIN, KNEE_BEND = 0.9, 3
QUALITY_MARGIN = 0.1
VOTING_QUALITY = (
    0.25  # of the best method's. LDA's top words are commoner ones, and score under half of NMF's.
)
HDP_WEIGHT = 0.005


@dataclass(frozen=True)
class Recommendation:
    basis: str  # "knee", "quality", "weights" or "median"; without a K, NO_STRUCTURE or NO_RESULT
    k: int | None = None
    low: int | None = None  # with `high`, the range of K that are about as good
    high: int | None = None
    gain: float = 0.0  # the best on held-out documents
    floor: int | None = None
    cap: int | None = None
    quality: float | None = None  # the best between floor and cap
    edge: str | None = None  # "smallest" or "largest", if a K beyond the grid could be better
    voters: tuple[str, ...] = ()

    @property
    def entry(self) -> str:
        return self.basis if self.low is None or self.high is None else span(self.low, self.high)


def quality_of(curves: Mapping[str, Curve]) -> Curve | None:
    """c_npmi times the diversity of the same ten words; or over it, where c_npmi is negative."""
    if "c_npmi" not in curves:
        return None
    coherence = curves["c_npmi"]
    npmi, diversity = coherence.values, curves["diversity_10"].at(coherence.k).values
    # Repeated words must count against a negative coherence too.
    return Curve(coherence.k, np.where(npmi >= 0, npmi * diversity, npmi / diversity))


def recommend(curves: Mapping[str, Curve], least_gain: float = LEAST_GAIN) -> Recommendation:
    """For a method that is fitted at each K."""
    gained, quality = curves.get("gain"), quality_of(curves)
    if gained is None or quality is None or not (grid := [k for k in gained.k if k in quality.k]):
        return Recommendation(NO_RESULT)
    gain, words = gained.at(grid).mean, quality.at(grid).mean
    if gain.max() < least_gain:
        return Recommendation(NO_STRUCTURE, gain=float(gain.max()))
    share = gain / gain.max()
    cap = int(np.argmax(share >= CAP))
    floor = next((at for at in range(cap) if _is_enough(grid, share, at)), cap)
    knee = _knee(grid, share)
    if knee is not None:
        basis, first, last, chosen, best = "knee", knee, knee, knee, knee
    else:
        basis, best = "quality", floor + int(np.argmax(words[floor : cap + 1]))
        lead = words - words[best] + QUALITY_MARGIN * abs(words[best]) + 1e-12
        near = [at for at in range(floor, cap + 1) if lead[at] > 0]
        # Quality often has a wide plateau, whose peak and ends move with the seed far more than its centre.
        centre = np.average(np.log(grid)[near], weights=lead[near])
        first, last, chosen = near[0], near[-1], int(np.argmin(abs(np.log(grid) - centre)))
    edge = "largest" if best == len(grid) - 1 else "smallest" if best == 0 and grid[0] > 2 else None
    return Recommendation(
        basis,
        k=grid[chosen],
        low=grid[first],
        high=grid[last],
        gain=float(gain.max()),
        floor=grid[floor],
        cap=grid[cap],
        quality=float(words[floor : cap + 1].max()),
        edge=edge if len(grid) > 1 else None,
    )


def recommend_by_weights(
    weights: Sequence[np.ndarray], gain: float, curves: Mapping[str, Curve]
) -> Recommendation:
    """For HDP, which finds its own K: the topics of some size in each of its fits."""
    if gain < LEAST_GAIN:
        return Recommendation(NO_STRUCTURE, gain=gain)
    counts = [max(1, int((each >= HDP_WEIGHT * each.sum()).sum())) for each in weights]
    k, quality = median_low(counts), quality_of(curves)
    words = None if quality is None else float(np.interp(k, quality.k, quality.mean))
    return Recommendation("weights", k, min(counts), max(counts), gain=gain, quality=words)


def recommend_overall(by_method: Mapping[str, Recommendation], grid: list[int]) -> Recommendation:
    """The median over the methods whose topics are good enough to have a say."""
    judged = [each for each in by_method.values() if each.basis != NO_RESULT]
    found = {method: each for method, each in by_method.items() if each.k is not None}
    if not judged:
        return Recommendation(NO_RESULT)
    if len(found) < len(judged) / 2:
        return Recommendation(NO_STRUCTURE)
    qualities = {method: each.quality for method, each in found.items() if each.quality is not None}
    best = max(qualities.values(), default=0)
    least = best - (1 - VOTING_QUALITY) * abs(best)
    voters = tuple(method for method, quality in qualities.items() if quality >= least) or tuple(found)
    votes = sorted(found[method].k or 0 for method in voters)
    k, quarter = median_low(votes), len(votes) // 4
    edge = "largest" if k >= grid[-1] else "smallest" if 2 < k <= grid[0] else None
    # A method's curve ends early where its larger K failed or were skipped.
    if all(found[method].edge == "largest" for method in voters if found[method].k == k):
        edge = "largest"
    was_searched = len(grid) > 1 and any(found[method].basis != "weights" for method in voters)
    # The range covers both the methods' disagreement and a typical method's own doubt.
    low = min(votes[quarter], median_high(found[method].low or k for method in voters))
    high = max(votes[-1 - quarter], median_low(found[method].high or k for method in voters))
    return Recommendation("median", k, low, high, edge=edge if was_searched else None, voters=voters)


def _is_enough(grid: list[int], share: np.ndarray, at: int) -> bool:
    """It looks only as far as twice this K, so that widening the grid leaves the answer alone."""
    reach = min(2 * grid[at], grid[-1])
    between = [each for k, each in zip(grid, share, strict=True) if grid[at] < k <= reach]
    ahead = max([np.interp(np.log(reach), np.log(grid), share), *between])
    allowed = (1 + DOUBLING_GAIN * np.log2(grid[at])) ** np.log2(reach / grid[at])
    return share[at] > 0 and ahead <= share[at] * allowed


def _knee(grid: list[int], share: np.ndarray) -> int | None:
    """Where the gain, having risen at its full pace against log K, all but stops.

    Text with a definite number of themes has such a place. In most real text the gain tails off by degrees.
    """
    log_k = np.log(grid)
    # One topic is the word frequencies, whose gain is 0.
    slopes = np.diff(share, prepend=0) / np.diff(log_k, prepend=0).clip(1e-9)
    for at in range(1, len(grid) - 1):
        is_steep = slopes[at] * log_k[at] >= share[at]
        if share[at] >= KNEE_GAIN and is_steep and slopes[at] >= KNEE_BEND * slopes[at + 1]:
            return at
    return None
