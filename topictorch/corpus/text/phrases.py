"""Key phrases: finding them by RAKE (Rose et al. 2010), and merging them into single terms."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from topictorch.blocks import BLOCK
from topictorch.corpus.text.hashing import KeyTable, mark_phrases
from topictorch.corpus.text.lexicon import Lexicon
from topictorch.corpus.text.segmenting import written
from topictorch.corpus.tokens import GrowableArray, Tokens, jit

Phrase = tuple[str, ...]

_MIN_WHOLE = 5  # times that a phrase must be a whole candidate
_MIN_SHARE = 0.1  # of its rarest word's occurrences, which tells "united kingdom" from "police said"
_WORD_BITS = 21  # three words make one int64


@dataclass(frozen=True, eq=False)
class WordRuns:
    """Words, and for each whether it directly follows the one before. A run is a RAKE candidate."""

    tokens: Tokens
    linked: np.ndarray

    @classmethod
    def join(cls, parts: Iterable["WordRuns"]) -> "WordRuns":
        linked = GrowableArray(bool)

        def tokens() -> Iterator[Tokens]:
            for part in parts:
                linked.extend(part.linked)
                yield part.tokens

        return cls(Tokens.join(tokens()), linked.values)

    def renumbered(self, new_ids: np.ndarray) -> "WordRuns":
        """Replace each id by its entry in `new_ids`. A negative one drops the word, and ends its run."""
        old, size = self.tokens, len(self.linked)
        ids, linked, offsets = np.empty(size, np.int32), np.empty(size, bool), np.empty_like(old.offsets)
        n = _renumber(old.ids, self.linked, old.offsets, new_ids, ids, linked, offsets)
        return WordRuns(Tokens(ids[:n], offsets), linked[:n])

    def candidates(self) -> Iterator[Tokens]:
        """Each run as a sequence, in blocks."""
        cuts = {at + int(self.linked[at:].argmin()) for at in range(0, len(self.linked), BLOCK)}
        for first, last in pairwise([*sorted(at for at in cuts if not self.linked[at]), len(self.linked)]):
            starts = np.flatnonzero(~self.linked[first:last])
            yield Tokens(self.tokens.ids[first:last], np.append(starts, last - first))


class PhraseTrie:
    """A fixed list of phrases, as a trie over a lexicon's ids.

    An edge's key is its node and its word. A first word's node is its id, and a later one's is ~(its edge).
    """

    def __init__(self, phrases: Sequence[Phrase], lexicon: Lexicon) -> None:
        edges: dict[int, int] = {}
        last_edges = []
        for phrase in phrases:
            node = lexicon[phrase[0]]
            for word in phrase[1:]:
                node = ~edges.setdefault(node << 32 | lexicon[word], len(edges))
            last_edges.append(~node)
        self._terms = np.array([lexicon[written(phrase)] for phrase in phrases], np.int32)
        self._completes = np.full(len(edges), -1)  # per edge: the phrase that it ends
        self._completes[last_edges] = np.arange(len(phrases))
        self._edges = KeyTable()
        self._edges.number(np.array(list(edges), np.int64))

    def merged(self, runs: WordRuns) -> WordRuns:
        """A phrase's first word becomes its term, and the others breaks: left to right, longest first."""
        if not len(self._terms):
            return runs
        return WordRuns(Tokens(self._walk(runs)[0], runs.tokens.offsets), runs.linked)

    def occurrences(self, runs: WordRuns) -> np.ndarray:
        """How often each phrase occurs, overlapping or not."""
        return self._walk(runs)[1]

    def _walk(self, runs: WordRuns) -> tuple[np.ndarray, np.ndarray]:
        ids = runs.tokens.ids
        marked, seen = ids.copy(), np.zeros(len(self._terms), np.int64)
        mark_phrases(ids, runs.linked, self._edges.slots, self._completes, self._terms, marked, seen)
        return marked, seen


def rake(runs: WordRuns, lexicon: Lexicon) -> dict[Phrase, float]:
    """The phrases of two or three words that behave as one term, by falling RAKE score."""
    frequency, degree = word_statistics(runs, len(lexicon))
    candidates = _frequent_candidates(runs, frequency)
    phrases = [tuple(lexicon.words[word] for word in ids) for ids in candidates]
    seen = PhraseTrie(phrases, lexicon).occurrences(runs)
    frequencies, ratios = frequency.tolist(), (degree / np.maximum(frequency, 1)).tolist()
    scores = {
        phrase: sum(ratios[word] for word in ids)
        for phrase, ids, times in zip(phrases, candidates, seen.tolist(), strict=True)
        if times >= _MIN_SHARE * min(frequencies[word] for word in ids)
    }
    return dict(sorted(scores.items(), key=lambda item: (-item[1], item[0])))


def word_statistics(runs: WordRuns, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Each word's occurrences, and the summed length of the candidates that it occurs in."""
    frequency, degree = np.zeros(width, np.int64), np.zeros(width)
    for block in runs.candidates():
        frequency += np.bincount(block.ids, minlength=width)
        degree += np.bincount(block.ids, np.repeat(block.lengths, block.lengths), minlength=width)
    return frequency, degree


def _frequent_candidates(runs: WordRuns, frequency: np.ndarray) -> list[list[int]]:
    common = np.argsort(-frequency)[: min((frequency >= _MIN_WHOLE).sum(), 2**_WORD_BITS - 1)]
    rank = np.zeros(len(frequency), np.int64)  # 0 marks a word too rare to be in a phrase
    rank[common] = np.arange(1, len(common) + 1)
    found = []
    for length in (2, 3):
        steps, whole = np.arange(length)[:, None], GrowableArray(np.int64)
        for block in runs.candidates():
            words = rank[block.ids[block.offsets[:-1][block.lengths == length] + steps]]
            whole.extend((words << _WORD_BITS * steps).sum(0)[words.all(0)])
        keys = whole.values
        keys.sort()
        repeated = keys[_MIN_WHOLE - 1 :][keys[_MIN_WHOLE - 1 :] == keys[: 1 - _MIN_WHOLE]]
        repeated = repeated[np.diff(repeated, prepend=0) > 0]
        found += common[((repeated >> _WORD_BITS * steps) & (2**_WORD_BITS - 1)) - 1].T.tolist()
    return found


@jit
def _renumber(
    ids: np.ndarray,
    linked: np.ndarray,
    offsets: np.ndarray,
    new_ids: np.ndarray,
    out_ids: np.ndarray,
    out_linked: np.ndarray,
    out_offsets: np.ndarray,
) -> int:
    """Drop the words whose new id is negative, unlinking the word after each; returns how many remain."""
    n, follows_word = 0, False
    out_offsets[0] = 0
    for sequence in range(len(offsets) - 1):
        for at in range(offsets[sequence], offsets[sequence + 1]):
            out_ids[n], out_linked[n] = new_ids[ids[at]], linked[at] & follows_word
            follows_word = out_ids[n] >= 0
            n += follows_word
        out_offsets[sequence + 1] = n
    return n
