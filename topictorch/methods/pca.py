"""Principal component analysis: LSA of the matrix less its column means, which is never formed."""

from typing import Any

import torch
from torch import Tensor

from topictorch.kernels import Csr
from topictorch.methods.core import descriptions
from topictorch.methods.core.data import Documents
from topictorch.methods.core.heldout import HeldOutMeasure
from topictorch.methods.linear.gaussian import Gaussian, principal_loadings, require_variation
from topictorch.methods.lsa import SpectralModel


class PCA(SpectralModel):
    """Topics are the principal axes, and scores are the centred documents' projections on them."""

    name = "pca"
    description = descriptions.pca
    learned = ("components", "spectrum", "total_squares", "idf", "mean", "n_documents")
    heldout_measure = HeldOutMeasure("probabilistic PCA log-likelihood", higher_is_better=True)
    centred = True
    mean: Tensor
    n_documents: Tensor

    def max_k(self, n_documents: int, n_words: int) -> int:
        return min(max(n_documents - 1, 1), n_words)

    def start(self, docs: Documents, random: torch.Generator) -> None:
        super().start(docs, random)
        require_variation(self.work.matrix)
        self.total_squares.fill_(self.work.matrix.centred_squares)
        self.mean, self.n_documents = self.work.centre, torch.tensor(len(docs), device=self.device)

    def infer(self, counts: Csr) -> Tensor:
        offset = self.derived(lambda: self.mean @ self.components)
        return self._weighted(counts).times(self.components).sub_(offset)

    def heldout_score(self, corpus: Any, seed: int) -> float:
        """The mean log-likelihood of a document under probabilistic PCA. Nothing in it is random."""
        matrix = self._heldout_matrix(corpus)
        loadings, noise = principal_loadings(
            self.components, self.spectrum, float(self.total_squares), int(self.n_documents)
        )
        return Gaussian(loadings, noise.expand(len(loadings))).log_likelihood(matrix, self.mean)
