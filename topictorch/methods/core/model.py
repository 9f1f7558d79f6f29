"""What every method shares: the course of a fit as a LightningModule, top words, scores and saving."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import asdict, dataclass
from operator import is_
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar, cast

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from topictorch import __version__, citations, kernels
from topictorch.blocks import row_blocks
from topictorch.corpus import Corpus, Encoder
from topictorch.errors import MAKE_ROOM, FitError, InputError, explaining_memory, warn
from topictorch.kernels import Csr
from topictorch.measures import MEASURES, Measure
from topictorch.methods.core import descriptions, memory, model_folder, trainer
from topictorch.methods.core.checkpoints import (
    Checkpoints,
    add_to_checkpoint,
    copied_to,
    take_from_checkpoint,
)
from topictorch.methods.core.data import Documents, corpus_of
from topictorch.methods.core.heldout import COMPLETION_PERPLEXITY, Fold, HeldOutMeasure
from topictorch.methods.core.options import (
    KeywordTopic,
    MethodOptions,
    OptionNames,
    refuse_steering,
    whole_number,
)
from topictorch.metrics import CompletionPerplexity, mixture_log_likelihood, split_blocks, top_word_ids
from topictorch.metrics.evaluation import Evaluation, evaluate
from topictorch.metrics.perplexity import Halves
from topictorch.settings import CONF, defaults, require, resolve
from topictorch.storage.checksums import class_digest, digest, source_digest

OptionsT = TypeVar("OptionsT", bound=MethodOptions)
T = TypeVar("T")

IN_PARTS = "Score the documents in several parts, as data.sample=N does"
_SCORED_AT_A_TIME = 1 << 24  # entries and scores, which bounds the copies that `infer` makes


@dataclass(frozen=True)
class Pass:
    """How one pass went. Its `curves` are logged, and the first is shown by the progress bar."""

    curves: Mapping[str, float | Tensor]  # a tensor is not waited for until `history` is read
    converged: bool = False


class TopicModel(pl.LightningModule, ABC, Generic[OptionsT]):
    """A method supplies `run_pass`, `infer` and `topic_word`, and as a rule `start` and `finish`.

        class Samples(tt.TopicModel):  # each topic is one document's words
            learned = ("topics",)
            topic_word = property(lambda self: self.topics.clone())

            def run_pass(self, docs, number):
                counts = torch.tensor(docs.host[: self.k].toarray(), device=self.device) + 0.01
                self.topics = (counts / counts.sum(1, keepdim=True)).float()
                return tt.Pass({}, converged=True)

            def infer(self, counts):
                return kernels.spmm(counts, self.topics.T.log().contiguous()).softmax(1)

    What it needs only while fitting goes in `self.work`. If that is a `Resumable`, the fit can be resumed.
    """

    # What a method declares.
    name: ClassVar[str]  # by default the class's own, in lower case
    Options: ClassVar[type[MethodOptions]] = MethodOptions
    learned: ClassVar[tuple[str, ...]] = ()  # the buffers that hold its result, which are saved
    scores: ClassVar[Literal["shares", "weights", "signed"]] = "shares"  # which sum to 1; >= 0; any number
    finds_own_k: ClassVar[bool] = False
    is_nested: ClassVar[bool] = False  # whether a fit holds all smaller ones, which `truncated` gives
    is_mixture: ClassVar[bool] = False  # whether a document's words are its shares times `topic_word`
    heldout_measure: HeldOutMeasure = COMPLETION_PERPLEXITY
    option_names = OptionNames()
    description = descriptions.generic

    n_given = property(lambda self: 0)  # the first topics, from keywords or an earlier model: the least k
    loaded_from: Path | None = None  # the folder of a saved model, until it is fitted again

    _defaults: ClassVar[str | None] = None  # the file in conf/ of the built-in method that this is or extends

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" not in vars(cls):
            name = cls.__name__.lower()  # a saved model of one's own must not load as the built-in method
            cls.name = f"own_{name}" if (CONF / "method" / f"{name}.yaml").exists() else name
        elif cls.__module__.startswith("topictorch."):
            cls._defaults = f"method/{cls.name}"

    def __init__(self, k: int | None = None, seed: int | None = None, **options: Any) -> None:
        super().__init__()
        if self.finds_own_k and k is not None:
            raise InputError(
                f"{type(self).__name__} finds its own number of topics; set the most that it may use with "
                f"{self.option_names.size}."
            )
        self.k = whole_number("k", defaults("config")["k"] if k is None else k, 1)
        self.seed = whole_number("seed", defaults("config")["seed"] if seed is None else seed, 0)
        refuse_steering(self.name, self.Options, options)
        self.options = cast(OptionsT, resolve(self.Options, self._defaults, options))
        size = {} if self.finds_own_k else {"k": self.k}
        self.save_hyperparameters({**size, "seed": self.seed, **vars(self.options)})
        self.automatic_optimization = False
        for name in self.learned:
            self.register_buffer(name, None)
        self.summary: dict[str, Any] = {}  # about the fit, as JSON
        self.work: Any = None
        self.checkpointer: Checkpoints | None = None  # during a fit that has one
        self._history: list[dict[str, Any]] = []
        self._encoder: Encoder | None = None
        self._resumed: dict[str, Any] | None = None
        self._derived: Any = None  # by `derived`: the buffers, their versions, and what they gave

    @classmethod
    def build(cls, k: int | None, seed: int | None, **options: Any) -> Self:
        """For callers that treat all methods alike: one that finds its own `k` ignores it."""
        return cls(seed=seed, **({} if cls.finds_own_k else {"k": k}), **options)

    @classmethod
    def target(cls) -> str:
        """As Hydra's `_target_` names it."""
        return f"{cls.__module__}.{cls.__qualname__}"

    # The mathematics.

    def start(self, docs: Documents, random: torch.Generator) -> None:
        """Set the starting state. `random` is seeded, and on the CPU so that devices draw alike."""

    @abstractmethod
    def run_pass(self, docs: Documents, number: int) -> Pass:
        """Take pass `number`, counted from 0."""

    def finish(self, docs: Documents) -> None:
        """Assign the `learned` buffers, most important topic first. Leave `work` as it is: it may go on."""

    def diagnose(self) -> None:
        """After the last `finish`: warn of a doubtful result, or refuse it."""

    @abstractmethod
    def infer(self, counts: Csr) -> Tensor:
        """Scores (N, K) of rows of counts. A row's scores must not depend on the other rows."""

    @property
    @abstractmethod
    def topic_word(self) -> Tensor:
        """(K, V); columns follow `vocabulary`. It is a copy, since callers rescale it in place."""

    def log_likelihood(self, seen: Csr, rest: Csr) -> Tensor:
        """Each document's log-probability of its `rest` tokens given its `seen` ones, (N,) in float64."""
        if self.scores != "shares":
            raise InputError(
                f"{self.name} cannot be measured on held-out documents, since its scores are not shares; "
                "give its class a log_likelihood."
            )
        return mixture_log_likelihood(rest, self.infer(seen), self.topic_word)

    def heldout_score(self, corpus: Any, seed: int) -> float:
        """Behind `heldout`. A method with another `heldout_measure` overrides it, and `measure_heldout`."""
        return self._completed(split_blocks(self.counts_of(corpus), seed))[0]

    def measure_heldout(self, fold: Fold) -> dict[str, float]:
        """For a study: `heldout` is the method's own measure, and `gain` its lead over word frequencies."""
        perplexity, log_likelihood = self._completed(fold.halves)
        return {"heldout": perplexity, "gain": fold.gain(log_likelihood.cpu().numpy())}

    def _completed(self, blocks: Iterable[Halves]) -> tuple[float, Tensor]:
        """The completion perplexity, and each document's `log_likelihood`."""
        perplexity, parts = CompletionPerplexity().to(self.device), []
        for halves in blocks:
            seen, rest = (Csr.from_scipy(half, self.device) for half in halves)
            parts.append(self.log_likelihood(seen, rest))
            perplexity.update(parts[-1], rest.row_sums())
        return float(perplexity.compute()), torch.cat(parts)

    def scree(self) -> Tensor:
        """The values in which a study looks for an elbow, largest first, if the method has any."""
        return torch.empty(0)

    def truncated(self, k: int) -> Self:
        """The fitted model with only its first `k` topics, if `is_nested`."""
        raise InputError(f"The first topics of {self.name} are not a smaller fit; fit it again with k={k}.")

    @property
    def prior_sum(self) -> float | None:
        """Of the Dirichlet prior with which a mixture scores documents, if it has one."""
        return None

    @property
    def sizes_and_prior(self) -> tuple[Tensor, Tensor | None]:
        """For a fit that goes on from this one: the topics' relative sizes and alpha, as far as known."""
        return torch.ones(self.k, device=self.device), None

    @property
    def settled_options(self) -> dict[str, Any]:
        """With the choices that k decided written out, so that a fit at another k differs in k alone."""
        return asdict(self.options)

    @property
    def refits_from_own_topics(self) -> bool:
        """Or `refit` starts afresh."""
        return False

    def refit(self, corpus: Corpus) -> "TopicModel[Any]":
        """A model with this one's settings, fitted to other documents of the same vocabulary."""
        return self.build(self.k, self.seed, **asdict(self.options)).fit(corpus, self.device)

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

    def derived(self, make: Callable[[], T]) -> T:
        """What `infer` needs of the buffers alone: `make()`, cached until one is replaced or changed."""
        buffers = [buffer for buffer in self._buffers.values() if buffer is not None]
        versions = [None if buffer.is_inference() else buffer._version for buffer in buffers]
        if not self._derived or versions != self._derived[1] or not all(map(is_, buffers, self._derived[0])):
            self._derived = buffers, versions, make()
        return self._derived[2]

    # What users call.

    def fit(
        self,
        corpus: Corpus | Iterable[str],
        device: str | torch.device = "auto",
        *,
        checkpoints: str | PathLike[str] | None = None,
        checkpoint_minutes: float | None = None,
        **trainer_options: Any,
    ) -> Self:
        """Fit a Corpus or texts from scratch, and stay on `device`. `trainer_options` go to `pl.Trainer`.

        With a folder for `checkpoints`, a fit that was stopped goes on when it is started again.
        """
        if checkpoints is None and checkpoint_minutes is not None:
            raise InputError("checkpoint_minutes needs a folder to save in; add checkpoints=FOLDER.")
        savers = [] if checkpoints is None else [Checkpoints(checkpoints, checkpoint_minutes)]
        corpus, names = self.prepared(corpus), self.option_names
        with explaining_memory(f"Lower {names.size} or data.max_words, or {names.fewer_documents}"):
            trainer.fit(self, corpus, kernels.resolve_device(device), trainer_options, savers)
        for saver in savers if self.is_done else []:  # and not cut short by max_time or the like
            saver.discard()
        return self

    def prepared(self, documents: Corpus | Iterable[str]) -> Corpus:
        """The corpus that `fit` makes of these. With keywords, its vocabulary may differ from a Corpus's."""
        return documents if isinstance(documents, Corpus) else Corpus.from_texts(documents)

    def check_memory(self, corpus: Corpus, device: str | torch.device = "auto", share: float = 1) -> None:
        """Raise the InputError with which `fit` would refuse this `share` of a corpus for lack of memory."""
        self.check_size(
            memory.Size.of(corpus.counts, self.first_k).part(share), kernels.resolve_device(device)
        )

    def check_size(self, size: memory.Size, device: torch.device) -> None:
        memory.check_fit(self.name, self.memory_needed, size, device, self.option_names)

    @property
    def history(self) -> list[dict[str, float]]:
        """Each pass's curves."""
        queued = [(each, name) for each in self._history for name in each if torch.is_tensor(each[name])]
        values = torch.stack([curves[name] for curves, name in queued]).tolist() if queued else []
        for (curves, name), value in zip(queued, values, strict=True):
            curves[name] = value
        return self._history

    def require_fitted(self) -> None:
        if self._encoder is None:
            raise InputError(f"This {type(self).__name__} has not been fitted yet; call fit(corpus) first.")

    @property
    def encoder(self) -> Encoder:
        """The vocabulary and text settings of the corpus that was fitted."""
        self.require_fitted()
        return cast(Encoder, self._encoder)

    @property
    def vocabulary(self) -> list[str]:
        return self.encoder.vocabulary

    @property
    def poles(self) -> tuple[str, ...]:
        return ("positive", "negative") if self.scores == "signed" else ("positive",)

    @explaining_memory(MAKE_ROOM)
    def top_word_ids(self, n: int = 10, pole: str = "positive") -> Tensor:
        """(K, n) positions in the vocabulary, heaviest first; ties go to the earlier word."""
        n = min(whole_number("The number of top words", n, 1), len(self.vocabulary))
        require(pole in self.poles, f"For {self.name}, pole", pole, " or ".join(self.poles))
        return top_word_ids(self.topic_word if pole == "positive" else -self.topic_word, n)

    def top_words(self, n: int = 10, pole: str = "positive") -> list[list[str]]:
        """Each topic's `n` heaviest words. Signed methods also have a "negative" pole."""
        vocabulary = self.vocabulary
        return [[vocabulary[word] for word in topic] for topic in self.top_word_ids(n, pole).tolist()]

    def measured_words(self, n: int) -> list[list[str]]:
        """The top words on which coherence is scored: a topic's own keywords would flatter it."""
        own = {each.topic: set(each.terms) for each in self.keyword_topics}
        topics = enumerate(self.top_words(n + max(map(len, own.values()), default=0)))
        return [
            [word for word in words if word not in own.get(at, ())][:n] or words[:n] for at, words in topics
        ]

    @property
    def keyword_topics(self) -> list[KeywordTopic]:
        return [KeywordTopic(**each) for each in self.summary.get("keyword_topics", [])]

    @property
    def labels(self) -> dict[int, str]:
        """The names of the keyword topics, and any that came from an earlier model."""
        return {topic: label for topic, label in enumerate(self.summary.get("labels", [])) if label}

    def counts_of(self, documents: Any) -> Any:
        """A Corpus, texts or token lists as scipy counts of this model's words, one row per input row."""
        return self.encoder.counts_of(documents)

    @explaining_memory(IN_PARTS)
    def heldout(self, corpus: Any, seed: int = 0) -> float:
        """The `heldout_measure` of documents that the model was not fitted to."""
        return self.heldout_score(corpus, whole_number("seed", seed, 0))

    @explaining_memory(IN_PARTS)
    @torch.no_grad()
    def transform(self, documents: Any) -> Tensor:
        """Scores (N, K) of a Corpus, texts or token lists; NaN in the rows that have no known word."""
        counts, device = self.counts_of(documents), self.device
        if counts.nnz + counts.shape[0] * self.k <= _SCORED_AT_A_TIME:
            scores = self.infer(Csr.from_scipy(counts, device))
        else:
            memory.check_scores(memory.Size.of(counts, self.k), device)
            scores = torch.empty(counts.shape[0], self.k, dtype=torch.float32, device=device)
            for rows, block in row_blocks(counts, _SCORED_AT_A_TIME, row_size=self.k):
                scores[rows] = self.infer(Csr.from_scipy(block, device))
        if len(empty := np.flatnonzero(counts.indptr[1:] == counts.indptr[:-1])):
            scores[torch.from_numpy(empty).to(device)] = torch.nan
        return scores

    def forward(self, documents: Any) -> Tensor:
        """Behind `model(documents)` and `trainer.predict`."""
        return self.transform(documents)

    def evaluate(self, reference: Corpus, measures: Sequence[Measure]) -> Evaluation:
        """These measures of the topics' top words, counted on `reference`."""
        n = max(measure.words for measure in measures)
        return evaluate(self.top_words(n), reference, measures, self.device, self.measured_words(n))

    def describe(self) -> str:
        """Sentences for a paper: this fit's algorithm and settings, and how they depart from those cited."""
        self.require_fitted()
        return self.description() + descriptions.steering(self)

    @property
    def references(self) -> list[str]:
        """The works that `describe` cites."""
        return citations.references(self.describe())

    def _repr_html_(self) -> str | None:
        return None if self._encoder is None else descriptions.topic_table(self)

    @explaining_memory(MAKE_ROOM)
    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write a folder that `tt.load` reads on any device."""
        if names := [name for name, _ in self.named_parameters()]:  # it would load with untrained ones
            raise InputError(f"Parameters such as {names[0]} are not saved; copy them to `learned` tensors.")
        model_folder.write(path, self.to_json(), dict(self.named_buffers(remove_duplicate=False)), overwrite)

    def to_json(self) -> dict[str, Any]:
        """All of a fitted model but its tensors."""
        return {
            "topictorch": self.summary.get("topictorch", __version__),
            "method": self.name,
            "k": self.k,
            "seed": self.seed,
            "options": asdict(self.options),
            "summary": self.summary,
            "history": self.history,
            "encoder": self.encoder.to_json(),
        }

    def restore(self, saved: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> Self:
        """Become the model that gave `saved` by `to_json`."""
        self.k, self.summary, self._history = saved["k"], dict(saved["summary"]), list(saved["history"])
        self._encoder = Encoder.from_json(saved["encoder"])
        if saved["topictorch"] != __version__:  # a paper must name the release that made the fit
            self.summary["topictorch"] = saved["topictorch"]
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor.to(self.device, copy=True))  # a file may be only mapped
        return self

    @explaining_memory(MAKE_ROOM)
    def _apply(self, convert: Any, recurse: bool = True) -> Self:
        """Behind `to`, `double` and `half`. The kernels would misread weights of another type."""
        if convert(torch.empty(0, dtype=torch.float32)).dtype != torch.float32:
            raise InputError("Models compute in float32; convert a result, as in model.topic_word.double().")
        self._derived = None
        return super()._apply(convert, recurse)

    # A fit's course, as Lightning's hooks. One step, and one epoch, is one pass over the corpus.

    @torch.no_grad()
    def on_fit_start(self, corpus: Corpus | None = None) -> None:
        self._began = time.perf_counter()
        corpus = corpus_of(self.trainer) if corpus is None else corpus
        resumed, self._resumed = self._resumed, None
        if self._trainer is not None and not resumed and trainer.is_spent(self.trainer):
            raise InputError("This Trainer has reached its max_epochs or max_steps; make a new one.")
        docs = Documents.of(corpus, self.device)
        docs.require_cooccurrence()
        limit = self.max_k(len(docs), docs.n_words)
        if not self.finds_own_k and self.k > limit:
            raise InputError(
                f"k must be from 1 to {limit:,} for {self.name} on {len(docs):,} documents "
                f"and {docs.n_words:,} words, not {self.k:,}."
            )
        self.check_memory(corpus, self.device)
        if resumed and resumed["digest"] != self.fit_digest(corpus):
            raise InputError(
                "This checkpoint belongs to another corpus, settings, device or version; fit without it."
            )
        self._encoder, self._corpus, self._docs, self.loaded_from = None, corpus, docs, None
        self._history, self.summary = [], {"converged": False}
        self.start(docs, torch.Generator().manual_seed(self.seed))
        if resumed:
            self._history, self.summary = list(resumed["history"]), dict(resumed["summary"])
            self.work.load_state_dict(copied_to(resumed["work"], self.device))
            self._began -= resumed["seconds"]

    def on_train_start(self) -> None:
        for number, curves in enumerate(self.history, 1):  # the passes that a resumed fit took before
            for logger in self.loggers:
                logger.log_metrics(curves, number)

    @property
    def is_done(self) -> bool:
        return self.summary["converged"] or len(self._history) >= self.options.passes

    @torch.no_grad()
    def training_step(self, batch: Any = None) -> None:
        if not self.is_done:  # as it is when resumed after its last pass
            outcome = self.run_pass(self._docs, len(self._history))
            require(isinstance(outcome, Pass), f"The result of {self.name}'s run_pass", outcome, "a tt.Pass")
            self._history.append(dict(outcome.curves))
            self.summary["converged"] = outcome.converged
        if self._trainer is not None:
            cast(Any, self.optimizers()).step()  # moves global_step, and with it checkpoints
            self._log_pass(self._history[-1])
            self.trainer.should_stop |= self.is_done

    def validation_step(self, batch: tuple[Corpus | None, Corpus]) -> None:
        """Log the held-out measure of the test documents, and the top words' measures on the reference."""
        test, reference = batch
        if test is None or self.trainer.sanity_checking:  # which comes before the first pass
            return
        model = self.snapshot()
        measures = MEASURES["c_npmi"], MEASURES["diversity"]
        values = model.evaluate(reference, measures).values
        values["heldout"] = model.heldout(test, self.seed)
        self._log_pass({f"val_{name}": value for name, value in values.items()})

    def _log_pass(self, values: Mapping[str, Any]) -> None:
        self.log_dict({**values, "step": len(self._history)}, on_step=False, on_epoch=True, batch_size=1)

    def on_train_end(self) -> None:
        self._finish()
        try:
            if not list(self.buffers()):
                raise FitError(f"{self.name} has no result to keep; name its tensors in `learned`.")
            self.diagnose()
            if not torch.stack([buffer.sum().isfinite() for buffer in self.buffers()]).all():
                raise FitError(f"Training {self.name} diverged. Try a smaller learning rate or step size.")
        except FitError:
            self._encoder = None
            raise
        self.drop_work()
        if not self.summary["converged"]:
            cause = f"; raise {self.option_names.prefix}passes" if self.is_done else ", when it was stopped"
            warn(f"{self.name} was still improving after {len(self.history)} passes{cause}.")

    def on_fit_end(self) -> None:
        if self._encoder is None and self._history:  # resumed at the Trainer's limit, so no training began
            self.on_train_end()

    @torch.no_grad()
    def _finish(self) -> None:
        self.finish(self._docs)
        self._encoder = self._corpus.encoder
        self.summary |= {
            "passes": len(self.history),
            "fit_seconds": time.perf_counter() - self._began,
            "device": self.device.type,
            "kernels": kernels.backend_for(self.device),
        }

    @torch.inference_mode(False)  # or what this caches in `work` could not be updated by the next pass
    def snapshot(self) -> Self:
        """A copy that shares the tensors. During a fit it is the model so far, until the next pass."""
        model = copy(self)
        model._buffers, model.summary = dict(self._buffers), deepcopy(self.summary)
        if self._encoder is None and "_docs" in vars(self):
            model._finish()
        return model

    def drop_work(self) -> None:
        """Free what only a fit needs, however that ended."""
        self.work = self._resumed = self.checkpointer = self._derived = None
        if (corpus := vars(self).pop("_corpus", None)) is not None:
            vars(self).pop("_docs").release(corpus)

    def configure_optimizers(self) -> Any:
        return trainer.StepCounter()

    # Checkpoints.

    def fit_digest(self, corpus: Corpus) -> str:
        """Equal for fits that take the same course."""
        settings = self.name, self.first_k, self.seed, asdict(self.options), self.device.type
        return digest(
            corpus.fingerprint, settings, source_digest("methods", "kernels"), class_digest(type(self))
        )

    def fit_state(self) -> dict[str, Any]:
        """Between steps: tensors and JSON values from which `resume_from` goes on to the same result."""
        return {
            "digest": self.fit_digest(self._corpus),
            "history": self.history,
            "summary": self.summary,
            "seconds": time.perf_counter() - self._began,
            "work": self.work.state_dict(),
        }

    def resume_from(self, state: dict[str, Any]) -> None:
        """Have the next fit go on from a `fit_state`."""
        self._resumed = state

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        add_to_checkpoint(self, checkpoint)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        take_from_checkpoint(self, checkpoint)
