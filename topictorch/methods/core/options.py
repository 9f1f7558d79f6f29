"""A method's options: their checks, and how messages name them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral
from os import PathLike
from typing import Any

from pytorch_lightning import LightningModule

from topictorch.errors import InputError
from topictorch.settings import names_run, require, require_choice


@dataclass(frozen=True, kw_only=True)
class MethodOptions:
    """Each method adds its own. A built-in method's defaults stand in conf/method/<name>.yaml."""

    passes: int = 100  # at most

    def __post_init__(self) -> None:
        self.require_at_least(1, "passes")

    def require_at_least(self, least: float, *options: str) -> None:
        self.require(lambda value: least <= value < math.inf, f"at least {least}", *options)

    def require_between(self, least: float, most: float, *options: str) -> None:
        self.require(lambda value: least <= value <= most, f"from {least:,} to {most:,}", *options)

    def require_one_of(self, option: str, *choices: str) -> None:
        require_choice(option, getattr(self, option), choices)

    def require(self, holds: Any, allowed: str, *options: str) -> None:
        """An option that is None leaves the choice to the method."""
        for option in options:
            require((value := getattr(self, option)) is None or holds(value), option, value, allowed)


@dataclass(frozen=True)
class OptionNames:
    """What a fit's advice tells the user to type. A study has other names than a single fit."""

    prefix: str = "method."
    size: str = "k"  # the option that bounds the number of topics
    fewer_documents: str = "fit fewer documents"


@dataclass(frozen=True)
class KeywordTopic:
    """What became of the keywords of one topic."""

    topic: int
    name: str
    terms: list[str]  # of the vocabulary, which its keywords stand for; the commonest first
    absent: list[str]  # the keywords that are not in the corpus
    agreement: float | None = (
        None  # from 0 to 1: how far its terms keep the same company, unless all are rare
    )
    is_supported: bool | None = None  # by the corpus. A refit does not ask


def refuse_steering(method: str, schema: type[MethodOptions], options: Mapping[str, Any]) -> None:
    """A method that can be steered has taken an earlier model out of its `options` by now."""
    if isinstance(start := options.get("start"), LightningModule | PathLike) or names_run(start):
        raise InputError(f"{method} cannot go on from an earlier fit; use lda, nmf or plsa.")
    if "keywords" in options and "keywords" not in {field.name for field in fields(schema)}:
        raise InputError(f"{method} takes no keywords; use lda, nmf or plsa.")


def whole_number(option: str, value: Any, least: int) -> int:
    """As a plain int, since torch's generators refuse numpy's."""
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    require(is_whole and least <= value < 2**63, option, value, f"a whole number of at least {least}")
    return int(value)
