"""DocNADE's hot loop: running sums along each document, and each token's walk down a binary tree.

All weights are one table of 2V rows: V for the words (W), V - 1 for the tree's nodes (U), and last the
sum that every document starts from (c). With a = that sum plus the rows of the words so far, the hidden
vector is sigmoid(a) - 1/2 in the first K columns, 1 in column K (where nodes keep their bias), and 0 in
the padding after it. A walk turns left at a node with probability sigmoid(odds + the node's row @ hidden).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from topictorch.kernels.backend import run
from topictorch.kernels.devices import send
from topictorch.kernels.simd import inline_jit, jit

PATH_PADDING = 8  # the paths' length is a multiple of this
CACHE_LINE = 16  # float32s; rows are whole lines, so that threads on neighbouring rows do not collide


@dataclass(frozen=True)
class Tree:
    """Each word's path from the root, (V, depth)."""

    paths: Tensor  # int32 rows of the table; past a path's end, the last row
    turns: Tensor  # float32: 1 for left, -1 for right, and 0 past the end
    odds: Tensor  # float32: each node's fixed log-odds of left


@dataclass(frozen=True)
class Sequences:
    """Document i is tokens[offsets[i]:offsets[i + 1]]."""

    offsets: Tensor  # int64
    tokens: Tensor  # int32


@dataclass(frozen=True)
class Walk:
    """What every form of the kernel takes. It returns the log-probabilities, or `gradient` filled in."""

    table: Tensor
    k: int
    tree: Tree
    text: Sequences
    starts: Tensor  # (documents, width): each document's first sum
    advance: bool  # whether a token joins the sum for those after it
    slots: Tensor | None = None  # int32: where each row of the table is in the gradient
    gradient: Tensor | None = None


def table_width(k: int) -> int:
    return (k // CACHE_LINE + 1) * CACHE_LINE


def token_log_probabilities(
    table: Tensor, k: int, tree: Tree, text: Sequences, given: Tensor | None = None
) -> Tensor:
    """Each token's log-probability after those before it, or else at its document's row of sums `given`."""
    if not len(text.tokens):
        return table.new_empty(0)
    starts = _starts(table, text) if given is None else given.contiguous()
    walk = Walk(table, k, tree, text, starts, advance=given is None)
    return run("tree", table.device, walk, width=table.shape[1])


def tree_gradient(
    table: Tensor, k: int, tree: Tree, text: Sequences, rows: Tensor, out: Tensor | None = None
) -> Tensor:
    """Of the tokens' summed negative log-probability, at `rows` of the table. The bytes repeat.

    `rows` (int64) must hold the tokens, the nodes on their paths and the last row.
    """
    gradient = table.new_empty(len(rows), table.shape[1]) if out is None else out
    slots = torch.empty(len(table), dtype=torch.int32, device=table.device)
    slots.index_copy_(0, rows, torch.arange(len(rows), dtype=torch.int32, device=table.device))
    walk = Walk(table, k, tree, text, _starts(table, text), True, slots, gradient)
    return run("tree", table.device, walk, width=table.shape[1])


def _starts(table: Tensor, text: Sequences) -> Tensor:
    return table[-1].expand(text.offsets.shape[0] - 1, -1).contiguous()


def random_order(counts: Any, seed: int, device: torch.device, longest: int = 2**62) -> Sequences:
    """The first `longest` of each scipy row's shuffled tokens. They depend on `seed` and that row alone."""
    arrays = counts.indptr.astype(np.int64), counts.indices.astype(np.int32), counts.data.astype(np.int64)
    offsets, tokens = _shuffle(*arrays, np.uint64(seed % 2**64), longest)
    return Sequences(send(torch.from_numpy(offsets), device), send(torch.from_numpy(tokens), device))


@inline_jit
def _mix(state: np.uint64) -> np.uint64:
    """SplitMix64's output function (Steele, Lea and Flood 2014)."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@jit
def _shuffle(
    indptr: np.ndarray, words: np.ndarray, counts: np.ndarray, seed: np.uint64, longest: int
) -> tuple[np.ndarray, np.ndarray]:
    offsets, tokens = np.zeros(len(indptr), np.int64), np.empty(counts.sum(), np.int32)
    for row in range(len(indptr) - 1):
        state, start, placed = _mix(seed), offsets[row], 0
        for entry in range(indptr[row], indptr[row + 1]):
            state += np.uint64(words[entry] * counts[entry])
        state = _mix(state)
        # Fisher and Yates's shuffle, from the inside out.
        for entry in range(indptr[row], indptr[row + 1]):
            for _ in range(counts[entry]):
                state += np.uint64(0x9E3779B97F4A7C15)
                place = np.int64((_mix(state) >> np.uint64(32)) * np.uint64(placed + 1) >> np.uint64(32))
                tokens[start + placed] = tokens[start + place]
                tokens[start + place] = words[entry]
                placed += 1
        offsets[row + 1] = start + min(placed, longest)
    return offsets, tokens[: offsets[-1]]
