"""Raw text to numbered words.

Text is first cut at spaces, which is nearly free. Each distinct chunk ("Nations," say) is then analysed
once, however often it occurs, so the Unicode-aware work grows with the vocabulary and not with the text.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np

from topictorch.corpus import pieces
from topictorch.corpus.keys import Memo
from topictorch.corpus.lexicon import Lexicon
from topictorch.corpus.markup import LINK, may_hold_link, without_markup
from topictorch.corpus.segmenting import is_unspaced, segmenter
from topictorch.corpus.texts import Texts, in_batches
from topictorch.corpus.tokens import Tokens, offsets_of

# Invisible marks go, and look-alikes become the plain character. NFKC would glue "TM" to its word.
_RESPELLED = str.maketrans(
    dict.fromkeys("\u00ad\ufeff\u2060\u200e\u200f\ufe0f", "")
    | dict.fromkeys("™\u200b", " ")
    | dict.fromkeys("’ʼ´", "'")
    | dict.fromkeys("\u2010\u2011", "-")
)
# Normalising a long run of accents takes quadratic time, so it is done in stretches of whole letters.
_STRETCH = re.compile(r".{1,1000}[\W\uff9e\uff9f\u1160-\u11ff]{0,30}", re.DOTALL)
_ELISION = re.compile(r"^(?:[cdjlmnst]|qu|jusqu|lorsqu|puisqu|un|(?:a|da|de|ne|su|que)ll|quest)'")
_CLITIC = re.compile(r"'(?:s|ll|ve|re|d|m)$")
_HANGUL = re.compile("[가-힣]")


class Scanner:
    """Lower-cases text and cuts it into words and breaks."""

    def __init__(
        self,
        lexicon: Lexicon,
        segment: str | None,
        verbatim: Collection[str] = (),
        keeps_number: Callable[[str], bool] = lambda number: False,
    ) -> None:
        """`segment` is "zh" or "ja". `verbatim` chunks are words exactly as they stand."""
        self._lexicon, self._segment = lexicon, segment
        self._verbatim, self._keeps_number = verbatim, keeps_number
        self.seen, self._pieces_seen = Memo(), Memo()

    def batches(self, texts: Texts | list[str | None]) -> Iterator[Tokens]:
        """One sequence a text."""
        return map(self._scan, in_batches(texts))

    def words_of(self, entries: Sequence[str]) -> list[tuple[str, ...]]:
        """The words of each entry of a user's list, as they would be read in a text, with "" for a break."""
        if not entries:
            return []
        return [tuple(self._lexicon.words[word] for word in ids) for ids in self._scan(entries)]

    def _scan(self, texts: Sequence[str | None]) -> Tokens:
        # Wrapped text would otherwise have a new chunk at the end of each line.
        line_end = "\n" if self._verbatim else " \n "
        parts = [
            without_markup(text or "").replace("\n", line_end).encode(errors="replace") for text in texts
        ]
        words, starts = self.seen.ids(b" ".join([*parts, b""]), b" ", self._read_chunks)
        return words.grouped(starts.searchsorted(offsets_of([len(part) + 1 for part in parts])))

    def _read_chunks(self, chunks: list[str]) -> Tokens:
        plain = [chunk if chunk.isascii() else _normalised(chunk) for chunk in chunks]
        plain = [LINK.sub("\n", chunk) if may_hold_link(chunk) else chunk for chunk in plain]
        is_whole = np.zeros(len(chunks), bool)
        for at, chunk in enumerate(chunks if self._verbatim else ()):
            forms = chunk.strip(), chunk.strip().strip(".,;:!?\"'()")
            if given := [form for form in forms if form in self._verbatim]:
                plain[at], is_whole[at] = given[0], True
        data, edges = pieces.cut(plain, is_whole)
        return self._pieces_seen.ids(data, b" ", self._read_pieces)[0].grouped(edges)

    def _read_pieces(self, found: list[str]) -> Tokens:
        words, edges = [], [0]
        for piece in found:
            if piece in self._verbatim:
                words.append(piece)
            elif piece.isascii() and piece.isalpha() and piece != "US":  # nearly all
                words.append(piece.lower())
            else:
                words += self._spell(piece)
            edges.append(len(words))
        return Tokens(self._lexicon.ids_of(words), np.array(edges))

    def _spell(self, piece: str) -> list[str]:
        """The words of a piece, with "" for a break."""
        if is_unspaced(piece):
            return segmenter(self._segment)(piece) if self._segment else [piece]
        word = piece.lower().replace("i\u0307", "i")  # Turkish İ lowers to i and a stray dot
        if not word[0].isalpha():
            is_tag = word[0] in "#@" and any(map(str.isalpha, word))
            return [word if is_tag or (word[0].isnumeric() and self._keeps_number(word)) else ""]
        if "." in word or piece == "US":
            word = word.replace(".", "")
            return ["u.s." if word == "us" else word]  # the country is not the pronoun
        if "'" not in word:
            return [word]
        if word.endswith("n't"):
            return [""]
        bare, clitics = _CLITIC.subn("", word)
        bare, elisions = _ELISION.subn("", bare)
        return [""] * elisions + ["u.s." if piece.startswith("US'") else bare] + [""] * clitics


def _normalised(chunk: str) -> str:
    """A space that arises stays inside its chunk, as a tab."""
    stretches = _STRETCH.findall(chunk.translate(_RESPELLED))
    return "".join([unicodedata.normalize("NFKC", stretch) for stretch in stretches]).replace(" ", "\t")


def is_number(word: str) -> bool:
    return word[:1].isnumeric() and not word[0].isalpha() and not is_unspaced(word)


def is_syllabic(word: str) -> bool:
    """One character of these scripts can be a word."""
    return is_unspaced(word) or bool(_HANGUL.match(word))
