"""The weighted document-word matrix that the linear methods factorise."""

from functools import cached_property

import torch
from torch import Tensor

from topictorch.kernels import Csr, spmm
from topictorch.kernels.tfidf import inverse_document_frequency, tfidf
from topictorch.kernels.transpose import Transpose
from topictorch.methods.core.data import Documents

_PIECE = 1 << 16


class Matrix:
    """X, N documents x V words, by rows and by columns."""

    def __init__(self, by_document: Csr, idf: Tensor | None = None) -> None:
        self.by_document, self.by_word = by_document, Transpose(by_document)
        self.idf = idf
        self.n_documents, self.n_words = len(by_document), by_document.n_columns
        self.device = by_document.device

    @classmethod
    def weighted(cls, counts: Csr, idf: Tensor | None, unit_rows: bool = True) -> "Matrix":
        """tf-idf by the given `idf`, or the counts themselves if that is None."""
        return cls(counts) if idf is None else cls(tfidf(counts, idf, unit_rows), idf)

    @classmethod
    def of(cls, docs: Documents, weighting: str = "tfidf", unit_rows: bool = True) -> "Matrix":
        """The "tfidf" or "count" matrix of `docs`, made once for all the fits to them."""

        def make() -> Matrix:
            if weighting == "count":
                return cls(docs.counts)
            frequency = docs.counts.indices.bincount(minlength=docs.n_words).to(docs.device)
            return cls.weighted(docs.counts, inverse_document_frequency(frequency, len(docs)), unit_rows)

        return docs.shared(("matrix", weighting, unit_rows or weighting == "count"), make)

    def times(self, words: Tensor, centre: Tensor | None = None) -> Tensor:
        """(X - centre) @ words: (V, K) to (N, K). The centred matrix would be dense, and is never formed."""
        product = spmm(self.by_document, words)
        return product if centre is None else product.sub_(centre @ words)

    def transposed_times(self, documents: Tensor, centre: Tensor | None = None) -> Tensor:
        """(X - centre)' @ documents: (N, K) to (V, K)."""
        product = self.by_word.times(documents)
        return product if centre is None else product.addr_(centre, documents.sum(0), alpha=-1)

    @cached_property
    def _moments(self) -> Tensor:
        return self.by_word.moments()

    @cached_property
    def mean(self) -> Tensor:
        """Of each word, (V,) in float64."""
        return self._moments[0] / self.n_documents

    @cached_property
    def variance(self) -> Tensor:
        """Of each word, with divisor N, (V,) in float64."""
        return (self._moments[1] / self.n_documents - self.mean.square()).clamp_(min=0)

    @cached_property
    def squared_norm(self) -> float:
        return float(self._moments[1].sum())

    @cached_property
    def centred_squares(self) -> float:
        """The sum of squares about the column means."""
        return float(self.variance.sum()) * self.n_documents

    @property
    def varies(self) -> bool:
        """Whether the rows differ by more than rounding."""
        return self.centred_squares > 1e-6 * self.squared_norm


def gram(left: Tensor, right: Tensor | None = None) -> Tensor:
    """left' @ right (or left' @ left) in float64. Long sums go piece by piece, at float32's speed."""
    right = left if right is None else right
    if len(left) <= _PIECE:
        return (left.T @ right).double()
    pieces = zip(left.split(_PIECE), right.split(_PIECE), strict=True)
    return torch.stack([a.T @ b for a, b in pieces]).sum(0, dtype=torch.float64)
