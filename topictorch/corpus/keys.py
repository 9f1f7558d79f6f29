"""Numbering integers and strings in the order that they are met, whole arrays at a time."""

from collections.abc import Callable

import numpy as np

from topictorch.corpus import loops
from topictorch.corpus.tokens import Growing, Tokens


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
            done, self._size = loops.number_keys(self.slots, self._size, keys, done, numbers, unfilled)
            if done == len(keys):
                return numbers, firsts[: self._size - before]
            self._grow()

    def _grow(self) -> None:
        filled, keys = self.slots[self.slots[:, 1] >= 0], np.empty(self._size, np.int64)
        keys[filled[:, 1]] = filled[:, 0]
        self.slots, self._size = np.full((4 * len(self.slots), 2), -1), 0
        self.number(keys)


class Memo:
    """Turns strings into ids, analysing each only once.

    64-bit hashes stand for the strings: among a million, the odds of a clash are 3e-8.
    """

    def __init__(self) -> None:
        self._seen, self._ids, self._offsets = KeyTable(), Growing(np.int32), Growing(np.int64, [0])
        self.n_bytes = 0  # of the distinct strings

    def ids(
        self, data: bytes, end: bytes, analyse: Callable[[list[str]], Tokens]
    ) -> tuple[Tokens, np.ndarray]:
        """A sequence for each string of `data`, which `end` follows, and the byte at which each starts."""
        array = np.frombuffer(data, np.uint8)
        hashes, starts = np.empty(len(data) + 1, np.int64), np.empty(len(data) + 2, np.int64)
        n = loops.hash_parts(array, end[0], hashes, starts)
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
