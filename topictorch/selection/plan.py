"""Which fits a study needs, and about how long they take."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from topictorch.corpus import Corpus, folds
from topictorch.corpus.corpus import DOCUMENTS_PER_TOPIC, TOKENS_PER_TOPIC
from topictorch.engines.local import Cost
from topictorch.errors import InputError, warn
from topictorch.methods.registry import Method, method_named
from topictorch.selection.options import StudyOptions
from topictorch.selection.trials import StudyData, Trial
from topictorch.settings import defaults

# Steps of at most a half, so that any K between the ends is within about a fifth of one of these.
LADDER = (2, 3, 4, 5, 7, 10, 15, 20, 30, 40, 50, 75, 100, 150, 200)
# The networks cost more than all the others together, so beside LDA they are tried at four K at most.
NETWORKS, COARSE_LADDER = ("docnade", "nvdm"), (3, 5, 10, 20, 50)
CPU_TOKENS = 3_000_000  # the most that study.sample=auto searches without a GPU
MOST_FITS = 20_000

# Seconds of one core for a fit and its measures: for each million entries of the counts, for those and each
# topic, and for each 10,000 words and topic. They come from corpora of a few thousand documents.
_RATES = {
    "lsa": (0.2, 0.022, 0.002),
    "pca": (0.2, 0.021, 0.001),
    "fa": (0.3, 0.015, 0.007),
    "nmf": (0.3, 0.02, 0.013),
    "lda": (0.3, 0.034, 0.002),
    "hdp": (8.0, 0.0, 0.0),
    "docnade": (1.6, 0.04, 0.017),
    "nvdm": (2.7, 0.084, 0.018),
}
_LEAST_SECONDS, _REPORT_SECONDS = 0.1, 2
_CORES_IN_A_GPU = 50  # a guess; the progress bar soon goes by the clock

Classes = Mapping[str, Method]


@dataclass(frozen=True, eq=False)
class Plan:
    options: StudyOptions
    data: StudyData
    grid: list[int]
    bases: dict[str, Trial]  # each method with its own defaults, of which its trials are variants
    trials: list[Trial]  # the longest first
    skipped: dict[str, list[int]]  # the K that a method cannot fit to so small a corpus

    @cached_property
    def searched(self) -> int:
        return int((self.data.folds != folds.LEFT_OUT).sum())

    @cached_property
    def documents(self) -> int:
        return int(folds.has_words(self.data.corpus).sum())

    def trial(self, method: str, k: int | None, **further: Any) -> Trial:
        """The method's fit to all the documents, with the study's options and then the `further` ones."""
        base = self.bases[method]
        finds_own_k = base.model_class.finds_own_k
        options = base.options | self.options.for_method(method, k, finds_own_k) | further
        return replace(base, options=options, k=None if finds_own_k else k)

    def cost(self, trial: Trial) -> Cost:
        return Cost.of(trial.model(), self.data.corpus.counts, self.seconds(trial))

    def seconds(self, trial: Trial, device_type: str = "cpu", threads: int = 1) -> float:
        """An estimate."""
        share = 1 if trial.fold is None else (1 - 1 / self.options.folds) * self.searched / self.documents
        counts = self.data.corpus.counts
        work = core_seconds(trial.model_class.name, trial.k, share * counts.nnz, counts.shape[1])
        speed = _CORES_IN_A_GPU if device_type == "cuda" else threads**0.6  # threads gain less and less
        return _LEAST_SECONDS + work / speed

    def closing_seconds(self, device_type: str) -> float:
        """For what follows the search: a model of each method, the tree, and their reports."""
        middle, first = self.grid[len(self.grid) // 2], next(iter(self.bases))
        models = [self.trial(method, middle) for method in self.bases]
        tree = [self.trial("lda" if "lda" in self.bases else first, k) for k in self.grid]
        return (
            sum(self.seconds(each, device_type) + _REPORT_SECONDS for each in models)
            + sum(self.seconds(each, device_type) for each in tree) * self.searched / self.documents
        )


def make_plan(
    corpus: Corpus,
    reference: Corpus,
    options: StudyOptions,
    settings: dict[str, Any],
    device_type: str,
    classes: Classes,
    codes: np.ndarray | None = None,
) -> Plan:
    """`settings` are the top-level options: seed, k, device and kernels. `classes` need no YAML file."""
    seed = settings["seed"]
    assigned = folds.assign_folds(corpus, options.folds, seed, _share(corpus, options.sample, device_type))
    # No fit needs the texts, so they never travel to a worker.
    bare = replace(corpus, texts=None)
    counted_on = bare if reference is corpus else replace(reference, texts=None)
    data = StudyData(bare, counted_on, assigned, seed, settings["device"], settings["kernels"], codes)
    searched = assigned != folds.LEFT_OUT
    bearable = default_grid(int(searched.sum()), int(np.diff(corpus.offsets)[searched].sum()))
    grid = _grid(options, settings["k"], bearable)
    if grid == [1]:
        raise InputError("One topic cannot tell documents apart; a study needs a K of 2 or more.")
    fewest = int(searched.sum() - np.bincount(assigned[searched]).max())

    bases = {method: _base(method, classes, seed) for method in options.methods}
    plan, kinds = Plan(options, data, grid, bases, [], {}), []
    for method, base in bases.items():
        most = plan.trial(method, options.least_k).model().max_k(fewest, len(corpus.vocabulary))
        if not base.model_class.finds_own_k and grid[-1] > most:
            plan.skipped[method] = [k for k in grid if k > most]
        kinds += _kinds(plan, method, most)
    if not kinds:
        raise InputError(
            f"No K in study.k can be fitted to folds of {fewest:,} documents and {len(corpus.vocabulary):,} "
            "words; choose smaller ones."
        )
    runs = list(product(options.seed_list(seed), range(options.folds)))
    if len(kinds) * len(runs) > MOST_FITS:
        raise InputError(
            f"A study makes at most {MOST_FITS:,} fits, and this one has {len(kinds) * len(runs):,}; "
            "shorten study.k or study.seeds."
        )
    trials = (replace(kind, seed=seed, fold=fold) for kind in kinds for seed, fold in runs)
    return replace(plan, trials=sorted(trials, key=plan.seconds, reverse=True))


def _grid(options: StudyOptions, k: int, bearable: list[int]) -> list[int]:
    """With keywords, the usual numbers are those of the free topics, and none is tried too."""
    least, asked = options.least_k, options.k or [k] * options.is_of_priors
    if not asked:
        return [least + free for free in (0, *bearable)] if options.keywords else bearable
    if max(asked) < least:
        raise InputError(
            f"K counts the {least} keyword topics too; list numbers of {least} or more in study.k=."
        )
    if min(asked) < least:
        warn(f"K counts the {least} keyword topics too, so no smaller K is tried.")
    return sorted(each for each in asked if each >= least)


def default_grid(documents: int, tokens: int) -> list[int]:
    """Up to the first step past what the corpus can bear, so that the best K can lie inside."""
    bearable = min(documents / DOCUMENTS_PER_TOPIC, tokens / TOKENS_PER_TOPIC)
    top = next((k for k in LADDER if k >= max(bearable, 10)), LADDER[-1])
    return [k for k in LADDER if k <= top]


def core_seconds(method: str, k: int | None, entries: float, words: int) -> float:
    """About how long one core takes for a fit: to start the longest first, and to say what to expect."""
    flat, by_entries, by_words = _RATES.get(method, _RATES["lda"])
    return entries / 1e6 * (flat + by_entries * (k or 0)) + words / 1e4 * by_words * (k or 0)


def _base(method: str, classes: Classes, seed: int) -> Trial:
    if method in classes:
        return Trial(method, classes[method], {}, None, None, seed)
    options = {name: value for name, value in defaults(f"method/{method}").items() if name != "_target_"}
    return Trial(method, method_named(method), options, None, None, seed)


def _kinds(plan: Plan, method: str, most: int) -> list[Trial]:
    """The method's fits to one fold with one seed, with at `most` so many topics."""
    options, model_class = plan.options, plan.bases[method].model_class
    grid = [k for k in plan.grid if k <= most]
    if method in NETWORKS and options.k is None and "lda" in options.methods:
        grid = [k for k in grid if k in COARSE_LADDER][-4:]
    if model_class.finds_own_k:
        return [plan.trial(method, None)]
    if grid and model_class.is_nested:
        largest = min(max(options.spectrum or 0, grid[-1]), most)
        return [replace(plan.trial(method, largest), cuts=tuple(grid))]
    if options.alpha and options.eta:
        usual = plan.trial(method, 1).options
        pairs = [(usual["alpha"], usual["eta"])] * isinstance(usual["alpha"], str)
        pairs += product(options.alpha, options.eta)
        return [plan.trial(method, k, alpha=alpha, eta=eta) for k in grid for alpha, eta in pairs]
    return [plan.trial(method, k) for k in grid]


def _share(corpus: Corpus, sample: Any, device_type: str) -> float:
    if sample == "auto":
        # A sample only a little smaller would save too little to be worth explaining.
        is_large = device_type == "cpu" and corpus.n_tokens > 1.25 * CPU_TOKENS
        return CPU_TOKENS / corpus.n_tokens if is_large else 1
    return sample / int(folds.has_words(corpus).sum()) if type(sample) is int else sample or 1
