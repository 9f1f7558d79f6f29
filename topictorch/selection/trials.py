"""One fit of a study, and its measures. This is all that a worker runs."""

import math
import time
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from topictorch import kernels
from topictorch.blocks import row_lengths
from topictorch.corpus import Corpus
from topictorch.corpus.folds import LEFT_OUT, has_words
from topictorch.engines.local import code_version
from topictorch.errors import FitError, record_warnings
from topictorch.measures import MEASURES, Measure
from topictorch.methods.core.heldout import Fold
from topictorch.methods.core.model import TopicModel
from topictorch.methods.core.options import OptionNames
from topictorch.metrics import split_tokens
from topictorch.selection.matching import UNSCORED, halves_z, leading, standardised
from topictorch.selection.scores import WHOLE
from topictorch.storage.arrays import Entry
from topictorch.storage.checksums import digest, source_digest

COMPARED_DOCUMENTS, CODED_ROWS = 2000, 5000  # at most: on which fits are compared with each other, and codes
TREE_WORDS = 10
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
        part = WHOLE if self.fold is None else f"fold {self.fold}"
        return ", ".join([self.method, *[f"k={self.k}"] * (self.k is not None), part, f"seed {self.seed}"])


@dataclass(frozen=True, eq=False)
class TrialResult:
    """What is recorded of a fit. It grows with K, not with the corpus."""

    by_topic: dict[str, list[float]]  # the measures that have a value for each topic
    top_words: np.ndarray  # (K, n) positions in the vocabulary, heaviest first
    scores: np.ndarray  # (n, K) of the study's `compared` documents, standardised, in float16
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
    codes: np.ndarray | None = None  # the number of each input row's code, or UNSCORED
    _cached_folds: dict[int, Fold] = field(default_factory=dict)

    def fold(self, number: int) -> Fold:
        if number in self._cached_folds:
            return self._cached_folds[number]
        training = self.corpus.documents_as_rows((self.folds != number) & (self.folds != LEFT_OUT))
        fold = Fold(training, self.corpus.documents_as_rows(self.folds == number), self.seed)
        if training.counts.nnz * (self.folds.max() + 1) <= CACHED_ENTRIES:
            self._cached_folds[number] = fold
        return fold

    @cached_property
    def compared(self) -> Any:
        """The counts of the documents by whose scores two fits' topics are paired."""
        return self.corpus.counts[self._sample(self.folds != LEFT_OUT, COMPARED_DOCUMENTS)]

    @cached_property
    def coded(self) -> tuple[Any, np.ndarray]:
        """The counts and codes of some rows that have both."""
        assert self.codes is not None
        counts = self.corpus.row_counts
        rows = self._sample((self.codes != UNSCORED) & (np.diff(counts.indptr) > 0), CODED_ROWS)
        return counts[rows], self.codes[rows]

    @cached_property
    def halves(self) -> list[tuple[Any, Any]]:
        """Of some of each fold's documents, the shortest first."""
        folds = range(self.folds.max() + 1)
        samples = (self.corpus.counts[self._sample(self.folds == fold, COMPARED_DOCUMENTS)] for fold in folds)
        return [split_tokens(each[row_lengths(each).argsort(kind="stable")], self.seed) for each in samples]

    def _sample(self, among: np.ndarray, most: int) -> np.ndarray:
        return np.random.default_rng(self.seed).permutation(np.flatnonzero(among))[:most]

    def forget_folds(self) -> None:
        self._cached_folds.clear()

    def key(self, trial: Trial, device_type: str) -> str:
        """Changes with anything that the fit's result depends on."""
        fit = str(trial), trial.cuts, asdict(trial.model().options)
        matching = source_digest("selection/matching.py")
        code = code_version(trial.model_class), matching, [each.name for each in word_measures()]
        return digest(self.fingerprint, device_type, self.kernels, fit, code)[:32]

    @cached_property
    def fingerprint(self) -> str:
        return digest(
            self.corpus.fingerprint, self.reference.row_fingerprint, self.folds, self.seed, self.codes
        )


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
        halves = [_scores(fitted, half) for half in data.halves[trial.fold]]
        coded = None if data.codes is None else _scores(fitted, data.coded[0])
        for k in trial.cuts or [fitted.k]:
            model = fitted.truncated(k) if trial.cuts else fitted
            values = model.measure_heldout(fold) | {"halves": halves_z(*(half[:, :k] for half in halves))}
            if coded is not None:
                values["codes"] = _adjusted_rand(
                    data.coded[1], leading(coded[:, :k], model.scores == "signed")
                )
            heldout += [(k, name, value) for name, value in values.items()]
        scores = standardised(_scores(model, data.compared)).astype(np.float16)
        # The other measures depend on how many of the topics are taken, which the search decides later.
        by_topic = [each for each in measures if each.by_topic]
        evaluation = model.evaluate(data.reference, by_topic)
    if not all(math.isfinite(value) for *_, value in heldout):
        raise FitError("Its held-out measure is not a finite number.")
    return TrialResult(
        by_topic=evaluation.by_topic,
        top_words=model.top_word_ids(n_words).int().cpu().numpy(),
        scores=scores,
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


def layer_of(data: StudyData, model: TopicModel[Any]) -> Entry:
    """What the tree of topics needs of a model."""
    labels = [model.labels.get(topic, "") for topic in range(model.k)]
    return {"words": model.top_words(TREE_WORDS), "labels": labels, "scores": _scores(model, data.compared)}


def fit_layer(data: StudyData, trial: Trial) -> Entry:
    """From a fit to all the documents that were searched."""
    is_searched = data.folds != LEFT_OUT
    is_all = (is_searched == has_words(data.corpus)).all()
    with kernels.use(data.kernels), record_warnings(quietly=True):
        corpus = data.corpus if is_all else data.corpus.documents_as_rows(is_searched)
        return layer_of(data, trial.model().fit(corpus, data.device))


def _scores(model: TopicModel[Any], counts: Any) -> np.ndarray:
    return model.transform(counts).cpu().numpy()


def _adjusted_rand(codes: np.ndarray, topics: np.ndarray) -> float:
    from sklearn.metrics import adjusted_rand_score

    return float(adjusted_rand_score(codes, topics))


def check_memory(data: StudyData, trial: Trial) -> None:
    corpus = data.corpus if trial.fold is None else data.fold(trial.fold).training
    trial.model().check_memory(corpus, data.device)
