"""What is in a text but no part of its prose: HTML, terminal colours, links and e-mail addresses.

So that their time is linear, the patterns give nothing back (`++`), start only where a run of characters
does, and pass over the rest of a text that never closes a comment.
"""

import html
import re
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


def without_links(chunk: str) -> str:
    if chunk.startswith(("http://", "https://")) and chunk.isascii() and chunk.isprintable():
        return "\n"  # as in most tweets
    return _LINK.sub("\n", chunk) if _may_hold_link(chunk) and _has_sign_within(chunk) else chunk


def without_remnants(chunk: str) -> str:
    return _REMNANT.sub("\n", chunk) if _may_hold_remnant(chunk) else chunk


def without_cut_tag(chunk: str) -> str:
    return _CUT_TAG.sub("\n", chunk) if chunk.endswith("…") else chunk
