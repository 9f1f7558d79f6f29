"""Non-negative matrix factorisation (Lee and Seung 2001): X ~ documents @ words', the paper's W and H'.

The factors take turns to lower the squared error (`Frobenius`) or the Kullback-Leibler divergence
(`Divergence`). A document's scores are then fitted to the final topics.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, replace
from typing import Any, Self, TypeVar

import torch
from torch import Tensor

from topictorch.corpus import Corpus
from topictorch.errors import explaining_memory
from topictorch.kernels import Csr
from topictorch.kernels.csr import take_rows
from topictorch.kernels.fold_in import count_words, fold_in, padded
from topictorch.kernels.nnls import nnls
from topictorch.methods.core import descriptions
from topictorch.methods.core.checkpoints import Resumable
from topictorch.methods.core.data import Documents
from topictorch.methods.core.heldout import Fold, HeldOutMeasure
from topictorch.methods.core.memory import Need, Size
from topictorch.methods.core.model import IN_PARTS, Pass, TopicModel
from topictorch.methods.core.momentum import Momentum, extrapolate
from topictorch.methods.linear.matrix import Matrix, gram
from topictorch.methods.linear.model import (
    LinearModel,
    StoppingOptions,
    WeightedOptions,
    is_large,
)
from topictorch.methods.linear.reconstruction import (
    RECONSTRUCTION_LOSS,
    entries_loss,
    non_negative_least_squares,
    reconstruction_loss,
)
from topictorch.methods.linear.svd import lanczos_bytes, rough_svd
from topictorch.methods.steering.keywords import Anchors
from topictorch.methods.steering.model import Steered, SteeredOptions
from topictorch.metrics import mixture_log_likelihood
from topictorch.settings import require

STEPS = 10  # in a pass; tolerances are for this many
STEPS_AFTER_SAMPLE = 5  # a large corpus then has little left to gain, and its steps are dear
SMALL_LOSS = 0.1  # gains are measured against at least this, or a perfect fit would never stop
FLOOR = 1e-12  # a multiplicative update could never leave an exact zero
_SWEEPS = 2  # for each sparse product, which costs more than they do
_WELL_FITTED = 0.01  # a document's squared error, as a share of its squared length
START_STEPS = 10
_MOST_MOMENTUM = 0.9
# Higher than FLOOR, so that a share or a probability that was given up early can come back.
_SHARE_FLOOR, _PROBABILITY_FLOOR = 1e-6, 1e-9
_SMOOTHING = 0.1  # of a sample's topics, towards the whole corpus's word frequencies
_FIRST_ROUNDS = 4
_KEYWORD_WEIGHT = 5  # in the squared error, which would otherwise give up a broad theme for a tight cluster
_EVIDENCE_AT_A_TIME = 1 << 24  # entries


class Descent(Resumable, ABC):
    """Lowers a loss of X ~ documents @ words', which are the W and H' of the papers."""

    steps = STEPS
    loss = math.inf  # after the last pass
    anchors: Anchors | None = None  # the keywords, which have weight only in their own topics

    @classmethod
    @abstractmethod
    def from_words(cls, matrix: Matrix, words: Tensor, accelerate: bool = True) -> Self:
        """Go on from topics (V, K), such as those of a sample of the matrix's rows."""

    @abstractmethod
    def run(self, steps: int) -> float:
        """Take `steps` steps, and return the loss."""

    def confined(self, targets: Tensor) -> Tensor:
        """Every update gives no weight where its target (V, K) is zero."""
        return self.anchors.confine(targets) if self.anchors else targets

    def take_pass(self, tolerance: float) -> Pass:
        before, loss = self.loss, self.run(self.steps)
        self.loss = loss
        small = tolerance * self.steps / STEPS * max(loss, SMALL_LOSS)
        return Pass({"loss": loss}, abs(before - loss) <= small)


def nndsvd(matrix: Matrix, k: int, random: torch.Generator) -> tuple[Tensor, Tensor]:
    """The NNDSVDa start (Boutsidis and Gallopoulos 2008), from a rough SVD: (N, K) and (V, K)."""
    values, right = rough_svd(matrix, k, random)
    left = matrix.times(right / values.clamp(min=1e-30))

    def mass(sign: int) -> Tensor:
        return ((sign * left).relu_().square_().sum(0) * (sign * right).relu_().square_().sum(0)).sqrt()

    positive, negative = mass(1), mass(-1)
    signs, length = torch.where(positive >= negative, 1.0, -1.0), (values * positive.maximum(negative)).sqrt()
    mean = matrix.mean.mean().float()
    for factor in (left, right):
        factor.mul_(signs).relu_()
        factor.mul_(length / factor.square().sum(0).sqrt().clamp(min=1e-30))
        torch.where(factor < 1e-6, mean, factor, out=factor)
    return left, right


class Frobenius(Descent):
    """Lowers |X - documents @ words'|^2 in place, one factor at a time.

    Accelerated, each factor takes sweeps of hierarchical alternating least squares (HALS; Cichocki and
    Phan 2009) and the words are extrapolated (after Ang and Gillis 2019). Otherwise each takes one
    multiplicative update (Lee and Seung 2001).
    """

    state_names = ("documents", "words", "previous", "momentum", "loss")

    def __init__(self, matrix: Matrix, documents: Tensor, words: Tensor, accelerate: bool = True) -> None:
        self.matrix, self.documents, self.words, self.accelerate = matrix, documents, words, accelerate
        self.previous = words.clone()
        self.momentum = Momentum(matrix.device)

    @classmethod
    def from_words(cls, matrix: Matrix, words: Tensor, accelerate: bool = True) -> Self:
        # A multiplicative update could not leave zero.
        documents = words.new_full((matrix.n_documents, words.shape[1]), 0.0 if accelerate else 1.0)
        return cls(matrix, documents, words, accelerate)

    def take_pass(self, tolerance: float) -> Pass:
        self._revive()
        return super().take_pass(tolerance)

    def run(self, steps: int) -> float:
        """Take `steps` steps, and return the loss as a share of |X|^2."""
        for _ in range(steps):
            self._step()
        return float(self.momentum.loss)

    def _revive(self) -> None:
        """HALS never leaves an all-zero topic, so restart each from what a badly fitted document lacks."""
        dead = (self.words.amax(0) <= 0).nonzero().flatten()
        if not len(dead):
            return
        squares = self.matrix.by_document.row_sums(power=2)
        surplus = self.documents @ gram(self.words).float() - 2 * self.matrix.times(self.words)
        errors = squares + surplus.mul_(self.documents).sum(1)
        worst = errors.argsort(descending=True, stable=True)[: len(dead)]
        worst = worst[errors[worst] > _WELL_FITTED * squares[worst]]
        rows = torch.from_numpy(take_rows(self.matrix.by_document, worst).to_scipy().toarray())
        lacking = (rows.to(self.words) - self.documents[worst] @ self.words.T).relu_().T
        dead = dead[: len(worst)]
        self.words[:, dead] = self.previous[:, dead] = lacking
        self.documents[:, dead] = 0

    def _step(self) -> None:
        if self.accelerate:
            ahead = self.previous.lerp_(self.words, 1 + self.momentum.weight).relu_()
            self.previous, self.words = self.words, ahead
        self._update(self.documents, self.matrix.times(self.words), gram(self.words))
        targets, document_gram = self.matrix.transposed_times(self.documents), gram(self.documents)
        self._update(self.words, self.confined(targets), document_gram)
        overlap = targets.mul_(self.words).sum(1).sum(dtype=torch.float64)
        loss = 1 + ((document_gram * gram(self.words)).sum() - 2 * overlap) / self.matrix.squared_norm
        self.momentum.record(loss)

    def _update(self, factor: Tensor, targets: Tensor, other_gram: Tensor) -> None:
        if self.accelerate:
            nnls(factor, targets, other_gram, _SWEEPS)
        else:
            factor.mul_(targets / (factor @ other_gram.float()).clamp_(min=1e-30)).clamp_(min=FLOOR)


def frobenius_nmf(matrix: Matrix, k: int, random: torch.Generator, steps: int) -> tuple[Tensor, Tensor]:
    """Factors (N, K) and (V, K) after `steps` steps from NNDSVDa; `k` is at most min(N, V)."""
    solver = Frobenius(matrix, *nndsvd(matrix, k, random))
    solver.run(steps)
    return solver.documents, solver.words


def frobenius_start(matrix: Matrix, guide: Matrix, k: int, random: torch.Generator) -> tuple[Tensor, Tensor]:
    """Deal half of each document and word to the topics as a short Frobenius NMF of `guide` does.

    The other half is spread over all topics, with noise that parts any twins among them.
    """
    documents, words = frobenius_nmf(guide, k, random, START_STEPS)
    documents = to_one(documents.mul_(words.sum(0)), 1).add_(1 / k)
    noise = torch.rand(words.shape, generator=random).to(words.device)
    words = to_one(to_one(words, 0), 1).add_(noise, alpha=2 / k).mul_(matrix.mean.float()[:, None])
    return documents, to_one(words, 0)


class Divergence(Descent):
    """Lowers KL(X, documents @ words') by multiplicative updates (Lee and Seung 2001), which are EM steps.

    The columns of `words` sum to 1, so a row of `documents` holds the document's mass in each topic.
    Accelerated, each factor is carried on by a power of the ratio by which its update changed it.
    """

    state_names = ("_documents", "_words", "_updated_documents", "_updated_words", "_folded", "_run", "loss")

    def __init__(self, matrix: Matrix, documents: Tensor, words: Tensor, accelerate: bool = True) -> None:
        self.matrix, self.accelerate, self.k = matrix, accelerate, words.shape[1]
        self.lengths = matrix.by_document.row_sums().float()[:, None]
        self._least_mass = (_SHARE_FLOOR * self.lengths).clamp_(min=1e-30)  # or no weight would give 0 / 0
        self.total, self.x_log_x = matrix.mean.sum() * matrix.n_documents, sum_x_log_x(matrix.by_document)
        self._documents, self._words = padded(documents * words.sum(0), 0), to_one(padded(words, 0), 0)
        self._in_use = padded(words.new_ones(self.k), 0)
        self._no_prior = torch.zeros_like(self._in_use)
        # The last updates, before extrapolation.
        self._updated_documents: Tensor | None = None
        self._updated_words: Tensor | None = None
        self._folded: Tensor | None = None  # the next update of the documents, if measuring the loss made it
        self._run = 0  # steps since the loss last rose

    @classmethod
    def from_words(cls, matrix: Matrix, words: Tensor, accelerate: bool = True) -> Self:
        words = words.lerp(to_one(matrix.mean.float(), 0)[:, None], _SMOOTHING)
        documents = topic_masses(matrix.by_document, padded(words, 0), words.shape[1], _FIRST_ROUNDS)
        return cls(matrix, documents, words, accelerate)

    @property
    def documents(self) -> Tensor:
        return self._documents[:, : self.k]

    @property
    def words(self) -> Tensor:
        return self._words[:, : self.k]

    def run(self, steps: int) -> float:
        """Take `steps` steps, and return the divergence per unit of X's mass (per token, for counts)."""
        for _ in range(steps):
            self._step()
        x_log_fit = torch.zeros_like(self.total)
        rows = self.matrix.by_document
        if rows.values.is_cpu and rows.block_entries is None and rows.nnz > _EVIDENCE_AT_A_TIME:
            rows = replace(rows, block_entries=_EVIDENCE_AT_A_TIME)
        factors = self._documents, self._words
        self._folded = fold_in(rows, *factors, self._no_prior, "plain", log_evidence=x_log_fit)
        surplus = self.documents.sum(1).sum(dtype=torch.float64) - self.total
        loss = float((self.x_log_x - x_log_fit + surplus) / self.total)
        if loss > self.loss:
            self._run = 0
        return loss

    def _step(self) -> None:
        if not self.accelerate:
            self._documents = self._fold_in().clamp_(min=FLOOR)
            counts = self._count_words()
            self._documents *= counts.sum(0) / self._documents.sum(0)  # H's new row sums move into W
            self._words = to_one(counts, 0).clamp_(min=FLOOR * self._in_use)
            return
        momentum = min(self._run / (self._run + 3), _MOST_MOMENTUM)
        self._run += 1
        updated = self._fold_in().clamp_(min=self._least_mass)
        ahead = extrapolate(updated, self._updated_documents, momentum)
        self._documents, self._updated_documents = scaled_to(self.lengths, ahead, 1), updated
        updated = to_one(self._count_words(), 0).clamp_(min=_PROBABILITY_FLOOR)
        self._words = scaled_to(self._in_use, extrapolate(updated, self._updated_words, momentum), 0)
        self._updated_words = updated

    def _fold_in(self) -> Tensor:
        """The documents' update, which may be written over them."""
        folded, self._folded = self._folded, None
        if folded is not None:
            return folded
        factors = self._documents, self._words
        return fold_in(self.matrix.by_document, *factors, self._no_prior, "plain", out=self._documents)

    def _count_words(self) -> Tensor:
        counts = torch.zeros_like(self._words)
        for slab, documents in self.matrix.by_word.beside(self._documents):
            count_words(slab, documents, self._words, self._no_prior, "plain", add_to=counts)
        return self.confined(counts)


def topic_masses(rows: Csr, words: Tensor, k: int, rounds: int = 200) -> Tensor:
    """Each row's mass in each of `k` fixed topics, whose `words` are `padded`, by EM from even shares."""
    masses = padded(words.new_ones(k), 0).repeat(len(rows), 1)
    no_prior = words.new_zeros(words.shape[1])
    fold_in(rows, masses, words, no_prior, "plain", out=masses, rounds=rounds, tolerance=1e-4)
    return masses[:, :k].contiguous()


def sum_x_log_x(rows: Csr) -> Tensor:
    total = torch.zeros((), dtype=torch.float64, device=rows.device)
    for _, piece in rows.host_blocks():
        total += piece.values.clamp(min=1e-30).log_().mul_(piece.values).sum(dtype=torch.float64)
    return total


def to_one(weights: Tensor, dim: int) -> Tensor:
    """Scale in place to sums of 1 along `dim`; zeros stay zeros."""
    return weights.div_(weights.sum(dim, keepdim=True).clamp_(min=1e-30))


def scaled_to(sums: Tensor, weights: Tensor, dim: int) -> Tensor:
    """Scale positive `weights` in place to `sums` along `dim`."""
    return weights.mul_(sums / weights.sum(dim, keepdim=True))


@dataclass(frozen=True, kw_only=True)
class NonNegativeOptions(StoppingOptions, SteeredOptions):
    accelerate: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.start is None, "start", self.start, "null or an earlier run's folder")


OptionsT = TypeVar("OptionsT", bound=NonNegativeOptions)


class NonNegativeModel(Steered[OptionsT], LinearModel[OptionsT]):
    """X ~ scores @ topic_word, where each topic sums to 1. `self.work` is a Frobenius or a Divergence."""

    learned = ("components", "idf")
    START_STEPS = START_STEPS  # for the description

    @property
    @abstractmethod
    def divergent(self) -> bool:
        """Whether the loss is Kullback-Leibler divergence."""

    @property
    def keyword_rule(self) -> str:
        weighted = f", and counted {_KEYWORD_WEIGHT} times while the topics were fitted" * (
            not self.divergent
        )
        return f"Each keyword was allowed weight only in its own topic{weighted}."

    def memory_needed(self, size: Size) -> Need:
        if self.divergent:
            # A transpose, and the tf-idf weights that guide the start unless that is on a sample.
            guided = not self.unit_rows or self.weighting == "count"
            guided &= not (self.options.accelerate and is_large(size))
            return self._need(size, 3 * size.by_document + 6 * size.by_word, 8 + 4 * guided)
        return self._need(size, max(lanczos_bytes(size), 2 * size.by_document + 5 * size.by_word))

    def start(self, docs: Documents, random: torch.Generator) -> None:
        self.steer(docs)
        matrix = self._fitted_matrix(docs)
        self.work = (self._steered_solver if self.n_given else self._solver)(docs, matrix, random)

    def _steered_solver(self, docs: Documents, matrix: Matrix, random: torch.Generator) -> Descent:
        def usual(some: Documents, k: int, random: torch.Generator) -> Tensor:
            words = frobenius_nmf(
                matrix if some is docs else self._weighted(some.counts), k, random, START_STEPS
            )[1]
            return to_one(to_one(words, 0), 1)

        if self.anchors and not self.divergent:
            weights = (
                torch.ones(docs.n_words, device=docs.device) if matrix.idf is None else matrix.idf.clone()
            )
            weights[self.anchors.words] *= _KEYWORD_WEIGHT
            matrix = Matrix.weighted(docs.counts, weights, self.unit_rows and matrix.idf is not None)
        words = self.start_shares(docs, random, usual) * matrix.mean.float()[:, None]
        words = to_one(self.anchors.confine(words) if self.anchors else words, 0)
        solver = (Divergence if self.divergent else Frobenius).from_words(
            matrix, words, self.options.accelerate
        )
        solver.anchors = self.anchors
        return solver

    def _solver(self, docs: Documents, matrix: Matrix, random: torch.Generator) -> Descent:
        accelerate = self.options.accelerate
        if accelerate and (sample := self._sample(docs, random)):
            words = self._converged(self._solver(*sample, random)).words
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
        order = self.topic_order(mass)
        words = self.work.words * (mass > 0)
        if self.anchors and not self.divergent:
            words[self.anchors.words] /= _KEYWORD_WEIGHT
        self.components = to_one(words, 0)[:, order].contiguous()
        self.summary["loss"] = max(self.history[-1]["loss"], 0.0)

    @property
    def refits_from_own_topics(self) -> bool:
        """A fresh start would not find the topics that came from an earlier model."""
        return "earlier_topics" in self.summary

    def refit(self, corpus: Corpus) -> TopicModel[Any]:
        if not self.refits_from_own_topics:
            return super().refit(corpus)
        return self.build(self.k, self.seed, **asdict(self.options)).fit_from(self, corpus)

    @property
    def stopping_rule(self) -> tuple[int, float, float]:
        """A pass's steps, the share of the loss that they must gain, and the least that counts as loss."""
        steps = STEPS_AFTER_SAMPLE if "samples" in self.summary else STEPS
        return steps, self.tolerance * steps / STEPS, SMALL_LOSS

    def _topic_masses(self, rows: Csr) -> Tensor:
        return topic_masses(rows, self.derived(lambda: padded(self.components, 0)), self.k)


@dataclass(frozen=True, kw_only=True)
class NMFOptions(WeightedOptions, NonNegativeOptions):
    loss: str
    kl_tolerance: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_one_of("loss", "frobenius", "kl")
        self.require(lambda value: 0 <= value < 1, "at least 0 and below 1", "kl_tolerance")


class NMF(NonNegativeModel[NMFOptions]):
    """Scores are non-negative weights: how much of a document's tf-idf each topic accounts for."""

    name = "nmf"
    description = descriptions.nmf
    Options = NMFOptions
    scores = "weights"
    heldout_measure = RECONSTRUCTION_LOSS

    def __init__(self, k: int | None = None, seed: int | None = None, **options: Any) -> None:
        super().__init__(k, seed, **options)
        if self.divergent:
            self.heldout_measure = HeldOutMeasure("KL reconstruction loss")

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
        topic_gram = self.derived(lambda: gram(self.components))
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

    def measure_heldout(self, fold: Fold) -> dict[str, float]:
        return super().measure_heldout(fold) | {"heldout_entries": self.heldout_entries(fold.test, fold.seed)}
