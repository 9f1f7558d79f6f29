"""`tt.Study`: a finished study's recommendation, tables, figures and report, and writing them."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from topictorch.engines.local import Engine
from topictorch.errors import InputError
from topictorch.report.html import Frame
from topictorch.report.study import page, table
from topictorch.report.study.text import StudyText
from topictorch.report.style import write_figures
from topictorch.results import study_folder
from topictorch.results.exports import to_pandas
from topictorch.results.options import FIGURE_EXPORTS
from topictorch.selection.findings import Findings
from topictorch.storage.files import write_text

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from topictorch.methods.core.model import TopicModel


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    findings: Findings
    folder: Path | None = None
    fitted: dict[tuple[str, int], "TopicModel[Any]"] = field(default_factory=dict)  # those in memory

    @property
    def method(self) -> str | None:
        """With `k`, the study's answer. Both are None if no structure was found."""
        return self.findings.answer.method

    @property
    def k(self) -> int | None:
        return self.findings.answer.k

    @property
    def levels(self) -> list[int]:
        """The K at which the topics are worth reading, ascending. They hold `k`."""
        return list(self.findings.answer.levels)

    @property
    def recommended(self) -> dict[str, int | None]:
        """The K of each method, and of "overall"."""
        return {method: each.k for method, each in self.findings.recommendations.items()}

    @property
    def recommendation(self) -> str:
        """In plain words, with the evidence and the doubts."""
        return "\n".join(StudyText(self.findings).summary())

    def model(self, method: str | None = None, k: int | None = None) -> "TopicModel[Any]":
        """Fitted to the whole corpus: the answer's model, a method's recommended one, or a level's."""
        findings, answer = self.findings, self.findings.answer
        saved = {(name, answer.by_method[name].k): run for name, run in findings.runs.items() if self.folder}
        saved |= {
            (answer.method or "", level): run for level, run in findings.level_runs.items() if self.folder
        }
        name = method or answer.method or "its answer"
        key: Any = name, k or (answer.by_method[name].k if name in answer.by_method else None)
        if key in self.fitted:
            return self.fitted[key]
        if key not in saved or self.folder is None:
            present = ", ".join(f"{each} with k={size}" for each, size in self.fitted or saved) or "no method"
            wanted = name + f" with k={k}" * bool(k)
            raise InputError(f"This study has a model for {present}, and none for {wanted}.")
        from topictorch.methods.registry import load

        return load(self.folder / saved[key])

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

    def tree(self) -> "pd.DataFrame":
        """A row for each K and topic: its words, its parent at the K before, and whether it splits stably."""
        if self.findings.tree is None:
            raise InputError("This study has no tree, which takes an answer and two or more K in study.k.")
        return to_pandas(self.findings.tree.table())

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


def write_report(
    study: Study, draft: Path, with_page: bool, export: list[str], engine: Engine | None = None
) -> None:
    """The files that follow from the scores. Without the page, figures come only if export= asks."""
    study_folder.write_tables(study.findings, draft)
    write_text(draft / "choices.tex", study.latex())
    write_text(draft / "recommendation.txt", study.recommendation + "\n")
    if with_page:
        write_text(draft / "report.html", study.html())
    if formats := [
        suffix for suffix in FIGURE_EXPORTS if suffix in export or (with_page and suffix != "svg")
    ]:
        write_figures(study.figures(), draft, formats, engine)
