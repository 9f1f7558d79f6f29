"""The fold-in on CUDA: one program for each row, over tiles of entries x topics."""

import triton
import triton.language as tl
from torch import Tensor

from topictorch.kernels.backend import tile_width
from topictorch.kernels.csr import Csr
from topictorch.kernels.fold_in import LEAST_EVIDENCE, MEAN_FIELD_FLOOR, REACTION, TINY, Mode

_TINY, _FLOOR = tl.constexpr(TINY), tl.constexpr(MEAN_FIELD_FLOOR)
_REACTION, _LEAST_EVIDENCE = tl.constexpr(REACTION), tl.constexpr(LEAST_EVIDENCE)
_PLAIN, _MEAN_FIELD, _LEAVE_OUT, _LEAVE_OUT_BY_WORD, _COLLAPSED, _COLLAPSED_BY_WORD = (
    tl.constexpr(int(mode)) for mode in Mode
)
_CELLS_PER_WARP, _TOPICS_PER_WARP = 256, 256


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
    if not len(sparse):
        return
    topics = tile_width(len(alpha))
    warps = min(32, max(1, topics // _TOPICS_PER_WARP))
    entries = max(1, _CELLS_PER_WARP * warps // topics)
    measure = len(evidence) > 0
    tensors = (
        sparse.indptr,
        sparse.indices,
        sparse.values,
        own,
        other,
        alpha,
        unit,
        out,
        evidence if measure else out,
    )
    settings = len(alpha), rounds, float(tolerance), int(mode), int(accumulate), int(measure)
    _fold_in[(len(sparse),)](*tensors, *settings, entries, topics, num_warps=warps)


@triton.jit
def _exp_digamma(x: tl.tensor) -> tl.tensor:
    y = x + 4.0  # the series is accurate from here up
    z = 1.0 / (y * y)
    recurrence = 1.0 / tl.maximum(x, _TINY) + 1.0 / (x + 1.0) + 1.0 / (x + 2.0) + 1.0 / (x + 3.0)
    return y * tl.exp(-0.5 / y - z * (1.0 / 12 - z * (1.0 / 120 - z / 252)) - recurrence)


# One compilation for each tile serves every mode, and batches that are views at any offset.
@triton.jit(
    do_not_specialize=["rounds", "mode", "accumulate", "measure"],
    do_not_specialize_on_alignment=["indptr_ptr", "indices_ptr", "values_ptr"],
)
def _fold_in(
    indptr_ptr: tl.tensor,
    indices_ptr: tl.tensor,
    values_ptr: tl.tensor,
    own_ptr: tl.tensor,
    other_ptr: tl.tensor,
    alpha_ptr: tl.tensor,
    unit_ptr: tl.tensor,
    out_ptr: tl.tensor,
    evidence_ptr: tl.tensor,
    width: tl.tensor,
    rounds: tl.tensor,
    tolerance: tl.tensor,
    mode: tl.tensor,
    accumulate: tl.tensor,
    measure: tl.tensor,
    ENTRIES: tl.constexpr,
    TOPICS: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64)
    start, stop = tl.load(indptr_ptr + row), tl.load(indptr_ptr + row + 1)
    topics = tl.arange(0, TOPICS)
    inside = topics < width
    alpha = tl.load(alpha_ptr + topics, inside, 0.0)
    unit = tl.load(unit_ptr + topics, inside, 0.0)
    current = tl.load(own_ptr + row * width + topics, inside, 0.0)
    left = rounds
    while left > 0:
        mine = current
        if mode == _MEAN_FIELD:
            mine = _exp_digamma(current) + _FLOOR
        total = tl.zeros([ENTRIES, TOPICS], tl.float32)
        first = start
        while first < stop:
            entries = first + tl.arange(0, ENTRIES)
            live = entries < stop
            index = tl.load(indices_ptr + entries, live, 0).to(tl.int64)
            at = other_ptr + index[:, None] * width + topics[None, :]
            theirs = tl.load(at, live[:, None] & inside[None, :], 0.0)
            x = tl.load(values_ptr + entries, live, 0.0)
            p = theirs * mine[None, :]
            divisor = tl.sum(p, 1) + _TINY
            if mode >= _LEAVE_OUT:
                q = p * (1.0 / divisor)[:, None]
                if mode == _LEAVE_OUT:
                    p = theirs * tl.maximum(mine[None, :] - q, alpha[None, :])
                elif mode == _LEAVE_OUT_BY_WORD:
                    p = mine[None, :] * tl.maximum(theirs - q, alpha[None, :])
                else:
                    g = tl.where(mode == _COLLAPSED, mine[None, :], theirs)
                    b = tl.where(mode == _COLLAPSED, theirs, mine[None, :])
                    z = tl.maximum(divisor - tl.sum(b * q, 1) * _REACTION, divisor * _LEAST_EVIDENCE)
                    p = p / (1.0 + b * (1.0 / z)[:, None] + g * unit[None, :] * (x / divisor)[:, None])
                divisor = tl.sum(p, 1) + _TINY
            if measure:
                tl.store(evidence_ptr + entries, divisor, live)
            total += p * (x / divisor)[:, None]
            first += ENTRIES
        counts = tl.sum(total, 0)
        new = counts + alpha
        if accumulate:
            new = counts + tl.load(out_ptr + row * width + topics, inside, 0.0)
        settled = tl.sum(tl.abs(new - current)) <= tolerance * tl.sum(counts)
        current = new
        left = tl.where(settled, 0, left - 1)
    tl.store(out_ptr + row * width + topics, current, inside)
