"""How topics depend on the documents' other columns: the estimates, their intervals and their robustness."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from topictorch import __version__
from topictorch.analysis import refits, specifications
from topictorch.analysis.adjustment import Scorer, adjustment_of, by_regression
from topictorch.analysis.estimates import EffectsInfo, Estimates, KnownTopics
from topictorch.analysis.formula import Design, design_of
from topictorch.analysis.merging import Merging, membership
from topictorch.analysis.options import EffectsOptions
from topictorch.analysis.prevalence import RANGES, copy_numbers
from topictorch.analysis.refits import Fits
from topictorch.analysis.regression import Regression, corrected
from topictorch.citations import listed
from topictorch.corpus import Corpus
from topictorch.corpus.columns import require_column
from topictorch.corpus.notes import counted
from topictorch.corpus.roles import cluster_numbers, labels_of
from topictorch.corpus.source import as_given
from topictorch.corpus.variants import role_column
from topictorch.errors import FitError, InputError, record_warnings, warn
from topictorch.methods.core.model import TopicModel
from topictorch.storage.arrays import Entry
from topictorch.storage.checksums import digest

_FEWEST_CLUSTERS = 3
_SPECIFICATIONS: dict[str, Any] = dict.fromkeys(("term", "varies", "specification"), pl.String)
_SPECIFICATIONS |= dict.fromkeys(("estimate", "low", "high", "similarity"), pl.Float64) | {"words": pl.String}


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that a formula can use, and their clusters. Finding them needs no model."""

    design: Design
    scored: np.ndarray
    cluster: str | None
    clusters: np.ndarray  # of every input row, numbered from 0
    unclustered: int  # the rows in use that have no value for `cluster`

    @classmethod
    def of(cls, corpus: Corpus, options: EffectsOptions, cluster: str | None) -> "Sample":
        columns, scored = as_given(corpus.rows, corpus.options.id), np.diff(corpus.row_counts.indptr) > 0
        date, labels = role_column(corpus, "date"), None
        dates = {} if date is None or corpus.dates is None else {date: corpus.dates}
        design = design_of(options.formula, columns, scored, options.reference, dates)
        if cluster is not None:
            labels = labels_of(columns[cluster := require_column(columns, cluster, "cluster")], "cluster")
        clusters = np.unique(cluster_numbers(labels, copy_numbers(corpus)), return_inverse=True)[1]
        if (found := len(np.unique(clusters[design.used]))) < _FEWEST_CLUSTERS:
            raise InputError(
                f"An interval needs at least {_FEWEST_CLUSTERS} clusters, and {cluster or 'the corpus'} has "
                f"{found}; set data.cluster to a column with more values, or to null."
            )
        unclustered = 0 if labels is None else labels.filter(design.used).null_count()
        return cls(design, scored, cluster, clusters, unclustered)


def estimate_effects(
    model: TopicModel[Any],
    corpus: Corpus,
    sample: Sample,
    options: EffectsOptions,
    fits: Fits,
    seed: int,
    known: KnownTopics,
    source: str,
    is_applied: bool = False,
) -> Estimates:
    """`corpus` is in the model's terms. If it `is_applied`, the topics come from other documents."""
    design, grids, merging = sample.design, sample.design.grids, known.merging
    further = [topics for topics in options.merged(model.k) if topics not in merging.members]
    outcomes = membership(model.k, merging.members + further)
    regression = Regression(
        design.matrix,
        clusters=np.unique(sample.clusters[design.used], return_inverse=True)[1],
        contrasts=np.vstack([np.eye(len(design.terms)), *(grid.rows for grid in grids)]),
        jackknife=options.refits != 0,
    )
    adjusted = Scorer(corpus.row_counts[design.used], seed).adjusted(model, by_regression(design.matrix))
    shared = refits.Refitting(
        model=model,
        corpus=replace(corpus, texts=None),
        clusters=sample.clusters,
        used=design.used,
        regression=regression,
        scores=adjusted.scores,
        seed=seed,
        device=fits.device,
        kernels=fits.kernels,
    )
    wanted = options.refits
    if wanted is None:
        wanted = 0 if is_applied else refits.default_refits(model, corpus)

    with record_warnings(quietly=True) as warnings:  # the page needs them, even if the user hides them
        scores = adjusted.scores @ outcomes
        estimate, variance = regression.estimate(scores), regression.variance(scores, adjusted.reliability)
        _warn_of_clusters(sample, variance)
        topics = _topics(model, merging, further, known.labels).with_columns(
            mean=scores.mean(0), stability=pl.lit(None, pl.Float64)
        )
        done = _refit(shared, wanted, fits) if wanted else {}
        if done:
            error = refits.topic_error(done, regression.estimate(adjusted.scores), outcomes)
            estimate, variance = estimate - error.bias, variance + error.variance
            topics = topics.with_columns(stability=error.stability @ outcomes / outcomes.sum(0))
        varied = _vary(shared, corpus, outcomes, options.vary, fits, design.terms, topics["topic"])
    for warning in warnings:
        warn(warning)

    info = EffectsInfo(
        formula=options.formula,
        source=source,
        method=type(model).__name__,
        scores=model.scores,
        k=model.k,
        seed=seed,
        version=__version__,
        adjustment=adjustment_of(model),
        rows=len(corpus),
        sampled_from=corpus.input_rows,
        where=corpus.options.where,
        unscored=int((~sample.scored).sum()),
        missing=design.missing,
        n=len(scores),
        cluster=sample.cluster,
        clusters=regression.n_clusters,
        refits=len(done.keys() - {refits.WHOLE}),
        correction=options.correction,
        references=design.references,
        basis_terms=[term for term, is_basis in zip(design.terms, design.is_basis, strict=True) if is_basis],
        variables={grid.variable: grid.kind for grid in grids},
        warnings=warnings,
        jackknife=regression.jackknife,
        unclustered=sample.unclustered,
        corrects_bias=refits.WHOLE in done,
        merged=merging.sums,
        hidden=sorted(merging.hide),
        fragile=known.fragile,
    )
    return Estimates(
        info, topics, *_tables(info, topics, design, regression, estimate, np.sqrt(variance)), varied
    )


def _tables(
    info: EffectsInfo,
    topics: pl.DataFrame,
    design: Design,
    regression: Regression,
    estimate: np.ndarray,
    se: np.ndarray,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The effects and the predictions, which are the contrasts in that order."""
    terms, points = slice(len(design.terms)), slice(len(design.terms), None)
    low, high, p = (
        estimate - regression.margin(se),
        estimate + regression.margin(se),
        regression.p_values(estimate, se),
    )
    effects = _by_topic(
        topics.select("topic", "label"),
        pl.DataFrame({"term": design.terms}),
        **{
            name: values[terms]
            for name, values in dict(estimate=estimate, se=se, low=low, high=high, p=p).items()
        },
        p_adjusted=np.array([corrected(row, info.correction) for row in p[terms]]),
    ).with_columns(n=pl.lit(info.n, pl.Int64), clusters=pl.lit(info.clusters, pl.Int64))
    values = [(grid.variable, value) for grid in design.grids for value in grid.values]
    predictions = _by_topic(
        topics.select("topic"),
        pl.DataFrame(values, dict.fromkeys(("variable", "value"), pl.String), orient="row"),
        **{
            name: each[points].clip(*RANGES[info.scores])
            for name, each in dict(mean=estimate, low=low, high=high).items()
        },
    )
    return effects, predictions


def _refit(shared: refits.Refitting, wanted: int, fits: Fits) -> dict[int, Entry]:
    """By their numbers: whole pairs of halves, and the baseline if the method has one."""
    numbers = range(refits.WHOLE if shared.model.refits_from_own_topics else 0, wanted + wanted % 2)
    fingerprint = shared.fingerprint(fits.engine.device_type)
    keyed = {digest(fingerprint, number)[:32]: number for number in numbers}
    cost = refits.refit_cost(shared.model, shared.corpus)
    outcomes = dict(fits.map("Refitting", refits.refit, shared, keyed, cost))
    failed = {number: error for number, error in sorted(outcomes.items()) if isinstance(error, Exception)}
    lost = {number // 2 for number in failed}
    if refits.WHOLE in failed or len(lost) > wanted / 4:
        raise FitError(
            f"The topics could not be fitted again to half of the clusters. {next(iter(failed.values()))} "
            "With effects.refits=0 the intervals take the topics as given."
        )
    if failed:
        warn(f"{len(failed):,} of the refits failed, and are left out. {next(iter(failed.values()))}")
    return {
        n: entry for n, entry in outcomes.items() if n // 2 not in lost and not isinstance(entry, Exception)
    }


def _vary(
    shared: refits.Refitting,
    corpus: Corpus,
    outcomes: np.ndarray,
    vary: list[str],
    fits: Fits,
    terms: list[str],
    topics: pl.Series,
) -> pl.DataFrame:
    tables = [pl.DataFrame(schema={"topic": topics.dtype} | _SPECIFICATIONS)]
    if not (choices := specifications.specifications(shared.model, corpus, vary)):
        return tables[0]
    shared = replace(
        shared, regression=replace(shared.regression, contrasts=np.eye(len(terms)), jackknife=True)
    )
    fingerprint = digest(shared.fingerprint(fits.engine.device_type), outcomes.ravel(), repr(corpus.options))
    keyed = {digest(fingerprint, choice.name)[:32]: choice for choice in choices}
    texts = corpus if "text" in vary else shared.corpus
    cost = refits.refit_cost(shared.model, shared.corpus)
    found = dict(fits.map("Varying", specifications.estimate_under, (shared, texts, outcomes), keyed, cost))
    for choice in choices:
        if isinstance(entry := found[choice], Exception):
            warn(f"The specification “{choice.name}” is left out. {entry}")
            continue
        matched = pl.DataFrame({"topic": topics, "similarity": entry["similarity"], "words": entry["words"]})
        named = pl.DataFrame({"term": terms}).with_columns(
            varies=pl.lit(choice.varies), specification=pl.lit(choice.name)
        )
        estimate, margin = entry["estimate"], entry["margin"]
        table = _by_topic(matched, named, estimate=estimate, low=estimate - margin, high=estimate + margin)
        tables.append(table.select(tables[0].columns).cast(tables[0].schema))
    return pl.concat(tables)


def _warn_of_clusters(sample: Sample, variance: np.ndarray) -> None:
    design, cluster = sample.design, sample.cluster
    if sample.unclustered:
        rows = counted(sample.unclustered, "row")
        warn(f"{cluster} is missing in {rows}, so each is a cluster of its own.")
    if lone := [term for term, row in zip(design.terms, variance, strict=False) if np.isnan(row).any()]:
        unit = f"value of {cluster}" if cluster else "document"
        named = listed([*lone[:5], *[f"{len(lone) - 5:,} more"] * (len(lone) > 5)])
        warn(
            f"There are too few clusters for {named}: a level or term rests on a single {unit}, and so has "
            "no interval. Join rare levels, or choose a finer data.cluster."
        )


def _topics(
    model: TopicModel[Any], merging: Merging, further: list[list[int]], labels: Mapping[int, str]
) -> pl.DataFrame:
    """Those that are shown, and then the `further` sums. One without a label is named by its first words."""
    words = model.top_words(10)
    names = [labels.get(topic) or ", ".join(words[topic][:3]) for topic in range(model.k)]
    sums = ["+".join(map(str, each)) for each in further]
    return pl.DataFrame(
        {
            "topic": [*map(str, merging.numbers), *sums] if sums else merging.numbers,
            "label": [merging.merge.get(topic, names[topic]) for topic in merging.numbers]
            + [" + ".join(names[topic] for topic in each) for each in further],
            "words": [" + ".join(", ".join(words[at]) for at in each) for each in merging.members + further],
        }
    )


def _by_topic(topics: pl.DataFrame, rows: pl.DataFrame, **values: np.ndarray) -> pl.DataFrame:
    """Each topic with each of `rows`, and its `values`, which are (rows, topics)."""
    table = topics.join(rows, how="cross", maintain_order="left_right")
    return table.with_columns(
        pl.Series(name, each.T.ravel(), nan_to_null=True) for name, each in values.items()
    )
