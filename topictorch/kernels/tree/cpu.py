"""DocNADE's walk on CPU.

Threads first share out the documents, and then the gradient's rows: a node lies at one depth, so each
depth goes to one thread. Every sum is thus taken in the tokens' order, on any number of threads.
"""

from functools import cache
from itertools import pairwise
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from topictorch.kernels.simd import (
    LANES,
    inline_jit,
    lane,
    load,
    maximum,
    parallel_jit,
    prefetch,
    splat,
    store,
    sums,
    uncounted_jit,
)
from topictorch.kernels.tree import CACHE_LINE, Walk

_CELLS = 2**18  # tokens x width for each thread at a time, which stay in its cache


def launch(walk: Walk) -> Tensor:
    table, offsets, tokens = walk.table.numpy(), walk.text.offsets.numpy(), walk.text.tokens.numpy()
    tree = walk.tree.paths.numpy(), walk.tree.turns.numpy(), walk.tree.odds.numpy()
    parts, width, depth = numba.get_num_threads(), table.shape[1], tree[0].shape[1]
    model, starts = (table, _columns(walk.k, width), *tree), walk.starts.numpy()
    if walk.slots is None or walk.gradient is None:
        log_probabilities = torch.empty(len(tokens))
        _score(model, (offsets, tokens, starts), parts, float(walk.advance), log_probabilities.numpy())
        return log_probabilities

    edges = _edges(offsets, max(1, _CELLS * parts // width))
    longest = max(offsets[end] - offsets[first] for first, end in pairwise(edges))
    trace = tuple(torch.empty(longest, size).numpy() for size in (width, depth, width))
    gradient = walk.gradient.zero_()
    for first, end in pairwise(edges):
        text = (
            offsets[first : end + 1] - offsets[first],
            tokens[offsets[first] : offsets[end]],
            starts[first:end],
        )
        _differentiate(model, text, parts, trace, walk.slots.numpy(), gradient.numpy())
    return gradient


@cache
def _columns(k: int, width: int) -> np.ndarray:
    """Masks of the hidden units and of the bias."""
    return np.stack([np.arange(width) < k, np.arange(width) == k]).astype(np.float32)


def _edges(offsets: np.ndarray, tokens: int) -> list[int]:
    """Document numbers, from 0 to the end, with about so many `tokens` between them."""
    return sorted({*offsets.searchsorted(np.arange(0, offsets[-1], tokens)).tolist(), len(offsets) - 1})


@inline_jit
def _share(offsets: np.ndarray, part: int, parts: int) -> tuple[int, int]:
    """The documents of one thread."""
    total = offsets[-1]
    return np.searchsorted(offsets, part * total // parts), np.searchsorted(
        offsets, (part + 1) * total // parts
    )


@inline_jit
def _scratch(model: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Room for a running sum, a hidden vector and the products along a path."""
    width, depth = model[0].shape[1], model[2].shape[1]
    return np.empty(width, np.float32), np.empty(width, np.float32), np.zeros(depth + LANES, np.float32)


@inline_jit
def _sigmoid(x: Any) -> Any:
    """Within 1e-6. exp(x) = exp(x/8)^8, and exp(y) is close to the Pade ratio (even + odd) / (even - odd)."""
    zero, limit = splat(0), splat(-17)
    y = maximum(zero - maximum(x, limit), limit) * splat(-1 / 8)
    square = y * y
    even = splat(1) + square * (splat(3 / 28) + square * splat(1 / 1680))
    odd = y * (splat(1 / 2) + square * splat(1 / 84))
    above, below = even + odd, even - odd
    above, below = above * above, below * below
    above, below = above * above, below * below
    above, below = above * above, below * below
    return above / (above + below)


@inline_jit
def _activate(total: Any, table: Any, word: int, advance: float, columns: Any, hidden: Any, at: int) -> None:
    """Write the hidden vector of the sum `total` at offset `at`, then add the word to the sum."""
    width = table.shape[1]
    for column in range(0, width, LANES):
        before = load(total, column)
        centred = (_sigmoid(before) - splat(0.5)) * load(columns, column)
        store(hidden, at + column, centred + load(columns, width + column))
        store(total, column, before + splat(advance) * load(table, word * width + column))


@inline_jit
def _descend(table: Any, paths: Any, turns: Any, word: int, hidden: Any, at: int, products: Any) -> int:
    """Multiply the hidden vector by the rows on the word's path, four at a time; return how many."""
    width, level = table.shape[1], 0
    while level < paths.shape[1] and turns[word, level] != 0:
        a, b = paths[word, level] * width, paths[word, level + 1] * width
        c, d = paths[word, level + 2] * width, paths[word, level + 3] * width
        sum_a = sum_b = sum_c = sum_d = splat(0)
        for column in range(0, width, LANES):
            value = load(hidden, at + column)
            sum_a += value * load(table, a + column)
            sum_b += value * load(table, b + column)
            sum_c += value * load(table, c + column)
            sum_d += value * load(table, d + column)
        store(products, level, sums(sum_a, sum_b, sum_c, sum_d))
        level += 4
    return level


@parallel_jit
def _score(model: Any, text: Any, parts: int, advance: float, out: np.ndarray) -> None:
    for part in numba.prange(parts):
        _score_documents(model, text, _share(text[0], np.int64(part), parts), _scratch(model), advance, out)


@uncounted_jit
def _score_documents(
    model: Any, text: Any, share: Any, scratch: Any, advance: float, out: np.ndarray
) -> None:
    table, columns, paths, turns, odds = model
    offsets, tokens, starts = text
    total, hidden, products = scratch
    width, depth = table.shape[1], paths.shape[1]
    for document in range(share[0], share[1]):
        for column in range(0, width, LANES):
            store(total, column, load(starts, document * width + column))
        for token in range(offsets[document], offsets[document + 1]):
            word = tokens[token]
            _activate(total, table, word, advance, columns, hidden, 0)
            levels = _descend(table, paths, turns, word, hidden, 0, products)
            # log sigmoid(x) = log sigmoid(|x|) - max(-x, 0), which holds its precision in the tails.
            chance, shortfall = splat(1), splat(0)
            for level in range(0, levels, LANES):
                turn = load(turns, word * depth + level)
                against = splat(-1) * turn * (load(products, level) + load(odds, word * depth + level))
                size = maximum(against, splat(0) - against)
                chance = chance * (splat(1) + turn * turn * (_sigmoid(size) - splat(1)))
                shortfall += maximum(against, splat(0))
            product, lost = 1.0, 0.0
            for index in range(LANES):
                product *= lane(chance, index)
                lost += lane(shortfall, index)
            out[token] = np.log(product) - lost


@parallel_jit
def _differentiate(
    model: Any, text: Any, parts: int, trace: Any, slots: np.ndarray, gradient: np.ndarray
) -> None:
    for part in numba.prange(parts):
        _trace_documents(model, text, _share(text[0], np.int64(part), parts), _scratch(model), trace)
    _collect(model, text, parts, trace, slots, gradient)


@uncounted_jit
def _trace_documents(model: Any, text: Any, share: Any, scratch: Any, trace: Any) -> None:
    """For each token: its hidden vector, its nodes' errors, and the slope of its sum and all later ones."""
    table, columns, paths, turns, odds = model
    offsets, tokens, starts = text
    hidden, errors, slopes = trace
    width, depth = table.shape[1], paths.shape[1]
    total, _, products = scratch
    for document in range(share[0], share[1]):
        start, stop = offsets[document], offsets[document + 1]
        for column in range(0, width, LANES):
            store(total, column, load(starts, document * width + column))
        for token in range(start, stop):
            coming = tokens[min(token + 2, len(tokens) - 1)]
            for column in range(0, width, CACHE_LINE):
                prefetch(table, coming * width + column)
            prefetch(paths, coming * depth)
            prefetch(turns, coming * depth)
            prefetch(odds, coming * depth)
            _activate(total, table, tokens[token], 1.0, columns, hidden, token * width)
        for column in range(0, width, LANES):
            store(total, column, splat(0))
        for token in range(stop - 1, start - 1, -1):
            word, at = tokens[token], token * width
            levels = _descend(table, paths, turns, word, hidden, at, products)
            for level in range(0, levels, LANES):
                away = splat(-1) * load(turns, word * depth + level)
                logit = load(products, level) + load(odds, word * depth + level)
                store(errors, token * depth + level, away * _sigmoid(away * logit))
            for column in range(0, width, LANES):
                store(slopes, at + column, splat(0))
            for level in range(0, levels, 4):
                a, b = paths[word, level] * width, paths[word, level + 1] * width
                c, d = paths[word, level + 2] * width, paths[word, level + 3] * width
                error_a, error_b = splat(errors[token, level]), splat(errors[token, level + 1])
                error_c, error_d = splat(errors[token, level + 2]), splat(errors[token, level + 3])
                for column in range(0, width, LANES):
                    left = error_a * load(table, a + column) + error_b * load(table, b + column)
                    right = error_c * load(table, c + column) + error_d * load(table, d + column)
                    store(slopes, at + column, load(slopes, at + column) + left + right)
            for column in range(0, width, LANES):
                value = load(hidden, at + column)
                steepness = (splat(0.25) - value * value) * load(columns, column)
                onward = load(total, column) + steepness * load(slopes, at + column)
                store(total, column, onward)
                store(slopes, at + column, onward)


@parallel_jit
def _collect(model: Any, text: Any, parts: int, trace: Any, slots: np.ndarray, gradient: np.ndarray) -> None:
    for part in numba.prange(parts):
        _collect_part(model, text, np.int64(part), parts, trace, slots, gradient)


@uncounted_jit
def _collect_part(
    model: Any, text: Any, part: int, parts: int, trace: Any, slots: np.ndarray, gradient: np.ndarray
) -> None:
    table, _, paths, turns, _ = model
    offsets, tokens, _ = text
    hidden, errors, slopes = trace
    width, depth = table.shape[1], paths.shape[1]
    for document in range(len(offsets) - 1):
        previous = len(table) - 1  # the row that was last added to the sum
        for token in range(offsets[document], offsets[document + 1]):
            word, at, level = tokens[token], token * width, part
            while level < depth and turns[word, level] != 0:
                error, row = splat(errors[token, level]), slots[paths[word, level]] * width
                for column in range(0, width, LANES):
                    store(
                        gradient,
                        row + column,
                        load(gradient, row + column) + error * load(hidden, at + column),
                    )
                level += parts
            if part == parts - 1:  # it has the fewest depths
                row = slots[previous] * width
                for column in range(0, width, LANES):
                    store(gradient, row + column, load(gradient, row + column) + load(slopes, at + column))
            previous = word
