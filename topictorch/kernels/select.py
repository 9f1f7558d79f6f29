"""Parts of a sparse matrix, made where the matrix is stored."""

from dataclasses import replace

import torch
from torch import Tensor

from topictorch.kernels.csr import Csr
from topictorch.kernels.transfer import send

_CACHED_CELLS = 1 << 20
_GPU_CELLS = 1 << 26


def take_rows(sparse: Csr, rows: Tensor) -> Csr:
    """A copy of the given rows, in the given order."""
    if not sparse.values.is_cpu:
        return _take_by_gathering(sparse, send(rows, sparse.values.device))
    return sparse.on_host(sparse.to_scipy()[rows.cpu().numpy()])  # several times quicker than a gather


def _take_by_gathering(sparse: Csr, rows: Tensor) -> Csr:
    starts = sparse.indptr[rows]
    lengths = sparse.indptr[rows + 1] - starts
    indptr = torch.nn.functional.pad(lengths.cumsum(0), (1, 0))
    entries = (starts - indptr[:-1]).repeat_interleave(lengths, output_size=int(indptr[-1]))
    entries += torch.arange(len(entries), device=entries.device)
    return replace(sparse, indptr=indptr, indices=sparse.indices[entries], values=sparse.values[entries])


def take_columns(sparse: Csr, columns: Tensor) -> Csr:
    """A copy of the given columns, whose numbers rise."""
    keep = torch.zeros(sparse.n_columns, dtype=torch.bool, device=sparse.indices.device)
    keep.index_fill_(0, columns.to(keep.device), True)
    entries = keep.index_select(0, sparse.indices).nonzero().squeeze(1)
    renumbered = keep.cumsum(0, dtype=torch.int32) - 1
    return replace(
        sparse,
        indptr=torch.searchsorted(entries, sparse.indptr),
        indices=renumbered.index_select(0, sparse.indices.index_select(0, entries)),
        values=sparse.values.index_select(0, entries),
        n_columns=len(columns),
    )


def rows_at_a_time(device: torch.device, width: int) -> int:
    """How many dense rows of `width` a kernel should gather from: on a CPU, what stays in cache."""
    return max(4096, min(16_384, _CACHED_CELLS // width) if device.type == "cpu" else _GPU_CELLS // width)
