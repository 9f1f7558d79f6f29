"""A batch as NVDM's step reads it: numbered by the words that it holds, and with a sample of the others."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from topictorch.kernels import Csr
from topictorch.kernels.transfer import send


def padded(n_words: int) -> int:
    """The softmax's width. Rows of whole cache lines multiply up to twice as fast, and suit tensor cores."""
    return -(-n_words // 16) * 16


@dataclass(frozen=True)
class Batch:
    words: Tensor  # int64, rising: those that the documents hold
    absent_before: Tensor  # for each of those, how many earlier words they lack
    inputs: Csr  # what the encoder reads, (documents, V)
    inputs_by_word: Csr  # (words, documents)
    lengths: Tensor  # (documents, 1)
    features: Tensor  # (documents, 2): what the encoder's intercepts multiply
    weights: Tensor  # (documents, 1), in the loss
    shares: Tensor  # each entry's count over its document's length
    cells: Tensor  # each entry's place in a flat documents x padded(words + n_others) matrix
    n_others: int  # how many words from outside the batch the softmax takes

    @classmethod
    def of(cls, counts: Csr, inputs: Csr, features: Tensor, weights: Tensor, others: int | None) -> Self:
        """From tensors on the host. `others` of None takes every word."""
        present = np.zeros(counts.n_columns, bool)
        present[counts.indices.numpy()] = True
        words = torch.from_numpy(np.flatnonzero(present))
        columns = torch.from_numpy((present.cumsum(dtype=np.int32) - 1)[counts.indices.numpy()])
        by_word = replace(inputs, indices=columns, n_columns=len(words)).transposed()
        n_others = min(len(present) - len(words), others or len(present))
        rows, lengths = counts.entry_rows(), counts.row_sums().float()[:, None]
        shares, cells = counts.values / lengths[rows, 0], rows * padded(len(words) + n_others) + columns
        absent_before = words - torch.arange(len(words))
        return cls(words, absent_before, inputs, by_word, lengths, features, weights, shares, cells, n_others)

    def to(self, device: torch.device) -> Self:
        if self.words.device == device:
            return self
        return type(self)(*(_moved(getattr(self, field.name), device) for field in fields(self)))

    def softmax_words(self, n_words: int, random: torch.Generator) -> tuple[Tensor, float]:
        """The batch's words, then an even sample of the rest, and the log of how many each stands for."""
        n_absent, device = n_words - len(self.words), self.words.device
        if not n_absent:
            return self.words, 0.0
        first = int(torch.randint(n_absent, (), generator=random))
        marks = torch.arange(first, first + self.n_others * n_absent, n_absent, device=device)
        ranks = marks // self.n_others
        others = ranks + torch.searchsorted(self.absent_before, ranks, right=True)
        return torch.cat([self.words, others]), math.log(n_absent / self.n_others)


def _moved(part: Any, device: torch.device) -> Any:
    if isinstance(part, Csr):
        indptr, indices, values = (send(t, device) for t in (part.indptr, part.indices, part.values))
        return Csr(indptr, indices, values, part.n_columns, device)
    return send(part, device) if isinstance(part, Tensor) else part
