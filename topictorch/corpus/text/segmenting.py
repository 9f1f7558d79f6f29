"""Words for Chinese and Japanese, which have no spaces, and for Korean, which joins particles to them."""

import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from importlib.util import find_spec

from topictorch.errors import InputError

KANA = "\u3041-\u3096\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff"
HAN = "\u3005\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
UNSPACED = KANA + HAN

_UNSPACED = re.compile(f"[{UNSPACED}]")
_KANA = re.compile(f"[{KANA}]")
_SUDACHI_CHARACTERS = 10_000  # it refuses 49,150 bytes at once
# Particles, auxiliaries, pronouns, conjunctions, determiners, interjections, numerals and light verbs.
_GRAMMAR = frozenset(
    ["助詞", "助動詞", "代名詞", "接続詞", "連体詞", "感動詞", "数詞", "非自立可能", "補助記号"]
)

KIWI, PARTICLES = "kiwi", "particles"
INSTALL_KIWI = "pip install kiwipiepy"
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


def is_unspaced(word: str) -> bool:
    return not word.isascii() and _UNSPACED.match(word) is not None


def written(phrase: tuple[str, ...]) -> str:
    """A phrase as the vocabulary shows it: with spaces, unless its script has none."""
    words = list(filter(None, phrase))
    return ("" if all(map(is_unspaced, words)) else " ").join(words)


@cache
def segmenter(language: str) -> Callable[[str], list[str]]:
    """Splits a run of Han and kana into words, with "" for what is only grammar."""
    if language == "ja":
        return _japanese()
    import rjieba

    return lambda run: segmenter("ja")(run) if _KANA.search(run) else rjieba.cut(run)


def _japanese() -> Callable[[str], list[str]]:
    from sudachipy import Dictionary

    tokenizer, in_use = Dictionary(dict="small").tokenizer(), threading.Lock()

    def split(run: str) -> list[str]:
        parts = (run[at : at + _SUDACHI_CHARACTERS] for at in range(0, len(run), _SUDACHI_CHARACTERS))
        with in_use:  # it refuses a second thread
            morphemes = [morpheme for part in parts for morpheme in tokenizer.tokenize(part)]
        return [
            "" if _GRAMMAR.intersection(m.part_of_speech()[:2]) else m.dictionary_form() for m in morphemes
        ]

    return split


def has_kiwi() -> bool:
    return find_spec("kiwipiepy") is not None


@cache
def korean_analyser() -> Callable[[str], list[str]]:
    """Splits what stands between spaces into nouns and verbs' dictionary forms, with "" for grammar."""
    try:
        from kiwipiepy import Kiwi
    except ImportError:
        raise InputError(
            f"This model's Korean was analysed by Kiwi, which is missing: {INSTALL_KIWI}"
        ) from None
    kiwi, in_use = Kiwi(num_workers=1, load_multi_dict=False), threading.Lock()

    def split(token: str) -> list[str]:
        with in_use:
            morphemes = [(each.form, each.tag) for each in kiwi.tokenize(token)]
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
            self._forms[_stem_and_ending(word)[0]].add(word)

    def without(self, word: str) -> str:
        stem, ending = _stem_and_ending(word)
        if word.startswith(("#", "@")) or (ending in _ENDS_NOUNS_TOO and len(self._forms.get(word, ())) > 1):
            return word
        forms = self._forms.get(stem, set())
        if len(stem) == 1:  # 하는 is a verb, and only a noun takes the object's particle
            return stem if forms & {stem, stem + "을", stem + "를"} else word
        return stem if ending not in _ENDS_NOUNS_TOO or forms - {word} else word


def _stem_and_ending(word: str) -> tuple[str, str]:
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
