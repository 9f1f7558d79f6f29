"""Cutting chunks of text into pieces: words, numbers, tags, runs of unspaced script, and single marks."""

import unicodedata

import numpy as np

from topictorch.corpus.loops import inline, jit
from topictorch.corpus.text.repair import LIKELY_SPLIT, POSSIBLE_SPLIT
from topictorch.corpus.text.segmenting import is_unspaced

# What a character is, as bits.
_BLANK, _LETTER, _MARK, _NUMBER, _UNSPACED, _JOINER, _SIGN, _UNDERSCORE, _ASCII = (
    1 << bit for bit in range(9)
)
_IN_WORD = _LETTER | _MARK | _NUMBER
_JOINERS = f"-'_&·\u200c\u200d״{LIKELY_SPLIT}{POSSIBLE_SPLIT}"
_SPACE, _DOT = ord(" "), ord(".")
_KINDS = np.full(0x110000, -1, np.int16)  # filled in as characters are met


def cut(chunks: list[str], is_whole: np.ndarray) -> tuple[bytes, np.ndarray]:
    """The pieces, each ended by a space, and where each chunk's begin among them. No chunk has a space."""
    codes = np.frombuffer(" ".join([*chunks, ""]).encode("utf-32-le"), np.int32)
    for code in set(codes[_KINDS.take(codes) < 0].tolist()):
        _KINDS[code] = _kind(chr(code))
    out, offsets = np.empty(2 * len(codes), np.int32), np.zeros(len(chunks) + 1, np.int64)
    size = _cut(codes, _KINDS.take(codes), is_whole, out, offsets)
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
def _end_of_piece(codes: np.ndarray, kinds: np.ndarray, start: int) -> int:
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
def _cut(
    codes: np.ndarray, kinds: np.ndarray, is_whole: np.ndarray, out: np.ndarray, offsets: np.ndarray
) -> int:
    at = size = n = int(offsets[0])  # a literal 0 would have _end_of_piece compiled twice
    for chunk in range(len(is_whole)):
        while codes[at] != _SPACE:
            if kinds[at] & _BLANK and not is_whole[chunk]:
                at += 1
                continue
            end = len(codes) if is_whole[chunk] else _end_of_piece(codes, kinds, at)
            while at < end and codes[at] != _SPACE:
                out[size], size, at = codes[at], size + 1, at + 1
            out[size], size, n = _SPACE, size + 1, n + 1
        offsets[chunk + 1], at = n, at + 1
    return size
