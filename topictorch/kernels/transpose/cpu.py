"""Sparse' x dense on CPU, without the transpose: each run of rows is added into totals of its own."""

import numba
import numpy as np
import torch
from numpy import ndarray, uint64
from torch import Tensor

from topictorch.kernels.csr import Csr
from topictorch.kernels.simd import LANES, load, parallel_jit, prefetch, splat, store, uncounted_jit
from topictorch.kernels.spmm.cpu import (
    AHEAD,
    NARROW,
    ROWS_AHEAD,
    WIDE,
    panel_width,
    prefetch_panel,
    vector_starts,
)

_ROWS_A_PART = 1 << 16  # a longer float32 sum would round away too much of each term
_ENTRIES_A_COLUMN = 4  # at least, in a part; or clearing and adding up its totals would outweigh it


def launch(sparse: Csr, dense: Tensor) -> Tensor:
    width = dense.shape[1]
    if width < LANES:
        return launch(sparse, torch.nn.functional.pad(dense, (0, LANES - width)))[:, :width].contiguous()
    threads = numba.get_num_threads()
    parts = threads * -(-len(sparse) // (threads * _ROWS_A_PART))
    parts = max(1, min(parts, sparse.nnz // (_ENTRIES_A_COLUMN * sparse.n_columns)))
    totals = dense.new_empty(parts, sparse.n_columns, panel_width(width))
    product = dense.new_empty(sparse.n_columns, width)
    tensors = sparse.indptr, sparse.indices, sparse.values, dense, totals, product
    _multiply(*(tensor.numpy() for tensor in tensors), sparse.even_cuts(parts))
    return product


@parallel_jit
def _multiply(
    indptr: ndarray,
    indices: ndarray,
    values: ndarray,
    dense: ndarray,
    totals: ndarray,
    product: ndarray,
    cuts: ndarray,
) -> None:
    for turn in range(2 * -(-dense.shape[1] // WIDE)):
        for part in numba.prange(len(totals)):
            if turn % 2 == 0:
                _add_rows(indptr, indices, values, dense, totals, cuts, turn // 2 * WIDE, np.int64(part))
            else:
                _add_totals(totals, product, turn // 2 * WIDE, np.int64(part))


@uncounted_jit
def _add_rows(
    indptr: ndarray,
    indices: ndarray,
    values: ndarray,
    dense: ndarray,
    totals: ndarray,
    cuts: ndarray,
    column: int,
    part: int,
) -> None:
    """Fill one part's totals for the panel that starts at `column`."""
    own, width, last_entry = totals[part], dense.shape[1], uint64(len(indices) - 1)
    for at in range(0, own.size, LANES):
        store(own, at, splat(0))
    c0, c1, c2, c3 = vector_starts(column, width)
    for row in range(cuts[part], cuts[part + 1]):
        entries = range(uint64(indptr[row]), uint64(indptr[row + 1]))
        d0, d1 = load(dense, row * width + c0), load(dense, row * width + c1)
        if width - column > NARROW:
            prefetch_panel(dense, row + ROWS_AHEAD, c0, c3)
            d2, d3 = load(dense, row * width + c2), load(dense, row * width + c3)
            for entry in entries:
                value, at = splat(values[entry]), indices[entry] * WIDE
                soon = indices[min(entry + AHEAD, last_entry)] * WIDE
                prefetch(own, soon)
                prefetch(own, soon + 16)
                store(own, at, load(own, at) + value * d0)
                store(own, at + 8, load(own, at + 8) + value * d1)
                store(own, at + 16, load(own, at + 16) + value * d2)
                store(own, at + 24, load(own, at + 24) + value * d3)
        else:
            for entry in entries:
                value, at = splat(values[entry]), indices[entry] * NARROW
                store(own, at, load(own, at) + value * d0)
                store(own, at + 8, load(own, at + 8) + value * d1)


@uncounted_jit
def _add_totals(totals: ndarray, product: ndarray, column: int, part: int) -> None:
    """Fill one part's share of the product's rows, in the panel that starts at `column`."""
    parts, (rows, width) = len(totals), product.shape
    stride, size = WIDE if width - column > NARROW else NARROW, rows * totals.shape[2]
    for row in range(rows * part // parts, rows * (part + 1) // parts):
        for offset in range(0, stride, LANES):
            total = splat(0)
            for each in range(parts):
                total += load(totals, each * size + row * stride + offset)
            store(product, row * width + min(column + offset, width - LANES), total)
