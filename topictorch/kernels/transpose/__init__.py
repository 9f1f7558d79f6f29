"""Sums down the columns of a sparse matrix."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, reduce
from itertools import pairwise, starmap

import numpy as np
import torch
from torch import Tensor

from topictorch.kernels.backend import backend_for, run
from topictorch.kernels.csr import Csr
from topictorch.kernels.segments import segments_of
from topictorch.kernels.spmm import checked, spmm

# A slab is large enough that adding up the slabs' products costs little.
_ENTRIES_A_COLUMN, _FEWEST_ENTRIES = 64, 500_000


class Transpose:
    """The transpose of `sparse`.

    numba adds each row into a thread's own totals, which is as quick as reading a stored transpose.
    torch and Triton have no such sum that repeats, so they store the transpose and use `spmm`.
    """

    def __init__(self, sparse: Csr) -> None:
        self.sparse = sparse

    def times(self, dense: Tensor) -> Tensor:
        """sparse' @ dense in float32."""
        if backend_for(dense.device) == "numba":
            return run("transpose", dense.device, self.sparse, checked(dense, len(self.sparse)))
        return reduce(Tensor.add_, starmap(_by_segments, self.beside(dense)))

    def moments(self) -> Tensor:
        """Each column's sum and sum of squares, (2, columns) in float64."""
        if backend_for(self.sparse.device) == "numba":
            return run("moments", self.sparse.device, self.sparse)
        return reduce(Tensor.add_, (torch.stack([slab.row_sums(), slab.row_sums(2)]) for slab in self.slabs))

    @cached_property
    def slabs(self) -> list[Csr]:
        """The stored transposes of runs of rows.

        On a CPU, a product with one slab reads few enough dense rows for them to stay in cache,
        which is three times quicker on a large corpus. A GPU takes the matrix as one slab.
        """
        sparse = self.sparse
        slab_entries = max(_ENTRIES_A_COLUMN * sparse.n_columns, _FEWEST_ENTRIES)
        parts = sparse.nnz // slab_entries if sparse.device.type == "cpu" else 1
        if parts <= 1:
            return [sparse.transposed()]
        cuts = np.unique(sparse.even_cuts(parts)).tolist()
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            return list(pool.map(Csr.transposed, list(starmap(sparse.rows, pairwise(cuts)))))

    def beside(self, dense: Tensor) -> Iterator[tuple[Csr, Tensor]]:
        """Each slab with its rows of `dense`."""
        return zip(self.slabs, dense.split([slab.n_columns for slab in self.slabs]), strict=True)


def _by_segments(slab: Csr, dense: Tensor) -> Tensor:
    products = [
        spmm(cut.joins, spmm(cut.parts, dense)) if (cut := segments_of(block)) else spmm(block, dense)
        for _, block in slab.blocks()
    ]
    return torch.cat(products) if len(products) > 1 else products[0]
