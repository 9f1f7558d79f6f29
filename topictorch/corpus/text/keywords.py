"""What a keyword stands for: its spellings in a corpus that is being read, and its terms in a vocabulary."""

import fnmatch
import math
import re
import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import chain, compress, count
from unicodedata import normalize

import numpy as np

from topictorch.corpus.text.encoder import Encoder
from topictorch.corpus.text.lexicon import Lexicon
from topictorch.corpus.text.phrases import Phrase
from topictorch.corpus.text.rules import WILDCARD, TextRules
from topictorch.corpus.text.segmenting import written
from topictorch.corpus.text.spellings import plain
from topictorch.corpus.text.tokenizer import Tokenizer, is_number, lowered
from topictorch.corpus.tokens import Tokens

_ACCENT = re.compile("[\u0300-\u036f]")
_ALIKE = 0.6  # of a keyword's letters, with which its term must begin


class _Words:
    """Finds the words that one word of a keyword stands for: those with its stem, or that fit its pattern."""

    def __init__(self, words: Sequence[str], rules: TextRules) -> None:
        self._rules, self._folded = rules, list(map(_folded, words)) if rules.as_given else list(words)
        self._stems = rules.stems(self._folded)
        self._by_stem = _places(self._stems)
        self.like = cache(self._like)

    def _like(self, word: str) -> list[int]:
        """Their places. Accents are ignored only if that is the way to find any."""
        if WILDCARD.search(word):
            found = _fitting(word, self._ordered) or _fitting(_unaccented(word), self._ordered_unaccented)
        else:
            stem = self._rules.stems([word])[0]
            found = self._by_stem.get(stem) or [
                at for each in (word, stem) for at in self._by_unaccented.get(_unaccented(each), [])
            ]
        return [at for stem in sorted({self._stems[at] for at in found}) for at in self._by_stem[stem]]

    @cached_property
    def _ordered(self) -> list[tuple[str, int]]:
        return sorted(zip(self._folded, count()))

    @cached_property
    def _ordered_unaccented(self) -> list[tuple[str, int]]:
        return sorted((_unaccented(word), at) for word, at in self._ordered)

    @cached_property
    def _by_unaccented(self) -> dict[str, list[int]]:
        return _places(map(_unaccented, self._stems)) | _places(map(_unaccented, self._folded))


def with_spellings(rules: TextRules, words: Sequence[str], batches: Sequence[Tokens] = ()) -> TextRules:
    """`rules`, which then also keep each form of their keywords that a corpus has.

    `batches` are the corpus, as places in `words`. A wildcard brings back no stop word.
    """
    index, keywords = _Words(words, rules), _split(rules.keywords, rules)
    forms = [words[at] for keyword in keywords for at in index.like(written(keyword))]
    kept = compress(forms, (number >= 0 for number in rules.number_words(forms, 0)))
    wanted = [[index.like(word) for word in keyword] for keyword in keywords if len(keyword) > 1]
    phrases = (tuple(words[at] for at in run) for run in _runs(wanted, batches, len(words)))
    return replace(
        rules,
        keep_words=tuple(sorted({*rules.keep_words, *kept} - {""})),
        own_phrases=tuple(sorted({*rules.own_phrases, *filter(all, phrases)})),
    )


def terms_of(entries: Sequence[str], encoder: Encoder) -> dict[str, list[int]]:
    """Each keyword's places in the vocabulary.

    "border" also stands for the term "border patrol", unless that is a keyword itself.
    """
    rules, vocabulary = encoder.rules, encoder.vocabulary
    known = {written(each): tuple(filter(None, each)) for each in encoder.phrases + rules.own_phrases}
    parts = {
        at: known.get(term) or tuple(term.replace("_", " ").split())
        for at, term in enumerate(vocabulary)
        if term in known or " " in term or (rules.as_given and "_" in term)
    }
    # A term is shown by one spelling, and a pattern may fit only another.
    words, kept = (
        [*vocabulary, *dict.fromkeys(chain(*parts.values()))],
        [*chain(rules.keep_words, *rules.own_phrases)],
    )
    stems = set(" ".join(encoder.stems or ()).split())
    words += [word for word, stem in zip(kept, rules.stems(kept), strict=True) if stem in stems]
    index, holding = _Words(words, rules), defaultdict(list)
    for at, phrase in parts.items():
        for position, word in enumerate(phrase):
            holding[word].append((at, position))

    whole, within = dict[str, set[int]](), dict[str, set[int]]()
    for entry, keyword in zip(entries, _split(entries, rules), strict=True):
        whole[entry] = {at for at in index.like(written(keyword)) if at < len(vocabulary)}
        within[entry] = set()
        forms = [{words[at] for at in index.like(word)} for word in keyword]
        for at, position in chain.from_iterable(holding[word] for each in forms[:1] for word in each):
            stretch = parts[at][position : position + len(forms)]
            if len(stretch) == len(forms) and all(map(set.__contains__, forms, stretch)):
                (whole if len(parts[at]) == len(forms) else within)[entry].add(at)
    taken = {at for entry in entries if not WILDCARD.search(entry) for at in whole[entry]}
    return {entry: sorted(whole[entry] | (within[entry] - taken)) for entry in entries}


def lost_in_stems(terms: Mapping[str, list[int]], encoder: Encoder) -> dict[str, str]:
    """The keywords that the stemmer has put under quite another word, as "naturalization" under "nature"."""
    lost = {}
    for entry, ids in terms.items() if encoder.stems else ():
        word = _unaccented(_folded(entry))
        letters = WILDCARD.split(word)[0]
        for term in (encoder.vocabulary[at] for at in ids):
            if term.isalpha() and not _unaccented(term).startswith(
                letters[: math.ceil(_ALIKE * len(letters))]
            ):
                lost[entry] = term
    return lost


def _split(entries: Iterable[str], rules: TextRules) -> list[Phrase]:
    """Each keyword's words, as the corpus's texts would be read. One with a wildcard stays whole."""
    if rules.as_given:
        return [tuple(_folded(entry).split()) for entry in entries]
    chunks = [entry.split() for entry in entries]
    literal = sorted({chunk for chunk in chain(*chunks) if not WILDCARD.search(chunk)})
    tokenizer = Tokenizer(Lexicon(), rules.tokenizer_options, keeps_number=is_number)
    read = dict(zip(literal, tokenizer.words_of(literal), strict=True))
    return [
        tuple(word for chunk in each for word in read.get(chunk, [lowered(plain(_normal(chunk)))]) if word)
        for each in chunks
    ]


def _runs(wanted: list[list[list[int]]], batches: Sequence[Tokens], width: int) -> set[tuple[int, ...]]:
    """The sequences of ids in the corpus that fit any of `wanted`, which lists the ids for each position."""
    begins, runs = np.zeros(width, bool), set[tuple[int, ...]]()
    begins[[at for forms in wanted for at in forms[0]]] = True
    for batch in batches if wanted else ():
        starts = np.flatnonzero(begins[batch.ids])
        firsts = batch.ids[starts]
        for forms in wanted:
            at = starts[np.isin(firsts, forms[0]) & (starts + len(forms) <= len(batch.ids))]
            for step, ids in enumerate(forms[1:], 1):
                at = at[np.isin(batch.ids[at + step], ids)]
            runs.update(map(tuple, batch.ids[at[:, None] + np.arange(len(forms))].tolist()))
    return runs


def _fitting(pattern: str, ordered: list[tuple[str, int]]) -> list[int]:
    """Of words and their places, in alphabetical order, so that only those that begin alike are tried."""
    fits, start = re.compile(fnmatch.translate(pattern.replace("[", "[[]"))).match, WILDCARD.split(pattern)[0]
    first, last = (bisect_left(ordered, (each,)) for each in (start, start + chr(sys.maxunicode)))
    return [at for word, at in ordered[first:last] if word and fits(word)]


def _places(keys: Iterable[str]) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for at, key in enumerate(keys):
        if key:
            places.setdefault(key, []).append(at)
    return places


def _normal(text: str) -> str:
    return text if text.isascii() else normalize("NFKC", text)


def _folded(word: str) -> str:
    """Words that came as tokens or counts keep their case, and may be phrases already, as "New_York" is."""
    return lowered(_normal(word)).replace("_", " ")


def _unaccented(word: str) -> str:
    return word if word.isascii() else _ACCENT.sub("", normalize("NFD", word.casefold()))
