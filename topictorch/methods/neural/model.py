"""What DocNADE and NVDM share: batches, Adam with early stopping, whole-document perplexity, and topics."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from topictorch.blocks import row_lengths
from topictorch.errors import FitError, InputError, explaining_memory, warn
from topictorch.kernels import Csr, spmm
from topictorch.kernels.adam import Trained
from topictorch.kernels.devices import Scratch, draw_seed, send
from topictorch.methods.core.data import Documents
from topictorch.methods.core.memory import Need, Size
from topictorch.methods.core.model import IN_PARTS, Pass, TopicModel
from topictorch.methods.core.options import MethodOptions, whole_number
from topictorch.methods.linear.matrix import Matrix
from topictorch.methods.linear.svd import rough_svd
from topictorch.methods.neural import topics
from topictorch.methods.neural.batches import (
    CACHED_ENTRIES,
    Batches,
    Split,
    cut_batches,
    default_batch_size,
    hold_out,
    slices,
    weighted_totals,
)
from topictorch.methods.neural.training import EarlyStopping, Work
from topictorch.metrics import UNIFORM_SHARE, perplexity
from topictorch.settings import require

MAX_K = 4096
_START_ENTRIES = 2_000_000  # of the count matrix, at most, for the starting weights
_SHARED_ENTRIES = 2_500_000  # at most, for the host to keep a corpus's batches from one fit to the next
_START_SHRINKAGE = 10  # tokens, which hold a rare word near the origin
_READING_DOCUMENTS = 20_000
_SETTLING_STEPS = 64  # which Adam needs to leave the start, however small the corpus
_NO_GAIN = 1e-3  # in loss per token
_CHECK_EVERY = 64  # batches, at most, between looks at the validation documents


@dataclass(frozen=True, kw_only=True)
class NeuralOptions(MethodOptions):
    batch_size: int | None
    learning_rate: float | None
    rate_decay: float
    prior: float
    validation: float
    patience: int
    tolerance: float
    start: str
    topics: str

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_at_least(1, "batch_size", "patience")
        self.require_at_least(0, "prior")
        self.require(lambda rate: 0 < rate < math.inf, "above 0", "learning_rate")
        self.require(lambda decay: 0 < decay <= 1, "above 0 and at most 1", "rate_decay")
        self.require_between(0, 0.5, "validation")
        self.require(lambda tolerance: 0 <= tolerance < 1, "at least 0 and below 1", "tolerance")
        self.require_one_of("start", "svd", "random")
        self.require_one_of("topics", "clusters", "varimax", "raw")


OptionsT = TypeVar("OptionsT", bound=NeuralOptions)


@dataclass(frozen=True)
class Perplexity:
    """Of whole documents; lower is better. It cannot be compared with completion perplexity."""

    per_token: float
    per_document: float  # exp of the mean over documents of the loss per token, as in Miao et al. 2016
    is_upper_bound: bool


class NeuralModel(TopicModel[OptionsT]):
    """A network supplies its start, a batch, a step, a document's vector and a document's likelihood."""

    scores = "signed"
    trained: ClassVar[tuple[str, ...]]  # the buffers that Adam moves
    is_bound: ClassVar[bool] = False  # whether `document_log_likelihood` is only a lower bound
    decodes: ClassVar[bool] = False  # whether word vectors times a document's vector are its words' logits
    bytes_an_entry: ClassVar[int]  # in a batch
    loadings: Tensor  # (K, V)
    centre: Tensor
    projection: Tensor  # (K, K): from centred vectors to scores
    work: Work

    @abstractmethod
    def document_weights(self, lengths: np.ndarray) -> np.ndarray:
        """What a token counts for in documents of these lengths, so that no long one takes over the fit."""

    @abstractmethod
    def start_weights(self, sample: Documents, mass: np.ndarray, random: torch.Generator) -> None:
        """Set the network's buffers from some training documents, and the weighted word counts plus one."""

    @abstractmethod
    def batch_maker(self) -> Callable[[Any], Any]:
        """From scipy rows to whatever `step` needs of them, on the host and with a method `to(device)`."""

    @abstractmethod
    def step(self, batch: Any) -> None: ...

    @abstractmethod
    def represent(self, counts: Csr) -> Tensor:
        """Each document's own vector, (N, K) in float64."""

    @abstractmethod
    def document_log_likelihood(self, counts: Any, seed: int, samples: int) -> Tensor:
        """Of each row of scipy counts, (N,) in float64, averaged over random draws."""

    @abstractmethod
    def training_bytes(self, size: Size) -> float:
        """What the weights and the steps hold."""

    @property
    @abstractmethod
    def word_vectors(self) -> Tensor:
        """W, (V, K)."""

    def batch_size(self, n_documents: int) -> int:
        return min(self.options.batch_size or default_batch_size(n_documents), n_documents)

    @property
    def batch_tokens(self) -> float:
        """The most in a batch of several documents."""
        return math.inf

    @property
    def learning_rate(self) -> float:
        """At the start. A step's noise in a logit grows as the root of K, so the default falls as much."""
        return self.options.learning_rate or 0.01 * min(1, math.sqrt(50 / self.k))

    def max_k(self, n_documents: int, n_words: int) -> int:
        return min(super().max_k(n_documents, n_words), MAX_K)

    def memory_needed(self, size: Size) -> Need:
        """The peak comes when the topics are read, with all that training holds."""
        cached = size.entries if size.is_on_card else min(size.entries, CACHED_ENTRIES)
        share_read = min(1, _READING_DOCUMENTS / size.documents)
        sparse = self.bytes_an_entry * cached + 12 * share_read * size.entries + 80 * size.documents
        reading = 8 * size.by_word + 8 * share_read * size.by_document
        return Need(sparse, self.training_bytes(size) + reading)

    @property
    def topic_word(self) -> Tensor:
        self.require_fitted()
        return self.loadings.clone()

    def start(self, docs: Documents, random: torch.Generator) -> None:
        options = self.options
        seed = draw_seed(random)
        # Nothing in a split depends on K, so a study's fits to a fold share it, and its batches.
        split = docs.latest(self.name, (seed, options), lambda: self._split(docs, seed))
        self.require_lengths(split.lengths)
        size = self.batch_size(len(split.training))
        self.summary["median_length"] = split.median_length
        self.start_weights(split.first, split.mass, random)

        rows = list(cut_batches(split.training, split.lengths, size, self.batch_tokens))
        cached = None
        if not docs.stays_on_host or docs.host.nnz <= _SHARED_ENTRIES:
            cached = docs.latest(f"{self.name} batches", (seed, options, *map(len, rows)), dict[int, Any])
        home = torch.device("cpu") if docs.stays_on_host else docs.device
        batches = Batches(docs.host, rows, self.batch_maker(), home, cached)
        weights = {name: getattr(self, name) for name in self.trained}
        schedule = EarlyStopping(
            weights, self.learning_rate, options.rate_decay, options.patience, options.tolerance
        )
        trained = {name: Trained.of(tensor) for name, tensor in weights.items()}
        self.work = Work(trained, batches, split.validation, schedule, random, Scratch(self.device))
        self.summary |= {"batch_size": size, "validation_documents": len(docs) - len(split.training)}
        self.summary["frequency_loss"] = self._per_token(
            self.work.validation @ np.log(split.mass / split.mass.sum())
        )
        schedule.record(self._validation_loss())

    def _split(self, docs: Documents, seed: int) -> Split:
        counts, lengths = docs.host, row_lengths(docs.host)
        training, validation = hold_out(counts, self.options.validation, seed)
        median = self.summary["median_length"] = float(np.median(lengths[training]))
        is_training = np.bincount(training, minlength=len(docs))
        mass = weighted_totals(counts, self.document_weights(lengths) * is_training) + 1
        n_first = 1 + np.searchsorted(np.diff(counts.indptr)[training].cumsum(), _START_ENTRIES)
        first = Documents(counts[training[:n_first]], docs.device)
        return Split(lengths, training, counts[validation], median, mass, first)

    def require_lengths(self, lengths: np.ndarray) -> None:
        """Refuse documents that are too long to read."""

    def word_positions(self, sample: Documents, random: torch.Generator) -> Tensor:
        """The words' places (V, K) on the principal components of these documents' tf-idf.

        A word lies at the mean standardised score of its tokens' documents, which is Newton's first step
        for a log-linear model that starts from word frequencies.
        """
        matrix = Matrix.of(sample)
        rank = min(self.k, len(sample), sample.n_words)
        values, vectors = rough_svd(matrix, rank, random, centred=True)
        standardise = (len(sample) ** 0.5 / values).where(values > 0, 0.0)
        scores = pad(matrix.times(vectors, matrix.mean.float()) * standardise, (0, self.k - rank))
        tokens = row_lengths(sample.host)
        lengths, weights = (
            send(torch.from_numpy(x).float(), self.device) for x in (tokens, self.document_weights(tokens))
        )
        centred = scores - (lengths * weights) @ scores / (lengths @ weights)
        totals = spmm(sample.counts.transposed(), pad(centred, (0, 1), value=1.0) * weights[:, None])
        return totals[:, :-1] / (totals[:, -1:] + _START_SHRINKAGE)

    def run_pass(self, docs: Documents, number: int) -> Pass:
        work = self.work
        if not work.stretches:  # unless the fit was resumed within this pass
            order = torch.randperm(len(work.batches), generator=work.random)
            work.stretches = [
                part.tolist() for part in order.tensor_split(math.ceil(len(order) / _CHECK_EVERY))
            ]
        while True:
            for index in work.stretches.pop(0):
                work.steps += 1
                self.step(work.batches[index])
            loss = self._validation_loss()
            if not math.isfinite(loss):
                raise self._diverged()
            work.schedule.record(loss, self.is_settling)
            if work.schedule.is_done or not work.stretches:
                break
            if self.checkpointer:  # on a large corpus, one pass can be the whole fit
                self.checkpointer.save_if_due(self)
        return Pass({"validation_loss": loss, "learning_rate": work.schedule.rate}, work.schedule.is_done)

    def _diverged(self) -> FitError:
        return FitError(
            f"Training {self.name} diverged at a learning rate of {self.learning_rate:.3g}; "
            f"try a smaller {self.option_names.prefix}learning_rate."
        )

    @property
    def is_settling(self) -> bool:
        """Whether it is too early for a lack of progress to mean anything."""
        return self.work.steps < _SETTLING_STEPS

    def _validation_loss(self) -> float:
        return self._per_token(self.document_log_likelihood(self.work.validation, self.seed, 1).cpu().numpy())

    def _per_token(self, log_likelihood: np.ndarray) -> float:
        """The validation documents' loss."""
        lengths = row_lengths(self.work.validation)
        weights = self.document_weights(lengths)
        return -float((weights * log_likelihood).sum() / (weights * lengths).sum())

    def finish(self, docs: Documents) -> None:
        work = self.work
        for name, best in work.schedule.best_weights.items():
            setattr(self, name, best)
        chosen = (
            torch.randperm(len(docs), generator=work.random.clone_state())[:_READING_DOCUMENTS].sort().values
        )
        documents = self.represent(docs.take(chosen))
        self.centre = documents.mean(0)
        found = self.word_vectors, documents - self.centre, (docs.word_counts / docs.n_tokens).float()
        self.loadings, self.projection = topics.read(*found, self.options.topics, self.decodes)
        self.summary |= {
            "steps": work.steps,
            "share_read": min(1.0, work.passes),
            "validation_loss": work.schedule.best,
            "unused_dimensions": self.k - topics.used_directions(*found).shape[1],
            "near_identical_topics": topics.near_identical(self.loadings, self.options.topics),
        }

    def diagnose(self) -> None:
        # At the default rate, it has only learnt a few short texts by heart, and its start is kept.
        if self.options.learning_rate and self.work.schedule.went_astray:
            raise self._diverged()
        if self.summary["validation_loss"] > self.summary["frequency_loss"] - _NO_GAIN:
            warn(
                f"{self.name} predicts words no better than their overall frequencies do, so its topics may "
                "be noise. The documents may be too few or too short for it; try method=lda."
            )
        unused, twins = self.summary["unused_dimensions"], self.summary["near_identical_topics"]
        findings = []
        if unused > 1 or unused == self.k:  # K themes can be told apart in K - 1 dimensions
            findings.append(f"{unused} of its {self.k} dimensions went unused")
        if twins:
            more = f" (one of {len(twins)} such pairs)" if len(twins) > 1 else ""
            findings.append(f"topics {twins[0][0]} and {twins[0][1]} are near-identical{more}")
        if findings:
            advice = f"Try a smaller {self.option_names.size}."
            warn(f"{self.name} found fewer than {self.k} topics: {', and '.join(findings)}. {advice}")

    def infer(self, counts: Csr) -> Tensor:
        scores = torch.empty(len(counts), self.k, dtype=torch.float32, device=self.device)
        projection = self.projection.double()
        for rows, block in slices(counts, 4 * self.k):
            scores[rows] = (self.represent(block) - self.centre) @ projection
        return scores

    @explaining_memory(IN_PARTS)
    @torch.no_grad()
    def perplexity(self, documents: Any, seed: int = 0, samples: int = 20) -> Perplexity:
        """Of whole documents, from `samples` random word orders (DocNADE) or latent vectors (NVDM)."""
        require(samples >= 1, "samples", samples, "at least 1")
        counts = self.counts_of(documents)
        counts = counts[np.diff(counts.indptr) > 0]
        if not counts.shape[0]:
            raise InputError("No document has a word of the vocabulary, so there is no perplexity.")
        lengths = torch.from_numpy(row_lengths(counts)).to(self.device, torch.float64)
        log_likelihood = self.document_log_likelihood(counts, whole_number("seed", seed, 0), samples)
        per_document = float((-log_likelihood / lengths).mean().exp())
        return Perplexity(float(perplexity(log_likelihood, lengths)), per_document, self.is_bound)


def mix_in_uniform(log_probabilities: Tensor, n_words: int) -> Tensor:
    """As every method's completion perplexity does."""
    return (log_probabilities.exp() * (1 - UNIFORM_SHARE) + UNIFORM_SHARE / n_words).log()
