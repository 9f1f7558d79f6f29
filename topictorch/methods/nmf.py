"""Non-negative matrix factorisation, under squared error or Kullback-Leibler divergence."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor

from topictorch.errors import explaining_memory
from topictorch.kernels import Csr
from topictorch.kernels.fold_in import padded
from topictorch.methods.core.data import Documents
from topictorch.methods.core.memory import Need, Size
from topictorch.methods.core.model import IN_PARTS, HeldOutMeasure
from topictorch.methods.descent import SMALL_LOSS, STEPS, STEPS_AFTER_SAMPLE, Descent
from topictorch.methods.divergence import (
    START_STEPS,
    Divergence,
    frobenius_start,
    sum_x_log_x,
    to_one,
    topic_masses,
)
from topictorch.methods.frobenius import Frobenius, nndsvd
from topictorch.methods.linear.matrix import Matrix, gram
from topictorch.methods.linear.model import (
    LinearModel,
    StoppingOptions,
    WeightedOptions,
    is_large,
    require_tolerance,
)
from topictorch.methods.linear.reconstruction import (
    RECONSTRUCTION_LOSS,
    entries_loss,
    non_negative_least_squares,
    reconstruction_loss,
)
from topictorch.methods.linear.svd import lanczos_bytes
from topictorch.metrics import mixture_log_likelihood
from topictorch.settings import require_choice

LEE_AND_SEUNG = (
    "Lee, D. D., & Seung, H. S. (2001). Algorithms for non-negative matrix factorization. Advances in Neural "
    "Information Processing Systems, 13."
)
NNDSVD = (
    "Boutsidis, C., & Gallopoulos, E. (2008). SVD based initialization: A head start for nonnegative matrix "
    "factorization. Pattern Recognition, 41(4), 1350-1362."
)
_HALS = (
    "Cichocki, A., & Phan, A.-H. (2009). Fast local algorithms for large scale nonnegative matrix and tensor "
    "factorizations. IEICE Transactions on Fundamentals of Electronics, Communications and Computer "
    "Sciences, E92-A(3), 708-721.",
    "Ang, A. M. S., & Gillis, N. (2019). Accelerating nonnegative matrix factorization algorithms using "
    "extrapolation. Neural Computation, 31(2), 417-439.",
)


@dataclass(frozen=True)
class NonNegativeOptions(StoppingOptions):
    accelerate: bool


OptionsT = TypeVar("OptionsT", bound=NonNegativeOptions)


class NonNegativeModel(LinearModel[OptionsT]):
    """X ~ scores @ topic_word, where each topic sums to 1. `self.work` is a Frobenius or a Divergence."""

    learned = ("components", "idf")

    @property
    @abstractmethod
    def divergent(self) -> bool:
        """Whether the loss is Kullback-Leibler divergence."""

    def memory_needed(self, size: Size) -> Need:
        if self.divergent:
            # A transpose, and the tf-idf weights that guide the start unless that is on a sample.
            guided = not self.unit_rows or self.weighting == "count"
            guided &= not (self.options.accelerate and is_large(size))
            return self._need(size, 3 * size.by_document + 6 * size.by_word, 8 + 4 * guided)
        return self._need(size, max(lanczos_bytes(size), 2 * size.by_document + 5 * size.by_word))

    def start(self, docs: Documents, random: torch.Generator) -> None:
        self.work = self._started(docs, self._fitted_matrix(docs), random)

    def _started(self, docs: Documents, matrix: Matrix, random: torch.Generator) -> Descent:
        accelerate = self.options.accelerate
        if accelerate and (sample := self._sample(docs, random)):
            words = self._settled(self._started(*sample, random)).words
            del sample
            solver = (Divergence if self.divergent else Frobenius).from_words(matrix, words)
            solver.steps = STEPS_AFTER_SAMPLE
            return solver
        if not self.divergent:
            return Frobenius(matrix, *nndsvd(matrix, self.k, random), accelerate)
        tfidf = Matrix.of(docs)
        start = frobenius_start(matrix, tfidf if tfidf.squared_norm > 0 else matrix, self.k, random)
        return Divergence(matrix, *start, accelerate)

    def finish(self, docs: Documents) -> None:
        mass = self.work.documents.sum(0) * self.work.words.sum(0)
        order = mass.argsort(descending=True, stable=True)
        self.components = to_one(self.work.words * (mass > 0), 0)[:, order].contiguous()
        self.summary["loss"] = max(self.history[-1]["loss"], 0.0)
        self._report_empty_topics()

    def _topic_masses(self, rows: Csr) -> Tensor:
        return topic_masses(rows, self._from_learned(lambda: padded(self.components, 0)), self.k)

    def _describe_divergence(self) -> str:
        extrapolation = ", each extrapolated along its last change" if self.options.accelerate else ""
        return (
            f"The two factors took turns at multiplicative updates (Lee & Seung, 2001){extrapolation}. They "
            f"started from {START_STEPS} steps of least-squares NMF of the tf-idf matrix, itself started by "
            f"NNDSVDa (Boutsidis & Gallopoulos, 2008), mixed equally with noise (seed {self.seed})."
        )

    def _describe_stop(self) -> str:
        steps = STEPS_AFTER_SAMPLE if "samples" in self.summary else STEPS
        tolerance, small = self.tolerance * steps / STEPS, self.summary["loss"] < SMALL_LOSS
        limit = f"{tolerance * SMALL_LOSS:g}" if small else f"{tolerance:g} of itself"
        return self._describe_ending(f"{steps} steps changed the loss by under {limit}", steps)


@dataclass(frozen=True)
class NMFOptions(WeightedOptions, NonNegativeOptions):
    loss: str
    kl_tolerance: float

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("method.loss", self.loss, ("frobenius", "kl"))
        require_tolerance("method.kl_tolerance", self.kl_tolerance)


class NMF(NonNegativeModel[NMFOptions]):
    """Scores are non-negative weights: how much of a document's tf-idf each topic accounts for."""

    name = "nmf"
    Options = NMFOptions
    scores = "weights"
    heldout_measure = RECONSTRUCTION_LOSS
    references: tuple[str, ...] = (LEE_AND_SEUNG, NNDSVD)

    def __init__(self, k: int | None = None, seed: int | None = None, **options: Any) -> None:
        super().__init__(k, seed, **options)
        if self.divergent:
            self.heldout_measure = HeldOutMeasure("KL reconstruction loss")
        elif self.options.accelerate:
            self.references += _HALS

    @property
    def divergent(self) -> bool:
        return self.options.loss == "kl"

    @property
    def tolerance(self) -> float:
        return self.options.kl_tolerance if self.divergent else self.options.tolerance

    def infer(self, counts: Csr) -> Tensor:
        matrix = self._weighted(counts)
        if self.divergent:
            return self._topic_masses(matrix.by_document)
        topic_gram = self._from_learned(lambda: gram(self.components))
        return non_negative_least_squares(matrix.times(self.components), topic_gram)

    def heldout_score(self, corpus: Any, seed: int) -> float:
        """The share of the documents' sum of squares that the topics miss, or KL per unit of weight."""
        matrix = self._heldout_matrix(corpus)
        if not self.divergent:
            return reconstruction_loss(matrix, self.components, non_negative_least_squares)
        rows, lengths = matrix.by_document, matrix.by_document.row_sums()
        shares = to_one(self._topic_masses(rows), 1)
        x_log_fit = mixture_log_likelihood(rows, shares, self.components.T) + lengths.xlogy(lengths)
        return float((sum_x_log_x(rows) - x_log_fit.sum()) / lengths.sum())

    @explaining_memory(IN_PARTS)
    def heldout_entries(self, corpus: Any, seed: int = 0) -> float:
        """Relative squared error of a random half of the words, predicted from the other; lower is better."""
        return entries_loss(self._heldout_matrix(corpus), self.components, non_negative_least_squares, seed)

    def describe(self) -> str:
        matrix, loss = self._describe_matrix(), "squared error (the Frobenius norm)"
        start = (
            f"from the NNDSVDa start (Boutsidis & Gallopoulos, 2008) of a randomised SVD (seed {self.seed})."
        )
        if self.divergent:
            loss, algorithm = "Kullback-Leibler divergence", self._describe_divergence()
        elif self.options.accelerate:
            algorithm = (
                "In place of Lee and Seung's multiplicative updates it used hierarchical alternating least "
                "squares (Cichocki & Phan, 2009), with the topics extrapolated between steps (after Ang & "
                f"Gillis, 2019), {start}"
            )
        else:
            algorithm = f"It used Lee and Seung's multiplicative updates, {start}"
        return (
            f"Non-negative matrix factorisation (Lee & Seung, 2001) with {self.k} topics was applied to "
            f"{matrix}, minimising {loss}. {algorithm} {self._describe_stop()} Each topic was scaled to sum "
            "to 1, and document scores were refitted to the final topics; they are weights, not proportions."
        )
