"""A finished study: its recommendation, tables, figures and report."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from topictorch.errors import InputError
from topictorch.report.study import table, text
from topictorch.results import exports
from topictorch.selection.agreement import Theme
from topictorch.selection.findings import OVERALL, Findings

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from topictorch.methods.core.model import TopicModel


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    findings: Findings
    shared_themes: list[Theme] = field(default_factory=list)  # among the recommended models
    runs: dict[str, str] = field(default_factory=dict)  # the subfolder of each method's recommended model
    folder: Path | None = None
    fitted: dict[str, "TopicModel[Any]"] = field(default_factory=dict)  # the models that are in memory

    @property
    def k(self) -> int | None:
        """The overall recommendation; None if no structure was found."""
        return self.findings.recommendations[OVERALL].k

    @property
    def recommended(self) -> dict[str, int | None]:
        """The K of each method, and of "overall"."""
        return {method: each.k for method, each in self.findings.recommendations.items()}

    @property
    def recommendation(self) -> str:
        """In plain words, with the evidence and the doubts."""
        return "\n".join(self.words.summary())

    def model(self, method: str) -> "TopicModel[Any]":
        """The method's recommended model, fitted to the whole corpus."""
        if method in self.fitted:
            return self.fitted[method]
        if method not in self.runs or self.folder is None:
            present = ", ".join(self.fitted or self.runs) or "no method"
            raise InputError(f"This study has a recommended model for {present}, and none for {method}.")
        from topictorch.methods.core.storage import load

        return load(self.folder / self.runs[method])

    def scores(self) -> "pd.DataFrame":
        return exports.to_pandas(self.findings.scores)

    def choices(self) -> "pd.DataFrame":
        return exports.to_pandas(self.findings.choice_table)

    def table(self) -> "pd.DataFrame":
        """The K that each measure prefers, with a column for each method, as in Fu et al.'s Table I."""
        header, *rows = table.cells(self.findings)
        return exports.to_pandas(pl.DataFrame(rows, header, orient="row")).set_index(header[0])

    def latex(self) -> str:
        return table.latex(self.findings)

    def themes(self) -> "pd.DataFrame":
        """A row for each theme, with the number of each method's topic for it."""
        return exports.to_pandas(self.theme_table)

    def figures(self) -> dict[str, "Figure"]:
        from topictorch.report.study.figures import draw_all

        return draw_all(self.findings)

    def html(self) -> str:
        """The report, as one page. Only its links to the models' reports need other files."""
        from topictorch.report.study.page import study_page

        return study_page(self)

    def show(self, height: int = 800) -> Any:
        """The whole report, as the last line of a notebook's cell."""
        from topictorch.report.notebook import Frame
        from topictorch.report.study.page import study_page

        return Frame(study_page(self, linked=False), height)

    def __repr__(self) -> str:
        return f"Study({', '.join(self.findings.methods)}: {self.words.headline()})"

    def __str__(self) -> str:
        return self.recommendation

    def _repr_html_(self) -> str:
        from topictorch.report.study.page import study_html

        return study_html(self)

    @cached_property
    def words(self) -> text.Words:
        return text.Words(self.findings, self.shared_themes)

    @cached_property
    def theme_table(self) -> pl.DataFrame:
        methods = list(self.findings.methods)
        columns = {"theme": pl.Int64, "found_by": pl.Int64, "similarity": pl.Float64, "words": pl.String}
        rows = [
            (
                number,
                len(theme.topics),
                theme.similarity,
                ", ".join(theme.words),
                *map(theme.topics.get, methods),
            )
            for number, theme in enumerate(self.shared_themes)
        ]
        return pl.DataFrame(rows, columns | dict.fromkeys(methods, pl.Int64), orient="row")
