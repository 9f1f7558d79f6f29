"""DocNADE's walk on CUDA.

The running sums go by document and the tree by token, so that one long document does not hold up a batch.
Gradients are summed as fixed-point integers, whose order does not matter, so the bytes repeat.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from topictorch.kernels.backend import tile_width
from topictorch.kernels.tree import Walk

_UNIT = 2.0**24
_RUN_TOKENS, _RUN_COLUMNS = 32, 32
_TILE = 512  # tokens x columns in one program of the tree


def launch(walk: Walk) -> Tensor:
    table, tree, offsets, tokens = walk.table, walk.tree, walk.text.offsets, walk.text.tokens
    width, n_tokens = table.shape[1], len(tokens)
    by_document = len(offsets) - 1, triton.cdiv(width, _RUN_COLUMNS)
    trace = table.new_empty(n_tokens, width)  # each token's sum, and later its slope
    run = _RUN_TOKENS, _RUN_COLUMNS
    _sum_before[by_document](table, offsets, tokens, walk.starts, trace, width, float(walk.advance), *run)

    training = walk.slots is not None
    slots = tokens if walk.slots is None else walk.slots
    out = (
        table.new_empty(n_tokens)
        if walk.gradient is None
        else torch.zeros_like(walk.gradient, dtype=torch.int64)
    )
    columns = max(64, tile_width(width))
    block = max(1, _TILE // columns)
    tensors = table, tree.paths, tree.turns, tree.odds, tokens, trace, slots, out
    sizes = n_tokens, walk.k, width, tree.paths.shape[1]
    warps = min(32, 4 * block * columns // _TILE)
    _descend[(triton.cdiv(n_tokens, block),)](
        *tensors, *sizes, training, _UNIT, block, columns, num_warps=warps
    )
    if not training:
        return out
    _sum_after[by_document](offsets, tokens, trace, slots, out, width, len(table) - 1, _UNIT, *run)
    return torch.mul(out, 1 / _UNIT, out=walk.gradient)


@triton.jit(do_not_specialize=["width"])
def _sum_before(
    table_ptr: tl.tensor,
    offsets_ptr: tl.tensor,
    tokens_ptr: tl.tensor,
    starts_ptr: tl.tensor,
    trace_ptr: tl.tensor,
    width: tl.tensor,
    advance: tl.tensor,
    TOKENS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    document = tl.program_id(0).to(tl.int64)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    inside = columns < width
    start, stop = tl.load(offsets_ptr + document), tl.load(offsets_ptr + document + 1)
    total = tl.load(starts_ptr + document * width + columns, inside, 0.0)
    while start < stop:
        at = start + tl.arange(0, TOKENS)
        live = at < stop
        cells = live[:, None] & inside[None, :]
        words = tl.load(tokens_ptr + at, live, 0).to(tl.int64)
        rows = tl.load(table_ptr + words[:, None] * width + columns[None, :], cells, 0.0) * advance
        before = total[None, :] + (tl.cumsum(rows, 0) - rows)
        tl.store(trace_ptr + at[:, None] * width + columns[None, :], before, cells)
        total += tl.sum(rows, 0)
        start += TOKENS


@triton.jit(do_not_specialize=["n_tokens", "k", "depth"])
def _descend(
    table_ptr: tl.tensor,
    paths_ptr: tl.tensor,
    turns_ptr: tl.tensor,
    odds_ptr: tl.tensor,
    tokens_ptr: tl.tensor,
    trace_ptr: tl.tensor,
    slots_ptr: tl.tensor,
    out_ptr: tl.tensor,
    n_tokens: tl.tensor,
    k: tl.tensor,
    width: tl.tensor,
    depth: tl.tensor,
    TRAINING: tl.constexpr,
    UNIT: tl.constexpr,
    TOKENS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    at = tl.program_id(0).to(tl.int64) * TOKENS + tl.arange(0, TOKENS)
    live = at < n_tokens
    columns = tl.arange(0, COLUMNS)[None, :]
    trace = trace_ptr + at[:, None] * width + columns
    centred = tl.sigmoid(tl.load(trace, live[:, None] & (columns < width), 0.0)) - 0.5
    hidden = tl.where(columns < k, centred, (columns == k).to(tl.float32))
    path = tl.load(tokens_ptr + at, live, 0).to(tl.int64) * depth
    slope = tl.zeros([TOKENS, COLUMNS], tl.float32)
    log_probability = tl.zeros([TOKENS], tl.float32)
    level = depth * 0
    while level < depth:
        turn = tl.load(turns_ptr + path + level, live, 0.0)
        walking = turn != 0
        cells = walking[:, None] & (columns < width)
        node = tl.load(paths_ptr + path + level, walking, 0).to(tl.int64)
        rows = tl.load(table_ptr + node[:, None] * width + columns, cells, 0.0)
        logit = turn * (tl.load(odds_ptr + path + level, walking, 0.0) + tl.sum(rows * hidden, 1))
        if TRAINING:
            error = (-turn * tl.sigmoid(-logit))[:, None]
            slope += error * rows
            slot = tl.load(slots_ptr + node, walking, 0).to(tl.int64)
            fixed = (error * hidden * UNIT).to(tl.int64)
            tl.atomic_add(
                out_ptr + slot[:, None] * width + columns, fixed, cells & (columns <= k), sem="relaxed"
            )
        else:
            log_probability += turn * turn * (tl.minimum(logit, 0.0) - tl.log(1 + tl.exp(-tl.abs(logit))))
        level += 1
    if TRAINING:
        slope = tl.where(columns < k, slope * (0.25 - centred * centred), 0.0)
        tl.store(trace, slope, live[:, None] & (columns < width))
    else:
        tl.store(out_ptr + at, log_probability, live)


@triton.jit(do_not_specialize=["width", "last_row"])
def _sum_after(
    offsets_ptr: tl.tensor,
    tokens_ptr: tl.tensor,
    trace_ptr: tl.tensor,
    slots_ptr: tl.tensor,
    out_ptr: tl.tensor,
    width: tl.tensor,
    last_row: tl.tensor,
    UNIT: tl.constexpr,
    TOKENS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """The slopes from a token onward belong to the word before it, or for the first token to the last row."""
    document = tl.program_id(0).to(tl.int64)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    inside = columns < width
    start, stop = tl.load(offsets_ptr + document), tl.load(offsets_ptr + document + 1)
    total = tl.zeros([COLUMNS], tl.float32)
    while start < stop:
        at = stop - 1 - tl.arange(0, TOKENS)
        live = at >= start
        cells = live[:, None] & inside[None, :]
        slopes = tl.load(trace_ptr + at[:, None] * width + columns[None, :], cells, 0.0)
        onward = total[None, :] + tl.cumsum(slopes, 0)
        previous = tl.where(at > start, tl.load(tokens_ptr + at - 1, at > start, 0), last_row)
        slot = tl.load(slots_ptr + previous, live, 0).to(tl.int64)
        fixed = (onward * UNIT).to(tl.int64)
        tl.atomic_add(out_ptr + slot[:, None] * width + columns[None, :], fixed, cells, sem="relaxed")
        total += tl.sum(slopes, 0)
        stop -= TOKENS
