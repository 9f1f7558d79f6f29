"""Words for the scripts that are written without spaces."""

import re
import threading
from collections.abc import Callable
from functools import cache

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
