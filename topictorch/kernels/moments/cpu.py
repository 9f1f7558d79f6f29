"""Each column's sum and sum of squares on CPU, without the transpose."""

import numba
import numpy as np
import torch
from numpy import ndarray, uint64
from torch import Tensor

from topictorch.kernels.csr import Csr
from topictorch.kernels.simd import parallel_jit


def launch(sparse: Csr) -> Tensor:
    parts = max(1, min(numba.get_num_threads(), sparse.nnz // sparse.n_columns))
    totals = np.zeros((parts, sparse.n_columns, 2))
    _add_entries(sparse.indices.numpy(), sparse.values.numpy(), totals)
    return torch.from_numpy(totals.sum(0).T.copy())


@parallel_jit
def _add_entries(indices: ndarray, values: ndarray, totals: ndarray) -> None:
    share = len(indices) // len(totals) + 1
    for part in numba.prange(len(totals)):
        own, first = totals[part], np.int64(part) * share
        for entry in range(uint64(first), min(uint64(first + share), uint64(len(indices)))):
            column, value = uint64(indices[entry]), np.float64(values[entry])
            own[column, 0] += value
            own[column, 1] += value * value
