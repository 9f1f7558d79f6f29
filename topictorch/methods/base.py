"""What every method shares: fitting under Lightning, top words, scores, saving."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from importlib import import_module
from itertools import pairwise, product
from numbers import Integral
from operator import is_
from os import PathLike
from typing import Any, ClassVar, Generic, Self, TypeVar, cast

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from topictorch import kernels
from topictorch.corpus import Corpus, Encoder
from topictorch.corpus.cache import digest
from topictorch.errors import FitError, InputError, warn
from topictorch.files import source_digest
from topictorch.kernels import Csr
from topictorch.methods import memory, storage, training
from topictorch.methods.checkpoints import Checkpoints
from topictorch.methods.documents import Documents
from topictorch.methods.state import Resumable, copied_to
from topictorch.metrics import CompletionPerplexity, split_blocks, top_word_ids
from topictorch.settings import defaults, require, resolve

OptionsT = TypeVar("OptionsT")
T = TypeVar("T")

_SCORED_AT_A_TIME = 1 << 24  # entries and scores, which bounds the copies that `infer` makes


@dataclass(frozen=True)
class HeldOutMeasure:
    name: str
    higher_is_better: bool = False


COMPLETION_PERPLEXITY = HeldOutMeasure("completion perplexity")


@dataclass(frozen=True)
class Pass:
    """How one pass went. `curves` are drawn in TensorBoard; the first is shown by the progress bar."""

    curves: dict[str, float]
    converged: bool = False


class TopicModel(pl.LightningModule, ABC, Generic[OptionsT]):
    """A method supplies `start`, `run_pass`, `finish`, `infer` and `topic_word`.

    What it learns goes in buffers named in `learned`, which are saved and moved between devices.
    What it needs only while fitting goes in `self.work`, which is dropped afterwards; if that is a
    `Resumable`, the fit has checkpoints. Its options are the dataclass `Options`, whose defaults stand
    in conf/method/<name>.yaml.
    """

    name: ClassVar[str]
    Options: ClassVar[type]
    learned: ClassVar[tuple[str, ...]]
    references: tuple[str, ...]  # the works that `describe` cites
    scores: ClassVar[str] = "shares"  # rows sum to 1; or "weights", which are >= 0; or "signed"
    heldout_measure: HeldOutMeasure = COMPLETION_PERPLEXITY
    size_option: ClassVar[str] = "k"  # the option that bounds the number of topics

    def __init__(self, k: int | None = None, seed: int | None = None, **options: Any) -> None:
        super().__init__()
        k = defaults("config")["k"] if k is None else k
        seed = defaults("config")["seed"] if seed is None else seed
        require(_is_whole(k) and k >= 1, "k", k, "a whole number of at least 1")
        self.k, self.seed = int(k), checked_seed(seed)
        self.options = cast(OptionsT, resolve(self.Options, f"method/{self.name}", options))
        self.automatic_optimization = False
        self.work: Any = None
        self.summary: dict[str, Any] = {}  # facts about the fit, as JSON
        self.history: list[dict[str, float]] = []  # each pass's curves
        self._encoder: Encoder | None = None
        self.checkpointer: Checkpoints | None = None  # during a fit that has one
        self._resumed: dict[str, Any] | None = None
        self._kept: Any = None  # by `_from_learned`: the buffers, their versions, and what they gave
        for name in self.learned:
            self.register_buffer(name, None)

    # The mathematics.

    @property
    def weighting(self) -> str:
        """What the method takes: "count" or "tfidf"."""
        return "count"

    @property
    @abstractmethod
    def max_passes(self) -> int: ...

    def max_k(self, n_documents: int, n_words: int) -> int:
        """The most topics that such a corpus allows."""
        return max(n_documents, n_words)

    @property
    def first_k(self) -> int:
        """The number of topics that a fit starts with."""
        return self.k

    def memory_needed(self, size: memory.Size) -> memory.Need:
        """The peak of a fit of this size. This is the least: the counts, the topics and the scores."""
        return memory.Need(4 * size.entries, size.by_document + size.by_word)

    @abstractmethod
    def start(self, docs: Documents, random: torch.Generator) -> None:
        """Set the starting state. `random` is seeded, and on the CPU so that devices draw alike."""

    @abstractmethod
    def run_pass(self, docs: Documents, number: int) -> Pass:
        """Take pass `number`, counted from 0."""

    @abstractmethod
    def finish(self, docs: Documents) -> None:
        """Leave the result in the `learned` buffers, most important topic first."""

    @abstractmethod
    def infer(self, counts: Csr) -> Tensor:
        """Scores (N, K) of rows of counts. A row's scores must not depend on the other rows."""

    @property
    @abstractmethod
    def topic_word(self) -> Tensor:
        """(K, V); columns follow `vocabulary`. It is a copy, since callers rescale it in place."""

    @abstractmethod
    def describe(self) -> str:
        """Sentences for a paper: this fit's algorithm and settings, and how they depart from those cited."""

    def log_likelihood(self, seen: Csr, rest: Csr) -> Tensor:
        """Each document's log-probability of its `rest` tokens given its `seen` ones, (N,) in float64."""
        raise InputError(f"{self.name} gives no probabilities of words; use heldout() for its own measure.")

    def heldout(self, corpus: Any, seed: int = 0) -> float:
        """The `heldout_measure` of documents that the model was not fitted to."""
        perplexity = CompletionPerplexity().to(self.device)
        for halves in split_blocks(self.counts_of(corpus), checked_seed(seed)):
            seen, rest = (Csr.from_scipy(half, self.device) for half in halves)
            perplexity.update(self.log_likelihood(seen, rest), rest.row_sums())
        return float(perplexity.compute())

    def _from_learned(self, make: Callable[[], T]) -> T:
        """What `infer` needs of the buffers alone: `make()`, kept until one is replaced or changed."""
        buffers = [buffer for buffer in self._buffers.values() if buffer is not None]
        versions = [None if buffer.is_inference() else buffer._version for buffer in buffers]
        if not self._kept or versions != self._kept[1] or not all(map(is_, buffers, self._kept[0])):
            self._kept = buffers, versions, make()
        return self._kept[2]

    # What users call.

    def fit(
        self,
        corpus: Corpus,
        device: str | torch.device = "auto",
        *,
        checkpoints: str | PathLike[str] | None = None,
        checkpoint_minutes: float | None = None,
        **trainer_options: Any,
    ) -> Self:
        """Fit from scratch, and stay on `device`. `trainer_options` go to `pl.Trainer`.

        With a folder for `checkpoints`, a fit that was stopped goes on when it is started again.
        """
        if not isinstance(corpus, Corpus):
            raise InputError(f"fit takes a Corpus, not a {type(corpus).__name__}; see tt.Corpus.from_texts.")
        target = kernels.resolve_device(device)
        if checkpoints is None:
            if checkpoint_minutes is not None:
                raise InputError("checkpoint_minutes needs a folder to save in; add checkpoints=FOLDER.")
            training.fit(self, corpus, target, trainer_options)
            return self
        minutes = (
            defaults("config")["checkpoint_minutes"] if checkpoint_minutes is None else checkpoint_minutes
        )
        saver = Checkpoints(checkpoints, minutes)
        training.fit(self, corpus, target, trainer_options, saver)
        if self.is_done:  # and not cut short by max_time or the like
            saver.discard()
        return self

    def check_memory(self, corpus: Corpus, device: str | torch.device = "auto") -> None:
        """Raise the InputError with which `fit` would refuse a corpus that it has no room for."""
        memory.check(self, memory.Size.of(corpus.counts, self.first_k), kernels.resolve_device(device))

    @property
    def encoder(self) -> Encoder:
        """The vocabulary and text settings of the corpus that was fitted."""
        self.require_fitted()
        return cast(Encoder, self._encoder)

    def require_fitted(self) -> None:
        if self._encoder is None:
            raise InputError(f"This {type(self).__name__} has not been fitted yet; call fit(corpus) first.")

    @property
    def vocabulary(self) -> list[str]:
        return self.encoder.vocabulary

    def top_word_ids(self, n: int = 10, pole: str = "positive") -> Tensor:
        """(K, n) positions in the vocabulary, heaviest first; ties go to the earlier word."""
        require(_is_whole(n) and n >= 1, "The number of top words", n, "at least 1")
        poles = ("positive", "negative") if self.scores == "signed" else ("positive",)
        require(pole in poles, f"For {self.name}, pole", pole, " or ".join(poles))
        n = min(n, len(self.vocabulary))
        return top_word_ids(self.topic_word if pole == "positive" else -self.topic_word, n)

    def top_words(self, n: int = 10, pole: str = "positive") -> list[list[str]]:
        """Each topic's `n` heaviest words. Signed methods also have a "negative" pole."""
        vocabulary = self.vocabulary
        return [[vocabulary[word] for word in topic] for topic in self.top_word_ids(n, pole).tolist()]

    def counts_of(self, documents: Any) -> Any:
        """A Corpus, texts or token lists as scipy counts of this model's words, one row per input row."""
        return self.encoder.counts_of(documents)

    @torch.no_grad()
    def transform(self, documents: Any) -> Tensor:
        """Scores (N, K) of a Corpus, texts or token lists; NaN in the rows that have no known word."""
        counts, device = self.counts_of(documents), self.device
        cuts = _scoring_cuts(counts.indptr, self.k)
        if len(cuts) <= 2:
            scores = self.infer(Csr.from_scipy(counts, device))
        else:
            memory.check_scores(memory.Size.of(counts, self.k), device)
            scores = torch.empty(counts.shape[0], self.k, dtype=torch.float32, device=device)
            for start, stop in pairwise(cuts):
                scores[start:stop] = self.infer(Csr.from_scipy(counts[start:stop], device))
        if len(empty := np.flatnonzero(counts.indptr[1:] == counts.indptr[:-1])):
            scores[torch.from_numpy(empty).to(device)] = torch.nan
        return scores

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write a folder that `tt.load` reads on any device."""
        storage.save(self, path, overwrite)

    def _repr_html_(self) -> str | None:
        """Notebooks look for this here, so it is the one place where a method calls on the report."""
        return None if self._encoder is None else import_module("topictorch.report.notebook").model_html(self)

    def _apply(self, convert: Any, recurse: bool = True) -> Self:
        """Behind `to`, `double` and `half`. The kernels would misread weights of another type."""
        if convert(torch.empty(0, dtype=torch.float32)).dtype != torch.float32:
            raise InputError("Models compute in float32; convert a result, as in model.topic_word.double().")
        self._kept = None
        return super()._apply(convert, recurse)

    # A fit's course, which `training.fit` or Lightning's hooks follow.

    @torch.no_grad()
    def begin(self, corpus: Corpus) -> None:
        self._began = time.perf_counter()
        resumed, self._resumed = self._resumed, None
        docs = Documents.of(corpus, self.device)
        limit = self.max_k(len(docs), docs.n_words)
        if self.size_option == "k" and self.k > limit:
            raise InputError(
                f"k must be from 1 to {limit:,} for {self.name} on {len(docs):,} documents "
                f"and {docs.n_words:,} words, not {self.k:,}."
            )
        self.check_memory(corpus, self.device)
        if resumed and resumed["digest"] != self.fit_digest(corpus):
            raise InputError(
                "This checkpoint belongs to another corpus, settings, device or version; fit without it."
            )
        self._encoder, self._kept, self._corpus, self._docs = None, None, corpus, docs
        self.history, self.summary = [], {"converged": False}
        self.start(docs, torch.Generator().manual_seed(self.seed))
        if resumed:
            self.history, self.summary = list(resumed["history"]), dict(resumed["summary"])
            self.work.load_state_dict(copied_to(resumed["work"], self.device))
            self._began -= resumed["seconds"]

    @property
    def is_done(self) -> bool:
        return self.summary["converged"] or len(self.history) >= self.max_passes

    @torch.no_grad()
    def advance(self) -> None:
        outcome = self.run_pass(self._docs, len(self.history))
        self.history.append(outcome.curves)
        self.summary["converged"] = outcome.converged

    @torch.no_grad()
    def conclude(self) -> None:
        encoder = self._corpus.encoder
        self.finish(self._docs)
        self.drop_work()
        if not torch.stack([buffer.sum().isfinite() for buffer in self.buffers()]).all():
            raise FitError(f"Training {self.name} diverged. Try a smaller learning rate or step size.")
        self._encoder = encoder
        self.summary |= {
            "passes": len(self.history),
            "fit_seconds": time.perf_counter() - self._began,
            "device": self.device.type,
            "kernels": kernels.backend_for(self.device),
        }
        if not self.summary["converged"]:
            warn(f"{self.name} was still improving after {len(self.history)} passes; raise method.passes.")

    def drop_work(self) -> None:
        """Free what only a fit needs, however that ended."""
        self.work = self._resumed = self.checkpointer = None
        if (corpus := vars(self).pop("_corpus", None)) is not None:
            vars(self).pop("_docs").release(corpus)

    def fit_digest(self, corpus: Corpus) -> str:
        """Equal for fits that take the same course."""
        settings = self.name, self.first_k, self.seed, asdict(cast(Any, self.options)), self.device.type
        return digest(corpus.fingerprint, settings, source_digest("methods/*.py", "kernels/*.py"))

    def fit_state(self) -> dict[str, Any]:
        """Between steps: tensors and JSON values from which `resume_from` goes on to the same result."""
        return {
            "digest": self.fit_digest(self._corpus),
            "history": self.history,
            "summary": self.summary,
            "seconds": time.perf_counter() - self._began,
            "work": self.work.state_dict(),
        }

    def offer_checkpoint(self) -> None:
        """For a long pass to call wherever `self.work` holds all that is needed to finish it."""
        if self.checkpointer is not None:
            self.checkpointer.save_if_due(self)

    def resume_from(self, state: dict[str, Any]) -> None:
        """Have the next fit go on from a `fit_state`."""
        self._resumed = state

    # Lightning's side.

    def configure_optimizers(self) -> Any:
        return training.StepCounter()

    def on_fit_start(self) -> None:
        self.begin(training.corpus_of(self.trainer))

    def on_train_start(self) -> None:
        self._log_passes(range(len(self.history)))  # those that a resumed fit took before

    def _log_passes(self, numbers: Iterable[int]) -> None:
        for number, logger in product(numbers, self.loggers):
            logger.log_metrics(self.history[number], number + 1)

    def training_step(self, batch: int) -> None:
        if not self.is_done:  # as it is when resumed after its last pass
            self.advance()
            cast(Any, self.optimizers()).step()  # moves global_step, and with it checkpoints
            self._log_passes([len(self.history) - 1])
        if self.is_done:
            self.trainer.should_stop = True

    def on_train_end(self) -> None:
        self.conclude()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if isinstance(self.work, Resumable):
            checkpoint["fit"] = self.fit_state()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if "fit" not in checkpoint or self._trainer is None:
            raise InputError(
                "Lightning's checkpoints only resume a fit that was under way, through ckpt_path; "
                "keep a fitted model with model.save and tt.load."
            )
        self.resume_from(checkpoint["fit"])
        checkpoint["state_dict"] = self.state_dict()  # the buffers come back with the work


def _scoring_cuts(indptr: np.ndarray, k: int) -> list[int]:
    """Row numbers, from 0 to the end, between which there is about `_SCORED_AT_A_TIME`."""
    n_rows = len(indptr) - 1
    total = int(indptr[-1]) + n_rows * k
    if total <= _SCORED_AT_A_TIME:
        return [0, n_rows]
    load = indptr + np.arange(n_rows + 1) * k
    return np.unique([*np.searchsorted(load, range(0, total, _SCORED_AT_A_TIME)), n_rows]).tolist()


def checked_seed(seed: Any) -> int:
    """As a plain int, since torch's generators refuse numpy's."""
    require(_is_whole(seed) and 0 <= seed < 2**63, "seed", seed, "a whole number of at least 0")
    return int(seed)


def _is_whole(number: Any) -> bool:
    return isinstance(number, Integral) and not isinstance(number, bool)
