"""Many sequences of ids, stored flat, and the compiled loops that visit every one.

The loops need no temporary arrays, so they suit one text as well as millions.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numba
import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from scipy import sparse

# No compiled loop allocates, and without reference counts and a C wrapper the first run compiles sooner.
_njit: Any = partial(numba.njit, error_model="numpy", no_cfunc_wrapper=True, _nrt=False)
jit: Any = _njit(cache=True, nogil=True)
inline: Any = _njit(forceinline=True, no_cpython_wrapper=True)
_lowest_bit: Any = trailing_zeros


def offsets_of(lengths: Any) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


class GrowableArray:
    """An array that is added to. It is one allocation, which the system takes back whole when it is freed."""

    def __init__(self, dtype: type, first: Any = ()) -> None:
        self._buffer: np.ndarray = np.asarray(first, dtype)
        self.values = self._buffer

    def extend(self, values: Any) -> None:
        start, end = len(self.values), len(self.values) + len(values)
        if end > len(self._buffer):
            self._buffer = np.empty(2 * end, self._buffer.dtype)  # what is never written takes no memory
            self._buffer[:start] = self.values
        self._buffer[start:end] = values
        self.values = self._buffer[:end]


@dataclass(frozen=True, eq=False)
class Tokens:
    """Sequence i is ids[offsets[i]:offsets[i + 1]]."""

    ids: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, sequences: Sequence[Sequence[int]]) -> "Tokens":
        ids = np.fromiter(chain.from_iterable(sequences), np.int32)
        return cls(ids, offsets_of([len(sequence) for sequence in sequences]))

    @classmethod
    def of_entries(cls, counts: sparse.csr_matrix) -> "Tokens":
        """The columns that each row has."""
        return cls(counts.indices, counts.indptr.astype(np.int64))

    @classmethod
    def join(cls, parts: Iterable["Tokens"]) -> "Tokens":
        rest = iter(parts)
        first = next(rest)
        ids, offsets = GrowableArray(np.int32, first.ids), GrowableArray(np.int64, first.offsets)
        for part in rest:
            offsets.extend(part.offsets[1:] + len(ids.values))
            ids.extend(part.ids)
        return cls(ids.values, offsets.values)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self.ids[start:end] for start, end in pairwise(self.offsets.tolist()))

    @property
    def lengths(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]

    def take(self, which: np.ndarray) -> "Tokens":
        """The sequences `which`, in that order; one may be taken many times."""
        offsets = np.empty(len(which) + 1, np.int64)
        ids = np.empty(_take_offsets(self.offsets, which, offsets), self.ids.dtype)
        _take(self.ids, self.offsets, which, ids)
        return Tokens(ids, offsets)

    def grouped(self, boundaries: np.ndarray) -> "Tokens":
        """Sequence i of the result joins the sequences boundaries[i]:boundaries[i + 1]."""
        return Tokens(self.ids, self.offsets[boundaries])

    def count(self, width: int) -> sparse.csr_matrix:
        """How often each sequence holds each id below `width`."""
        size = len(self.ids)
        indptr = np.empty(len(self.offsets), np.int32 if size < 2**31 else np.int64)
        indices, data = np.empty(size, np.int32), np.empty(size, np.int32)
        bits = np.zeros((width >> 6) + 1, np.int64), np.zeros((width >> 12) + 1, np.int64)
        n = _count(self.ids, self.offsets, np.zeros(width, np.int32), *bits, indptr, indices, data)
        return sparse.csr_matrix((data[:n], indices[:n], indptr), (len(self), width))

    def frequencies(
        self, new_ids: np.ndarray, times: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each of `new_ids` from 0 up, the sequences that have it and its items, which count `times`."""
        sums = np.zeros((new_ids.max(initial=-1) + 1, 3), np.int64)
        times = np.empty(0, np.int32) if times is None else times
        _add_frequencies(self.ids, self.offsets, times, new_ids, sums)
        return sums[:, 0], sums[:, 1]


def column_sums(counts: sparse.csr_matrix) -> tuple[np.ndarray, np.ndarray]:
    """Each word's documents and tokens. np.bincount would first copy every entry into 16 bytes."""
    return Tokens.of_entries(counts).frequencies(np.arange(counts.shape[1]), counts.data)


@jit
def _take_offsets(offsets: np.ndarray, which: np.ndarray, out: np.ndarray) -> int:
    out[0] = total = 0
    for i in range(len(which)):
        total += offsets[which[i] + 1] - offsets[which[i]]
        out[i + 1] = total
    return total


@jit
def _take(items: np.ndarray, offsets: np.ndarray, which: np.ndarray, out: np.ndarray) -> None:
    n = 0
    for sequence in which:
        at, end = offsets[sequence], offsets[sequence + 1]
        while at < end:  # most are too short to repay a vectorised copy
            out[n] = items[at]
            n, at = n + 1, at + 1


@jit
def _count(
    ids: np.ndarray,
    offsets: np.ndarray,
    times: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
) -> int:
    """Fill a sparse matrix with each sequence's counts, and return the number of its entries.

    `times`, `low` and `high` start at 0. `low` has a bit for each id, and `high` one for each item of `low`:
    reading them in order takes the place of a sort.
    """
    indptr[0] = n = 0
    for sequence in range(len(offsets) - 1):
        for at in range(offsets[sequence], offsets[sequence + 1]):
            word = ids[at]
            times[word] += 1
            low[word >> 6] |= 1 << (word & 63)
            high[word >> 12] |= 1 << (word >> 6 & 63)
        for top in range(len(high)):
            groups, high[top] = high[top], 0
            while groups:
                group = top << 6 | _lowest_bit(groups)
                members, low[group] = low[group], 0
                while members:
                    found = group << 6 | _lowest_bit(members)
                    indices[n], data[n], times[found] = found, times[found], 0
                    n, members = n + 1, members & (members - 1)
                groups &= groups - 1
        indptr[sequence + 1] = n
    return n


@jit
def _add_frequencies(
    ids: np.ndarray, offsets: np.ndarray, times: np.ndarray, new_ids: np.ndarray, sums: np.ndarray
) -> None:
    """For each new id, `sums` gets its sequences and its items, and notes the last sequence, counted from 1.

    An item counts `times`, or once if that is empty.
    """
    for sequence in range(1, len(offsets)):
        for at in range(offsets[sequence - 1], offsets[sequence]):
            word = new_ids[ids[at]]
            if word >= 0:
                sums[word, 0] += sums[word, 2] != sequence
                sums[word, 1] += times[at] if len(times) else 1
                sums[word, 2] = sequence


@jit
def tally(ids: np.ndarray, counts: np.ndarray) -> None:
    for word in ids:
        counts[word] += 1


@jit
def sequences_with(ids: np.ndarray, offsets: np.ndarray, wanted: np.ndarray) -> int:
    n = 0
    for sequence in range(len(offsets) - 1):
        for at in range(offsets[sequence], offsets[sequence + 1]):
            if wanted[ids[at]]:
                n += 1
                break
    return n
