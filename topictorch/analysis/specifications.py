"""Is an effect robust? The same regression under other choices of K, method, text settings and sample."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from topictorch import kernels
from topictorch.analysis.adjustment import Scorer, by_regression
from topictorch.analysis.refits import Refitting
from topictorch.analysis.regression import Regression
from topictorch.corpus import Corpus
from topictorch.corpus.variants import prepared_with
from topictorch.errors import InputError, record_warnings, warn
from topictorch.methods.core.model import TopicModel
from topictorch.methods.registry import method_named
from topictorch.selection.matching import correlations, standardised
from topictorch.storage.arrays import Entry

# The first that is not the model's own: the same units where there is a choice.
_OTHER_METHODS = {"shares": ("lda", "plsa"), "weights": ("lda",), "signed": ("fa", "lsa")}
_WORDS = 5


@dataclass(frozen=True, eq=False)
class Specification:
    varies: str
    name: str
    k: int
    method: str | None = None  # None is the model's own
    text: dict[str, Any] = field(default_factory=dict)  # the data options that differ


def specifications(model: TopicModel[Any], corpus: Corpus, vary: list[str]) -> list[Specification]:
    k, step = model.k, max(1, round(model.k / 4))
    other = next(name for name in _OTHER_METHODS[model.scores] if name != model.name)
    stem, phrases = model.encoder.rules.stemmer is None, not model.encoder.phrases
    fewest = max(2, len(model.keyword_topics))
    choices = [
        *(Specification("k", f"K = {near}", near) for near in (k - step, k + step) if near >= fewest),
        Specification("method", method_named(other).__name__, k, other),
        Specification("text", "with stems" if stem else "without stems", k, text={"stem": stem}),
        Specification("text", "with phrases" if phrases else "without phrases", k, text={"phrases": phrases}),
        Specification("split", "split sample", k),
    ]
    possible = {"k": not model.finds_own_k, "text": corpus.texts is not None}
    if "k" in vary and not possible["k"]:
        warn(f"{type(model).__name__} finds its own number of topics, so K is not varied.")
    if "text" in vary and not possible["text"]:
        warn("This corpus was given as tokens or counts, so its text settings are not varied.")
    return [each for each in choices if each.varies in vary and possible.get(each.varies, True)]


def estimate_under(shared: tuple[Refitting, Corpus, np.ndarray], specification: Specification) -> Entry:
    """Fit afresh, and estimate the effects on the topics nearest the model's, taking those as given.

    Topics are matched by their documents' scores, which needs no common vocabulary or method.
    """
    refitting, with_texts, outcomes = shared
    original, corpus, regression = refitting.model, refitting.corpus, refitting.regression
    with kernels.use(refitting.kernels), record_warnings(quietly=True):
        corpus = prepared_with(with_texts, **specification.text) if specification.text else corpus
        if specification.method is None:
            model = original.build(specification.k, original.seed, **original.settled_options)
        else:
            model = method_named(specification.method).build(specification.k, original.seed)
        corpus = model.prepared(corpus) if specification.text else corpus
        is_estimated, fitted = np.diff(corpus.row_counts.indptr) > 0, corpus
        if specification.varies == "split":
            is_estimated &= ~(half := refitting.half(0))
            fitted = corpus.subset(half)
        model.fit(fitted, refitting.device)
        regression = _on_rows(regression, rows := is_estimated[refitting.used])
        scorer = Scorer(corpus.row_counts[refitting.used & is_estimated], refitting.seed)
        adjusted = scorer.adjusted(model, by_regression(regression.design))
    ours, theirs = refitting.scores[rows], adjusted.scores
    correlation = correlations(ours, theirs)
    nearest = (np.abs(correlation) if model.scores == "signed" else correlation).argmax(1)
    signs = np.where(
        correlation[np.arange(len(nearest)), nearest] < 0, -1 if model.scores == "signed" else 1, 1
    )
    has_same_units = model.scores == original.scores == "shares"
    matching = np.zeros(correlation.shape[::-1])
    scale = 1 if has_same_units else ours.std(0) / theirs.std(0)[nearest].clip(1e-12)
    matching[nearest, np.arange(len(nearest))] = signs * scale
    # Two merged topics may have one counterpart, which then counts once.
    combined = (matching @ outcomes).clip(max=1) if has_same_units else matching @ outcomes
    scores, words = theirs @ combined, {pole: model.top_words(_WORDS, pole) for pole in model.poles}
    nearest_words = [
        words["negative" if sign < 0 else "positive"][at] for at, sign in zip(nearest, signs, strict=True)
    ]
    return {
        "estimate": regression.estimate(scores),
        "margin": regression.margin(np.sqrt(regression.variance(scores, adjusted.reliability))),
        "similarity": (standardised(scores) * standardised(ours @ outcomes)).sum(0),
        "words": [
            " + ".join(dict.fromkeys(", ".join(nearest_words[topic]) for topic in np.flatnonzero(column)))
            for column in outcomes.T
        ],
    }


def _on_rows(regression: Regression, rows: np.ndarray) -> Regression:
    design, clusters = regression.design[rows], np.unique(regression.clusters[rows], return_inverse=True)[1]
    if (
        np.linalg.matrix_rank(design / np.abs(design).max(0).clip(1e-30)) < design.shape[1]
        or clusters.max() < 1
    ):
        raise InputError("Its documents lack a level or a cluster that the formula needs.")
    return replace(regression, design=design, clusters=clusters)
