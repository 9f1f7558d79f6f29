"""Hash tables that number integers and strings in the order that they are met, whole arrays at a time.

numba's cache sees only edits to a function's own file, so every loop that probes a table stands here.
"""

from collections.abc import Callable

import numpy as np

from topictorch.corpus.tokens import GrowableArray, Tokens, inline, jit

GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2^64 / the golden ratio, a multiplier that mixes bits well


class KeyTable:
    """Numbers int64 keys from 0. Open addressing with linear probing."""

    def __init__(self) -> None:
        self.slots = np.full((1024, 2), -1)  # a key and its number
        self._size = 0

    def number(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each key's number, and the places in `keys` of those that are new."""
        numbers, firsts = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
        done, before = 0, self._size
        while True:
            unfilled = firsts[self._size - before :]
            done, self._size = _number_keys(self.slots, self._size, keys, done, numbers, unfilled)
            if done == len(keys):
                return numbers, firsts[: self._size - before]
            self._grow()

    def _grow(self) -> None:
        filled, keys = self.slots[self.slots[:, 1] >= 0], np.empty(self._size, np.int64)
        keys[filled[:, 1]] = filled[:, 0]
        self.slots, self._size = np.full((4 * len(self.slots), 2), -1), 0
        self.number(keys)


class StringCache:
    """Turns strings into ids, analysing each only once.

    64-bit hashes stand for the strings: among a million, the odds of a clash are 3e-8.
    """

    def __init__(self) -> None:
        self._seen = KeyTable()
        self._ids, self._offsets = GrowableArray(np.int32), GrowableArray(np.int64, [0])
        self.n_bytes = 0  # of the distinct strings

    def ids(
        self, data: bytes, end: bytes, analyse: Callable[[list[str]], Tokens]
    ) -> tuple[Tokens, np.ndarray]:
        """A sequence for each string of `data`, which `end` follows, and the byte at which each starts."""
        array = np.frombuffer(data, np.uint8)
        hashes, starts = np.empty(len(data) + 1, np.int64), np.empty(len(data) + 2, np.int64)
        n = _hash_parts(array, end[0], hashes, starts)
        numbers, firsts = self._seen.number(hashes[:n])
        if len(firsts):
            fresh = Tokens(array, starts).take(firsts).ids.tobytes()
            analysed = analyse(_strings(fresh, end))
            self._offsets.extend(analysed.offsets[1:] + len(self._ids.values))
            self._ids.extend(analysed.ids)
            self.n_bytes += len(fresh)
        return Tokens(self._ids.values, self._offsets.values).take(numbers), starts[: n + 1]


def _strings(data: bytes, end: bytes) -> list[str]:
    if end.isascii():
        return data.decode(errors="surrogatepass").split(end.decode())[:-1]
    return [part.decode(errors="surrogatepass") for part in data.split(end)[:-1]]


@jit
def _hash_parts(data: np.ndarray, separator: int, hashes: np.ndarray, offsets: np.ndarray) -> int:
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
def _number_keys(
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
def mark_phrases(
    ids: np.ndarray,
    linked: np.ndarray,
    edges: np.ndarray,
    completes: np.ndarray,
    terms: np.ndarray,
    marked: np.ndarray,
    seen: np.ndarray,
) -> None:
    """Walk a PhraseTrie from each word. `seen` counts every occurrence of each phrase.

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
