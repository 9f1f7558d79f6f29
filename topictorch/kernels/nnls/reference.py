"""Coordinate descent in plain torch."""

import torch
from torch import Tensor

from topictorch.kernels import examples
from topictorch.kernels.self_test import Launch


def launch(
    rows: Tensor, targets: Tensor, coupling: Tensor, inverse: Tensor, sweeps: int, squared_tolerance: float
) -> None:
    live = torch.ones(len(rows), dtype=torch.bool, device=rows.device)
    for _ in range(sweeps):
        before = rows.clone()
        for k in range(rows.shape[1]):
            best = (targets[:, k] * inverse[k] - rows @ coupling[k]).clamp_(min=0)
            rows[:, k] = best.where(live, rows[:, k])
        live &= (rows - before).square().sum(1) > squared_tolerance * rows.square().sum(1)
        if not live.any():
            break


def example(launch: Launch, width: int, device: torch.device) -> list[Tensor]:
    rows, targets, coupling, inverse = examples.dense(
        device, (40, width), (40, width), (width, width), (width,)
    )
    launch(rows, targets, coupling.fill_diagonal_(0) / width, inverse, 2, 0.0)
    return [rows]
