"""Going through rows a block at a time, since a copy of all of them can take gigabytes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

BLOCK = 1 << 20  # entries, so that temporary arrays stay small


def spans(offsets: np.ndarray, size: int = BLOCK) -> Iterator[tuple[int, int]]:
    """Consecutive blocks of rows, each of at most `size` entries, or of one longer row. Never none."""
    first, end = 0, len(offsets) - 1
    while offsets[end] - offsets[first] > size and first + 1 < end:
        last = max(first + 1, int(offsets.searchsorted(int(offsets[first]) + size, "right")) - 1)
        yield first, last
        first = last
    yield first, end


def row_blocks(counts: Any, size: int = BLOCK, row_size: int = 0) -> Iterator[tuple[slice, Any]]:
    """Views of a scipy matrix's rows. Each row counts for its entries and `row_size` more."""
    for first, last in spans(counts.indptr + np.arange(len(counts.indptr)) * row_size, size):
        if last - first == counts.shape[0]:
            yield slice(first, last), counts
            return
        indptr = counts.indptr[first : last + 1]
        entries = slice(indptr[0], indptr[-1])
        # scipy's own slices look at every entry's column.
        parts = counts.data[entries], counts.indices[entries], indptr - indptr[0]
        yield slice(first, last), type(counts)(parts, (last - first, counts.shape[1]))


def row_lengths(counts: Any) -> np.ndarray:
    """Each row's tokens."""
    return np.concatenate([np.ravel(block.sum(1, dtype=np.int64)) for _, block in row_blocks(counts)])


def row_fingerprints(counts: Any) -> np.ndarray:
    """A number for each row of counts, which other counts share only by a chance in 2^64."""
    # The raw stream, unlike numpy's distributions, is the same in every release.
    keys = np.random.PCG64(0).random_raw(counts.shape[1])
    return np.concatenate([block.astype(np.uint64) @ keys for _, block in row_blocks(counts)])
