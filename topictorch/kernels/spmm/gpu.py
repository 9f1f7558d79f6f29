"""Sparse x dense on CUDA. torch.sparse is as fast, but its sums do not repeat bit for bit."""

import triton
import triton.language as tl
from torch import Tensor
from torch.nn.functional import pad

from topictorch.kernels.backend import tile_width
from topictorch.kernels.csr import Csr

_CELLS, _MOST_COLUMNS = 1024, 64  # of a program's tile


def launch(sparse: Csr, dense: Tensor, product: Tensor) -> None:
    width = dense.shape[1]
    if spare := -width % 16:  # rows that begin on 64 bytes are read as whole vectors
        dense = pad(dense, (0, spare))
    columns = min(tile_width(width), _MOST_COLUMNS)
    grid = len(sparse), triton.cdiv(width, columns)
    tensors = sparse.indptr, sparse.indices, sparse.values, dense, product
    _multiply[grid](*tensors, width, dense.shape[1], _CELLS // columns, columns, num_warps=1)


# Blocks are views at any offset, and each alignment would otherwise compile again.
@triton.jit(
    do_not_specialize=["width"],
    do_not_specialize_on_alignment=["indptr_ptr", "indices_ptr", "values_ptr", "product_ptr"],
)
def _multiply(
    indptr_ptr: tl.tensor,
    indices_ptr: tl.tensor,
    values_ptr: tl.tensor,
    dense_ptr: tl.tensor,
    product_ptr: tl.tensor,
    width: tl.tensor,
    stride: tl.tensor,
    ENTRIES: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    inside = columns < stride
    start, stop = tl.load(indptr_ptr + row), tl.load(indptr_ptr + row + 1)
    total = tl.zeros([ENTRIES, COLUMNS], tl.float32)
    while start < stop:
        entries = start + tl.arange(0, ENTRIES)
        live = entries < stop
        index = tl.load(indices_ptr + entries, live, 0).to(tl.int64)
        tile = tl.load(
            dense_ptr + index[:, None] * stride + columns[None, :], live[:, None] & inside[None, :], 0.0
        )
        total += tile * tl.load(values_ptr + entries, live, 0.0)[:, None]
        start += ENTRIES
    tl.store(product_ptr + row * width + columns, tl.sum(total, 0), columns < width)
