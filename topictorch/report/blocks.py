"""Going through a corpus's counts in parts, since a copy of all of them can take gigabytes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from topictorch.corpus.tokens import spans


def row_blocks(counts: Any) -> Iterator[Any]:
    for first, last in spans(counts.indptr):
        indptr = counts.indptr[first : last + 1]
        entries = slice(indptr[0], indptr[-1])
        # scipy's own slices look at every entry's column.
        parts = counts.data[entries], counts.indices[entries], indptr - indptr[0]
        yield type(counts)(parts, (last - first, counts.shape[1]))


def row_lengths(counts: Any) -> np.ndarray:
    """Each row's tokens."""
    return np.concatenate([np.ravel(block.sum(1, dtype=np.int64)) for block in row_blocks(counts)])
