"""What programs and websites write where a value or a text is missing."""

import re

import polars as pl

# As R, pandas, SQL and Excel write it.
MARKS = ("NA", "N/A", "n/a", "#N/A", "#NULL!", "<NA>", "nan", "NaN", "NaT", "None", "null", "NULL", "\\N")

_GONE = "(deleted|removed|redacted|withheld|omitted|unavailable|not (available|provided)|missing|blank|empty)"
_PART = "(abstract|text|content|description|summary|title|transcript)"
_POSTED = "(message|post|comment|tweet|media|image|video|audio)"
_NOTICE = (
    rf"no {_PART}( is)?( available| provided| given)?"
    rf"|(this |the )?({_PART}|{_POSTED})( is| was| has been)? {_GONE}"
)
# "Deleted" alone can be somebody's answer, so it counts only in brackets.
_PLACEHOLDER = rf"(?i)^([\[<(] ?{_GONE}( by \w+)? ?[\]>)]|[\[<(]?({_NOTICE})\.?[\]>)]?)\.?$"
_LONGEST = 64  # bytes


def is_placeholder(text: str | None) -> bool:
    bare = text.strip() if text and len(text) <= _LONGEST else ""
    return bare in MARKS or bool(re.match(_PLACEHOLDER, bare))


def without_placeholders(texts: pl.Series) -> pl.Series:
    """With null for a text that only says that there is none, such as NA or [deleted]."""
    short = (texts.str.len_bytes() <= _LONGEST).arg_true()
    bare = texts.gather(short).str.strip_chars()
    missing = short.filter(bare.is_in(MARKS) | bare.str.contains(_PLACEHOLDER))
    return texts.clone().scatter(missing, None) if len(missing) else texts
