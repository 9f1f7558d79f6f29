"""Coordinate descent on CUDA, a block of coordinates at a time, so that registers do not grow with K.

A matrix product gives the block's best values as the rows stand. Its coordinates then move in turn, and
each move corrects the best values of the others.
"""

import triton
import triton.language as tl
from torch import Tensor

_ROWS, _BLOCK, _WARPS = 16, 16, 2
_REGISTERS = 128  # left to itself, the assembler may take fewer, and spill


def launch(
    rows: Tensor, targets: Tensor, coupling: Tensor, inverse: Tensor, sweeps: int, squared_tolerance: float
) -> None:
    arguments = rows, targets, coupling, inverse, *rows.shape, sweeps, squared_tolerance, _ROWS, _BLOCK
    # Multiply-adds are not fused, or lanes could round a row's sum differently, and disagree on when to stop.
    options = {"num_warps": _WARPS, "maxnreg": _REGISTERS, "enable_fp_fusion": False}
    _descend[(triton.cdiv(len(rows), _ROWS),)](*arguments, **options)


@triton.jit(do_not_specialize=["count", "width", "sweeps"])
def _descend(
    rows_ptr: tl.tensor,
    targets_ptr: tl.tensor,
    coupling_ptr: tl.tensor,
    inverse_ptr: tl.tensor,
    count: tl.tensor,
    width: tl.tensor,
    sweeps: tl.tensor,
    squared_tolerance: tl.tensor,
    ROWS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    first_row = tl.program_id(0).to(tl.int64) * ROWS
    rows_ptr, targets_ptr = rows_ptr + first_row * width, targets_ptr + first_row * width
    row, place = tl.arange(0, ROWS), tl.arange(0, BLOCK)
    live = first_row + row < count
    left = sweeps
    while left > 0:
        moved, size = tl.zeros([ROWS], tl.float32), tl.zeros([ROWS], tl.float32)
        first = width * 0
        while first < width:
            block = first + place
            inside = block < width
            cells, at = live[:, None] & inside[None, :], row[:, None] * width + block[None, :]
            taken = tl.zeros([ROWS, BLOCK], tl.float32)
            first_other = width * 0
            while first_other < width:
                others = first_other + place
                real = others < width
                theirs = tl.load(
                    rows_ptr + row[:, None] * width + others[None, :], live[:, None] & real[None, :], 0.0
                )
                links = coupling_ptr + block[None, :] * width + others[:, None]
                taken = tl.dot(theirs, tl.load(links, real[:, None] & inside[None, :], 0.0), taken, "ieee")
                first_other += BLOCK
            best = tl.load(targets_ptr + at, cells, 0.0) * tl.load(inverse_ptr + block, inside, 0.0)[None, :]
            best -= taken
            old = tl.load(rows_ptr + at, cells, 0.0)
            new, k = old, first
            while k < tl.minimum(first + BLOCK, width):
                here = (block == k)[None, :]
                new = tl.where(here, tl.maximum(best, 0.0), new)
                move = tl.sum(tl.where(here, new - old, 0.0), 1)
                best -= move[:, None] * tl.load(coupling_ptr + block * width + k, inside, 0.0)[None, :]
                k += 1
            moved += tl.sum((new - old) * (new - old), 1)
            size += tl.sum(new * new, 1)
            tl.debug_barrier()  # other threads read these cells, before and after
            tl.store(rows_ptr + at, new, cells)
            tl.debug_barrier()
            first += BLOCK
        live = live & (moved > squared_tolerance * size)
        left = (left - 1) * tl.max(live.to(tl.int32), 0)
