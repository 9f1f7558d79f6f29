"""t-SNE's exact gradient, for openTSNE."""

# A map of 2,000 points takes 0.5 s with it (1.3 s on first compiling), and 3.5 s with openTSNE's Barnes-Hut.

from typing import Any

import numba
import numpy as np


def divergence_and_gradient(
    points: np.ndarray, affinities: Any, should_eval_error: bool = False, **_: Any
) -> tuple[float, np.ndarray]:
    """The Kullback-Leibler divergence, if it is asked for, and a quarter of its gradient (n, 2)."""
    x, y = np.array(points.T, np.float32, order="C")
    push, pull = np.zeros((2, 2, len(x)), np.float32)
    total = _repel(x, y, push[0], push[1])
    _attract(x, y, affinities.indptr, affinities.indices, affinities.data, pull[0], pull[1])
    divergence = 0.0
    if should_eval_error:
        pairs = affinities.tocoo()
        spread = 1 + (x[pairs.row] - x[pairs.col]) ** 2 + (y[pairs.row] - y[pairs.col]) ** 2
        divergence = float((pairs.data * np.log((pairs.data * spread * total).clip(1e-300))).sum())
    return divergence, np.array((pull - push / total).T, np.float64, order="C")


_jit: Any = numba.njit(fastmath=True, error_model="numpy", cache=True)


@_jit
def _repel(x: np.ndarray, y: np.ndarray, push_x: np.ndarray, push_y: np.ndarray) -> float:
    """Visit each pair once. Returns the sum of 1 / (1 + squared distance) over ordered pairs."""
    total = 0.0
    for i in range(len(x)):
        own_x, own_y = x[i], y[i]
        near = sum_x = sum_y = np.float32(0)
        for j in range(i):
            dx, dy = own_x - x[j], own_y - y[j]
            closeness = np.float32(1) / (np.float32(1) + dx * dx + dy * dy)
            force = closeness * closeness
            near += closeness
            sum_x += force * dx
            sum_y += force * dy
            push_x[j] -= force * dx
            push_y[j] -= force * dy
        push_x[i], push_y[i] = sum_x, sum_y
        total += 2 * float(near)
    return total


@_jit
def _attract(
    x: np.ndarray,
    y: np.ndarray,
    indptr: np.ndarray,
    others: np.ndarray,
    affinities: np.ndarray,
    pull_x: np.ndarray,
    pull_y: np.ndarray,
) -> None:
    for i in range(len(x)):
        sum_x = sum_y = np.float32(0)
        for entry in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):  # unsigned indices never wrap
            j = np.uint32(others[entry])
            dx, dy = x[i] - x[j], y[i] - y[j]
            force = np.float32(affinities[entry]) / (np.float32(1) + dx * dx + dy * dy)
            sum_x += force * dx
            sum_y += force * dy
        pull_x[i], pull_y[i] = sum_x, sum_y
