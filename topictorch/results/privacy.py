"""What a run leaves out under `report.excerpts=false`."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import polars as pl

from topictorch.results.exports import flat

_LONGEST_LABEL, _WORDS_OF_A_NAME = 80, 3  # in characters; on average
# The share holds however many rows each respondent has, and the number however few respondents there are.
_FEWEST_TEXTS, _LEAST_SHARE = 5, 0.01
# Small words that stand within names and dates.
_LINKS = (
    r"(?i)\s(of|the|and|for|del|des|du|da|do|dos|la|et|y|der|und|von|van|[ap]m|utc|gmt)\b|\b(de\b|[dl]['’])"
)
_UNSPACED_PHRASE = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]{5}"


def text_columns(
    rows: pl.DataFrame, copies: pl.Series, modelled: Collection[str], roles: Collection[str | None]
) -> list[str]:
    """The columns that were modelled, and any other with even one value that may be somebody's answer.

    `copies` has a number for each row, shared by the rows with the same text.
    """
    needed, dropped = (
        {"id", "status", *_in_rows(filter(None, roles))},
        set(map(str.lower, _in_rows(modelled))),
    )
    others = (column for column in rows if column.name not in needed)
    return [c.name for c in others if c.name.lower() in dropped or not _holds_only_labels(c, copies)]


def _in_rows(names: Iterable[str]) -> list[str]:
    """A column is renamed if the results have one of its name."""
    return [name + suffix for name in names for suffix in ("", "_input")]


def _holds_only_labels(column: pl.Series, copies: pl.Series) -> bool:
    """A label is short, and is either shared by many texts or a name: a number, a date, Isle of Man."""
    cells = flat(column.alias("value").to_frame())
    if cells["value"].dtype != pl.String:
        return True
    if (cells["value"].str.len_chars() > _LONGEST_LABEL).any():
        return False
    is_shared = (pl.col("copies").n_unique() >= _FEWEST_TEXTS) & (pl.len() >= _LEAST_SHARE * len(cells))
    values = cells.with_columns(copies=copies).drop_nulls("value").group_by("value").agg(is_shared=is_shared)
    return bool((values["is_shared"] | _are_names(values["value"])).all())


def _are_names(values: pl.Series) -> pl.Series:
    """Whether each has one word at most, or mostly capitalised ones and is not among headlines."""
    bare = values.str.replace_all(_LINKS, " ")
    words, capitalised, small = (
        bare.str.count_matches(rf"(^|\s)[^\w\s]*{start}") for start in (r"\pL", r"\p{Lu}\S*\p{Ll}", r"\p{Ll}")
    )
    is_title = (capitalised > small) & (words.sum() <= _WORDS_OF_A_NAME * len(values))
    return ((words <= 1) | is_title) & ~values.str.contains(_UNSPACED_PHRASE)


def numbers_of(summary: Mapping[str, Any]) -> dict[str, Any]:
    """A corpus's summary without the parts that quote it."""
    quoting = ("examples", "boilerplate", "reading", "warnings")
    return {
        key: numbers_of(value) if isinstance(value, Mapping) else value
        for key, value in summary.items()
        if key not in quoting
    }
