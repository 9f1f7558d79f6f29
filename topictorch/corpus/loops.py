"""The loops that visit every token. They need no temporary arrays, so they suit one text as well as millions.

numba's cache sees only edits to a function's own file, so all that calls one another stands here.
"""

from functools import partial
from typing import Any

import numba
import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

# Nothing here allocates, and without reference counts and a C wrapper the first run compiles sooner.
_njit: Any = partial(numba.njit, error_model="numpy", no_cfunc_wrapper=True, _nrt=False)
jit: Any = _njit(cache=True, nogil=True)
inline: Any = _njit(forceinline=True, no_cpython_wrapper=True)
_lowest_bit: Any = trailing_zeros

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FAR = np.uint64(0xD1342543DE82EF95)  # odd, and with no small multiple near an id
BIN_BITS = 6


@jit
def hash_parts(data: np.ndarray, separator: int, hashes: np.ndarray, offsets: np.ndarray) -> int:
    """Hash each run of bytes that `separator` ends, note where it starts, and return how many there are."""
    n, state = 0, GOLDEN
    offsets[0] = 0
    for at in range(len(data)):  # without a branch, which every word's end would mispredict
        is_end = data[at] == separator
        hashes[n], offsets[n + 1] = state, at + 1
        state = GOLDEN if is_end else (state ^ np.uint64(data[at])) * GOLDEN
        n += is_end
    return n


@inline
def _slot(table: np.ndarray, key: int) -> np.int64:
    """The row of `table` that holds `key` and its number, or the free one, numbered -1, where it belongs."""
    mixed, last = np.uint64(key), len(table) - 1
    at = np.int64((mixed ^ (mixed >> np.uint64(32))) * GOLDEN >> np.uint64(32)) & last
    while table[at, 0] != key and table[at, 1] >= 0:
        at = (at + 1) & last
    return at


@jit
def number_keys(
    table: np.ndarray, size: int, keys: np.ndarray, start: int, numbers: np.ndarray, firsts: np.ndarray
) -> tuple[int, int]:
    """Number keys[start:], adding the new ones, until the table is half full: where it stopped, and its size.

    `firsts` gets the place of each new key.
    """
    added = 0
    for i in range(start, len(keys)):
        at = _slot(table, keys[i])
        if table[at, 1] < 0:
            if 2 * (size + added) >= len(table):
                return i, size + added
            table[at, 0], table[at, 1], firsts[added] = keys[i], size + added, i
            added += 1
        numbers[i] = table[at, 1]
    return len(keys), size + added


@jit
def taken_offsets(offsets: np.ndarray, which: np.ndarray, out: np.ndarray) -> int:
    out[0] = total = 0
    for i in range(len(which)):
        total += offsets[which[i] + 1] - offsets[which[i]]
        out[i + 1] = total
    return total


@jit
def take(items: np.ndarray, offsets: np.ndarray, which: np.ndarray, out: np.ndarray) -> None:
    n = 0
    for sequence in which:
        at, end = offsets[sequence], offsets[sequence + 1]
        while at < end:  # most are too short to repay a vectorised copy
            out[n] = items[at]
            n, at = n + 1, at + 1


@jit
def renumber(
    ids: np.ndarray,
    linked: np.ndarray,
    offsets: np.ndarray,
    new_ids: np.ndarray,
    out_ids: np.ndarray,
    out_linked: np.ndarray,
    out_offsets: np.ndarray,
) -> int:
    """Drop the words whose new id is negative, unlinking the word after each; returns how many remain."""
    n, follows_kept = 0, False
    out_offsets[0] = 0
    for sequence in range(len(offsets) - 1):
        for at in range(offsets[sequence], offsets[sequence + 1]):
            out_ids[n], out_linked[n] = new_ids[ids[at]], linked[at] & follows_kept
            follows_kept = out_ids[n] >= 0
            n += follows_kept
        out_offsets[sequence + 1] = n
    return n


@jit
def mark_phrases(
    ids: np.ndarray,
    linked: np.ndarray,
    edges: np.ndarray,
    completes: np.ndarray,
    terms: np.ndarray,
    marked: np.ndarray,
    seen: np.ndarray,
) -> None:
    """Walk a PhraseBook's trie from each word. `seen` counts every occurrence of each phrase.

    Left to right, the longest phrase that overlaps no earlier one becomes its term and zeros in `marked`.
    """
    reach = 0
    for start in range(len(ids) - 1):
        node, at, longest, end = np.int64(ids[start]), start + 1, -1, 0
        while at < len(ids) and linked[at]:
            edge = edges[_slot(edges, node << 32 | ids[at]), 1]
            if edge < 0:
                break
            node, at = ~edge, at + 1
            if completes[edge] >= 0:
                longest, end = completes[edge], at
                seen[longest] += 1
        if longest >= 0 and start >= reach:
            marked[start], reach = terms[longest], end
            for later in range(start + 1, end):
                marked[later] = 0


@jit
def count(
    ids: np.ndarray,
    offsets: np.ndarray,
    times: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
) -> int:
    """Fill a sparse matrix with each sequence's counts, and return the number of its entries.

    `times`, `low` and `high` start at 0. `low` has a bit for each id, and `high` one for each item of `low`:
    reading them in order takes the place of a sort.
    """
    indptr[0] = n = 0
    for sequence in range(len(offsets) - 1):
        for at in range(offsets[sequence], offsets[sequence + 1]):
            word = ids[at]
            times[word] += 1
            low[word >> 6] |= 1 << (word & 63)
            high[word >> 12] |= 1 << (word >> 6 & 63)
        for top in range(len(high)):
            groups, high[top] = high[top], 0
            while groups:
                group = top << 6 | _lowest_bit(groups)
                members, low[group] = low[group], 0
                while members:
                    found = group << 6 | _lowest_bit(members)
                    indices[n], data[n], times[found] = found, times[found], 0
                    n, members = n + 1, members & (members - 1)
                groups &= groups - 1
        indptr[sequence + 1] = n
    return n


@jit
def add_frequencies(
    ids: np.ndarray, offsets: np.ndarray, times: np.ndarray, new_ids: np.ndarray, sums: np.ndarray
) -> None:
    """For each new id, `sums` gets its sequences and its items, and notes the last sequence, counted from 1.

    An item counts `times`, or once if that is empty.
    """
    for sequence in range(1, len(offsets)):
        for at in range(offsets[sequence - 1], offsets[sequence]):
            word = new_ids[ids[at]]
            if word >= 0:
                sums[word, 0] += sums[word, 2] != sequence
                sums[word, 1] += times[at] if len(times) else 1
                sums[word, 2] = sequence


@jit
def tally(ids: np.ndarray, counts: np.ndarray) -> None:
    for word in ids:
        counts[word] += 1


@jit
def sequences_with(ids: np.ndarray, offsets: np.ndarray, wanted: np.ndarray) -> int:
    n = 0
    for sequence in range(len(offsets) - 1):
        for at in range(offsets[sequence], offsets[sequence + 1]):
            if wanted[ids[at]]:
                n += 1
                break
    return n


@inline
def _mixed(state: np.uint64) -> np.uint64:
    """SplitMix64's hash."""
    state += GOLDEN
    state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return state ^ state >> np.uint64(31)


@jit
def hash_sequences(ids: np.ndarray, offsets: np.ndarray, hashes: np.ndarray) -> None:
    """Add to each sequence's hash that of every id with its place."""
    for sequence in range(len(hashes)):
        start, total = offsets[sequence], _mixed(hashes[sequence])
        for at in range(start, offsets[sequence + 1]):
            total += _mixed(np.uint64(at - start) * _FAR + np.uint64(ids[at]))
        hashes[sequence] = total


@jit
def least_hashes(ids: np.ndarray, offsets: np.ndarray, width: int, signatures: np.ndarray) -> None:
    """Lower each sequence's signature to the least hash in each bin, over its runs of `width` ids."""
    for sequence in range(len(offsets) - 1):
        for start in range(offsets[sequence], offsets[sequence + 1] - width + 1):
            state = np.uint64(0)
            for at in range(start, start + width):
                state = state * np.uint64(2_097_169) + np.uint64(ids[at])
            state = _mixed(state)
            place = state >> np.uint64(64 - BIN_BITS)
            if np.uint32(state) < signatures[sequence, place]:
                signatures[sequence, place] = np.uint32(state)


@jit
def agreements(
    signatures: np.ndarray, left: np.ndarray, right: np.ndarray, empty: int, shares: np.ndarray
) -> None:
    """For each pair of signatures, the share of equal bins among those that either fills."""
    for pair in range(len(left)):
        n_equal = n_filled = 0
        for place in range(signatures.shape[1]):
            a, b = signatures[left[pair], place], signatures[right[pair], place]
            n_equal += (a == b) & (a != empty)
            n_filled += (a != empty) | (b != empty)
        shares[pair] = n_equal / n_filled


@jit
def compare(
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
