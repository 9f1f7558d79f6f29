"""The settings of a report, whose defaults stand in conf/report/default.yaml."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from topictorch.analysis import PERIODS
from topictorch.settings import require, require_choice, resolve

MAX_MAP_DOCUMENTS = 20_000
TABLE_EXPORTS, FIGURE_EXPORTS = ("xlsx", "dta"), ("png", "pdf", "svg")
PAPER_EXPORTS = ("tex", "docx", "zip")  # the topic table, twice, and the replication archive
_EXPORTS = (*TABLE_EXPORTS, *FIGURE_EXPORTS, *PAPER_EXPORTS)


def export_formats(export: Any) -> list[str]:
    """The formats that `export=` asks for, beyond the CSV and Parquet that are always written."""
    for suffix in (asked := _listed(export)):
        require_choice("export", suffix, (*_EXPORTS, "csv", "parquet"))
    return [suffix for suffix in _EXPORTS if suffix in asked]


def asks_for_csv(export: Any) -> bool:
    """That matters only where there are too many rows for it to be written unasked."""
    return "csv" in _listed(export)


def _listed(export: Any) -> list[Any]:
    return [] if not export else list(export) if isinstance(export, list | tuple | set) else [export]


@dataclass(frozen=True)
class ReportOptions:
    write: bool
    excerpts: bool
    period: str
    figure_topics: list[int] | None
    map_documents: int
    map_starts: int

    @classmethod
    def of(cls, overrides: Mapping[str, Any]) -> "ReportOptions":
        given = dict(overrides)
        topics = given.get("figure_topics")
        require(not isinstance(topics, str | float), "report.figure_topics", topics, "a list such as [0,3,7]")
        if isinstance(topics, int):
            given["figure_topics"] = [topics]
        return resolve(cls, "report/default", given)

    def __post_init__(self) -> None:
        require_choice("report.period", self.period, ("auto", *PERIODS))
        topics = self.figure_topics or [0]
        require(
            len(topics) <= 200 and min(topics) >= 0,
            "report.figure_topics",
            topics,
            "up to 200 topics' numbers",
        )
        fits = 0 <= self.map_documents <= MAX_MAP_DOCUMENTS
        require(fits, "report.map_documents", self.map_documents, f"from 0 to {MAX_MAP_DOCUMENTS:,}")
        require(1 <= self.map_starts <= 100, "report.map_starts", self.map_starts, "from 1 to 100")
