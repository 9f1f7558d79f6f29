"""The `data.*` options, checked. Their defaults and meanings stand in conf/data/default.yaml."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

from topictorch.settings import require, require_choice, resolve

DATE_ORDERS = ("dmy", "mdy", "ymd", "ym")
DATE_ORIGINS = {
    "excel": date(1899, 12, 30),
    **dict.fromkeys(["stata", "sas"], date(1960, 1, 1)),
    "spss": date(1582, 10, 14),
    **dict.fromkeys(["r", "unix"], date(1970, 1, 1)),
}
_ONE_OR_SEVERAL = ("text", "pool", "language")
_FILE_OR_LIST = ("stop_words", "keep_words", "phrase_list")
_TRUTHS = dict.fromkeys(["true", "yes", "y", "on", "1"], True)  # as OmegaConf reads the other switches
_TRUTHS |= dict.fromkeys(["false", "no", "n", "off", "0"], False)


@dataclass(frozen=True)
class DataOptions:
    path: str | None
    text: list[str] | None
    id: str | None
    date: str | None
    group: str | None
    cluster: str | None
    format: str | None
    encoding: str | None
    quotes: bool
    sheet: str | None
    date_order: str | None
    date_origin: str | None
    metadata: str | None
    vocabulary: str | None
    documents_in: str | None
    where: str | None
    sample: int | None
    sample_seed: int
    language: list[str] | None
    stop_words: Any
    keep_words: Any
    phrases: Any  # true, false, "auto" or None
    max_phrases: int | None
    phrase_list: Any
    stem: bool | None
    segment: bool
    mentions: bool
    min_length: int
    min_df: Any  # a number, "auto" or None
    max_df: float | None
    max_words: int | None
    deduplicate: bool
    passage: int | None
    pool: list[str] | None
    cache: bool

    @classmethod
    def of(cls, overrides: Mapping[str, Any]) -> "DataOptions":
        """The defaults with `overrides` on top."""
        given = {"language": "auto", **overrides}
        return resolve(cls, "data/default", {key: _plain(key, value) for key, value in given.items()})

    @property
    def files_named(self) -> list[str]:
        """The files that accompany the documents."""
        values = self.metadata, self.vocabulary, self.stop_words, self.keep_words, self.phrase_list
        return [value for value in values if isinstance(value, str)]

    def __post_init__(self) -> None:
        for name in ("max_phrases", "min_length", "max_words", "passage", "sample"):
            value = getattr(self, name)
            require(value is None or value >= 1, f"data.{name}", value, "1 or more")
        require(self.sample_seed >= 0, "data.sample_seed", self.sample_seed, "0 or more")
        is_count = type(self.min_df) is int and self.min_df >= 1
        allowed = "1 or more documents, or auto"
        require(is_count or self.min_df in ("auto", None), "data.min_df", self.min_df, allowed)
        share = self.max_df
        require(share is None or 0 < share <= 1, "data.max_df", share, "a share above 0 and at most 1")
        require(
            self.phrases in (True, False, "auto", None), "data.phrases", self.phrases, "true, false or auto"
        )
        require_choice("data.date_order", self.date_order, (*DATE_ORDERS, None))
        require_choice("data.date_origin", self.date_origin, (*DATE_ORIGINS, None))
        require_choice("data.documents_in", self.documents_in, ("rows", "columns", None))
        require(not (self.passage and self.pool), "data.pool", self.pool, "null when data.passage is set")


def _plain(key: str, value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if key in ("date_order", "date_origin") and isinstance(value, str):
        return value.lower()
    if key == "phrases":
        return _TRUTHS.get(str(value).lower(), value)
    if key == "min_df" and str(value).isdecimal():
        return int(value)
    if value is None or key not in _ONE_OR_SEVERAL + _FILE_OR_LIST:
        return value
    if isinstance(value, Iterable) and not isinstance(value, str):
        items = [str(item) for item in value]
        return (sorted(items) if isinstance(value, set | frozenset) else items) or None
    return [str(value)] if key in _ONE_OR_SEVERAL else str(value)
