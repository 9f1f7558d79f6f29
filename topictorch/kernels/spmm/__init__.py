"""Sparse x dense."""

from torch import Tensor

from topictorch.kernels.backend import run
from topictorch.kernels.csr import Csr


def spmm(sparse: Csr, dense: Tensor) -> Tensor:
    """sparse @ dense in float32. Each row is summed in a fixed order, so the bytes repeat."""
    dense = checked(dense, sparse.n_columns)
    product = dense.new_empty(len(sparse), dense.shape[1])
    if product.numel():
        for rows, block in sparse.blocks():
            run("spmm", dense.device, block, dense, product[rows], width=dense.shape[1])
    return product


def checked(dense: Tensor, rows: int) -> Tensor:
    """As the kernels read it: contiguous float32. They index without bounds checks."""
    if len(dense) != rows:
        raise ValueError(f"Expected a dense matrix of {rows} rows, got {len(dense)}.")
    return dense.detach().float().contiguous()
