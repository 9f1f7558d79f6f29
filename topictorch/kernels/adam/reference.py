"""Adam on chosen rows, in plain torch."""

import torch
from torch import Tensor

from topictorch.kernels import examples
from topictorch.kernels.adam import EPSILON, MEAN_DECAY, SQUARE_DECAY, Trained
from topictorch.kernels.self_test import Launch


def launch(trained: Trained, rows: Tensor, gradient: Tensor, rate: float, pull: float) -> None:
    trained.steps[rows] += 1
    steps = trained.steps[rows, None]
    gradient = gradient + trained.weights[rows] * (pull / steps)
    trained.mean[rows] = mean = trained.mean[rows].lerp(gradient, 1 - MEAN_DECAY)
    trained.square[rows] = square = trained.square[rows].lerp(gradient.square(), 1 - SQUARE_DECAY)
    spread = (square / (1 - SQUARE_DECAY**steps)).sqrt() + EPSILON
    trained.weights[rows] -= rate * mean / (1 - MEAN_DECAY**steps) / spread


def example(launch: Launch, width: int, device: torch.device) -> list[Tensor]:
    weights, gradient = examples.dense(device, (examples.ROWS, width), (3, width))
    trained = Trained.of(weights)
    for first in (0, 2):
        launch(trained, torch.arange(first, first + 3, device=device), gradient + first, 0.1, 0.5)
    return [trained.weights, trained.mean, trained.square]
