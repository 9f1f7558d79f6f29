"""The settings of a validation, and what it found, as typed data. It needs no torch."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from topictorch.analysis.codes import Agreement
from topictorch.analysis.intrusion import CodingTasks
from topictorch.analysis.judgements import Judgements
from topictorch.analysis.options import MOST_REFITS
from topictorch.settings import require, resolve


@dataclass(frozen=True)
class ValidationOptions:
    """The defaults stand in conf/validate/default.yaml."""

    refits: int | None
    codes: str | None
    compare: list[str]
    word_tasks: int
    document_tasks: int
    answers: list[str]

    @classmethod
    def of(cls, overrides: Mapping[str, Any]) -> "ValidationOptions":
        given, codes = dict(overrides), overrides.get("codes")
        require(isinstance(codes, str | None), "validate.codes", type(codes).__name__, "a column's name")
        for option in given.keys() & {"compare", "answers"}:
            value = given[option] or []
            paths = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
            is_paths = all(isinstance(path, str | os.PathLike) for path in paths)
            require(is_paths, f"validate.{option}", value, "a list of paths")
            given[option] = list(map(str, paths))
        return resolve(cls, "validate/default", given)

    def __post_init__(self) -> None:
        is_count = 0 <= (self.refits or 0) <= MOST_REFITS
        require(is_count, "validate.refits", self.refits, f"from 0 to {MOST_REFITS:,}")
        for option, tasks in {"word_tasks": self.word_tasks, "document_tasks": self.document_tasks}.items():
            require(tasks >= 0, f"validate.{option}", tasks, "at least 0")


@dataclass(frozen=True)
class OtherFit:
    """A fit to all the documents with another K or method, and its best match for each of the topics."""

    varies: str  # "k" or "method"
    name: str
    k: int
    correlation: list[float]
    found: list[bool]
    words: list[str]


@dataclass(frozen=True)
class Recurrence:
    refits: int
    recurs: list[float]  # by topic: the share of the refits that found it again
    twins: list[list[int]]  # pairs of the topics that would pass for one another
    divides_clusters: bool  # some were too large to go to one half
    keyword_topics: int  # the first topics, whose keywords the refits were given too
    others: list[OtherFit]
    warnings: list[str]

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{**stored, "others": [OtherFit(**each) for each in stored["others"]]})


@dataclass(frozen=True)
class CodedTopic:
    """A row of the topic-by-code table."""

    members: list[int]  # the model's topics: several if they were merged
    merged_as: str | None
    pole: str
    counts: list[int]  # of its documents, by code

    @property
    def purity(self) -> float | None:
        return max(self.counts) / sum(self.counts) if any(self.counts) else None


@dataclass(frozen=True)
class Coded:
    column: str
    codes: list[str]
    may_be_text: bool  # as a private run judges its columns
    agreement: Agreement
    topics: list[CodedTopic]

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        topics = [CodedTopic(**each) for each in stored["topics"]]
        return cls(**{**stored, "agreement": Agreement(**stored["agreement"]), "topics": topics})

    @property
    def is_signed(self) -> bool:
        return self.topics[-1].pole == "negative"

    def main_code(self, topic: CodedTopic) -> str | None:
        return self.codes[topic.counts.index(max(topic.counts))] if any(topic.counts) else None

    def without_text(self) -> Self:
        numbered = [f"code {number}" for number in range(1, len(self.codes) + 1)]
        return replace(self, codes=numbered) if self.may_be_text else self


@dataclass(frozen=True)
class ValidationInfo:
    """What was validated, and how. A later command into the same folder goes on from this."""

    source: str  # the corpus's name
    method: str  # its title
    names: list[str]  # each topic's label, or else its first words
    words: list[list[str]]  # by which the topics are known again
    rows: int
    documents: str  # their fingerprint
    is_own: bool  # whether the model was fitted to them
    data: dict[str, Any]  # the data.* options that were given
    cluster: str | None
    seed: int
    excerpts: bool
    options: ValidationOptions
    version: str  # of topictorch
    sampled_from: int | None = None  # the input's rows, if `rows` are a sample of them
    where: str | None = None  # the condition that chose the rows

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{**stored, "options": ValidationOptions(**stored["options"])})


@dataclass(frozen=True, eq=False)
class Checks:
    """A part is None if it has not been asked for."""

    info: ValidationInfo
    tasks: CodingTasks
    recurrence: Recurrence | None = None
    coded: Coded | None = None
    judged: Judgements | None = None

    def without_text(self) -> Self:
        return replace(self, tasks=self.tasks.without_text(), coded=self.coded and self.coded.without_text())
