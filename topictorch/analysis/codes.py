"""How well the documents' leading topics agree with codes that people gave them. It needs no torch."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from topictorch.analysis.prevalence import in_natural_order
from topictorch.corpus.columns import find_column, no_column
from topictorch.corpus.roles import labels_of
from topictorch.errors import InputError
from topictorch.selection.matching import UNSCORED

MOST_CODES, _FEW_CODES = 1000, 20


@dataclass(frozen=True)
class Agreement:
    """Each is scikit-learn's. The adjusted ones are 0 by chance; all but `mutual_information` reach 1."""

    documents: int  # with both a code and a topic
    adjusted_rand: float
    adjusted_mutual_information: float
    normalised_mutual_information: float
    mutual_information: float  # in nats
    purity: float  # the share of documents that have their topic's commonest code


def codes_in(columns: pl.DataFrame, name: str, option: str = "validate.codes") -> pl.Series:
    """A column's values, read as groups are. One that cannot hold codes is refused, and never quoted."""
    if (found := find_column(columns.columns, name)) is None:
        raise InputError(str(no_column(columns.columns, [name], "codes")).replace("data.codes", option))
    codes = labels_of(columns[found], "group").alias(found)
    rows, values = codes.count(), codes.drop_nulls().n_unique()
    if values < 2:
        raise InputError(
            f"{found} has {'only one code' if values else 'no code'}; set {option} to a column that "
            "tells documents apart."
        )
    if values > min(max(rows // 2, _FEW_CODES), MOST_CODES):
        raise InputError(
            f"{found} has {values:,} different values in {rows:,} rows, like free text or ids; set "
            f"{option} to a column of up to {MOST_CODES:,} categories that documents share."
        )
    return codes


def agreement(topics: np.ndarray, codes: pl.Series) -> Agreement:
    """Of the `leading` topics with the codes, in the rows that have both."""
    from sklearn import metrics

    topics, numbers, _ = _paired(topics, codes)
    return Agreement(
        documents=len(topics),
        adjusted_rand=float(metrics.adjusted_rand_score(numbers, topics)),
        adjusted_mutual_information=float(metrics.adjusted_mutual_info_score(numbers, topics)),
        normalised_mutual_information=float(metrics.normalized_mutual_info_score(numbers, topics)),
        mutual_information=float(metrics.mutual_info_score(numbers, topics)),
        purity=float(metrics.cluster.contingency_matrix(numbers, topics).max(0).sum() / len(topics)),
    )


def cross_table(topics: np.ndarray, codes: pl.Series, k: int) -> tuple[np.ndarray, list[str]]:
    """How many documents have each topic and code, (k, codes); and those codes."""
    topics, numbers, names = _paired(topics, codes)
    return np.bincount(topics * len(names) + numbers, minlength=k * len(names)).reshape(k, -1), names


def _paired(topics: np.ndarray, codes: pl.Series) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The topics and the codes' numbers in the rows that have both, and the codes in their order."""
    has_both = (topics != UNSCORED) & codes.is_not_null().to_numpy()
    given = codes.filter(has_both).cast(pl.String)
    if len(names := in_natural_order(given.unique())) < 2:
        raise InputError(
            f"The rows with words that the model knows have fewer than two codes in {codes.name}; code more "
            "of them, or leave out validate.codes."
        )
    return topics[has_both], given.cast(pl.Enum(names)).to_physical().to_numpy().astype(int), names.to_list()
