"""Cleaning raw text of HTML, links and e-mail addresses, and mending wrong decodings and split words.

So that their time is linear, the patterns give nothing back (`++`), start only where a run of characters
does, and pass over the rest of a text that never closes a comment.
"""

import html
import re
from contextlib import suppress
from functools import lru_cache

from topictorch.corpus.text.segmenting import UNSPACED

_ENTITY = re.compile(r"&(?:[A-Za-z][A-Za-z0-9]{1,30}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});")
_HIDDEN = [
    re.compile(rf"{opening}.*?(?:({closing})|\Z)", re.IGNORECASE | re.DOTALL)
    for opening, closing in ((r"<script\b", r"</script\s*>"), (r"<style\b", r"</style\s*>"), ("<!--", "-->"))
]
_TAG = re.compile(r"<(?:/?[A-Za-z][A-Za-z0-9:-]*+(?:\s[^<>=]*+=[^<>]*+|\s*+/?)|[!?][A-Za-z][^<>]*+)>")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")

_REST = rf"[^\s{UNSPACED}，。\uffff]*+"
_MARKS = "\u0300-\u036f\u0900-\u0963\u0966-\u0dff\u200c\u200d"  # accents and Indic vowels, which \w lacks
_MAILBOX = rf"(?:[^\W{UNSPACED}]|[.+%{_MARKS}-])"
_HOST = r"[A-Za-z0-9-]++(?:\.[A-Za-z0-9-]++){0,20}"
_has_sign_within = re.compile(r"[.:@]\S").search
_may_hold_link = re.compile(r"[.:@](?:[A-Za-z0-9/-]|(?<=[oO]:)|(?<=[wW]\.))").search
_LINK = re.compile(
    rf"(?ai:(?:https?|ftp)://|mailto:|\bwww\.){_REST}"
    rf"|(?<!{_MAILBOX}){_MAILBOX}++@{_HOST}\.[A-Za-z]{{2,}}"
    rf"|(?<![A-Za-z0-9-])(?:{_HOST}\.(?:com|org|net|edu|gov|(?:co|ac)\.[a-z]{{2}})(?a:\b)(?:[./?]{_REST})?"
    rf"|{_HOST}\.[a-z]{{2,4}}/{_REST})"
)

# What is left of a link or an entity where a post was cut short, and links that lost their dots.
_may_hold_remnant = re.compile(r"[hw&:.](?:(?<=h)tt|(?<=w)w|(?<=&)|(?<=[pPsS]:)|(?<=t\.)[c.])").search
_REMNANT = re.compile(
    rf"(?i:https?:){_REST}|\b(?:https?|www)(?![\w-])|\bhttps?(?:www|tco)\w*+|\bt\.co?\b"
    r"|\b(?:htt?|ww)\.\.\.$|&(?:amp|[gl]t|quot|nbsp)\b"
)

_CUT_TAG = re.compile(r"[#@&]\w++…$")

_character = lru_cache(4096)(html.unescape)


def without_entities(text: str) -> str:
    # Twice, since feeds escape text that is escaped already: "&amp;nbsp;". Only whole entities, since
    # html.unescape would also turn the "&not" of "this&nothing" into a sign.
    for _ in range(2):
        text = _ENTITY.sub(lambda found: _character(found[0]), text)
    return text


def without_markup(text: str) -> str:
    """HTML's entities are decoded, and its tags, scripts and comments become line ends."""
    if "&" in text:
        text = without_entities(text)
    if "<" in text:
        for pattern in _HIDDEN:
            text = pattern.sub(lambda found: "\n" if found[1] else found[0], text)
        text = _TAG.sub("\n", text)
    return _COLOUR.sub("\n", text) if "\x1b" in text else text


# As in most tweets, each of which has its own.
is_plain_link = re.compile("https?://[ -~]*").fullmatch


def without_links(chunk: str) -> str:
    return _LINK.sub("\n", chunk) if _may_hold_link(chunk) and _has_sign_within(chunk) else chunk


def without_remnants(chunk: str) -> str:
    return _REMNANT.sub("\n", chunk) if _may_hold_remnant(chunk) else chunk


def without_cut_tag(chunk: str) -> str:
    return _CUT_TAG.sub("\n", chunk) if chunk.endswith("…") else chunk


# These stand where a hyphen may have split a word. Both are noncharacters; PDFium itself writes the first.
LIKELY_SPLIT, POSSIBLE_SPLIT = "\ufffe", "\uffff"

_LETTER = r"[^\W\d_]"
_AFTER_LETTER = rf"(?<=(?:{_LETTER}|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff]).)"
_LINE_END = r"[ \t]*+(?:\r\n|[\n\r\f\u2028])"
# Past a blank line, as between pages, a capital starts something new.
_GAP = rf"(?:({_LINE_END}(?:[ \t]*+|\s++(?![A-Z0-9])))(?=[^\W_])| (?=[^\W\d_A-Z]))"
# A pattern that starts with one fixed character is ten times as quick as one that starts with a choice.
_SPLITS = {
    hyphen: re.compile(rf"{hyphen}(?=\s){_AFTER_LETTER}{_GAP}") for hyphen in "-\u2010\u2011\u00ad¬\ufffe"
}


def _read_as(encoding: str, letters: str) -> str:
    """A pattern for these letters' UTF-8 in another encoding."""
    garbled = (each.encode().decode(encoding, "ignore") for each in letters)
    return "|".join(re.escape(pair) for pair in garbled if len(pair) == 2)


# How UTF-8 looks when read as cp1252, Latin-1, cp1250, cp1251 or Mac Roman, and cp1252 when read as Latin-1.
_TRAIL = "[\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ\ufffd]"
_TELLTALE = re.compile(
    "[\x80-\x9fÂ-ôĂĹ‚√вГРС]"  # a search skips quickly to one of these
    f"(?:(?<=[\x80-\x9f])|(?<=[Â-ß]){_TRAIL}|(?<=[à-ô]){_TRAIL}{{2}}|(?<=â)€|(?<=Ã)(?!\\S)"
    "|(?<=‚)Ä|(?<=в)Ђ|(?<=[√ĂĹГРС])[^\0-\x7fА-я])"
)
# ftfy wants more evidence than a short word gives, but no sound text looks like these.
_GARBLED = {
    "sloppy-windows-1252": re.compile(f"[a-z][ÃÄÅÈ]{_TRAIL}|[ÃÄÅÈ](?![’\xa0\xad–—]){_TRAIL}[a-z]"),
    "sloppy-windows-1251": re.compile(
        f"^(?:{_read_as('cp1251', ''.join(map(chr, range(0x410, 0x452))))}|[!-@])+$"
    ),
}
_FORMATTING = re.compile(r"</(?:[abiup]|em|strong|span|div|li|td|h[1-6])>|<(?:p|br ?/?)>", re.IGNORECASE)


def redecoded(chunk: str) -> str:
    """A run of characters between spaces, as it was before any wrong decoding: "cafÃ©" is "café".

    Chunk by chunk, a text that is garbled only in part is mended too, and sound text costs nothing.
    """
    return _redecoded(chunk) if _TELLTALE.search(chunk) else chunk


@lru_cache(4096)
def _redecoded(chunk: str) -> str:
    import ftfy  # which also registers the sloppy encodings

    # The last byte of "à" is a no-break space, which often became a plain one; that of "”" is often lost.
    whole = re.sub("(?<![A-Z])Ã$", "Ã\xa0", chunk)
    for encoding, sign in _GARBLED.items():
        if sign.search(whole):
            with suppress(UnicodeError):
                whole = whole.encode(encoding).decode()
    return re.sub("â€[?\ufffd]?", "”", ftfy.fix_encoding(whole))


def without_mojibake(text: str) -> str:
    return re.sub("[^ \n]+", lambda chunk: redecoded(chunk[0]), text) if _TELLTALE.search(text) else text


def with_splits_marked(texts: list[str]) -> list[str]:
    """Each word that a hyphen and a line end may have split is one chunk, with a mark in their place.

    A space counts for less than a line end, which it may have replaced.
    """
    marked = []
    for text in texts:
        for hyphen in "-" if text.isascii() else _SPLITS:
            if hyphen in text:
                text = _SPLITS[hyphen].sub(_mark, text)
        marked.append(text)
    return marked


def _mark(split: re.Match[str]) -> str:
    if split[0][0] == "\u00ad":
        return ""
    before, after = split.string[split.start() - 1], split.string[split.end()]
    if after.isdigit():
        return "-"
    return LIKELY_SPLIT if split[1] and (before.isupper() or not after.isupper()) else POSSIBLE_SPLIT


def as_it_reads(text: str) -> str:
    """A text for people to read. What looks like a tag stays, unless the text is formatted in HTML."""
    return without_mojibake(without_markup(text) if _FORMATTING.search(text) else without_entities(text))
