"""Sparse x dense in plain torch. Unlike torch.sparse's, these sums repeat bit for bit on CUDA too."""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from topictorch.kernels import examples
from topictorch.kernels.csr import Csr
from topictorch.kernels.self_test import Launch


def launch(sparse: Csr, dense: Tensor, product: Tensor) -> None:
    words, starts = sparse.indices.long(), sparse.indptr[:-1]
    product.copy_(embedding_bag(words, dense, starts, mode="sum", per_sample_weights=sparse.values))


def example(launch: Launch, width: int, device: torch.device) -> list[Tensor]:
    dense, product = examples.dense(device, (examples.COLUMNS, width), (examples.ROWS, width))
    launch(examples.sparse(device), dense, product)
    return [product]
