"""Sparse x dense on CPU, a panel of up to 32 dense columns at a time.

A panel's rows are two cache lines long, so the rows of the common words stay in cache.
"""

from functools import cache

import numba
import numpy as np
import torch
from numpy import ndarray, uint64
from torch import Tensor

from topictorch.kernels.csr import Csr
from topictorch.kernels.simd import LANES, inline_jit, jit, load, parallel_jit, prefetch, splat, store

VECTORS = 4  # in a panel
AHEAD = uint64(12)  # entries, whose dense rows are on their way from memory
_READS_TO_PACK = 8  # a dense row must be read this often to repay copying it into a panel
_ONE, _TWO = uint64(1), uint64(2)


@cache
def vector_starts(width: int) -> ndarray:
    """The first column of each vector. The last is pulled back to the edge, and may overlap."""
    return np.arange(0, width, LANES).clip(max=width - LANES)


def panel_width(width: int) -> int:
    """One, two or four vectors, so that rows start on cache lines."""
    return LANES if width <= LANES else 2 * LANES if width <= 2 * LANES else VECTORS * LANES


def launch(sparse: Csr, dense: Tensor, product: Tensor) -> None:
    width = dense.shape[1]
    if width < LANES:
        wide = product.new_empty(len(product), LANES)
        launch(sparse, torch.nn.functional.pad(dense, (0, LANES - width)), wide)
        product.copy_(wide[:, :width])
        return
    pack = width != panel_width(width) and sparse.nnz >= _READS_TO_PACK * len(dense)
    panel = dense.new_empty(len(dense) if pack else 0, panel_width(width))
    arrays = (
        tensor.numpy() for tensor in (sparse.indptr, sparse.indices, sparse.values, dense, panel, product)
    )
    starts = vector_starts(width), vector_starts(VECTORS * LANES)
    _multiply(*arrays, *starts, sparse.even_cuts(numba.get_num_threads()))


@parallel_jit
def _multiply(
    indptr: ndarray,
    indices: ndarray,
    values: ndarray,
    dense: ndarray,
    panel: ndarray,
    product: ndarray,
    starts: ndarray,
    packed: ndarray,
    cuts: ndarray,
) -> None:
    for first in range(0, len(starts), VECTORS):
        columns = starts[first : first + VECTORS]
        for row in numba.prange(len(panel)):
            at = np.int64(row)
            for vector in range(len(columns)):
                vector_of_row = load(dense, at * dense.shape[1] + columns[vector])
                store(panel, at * panel.shape[1] + vector * LANES, vector_of_row)
        source, reads = (panel, packed) if len(panel) else (dense, columns)
        for part in numba.prange(len(cuts) - 1):
            start, stop = cuts[part], cuts[part + 1]
            _multiply_rows(
                indptr[start : stop + 1], indices, values, source, reads, product[start:stop], columns
            )


@jit
def _multiply_rows(
    indptr: ndarray,
    indices: ndarray,
    values: ndarray,
    dense: ndarray,
    reads: ndarray,
    product: ndarray,
    writes: ndarray,
) -> None:
    if len(writes) == 1:
        _multiply_panel(indptr, indices, values, dense, reads, product, writes, 1)
    elif len(writes) == 2:
        _multiply_panel(indptr, indices, values, dense, reads, product, writes, 2)
    else:
        _multiply_panel(indptr, indices, values, dense, reads, product, writes, 4)


@inline_jit
def _multiply_panel(
    indptr: ndarray,
    indices: ndarray,
    values: ndarray,
    dense: ndarray,
    reads: ndarray,
    product: ndarray,
    writes: ndarray,
    vectors: int,
) -> None:
    """Inlining makes `vectors` a constant, so its tests cost nothing. Of three, the last is done twice."""
    width, last_entry, last = dense.shape[1], uint64(len(indices) - 1), len(writes) - 1
    r0, r1, r2, r3 = reads[0], reads[min(1, last)], reads[min(2, last)], reads[last]
    for row in range(len(product)):
        s0 = s1 = s2 = s3 = splat(0)
        entry, stop = uint64(indptr[row]), uint64(indptr[row + 1])
        if vectors <= 2:  # two entries at a time, since one chain of additions would wait on itself
            while entry + _ONE < stop:
                value, at = splat(values[entry]), indices[entry] * width
                next_value, next_at = splat(values[entry + _ONE]), indices[entry + _ONE] * width
                s0 += value * load(dense, at + r0)
                s2 += next_value * load(dense, next_at + r0)
                if vectors > 1:
                    s1 += value * load(dense, at + r1)
                    s3 += next_value * load(dense, next_at + r1)
                entry += _TWO
            s0, s1 = s0 + s2, s1 + s3
        while entry < stop:
            value, at = splat(values[entry]), indices[entry] * width
            s0 += value * load(dense, at + r0)
            s1 += value * load(dense, at + r1)
            if vectors > 2:
                soon = indices[min(entry + AHEAD, last_entry)] * width
                prefetch(dense, soon + r0)
                prefetch(dense, soon + r2)
                s2 += value * load(dense, at + r2)
                s3 += value * load(dense, at + r3)
            entry += _ONE
        out = row * product.shape[1]
        store(product, out + writes[0], s0)
        if vectors > 1:
            store(product, out + writes[1], s1)
        if vectors > 2:
            store(product, out + writes[2], s2)
            store(product, out + writes[last], s3)
