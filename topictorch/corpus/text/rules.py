"""The text settings: made from a corpus's language and the user's lists, and applied to a stream of words."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import chain, count
from unicodedata import normalize

import numpy as np
import Stemmer

from topictorch.corpus.notes import Log
from topictorch.corpus.options import DataOptions
from topictorch.corpus.readers.files import word_list
from topictorch.corpus.text import languages
from topictorch.corpus.text.lexicon import BREAK, IdMap, Lexicon
from topictorch.corpus.text.phrases import Phrase, PhraseTrie, WordRuns
from topictorch.corpus.text.segmenting import PARTICLES, written
from topictorch.corpus.text.spellings import Spellings, plain
from topictorch.corpus.text.storage import Texts
from topictorch.corpus.text.tokenizer import Tokenizer, TokenizerOptions, is_number, is_syllabic, lowered
from topictorch.corpus.tokens import Tokens, offsets_of

# Above any count, so that a list's spelling is the one that a text's words take; the user's comes first.
_STOP_WORD_WEIGHT, _OWN_WORD_WEIGHT = 2**61, 2**62

ALONE = "(alone)"  # after a stop word: the phrases that hold it stay
WILDCARD = re.compile("[*?]")  # in a keyword: any letters, or one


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
    keywords: tuple[str, ...] = ()  # as typed; their forms in the corpus are among the words and phrases kept

    @cached_property
    def _sets(self) -> tuple[frozenset[str], ...]:
        return frozenset(self.stop_words), frozenset(self.stop_stems), frozenset(self.keep_words)

    @cached_property
    def numbers(self) -> frozenset[str]:
        """Those that the user's lists name, as "article 50" does. Any other number in a text is a break."""
        words = () if self.as_given else chain(self.keep_words, *self.own_phrases)
        return frozenset(filter(is_number, words))

    @cached_property
    def listed(self) -> dict[str, int]:
        """The words of all the lists, with their weight as spellings."""
        own = chain(self.keep_words, *self.stop_phrases, *self.own_phrases)
        return dict.fromkeys(self.stop_words, _STOP_WORD_WEIGHT) | dict.fromkeys(own, _OWN_WORD_WEIGHT)

    @property
    def tokenizer_options(self) -> TokenizerOptions:
        return TokenizerOptions(self.segment, self.mends, self.korean, self.turkish)

    def tokenizer(
        self, lexicon: Lexicon, verbatim: Collection[str] = (), spellings: Spellings | None = None
    ) -> Tokenizer:
        return Tokenizer(lexicon, self.tokenizer_options, verbatim, self.numbers.__contains__, spellings)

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

    def number_words(self, words: list[str], first: int) -> list[int]:
        """Number the words from `first`, with -1 for a stop word."""
        listed, stop_stems, keep_words = self._sets
        numbers, shortest, mentions = self.numbers, self.min_length, self.mentions
        if not (listed or numbers or shortest > 1 or not mentions):
            return list(range(first, first + len(words)))
        lowered = list(map(str.lower, words))
        stems = self.stems(lowered) if self.stop_stems else lowered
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
            and word not in keep_words
            else number
            for number, word, lower, stem in zip(count(first), words, lowered, stems, strict=False)
        ]

    def stems(self, terms: Sequence[str]) -> list[str]:
        """The key under which each term is counted."""
        if self.stemmer is None:
            return list(terms)
        stem = Stemmer.Stemmer(self.stemmer, 0).stemWord

        def stem_parts(term: str) -> str:
            return term if term.startswith(("#", "@")) else " ".join(map(stem, term.split(" ")))

        return [stem(term) if term.isalpha() else stem_parts(term) for term in terms]


class WordFilter:
    """The rules, applied to the words of one lexicon."""

    def __init__(self, rules: TextRules, lexicon: Lexicon) -> None:
        self._rules = rules
        self._unwanted = PhraseTrie(rules.stop_phrases, lexicon)
        self._own = PhraseTrie(rules.own_phrases, lexicon)
        self._numbers = [lexicon[number] for number in rules.numbers]
        self._new_ids = IdMap(lexicon, rules.number_words)

    def apply(self, batch: Tokens, passage: int | None = None) -> tuple[WordRuns, np.ndarray]:
        """The words that count, and how many sequences each text became: one, or its passages."""
        linked = np.ones(len(batch.ids) + 1, bool)
        linked[batch.offsets] = False
        linked, n_passages = linked[:-1], np.ones(len(batch), np.int64)
        if passage:
            batch, n_passages = _passages(batch, self._word_positions(batch), passage)
        if self._rules.stop_phrases:
            covered = self._covered(batch, linked)
            batch, linked[covered] = Tokens(batch.ids.copy(), batch.offsets), False
            batch.ids[covered] = BREAK
        runs = self._own.merged(WordRuns(batch, linked))
        if self._rules.own_phrases:
            linked &= runs.tokens.ids == batch.ids  # no further phrase may include one of these
        return runs.renumbered(self._new_ids()), n_passages

    def _word_positions(self, batch: Tokens) -> np.ndarray:
        return np.flatnonzero(np.isin(batch.ids, [BREAK, *self._numbers], invert=True))

    def _covered(self, batch: Tokens, linked: np.ndarray) -> np.ndarray:
        """Where the words of stop phrases are. Punctuation and numbers may lie between."""
        at = self._word_positions(batch)
        follows = np.ones(len(at) + 1, bool)
        follows[at.searchsorted(np.flatnonzero(~linked))] = False
        words = WordRuns(Tokens(batch.ids[at], np.array([0, len(at)])), follows[:-1])
        return at[self._unwanted.merged(words).tokens.ids != words.tokens.ids]


def _passages(batch: Tokens, word_positions: np.ndarray, size: int) -> tuple[Tokens, np.ndarray]:
    """Cut each text into equal parts as near to `size` words as can be, so that no stub is left over."""
    word_offsets = word_positions.searchsorted(batch.offsets)
    n_words = np.diff(word_offsets)
    n_passages = np.maximum(1, np.rint(n_words / size)).astype(np.int64)
    text = np.repeat(np.arange(len(batch)), n_passages)
    nth = np.arange(len(text)) - offsets_of(n_passages)[text]
    starts, later = batch.offsets[text], nth > 0
    starts[later] = word_positions[(word_offsets[text] + nth * n_words[text] // n_passages[text])[later]]
    return Tokens(batch.ids, np.append(starts, len(batch.ids))), n_passages


def rules_for(texts: Texts | None, options: DataOptions, log: Log, keywords: Sequence[str] = ()) -> TextRules:
    """Without `texts`, the words come as tokens or counts."""
    entries, keep, own = (
        word_list(getattr(options, name), name) for name in ("stop_words", "keep_words", "phrase_list")
    )
    keep = keep + [entry for entry in keywords if not WILDCARD.search(entry)]
    unwanted = [entry for entry in entries if not entry.endswith(ALONE)]
    alone = [entry.removesuffix(ALONE).strip() for entry in entries if entry.endswith(ALONE)]
    if texts is not None:
        codes, settings = languages.choose(texts, options.language, options.segment, log)
        common = {plain(word) for code in codes for word in languages.stop_words(code)} - {""}
        words_of = _list_tokenizer([*unwanted, *keep, *own], settings, codes).words_of
        removed, numbered = _to_remove(words_of(unwanted))
        wanted = [form for spelled in words_of(keep + own) for form in _forms(spelled)] + numbered
        alone = [lowered(plain(normalize("NFKC", entry))) for entry in alone]
    else:
        codes = languages.named(options.language) or []
        common = {word for code in codes for word in languages.stop_words(code)}
        settings = TokenizerOptions("zh" if options.segment else None, True, PARTICLES, "tr" in codes)
        removed = [form for line in unwanted for form in (tuple(line.split()), (line,))]
        wanted = [tuple(line.split()) for line in keep + own] + [(line,) for line in keep]
    own_stop_words = {words[0] for words in removed if len(words) == 1}
    stem = texts is not None and languages.has_stemmer(codes) if options.stem is None else options.stem
    rules = TextRules(
        as_given=texts is None,
        languages=tuple(codes),
        stemmer=languages.stemmer_for(codes) if stem else None,
        min_length=1 if texts is None else options.min_length,
        stop_words=tuple(sorted(own_stop_words | common)),
        keep_words=tuple(sorted({words[0] for words in wanted if len(words) == 1})),
        stop_phrases=tuple(sorted({words for words in removed if len(words) > 1})),
        own_phrases=tuple(sorted({words for words in wanted if len(words) > 1})),
        mentions=options.mentions,
        keywords=tuple(keywords),
        **asdict(settings),
    )
    return replace(
        rules,
        stop_stems=tuple(rules.stems(sorted(own_stop_words))) if stem else (),
        stop_terms=tuple(sorted(set(rules.stems(alone)))),
    )


def _list_tokenizer(entries: list[str], settings: TokenizerOptions, codes: list[str]) -> Tokenizer:
    """Reads the user's lists, and gives a word one spelling in all of them."""
    as_written = Lexicon()
    Tokenizer(as_written, settings).words_of(entries)
    spellings = Spellings(as_written, as_written.__contains__, tuple(codes), settings.korean == PARTICLES)
    return Tokenizer(Lexicon(), settings, keeps_number=is_number, spellings=spellings)


def _forms(spelled: Phrase) -> list[Phrase]:
    """An entry's words, and the same with the breaks between them, for "St. Louis" to match."""
    at = [i for i, word in enumerate(spelled) if word]
    return [tuple(spelled[i] for i in at), spelled[at[0] : at[-1] + 1]] if at else []


def _to_remove(entries: list[Phrase]) -> tuple[list[Phrase], list[Phrase]]:
    """The words and phrases to remove, and the phrases that must be merged into one word first.

    Among several words any number matches, as a byline's date should. Beside one it must be the same, or
    "Article 50" would remove every "article".
    """
    removed: list[Phrase] = []
    merged: list[Phrase] = []
    for spelled in entries:
        words = tuple(word for word in spelled if word and not is_number(word))
        if len(words) == 1 and any(map(is_number, spelled)):
            removed.append((written(spelled),))
            merged += _forms(spelled)
        else:
            removed.append(words)
    return removed, merged
