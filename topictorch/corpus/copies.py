"""Copies and near-copies, in near-linear time.

MinHash with one permutation (Li, Owen and Zhang 2012) proposes pairs. A pair stands if its counts differ
far less than those of two independent texts on one subject would.
"""

import numpy as np
import polars as pl
from scipy import sparse

from topictorch.corpus import loops
from topictorch.corpus.keys import KeyTable
from topictorch.corpus.texts import SEEDS, Texts
from topictorch.corpus.tokens import Tokens, offsets_of, spans

_BINS, _BAND = 1 << loops.BIN_BITS, 4
_EMPTY = np.iinfo(np.uint32).max
_MIN_AGREEMENT = 0.5  # the estimated share of word triples in common
# The mean over words of (x - y)^2 / (x + y) is 1 for independent draws from one source, and 0 for copies.
_MAX_DIFFERENCE = 0.25
_ENOUGH_WORDS = 30  # with fewer distinct words, counts alone can agree by chance
_MAX_REPEATS = 10  # tokens a word, past which a few words' triples all occur by chance

Pairs = tuple[np.ndarray, np.ndarray]


def first_copies(values: Texts) -> np.ndarray:
    """For each value, the position of the first that equals it."""
    hashes = pl.DataFrame({str(seed): values.hash(seed) for seed in SEEDS})
    return (
        hashes.with_row_index()
        .select(pl.col("index").min().over(hashes.columns))
        .to_series()
        .to_numpy()
        .astype(int)
    )


def first_equal(*aspects: Tokens) -> np.ndarray:
    """For each sequence, the first that equals it in each of `aspects`."""
    hashes = np.zeros(len(aspects[0]), np.uint64)
    for tokens in aspects:
        loops.hash_sequences(tokens.ids, tokens.offsets, hashes)
    numbers, firsts = KeyTable().number(hashes.view(np.int64))
    return firsts[numbers]


def first_equal_rows(counts: sparse.csr_matrix) -> np.ndarray:
    entries = Tokens.of_entries(counts)
    return first_equal(entries, Tokens(counts.data, entries.offsets))


def groups_of(n: int, links: list[Pairs]) -> np.ndarray:
    """Number the connected sets of n items, from 0 in order of appearance."""
    from scipy.sparse.csgraph import connected_components

    left, right = (np.concatenate(side) for side in zip(*links, strict=True))
    graph = sparse.coo_matrix((np.ones(len(left), bool), (left, right)), (n, n))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def near_copies(counts: sparse.csr_matrix, tokens: Tokens | None) -> np.ndarray:
    """A group number per document, shared by copies and near-copies. Empty documents stand alone."""
    everyone = np.arange(counts.shape[0])
    first = first_equal_rows(counts) if tokens is None else first_equal(tokens)
    has_words = np.diff(counts.indptr) > 0
    features, width = (Tokens.of_entries(counts), 1) if tokens is None else (tokens, 3)
    signatures = np.full((len(features), _BINS), _EMPTY, np.uint32)
    loops.least_hashes(features.ids, features.offsets, width, signatures)
    left, right = _proposed(signatures, np.flatnonzero(has_words & (first == everyone)))
    close = _are_close(counts, left, right, ordered=tokens is not None)
    return groups_of(len(everyone), [(everyone[has_words], first[has_words]), (left[close], right[close])])


def _proposed(signatures: np.ndarray, documents: np.ndarray) -> Pairs:
    """Documents that agree in a whole band of bins, each paired with the first and last before it."""
    n, found = len(signatures), [np.empty(0, np.int64)]
    for start in range(0, _BINS, _BAND):
        band = signatures[documents, start : start + _BAND]
        filled = (band != _EMPTY).any(1)
        halves = band[filled].view(np.uint64)
        keys = halves[:, 0] * loops.GOLDEN + halves[:, 1]
        order = np.argsort(keys, kind="stable")
        keys, members = keys[order], documents[filled][order]
        later = np.flatnonzero(keys[1:] == keys[:-1]) + 1
        for earlier in (later - 1, np.searchsorted(keys, keys[later])):
            found.append(members[earlier] * n + members[later])
    left, right = np.divmod(np.unique(np.concatenate(found)), n)
    agree = np.empty(len(left), bool)
    for start in range(0, len(left), 1 << 16):
        part = slice(start, start + (1 << 16))
        a, b = signatures[left[part]], signatures[right[part]]
        filled = (a != _EMPTY) | (b != _EMPTY)
        agree[part] = ((a == b) & filled).sum(1) >= _MIN_AGREEMENT * filled.sum(1)
    return left[agree], right[agree]


def _are_close(counts: sparse.csr_matrix, left: np.ndarray, right: np.ndarray, ordered: bool) -> np.ndarray:
    close = np.empty(len(left), bool)
    sizes = np.diff(counts.indptr)
    for first, last in spans(offsets_of(sizes[left] + sizes[right])):
        x, y = (counts[side[first:last]].astype(np.float64) for side in (left, right))
        both = x + y
        n_words, n_tokens = np.diff(both.indptr), np.ravel(both.sum(1)) / 2
        both.data = 1 / both.data
        difference = np.ravel((x - y).power(2).multiply(both).sum(1))
        telling = (n_words >= _ENOUGH_WORDS) | (ordered & (n_tokens <= _MAX_REPEATS * n_words))
        close[first:last] = telling & (difference <= _MAX_DIFFERENCE * n_words)
    return close
