"""The sparse matrix that every kernel reads."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from topictorch.blocks import spans
from topictorch.kernels.devices import send, upload

_CACHED_ENTRIES = 1 << 18


@dataclass(frozen=True)
class Csr:
    """Compressed sparse rows. Row i's entries are at indptr[i]:indptr[i + 1], and indptr[0] is 0.

    A matrix too large for its `device` stays in host memory, and `blocks` brings it over
    `block_entries` at a time. Code that reads the three tensors must do so through `blocks`.
    """

    indptr: Tensor  # int64
    indices: Tensor  # int32
    values: Tensor  # float32
    n_columns: int
    device: torch.device
    block_entries: int | None = None
    derived: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)  # kept for later calls

    @classmethod
    def from_scipy(
        cls, matrix: Any, device: torch.device | str = "cpu", block_entries: int | None = None
    ) -> "Csr":
        device = torch.device(device)
        if block_entries is not None and matrix.nnz <= block_entries:
            block_entries = None
        home = device if block_entries is None else torch.device("cpu")
        indptr, indices = upload(matrix.indptr, np.int64, home), upload(matrix.indices, np.int32, home)
        values = upload(matrix.data, np.float32, home)
        return cls(indptr, indices, values, matrix.shape[1], device, block_entries)

    def to_scipy(self) -> Any:
        """It shares the entries, if they are in host memory."""
        from scipy.sparse import csr_matrix

        values, indices = self.values, self.indices
        if not values.is_cpu:  # in one trip
            indices, values = torch.stack([indices, values.view(torch.int32)]).cpu()
        arrays = values.view(torch.float32).numpy(), indices.numpy(), self.host_indptr
        return csr_matrix(arrays, shape=(len(self), self.n_columns))

    def on_host(self, matrix: Any) -> "Csr":
        """A scipy matrix made from this one. It is streamed alike however small, since such parts add up."""
        return replace(Csr.from_scipy(matrix), device=self.device, block_entries=self.block_entries)

    def __len__(self) -> int:
        return self.indptr.shape[0] - 1

    @property
    def nnz(self) -> int:
        return self.indices.shape[0]

    @cached_property
    def host_indptr(self) -> np.ndarray:
        """Fetched once, since each look at a GPU's waits for all its work."""
        return self.indptr.cpu().numpy()

    def with_values(self, values: Tensor) -> "Csr":
        return replace(self, values=values)

    def rows(self, start: int, stop: int) -> "Csr":
        """A view of consecutive rows."""
        indptr = self.indptr[start : stop + 1]
        entries = slice(*self.host_indptr[start : stop + 1][[0, -1]].tolist())
        return replace(
            self, indptr=indptr - entries.start, indices=self.indices[entries], values=self.values[entries]
        )

    def blocks(self) -> Iterator[tuple[slice, "Csr"]]:
        """Consecutive rows, with their tensors on `device`: the whole matrix at once if it lives there."""
        if self.block_entries is None:
            yield slice(0, len(self)), self
            return
        for start, stop in spans(self.host_indptr, self.block_entries) if len(self) else ():
            part = self.rows(start, stop)
            indptr, indices, values = (t.to(self.device) for t in (part.indptr, part.indices, part.values))
            yield slice(start, stop), Csr(indptr, indices, values, self.n_columns, self.device)

    def host_blocks(self) -> Iterator[tuple[slice, "Csr"]]:
        """Consecutive rows, left where they are; on a CPU, few enough for temporaries to stay in cache."""
        if not self.values.is_cpu:
            return self.blocks()
        entries = _CACHED_ENTRIES if self.nnz > _CACHED_ENTRIES else None
        return Csr(
            self.indptr, self.indices, self.values, self.n_columns, self.values.device, entries
        ).blocks()

    def in_cache(self) -> Iterator[tuple[slice, "Csr"]]:
        """As `blocks`, with their tensors on `device`; for a CPU, as small as `host_blocks`."""
        return self.host_blocks() if self.device.type == "cpu" else self.blocks()

    def even_cuts(self, parts: int) -> np.ndarray:
        """Row numbers that divide the entries evenly among CPU threads."""
        if (cuts := self.derived.get(("cuts", parts))) is None:
            cuts = self.derived["cuts", parts] = self.host_indptr.searchsorted(
                np.arange(parts + 1) * self.nnz // parts
            )
            cuts[-1] = len(self)
        return cuts

    def entry_rows(self) -> Tensor:
        """The row of each entry."""
        return torch.repeat_interleave(self.indptr.diff(), output_size=self.nnz)

    def row_sums(self, power: int = 1) -> Tensor:
        """Of the entries raised to `power`, in float64 on `device`; exact for counts."""
        sums = torch.empty(len(self), dtype=torch.float64, device=self.device)
        for rows, block in self.host_blocks():
            values = block.values.double().pow_(power)
            sums[rows] = segment_sums(values, block.indptr)
        return sums

    def transposed(self) -> "Csr":
        """The transpose, stored in the same place, with each row's entries in rising order."""
        if self.values.is_cpu:
            return self.on_host(self.to_scipy().T.tocsr())  # a counting sort, far quicker than torch's
        return self._transposed_by_sorting()

    def _transposed_by_sorting(self) -> "Csr":
        columns, order = self.indices.sort(stable=True)
        edges = torch.arange(self.n_columns + 1, dtype=columns.dtype, device=columns.device)
        indptr = torch.searchsorted(columns, edges)
        return Csr(indptr, self.entry_rows().int()[order], self.values[order], len(self), self.device)


def segment_sums(values: Tensor, offsets: Tensor) -> Tensor:
    """The sums of the values between neighbouring offsets."""
    return torch.segment_reduce(values, "sum", offsets=offsets, unsafe=True)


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
