"""One term for each word, however it is spelled.

Marks that ordinary writing leaves out simply go. The rest is settled by the known words, those of the corpus
or of a model: variants take the commonest spelling, and split words the one that is used elsewhere.
"""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from unicodedata import normalize

from topictorch.corpus.text.cleaning import LIKELY_SPLIT, POSSIBLE_SPLIT
from topictorch.corpus.text.segmenting import Particles, has_hangul

# Hebrew points, Arabic vowel signs and tatweel, and the stress on a Cyrillic letter.
_OPTIONAL_MARK = re.compile(
    "[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0610-\u061a\u061c\u0640\u064b-\u065f\u0670\u06d6-\u06ed]"
    "|(?<=[\u0400-\u04ff])[\u0300\u0301]|(?<=\u200c)\u200c"
)
_GERSHAYIM = re.compile('(?<=[א-ת])["”](?=[א-ת])')
_PLAIN_SIGNS = str.maketrans("׳־ٱ", "'-ا")
_ACCENTED = "άέήίόύώΐΰ"
_SECOND_ACCENT = re.compile(rf"([{_ACCENTED}]\w{{0,5}}?)([{_ACCENTED}])")  # as in "η κυβέρνησή μας"
_may_be_marked = re.compile(f"[\u0300\u0301\u0591-\u06ed\u200c{_ACCENTED}]").search

# Spellings of one letter in Russian, Greek, Romanian, Persian, Urdu, Hindi, French and German; and joiners.
_VARIANT_LETTERS = "ёѐςșțیکۀہँœß\u200c\u200d"
_TONES = {  # Vietnamese puts the tone on either vowel
    normalize("NFC", first + tone + second): normalize("NFC", first + second + tone)
    for first, second in ("oa", "oe", "uy")
    for tone in "\u0300\u0301\u0303\u0309\u0323"
}
_IN_PLACE = {
    "vi": f"(?:{'|'.join(_TONES)})$",
    "fr": "^é(?=...)",  # a capital may lack its accent
    "tr": "[îû]|(?<=.)â(?!(?<=^[kvy].)r)",  # but âlem is not alem, nor kâr kar
    "ja": "ー$(?<=[ァ-ー]{4})",  # a short word needs its long vowel: バレー is not バレ
}
_USUAL = dict(zip("ёѐςșțیىکۀہँéâîû", "ееσşţييكههंeaiu", strict=True)) | {"œ": "oe", "ß": "ss"} | _TONES
_NUKTA = "(?<=[कखगजफ])\u093c"  # on other letters it is not optional: पड़ना, पढ़ना
_OTHER_WORDS = frozenset(  # than their variants
    "всё нёбо падёж мёл шлём राज\u093c हँस hâlâ şûra maße maßen buße bußen floß schoß ruß".split()  # noqa: SIM905
)
# Marks that capitals and haste leave out, but that tell words apart: νόμος and νομός, أمام and إمام.
_UNMARKED = str.maketrans(_ACCENTED + "أإآ", "αεηιουωϊϋ" + "ا" * 3)
_SPLIT = re.compile(f"[{LIKELY_SPLIT}{POSSIBLE_SPLIT}]")
# After these the hyphen is suspended: "short- and long-term", "Staats- und Regierungschefs".
_CONJUNCTIONS = frozenset("and or to nor und oder bzw sowie en of och og eller ja".split())  # noqa: SIM905
# English compounds that keep their hyphen, for when the corpus has neither form.
_HYPHENATED = re.compile(
    "(long|short|high|low|full|half|self|well|cross)-"
    "(?!ing|ish|less|ness|ages|en(ed|ing)|evity|itud|way|land|light|road|fall|coming|hand$|time$|word)"
    "[a-z]{4,}"
    "|[a-z]{3,}-(term|based|related|scale|income|owned|driven|oriented|friendly)|(full|part)-time"
)


def plain(text: str) -> str:
    """Normalised text without its optional marks."""
    if not _may_be_marked(text):
        return text
    text = _SECOND_ACCENT.sub(lambda found: found[1] + found[2].translate(_UNMARKED), text)
    return _GERSHAYIM.sub("״", _OPTIONAL_MARK.sub("", text)).translate(_PLAIN_SIGNS)


def digest(word: str) -> str:
    """Stands for a word in a saved model, which must not quote the rare words of its corpus."""
    return hashlib.blake2b(word.encode(errors="replace"), digest_size=8).hexdigest()


@dataclass(frozen=True, eq=False)
class Spellings:
    """Reads words in the light of the `known` ones, of which the spelling with more `weight` wins.

    In a word, a capital I is Turkish and may be dotless, and a split is marked by `with_splits_marked`.
    """

    known: Collection[str]
    weight: Callable[[str], float]
    languages: tuple[str, ...] = ()
    strips_particles: bool = False
    listed: Collection[str] = ()  # these keep what looks like a particle
    exceptions: Mapping[str, list[str]] = field(default_factory=dict)  # by digest

    def read(self, word: str) -> list[str]:
        """The word as it is counted; or the two that it is, with "" for the break between them."""
        if not self.doubtful([word]):
            return [word]
        if self.exceptions and (words := self.exceptions.get(digest(word))):
            return words
        if "I" in word:
            word = self._dotted(word)
        return [self._usual(each) for each in self._rejoined(word)]

    def read_term(self, term: str) -> str:
        return " ".join(word for each in term.split(" ") for word in self.read(each))

    def doubtful(self, words: Iterable[str]) -> list[str]:
        """Those of the words that may be read as others."""
        has_variants, may_vary = self._with_variants, self._may_vary
        return [
            word
            for word in words
            if word in has_variants or ("I" in word if word.isascii() else may_vary(word))
        ]

    def _dotted(self, word: str) -> str:
        turkish, foreign = word.replace("I", "ı"), word.replace("I", "i")
        if self.weight(turkish):
            return turkish
        return foreign if self.weight(foreign) or (len(self.languages) > 1 and word.isascii()) else turkish

    def _rejoined(self, word: str) -> list[str]:
        parts = _SPLIT.split(word)
        if len(parts) == 1:
            return parts
        is_suspended = parts[-1] in _CONJUNCTIONS
        closed, hyphenated = self._usual("".join(parts)), self._usual("-".join(parts))
        best = closed if is_suspended else max(closed, hyphenated, key=self.weight)
        if self.weight(best):
            return [best]
        if LIKELY_SPLIT in word and "en" in self.languages and _HYPHENATED.fullmatch(hyphenated):
            return [hyphenated]
        apart = word if is_suspended else word.replace(LIKELY_SPLIT, "")
        return _SPLIT.sub("  ", apart).split(" ")

    def _usual(self, word: str) -> str:
        if word.isascii() and word not in self._with_variants:
            return word
        if self.strips_particles and has_hangul(word):
            return word if word in self.listed else self._particles.without(word)
        key = self._key(word)
        bare = key.translate(_UNMARKED)
        # A bare word is the commonest of those that it may be. The others stay words of their own.
        marked = self._marked.get(bare, key)
        keys = (marked, bare) if key in (marked, bare) else (key,)
        forms = [form for each in keys for form in (self._commonest.get(each, each), each)]
        return best if self.weight(best := max(forms, key=self.weight)) else word

    def _key(self, word: str) -> str:
        """Equal for spellings that are always one word."""
        if word in _OTHER_WORDS:
            return word
        return self._variant.sub(lambda found: _USUAL.get(found[0], ""), word)

    @cached_property
    def _variant(self) -> re.Pattern[str]:
        return re.compile("|".join([f"[{self._letters}]", _NUKTA, *self._in_place]))

    @cached_property
    def _may_vary(self) -> Callable[[str], re.Match[str] | None]:
        hangul = "가-힣" * self.strips_particles
        letters = f"[{self._letters}\u093cI{LIKELY_SPLIT}{POSSIBLE_SPLIT}{_ACCENTED}أإآ{hangul}]"
        return re.compile("|".join([letters, *self._in_place])).search

    @property
    def _letters(self) -> str:
        dotless_yeh = "ى" if {"fa", "ur"} & {*self.languages} else ""  # in Arabic, على is not علي
        return _VARIANT_LETTERS + dotless_yeh

    @property
    def _in_place(self) -> list[str]:
        return [_IN_PLACE[code] for code in self.languages if code in _IN_PLACE]

    @cached_property
    def _varying(self) -> list[tuple[str, str]]:
        """The known words that may have other spellings, with their keys. The commonest come last."""
        words = [word for word in self.known if not word.isascii() and self._may_vary(word)]
        return [(word, self._key(word)) for word in sorted(sorted(words), key=self.weight)]

    @cached_property
    def _commonest(self) -> dict[str, str]:
        return {key: word for word, key in self._varying if word != key}

    @cached_property
    def _marked(self) -> dict[str, str]:
        return {bare: key for _, key in self._varying if (bare := key.translate(_UNMARKED)) != key}

    @cached_property
    def _with_variants(self) -> set[str]:
        return {*self._commonest, *self._marked}

    @cached_property
    def _particles(self) -> Particles:
        return Particles(filter(has_hangul, self.known))


def splits_of(words: Iterable[str]) -> list[str]:
    """These words as they would be if a line ended at one of their hyphens."""
    return [
        word[: hyphen.start()] + mark + word[hyphen.end() :]
        for word in words
        if "-" in word
        for hyphen in re.finditer("-", word)
        for mark in (LIKELY_SPLIT, POSSIBLE_SPLIT)
    ]
