"""One fit of a study, and its measures. This is all that a worker runs."""

import math
import time
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np
import torch

from topictorch import __version__, kernels
from topictorch.corpus import Corpus
from topictorch.errors import FitError
from topictorch.methods.core.model import TopicModel
from topictorch.methods.core.storage import method_named
from topictorch.metrics import COHERENCE_WORDS, DIVERSITY_WORDS, MEASURES, coherences, top_word_ids
from topictorch.selection.advice import noting_warnings
from topictorch.selection.folds import LEFT_OUT
from topictorch.selection.heldout import Fold
from topictorch.selection.records import Record
from topictorch.storage.checksums import digest, source_digest

HEAVY_WORDS = 200  # of each topic, on which folds are compared
# In all the folds. Larger ones are cut again for each fit, since a kept fold holds every method's copies.
KEPT_ENTRIES = 50_000_000


@dataclass(frozen=True, eq=False)
class Trial:
    method: str
    k: int | None  # None where the method finds its own
    fold: int | None  # the one held out; None fits the whole corpus
    seed: int
    options: dict[str, Any] = field(default_factory=dict)
    cuts: tuple[int, ...] = ()  # the K that are read off this one fit, if it is an SVD

    def model(self) -> TopicModel[Any]:
        size = {} if self.k is None else {"k": self.k}
        return method_named(self.method)(seed=self.seed, **size, **self.options)

    def __str__(self) -> str:
        part = "all documents" if self.fold is None else f"fold {self.fold}"
        return ", ".join([self.method, *[f"k={self.k}"] * (self.k is not None), part, f"seed {self.seed}"])


@dataclass(frozen=True, eq=False)
class Material:
    """What all of a study's fits share. A worker gets it once, and keeps what it uploads."""

    corpus: Corpus
    reference: Corpus  # for coherence
    folds: np.ndarray  # of each document
    seed: int  # which halves the held-out documents
    device: str
    kernels: str
    _made: dict[int, Fold] = field(default_factory=dict)

    def fold(self, number: int) -> Fold:
        if number in self._made:
            return self._made[number]
        training = self.corpus.documents_as_rows((self.folds != number) & (self.folds != LEFT_OUT))
        fold = Fold(training, self.corpus.documents_as_rows(self.folds == number), self.seed)
        if training.counts.nnz * (self.folds.max() + 1) <= KEPT_ENTRIES:
            self._made[number] = fold
        return fold

    def forget_folds(self) -> None:
        self._made.clear()

    def key(self, trial: Trial, device_type: str) -> str:
        """Changes with anything that the fit's result depends on."""
        settings = asdict(trial) | {"options": asdict(trial.model().options)}
        return digest(self.fingerprint, code_version(), device_type, self.kernels, settings)[:32]

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.corpus.fingerprint, self.reference.row_fingerprint, self.folds, self.seed)


def measure(material: Material, trial: Trial) -> Record:
    """Fit to all folds but one, and measure on that one."""
    assert trial.fold is not None
    began, fold = time.perf_counter(), material.fold(trial.fold)
    # A search tries bad K on purpose, so its fits' warnings are kept and not shown.
    with kernels.use(material.kernels), noting_warnings(quietly=True) as said:
        fitted: Any = trial.model().fit(fold.training, material.device)
        heldout, model = [], fitted
        for k in trial.cuts or [fitted.k]:
            model = fitted.truncated(k) if trial.cuts else fitted
            heldout += [(k, name, value) for name, value in fold.measures(model).items()]
        by_topic = coherences(model.top_words(COHERENCE_WORDS), material.reference, device=model.device)
    if not all(math.isfinite(value) for *_, value in heldout):
        raise FitError("Its held-out measure is not a finite number.")
    heavy = top_word_ids(model.topic_word.abs(), HEAVY_WORDS)
    spectrum = fitted.spectrum if trial.cuts else fitted.weights if trial.k is None else torch.empty(0)
    return Record(
        coherence=torch.stack([by_topic[name] for name in MEASURES]).cpu().numpy(),
        top_words=model.top_word_ids(DIVERSITY_WORDS).int().cpu().numpy(),
        heavy_words=heavy.int().cpu().numpy(),
        heavy_weights=model.topic_word.gather(1, heavy).float().cpu().numpy(),
        spectrum=spectrum.double().cpu().sort(descending=True).values.numpy(),
        heldout=heldout,
        seconds=time.perf_counter() - began,
        warnings=said,
    )


def refit(material: Material, trial: Trial) -> tuple[TopicModel[Any], list[str]]:
    """The model of the whole corpus, on the CPU so that it can travel, and its warnings."""
    material.forget_folds()
    with kernels.use(material.kernels), noting_warnings(quietly=True) as said:
        return trial.model().fit(material.corpus, material.device).cpu(), said


def check_memory(material: Material, trial: Trial) -> None:
    corpus = material.corpus if trial.fold is None else material.fold(trial.fold).training
    trial.model().check_memory(corpus, material.device)


@cache
def code_version() -> str:
    """An edited checkout keeps its version number, so the code that fits and measures is read too."""
    selection = (f"selection/{name}.py" for name in ("trials", "heldout", "records"))
    sources = source_digest("methods", "metrics", "kernels", "measures.py", *selection)
    return digest(__version__, torch.__version__, sources)
