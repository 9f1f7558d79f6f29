"""What an analysis of effects found, as typed data. It needs no torch."""

from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from topictorch.analysis.merging import Merging

# How scores were made comparable between documents: see adjustment.py.
Adjustment = Literal["prior", "extracts", "none"]


@dataclass(frozen=True)
class KnownTopics:
    """What a run knows of the topics, beyond their model."""

    labels: dict[int, str]
    merging: Merging
    fragile: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class EffectsInfo:
    formula: str
    source: str  # the corpus's name
    method: str  # its title
    scores: str  # "shares", "weights" or "signed"
    k: int
    seed: int  # of the refits
    version: str  # of topictorch
    adjustment: Adjustment
    rows: int  # of the input
    unscored: int  # rows with no word of the vocabulary
    missing: dict[str, int]  # scored rows that were left out, by the column that they lack
    n: int  # rows in the regression
    cluster: str | None  # the column; without one, a cluster is a row and its copies
    clusters: int
    refits: int  # 0 takes the topics as given
    correction: str  # for testing every topic: "holm", "bh" or "none"
    references: dict[str, str]  # each category's reference level
    basis_terms: list[str]  # those of splines and polynomials, which mean nothing alone
    variables: dict[str, str]  # each one's kind: "category", "number" or "date"
    warnings: list[str]
    jackknife: bool = True  # whether errors are the cluster jackknife's, and not Stata's
    unclustered: int = 0  # rows in the regression with no value for `cluster`
    corrects_bias: bool = False  # for error in the topics, by the split-half jackknife
    merged: list[list[int]] = field(default_factory=list)  # by labels.csv: each is shown as its first
    hidden: list[int] = field(default_factory=list)
    fragile: list[int] = field(default_factory=list)  # as task=validate found
    sampled_from: int | None = None  # the input's rows, if `rows` are a sample of them
    where: str | None = None  # the condition that chose the rows


@dataclass(frozen=True, eq=False)
class Estimates:
    """`topic` is a number, or with effects.merge text such as "2" or "3+7". A missing interval is null."""

    info: EffectsInfo
    topics: pl.DataFrame  # topic, label, words, mean, stability (its mean correlation with its refits)
    effects: pl.DataFrame  # topic, label, term, estimate, se, low, high, p, p_adjusted, n, clusters
    predictions: pl.DataFrame  # topic, variable, value (as text), mean, low, high
    # topic, term, varies ("k", "method", "text" or "split"), specification, estimate, low, high,
    # similarity (the correlation of its scores with the topic's), words. Empty unless something was varied.
    specifications: pl.DataFrame
