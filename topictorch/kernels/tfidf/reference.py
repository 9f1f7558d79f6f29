"""tf-idf in plain torch."""

import torch
from torch import Tensor

from topictorch.kernels.csr import Csr


def launch(counts: Csr, idf: Tensor, unit_rows: bool) -> Tensor:
    weights, done = torch.empty_like(counts.values), 0
    for _, piece in counts.host_blocks():
        part = torch.mul(idf.index_select(0, piece.indices), piece.values, out=weights[done:][: piece.nnz])
        done += piece.nnz
        if unit_rows and piece.nnz:
            lengths = torch.segment_reduce(part.square(), "sum", offsets=piece.indptr, unsafe=True).sqrt_()
            lengths = lengths.where(lengths > 0, 1.0)
            part /= lengths.repeat_interleave(piece.indptr.diff().int(), output_size=piece.nnz)
    return weights
