"""The text settings, and their effect: from a stream of words to the runs of words that count."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count

import numpy as np

from topictorch.corpus.text.korean import PARTICLES
from topictorch.corpus.text.lexicon import BREAK, Lexicon, NewIds
from topictorch.corpus.text.phrases import Phrase, PhraseBook, Runs
from topictorch.corpus.text.spellings import Spellings
from topictorch.corpus.text.tokenizer import Scanner, Writing, is_number, is_syllabic
from topictorch.corpus.tokens import Tokens, offsets_of

# Above any count, so that a list's spelling is the one that a text's words take; the user's comes first.
_STOP_WORD_WEIGHT, _OWN_WORD_WEIGHT = 2**61, 2**62


@dataclass(frozen=True)
class TextRules:
    """All that is fixed before a corpus is read. It holds the lists themselves, and no file's name."""

    as_given: bool  # the words came as tokens or counts, and keep their spelling
    languages: tuple[str, ...]
    segment: str | None
    stemmer: str | None
    min_length: int
    stop_words: tuple[str, ...]
    keep_words: tuple[str, ...]
    stop_phrases: tuple[Phrase, ...]
    own_phrases: tuple[Phrase, ...]  # "" stands for a break, as in "women's rights"
    stop_stems: tuple[str, ...] = ()  # with a stemmer, a user's stop word stands for all its forms
    # A saved model that lacks one of the rest gets its default, which is how that model read texts.
    mends: bool = False  # wrong decodings, split words, remnants of links and variant spellings
    korean: str | None = None  # what takes off the particles: KIWI or PARTICLES
    turkish: bool = False  # I is the capital of the dotless i, and an apostrophe ends a word
    mentions: bool = True
    stop_terms: tuple[str, ...] = ()  # by their stems; they leave the vocabulary last, and so change no other

    @cached_property
    def _stop_words(self) -> frozenset[str]:
        return frozenset(self.stop_words)

    @cached_property
    def _stop_stems(self) -> frozenset[str]:
        return frozenset(self.stop_stems)

    @cached_property
    def _keep_words(self) -> frozenset[str]:
        return frozenset(self.keep_words)

    @cached_property
    def numbers(self) -> frozenset[str]:
        """Those that the user's lists name, as "article 50" does. Any other number in a text is a break."""
        return frozenset(
            () if self.as_given else filter(is_number, chain(self.keep_words, *self.own_phrases))
        )

    @cached_property
    def listed(self) -> dict[str, int]:
        """The words of all the lists, with their weight as spellings."""
        own = chain(self.keep_words, *self.stop_phrases, *self.own_phrases)
        return dict.fromkeys(self.stop_words, _STOP_WORD_WEIGHT) | dict.fromkeys(own, _OWN_WORD_WEIGHT)

    @property
    def writing(self) -> Writing:
        return Writing(self.segment, self.mends, self.korean, self.turkish)

    def scanner(
        self, lexicon: Lexicon, verbatim: Collection[str] = (), spellings: Spellings | None = None
    ) -> Scanner:
        return Scanner(lexicon, self.writing, verbatim, self.numbers.__contains__, spellings)

    def spellings(
        self, words: Collection[str], count: Callable[[str], int], exceptions: Mapping[str, list[str]] = {}
    ) -> Spellings:
        """How to read doubtful words, given these and the lists."""
        listed = self.listed
        return Spellings(
            known=[*words, *listed],
            weight=lambda word: listed.get(word) or count(word),
            languages=self.languages,
            strips_particles=self.korean == PARTICLES,
            listed=listed,
            exceptions=exceptions,
        )

    def kept(self, words: list[str], first: int) -> list[int]:
        """Number the words from `first`, with -1 for a stop word."""
        listed, numbers, shortest = self._stop_words, self.numbers, self.min_length
        if not (listed or numbers or shortest > 1 or not self.mentions):
            return list(range(first, first + len(words)))
        lowered = list(map(str.lower, words))
        stems = self.stems(lowered) if self.stop_stems else lowered
        stop_stems, kept, mentions = self._stop_stems, self._keep_words, self.mentions
        return [
            -1
            if (
                lower in listed
                or word in numbers
                or (not mentions and word.startswith("@"))
                or stem in stop_stems
                or (len(word) < shortest and not is_syllabic(word))
                or ("-" in word and listed and listed.issuperset(lower.split("-")))
            )
            and word not in kept
            else number
            for number, word, lower, stem in zip(count(first), words, lowered, stems, strict=False)
        ]

    def stems(self, terms: Sequence[str]) -> list[str]:
        """The key under which each term is counted."""
        if self.stemmer is None:
            return list(terms)
        import Stemmer

        stem = Stemmer.Stemmer(self.stemmer, 0).stemWords
        return [term if term.startswith(("#", "@")) else " ".join(stem(term.split(" "))) for term in terms]


class Sieve:
    """The rules, applied to the words of one lexicon."""

    def __init__(self, rules: TextRules, lexicon: Lexicon) -> None:
        self._rules = rules
        self._unwanted, self._own = (
            PhraseBook(each, lexicon) for each in (rules.stop_phrases, rules.own_phrases)
        )
        self._numbers = [lexicon[number] for number in rules.numbers]
        self._kept = NewIds(lexicon, rules.kept)

    def runs(self, batch: Tokens, passage: int | None = None) -> tuple[Runs, np.ndarray]:
        """The words that count, and how many sequences each text became: one, or its passages."""
        linked = np.ones(len(batch.ids) + 1, bool)
        linked[batch.offsets] = False
        linked, pieces = linked[:-1], np.ones(len(batch), np.int64)
        if passage:
            batch, pieces = _passages(batch, self._word_positions(batch), passage)
        if self._rules.stop_phrases:
            covered = self._covered(batch, linked)
            batch, linked[covered] = Tokens(batch.ids.copy(), batch.offsets), False
            batch.ids[covered] = BREAK
        runs = self._own.merged(Runs(batch, linked))
        if self._rules.own_phrases:
            linked &= runs.tokens.ids == batch.ids  # no further phrase may include one of these
        return runs.renumbered(self._kept()), pieces

    def _word_positions(self, batch: Tokens) -> np.ndarray:
        return np.flatnonzero(np.isin(batch.ids, [BREAK, *self._numbers], invert=True))

    def _covered(self, batch: Tokens, linked: np.ndarray) -> np.ndarray:
        """Where the words of stop phrases are. Punctuation and numbers may lie between."""
        at = self._word_positions(batch)
        follows = np.ones(len(at) + 1, bool)
        follows[at.searchsorted(np.flatnonzero(~linked))] = False
        words = Runs(Tokens(batch.ids[at], np.array([0, len(at)])), follows[:-1])
        return at[self._unwanted.merged(words).tokens.ids != words.tokens.ids]


def _passages(batch: Tokens, word_positions: np.ndarray, size: int) -> tuple[Tokens, np.ndarray]:
    """Cut each text into equal parts as near to `size` words as can be, so that no stub is left over."""
    word_offsets = word_positions.searchsorted(batch.offsets)
    n_words = np.diff(word_offsets)
    pieces = np.maximum(1, np.rint(n_words / size)).astype(np.int64)
    text = np.repeat(np.arange(len(batch)), pieces)
    nth = np.arange(len(text)) - offsets_of(pieces)[text]
    starts, later = batch.offsets[text], nth > 0
    starts[later] = word_positions[(word_offsets[text] + nth * n_words[text] // pieces[text])[later]]
    return Tokens(batch.ids, np.append(starts, len(batch.ids))), pieces
