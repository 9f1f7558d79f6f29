"""Copies and near-copies, in near-linear time.

MinHash with one permutation (Li, Owen and Zhang 2012) proposes pairs. A pair stands if its counts differ
far less than those of two independent texts on one subject would, or if it is short and differs by
a word or two.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from scipy import sparse

from topictorch.blocks import spans
from topictorch.corpus import loops
from topictorch.corpus.keys import KeyTable
from topictorch.corpus.texts import SEEDS, Texts, sizes_of
from topictorch.corpus.tokens import Tokens, offsets_of

_BINS, _BAND = 1 << loops.BIN_BITS, 4
_EMPTY = np.iinfo(np.uint32).max
_MIN_AGREEMENT = 0.5  # the estimated share of word triples in common
# The mean over words of (x - y)^2 / (x + y) is 1 for independent draws from one source, and 0 for copies.
_MAX_DIFFERENCE = 0.25
_ENOUGH_WORDS = 30  # with fewer distinct words, counts alone can agree by chance
_MAX_REPEATS = 10  # tokens a word, past which a few words' triples all occur by chance
# A word or two of its own on each side, if those in common are twice as many. Longer texts need no such rule.
_OWN_WORDS, _SHORT = 4, 32
_PASSING_ON = frozenset(["rt", "mt", "via"])
_FEWEST_WORDS = 4  # different people give the same shorter answer by themselves
_RETWEET = r"^(\s*(\S+\s+){0,3}[RM]T:? @\w+:?)+"
_ADDRESS = r"https?:\S*|\bwww\.\S+|(\bvia )?\B@\w+"
_LONGEST_POST = 1000  # bytes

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


def near_copies(
    counts: sparse.csr_matrix,
    tokens: Tokens | None,
    vocabulary: Sequence[str] = (),
    texts: Texts | None = None,
) -> np.ndarray:
    """A group number per document, shared by copies and near-copies. Empty documents stand alone."""
    everyone = np.arange(counts.shape[0])
    first = first_equal_rows(counts) if tokens is None else first_equal(tokens)
    has_words = np.diff(counts.indptr) > 0
    if tokens is None:
        words, times, width = Tokens.of_entries(counts), counts.data, 1
    else:
        words, times, width = _wording(tokens, vocabulary), np.empty(0, np.int32), 3
    signatures = np.full((len(words), _BINS), _EMPTY, np.uint32)
    loops.least_hashes(words.ids, words.offsets, width, signatures)
    left, right = _proposed(signatures, np.flatnonzero(has_words & (first == everyone)))
    close = _are_close(words, times, signatures, (left, right), ordered=tokens is not None)
    links = [(everyone[has_words], first[has_words]), (left[close], right[close])]
    if texts is not None:
        links.append(_retweets(texts, np.flatnonzero(has_words & (sizes_of(texts) <= _LONGEST_POST))))
    return groups_of(len(everyone), links)


def may_be_stock_answers(
    counts: sparse.csr_matrix, vocabulary: Sequence[str], texts: Texts | None
) -> np.ndarray:
    """The rows too short to count as copies. A phrase counts as its words, since copies make phrases.

    Nobody answers with a retweet or a headline's link, so those are copies even when short.
    """
    n_words = counts @ np.array([term.count(" ") + 1 for term in vocabulary], np.int32)
    is_stock = n_words < _FEWEST_WORDS
    if texts is not None:
        for rows, batch in _batches(texts, np.flatnonzero(is_stock)):
            is_retweet, has_link = (
                batch.str.contains(each).fill_null(False).to_numpy() for each in (_RETWEET, "https?://")
            )
            is_stock[rows] = ~(is_retweet | (has_link & (n_words[rows] > 1)))
    return is_stock


def _batches(texts: Texts, rows: np.ndarray) -> Iterator[tuple[np.ndarray, pl.Series]]:
    for first, last in spans(offsets_of(sizes_of(texts)[rows]), 1 << 24):
        yield rows[first:last], texts.gather(rows[first:last])


def _retweets(texts: Texts, rows: np.ndarray) -> Pairs:
    """Each retweet with the first that passes on the same text, however little of it pruning has left."""
    found, quoted = [], []
    for part, batch in _batches(texts, rows):
        at = batch.str.contains("[RM]T:? @").arg_true()
        at = at.filter(batch.gather(at).str.contains(_RETWEET))
        rest = (
            batch.gather(at)
            .str.replace(_RETWEET, "")
            .str.replace_all(_ADDRESS, "")
            .str.replace_all(r"\s+", "")
        )
        found.append(part[at.filter(rest != "").to_numpy()])
        quoted.append(rest.filter(rest != ""))
    retweets = np.concatenate(found)
    return retweets, retweets[first_copies(pl.concat(quoted))]


def _wording(tokens: Tokens, vocabulary: Sequence[str]) -> Tokens:
    """The words without what passing a post on adds. Phrases come apart, since a mention can join one."""
    if not any(" " in term or term.startswith("@") or term in _PASSING_ON for term in vocabulary):
        return tokens
    ids: dict[str, int] = {}
    by_term = Tokens.of(
        [
            [
                ids.setdefault(word, len(ids))
                for word in term.split()
                if word[0] != "@" and word not in _PASSING_ON
            ]
            for term in vocabulary
        ]
    )

    def block(first: int, last: int) -> Tokens:
        offsets = tokens.offsets[first : last + 1]
        return by_term.take(tokens.ids[offsets[0] : offsets[-1]]).grouped(offsets - offsets[0])

    return Tokens.join(block(*span) for span in spans(tokens.offsets))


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
    return np.divmod(np.unique(np.concatenate(found)), n)


def _are_close(
    words: Tokens, times: np.ndarray, signatures: np.ndarray, pairs: Pairs, ordered: bool
) -> np.ndarray:
    close, lengths = np.zeros(len(pairs[0]), bool), words.lengths
    tallies = np.zeros((words.ids.max(initial=0) + 1, 2), np.int64)
    for start in range(0, len(close), 1 << 16):
        left, right = (side[start : start + (1 << 16)] for side in pairs)
        agreement = np.empty(len(left))
        loops.agreements(signatures, left, right, _EMPTY, agreement)
        agree = agreement >= _MIN_AGREEMENT
        is_short = ordered & (lengths[left] <= _SHORT) & (abs(lengths[left] - lengths[right]) <= _OWN_WORDS)
        at = np.flatnonzero(agree | is_short)
        sums = np.zeros((len(at), 4))
        loops.compare(words.ids, words.offsets, times, left[at], right[at], tallies, sums)
        n_words, n_shared, n_own, difference = sums.T
        telling = (n_words >= _ENOUGH_WORDS) | (ordered & (n_shared + n_own / 2 <= _MAX_REPEATS * n_words))
        is_alike = agree[at] & (difference <= _MAX_DIFFERENCE * n_words)
        is_edited = (
            is_short[at] & (n_shared > _FEWEST_WORDS) & (n_own <= np.minimum(_OWN_WORDS, n_shared / 2))
        )
        close[start + at] = telling & (is_alike | is_edited)
    return close
