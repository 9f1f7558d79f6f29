"""Principal component analysis: LSA of the matrix less its column means, which is never formed."""

from typing import Any

import torch
from torch import Tensor

from topictorch.kernels import Csr
from topictorch.methods.core.data import Documents
from topictorch.methods.core.model import HeldOutMeasure
from topictorch.methods.linear.gaussian import Gaussian, principal_loadings, require_variation
from topictorch.methods.linear.svd import SVD_REFERENCE
from topictorch.methods.lsa import SpectralModel


class PCA(SpectralModel):
    """Topics are the principal axes, and scores are the centred documents' projections on them."""

    name = "pca"
    learned = ("components", "spectrum", "total_squares", "idf", "mean", "n_documents")
    heldout_measure = HeldOutMeasure("probabilistic PCA log-likelihood", higher_is_better=True)
    centred = True
    references = (
        "Hotelling, H. (1933). Analysis of a complex of statistical variables into principal components. "
        "Journal of Educational Psychology, 24(6), 417-441.",
        SVD_REFERENCE,
        "Tipping, M. E., & Bishop, C. M. (1999). Probabilistic principal component analysis. Journal of the "
        "Royal Statistical Society: Series B, 61(3), 611-622.",
    )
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
        offset = self._from_learned(lambda: self.mean @ self.components)
        return self._weighted(counts).times(self.components).sub_(offset)

    def heldout_score(self, corpus: Any, seed: int) -> float:
        """The mean log-likelihood of a document under probabilistic PCA. Nothing in it is random."""
        matrix = self._heldout_matrix(corpus)
        loadings, noise = principal_loadings(
            self.components, self.spectrum, float(self.total_squares), int(self.n_documents)
        )
        return Gaussian(loadings, noise.expand(len(loadings))).log_likelihood(matrix, self.mean)

    def describe(self) -> str:
        return (
            f"Principal component analysis (Hotelling, 1933) with {self.k} components was applied to "
            f"{self._describe_matrix()}, with each word centred but not standardised. {self._describe_svd()} "
            "Document scores are projections on the unrotated components; they are signed, and are not "
            "proportions. Likelihoods are those of probabilistic PCA (Tipping & Bishop, 1999)."
        )
