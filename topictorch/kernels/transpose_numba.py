"""Sparse' x dense on CPU, without the transpose: each run of rows is added into totals of its own."""

import numba
import numpy as np
import torch
from numpy import ndarray, uint64
from torch import Tensor

from topictorch.kernels.csr import Csr
from topictorch.kernels.simd import LANES, inline_jit, jit, load, parallel_jit, prefetch, splat, store
from topictorch.kernels.spmm_numba import AHEAD, VECTORS, panel_width, vector_starts

_ROWS_A_PART = 1 << 16  # a longer float32 sum would round away too much of each term
_ENTRIES_A_COLUMN = 4  # at least, in a part; or clearing and adding up its totals would outweigh it


def _part_cuts(sparse: Csr) -> ndarray:
    """Row numbers between which the rows share one set of totals."""
    threads = numba.get_num_threads()
    parts = threads * -(-len(sparse) // (threads * _ROWS_A_PART))
    return sparse.even_cuts(max(1, min(parts, sparse.nnz // (_ENTRIES_A_COLUMN * sparse.n_columns))))


def launch(sparse: Csr, dense: Tensor) -> Tensor:
    width = dense.shape[1]
    if width < LANES:
        return launch(sparse, torch.nn.functional.pad(dense, (0, LANES - width)))[:, :width].contiguous()
    cuts = _part_cuts(sparse)
    totals = dense.new_empty(len(cuts) - 1, sparse.n_columns, panel_width(width))
    product = dense.new_empty(sparse.n_columns, width)
    tensors = sparse.indptr, sparse.indices, sparse.values, dense, totals, product
    _multiply(*(tensor.numpy() for tensor in tensors), vector_starts(width), cuts)
    return product


@parallel_jit
def _multiply(
    indptr: ndarray,
    indices: ndarray,
    values: ndarray,
    dense: ndarray,
    totals: ndarray,
    product: ndarray,
    starts: ndarray,
    cuts: ndarray,
) -> None:
    parts, n_columns, width = totals.shape
    for first in range(0, len(starts), VECTORS):
        columns = starts[first : first + VECTORS]
        for part in numba.prange(parts):
            start, stop = cuts[part], cuts[part + 1]
            _add_rows(indptr[start : stop + 1], indices, values, dense[start:stop], columns, totals[part])
        for row in numba.prange(n_columns):
            at = np.int64(row)
            for vector in range(len(columns)):
                total = splat(0)
                for each in range(parts):
                    total += load(totals, (each * n_columns + at) * width + vector * LANES)
                store(product, at * product.shape[1] + columns[vector], total)


@jit
def _add_rows(
    indptr: ndarray, indices: ndarray, values: ndarray, dense: ndarray, reads: ndarray, totals: ndarray
) -> None:
    for at in range(0, totals.size, LANES):
        store(totals, at, splat(0))
    if len(reads) == 1:
        _add_panel(indptr, indices, values, dense, reads, totals, 1)
    elif len(reads) == 2:
        _add_panel(indptr, indices, values, dense, reads, totals, 2)
    else:
        _add_panel(indptr, indices, values, dense, reads, totals, 4)


@inline_jit
def _add_panel(
    indptr: ndarray,
    indices: ndarray,
    values: ndarray,
    dense: ndarray,
    reads: ndarray,
    totals: ndarray,
    vectors: int,
) -> None:
    width, last_entry, last = totals.shape[1], uint64(len(indices) - 1), len(reads) - 1
    for row in range(len(dense)):
        start = row * dense.shape[1]
        d0, d1 = load(dense, start + reads[0]), load(dense, start + reads[min(1, last)])
        d2, d3 = load(dense, start + reads[min(2, last)]), load(dense, start + reads[last])
        for entry in range(uint64(indptr[row]), uint64(indptr[row + 1])):
            value, at = splat(values[entry]), indices[entry] * width
            store(totals, at, load(totals, at) + value * d0)
            if vectors > 1:
                store(totals, at + 8, load(totals, at + 8) + value * d1)
            if vectors > 2:
                soon = indices[min(entry + AHEAD, last_entry)] * width
                prefetch(totals, soon)
                prefetch(totals, soon + 16)
                store(totals, at + 16, load(totals, at + 16) + value * d2)
                store(totals, at + 24, load(totals, at + 24) + value * d3)
