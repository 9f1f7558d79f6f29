"""`tt.Study`: a finished study's recommendation, tables, figures and report, and writing them."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from topictorch.errors import InputError
from topictorch.report.html import Frame
from topictorch.report.study import page, table
from topictorch.report.study.text import StudyText
from topictorch.report.style import write_figures
from topictorch.results import study_folder
from topictorch.results.exports import to_pandas
from topictorch.results.options import FIGURE_EXPORTS
from topictorch.selection.findings import OVERALL, Findings
from topictorch.storage.files import write_text

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from topictorch.methods.core.model import TopicModel


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    findings: Findings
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
        return "\n".join(StudyText(self.findings).summary())

    def model(self, method: str) -> "TopicModel[Any]":
        """The method's recommended model, fitted to the whole corpus."""
        runs = self.findings.runs
        if method in self.fitted:
            return self.fitted[method]
        if method not in runs or self.folder is None:
            present = ", ".join(self.fitted or runs) or "no method"
            raise InputError(f"This study has a recommended model for {present}, and none for {method}.")
        from topictorch.methods.registry import load

        return load(self.folder / runs[method])

    def scores(self) -> "pd.DataFrame":
        return to_pandas(self.findings.scores)

    def choices(self) -> "pd.DataFrame":
        return to_pandas(self.findings.choice_table)

    def table(self) -> "pd.DataFrame":
        """The K that each measure prefers, with a column for each method, as in Fu et al.'s Table I."""
        header, *rows = table.cells(self.findings)
        return to_pandas(pl.DataFrame(rows, header, orient="row")).set_index(header[0])

    def latex(self) -> str:
        return table.latex(self.findings)

    def themes(self) -> "pd.DataFrame":
        """A row for each theme, with the number of each method's topic for it."""
        return to_pandas(self.findings.theme_table)

    def figures(self) -> dict[str, "Figure"]:
        from topictorch.report.study.figures import draw_all

        return draw_all(self.findings)

    def html(self) -> str:
        """The report, as one page. Only its links to the models' reports need other files."""
        return page.study_page(self.findings, self.folder)

    def show(self, height: int = 800) -> Frame:
        """The whole report, as the last line of a notebook's cell."""
        return Frame(page.study_page(self.findings, None), height)

    def __repr__(self) -> str:
        return f"Study({', '.join(self.findings.methods)}: {StudyText(self.findings).headline()})"

    def __str__(self) -> str:
        return self.recommendation

    def _repr_html_(self) -> str:
        return page.study_html(self.findings)


def open_study(path: str | PathLike[str]) -> Study:
    """Read a study's folder. This needs neither torch nor the corpus."""
    return Study(study_folder.read_findings(path), Path(path).expanduser())


def write_report(study: Study, draft: Path, with_page: bool, export: list[str]) -> None:
    """The files that follow from the scores. Without the page, figures come only if export= asks."""
    study_folder.write_tables(study.findings, draft)
    write_text(draft / "choices.tex", study.latex())
    write_text(draft / "recommendation.txt", study.recommendation + "\n")
    if with_page:
        write_text(draft / "report.html", study.html())
    if formats := [
        suffix for suffix in FIGURE_EXPORTS if suffix in export or (with_page and suffix != "svg")
    ]:
        write_figures(study.figures(), draft, formats)
