"""The flags that mark a topic for a closer look."""

import numpy as np
import polars as pl

NEAR_DUPLICATE = 0.8  # the cosine of two topics' word weights
# A topic is weak if its NPMI is under both of these. Over short windows alone, rare words that belong
# together may never meet, and many good topics would be flagged.
WEAK_IN_WINDOWS, WEAK_IN_DOCUMENTS = 0.0, 0.1
GENERAL = 0.5  # of the median topic's unevenness over the documents
TINY = 0.1  # of an even share


def is_weak(in_windows: float | None, in_documents: float | None) -> bool:
    return in_windows is not None and in_windows < WEAK_IN_WINDOWS and (in_documents or 0) < WEAK_IN_DOCUMENTS


def general_topics(shares: pl.DataFrame) -> list[int]:
    """Large topics whose share hardly varies. Unevenness is 0 if it is constant, 1 if all or none."""
    if shares.width < 2 or shares.to_series().count() < 2:
        return []
    mean, variance = (np.array(table.row(0)) for table in (shares.mean(), shares.var(ddof=0)))
    unevenness = variance / np.maximum(mean * (1 - mean), 1e-30)
    is_general = (unevenness < GENERAL * np.median(unevenness)) & (mean >= 1 / shares.width)
    return np.flatnonzero(is_general).tolist()
