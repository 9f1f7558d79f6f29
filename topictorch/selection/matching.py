"""When has one fit found another's topic again? Topics are compared by their scores in the same documents."""

import numpy as np

MATCH = 0.5  # the least correlation at which a refit has found a topic again
FRAGILE = 0.7  # of the refits, if fewer find a topic again
UNSCORED = -1


def best_matches(ours: np.ndarray, theirs: np.ndarray, signed: bool) -> tuple[np.ndarray, ...]:
    """For each of our topics: their nearest, its correlation, and whether that finds ours again.

    It does if the two are each other's nearest, and correlate by `MATCH` or more. So when a fit has split a
    theme in two, the theme whole does not vouch for both parts. Scores need no common K or method.
    """
    correlation = correlations(ours, theirs)
    likeness = np.abs(correlation) if signed else correlation
    topics, nearest = np.arange(len(likeness)), likeness.argmax(1)
    is_mutual = likeness.argmax(0)[nearest] == topics
    return nearest, correlation[topics, nearest], is_mutual & (likeness[topics, nearest] >= MATCH)


def correlations(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """A row for each of our topics, and a column for each of theirs."""
    return standardised(ours).T @ standardised(theirs)


def standardised(scores: np.ndarray) -> np.ndarray:
    """Centred, and of length 1. A topic that is the same in every document correlates with nothing."""
    centred = scores - scores.mean(0, dtype=np.float64).astype(scores.dtype)
    return centred / np.linalg.norm(centred, axis=0).clip(1e-12)


def matched(ours: np.ndarray, theirs: np.ndarray, signed: bool) -> tuple[np.ndarray, np.ndarray]:
    """The one-to-one pairing of two fits' topics: their topic for each of ours, and its correlation."""
    from scipy.optimize import linear_sum_assignment

    correlation = correlations(ours, theirs)
    rows, columns = linear_sum_assignment(np.abs(correlation) if signed else correlation, maximize=True)
    return columns, correlation[rows, columns]


def canonical_correlations(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """For axes that no rotation has fixed: two of equal weight can turn into each other from fit to fit."""
    first, second = (np.linalg.qr(standardised(scores))[0] for scores in (ours, theirs))
    return np.linalg.svd(first.T @ second, compute_uv=False).clip(max=1)


def halves_z(first: np.ndarray, second: np.ndarray) -> float:
    """By how many standard errors the scores of documents' two halves are more alike than by chance.

    The documents come by length. Each is compared with the next, since length alone moves most scores.
    """
    has_both = np.isfinite(first[:, 0] + second[:, 0])
    if has_both.sum() < 4:
        return 0.0
    first, second = (standardised(np.diff(half[has_both], axis=0)) for half in (first, second))
    products = (first * second).mean(1, dtype=np.float64)
    # Neighbouring differences share a document, which leaves two thirds of them in effect.
    return float(products.mean() / max(products.std(), 1e-30) * np.sqrt(len(products) * 2 / 3))


def leading(scores: np.ndarray, signed: bool) -> np.ndarray:
    """Each row's highest topic, or UNSCORED. A signed topic has two ends: 2 * topic, and one more if low."""
    topics = (np.abs(scores) if signed else scores).argmax(1)
    highest = scores[np.arange(len(scores)), topics]
    return np.where(np.isnan(highest), UNSCORED, 2 * topics + (highest < 0) if signed else topics)
