"""Korean words without their particles and endings: by Kiwi, or failing that by a list."""

import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from importlib.util import find_spec

from topictorch.errors import InputError

KIWI, PARTICLES = "kiwi", "particles"
INSTALL = "pip install kiwipiepy"
has_hangul = re.compile("[가-힣]").search

_NOUNS, _VERBS = ("NNG", "NNP", "XR", "SL", "SH"), ("VV", "VA")
_ENDING = re.compile(
    "(.+?)(?:(?<=..)들)?"
    "((?:에서|에게서?|한테|께서|으로[서써]?|로[서써]?|부터|까지|처럼|보다|에|과|와|만)?(?:은|는|도|의|만)?"
    "|이|가|을|를|이?라는|이?라고|이나|이다|이며|입니다|이었다|였다"
    "|[했됐]다|[했됐]습니다|[한된]다|[합됩]니다|[하되](?:다|는|고|며|면|지|기)|하여|해서|되어|되었다|하였다)"
)
_AFTER_VOWEL, _AFTER_CONSONANT = tuple("는가를와"), tuple("은이을과으")
_ENDS_NOUNS_TOO = frozenset(["", *"이가의도로과와만"])  # 고양이, 민주주의, 고속도로


def has_kiwi() -> bool:
    return find_spec("kiwipiepy") is not None


@cache
def analyser() -> Callable[[str], list[str]]:
    """Splits what stands between spaces into nouns and verbs' dictionary forms, with "" for grammar."""
    try:
        from kiwipiepy import Kiwi
    except ImportError:
        raise InputError(f"This model's Korean was analysed by Kiwi, which is missing: {INSTALL}") from None
    kiwi, in_use = Kiwi(num_workers=1, load_multi_dict=False), threading.Lock()

    def split(piece: str) -> list[str]:
        with in_use:
            morphemes = [(each.form, each.tag) for each in kiwi.tokenize(piece)]
        words: list[str] = []
        prefix = ""
        for form, tag in morphemes:
            if tag == "XPN":  # 불평등 is not 평등
                prefix += form
            elif tag == "XSN" and form not in ("들", "님") and words and words[-1]:
                words[-1] += form
            else:
                word = form.lower() if tag in _NOUNS else form + "다" if tag.startswith(_VERBS) else ""
                words.append(word and prefix + word)
                prefix = ""
        return [*words, prefix] if prefix or not words else words

    return split


class Particles:
    """Takes the particle off a word, where the other words of its corpus bear that out."""

    def __init__(self, words: Iterable[str]) -> None:
        self._forms: defaultdict[str, set[str]] = defaultdict(set)
        for word in words:
            self._forms[word].add(word)
            self._forms[_parts(word)[0]].add(word)

    def without(self, word: str) -> str:
        stem, ending = _parts(word)
        if word.startswith(("#", "@")) or (ending in _ENDS_NOUNS_TOO and len(self._forms.get(word, ())) > 1):
            return word
        forms = self._forms.get(stem, set())
        if len(stem) == 1:  # 하는 is a verb, and only a noun takes the object's particle
            return stem if forms & {stem, stem + "을", stem + "를"} else word
        return stem if ending not in _ENDS_NOUNS_TOO or forms - {word} else word


def _parts(word: str) -> tuple[str, str]:
    """The stem and the longest ending that can follow it: a particle agrees with the sound before it."""
    for start in range(max(0, len(word) - 8), len(word)):
        if not (found := _ENDING.fullmatch(word, start)):
            break
        stem, ending = word[: found.end(1)], found[2]
        last = word[found.start(2) - 1]
        has_consonant = (ord(last) - ord("가")) % 28 > 0
        misfits = _AFTER_VOWEL if has_consonant else _AFTER_CONSONANT
        if not (has_hangul(last) and ending.startswith(misfits)) or ending.startswith(("이다", "이며")):
            return stem, ending
    return word, ""
