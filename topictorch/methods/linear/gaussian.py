"""The Gaussian of probabilistic PCA and factor analysis: covariance loadings @ loadings' + diag(noise)."""

import math

import torch
from torch import Tensor

from topictorch.errors import InputError
from topictorch.methods.linear.matrix import Matrix, gram


class Gaussian:
    """Its V x V covariance is inverted by Woodbury's identity, through a K x K matrix."""

    def __init__(self, loadings: Tensor, noise: Tensor) -> None:
        self.noise = noise.double()  # psi
        self.weights = loadings / noise.float()[:, None]  # G
        precision = gram(loadings, self.weights)  # M, of the factors given a document
        precision.diagonal().add_(1)
        root = torch.linalg.cholesky_ex(precision).L  # the _ex forms do not wait for a GPU
        self.log_determinant = self.noise.log().sum() + 2 * root.diagonal().log().sum()
        root_inverse = lower_inverse(root)
        self.posterior_covariance = root_inverse.T @ root_inverse

    def score_weights(self) -> Tensor:
        """(V, K), which takes a centred document to the factors that it is expected to have."""
        return self.weights @ self.posterior_covariance.float()

    def log_likelihood(self, matrix: Matrix, mean: Tensor) -> float:
        """Averaged over the documents."""
        deviation = matrix.variance + (matrix.mean - mean).square()
        moment = gram(matrix.times(self.weights, mean)) / matrix.n_documents
        return float(self.log_likelihood_of(deviation, moment))

    def log_likelihood_of(self, deviation: Tensor, moment: Tensor) -> Tensor:
        """The same, from the mean squares (V,) of x - mean and second moment (K, K) of (x - mean) @ G."""
        distance = (deviation / self.noise).sum() - (self.posterior_covariance * moment).sum()
        return -(len(self.noise) * math.log(2 * math.pi) + self.log_determinant + distance) / 2


def lower_inverse(lower: Tensor) -> Tensor:
    identity = torch.eye(len(lower), dtype=lower.dtype, device=lower.device)
    return torch.linalg.solve_triangular(lower, identity, upper=False)


def principal_loadings(
    components: Tensor, spectrum: Tensor, total_squares: float, n_documents: int
) -> tuple[Tensor, Tensor]:
    """Probabilistic PCA's loadings (V, K) and noise (Tipping and Bishop 1999), from a centred SVD."""
    n_words, k = components.shape
    variances, total = spectrum.double().square() / (n_documents - 1), total_squares / (n_documents - 1)
    noise = (total - variances.sum()) / max(min(n_documents, n_words) - k, 1)
    noise = noise.clamp(min=1e-4 * total / n_words)  # or a perfect fit would have no finite likelihood
    return components * (variances - noise).clamp(min=0).sqrt().float(), noise


def require_variation(matrix: Matrix) -> None:
    if not matrix.varies:
        raise InputError(
            "The documents are all alike, so there is no variation to analyse; "
            "try more varied documents, or method=lsa."
        )
