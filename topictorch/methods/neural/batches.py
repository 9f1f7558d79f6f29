"""How the networks' documents are set aside for validation and dealt into batches, without a whole copy."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from topictorch.blocks import row_blocks, row_fingerprints
from topictorch.kernels import Csr
from topictorch.methods.core.data import Documents

CACHED_ENTRIES = 2**24  # in the batches that stay in host memory between passes
_FEWEST_HELD_OUT, _MOST_HELD_OUT = 3, 2000
_CELLS = {"cpu": 2**22, "cuda": 2**26}  # numbers held at once when scoring; on a GPU each cut is a wait


@dataclass(frozen=True)
class Split:
    """A corpus's documents, divided for training and validation."""

    lengths: np.ndarray  # of all of them
    training: np.ndarray  # row numbers, shuffled
    validation: Any  # scipy counts
    median_length: float  # in training
    mass: np.ndarray  # each word's weighted count in training, plus one
    first: Documents  # of the training documents, for the starting weights


class Batches:
    """Each is made when it is first asked for, since a fit to a large corpus can end within one pass.

    A GPU that is their `home` keeps them all. The host keeps the first few, and makes the rest anew.
    They are kept in `cached` if that is given, for other fits to share.
    """

    def __init__(
        self,
        counts: Any,
        rows: list[np.ndarray],
        make: Callable[[Any], Any],
        home: torch.device,
        cached: dict[int, Any] | None = None,
    ) -> None:
        self.counts, self.rows, self.make, self.home = counts, rows, make, home
        self._entries_left = CACHED_ENTRIES if home.type == "cpu" else math.inf
        self._cached = {} if cached is None else cached

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, number: int) -> Any:
        if number in self._cached:
            return self._cached[number]
        part = self.counts[self.rows[number]]
        batch = self.make(part).to(self.home)
        if part.nnz <= self._entries_left:
            self._cached[number], self._entries_left = batch, self._entries_left - part.nnz
        return batch


def hold_out(counts: Any, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Row numbers for training, shuffled, and for validation.

    A document that has a copy is never held out, as its copy would give it away. Where too few can be
    spared, the validation documents are training documents too.
    """
    order = np.random.default_rng(seed).permutation(counts.shape[0])
    _, kind, copies = np.unique(row_fingerprints(counts), return_inverse=True, return_counts=True)
    single = order[copies[kind[order]] == 1]
    held = single[: min(round(share * len(order)), len(single) // 2, _MOST_HELD_OUT)]
    if len(held) < _FEWEST_HELD_OUT:
        return order, order[:_MOST_HELD_OUT]
    return order[~np.isin(order, held)], held


def weighted_totals(counts: Any, weights: np.ndarray) -> np.ndarray:
    """weights @ counts, in float64."""
    return sum((weights[rows] @ block for rows, block in row_blocks(counts)), np.zeros(counts.shape[1]))


def default_batch_size(n_documents: int) -> int:
    """A power of two near the corpus's square root: 64 for 2,500 documents, and 512 for 140,000."""
    return 2 ** round(math.log2(1.3 * math.sqrt(n_documents)))


def cut_batches(rows: np.ndarray, lengths: np.ndarray, size: int, max_tokens: float) -> Iterator[np.ndarray]:
    """`rows` in even batches of at most `size`. One whose `lengths` pass `max_tokens` is cut again."""
    n_batches = math.ceil(len(rows) / size)
    for number in range(n_batches):
        batch = rows[number * len(rows) // n_batches : (number + 1) * len(rows) // n_batches]
        if len(batch) > 1 and lengths[batch].sum() > max_tokens:
            yield from cut_batches(batch, lengths, math.ceil(len(batch) / 2), max_tokens)
        else:
            yield batch


def slices(counts: Csr, width: int) -> Iterator[tuple[slice, Csr]]:
    """Consecutive rows on the device, few enough to hold `width` numbers a row and a few an entry."""
    cells = _CELLS[counts.device.type]
    size, entries = max(1, cells // width), min(counts.block_entries or cells, cells // 4)
    if counts.nnz > entries:
        counts = replace(counts, block_entries=entries)
    for rows, block in counts.blocks():
        for start in range(0, len(block), size):
            stop = min(start + size, len(block))
            part = block if len(block) <= size else block.rows(start, stop)
            yield slice(rows.start + start, rows.start + stop), part
