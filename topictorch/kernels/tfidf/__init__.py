"""tf-idf weights."""

import torch
from torch import Tensor

from topictorch.kernels.backend import run
from topictorch.kernels.csr import Csr


def inverse_document_frequency(document_frequency: Tensor, n_documents: int) -> Tensor:
    """log(N / df) in float32: 0 for a word that is in every document, and for one that is in none."""
    idf = (n_documents / document_frequency.double()).log()
    return idf.where(document_frequency > 0, 0.0).float()


def tfidf(counts: Csr, idf: Tensor, unit_rows: bool = True) -> Csr:
    """count x idf, stored where `counts` is. `unit_rows` scales each row that has any weight to length 1."""
    if idf.shape != (counts.n_columns,):  # the kernel indexes without bounds checks
        raise ValueError(f"Expected the idf of {counts.n_columns} words, got {tuple(idf.shape)}.")
    idf = idf.to(counts.values.device, torch.float32).contiguous()
    return counts.with_values(run("tfidf", counts.device, counts, idf, unit_rows))
