"""The fold-in on CPU. Entries go four at a time, so that they share loads, sums and a division."""

import math

import numba
import numpy as np
import torch
from numpy import float32, ndarray, uint64
from torch import Tensor

from topictorch.kernels.csr import Csr
from topictorch.kernels.fold_in import (
    LEAST_EVIDENCE,
    MEAN_FIELD_FLOOR,
    REACTION,
    TINY,
    Mode,
    padded_width,
)
from topictorch.kernels.simd import (
    LANES,
    jit,
    lane,
    load,
    maximum,
    parallel_jit,
    prefetch,
    splat,
    store,
    sums,
)

_PARTS_PER_THREAD = 8  # dealt out in turn, since rows of equal length can differ in cost
_PLAIN, _MEAN_FIELD, _LEAVE_OUT, _LEAVE_OUT_BY_WORD, _COLLAPSED, _COLLAPSED_BY_WORD = map(int, Mode)


def launch(
    sparse: Csr,
    own: Tensor,
    other: Tensor,
    alpha: Tensor,
    unit: Tensor,
    out: Tensor,
    evidence: Tensor,
    mode: Mode,
    rounds: int,
    tolerance: float,
    accumulate: bool,
) -> None:
    k, result = len(alpha), out
    if spare := padded_width(k, out.device) - k:
        own, other, alpha, unit, result = (
            torch.nn.functional.pad(t, (0, spare)) for t in (own, other, alpha, unit, out)
        )
    threads = numba.get_num_threads()
    tensors = sparse.indptr, sparse.indices, sparse.values, own, other, alpha, unit, result, evidence
    arrays = tuple(tensor.numpy() for tensor in tensors)
    cuts = sparse.even_cuts(threads * _PARTS_PER_THREAD)
    _fold_in(*arrays, int(mode), rounds, float(tolerance), accumulate, cuts, threads)
    if spare:
        out.copy_(result[:, :k])


@parallel_jit
def _fold_in(
    indptr: ndarray,
    indices: ndarray,
    values: ndarray,
    own: ndarray,
    other: ndarray,
    alpha: ndarray,
    unit: ndarray,
    out: ndarray,
    evidence: ndarray,
    mode: int,
    rounds: int,
    tolerance: float,
    accumulate: bool,
    cuts: ndarray,
    threads: int,
) -> None:
    for thread in numba.prange(threads):
        for part in range(np.int64(thread), len(cuts) - 1, threads):
            _fold_in_rows(
                indptr, indices, values, own, other, alpha, unit, out, evidence,
                mode, rounds, tolerance, accumulate, cuts[part], cuts[part + 1],
            )  # fmt: skip


@jit
def _exp_digamma(x: float) -> float:
    y = x + 4  # the series is accurate from here up
    z = 1 / (y * y)
    recurrence = 1 / max(x, TINY) + 1 / (x + 1) + 1 / (x + 2) + 1 / (x + 3)
    return y * math.exp(-0.5 / y - z * (1 / 12 - z * (1 / 120 - z / 252)) - recurrence)


@jit
def _fold_in_rows(
    indptr: ndarray,
    indices: ndarray,
    values: ndarray,
    own: ndarray,
    other: ndarray,
    alpha: ndarray,
    unit: ndarray,
    out: ndarray,
    evidence: ndarray,
    mode: int,
    rounds: int,
    tolerance: float,
    accumulate: bool,
    first_row: int,
    end_row: int,
) -> None:
    width, last = len(alpha), len(indices) - 1
    # One block, cut at a cache line: no vector then straddles two.
    block = np.empty(7 * width + 16, float32)
    scratch = block[(-np.int64(block.ctypes.data) % 64) // 4 :]
    mine, floor, total, p = scratch, scratch[width:], scratch[2 * width :], scratch[3 * width :]
    one, tiny = splat(1), splat(TINY / LANES)
    for row in range(first_row, end_row):
        start, stop, at = indptr[row], indptr[row + 1], row * width
        if accumulate and start == stop:
            continue
        for round_ in range(rounds):
            for k in range(0, width, LANES):
                weight = load(out, at + k) if round_ else load(own, at + k)
                store(mine, k, weight)
                store(total, k, splat(0))
                if mode == _LEAVE_OUT:
                    # max(g - q, alpha) = g * max(1 - B / sum, alpha / g), which saves a product an entry.
                    store(floor, k, load(alpha, k) / maximum(weight, tiny))
                elif mode >= _COLLAPSED:
                    store(floor, k, weight * load(unit, k) if mode == _COLLAPSED else load(unit, k))
                else:
                    store(floor, k, load(alpha, k))
            if mode == _MEAN_FIELD:
                for k in range(width):
                    mine[k] = _exp_digamma(mine[k]) + MEAN_FIELD_FLOOR

            # Each p is summed without its factor `mine`, which the whole row shares.
            for j in range(start, stop, 4):
                j0, j1 = uint64(j), uint64(min(j + 1, stop - 1))
                j2, j3 = uint64(min(j + 2, stop - 1)), uint64(min(j + 3, stop - 1))
                a, b, c, d = (
                    indices[j0] * width,
                    indices[j1] * width,
                    indices[j2] * width,
                    indices[j3] * width,
                )
                next_a, next_b = indices[uint64(min(j + 4, last))], indices[uint64(min(j + 5, last))]
                next_c, next_d = indices[uint64(min(j + 6, last))], indices[uint64(min(j + 7, last))]
                next_a, next_b, next_c, next_d = (
                    next_a * width,
                    next_b * width,
                    next_c * width,
                    next_d * width,
                )

                sa = sb = sc = sd = tiny
                if mode >= _COLLAPSED:
                    ta = tb = tc = td = splat(0)  # sums of B * B * g
                    for k in range(0, width, LANES):
                        weight = load(mine, k)
                        pa, pb = load(other, a + k), load(other, b + k)
                        pc, pd = load(other, c + k), load(other, d + k)
                        sa, sb = sa + weight * pa, sb + weight * pb
                        sc, sd = sc + weight * pc, sd + weight * pd
                        if mode == _COLLAPSED:
                            pa, pb, pc, pd = pa * pa, pb * pb, pc * pc, pd * pd
                        else:
                            weight = weight * weight
                        ta, tb = ta + weight * pa, tb + weight * pb
                        tc, td = tc + weight * pc, td + weight * pd
                    whole = sums(sa, sb, sc, sd)
                    z = whole - splat(REACTION) * sums(ta, tb, tc, td) / whole
                    z = maximum(z, splat(LEAST_EVIDENCE) * whole)
                    ra, rb = splat(lane(z, 0)), splat(lane(z, 1))
                    rc, rd = splat(lane(z, 2)), splat(lane(z, 3))
                    part = z / whole
                    xa, xb = splat(values[j0] * lane(part, 0)), splat(values[j1] * lane(part, 1))
                    xc, xd = splat(values[j2] * lane(part, 2)), splat(values[j3] * lane(part, 3))
                    sa = sb = sc = sd = tiny
                    for k in range(0, width, LANES):
                        prefetch(other, next_a + k)
                        prefetch(other, next_b + k)
                        prefetch(other, next_c + k)
                        prefetch(other, next_d + k)
                        weight, low = load(mine, k), load(floor, k)
                        pa, pb = load(other, a + k), load(other, b + k)
                        pc, pd = load(other, c + k), load(other, d + k)
                        if mode == _COLLAPSED:
                            pa, pb = pa / (ra + xa * low + pa), pb / (rb + xb * low + pb)
                            pc, pd = pc / (rc + xc * low + pc), pd / (rd + xd * low + pd)
                        else:
                            pa, pb = pa / (ra + weight + xa * low * pa), pb / (rb + weight + xb * low * pb)
                            pc, pd = pc / (rc + weight + xc * low * pc), pd / (rd + weight + xd * low * pd)
                        sa, sb = sa + pa * weight, sb + pb * weight
                        sc, sd = sc + pc * weight, sd + pd * weight
                        store(p, 4 * k, pa)
                        store(p, 4 * k + LANES, pb)
                        store(p, 4 * k + 2 * LANES, pc)
                        store(p, 4 * k + 3 * LANES, pd)
                    divisor = sums(sa, sb, sc, sd)
                    inverse, divisor = one / divisor, divisor * z  # p is stored without its factor Z
                else:
                    for k in range(0, width, LANES):
                        weight = load(mine, k)
                        sa += weight * load(other, a + k)
                        sb += weight * load(other, b + k)
                        sc += weight * load(other, c + k)
                        sd += weight * load(other, d + k)
                    divisor = sums(sa, sb, sc, sd)
                    inverse = one / divisor

                    if mode >= _LEAVE_OUT:
                        ra, rb = splat(lane(inverse, 0)), splat(lane(inverse, 1))
                        rc, rd = splat(lane(inverse, 2)), splat(lane(inverse, 3))
                        sa = sb = sc = sd = tiny
                        for k in range(0, width, LANES):
                            prefetch(other, next_a + k)
                            prefetch(other, next_b + k)
                            prefetch(other, next_c + k)
                            prefetch(other, next_d + k)
                            weight, low = load(mine, k), load(floor, k)
                            pa, pb = load(other, a + k), load(other, b + k)
                            pc, pd = load(other, c + k), load(other, d + k)
                            if mode == _LEAVE_OUT:
                                pa, pb = pa * maximum(one - pa * ra, low), pb * maximum(one - pb * rb, low)
                                pc, pd = pc * maximum(one - pc * rc, low), pd * maximum(one - pd * rd, low)
                            else:
                                pa, pb = (
                                    maximum(pa - pa * weight * ra, low),
                                    maximum(pb - pb * weight * rb, low),
                                )
                                pc, pd = (
                                    maximum(pc - pc * weight * rc, low),
                                    maximum(pd - pd * weight * rd, low),
                                )
                            sa, sb, sc, sd = (
                                sa + pa * weight,
                                sb + pb * weight,
                                sc + pc * weight,
                                sd + pd * weight,
                            )
                            store(p, 4 * k, pa)
                            store(p, 4 * k + LANES, pb)
                            store(p, 4 * k + 2 * LANES, pc)
                            store(p, 4 * k + 3 * LANES, pd)
                        divisor = sums(sa, sb, sc, sd)
                        inverse = one / divisor

                if len(evidence):
                    evidence[j0], evidence[j1] = lane(divisor, 0), lane(divisor, 1)
                    evidence[j2], evidence[j3] = lane(divisor, 2), lane(divisor, 3)
                # Past the row's end the last entry repeats, with a count of zero.
                ra = splat(lane(inverse, 0) * values[j0])
                rb = splat(lane(inverse, 1) * values[j1] * float32(j + 1 < stop))
                rc = splat(lane(inverse, 2) * values[j2] * float32(j + 2 < stop))
                rd = splat(lane(inverse, 3) * values[j3] * float32(j + 3 < stop))
                if mode >= _LEAVE_OUT:
                    for k in range(0, width, LANES):
                        added = load(total, k) + ra * load(p, 4 * k) + rb * load(p, 4 * k + LANES)
                        added = added + rc * load(p, 4 * k + 2 * LANES) + rd * load(p, 4 * k + 3 * LANES)
                        store(total, k, added)
                else:
                    for k in range(0, width, LANES):
                        prefetch(other, next_a + k)
                        prefetch(other, next_b + k)
                        prefetch(other, next_c + k)
                        prefetch(other, next_d + k)
                        added = load(total, k) + ra * load(other, a + k) + rb * load(other, b + k)
                        store(total, k, added + rc * load(other, c + k) + rd * load(other, d + k))

            change = size = splat(0)
            for k in range(0, width, LANES):
                counts = load(total, k) * load(mine, k)
                new = counts + (load(out, at + k) if accumulate else load(alpha, k))
                old = load(out, at + k) if round_ else load(own, at + k)
                change, size = change + maximum(new - old, old - new), size + counts
                store(out, at + k, new)
            both = sums(change, size, change, size)
            if lane(both, 0) <= tolerance * lane(both, 1):
                break
