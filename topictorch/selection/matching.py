"""When has one fit found another's topic again? Topics are compared by their scores in the same documents."""

import numpy as np

MATCH = 0.5  # the least correlation at which a refit has found a topic again
FRAGILE = 0.7  # of the refits, if fewer find a topic again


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
