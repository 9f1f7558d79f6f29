"""A batch as NVDM's step reads it: numbered by the words that it holds, and with a sample of the others."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from topictorch.kernels import Csr
from topictorch.kernels.bundle import Bundle
from topictorch.kernels.graphs import steady_size

NEVER = -1e30  # the bias of the words that pad the softmax


def softmax_width(n_words: int) -> int:
    """Rows of whole cache lines multiply up to twice as fast, and suit tensor cores."""
    return -(-n_words // 16) * 16


@dataclass(frozen=True)
class Batch:
    """`documents` holds, with zeros where a GPU's sizes are padded:

    inputs_*     what the encoder reads, as the three tensors of a Csr (documents, V)
    by_word_*    its transpose (words, documents)
    lengths      (documents, 1)
    features     (documents, 2): what the encoder's intercepts multiply
    weights      (documents, 1), in the loss
    shares       each entry's count over its document's length
    cells        each entry's place in a flat documents x `width` matrix
    """

    documents: Bundle
    n_documents: int
    words: np.ndarray  # rising: those that the documents hold
    absent_before: np.ndarray  # for each of those, how many earlier words they lack
    n_others: int  # how many words from outside the batch the softmax takes
    width: int  # of the softmax

    @classmethod
    def of(
        cls,
        counts: Csr,
        inputs: Csr,
        features: Tensor,
        weights: Tensor,
        others: int | None,
        device: torch.device,
    ) -> Self:
        """From tensors on the host, for steps on `device`. `others` of None takes every word."""
        present = np.zeros(counts.n_columns, bool)
        present[counts.indices.numpy()] = True
        words = np.flatnonzero(present)
        columns = torch.from_numpy((present.cumsum(dtype=np.int32) - 1)[counts.indices.numpy()])
        by_word = replace(inputs, indices=columns, n_columns=steady_size(len(words), device)).transposed()
        n_others = min(len(present) - len(words), others or len(present))
        width = softmax_width(steady_size(len(words) + n_others, device))
        rows, lengths = counts.entry_rows(), counts.row_sums().float()[:, None]

        by_entry = {"shares": counts.values / lengths[rows, 0], "cells": rows * width + columns}
        tensors = {"lengths": lengths, "features": features, "weights": weights}
        for name, matrix in (("inputs", inputs), ("by_word", by_word)):
            tensors[f"{name}_indptr"] = matrix.indptr
            by_entry |= {f"{name}_indices": matrix.indices, f"{name}_values": matrix.values}
        if spare := steady_size(counts.nnz, device) - counts.nnz:
            by_entry = {name: pad(tensor, (0, spare)) for name, tensor in by_entry.items()}
            by_entry["cells"][-spare:] = torch.arange(spare)  # in one cell, their zeros would queue
        documents = Bundle.of(**tensors, **by_entry)
        return cls(documents, len(counts), words, words - np.arange(len(words)), n_others, width)

    def to(self, device: torch.device) -> Self:
        return replace(self, documents=self.documents.to(device))

    @property
    def n_softmax_words(self) -> int:
        return len(self.words) + self.n_others

    def softmax_words(self, n_words: int, random: torch.Generator) -> tuple[Tensor, Tensor]:
        """The batch's words, an even sample of the rest, and padding; and the log of what each stands for."""
        words, log_weights = np.zeros(self.width, np.int64), np.full(self.width, NEVER, np.float32)
        own, others = slice(len(self.words)), slice(len(self.words), self.n_softmax_words)
        words[own], log_weights[own] = self.words, 0
        if n_absent := n_words - len(self.words):
            first = int(torch.randint(n_absent, (), generator=random))
            ranks = (first + np.arange(self.n_others) * n_absent) // self.n_others
            words[others] = ranks + self.absent_before.searchsorted(ranks, "right")
            log_weights[others] = math.log(n_absent / self.n_others)
        return torch.from_numpy(words), torch.from_numpy(log_weights)


def matrix_in(documents: Bundle, name: str, n_columns: int) -> Csr:
    """A batch's "inputs" or "by_word"."""
    indptr, indices, values = (documents[f"{name}_{part}"] for part in ("indptr", "indices", "values"))
    return Csr(indptr, indices, values, n_columns, values.device)
