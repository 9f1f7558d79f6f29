"""Maximum-likelihood factor analysis by EM on sparse products, with varimax rotation."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from topictorch.kernels import Csr
from topictorch.methods.core import descriptions
from topictorch.methods.core.checkpoints import Resumable
from topictorch.methods.core.data import Documents
from topictorch.methods.core.heldout import HeldOutMeasure
from topictorch.methods.core.memory import Need, Size
from topictorch.methods.core.model import Pass
from topictorch.methods.core.momentum import Momentum
from topictorch.methods.linear.gaussian import Gaussian, lower_inverse, principal_loadings, require_variation
from topictorch.methods.linear.matrix import Matrix, gram
from topictorch.methods.linear.model import LinearModel, WeightedOptions
from topictorch.methods.linear.svd import lanczos_bytes, rough_svd
from topictorch.methods.linear.varimax import varimax

STEPS = 5  # in a pass
_SMALL_GAIN = 0.1  # changes are measured against at least this, or pure noise would never stop
OWN_FLOOR = 0.005  # the least share of a word's own variance that is noise


@dataclass(frozen=True, kw_only=True)
class FactorAnalysisOptions(WeightedOptions):
    noise_floor: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_between(0.0001, 100, "noise_floor")


def least_noise(variance: Tensor, share_of_average: float) -> Tensor:
    """Without it, a word that the factors explain fully, or that a fold lacks, has infinite likelihood."""
    return (OWN_FLOOR * variance).maximum(share_of_average * variance.mean())


class EM(Resumable):
    """EM (Rubin and Thayer 1982), with parameter expansion and extrapolation of the loadings."""

    state_names = ("loadings", "previous", "momentum")

    def __init__(self, matrix: Matrix, loadings: Tensor, noise_floor: float) -> None:
        self.matrix, self.mean = matrix, matrix.mean.float()
        self.floor = least_noise(matrix.variance, noise_floor)
        self.loadings, self.previous = loadings, loadings.clone()
        self.momentum = Momentum(matrix.device)
        noise = matrix.variance.maximum(self.floor)
        # The mean log-likelihood with no factors.
        self.baseline = -float(((2 * torch.pi * noise).log() + matrix.variance / noise).sum()) / 2

    @property
    def noise(self) -> Tensor:
        return (self.matrix.variance - self.loadings.square().sum(1)).maximum(self.floor)

    def take_pass(self, tolerance: float) -> Pass:
        curve = torch.stack([self._step() for _ in range(STEPS)]).tolist()
        gain = max(curve[-1] - self.baseline, _SMALL_GAIN)
        return Pass({"log_likelihood": curve[-1]}, max(curve) - min(curve) <= tolerance * gain)

    def _step(self) -> Tensor:
        """Update the loadings, and return the mean log-likelihood of those that the step started from."""
        matrix = self.matrix
        ahead = self.previous.lerp_(self.loadings, 1 + self.momentum.weight)
        model = Gaussian(ahead, self.noise)
        cross = matrix.transposed_times(matrix.times(model.weights, self.mean)).div_(matrix.n_documents)
        moment, covariance = gram(model.weights, cross), model.posterior_covariance
        factor_moment = covariance + covariance @ moment @ covariance  # E[z z'], averaged over documents
        # EM's loadings are E[x z'] / E[z z']. Expansion then rescales them so that E[z z'] is the identity.
        whitening = lower_inverse(torch.linalg.cholesky_ex(factor_moment).L)
        self.previous, self.loadings = self.loadings, cross @ (covariance @ whitening.T).float()
        log_likelihood = model.log_likelihood_of(matrix.variance, moment)
        self.momentum.record(-log_likelihood)
        return log_likelihood


class FactorAnalysis(LinearModel[FactorAnalysisOptions]):
    """Topics are the rotated loadings, and scores are each document's expected factors."""

    name = "fa"
    description = descriptions.fa
    Options = FactorAnalysisOptions
    learned = ("components", "noise", "mean", "idf")
    scores = "signed"
    heldout_measure = HeldOutMeasure("Gaussian log-likelihood", higher_is_better=True)
    STEPS, OWN_FLOOR = STEPS, OWN_FLOOR  # for the description

    noise: Tensor  # each word's own variance, (V,)
    mean: Tensor

    def max_k(self, n_documents: int, n_words: int) -> int:
        return min(max(n_documents - 1, 1), n_words)

    def memory_needed(self, size: Size) -> Need:
        return self._need(size, max(lanczos_bytes(size), size.by_document + 7 * size.by_word))

    def start(self, docs: Documents, random: torch.Generator) -> None:
        matrix = self._fitted_matrix(docs)
        require_variation(matrix)
        self.work = self._solver(docs, matrix, random)

    def _solver(self, docs: Documents, matrix: Matrix, random: torch.Generator) -> EM:
        if sample := self._sample(docs, random):
            loadings = self._converged(self._solver(*sample, random)).loadings
        else:
            spectrum, components = rough_svd(matrix, self.k, random, centred=True)
            loadings, _ = principal_loadings(components, spectrum, matrix.centred_squares, len(docs))
        return EM(matrix, loadings, self.options.noise_floor)

    def finish(self, docs: Documents) -> None:
        em = self.work
        self.components, self.noise, self.mean = em.loadings @ varimax(em.loadings), em.noise.float(), em.mean
        self.summary["floored_words"] = int((em.noise <= em.floor).sum())

    def infer(self, counts: Csr) -> Tensor:
        def projection() -> tuple[Tensor, Tensor]:
            weights = Gaussian(self.components, self.noise).score_weights()
            return weights, self.mean @ weights

        weights, offset = self.derived(projection)
        return self._weighted(counts).times(weights).sub_(offset)

    def heldout_score(self, corpus: Any, seed: int) -> float:
        """The mean Gaussian log-likelihood of a document. Nothing in it is random."""
        matrix = self._heldout_matrix(corpus)
        return Gaussian(self.components, self.noise).log_likelihood(matrix, self.mean)
