"""Adam on chosen rows, on CPU: one sweep over each row."""

import numba
import numpy as np
from torch import Tensor

from topictorch.kernels.adam import EPSILON, MEAN_DECAY, SQUARE_DECAY, Trained
from topictorch.kernels.simd import parallel_jit, prefetch

_AHEAD = 2  # rows; they lie apart, so the processor cannot guess the next
_LINE = 16  # float32s in a cache line
# Added to every gradient, so that no mean decays into the subnormal numbers, which are very slow.
_FLOOR = 1e-15
_WARM = 2048  # steps, after which Adam's corrections are 1 in float32
_CORRECTIONS = (1 / (1 - np.array([MEAN_DECAY, SQUARE_DECAY]) ** np.arange(1, _WARM + 1)[:, None])).astype(
    "f4"
)


def launch(trained: Trained, rows: Tensor, gradient: Tensor, rate: float, pull: float) -> None:
    tensors = trained.weights, trained.mean, trained.square, trained.steps, rows, gradient
    constants = np.array([rate, pull, 1 - MEAN_DECAY, 1 - SQUARE_DECAY, EPSILON], np.float32)
    _step(*(tensor.numpy() for tensor in tensors), constants, _CORRECTIONS, numba.get_num_threads())


@parallel_jit
def _step(
    weights: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    steps: np.ndarray,
    rows: np.ndarray,
    gradient: np.ndarray,
    constants: np.ndarray,
    corrections: np.ndarray,
    parts: int,
) -> None:
    for part in numba.prange(parts):
        start, stop = part * len(rows) // parts, (part + 1) * len(rows) // parts
        _step_rows(
            weights, mean, square, steps, rows[start:stop], gradient[start:stop], constants, corrections
        )


# Sums that may be reordered come out differently in the run that compiles them.
@numba.njit(fastmath={"contract"}, error_model="numpy", cache=True, nogil=True)
def _step_rows(
    weights: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    steps: np.ndarray,
    rows: np.ndarray,
    gradient: np.ndarray,
    constants: np.ndarray,
    corrections: np.ndarray,
) -> None:
    width = weights.shape[1]
    rate, pull, mean_share, square_share, epsilon = constants
    for slot in range(len(rows)):
        coming = rows[min(slot + _AHEAD, len(rows) - 1)] * width
        for offset in range(coming, coming + width, _LINE):
            prefetch(weights, offset)
            prefetch(mean, offset)
            prefetch(square, offset)
        row = np.uint64(rows[slot])
        age = min(steps[row], _WARM - 1)
        steps[row] += 1
        stride, unbias = rate * corrections[age, 0], corrections[age, 1]
        prior = pull / np.float32(steps[row])
        for column in range(np.uint64(width)):
            slope = gradient[slot, column] + prior * weights[row, column] + np.float32(_FLOOR)
            first = mean[row, column] + mean_share * (slope - mean[row, column])
            second = square[row, column] + square_share * (slope * slope - square[row, column])
            mean[row, column], square[row, column] = first, second
            weights[row, column] -= stride * first / (np.sqrt(second * unbias) + epsilon)
