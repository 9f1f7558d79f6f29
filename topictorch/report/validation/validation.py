"""`tt.Validation`: the tables, text and pages of a validation, and writing them."""

from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from topictorch.analysis.checks import Checks
from topictorch.errors import InputError
from topictorch.report.html import Frame
from topictorch.report.validation import folder
from topictorch.report.validation.coding import coding_page
from topictorch.report.validation.page import notebook_summary, validation_page
from topictorch.report.validation.tables import all_tables
from topictorch.report.validation.text import ValidationText
from topictorch.results.exports import to_pandas, write_csv
from topictorch.settings import require_choice
from topictorch.storage.files import write_text

if TYPE_CHECKING:
    import pandas as pd

_NO_CODES = 'No codes were compared; name their column, as in codes="policy_area".'


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """Get one from `tt.validate(model, corpus)` or `tt.open_validation(folder)`."""

    checks: Checks

    def topics(self) -> "pd.DataFrame":
        """The rows of topics.csv."""
        return self._table("topics", "")

    def matches(self) -> "pd.DataFrame":
        """Each topic's best match at other K and by another method."""
        return self._table("matches", "The topics were not fitted again; leave out refits=0.")

    def codes(self) -> "pd.DataFrame":
        """The topic-by-code table."""
        return self._table("codes", _NO_CODES)

    def agreement(self) -> dict[str, float]:
        """Of the leading topics with the codes: the adjusted Rand index, mutual information and purity."""
        if self.checks.coded is None:
            raise InputError(_NO_CODES)
        return asdict(self.checks.coded.agreement)

    def intrusion(self, table: str = "runs") -> "pd.DataFrame":
        """What the coders found: "runs", "topics", "comparisons", "agreement", "coders" or "answers"."""
        if self.checks.judged:
            require_choice("table", table, tuple(self.checks.judged.tables))
        return self._table(f"intrusion_{table}", "No answers were scored; name their files with answers=.")

    @property
    def paragraph(self) -> str:
        """The methods, to adapt for a paper."""
        return ValidationText(self.checks).paragraph

    @property
    def references(self) -> list[str]:
        return ValidationText(self.checks).references

    def html(self) -> str:
        """The report, as one page."""
        return validation_page(self.checks)

    def show(self, height: int = 800) -> Frame:
        """The whole report, as the last line of a notebook's cell."""
        return Frame(self.html(), height)

    def __repr__(self) -> str:
        return f"Validation({ValidationText(self.checks).headline})"

    def __str__(self) -> str:
        text = ValidationText(self.checks)
        return "\n".join([text.headline, *text.findings, *text.doubts])

    def _repr_html_(self) -> str:
        return notebook_summary(self.checks)

    def _table(self, name: str, if_absent: str) -> "pd.DataFrame":
        if (table := all_tables(self.checks).get(name)) is None:
            raise InputError(if_absent)
        return to_pandas(table)


def open_validation(path: str | PathLike[str]) -> Validation:
    """Read the folder that task=validate wrote. This needs neither torch nor the corpus."""
    return Validation(folder.read_checks(path))


def write_validation(checks: Checks, draft: Path, page: bool) -> None:
    validation = Validation(checks)
    folder.write_checks(checks, draft)
    for name, table in all_tables(checks).items():
        if len(table):
            write_csv(table, draft / f"{name}.csv")
    if validation.paragraph:
        write_text(draft / "methods.txt", "\n\n".join([validation.paragraph, *validation.references]) + "\n")
    if checks.tasks.tasks:
        write_text(draft / "coding.html", coding_page(checks.tasks))
    if page:
        write_text(draft / "report.html", validation.html())
