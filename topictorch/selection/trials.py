"""One fit of a study, and its measures. This is all that a worker runs."""

import math
import time
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from topictorch import kernels
from topictorch.corpus import Corpus
from topictorch.corpus.folds import LEFT_OUT
from topictorch.engines.local import code_version
from topictorch.errors import FitError, record_warnings
from topictorch.measures import MEASURES, Measure
from topictorch.methods.core.heldout import Fold
from topictorch.methods.core.model import TopicModel
from topictorch.methods.core.options import OptionNames
from topictorch.metrics import top_word_ids
from topictorch.storage.checksums import digest

HEAVY_WORDS = 200  # of each topic, on which folds are compared
# In all the folds. Larger ones are cut again for each fit, since a cached fold holds every method's copies.
CACHED_ENTRIES = 50_000_000


@dataclass(frozen=True, eq=False)
class Trial:
    """It holds the class and all of its options, since a worker does not see the user's YAML files."""

    method: str  # as in study.methods; two may share a class
    model_class: type[TopicModel[Any]]
    options: dict[str, Any]
    k: int | None  # None where the method finds its own
    fold: int | None  # the one held out; None fits the whole corpus
    seed: int
    cuts: tuple[int, ...] = ()  # the K that are read off this one fit, if its topics are nested

    def model(self) -> TopicModel[Any]:
        """Its warnings and errors name the options of a study."""
        model, size = self.model_class.build(self.k, self.seed, **self.options), "study.k"
        if self.model_class.finds_own_k:
            size = "study.truncation"
        elif self.cuts and self.k != self.cuts[-1]:
            size = "study.spectrum"
        fewer = f"leave {self.method} out of study.methods, or search on fewer documents (study.sample)"
        model.option_names = OptionNames(
            f"study.options.{self.method}.", size, "fit fewer documents" if self.fold is None else fewer
        )
        return model

    def __str__(self) -> str:
        part = "all documents" if self.fold is None else f"fold {self.fold}"
        return ", ".join([self.method, *[f"k={self.k}"] * (self.k is not None), part, f"seed {self.seed}"])


@dataclass(frozen=True, eq=False)
class TrialResult:
    """What is recorded of a fit. It grows with K, not with the corpus."""

    by_topic: dict[str, list[float]]  # the measures that have a value for each topic
    top_words: np.ndarray  # (K, n) positions in the vocabulary, heaviest first
    heavy_words: np.ndarray  # (K, m) those of largest weight, whatever its sign
    heavy_weights: np.ndarray
    scree: list[float]  # singular values, or HDP's weights; empty for the other methods
    heldout: list[tuple[int, str, float]]  # K, measure, value
    seconds: float
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class StudyData:
    """What all of a study's fits share. A worker gets it once, and keeps what it uploads."""

    corpus: Corpus
    reference: Corpus  # for coherence
    folds: np.ndarray  # of each document
    seed: int  # which halves the held-out documents
    device: str
    kernels: str
    _cached_folds: dict[int, Fold] = field(default_factory=dict)

    def fold(self, number: int) -> Fold:
        if number in self._cached_folds:
            return self._cached_folds[number]
        training = self.corpus.documents_as_rows((self.folds != number) & (self.folds != LEFT_OUT))
        fold = Fold(training, self.corpus.documents_as_rows(self.folds == number), self.seed)
        if training.counts.nnz * (self.folds.max() + 1) <= CACHED_ENTRIES:
            self._cached_folds[number] = fold
        return fold

    def forget_folds(self) -> None:
        self._cached_folds.clear()

    def key(self, trial: Trial, device_type: str) -> str:
        """Changes with anything that the fit's result depends on."""
        fit = str(trial), trial.cuts, asdict(trial.model().options)
        code = code_version(trial.model_class), [each.name for each in word_measures()]
        return digest(self.fingerprint, device_type, self.kernels, fit, code)[:32]

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.corpus.fingerprint, self.reference.row_fingerprint, self.folds, self.seed)


def word_measures() -> list[Measure]:
    """A study's measures of the topics' top words."""
    return [each for each in MEASURES.values() if each.in_studies and each.metric is not None]


def run_trial(data: StudyData, trial: Trial) -> TrialResult:
    """Fit to all folds but one, and measure on that one."""
    assert trial.fold is not None
    began, fold, measures = time.perf_counter(), data.fold(trial.fold), word_measures()
    n_words = max(each.words for each in measures)
    # A search tries bad K on purpose, so its fits' warnings are recorded and not shown.
    with kernels.use(data.kernels), record_warnings(quietly=True) as warnings:
        model = fitted = trial.model().fit(fold.training, data.device)
        heldout = []
        for k in trial.cuts or [fitted.k]:
            model = fitted.truncated(k) if trial.cuts else fitted
            heldout += [(k, name, value) for name, value in model.measure_heldout(fold).items()]
        # The other measures depend on how many of the topics are taken, which the search decides later.
        by_topic = [each for each in measures if each.by_topic]
        evaluation = model.evaluate(data.reference, by_topic)
    if not all(math.isfinite(value) for *_, value in heldout):
        raise FitError("Its held-out measure is not a finite number.")
    heavy = top_word_ids(model.topic_word.abs(), HEAVY_WORDS)
    return TrialResult(
        by_topic=evaluation.by_topic,
        top_words=model.top_word_ids(n_words).int().cpu().numpy(),
        heavy_words=heavy.int().cpu().numpy(),
        heavy_weights=model.topic_word.gather(1, heavy).float().cpu().numpy(),
        scree=fitted.scree().tolist(),
        heldout=heldout,
        seconds=time.perf_counter() - began,
        warnings=warnings,
    )


def refit(data: StudyData, trial: Trial) -> tuple[TopicModel[Any], list[str]]:
    """The model of the whole corpus, on the CPU so that it can travel, and its warnings."""
    data.forget_folds()
    with kernels.use(data.kernels), record_warnings(quietly=True) as warnings:
        model = trial.model().fit(data.corpus, data.device).cpu()
    del model.option_names  # the user's own later fits of it are no part of the study
    return model, warnings


def check_memory(data: StudyData, trial: Trial) -> None:
    corpus = data.corpus if trial.fold is None else data.fold(trial.fold).training
    trial.model().check_memory(corpus, data.device)
