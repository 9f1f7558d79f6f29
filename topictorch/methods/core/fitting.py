"""The course of a fit: its start, its passes and its end, in a plain loop or under Lightning."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from itertools import product
from os import PathLike
from typing import Any, ClassVar, Self, cast

import pytorch_lightning as pl
import torch
from torch import Tensor

from topictorch import kernels
from topictorch.corpus import Corpus, Encoder
from topictorch.errors import FitError, InputError, warn
from topictorch.methods.core import memory, trainer
from topictorch.methods.core.checkpoints import Checkpoints, checksum_of
from topictorch.methods.core.data import Documents
from topictorch.methods.core.state import Resumable, copied_to
from topictorch.settings import defaults
from topictorch.storage.checksums import digest, source_digest


@dataclass(frozen=True)
class Pass:
    """How one pass went. `curves` are drawn in TensorBoard; the first is shown by the progress bar."""

    curves: Mapping[str, float | Tensor]  # a tensor is not waited for until `history` is read
    converged: bool = False


class Fitting(pl.LightningModule, ABC):
    """The half of `base.TopicModel` that learns."""

    name: ClassVar[str]
    size_option: ClassVar[str] = "k"  # the option that bounds the number of topics
    k: int
    seed: int
    options: Any

    def __init__(self) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.work: Any = None
        self.summary: dict[str, Any] = {}  # facts about the fit, as JSON
        self._history: list[dict[str, Any]] = []
        self._encoder: Encoder | None = None
        self.checkpointer: Checkpoints | None = None  # during a fit that has one
        self._resumed: dict[str, Any] | None = None

    # The mathematics.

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
            trainer.fit(self, corpus, target, trainer_options)
            return self
        minutes = (
            defaults("config")["checkpoint_minutes"] if checkpoint_minutes is None else checkpoint_minutes
        )
        saver = Checkpoints(checkpoints, minutes)
        trainer.fit(self, corpus, target, trainer_options, saver)
        if self.is_done:  # and not cut short by max_time or the like
            saver.discard()
        return self

    def check_memory(self, corpus: Corpus, device: str | torch.device = "auto") -> None:
        """Raise the InputError with which `fit` would refuse a corpus that it has no room for."""
        memory.check(self, memory.Size.of(corpus.counts, self.first_k), kernels.resolve_device(device))

    @property
    def history(self) -> list[dict[str, float]]:
        """Each pass's curves."""
        queued = [
            (curves, name) for curves in self._history for name in curves if torch.is_tensor(curves[name])
        ]
        values = torch.stack([curves[name] for curves, name in queued]).tolist() if queued else []
        for (curves, name), value in zip(queued, values, strict=True):
            curves[name] = value
        return self._history

    @history.setter
    def history(self, history: list[dict[str, float]]) -> None:
        self._history = history

    # A fit's course, which `training.fit` or Lightning's hooks follow.

    @torch.no_grad()
    def begin(self, corpus: Corpus) -> None:
        self._began = time.perf_counter()
        resumed, self._resumed = self._resumed, None
        docs = Documents.of(corpus, self.device)
        docs.require_company()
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
        self._encoder, self._corpus, self._docs = None, corpus, docs
        self.history, self.summary = [], {"converged": False}
        self.start(docs, torch.Generator().manual_seed(self.seed))
        if resumed:
            self.history, self.summary = list(resumed["history"]), dict(resumed["summary"])
            self.work.load_state_dict(copied_to(resumed["work"], self.device))
            self._began -= resumed["seconds"]

    @property
    def is_done(self) -> bool:
        return self.summary["converged"] or len(self._history) >= self.max_passes

    @torch.no_grad()
    def advance(self) -> None:
        outcome = self.run_pass(self._docs, len(self._history))
        self._history.append(dict(outcome.curves))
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
        settings = self.name, self.first_k, self.seed, asdict(self.options), self.device.type
        return digest(corpus.fingerprint, settings, source_digest("methods", "kernels"))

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
        return trainer.StepCounter()

    def on_fit_start(self) -> None:
        self.begin(trainer.corpus_of(self.trainer))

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
            checkpoint["checksum"] = checksum_of(checkpoint["fit"])

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if "fit" not in checkpoint or self._trainer is None:
            raise InputError(
                "Lightning's checkpoints only resume a fit that was under way, through ckpt_path; "
                "keep a fitted model with model.save and tt.load."
            )
        if checkpoint.get("checksum") != checksum_of(checkpoint["fit"]):
            raise InputError("This checkpoint is damaged, or from another version; fit without it.")
        self.resume_from(checkpoint["fit"])
        checkpoint["state_dict"] = self.state_dict()  # the buffers come back with the work
