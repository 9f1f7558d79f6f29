"""Sparse x dense on CPU, a panel of up to 32 dense columns at a time.

A panel's rows are one or two cache lines long, so the rows of the common words stay in cache.
"""

import numba
import numpy as np
import torch
from numpy import ndarray, uint64
from torch import Tensor

from topictorch.kernels.csr import Csr
from topictorch.kernels.simd import (
    LANES,
    inline_jit,
    load,
    parallel_jit,
    prefetch,
    splat,
    store,
    uncounted_jit,
)

NARROW, WIDE = 2 * LANES, 4 * LANES  # panels
AHEAD = uint64(12)  # entries, whose dense rows are on their way from memory
ROWS_AHEAD = 4  # the hardware does not foresee a panel's stride, which short rows would wait for
_READS_TO_PACK = 8  # a dense row must be read this often to repay copying it into a panel
_ONE, _TWO = uint64(1), uint64(2)


def panel_width(width: int) -> int:
    return NARROW if width <= NARROW else WIDE


@inline_jit
def vector_starts(column: int, width: int) -> tuple[int, int, int, int]:
    """The columns of a panel's four vectors. Those past the edge are pulled back to it, and overlap."""
    edge = width - LANES
    return min(column, edge), min(column + 8, edge), min(column + 16, edge), min(column + 24, edge)


@inline_jit
def prefetch_panel(dense: ndarray, row: int, first: int, last: int) -> None:
    at = row * dense.shape[1]
    prefetch(dense, at + first)
    prefetch(dense, at + first + 16)
    prefetch(dense, at + last + LANES - 1)


def launch(sparse: Csr, dense: Tensor, product: Tensor) -> None:
    width = dense.shape[1]
    if width < LANES:
        wide = product.new_empty(len(product), LANES)
        launch(sparse, torch.nn.functional.pad(dense, (0, LANES - width)), wide)
        product.copy_(wide[:, :width])
        return
    pack = width not in (LANES, NARROW, WIDE) and sparse.nnz >= _READS_TO_PACK * sparse.n_columns
    panel = dense.new_empty(sparse.n_columns if pack else 0, panel_width(width))
    tensors = sparse.indptr, sparse.indices, sparse.values, dense, panel, product
    _multiply(*(tensor.numpy() for tensor in tensors), sparse.even_cuts(numba.get_num_threads()))


@parallel_jit
def _multiply(
    indptr: ndarray,
    indices: ndarray,
    values: ndarray,
    dense: ndarray,
    panel: ndarray,
    product: ndarray,
    cuts: ndarray,
) -> None:
    # Packing and multiplying take turns in one parallel loop, since each such loop is slow to compile.
    for turn in range(2 * -(-dense.shape[1] // WIDE)):
        for part in numba.prange(len(cuts) - 1):
            _take_turn(indptr, indices, values, dense, panel, product, cuts, turn, np.int64(part))


@uncounted_jit
def _take_turn(
    indptr: ndarray,
    indices: ndarray,
    values: ndarray,
    dense: ndarray,
    panel: ndarray,
    product: ndarray,
    cuts: ndarray,
    turn: int,
    part: int,
) -> None:
    width, column, parts = dense.shape[1], turn // 2 * WIDE, len(cuts) - 1
    if turn % 2 == 0:
        for row in range(len(panel) * part // parts, len(panel) * (part + 1) // parts):
            for offset in range(0, panel.shape[1], LANES):
                vector = load(dense, row * width + min(column + offset, width - LANES))
                store(panel, row * panel.shape[1] + offset, vector)
        return
    c0, c1, c2, c3 = vector_starts(column, width)
    source, r0, r1, r2, r3 = (panel if len(panel) else dense), c0, c1, c2, c3
    if len(panel):
        r0, r1, r2, r3 = 0, 8, 16, 24
    stride, last_entry = source.shape[1], uint64(len(indices) - 1)
    for row in range(cuts[part], cuts[part + 1]):
        s0 = s1 = s2 = s3 = splat(0)
        entry, stop, out = uint64(indptr[row]), uint64(indptr[row + 1]), row * width
        if width - column > NARROW:
            prefetch_panel(product, row + ROWS_AHEAD, c0, c3)
            while entry < stop:
                value, at = splat(values[entry]), indices[entry] * stride
                soon = indices[min(entry + AHEAD, last_entry)] * stride
                prefetch(source, soon + r0)
                prefetch(source, soon + r2)
                s0 += value * load(source, at + r0)
                s1 += value * load(source, at + r1)
                s2 += value * load(source, at + r2)
                s3 += value * load(source, at + r3)
                entry += _ONE
            store(product, out + c2, s2)
            store(product, out + c3, s3)
        else:
            while entry + _ONE < stop:  # two at a time, since one chain of additions would wait on itself
                value, at = splat(values[entry]), indices[entry] * stride
                next_value, next_at = splat(values[entry + _ONE]), indices[entry + _ONE] * stride
                s0 += value * load(source, at + r0)
                s1 += value * load(source, at + r1)
                s2 += next_value * load(source, next_at + r0)
                s3 += next_value * load(source, next_at + r1)
                entry += _TWO
            if entry < stop:
                value, at = splat(values[entry]), indices[entry] * stride
                s0 += value * load(source, at + r0)
                s1 += value * load(source, at + r1)
            s0, s1 = s0 + s2, s1 + s3
        store(product, out + c0, s0)
        store(product, out + c1, s1)
