"""Many sequences of ids, stored flat."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from topictorch.corpus import loops


def offsets_of(lengths: Any) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


class Growing:
    """An array that is added to. It is one allocation, which the system takes back whole when it is freed."""

    def __init__(self, dtype: type, first: Any = ()) -> None:
        self._room: np.ndarray = np.asarray(first, dtype)
        self.values = self._room

    def extend(self, values: Any) -> None:
        start, end = len(self.values), len(self.values) + len(values)
        if end > len(self._room):
            self._room = np.empty(2 * end, self._room.dtype)  # what is never written takes no memory
            self._room[:start] = self.values
        self._room[start:end] = values
        self.values = self._room[:end]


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
        ids, offsets = Growing(np.int32, first.ids), Growing(np.int64, first.offsets)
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
        ids = np.empty(loops.taken_offsets(self.offsets, which, offsets), self.ids.dtype)
        loops.take(self.ids, self.offsets, which, ids)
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
        n = loops.count(self.ids, self.offsets, np.zeros(width, np.int32), *bits, indptr, indices, data)
        return sparse.csr_matrix((data[:n], indices[:n], indptr), (len(self), width))

    def frequencies(
        self, new_ids: np.ndarray, times: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each of `new_ids` from 0 up, the sequences that have it and its items, which count `times`."""
        sums = np.zeros((new_ids.max(initial=-1) + 1, 3), np.int64)
        times = np.empty(0, np.int32) if times is None else times
        loops.add_frequencies(self.ids, self.offsets, times, new_ids, sums)
        return sums[:, 0], sums[:, 1]


def column_sums(counts: sparse.csr_matrix) -> tuple[np.ndarray, np.ndarray]:
    """Each word's documents and tokens. np.bincount would first copy every entry into 16 bytes."""
    return Tokens.of_entries(counts).frequencies(np.arange(counts.shape[1]), counts.data)
