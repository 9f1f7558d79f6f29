"""Raw text to numbered words.

Text is first cut at spaces, which is nearly free. Each distinct chunk ("Nations," say) is then analysed
once, however often it occurs, so the Unicode-aware work grows with the vocabulary and not with the text.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, count

import numpy as np

from topictorch.corpus.text import segmenting
from topictorch.corpus.text.cleaning import (
    LIKELY_SPLIT,
    POSSIBLE_SPLIT,
    is_plain_link,
    redecoded,
    with_splits_marked,
    without_cut_tag,
    without_links,
    without_markup,
    without_remnants,
)
from topictorch.corpus.text.hashing import StringCache
from topictorch.corpus.text.lexicon import Lexicon, Replacements
from topictorch.corpus.text.segmenting import is_unspaced, segmenter
from topictorch.corpus.text.spellings import Spellings, plain
from topictorch.corpus.text.storage import Texts, in_batches
from topictorch.corpus.tokens import Tokens, inline, jit, offsets_of

# Invisible marks go, and look-alikes become the plain character. NFKC would glue "TM" to its word.
_RESPELLED = (
    dict.fromkeys("\u00ad\ufeff\u2060\u200e\u200f\ufe0f", "")
    | dict.fromkeys("™\u200b", " ")
    | dict.fromkeys("’ʼ´", "'")
    | dict.fromkeys("\u2010\u2011", "-")
)
_RESPELLED_CHARACTER = re.compile(f"[{''.join(_RESPELLED)}]")
# Normalising a long run of accents takes quadratic time, so it is done in stretches of whole letters.
_STRETCH_LENGTH = 1000
_STRETCH = re.compile(rf".{{1,{_STRETCH_LENGTH}}}[\W\uff9e\uff9f\u1160-\u11ff]{{0,30}}", re.DOTALL)
_ELISION = re.compile(r"^(?:[cdjlmnst]|qu|jusqu|lorsqu|puisqu|un|(?:a|da|de|ne|su|que)ll|quest)'")
_CLITIC = re.compile(r"'(?:s|ll|ve|re|d|m)$")
# Turkish sets a name's endings off with an apostrophe. Elsewhere only those that cannot be mistaken go.
_TURKISH_ENDING = re.compile(r"(?:(?<=\w\w)|(?<=[\d.]))['‘`](?!an)\w+", re.IGNORECASE)
_CLEAR_TURKISH_ENDING = re.compile(r"(?<=\w\w)'(?:n[ıiuü]n|n?[dt][ae](?:n|ki)?|y[aeıiuü]|[ıü]n?)\b")
# Most chunks have only common letters, which no step would change, and no start of a link or an ending.
_may_need_cleaning = re.compile(
    r"[^\0-%(-\-/-9;-?A-_a-gi-vx-\x7fÖÜß-ÿА-я一-鿿]"
    r"(?:(?<=[^\0-\x7f])|(?<=[:@&'`])\S|(?<=\.)[A-Za-z]|(?<=W\.)|(?<=Ww)|(?<=h)t[t.]|(?<=w)[w.])"
).search
_NO_JOINERS = str.maketrans(dict.fromkeys(f"״{LIKELY_SPLIT}{POSSIBLE_SPLIT}", "\0"))

# What a character is, as bits.
_BLANK, _LETTER, _MARK, _NUMBER, _UNSPACED, _JOINER, _SIGN, _UNDERSCORE, _ASCII = (
    1 << bit for bit in range(9)
)
_IN_WORD = _LETTER | _MARK | _NUMBER
_JOINERS = f"-'_&·\u200c\u200d״{LIKELY_SPLIT}{POSSIBLE_SPLIT}"
_SPACE, _DOT = ord(" "), ord(".")
_KINDS = np.full(0x110000, -1, np.int16)  # filled in as characters are met


@dataclass(frozen=True)
class TokenizerOptions:
    """The fields of TextRules that say how a corpus is written."""

    segment: str | None
    mends: bool
    korean: str | None
    turkish: bool


class Tokenizer:
    """Lower-cases text and cuts it into words and breaks."""

    def __init__(
        self,
        lexicon: Lexicon,
        options: TokenizerOptions,
        verbatim: Collection[str] = (),
        keeps_number: Callable[[str], bool] = lambda number: False,
        spellings: Spellings | None = None,
    ) -> None:
        """`verbatim` chunks are words exactly as they stand. Without `spellings`, doubts are left open."""
        self._lexicon, self._options, self._spellings = lexicon, options, spellings
        self._verbatim, self._keeps_number = verbatim, keeps_number
        self.seen, self._tokens_seen = StringCache(), StringCache()

    def batches(self, texts: Texts | list[str | None]) -> Iterator[Tokens]:
        """One sequence a text."""
        return map(self._tokenize, in_batches(texts))

    def shrink(self, n_bytes: int) -> bool:
        """Forget the chunks, which links make many, if they are more than this. Whether the rest is small."""
        if self.seen.n_bytes > n_bytes:
            self.seen = StringCache()
        return self._tokens_seen.n_bytes <= n_bytes

    def words_of(self, entries: Sequence[str]) -> list[tuple[str, ...]]:
        """The words of each entry of a user's list, as they would be read in a text, with "" for a break."""
        if not entries:
            return []
        return [tuple(self._lexicon.words[word] for word in ids) for ids in self._tokenize(entries)]

    def _tokenize(self, texts: Sequence[str | None]) -> Tokens:
        # Wrapped text would otherwise have a new chunk at the end of each line.
        line_end = b"\n" if self._verbatim else b" \n "
        prose = [without_markup(text or "") for text in texts]
        marked = with_splits_marked(prose) if self._options.mends else prose
        parts = [text.encode(errors="replace").replace(b"\n", line_end) for text in marked]
        words, starts = self.seen.ids(b" ".join([*parts, b""]), b" ", self._read_chunks)
        return words.grouped(starts.searchsorted(offsets_of([len(part) + 1 for part in parts])))

    def _read_chunks(self, chunks: list[str]) -> Tokens:
        clean = self._mended if self._options.mends else _unmended
        cleaned = chunks.copy()
        for at in compress(count(), map(_may_need_cleaning, chunks)):
            cleaned[at] = "\n" if is_plain_link(chunks[at]) else clean(chunks[at])
        is_whole = np.zeros(len(chunks), bool)
        for at, chunk in enumerate(chunks if self._verbatim else ()):
            forms = chunk.strip(), chunk.strip().strip(".,;:!?\"'()")
            if given := [form for form in forms if form in self._verbatim]:
                cleaned[at], is_whole[at] = given[0], True
        data, edges = split_chunks(cleaned, is_whole)
        return self._tokens_seen.ids(data, b" ", self._read_tokens)[0].grouped(edges)

    def _mended(self, chunk: str) -> str:
        if not chunk.isascii():
            chunk = plain(_normalised(without_cut_tag(redecoded(chunk))))
        chunk = without_remnants(without_links(chunk))
        if self._options.turkish:
            return _TURKISH_ENDING.sub("\n", chunk)
        return _CLEAR_TURKISH_ENDING.sub("\n", chunk) if "'" in chunk else chunk

    def _read_tokens(self, found: list[str]) -> Tokens:
        words, edges = [], [0]
        verbatim, spellings, is_turkish = self._verbatim, self._spellings, self._options.turkish
        for token in found:
            if token in verbatim:
                words.append(token)
            elif token.isascii() and token.isalpha() and token != "US" and not is_turkish:  # nearly all
                words.append(token.lower())
            else:
                words += self._spell(token)
            edges.append(len(words))
        as_written = Tokens(self._lexicon.ids_of(words), np.array(edges))
        if not (spellings and (doubtful := spellings.doubtful(words))):
            return as_written
        readings = {word: spellings.read(word) for word in doubtful if word not in self._verbatim}
        return Replacements(readings, self._lexicon).apply(as_written)

    def _spell(self, token: str) -> list[str]:
        """The words of a token, with "" for a break."""
        if is_unspaced(token):
            return segmenter(self._options.segment)(token) if self._options.segment else [token]
        if self._options.korean == segmenting.KIWI and token[0].isalpha() and segmenting.has_hangul(token):
            return segmenting.korean_analyser()(token)
        word = "I".join(map(lowered, token.split("I"))) if self._options.turkish else lowered(token)
        if not word[0].isalpha():
            is_tag = word[0] in "#@" and any(map(str.isalpha, word))
            return [word if is_tag or (word[0].isnumeric() and self._keeps_number(word)) else ""]
        if "." in word or token == "US":
            word = word.replace(".", "")
            return ["u.s." if word == "us" else word]  # the country is not the pronoun
        if "'" not in word:
            return [word]
        if word.endswith("n't"):
            return [""]
        bare, clitics = _CLITIC.subn("", word)
        bare, elisions = _ELISION.subn("", bare)
        return [""] * elisions + ["u.s." if token.startswith("US'") else bare] + [""] * clitics


def lowered(text: str) -> str:
    return text.lower().replace("i\u0307", "i")  # Turkish İ lowers to i and a stray dot


def _unmended(chunk: str) -> str:
    return without_links(chunk if chunk.isascii() else _normalised(chunk).translate(_NO_JOINERS))


def _normalised(chunk: str) -> str:
    """A space that arises stays inside its chunk, as a tab."""
    chunk = _RESPELLED_CHARACTER.sub(lambda found: _RESPELLED[found[0]], chunk)
    stretches = _STRETCH.findall(chunk) if len(chunk) > _STRETCH_LENGTH else [chunk]
    return "".join([unicodedata.normalize("NFKC", stretch) for stretch in stretches]).replace(" ", "\t")


def is_number(word: str) -> bool:
    return word[:1].isnumeric() and not word[0].isalpha() and not is_unspaced(word)


def is_syllabic(word: str) -> bool:
    """One character of these scripts can be a word."""
    return is_unspaced(word) or bool(segmenting.has_hangul(word[:1]))


def split_chunks(chunks: list[str], is_whole: np.ndarray) -> tuple[bytes, np.ndarray]:
    """Cut chunks, which have no spaces, into tokens: words, numbers, tags, unspaced runs and single marks.

    Returns the tokens, each ended by a space, and where each chunk's begin among them.
    """
    codes = np.frombuffer(" ".join([*chunks, ""]).encode("utf-32-le"), np.int32)
    for code in set(codes[_KINDS.take(codes) < 0].tolist()):
        _KINDS[code] = _kind(chr(code))
    out, offsets = np.empty(2 * len(codes), np.int32), np.zeros(len(chunks) + 1, np.int64)
    size = _split_chunks(codes, _KINDS.take(codes), is_whole, out, offsets)
    return out[:size].tobytes().decode("utf-32-le").encode(), offsets


def _kind(character: str) -> int:
    kind = {"L": _LETTER, "M": _MARK, "N": _NUMBER}.get(unicodedata.category(character)[0], 0)
    kind |= _BLANK * (character.isspace() and character not in "\n\r\x1c\x1d\x1e\x1f")
    kind |= _JOINER * (character in _JOINERS) | _SIGN * (character in "#@")
    kind |= _UNDERSCORE * (character == "_")
    kind |= _ASCII * (character.isascii() and bool(kind & (_IN_WORD | _UNDERSCORE)))
    return _UNSPACED if is_unspaced(character) else kind


_KINDS[:128] = [_kind(chr(code)) for code in range(128)]


@inline
def _end_of_token(codes: np.ndarray, kinds: np.ndarray, start: int) -> int:
    kind, end = kinds[start], start + 1
    if not kind & _LETTER:
        goes_on = _IN_WORD if kind & _NUMBER else _IN_WORD | _UNDERSCORE if kind & _SIGN else kind & _UNSPACED
        while kinds[end] & goes_on:
            end += 1
        return end
    # Initials, such as U.S., take their dots.
    while kind & _ASCII and codes[end] == _DOT and kinds[end + 1] == kind and not kinds[end + 2] & _ASCII:
        end += 2
    if end > start + 1:
        return end + (codes[end] == _DOT)
    while kinds[end] & _IN_WORD or (kinds[end] & _JOINER and kinds[end + 1] & _IN_WORD):
        end += 1
    return end


@jit
def _split_chunks(
    codes: np.ndarray, kinds: np.ndarray, is_whole: np.ndarray, out: np.ndarray, offsets: np.ndarray
) -> int:
    at = size = n = int(offsets[0])  # a literal 0 would have _end_of_token compiled twice
    for chunk in range(len(is_whole)):
        while codes[at] != _SPACE:
            if kinds[at] & _BLANK and not is_whole[chunk]:
                at += 1
                continue
            end = len(codes) if is_whole[chunk] else _end_of_token(codes, kinds, at)
            while at < end and codes[at] != _SPACE:
                out[size], size, at = codes[at], size + 1, at + 1
            out[size], size, n = _SPACE, size + 1, n + 1
        offsets[chunk + 1], at = n, at + 1
    return size
