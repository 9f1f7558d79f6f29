"""Sparse x dense on CUDA. torch.sparse is as fast, but its sums do not repeat bit for bit."""

import triton
import triton.language as tl
from torch import Tensor

from topictorch.kernels.csr import Csr

_FEWEST_COLUMNS, _MOST_COLUMNS = 16, 64
_TRANSPOSE_WIDTH = 65_536  # wider than this, rows are words and run long


def launch(sparse: Csr, dense: Tensor, product: Tensor) -> None:
    width = dense.shape[1]
    # Chosen by the matrix's width, not by a block's contents, so a row sums alike in any company.
    entries, warps = (64, 4) if sparse.n_columns > _TRANSPOSE_WIDTH else (16, 1)
    columns = min(max(triton.next_power_of_2(width), _FEWEST_COLUMNS), _MOST_COLUMNS)
    grid = len(sparse), triton.cdiv(width, columns)
    tensors = sparse.indptr, sparse.indices, sparse.values, dense, product
    _multiply[grid](*tensors, width, entries, columns, num_warps=warps)


@triton.jit
def _multiply(
    indptr_ptr: tl.tensor,
    indices_ptr: tl.tensor,
    values_ptr: tl.tensor,
    dense_ptr: tl.tensor,
    product_ptr: tl.tensor,
    width: tl.tensor,
    ENTRIES: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    inside = columns < width
    start, stop = tl.load(indptr_ptr + row), tl.load(indptr_ptr + row + 1)
    total = tl.zeros([ENTRIES, COLUMNS], tl.float32)
    while start < stop:
        entries = start + tl.arange(0, ENTRIES)
        live = entries < stop
        index = tl.load(indices_ptr + entries, live, 0).to(tl.int64)
        tile = tl.load(
            dense_ptr + index[:, None] * width + columns[None, :], live[:, None] & inside[None, :], 0.0
        )
        total += tile * tl.load(values_ptr + entries, live, 0.0)[:, None]
        start += ENTRIES
    tl.store(product_ptr + row * width + columns, tl.sum(total, 0), inside)
