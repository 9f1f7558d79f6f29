"""tf-idf on CPU, in one pass over the entries."""

import numba
import numpy as np
import torch
from numpy import float32, ndarray, uint64
from torch import Tensor

from topictorch.kernels.csr import Csr
from topictorch.kernels.simd import parallel_jit


def launch(counts: Csr, idf: Tensor, unit_rows: bool) -> Tensor:
    weights = np.empty(counts.nnz, float32)  # numpy asks for huge pages, which are far quicker to first touch
    arrays = (tensor.numpy() for tensor in (counts.indptr, counts.indices, counts.values, idf))
    _weigh(*arrays, weights, unit_rows, counts.even_cuts(numba.get_num_threads()))
    return torch.from_numpy(weights)


@parallel_jit
def _weigh(
    indptr: ndarray,
    indices: ndarray,
    counts: ndarray,
    idf: ndarray,
    weights: ndarray,
    unit_rows: bool,
    cuts: ndarray,
) -> None:
    for part in numba.prange(len(cuts) - 1):
        for row in range(cuts[part], cuts[part + 1]):
            start, stop, squares = uint64(indptr[row]), uint64(indptr[row + 1]), 0.0
            for entry in range(start, stop):
                weight = counts[entry] * idf[uint64(indices[entry])]
                weights[entry] = weight
                squares += weight * weight
            if unit_rows and squares > 0:
                scale = float32(1 / np.sqrt(squares))
                for entry in range(start, stop):
                    weights[entry] *= scale
