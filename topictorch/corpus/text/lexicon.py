"""The words met so far, and what is known of each."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from topictorch.blocks import spans
from topictorch.corpus.text.hashing import StringCache
from topictorch.corpus.tokens import GrowableArray, Tokens, offsets_of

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


class IdMap:
    """Another id for each word of a growing lexicon, worked out once a word; -1 drops it, and every break.

    `ids_of` is given the new words, and the lexicon's id of the first.
    """

    def __init__(self, lexicon: Lexicon, ids_of: Callable[[list[str], int], Any]) -> None:
        self._words, self._ids_of, self._ids = lexicon.words, ids_of, GrowableArray(np.int32, [-1])

    def __call__(self) -> np.ndarray:
        if fresh := self._words[len(self._ids.values) :]:
            self._ids.extend(self._ids_of(fresh, len(self._ids.values)))
        return self._ids.values


class Replacements:
    """Puts one or more words in the place of each of some words of a lexicon."""

    def __init__(self, readings: dict[str, list[str]], lexicon: Lexicon) -> None:
        changed = {lexicon[word]: words for word, words in readings.items() if words != [word]}
        self._old = np.array(sorted(changed), np.int32)
        self._new = Tokens.of([[lexicon[word] for word in changed[old]] for old in sorted(changed)])
        self._is_changed = np.zeros(len(lexicon), bool)
        self._is_changed[self._old] = True

    def apply(self, batch: Tokens) -> Tokens:
        """`batch` is used up."""
        if not len(self._old) or not len(at := np.flatnonzero(self._is_changed.take(batch.ids))):
            return batch
        new = self._new.take(self._old.searchsorted(batch.ids[at]))
        firsts, further = new.offsets[:-1], new.lengths - 1
        batch.ids[at] = new.ids[firsts]
        if not further.any():
            return batch
        ids = np.insert(batch.ids, np.repeat(at + 1, further), np.delete(new.ids, firsts))
        return Tokens(ids, batch.offsets + offsets_of(further)[at.searchsorted(batch.offsets)])


class Pretokenized:
    """Numbers the user's own tokens. Hashing them in bulk is thrice as fast as looking each up in a dict."""

    def __init__(self, lexicon: Lexicon, spell: Callable[[str], str] = str) -> None:
        self._lexicon, self._spell, self.seen = lexicon, spell, StringCache()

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

    def shrink(self, n_bytes: int) -> bool:
        """As a Tokenizer's. Nothing can be forgotten."""
        return self.seen.n_bytes <= n_bytes

    def _read(self, tokens: list[str]) -> Tokens:
        return Tokens(self._lexicon.ids_of(map(self._spell, tokens)), np.arange(len(tokens) + 1))
