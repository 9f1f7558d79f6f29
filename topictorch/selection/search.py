"""Running a plan, and making its table of scores. What is recorded is read, and the rest is fitted."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from topictorch import __version__
from topictorch.corpus.folds import divided_clusters
from topictorch.engines.local import Engine
from topictorch.errors import FitError, InputError, warn
from topictorch.measures import COHERENCE_WORDS
from topictorch.methods.core.heldout import COMPLETION_PERPLEXITY
from topictorch.metrics.evaluation import evaluate
from topictorch.selection.elbow import elbow
from topictorch.selection.findings import Findings, MethodInfo, StudyInfo
from topictorch.selection.matching import canonical_correlations, matched
from topictorch.selection.plan import Plan
from topictorch.selection.scores import PRIORS, SCORES, SPECTRA
from topictorch.selection.trials import StudyData, Trial, TrialResult, check_memory, run_trial, word_measures
from topictorch.storage.finished import FinishedWork

Fits = Mapping[Trial, TrialResult]
Score = tuple[Trial, int, str, float]  # with K, the measure and its value


class Search:
    def __init__(self, plan: Plan, finished: FinishedWork, engine: Engine) -> None:
        self.plan, self.finished, self.engine = plan, finished, engine
        self.keys = {trial: plan.data.key(trial, engine.device_type) for trial in plan.trials}
        entries = {trial: finished.get(key) for trial, key in self.keys.items()}
        self.fits = {trial: TrialResult(**entry) for trial, entry in entries.items() if entry}
        self.failures: dict[Trial, str] = {}  # never recorded, so the next run tries them again
        self.pending = [trial for trial in plan.trials if trial not in self.fits]

    def check_memory(self) -> None:
        """Refuse a search whose largest fits cannot fit, and warn if the recommended models may not."""
        smallest_fold = int(np.bincount(self.plan.data.folds + 1)[1:].argmin())
        largest = {trial.method: trial for trial in sorted(self.pending, key=lambda trial: trial.k or 0)}
        searching = [replace(trial, fold=smallest_fold) for trial in largest.values()]
        whole = [replace(trial, fold=None, k=max(trial.cuts, default=trial.k)) for trial in largest.values()]
        faults = dict(self.engine.map(check_memory, self.plan.data, [*searching, *whole]))
        if refusals := [faults[trial] for trial in searching if faults[trial]]:
            raise InputError(f"No fit was started. {refusals[0]}")
        if tight := [trial.method for trial in whole if faults[trial]]:
            warn(
                f"The search has room, but {', '.join(tight)} at the largest K would not have it on all the "
                "documents. If so large a K is recommended, the study will end without that model."
            )

    def run(self) -> Iterator[Trial]:
        """Yield each pending fit as it ends, well or badly."""
        for trial, outcome in self.engine.map(run_trial, self.plan.data, self.pending, self.plan.cost):
            if isinstance(outcome, Exception):
                self.failures[trial] = str(outcome)
            else:
                self.finished.put(self.keys[trial], vars(outcome))
                self.fits[trial] = outcome
            yield trial

    def findings(
        self, identity: str, scope: dict[str, list[Any]], source: str, reference: str | None
    ) -> Findings:
        plan, options, data = self.plan, self.plan.options, self.plan.data
        if not self.fits:
            trial, reason = next(iter(self.failures.items()))
            raise FitError(f"Every fit of the study failed. For {trial}: {reason}")
        info = StudyInfo(
            identity=identity,
            scope=scope,
            source=source,
            topictorch=__version__,
            methods={method: self._method_info(method) for method in options.methods},
            grid=plan.grid,
            folds=options.folds,
            seeds=options.seed_list(data.seed),
            documents=plan.documents,
            clustered=data.corpus.clusters is not None,
            divided_clusters=divided_clusters(data.corpus, data.folds),
            searched=plan.searched,
            words=len(data.corpus.vocabulary),
            tokens=data.corpus.n_tokens,
            windows=data.reference.tokens is not None,
            as_published=options.as_published,
            device=self.engine.device_type,
            reference=reference,
            codes=options.codes,
            keyword_topics=list(options.keywords or ()),
            fits=len(self.fits),
            failures=[(str(trial), self.failures[trial]) for trial in plan.trials if trial in self.failures],
        )
        return Findings(_score_table(plan, self.fits), _spectrum_table(plan, self.fits), info)

    def in_folds(self, method: str, k: int) -> list[np.ndarray]:
        """The compared documents' scores under each fold's fit, with the first seed."""
        seed = self.plan.options.seed_list(self.plan.data.seed)[0]
        return [
            self.fits[trial].scores[:, :k].astype(np.float32)
            for trial in self.plan.trials
            if trial in self.fits
            and (trial.method, trial.seed) == (method, seed)
            and k in (trial.cuts or [trial.k])
        ]

    def _method_info(self, method: str) -> MethodInfo:
        model = self.plan.trial(method, self.plan.options.least_k).model()
        fits = [self.fits[t] for t in self.plan.trials if t.method == method and t in self.fits]
        title = type(model).__name__
        return MethodInfo(
            title=title if title.lower() == method else method.upper(),
            heldout=model.heldout_measure.name,
            higher_is_better=model.heldout_measure.higher_is_better,
            has_perplexity=model.heldout_measure == COMPLETION_PERPLEXITY,
            signed=model.scores == "signed",
            shares=model.scores == "shares",
            finds_own_k=model.finds_own_k,
            options=self.plan.options.for_method(method, None, model.finds_own_k),
            skipped=self.plan.skipped.get(method, []),
            seconds=sum(fit.seconds for fit in fits),
            warnings=Counter(warning for fit in fits for warning in fit.warnings).most_common(3),
        )


def _score_table(plan: Plan, fits: Fits) -> pl.DataFrame:
    alike: dict[str, dict[Trial, TrialResult]] = defaultdict(dict)  # the folds of one method, K and seed
    for trial in sorted(fits, key=lambda trial: trial.fold or 0):
        alike[repr((trial.method, trial.k, trial.seed, trial.options))][trial] = fits[trial]
    scores: list[Score] = []
    for folds in alike.values():
        first = next(iter(folds))
        for k in first.cuts or (_heaviest(plan, fits, first.method) if first.k is None else [first.k]):
            scores += _stability(folds, k)
            for trial, fit in folds.items():
                scores += [(trial, k, *pair) for pair in _word_scores(plan.data, fit, k).items()]
        for trial, fit in folds.items():
            scores += [(trial, *row) for row in fit.heldout]
            if fit.scree:
                scores.append((trial, len(fit.scree), "elbow", elbow(fit.scree)))

    priors = PRIORS if plan.options.is_of_priors else {}
    rows = [
        (trial.method, k, trial.fold, trial.seed, measure, value, *(str(trial.options[p]) for p in priors))
        for trial, k, measure, value in scores
    ]
    table = pl.DataFrame(rows, SCORES | priors, orient="row").filter(pl.col("value").is_finite())
    return _ordered(table, plan, *priors, "k", "fold", "seed", "measure")


def _spectrum_table(plan: Plan, fits: Fits) -> pl.DataFrame:
    rows = [
        (trial.method, trial.fold, trial.seed, rank, value)
        for trial, fit in fits.items()
        for rank, value in enumerate(fit.scree, 1)
    ]
    return _ordered(pl.DataFrame(rows, SPECTRA, orient="row"), plan, "fold", "seed", "rank")


def _ordered(table: pl.DataFrame, plan: Plan, *columns: str) -> pl.DataFrame:
    """The same whichever fit ended first."""
    return table.sort(pl.col("method").cast(pl.Enum(plan.options.methods)), *columns)


def _heaviest(plan: Plan, fits: Fits, method: str) -> list[int]:
    """HDP's curve runs over its K heaviest topics, as far as every fit has that many."""
    fewest = min(len(fit.top_words) for trial, fit in fits.items() if trial.method == method)
    return [k for k in plan.grid if k < fewest] + [fewest] * (fewest <= plan.grid[-1])


def _word_scores(data: StudyData, fit: TrialResult, k: int) -> dict[str, float]:
    """The measures of the first `k` topics' top words."""
    vocabulary = data.corpus.vocabulary
    words = [[vocabulary[word] for word in topic] for topic in fit.top_words[:k].tolist()]
    together = evaluate(words, data.reference, [each for each in word_measures() if not each.by_topic])
    return together.values | {name: float(np.mean(values[:k])) for name, values in fit.by_topic.items()}


def _stability(folds: Fits, k: int) -> Iterator[Score]:
    """Each fit's mean match with the other folds' fits."""
    method, matches = next(iter(folds)).model_class, defaultdict(list)
    for pair in combinations(folds, 2):
        ours, theirs = (folds[trial].scores[:, :k].astype(np.float32) for trial in pair)
        partners, correlation = matched(ours, theirs, method.scores == "signed")
        likeness = canonical_correlations(ours, theirs) if method.is_nested else np.abs(correlation)
        left, right = (folds[trial].top_words[:k, :COHERENCE_WORDS] for trial in pair)
        common = (left[:, :, None] == right[partners, None, :]).sum((1, 2))
        for trial in pair:
            matches[trial].append((likeness.mean(), (common / (2 * left.shape[1] - common)).mean()))
    for trial, pairs in matches.items():
        of_scores, of_words = np.mean(pairs, 0).tolist()
        yield trial, k, "stability", of_scores
        yield trial, k, "stability_jaccard", of_words
