"""Adam on chosen rows, on CUDA."""

import math

import triton
import triton.language as tl
from torch import Tensor

from topictorch.kernels.adam import EPSILON, MEAN_DECAY, SQUARE_DECAY, Trained

_COLUMNS = 128


def launch(trained: Trained, rows: Tensor, gradient: Tensor, rate: float, pull: float) -> None:
    tensors = trained.weights, trained.mean, trained.square, trained.steps, rows, gradient
    decays = MEAN_DECAY, SQUARE_DECAY, math.log(MEAN_DECAY), math.log(SQUARE_DECAY)
    _step[(len(rows),)](*tensors, gradient.shape[1], rate, pull, *decays, EPSILON, _COLUMNS, num_warps=1)


@triton.jit(do_not_specialize=["width"])
def _step(
    weights_ptr: tl.tensor,
    mean_ptr: tl.tensor,
    square_ptr: tl.tensor,
    steps_ptr: tl.tensor,
    rows_ptr: tl.tensor,
    gradient_ptr: tl.tensor,
    width: tl.tensor,
    rate: tl.tensor,
    pull: tl.tensor,
    MEAN_DECAY: tl.constexpr,
    SQUARE_DECAY: tl.constexpr,
    LOG_MEAN_DECAY: tl.constexpr,
    LOG_SQUARE_DECAY: tl.constexpr,
    EPSILON: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    slot = tl.program_id(0).to(tl.int64)
    row = tl.load(rows_ptr + slot)
    steps = (tl.atomic_add(steps_ptr + row, 1, sem="relaxed") + 1).to(tl.float32)
    stride = rate / (1 - tl.exp(steps * LOG_MEAN_DECAY))
    unbias = 1 / (1 - tl.exp(steps * LOG_SQUARE_DECAY))
    first_column = slot * 0
    while first_column < width:
        columns = first_column + tl.arange(0, COLUMNS)
        inside = columns < width
        at = row * width + columns
        weights = tl.load(weights_ptr + at, inside, 0.0)
        slope = tl.load(gradient_ptr + slot * width + columns, inside, 0.0) + weights * (pull / steps)
        mean = MEAN_DECAY * tl.load(mean_ptr + at, inside, 0.0) + (1 - MEAN_DECAY) * slope
        square = SQUARE_DECAY * tl.load(square_ptr + at, inside, 0.0) + (1 - SQUARE_DECAY) * slope * slope
        tl.store(mean_ptr + at, mean, inside)
        tl.store(square_ptr + at, square, inside)
        tl.store(weights_ptr + at, weights - stride * mean / (tl.sqrt(square * unbias) + EPSILON), inside)
        first_column += COLUMNS
