"""Dividing a corpus.

Copies, near-copies and the passages cut from one row always stay together. So do the rows of a cluster,
unless it is too large a part of the corpus to go to one side.
"""

import heapq
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from topictorch.corpus.copies import first_copies, groups_of
from topictorch.corpus.roles import first_alike
from topictorch.errors import InputError, warn

if TYPE_CHECKING:
    from topictorch.corpus import Corpus

LEFT_OUT = -1


def has_words(corpus: "Corpus") -> np.ndarray:
    return np.diff(corpus.counts.indptr) > 0


def hold_out(corpus: "Corpus", share: float, seed: int) -> tuple["Corpus", "Corpus | None"]:
    """The documents to fit and those held out. Those are at most `share` of the ones with words."""
    if not share:
        return corpus, None
    eligible = has_words(corpus)
    is_held = _draw(_units(corpus, eligible, share / 2), eligible, share, seed)
    if not is_held.any() or is_held[eligible].all():
        raise InputError(f"There are too few distinct documents to hold {share:.0%} out; set holdout=0.")
    if divided := divided_clusters(corpus, is_held):
        warn(
            f"{divided:,} of the clusters in data.cluster lie partly among the held-out documents, being too "
            "large or tied to others by copies, so the held-out figure may flatter the model."
        )
    return corpus.documents_as_rows(~is_held), corpus.documents_as_rows(is_held)


def assign_folds(corpus: "Corpus", folds: int, seed: int, share: float = 1) -> np.ndarray:
    """Each document's fold, or LEFT_OUT if it has no words or is not in a sample of `share`."""
    eligible = has_words(corpus)
    if share < 1:  # across the clusters, since a few whole ones would not stand for the corpus
        eligible &= _draw(corpus.copy_groups, eligible, share, seed)
    units = _units(corpus, eligible, 1 / (2 * folds))
    groups, sizes = _shuffled(units[eligible], seed)
    if len(groups) < 2 * folds:
        advice = (
            "add documents, or cut long ones with data.passage=240" if share >= 1 else "raise study.sample"
        )
        raise InputError(
            f"A study in {folds} folds needs at least {2 * folds} distinct documents, and has {len(groups)}; "
            f"{advice}."
        )
    fold_of_group = np.full(units.max() + 1, LEFT_OUT)
    loads = [(0, fold) for fold in range(folds)]
    order = np.argsort(-sizes, kind="stable")  # the large first, so that the small can even the folds out
    for group, size in zip(groups[order].tolist(), sizes[order].tolist(), strict=True):
        load, fold_of_group[group] = loads[0]
        heapq.heapreplace(loads, (load + size, loads[0][1]))
    return np.where(eligible, fold_of_group[units], LEFT_OUT)


def divided_clusters(corpus: "Corpus", sides: np.ndarray) -> int:
    """How many clusters have documents on several of the `sides`, which may be folds."""
    placed = np.flatnonzero(has_words(corpus) & (sides != LEFT_OUT))
    first = _first_in_cluster(corpus, placed)
    return len(np.unique(first[sides[placed] != sides[placed[first]]]))


def _units(corpus: "Corpus", eligible: np.ndarray, most: float) -> np.ndarray:
    """A number for each document, shared by those that stay together, as a cluster of a share `most` does.

    Clusters that share a copy are joined. Reprints can chain them all into one; then each set of copies
    goes with the cluster of its first.
    """
    if corpus.clusters is None or not eligible.any():
        return corpus.copy_groups
    documents = np.flatnonzero(eligible)
    everyone = np.arange(len(documents))
    copy, cluster = (
        first_copies(pl.Series(corpus.copy_groups[documents])),
        _first_in_cluster(corpus, documents),
    )
    joined = groups_of(len(documents), [(everyone, copy), (everyone, cluster)])
    finest, is_original = copy, copy == everyone
    for level, coarser in enumerate((cluster[copy], joined), 1):
        sizes, originals = np.bincount(coarser), np.bincount(coarser, is_original)
        is_small = (sizes <= most * sizes.sum()) & (originals <= most * originals.sum())
        finest = np.where(is_small[coarser], coarser + level * len(documents), finest)
    units = np.full(len(eligible), -1)
    units[documents] = finest
    return units


def _first_in_cluster(corpus: "Corpus", documents: np.ndarray) -> np.ndarray:
    """The place among `documents` of the first of each one's cluster. One without a cluster stands alone."""
    if corpus.clusters is None:
        return np.arange(len(documents))
    return first_alike(corpus.clusters.gather(corpus.source_rows[documents]))


def _draw(units: np.ndarray, eligible: np.ndarray, share: float, seed: int) -> np.ndarray:
    wanted = max(1, round(share * eligible.sum()))
    groups, sizes = _shuffled(units[eligible], seed)
    small = sizes <= wanted  # one huge group of copies must not be all that is drawn
    return np.isin(units, groups[small][np.cumsum(sizes[small]) <= wanted])


def _shuffled(units: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    groups, sizes = np.unique(units, return_counts=True)
    order = np.random.default_rng(seed).permutation(len(groups))
    return groups[order], sizes[order]
