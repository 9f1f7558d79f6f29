"""Coordinate descent on CPU. A sweep is sequential within a row, so the lanes hold different rows."""

from typing import Any

import numba
import numpy as np
from numpy import ndarray, uint64
from torch import Tensor

from topictorch.kernels.simd import LANES, load, maximum, parallel_jit, splat, store, uncounted_jit

_TILE = 4 * LANES  # rows


def launch(
    rows: Tensor, targets: Tensor, coupling: Tensor, inverse: Tensor, sweeps: int, squared_tolerance: float
) -> None:
    threads = min(numba.get_num_threads(), -(-len(rows) // _TILE))
    scratch = rows.new_zeros(threads, 2 * rows.shape[1] + 3, _TILE)
    arrays = (tensor.numpy() for tensor in (rows, targets, coupling, inverse, scratch))
    _descend(*arrays, sweeps, np.float32(squared_tolerance))


@parallel_jit
def _descend(
    rows: ndarray,
    targets: ndarray,
    coupling: ndarray,
    inverse: ndarray,
    scratch: ndarray,
    sweeps: int,
    squared_tolerance: float,
) -> None:
    for thread in numba.prange(len(scratch)):
        _descend_tiles(rows, targets, coupling, inverse, scratch, sweeps, squared_tolerance, np.int64(thread))


@uncounted_jit
def _descend_tiles(
    rows: ndarray,
    targets: ndarray,
    coupling: ndarray,
    inverse: ndarray,
    scratch: ndarray,
    sweeps: int,
    squared_tolerance: float,
    thread: int,
) -> None:
    """`tile` has a line for each coordinate and for each goal; then who is live, moves, and lengths."""
    tile, width, tiles = scratch[thread], uint64(rows.shape[1]), -(-len(rows) // _TILE)
    live, moved, length = len(tile) - 3, len(tile) - 2, len(tile) - 1
    for number in range(tiles * thread // len(scratch), tiles * (thread + 1) // len(scratch)):
        first, size = uint64(number * _TILE), uint64(min(_TILE, len(rows) - number * _TILE))
        for at in range(0, _TILE, LANES):
            store(tile, live * _TILE + at, splat(0))
        for row in range(size):
            tile[live, row] = 1
            for k in range(width):
                tile[k, row] = rows[first + row, k]
                tile[width + k, row] = targets[first + row, k] * inverse[k]
        for _ in range(sweeps):
            _sweep(tile, coupling)
            any_live = False
            for row in range(size):
                moving = tile[moved, row] > squared_tolerance * tile[length, row]
                tile[live, row] = moving
                any_live |= moving
            if not any_live:
                break
        for row in range(size):
            for k in range(width):
                rows[first + row, k] = tile[k, row]


@uncounted_jit
def _sweep(tile: ndarray, coupling: ndarray) -> None:
    """Coordinates go two at a time, so that they share the loads that would otherwise be the bound."""
    width = len(coupling)
    for at in range((2 * width + 1) * _TILE, tile.size, LANES):
        store(tile, at, splat(0))
    for k in range(0, width, 2):
        first, second = uint64(k), uint64(min(k + 1, width - 1))
        a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = splat(0)
        for j in range(width):
            a, b = splat(coupling[first, uint64(j)]), splat(coupling[second, uint64(j)])
            t0, t1 = load(tile, j * _TILE), load(tile, j * _TILE + 8)
            t2, t3 = load(tile, j * _TILE + 16), load(tile, j * _TILE + 24)
            a0, a1, a2, a3 = a0 + a * t0, a1 + a * t1, a2 + a * t2, a3 + a * t3
            b0, b1, b2, b3 = b0 + b * t0, b1 + b * t1, b2 + b * t2, b3 + b * t3
        d0, d1 = _move(tile, width, k, 0, a0), _move(tile, width, k, 8, a1)
        d2, d3 = _move(tile, width, k, 16, a2), _move(tile, width, k, 24, a3)
        if k + 1 < width:
            link = splat(coupling[second, first])  # the second was summed before the first moved
            _move(tile, width, k + 1, 0, b0 + link * d0)
            _move(tile, width, k + 1, 8, b1 + link * d1)
            _move(tile, width, k + 1, 16, b2 + link * d2)
            _move(tile, width, k + 1, 24, b3 + link * d3)


@uncounted_jit
def _move(tile: ndarray, width: int, k: int, lane: int, pull: Any) -> Any:
    """Set coordinate `k` of eight rows to its goal less `pull`, and return how far it moved."""
    here, live = k * _TILE + lane, 2 * width * _TILE + lane
    old, on = load(tile, here), load(tile, live)
    new = maximum(load(tile, here + width * _TILE) - pull, splat(0)) * on + old * (splat(1) - on)
    store(tile, here, new)
    store(tile, live + _TILE, load(tile, live + _TILE) + (new - old) * (new - old))
    store(tile, live + 2 * _TILE, load(tile, live + 2 * _TILE) + new * new)
    return new - old
