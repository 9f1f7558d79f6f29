"""What a study found, as data: its scores, and from them the curves, choices and recommendations."""

from dataclasses import dataclass, field
from functools import cached_property
from statistics import median_low
from typing import Any

import numpy as np
import polars as pl

from topictorch.measures import MEASURES
from topictorch.selection import recommend as rule
from topictorch.selection.agreement import Theme
from topictorch.selection.elbow import elbow
from topictorch.selection.recommend import OVERALL, Answer, Recommendation
from topictorch.selection.scores import CHOICES, Choice, Curve, choose
from topictorch.selection.tree import Tree

RECOMMENDED = "recommended"
# Table I of Fu et al., and our second held-out measure. The other measures follow, as measures.py has them.
_FIRST_ROWS = ("c_uci", "c_v", "c_npmi", "u_mass", "heldout", "elbow", "heldout_entries")


def shown_measures() -> list[str]:
    """The rows of a study's table."""
    names = dict.fromkeys([*_FIRST_ROWS, *MEASURES])
    return [name for name in names if MEASURES[name].in_studies and MEASURES[name].shown]


@dataclass(frozen=True)
class MethodInfo:
    title: str
    heldout: str  # the name of its held-out measure
    higher_is_better: bool  # for that measure
    has_perplexity: bool
    signed: bool
    finds_own_k: bool
    options: dict[str, Any]  # other than its defaults
    skipped: list[int]  # the K that the corpus was too small for
    seconds: float
    warnings: list[tuple[str, int]]  # the commonest, and how many fits gave each
    shares: bool = False  # whether its scores are

    @property
    def has_say(self) -> bool:
        """HDP's K moves with the order of the rows, so it is the answer only if no other method can be."""
        return not self.finds_own_k


@dataclass(frozen=True)
class StudyInfo:
    """What was done. The fields are the keys of study.json."""

    identity: str  # a digest of the data, folds, settings and code
    scope: dict[str, list[Any]]  # what a later study of the same identity may widen
    source: str
    topictorch: str  # the version, since a later release may write this study's paragraph
    methods: dict[str, MethodInfo]
    grid: list[int]
    folds: int
    seeds: list[int]
    documents: int
    clustered: bool
    divided_clusters: int
    searched: int  # of the documents
    words: int
    tokens: int
    windows: bool  # whether coherence could be counted in windows
    as_published: bool
    device: str
    fits: int
    failures: list[tuple[str, str]]  # each fit, and why
    keyword_topics: list[str] = field(default_factory=list)  # their names; every K counts them
    reference: str | None = None  # the other corpus on which coherence was counted
    codes: str | None = None  # the column


@dataclass(frozen=True)
class Priors:
    """LDA's mean held-out perplexity at one K, for each pair of priors. NaN where a fit failed."""

    k: int
    alphas: list[float]
    etas: list[float]
    perplexity: np.ndarray  # (alphas, etas)
    usual: float | None  # with LDA's own learned alpha

    @property
    def is_usual_best(self) -> bool:
        return self.usual is not None and self.usual <= self.best[2]

    @property
    def best(self) -> tuple[float, float, float]:
        """alpha, eta and their perplexity."""
        row, column = np.unravel_index(np.nanargmin(self.perplexity), self.perplexity.shape)
        return self.alphas[row], self.etas[column], float(self.perplexity[row, column])


@dataclass(frozen=True, eq=False)
class Findings:
    scores: pl.DataFrame
    spectra: pl.DataFrame
    info: StudyInfo
    themes: list[Theme] = field(default_factory=list)  # among the recommended models
    runs: dict[str, str] = field(default_factory=dict)  # the subfolder of each method's recommended model
    level_runs: dict[int, str] = field(default_factory=dict)  # and of the answer's model at each level
    tree: Tree | None = None
    settled: Answer | None = None  # once the models are fitted, no later rule may change it

    @property
    def methods(self) -> dict[str, MethodInfo]:
        return self.info.methods

    @property
    def repeats(self) -> int:
        """The fits that were planned for each method and K."""
        return self.info.folds * len(self.info.seeds)

    @property
    def is_of_priors(self) -> bool:
        return "alpha" in self.scores.columns

    @cached_property
    def curves(self) -> dict[str, dict[str, Curve]]:
        """By method and measure."""
        curves: dict[str, dict[str, Curve]] = {method: {} for method in self.methods}
        if self.is_of_priors:
            return curves
        for (method, measure), rows in self.scores.partition_by("method", "measure", as_dict=True).items():
            # A method that finds its own K is held out once, at that K, which makes no curve.
            is_single = self.methods[method].finds_own_k and measure in ("heldout", "gain", "halves", "codes")
            if measure != "elbow" and not is_single and (curve := Curve.of(rows, self.repeats)):
                curves[method][measure] = curve
        return curves

    @cached_property
    def screes(self) -> dict[str, Curve]:
        """Singular values or HDP's weights by rank, as far as every fit has them."""
        parts = self.spectra.partition_by("method", as_dict=True)
        return {
            method: curve
            for (method,), rows in parts.items()
            if (curve := Curve.of(rows, self.repeats, "rank"))
        }

    def is_higher_better(self, method: str, measure: str) -> bool:
        return (self.methods[method] if measure == "heldout" else MEASURES[measure]).higher_is_better

    @cached_property
    def choices(self) -> dict[str, dict[str, Choice]]:
        """The paper's table, by method and measure."""
        table: dict[str, dict[str, Choice]] = {method: {} for method in self.methods}
        for method, curves in self.curves.items():
            for measure in (measure for measure in shown_measures() if measure in curves):
                curve, sign = curves[measure], 1 if self.is_higher_better(method, measure) else -1
                table[method][measure] = choose(curve.k, sign * curve.mean, curve.error)
            if method in self.screes:
                k = elbow(self.screes[method].mean)
                table[method]["elbow"] = Choice(str(k), k, k)
        return table

    @cached_property
    def answer(self) -> Answer:
        if self.settled is not None:
            return self.settled
        by_method = {method: self._recommend(method) for method in self.methods}
        infos = self.methods
        # Shares go into a paper most easily, and weights next.
        preferred = sorted(
            infos, key=lambda m: (not infos[m].has_say, not infos[m].shares, infos[m].signed, m != "lda")
        )
        return rule.answer_from(by_method, self.curves, preferred, self.challengers)

    @property
    def challengers(self) -> list[str]:
        """An axis is stable more easily than a topic, so only codes can compare the two."""
        infos = self.methods
        return [m for m in infos if infos[m].has_say and (self.info.codes or not infos[m].signed)]

    @property
    def recommendations(self) -> dict[str, Recommendation]:
        """Each method's, and then OVERALL."""
        return self.answer.by_method | {OVERALL: self.answer.overall}

    @property
    def run_names(self) -> list[str]:
        """The answer's first."""
        levels = sorted(self.level_runs, key=lambda k: k != self.answer.k)
        methods = sorted(self.runs, key=lambda method: method != self.answer.method)
        return list(dict.fromkeys([*(self.level_runs[k] for k in levels), *(self.runs[m] for m in methods)]))

    def tried(self, method: str) -> list[int]:
        """The K at which every fit ended well."""
        curve = self.curves[method].get("gain")
        return curve.k if curve else []

    def least_gain(self, method: str) -> float:
        return rule.LEAST_GAIN if self.methods[method].has_perplexity else rule.LEAST_LINEAR_GAIN

    def is_gain_small(self, method: str) -> bool:
        """At every K, so that the scores differ by stability alone."""
        gain = self.curves[method].get("gain")
        return gain is not None and gain.mean.max() <= self.least_gain(method)

    def open_scores(self, method: str) -> dict[int, float]:
        """Of the K that held-out fit does not rule out."""
        if (score := rule.score_of(self.curves[method], self.least_gain(method))) is None:
            return {}
        last = rule.last_useful(self.curves[method]["gain"].at(score.k))
        return {k: float(each) for k, each in zip(score.k, score.mean, strict=True) if k <= last}

    def value(self, method: str, measure: str, k: int | None) -> float | None:
        """The mean over the folds, if the method has it at this K."""
        curve = self.curves[method].get(measure)
        return float(curve.mean[curve.k.index(k)]) if curve and k is not None and k in curve.k else None

    def own_ks(self, method: str) -> list[int]:
        """Of a method that finds its own, in each fit."""
        return sorted(self.scores.filter(method=method, measure="gain")["k"])

    @cached_property
    def priors(self) -> list[Priors]:
        """One for each K, in a study of priors."""
        if not self.is_of_priors:
            return []
        means = (
            self.scores.filter(measure="heldout")
            .group_by("k", "alpha", "eta")
            .agg(pl.col("value").sort().mean(), runs=pl.len())
            .filter(pl.col("runs") == self.repeats)
            .with_columns(pl.col("alpha", "eta").cast(pl.Float64, strict=False))
        )
        fixed = means.drop_nulls("alpha")
        alphas, etas = (fixed[name].unique().sort().to_list() for name in ("alpha", "eta"))
        grids = []
        for k in fixed["k"].unique().sort():
            perplexity = np.full((len(alphas), len(etas)), np.nan)
            for alpha, eta, value in fixed.filter(k=k).select("alpha", "eta", "value").rows():
                perplexity[alphas.index(alpha), etas.index(eta)] = value
            usual = means.filter(pl.col("alpha").is_null(), k=k)["value"]
            grids.append(Priors(k, alphas, etas, perplexity, usual[0] if len(usual) else None))
        return grids

    @property
    def best_priors(self) -> Priors:
        return min(self.priors, key=lambda priors: priors.best[2])

    @cached_property
    def choice_table(self) -> pl.DataFrame:
        rows: list[tuple[str, str, str, int | None]] = []
        answer = self.answer
        for priors in self.priors if answer.k else ():
            alpha, eta = (f"{value:g}" for value in priors.best[:2])
            if priors.is_usual_best:
                alpha, eta = (
                    self.scores.filter(pl.col("alpha").cast(pl.Float64, strict=False).is_null())
                    .select("alpha", "eta")
                    .row(0)
                )
            rows += [("lda", "alpha", alpha, priors.k), ("lda", "eta", eta, priors.k)]
        for method, recommended in answer.by_method.items():
            rows += [(method, name, c.entry, c.k) for name, c in self.choices[method].items()]
            rows.append((method, RECOMMENDED, recommended.entry, recommended.k))
        if answer.method is not None and answer.overall.basis != "earlier":
            rows.append((OVERALL, "method", answer.method, answer.k))
            rows += [(OVERALL, "level", str(k), k) for k in answer.levels]
        rows.append((OVERALL, RECOMMENDED, answer.overall.entry, answer.k))
        return pl.DataFrame(rows, CHOICES, orient="row")

    @cached_property
    def theme_table(self) -> pl.DataFrame:
        columns = {"theme": pl.Int64, "found_by": pl.Int64, "similarity": pl.Float64, "words": pl.String}
        rows = []
        for number, theme in enumerate(self.themes):
            topics = map(theme.topics.get, self.methods)
            rows.append((number, len(theme.topics), theme.similarity, ", ".join(theme.words), *topics))
        return pl.DataFrame(rows, columns | dict.fromkeys(self.methods, pl.Int64), orient="row")

    def _recommend(self, method: str) -> Recommendation:
        info, curves = self.methods[method], self.curves[method]
        if self.is_of_priors:
            k = self.best_priors.k if self.priors else None
            found = Recommendation("priors", k, [k]) if k else Recommendation(rule.NO_RESULT)
        elif not info.finds_own_k:
            least_k = max(2, len(self.info.keyword_topics))
            found = rule.recommend(curves, self.least_gain(method), least_k)
        elif len(counts := self.own_ks(method)) == self.repeats:
            found = Recommendation("own", k := median_low(counts), [k])
        else:
            found = Recommendation(rule.NO_RESULT)
        z = self.scores.filter(pl.col("k") > 1, method=method, measure="halves")["value"].to_numpy()
        is_blind = found.k is not None and not rule.has_structure(z, self.info.folds)
        return Recommendation(rule.NO_STRUCTURE) if is_blind else found
