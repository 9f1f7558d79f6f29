"""Statistics of coders' choices. The task is the unit, since answers to one task are not independent.

`votes` is (tasks, options): how many coders chose each option. Every task has an answer.
"""

import math

import numpy as np
from scipy.special import ndtri, stdtrit

_PERMUTATIONS = 9999
_AT_ONCE = 1111


def wilson(share: float, n: float) -> tuple[float, float]:
    """Wilson's 95% interval for a share of `n` independent answers."""
    spread = ndtri(0.975) ** 2 / n
    centre, margin = share + spread / 2, math.sqrt(spread * share * (1 - share) + spread**2 / 4)
    low, high = (centre - margin) / (1 + spread), (centre + margin) / (1 + spread)
    return (low if share > 0 else 0.0), (high if share < 1 else 1.0)


def precision(found: np.ndarray, answers: np.ndarray) -> tuple[float, float, float]:
    """The share of answers that found the intruder, and its 95% interval, from each task's two counts.

    It is Wilson's, for as many independent answers as the spread between tasks shows these to be worth: no
    fewer than the tasks, and no more than there are.
    """
    tasks, total = len(found), answers.sum()
    share = found.sum() / total
    worth = total**2 / np.square(answers).sum()  # if the coders always agreed
    if tasks > 1 and 0 < share < 1:
        variance = np.square(found - share * answers).sum() / total**2 * tasks / (tasks - 1)
        variance *= (stdtrit(tasks - 1, 0.975) / ndtri(0.975)) ** 2  # for being estimated itself
        worth = np.clip(share * (1 - share) / max(variance, 1e-300), worth, total)
    return share, *wilson(share, worth)


def against_chance(votes: np.ndarray, found: int) -> float:
    """The exact chance of `found` right answers or more, if any option were as likely to be the intruder.

    The coders' choices are held fixed, however much they agree. For one coder this is the binomial test.
    """
    chances = np.ones(1)
    for task in votes:
        chances = np.convolve(chances, np.bincount(task) / len(task))
    return min(float(chances[found:].sum()), 1.0)


def difference(first: np.ndarray, second: np.ndarray) -> tuple[float, float, float, float]:
    """Of two runs' precisions, each from (2, tasks) of `found` and `answers`; its 95% interval; and p.

    The interval is Newcombe's. The two-sided p comes from dealing the tasks to the runs at random.
    """
    (one, low, high), (other, other_low, other_high) = precision(*first), precision(*second)
    gap, both, split = one - other, np.hstack([first, second]), first.shape[1]
    random, places, as_large = np.random.default_rng(0), np.tile(np.arange(both.shape[1]), (_AT_ONCE, 1)), 0
    for _ in range(_PERMUTATIONS // _AT_ONCE):
        dealt = both[:, random.permuted(places, axis=1)[:, :split]].sum(2)
        rest = both.sum(1, keepdims=True) - dealt
        as_large += (np.abs(dealt[0] / dealt[1] - rest[0] / rest[1]) >= abs(gap) - 1e-12).sum()
    below, above = math.hypot(one - low, other_high - other), math.hypot(high - one, other - other_low)
    return gap, gap - below, gap + above, (1 + as_large) / (1 + _PERMUTATIONS)


def same_choice(votes: np.ndarray) -> float | None:
    """How often two answers to one task are the same; None if no task has two."""
    votes = votes[votes.sum(1) > 1]
    if not len(votes):
        return None
    coders = votes.sum(1)
    return float(((votes * (votes - 1)).sum(1) / (coders - 1)).sum() / coders.sum())


def alpha(votes: np.ndarray) -> float | None:
    """Krippendorff's, for nominal values; None if nothing was coded twice, or all was coded alike."""
    observed = same_choice(votes)
    expected = same_choice(votes[votes.sum(1) > 1].sum(0, keepdims=True))
    if observed is None or expected is None or expected == 1:
        return None
    return 1 - (1 - observed) / (1 - expected)
