"""Inputs for the small problems on which a card tests its kernels. Every device gets the same."""

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import Tensor

from topictorch.kernels.csr import Csr

ROWS, COLUMNS = 5, 90


def sparse(device: torch.device) -> Csr:
    """Counts, in rows from empty to longer than any kernel takes at once."""
    means = np.array([0.5, 0, 9, 0.05, 1])[:, None]
    return Csr.from_scipy(csr_matrix(np.random.default_rng(0).poisson(means, (ROWS, COLUMNS))), device)


def dense(device: torch.device, *shapes: tuple[int, ...]) -> list[Tensor]:
    """Numbers from 0 to 1."""
    random = np.random.default_rng(0)
    return [torch.from_numpy(random.random(shape, np.float32)).to(device) for shape in shapes]
