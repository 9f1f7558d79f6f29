"""The words met so far, and what is known of each."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from topictorch.corpus.keys import Memo
from topictorch.corpus.tokens import Growing, Tokens, offsets_of, spans

BREAK = 0  # the id of punctuation, numbers and line ends: whatever a phrase cannot span
_BATCH_TOKENS = 1 << 16


class Lexicon(dict[str, int]):
    """Numbers words as they are looked up. No result may depend on the numbers."""

    def __init__(self) -> None:
        super().__init__({"": BREAK})
        self.words = [""]

    def __missing__(self, word: str) -> int:
        self[word] = number = len(self.words)
        self.words.append(word)
        return number

    def ids_of(self, words: Iterable[str]) -> np.ndarray:
        """The same as looking each up, and thrice as fast where most are new."""
        ids = [self.setdefault(word, len(self)) for word in words]
        self.words += [*islice(reversed(self), len(self) - len(self.words))][::-1]
        return np.array(ids, np.int32)


class NewIds:
    """Another id for each word of a growing lexicon, worked out once a word; -1 drops it, and every break.

    `ids_of` is given the new words, and the lexicon's id of the first.
    """

    def __init__(self, lexicon: Lexicon, ids_of: Callable[[list[str], int], Any]) -> None:
        self._words, self._ids_of, self._ids = lexicon.words, ids_of, Growing(np.int32, [-1])

    def __call__(self) -> np.ndarray:
        if fresh := self._words[len(self._ids.values) :]:
            self._ids.extend(self._ids_of(fresh, len(self._ids.values)))
        return self._ids.values


class GivenWords:
    """Numbers the user's own tokens. Hashing them in bulk is thrice as fast as looking each up in a dict."""

    def __init__(self, lexicon: Lexicon, spell: Callable[[str], str] = str) -> None:
        self._lexicon, self._spell, self.seen = lexicon, spell, Memo()

    def batches(self, lists: Sequence[Sequence[str]]) -> Iterator[Tokens]:
        offsets = offsets_of(list(map(len, lists)))
        for first, last in spans(offsets, _BATCH_TOKENS):
            some, end = lists[first:last], b"\0"
            data = "\0".join([*map("\0".join, filter(None, some)), ""]).encode(errors="surrogatepass")
            if np.count_nonzero(np.frombuffer(data, np.uint8) == 0) > offsets[last] - offsets[first]:
                end = b"\xff"  # a token holds the separator, but UTF-8 never holds this one
                data = b"".join(token.encode(errors="surrogatepass") + end for token in chain(*some))
            ids = self.seen.ids(data, end, self._read)[0].ids
            yield Tokens(ids, offsets[first : last + 1] - offsets[first])

    def _read(self, tokens: list[str]) -> Tokens:
        return Tokens(self._lexicon.ids_of(map(self._spell, tokens)), np.arange(len(tokens) + 1))
