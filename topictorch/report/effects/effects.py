"""`tt.Effects`: the tables, figures, text and report of an analysis of effects, and writing them."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from topictorch.analysis.estimates import Estimates
from topictorch.report.effects import folder, table
from topictorch.report.effects.page import effects_page, notebook_summary
from topictorch.report.effects.text import EffectsText
from topictorch.report.effects.view import EffectsView
from topictorch.report.html import Frame
from topictorch.report.style import write_figures
from topictorch.results.exports import to_pandas
from topictorch.results.options import FIGURE_EXPORTS
from topictorch.storage.files import write_text

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Effects:
    """Its tables hold shares as fractions; its text and figures give them in percentage points."""

    estimates: Estimates

    def table(self) -> "pd.DataFrame":
        """The rows of effects.csv."""
        return to_pandas(self.estimates.effects)

    def predictions(self) -> "pd.DataFrame":
        return to_pandas(self.estimates.predictions)

    def topics(self) -> "pd.DataFrame":
        return to_pandas(self.estimates.topics)

    def specifications(self) -> "pd.DataFrame":
        """Empty unless something was varied."""
        return to_pandas(self.estimates.specifications)

    @property
    def paragraph(self) -> str:
        """The methods, to adapt for a paper."""
        return EffectsText(self._view).paragraph

    @property
    def references(self) -> list[str]:
        return EffectsText(self._view).references

    def latex(self) -> str:
        return table.latex(self._view)

    def figures(self) -> dict[str, "Figure"]:
        from topictorch.report.effects.figures import draw_all

        return draw_all(self._view)

    def html(self) -> str:
        """The report, as one page."""
        return effects_page(self._view)

    def show(self, height: int = 800) -> Frame:
        """The whole report, as the last line of a notebook's cell."""
        return Frame(self.html(), height)

    def __repr__(self) -> str:
        return f"Effects({self.estimates.info.formula}: {EffectsText(self._view).headline})"

    def __str__(self) -> str:
        text = EffectsText(self._view)
        return "\n".join([text.headline, *text.findings, *text.doubts])

    def _repr_html_(self) -> str:
        return notebook_summary(self._view)

    @cached_property
    def _view(self) -> EffectsView:
        return EffectsView(self.estimates)


def open_effects(path: str | PathLike[str]) -> Effects:
    """Read the folder that task=effects wrote. This needs neither torch nor the corpus."""
    return Effects(folder.read_estimates(path))


def write_effects(estimates: Estimates, draft: Path, page: bool, export: list[str]) -> None:
    """Without the page, figures come only if export= asks."""
    effects = Effects(estimates)
    folder.write_tables(estimates, draft)
    write_text(draft / "effects.tex", effects.latex())
    write_text(draft / "methods.txt", "\n\n".join([effects.paragraph, *effects.references]) + "\n")
    if page:
        write_text(draft / "report.html", effects.html())
    if formats := [suffix for suffix in FIGURE_EXPORTS if suffix in export or (page and suffix != "svg")]:
        write_figures(effects.figures(), draft, formats)
