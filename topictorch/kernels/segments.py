"""Long rows cut into segments, which a GPU sums side by side.

A row has one writer, so that its sum repeats. A common word's row holds most of the documents, and the
whole card would wait for that one.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from topictorch.kernels.backend import backend_for
from topictorch.kernels.csr import Csr

SEGMENT_ENTRIES = 512
_SHORT = 8  # segments; a launch's own cost hides the wait for rows of up to so many


@dataclass(frozen=True)
class Segments:
    parts: Csr  # the same entries, with a row for each segment
    rows: Tensor  # the row that each segment was cut from
    joins: Csr  # (rows, segments) of ones: a product with it adds up each row's segments


def segments_of(block: Csr) -> Segments | None:
    """None where cutting would gain nothing. CPU threads take rows by their entries, and never need it."""
    if block.n_columns <= _SHORT * SEGMENT_ENTRIES or backend_for(block.device) == "numba":
        return None
    if "segments" not in block.derived:
        block.derived["segments"] = _cut(block)
    return block.derived["segments"]


def _cut(block: Csr) -> Segments:
    first = pad(((block.indptr.diff() + SEGMENT_ENTRIES - 1) // SEGMENT_ENTRIES).cumsum(0), (1, 0))
    numbers = torch.arange(int(first[-1]), device=block.device)
    rows = torch.searchsorted(first, numbers, right=True) - 1
    starts = block.indptr[rows] + (numbers - first[rows]) * SEGMENT_ENTRIES
    parts = Csr(
        torch.cat([starts, block.indptr[-1:]]), block.indices, block.values, block.n_columns, block.device
    )
    ones = torch.ones(len(numbers), dtype=torch.float32, device=block.device)
    return Segments(parts, rows, Csr(first, numbers.int(), ones, len(numbers), block.device))
