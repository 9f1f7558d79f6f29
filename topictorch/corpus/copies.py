"""Copies and near-copies, in near-linear time.

MinHash with one permutation (Li, Owen and Zhang 2012) proposes pairs. A pair stands if its counts differ
far less than those of two independent texts on one subject would, or if it is short and differs by
a word or two.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from scipy import sparse

from topictorch.blocks import row_fingerprints, spans
from topictorch.corpus.text.hashing import GOLDEN, KeyTable
from topictorch.corpus.text.storage import SEEDS, Texts, sizes_of
from topictorch.corpus.tokens import Tokens, inline, jit, offsets_of

_FAR = np.uint64(0xD1342543DE82EF95)  # odd, and with no small multiple near an id
_BIN_BITS = 6
_BINS, _BAND = 1 << _BIN_BITS, 4
_EMPTY = np.iinfo(np.uint32).max
_MIN_AGREEMENT = 0.5  # the estimated share of word triples in common
# The mean over words of (x - y)^2 / (x + y) is 1 for independent draws from one source, and 0 for copies.
_MAX_DIFFERENCE = 0.25
_ENOUGH_WORDS = 30  # with fewer distinct words, counts alone can agree by chance
_MAX_REPEATS = 10  # tokens a word, past which a few words' triples all occur by chance
# A word or two of its own on each side, if those in common are twice as many. Longer texts need no such rule.
_OWN_WORDS, _SHORT = 4, 32
_REPOST_WORDS = frozenset(["rt", "mt", "via"])
_FEWEST_WORDS = 4  # different people give the same shorter answer by themselves
_RETWEET = r"^(\s*(\S+\s+){0,3}[RM]T:? @\w+:?)+"
_ADDRESS = r"https?:\S*|\bwww\.\S+|(\bvia )?\B@\w+"
_LONGEST_POST = 1000  # bytes

Pairs = tuple[np.ndarray, np.ndarray]


def first_alike(*labels: pl.Series | np.ndarray) -> np.ndarray:
    """For each row, the first with the same labels. A row that lacks one stands alone."""
    table = pl.DataFrame({str(number): each for number, each in enumerate(labels)})
    first = pl.col("row").min().over(table.columns)
    alone = pl.any_horizontal(pl.col(table.columns).is_null())
    firsts = table.with_row_index("row").select(pl.when(alone).then("row").otherwise(first))
    return firsts.to_series().to_numpy().astype(np.int64)


def first_copies(values: Texts) -> np.ndarray:
    """For each value, the position of the first that equals it."""
    return first_alike(*(values.hash(seed) for seed in SEEDS))


def first_equal(documents: Tokens | sparse.csr_matrix) -> np.ndarray:
    """For each sequence of tokens, or row of counts, the first that equals it."""
    if isinstance(documents, Tokens):
        hashes = np.zeros(len(documents), np.uint64)
        _hash_sequences(documents.ids, documents.offsets, hashes)
    else:
        hashes = row_fingerprints(documents)
    numbers, firsts = KeyTable().number(hashes.view(np.int64))
    return firsts[numbers]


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
    first = first_equal(counts if tokens is None else tokens)
    has_words = np.diff(counts.indptr) > 0
    if tokens is None:
        words, times, width = Tokens.of_entries(counts), counts.data, 1
    else:
        words, times, width = _without_repost_words(tokens, vocabulary), np.empty(0, np.int32), 3
    signatures = np.full((len(words), _BINS), _EMPTY, np.uint32)
    _least_hashes(words.ids, words.offsets, width, signatures)
    left, right = _candidate_pairs(signatures, np.flatnonzero(has_words & (first == everyone)))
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
        rest = batch.gather(at).str.replace(_RETWEET, "")
        rest = rest.str.replace_all(_ADDRESS, "").str.replace_all(r"\s+", "")
        found.append(part[at.filter(rest != "").to_numpy()])
        quoted.append(rest.filter(rest != ""))
    retweets = np.concatenate(found)
    return retweets, retweets[first_copies(pl.concat(quoted))]


def _without_repost_words(tokens: Tokens, vocabulary: Sequence[str]) -> Tokens:
    """The words without what passing a post on adds. Phrases come apart, since a mention can join one."""
    if not any(" " in term or term.startswith("@") or term in _REPOST_WORDS for term in vocabulary):
        return tokens
    ids: dict[str, int] = {}
    terms = ([w for w in term.split() if w[0] != "@" and w not in _REPOST_WORDS] for term in vocabulary)
    by_term = Tokens.of([[ids.setdefault(word, len(ids)) for word in words] for words in terms])

    def block(first: int, last: int) -> Tokens:
        offsets = tokens.offsets[first : last + 1]
        return by_term.take(tokens.ids[offsets[0] : offsets[-1]]).grouped(offsets - offsets[0])

    return Tokens.join(block(*span) for span in spans(tokens.offsets))


def _candidate_pairs(signatures: np.ndarray, documents: np.ndarray) -> Pairs:
    """Documents that agree in a whole band of bins, each paired with the first and last before it."""
    n, found = len(signatures), [np.empty(0, np.int64)]
    for start in range(0, _BINS, _BAND):
        band = signatures[documents, start : start + _BAND]
        filled = (band != _EMPTY).any(1)
        halves = band[filled].view(np.uint64)
        keys = halves[:, 0] * GOLDEN + halves[:, 1]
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
        _agreements(signatures, left, right, _EMPTY, agreement)
        agree = agreement >= _MIN_AGREEMENT
        is_short = ordered & (lengths[left] <= _SHORT) & (abs(lengths[left] - lengths[right]) <= _OWN_WORDS)
        at = np.flatnonzero(agree | is_short)
        sums = np.zeros((len(at), 4))
        _compare(words.ids, words.offsets, times, left[at], right[at], tallies, sums)
        n_words, n_shared, n_own, difference = sums.T
        telling = (n_words >= _ENOUGH_WORDS) | (ordered & (n_shared + n_own / 2 <= _MAX_REPEATS * n_words))
        is_alike = agree[at] & (difference <= _MAX_DIFFERENCE * n_words)
        is_edited = (n_shared > _FEWEST_WORDS) & (n_own <= np.minimum(_OWN_WORDS, n_shared / 2))
        close[start + at] = telling & (is_alike | (is_short[at] & is_edited))
    return close


@inline
def _splitmix(state: np.uint64) -> np.uint64:
    """SplitMix64's hash."""
    state += GOLDEN
    state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return state ^ state >> np.uint64(31)


@jit
def _hash_sequences(ids: np.ndarray, offsets: np.ndarray, hashes: np.ndarray) -> None:
    """A sequence's hash is the sum of those of its ids, each with its place."""
    for sequence in range(len(hashes)):
        start, total = offsets[sequence], np.uint64(0)
        for at in range(start, offsets[sequence + 1]):
            total += _splitmix(np.uint64(at - start) * _FAR + np.uint64(ids[at]))
        hashes[sequence] = total


@jit
def _least_hashes(ids: np.ndarray, offsets: np.ndarray, width: int, signatures: np.ndarray) -> None:
    """Lower each sequence's signature to the least hash in each bin, over its runs of `width` ids."""
    for sequence in range(len(offsets) - 1):
        for start in range(offsets[sequence], offsets[sequence + 1] - width + 1):
            state = np.uint64(0)
            for at in range(start, start + width):
                state = state * np.uint64(2_097_169) + np.uint64(ids[at])
            state = _splitmix(state)
            bucket = state >> np.uint64(64 - _BIN_BITS)
            if np.uint32(state) < signatures[sequence, bucket]:
                signatures[sequence, bucket] = np.uint32(state)


@jit
def _agreements(
    signatures: np.ndarray, left: np.ndarray, right: np.ndarray, empty: int, shares: np.ndarray
) -> None:
    """For each pair of signatures, the share of equal bins among those that either fills."""
    for pair in range(len(left)):
        n_equal = n_filled = 0
        for bucket in range(signatures.shape[1]):
            a, b = signatures[left[pair], bucket], signatures[right[pair], bucket]
            n_equal += (a == b) & (a != empty)
            n_filled += (a != empty) | (b != empty)
        shares[pair] = n_equal / n_filled


@jit
def _compare(
    ids: np.ndarray,
    offsets: np.ndarray,
    times: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    tallies: np.ndarray,
    sums: np.ndarray,
) -> None:
    """For each pair's counts x and y, sum 1, min(x, y), |x - y| and (x - y)^2 / (x + y) over its ids.

    An item counts `times`, or once if that is empty. `tallies` starts and ends at 0.
    """
    for pair in range(len(left)):
        for side in range(2):
            sequence = right[pair] if side else left[pair]
            for at in range(offsets[sequence], offsets[sequence + 1]):
                tallies[ids[at], side] += times[at] if len(times) else 1
        for sequence in (left[pair], right[pair]):
            for at in range(offsets[sequence], offsets[sequence + 1]):
                x, y = tallies[ids[at], 0], tallies[ids[at], 1]
                if x + y:
                    sums[pair, 0] += 1
                    sums[pair, 1] += min(x, y)
                    sums[pair, 2] += abs(x - y)
                    sums[pair, 3] += (x - y) ** 2 / (x + y)
                    tallies[ids[at], 0] = tallies[ids[at], 1] = 0
