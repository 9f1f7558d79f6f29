"""`tt.Run`: a run's results as pandas frames, figures, a page and files."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from topictorch.corpus.variants import as_fitted
from topictorch.errors import MAKE_ROOM, InputError, explaining_memory
from topictorch.report.html import Frame
from topictorch.report.run.page import notebook_table, run_page
from topictorch.report.run.submission.files import write_topic_table
from topictorch.report.run.writing import write_run
from topictorch.results import exports, output_dir, run_folder, sources
from topictorch.results.options import ReportOptions
from topictorch.results.run import TABLE_WORDS, RunData
from topictorch.settings import require_choice
from topictorch.storage.files import atomic

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from topictorch.corpus import Corpus
    from topictorch.methods.core.model import TopicModel


class Run(RunData):
    """Get one from `tt.open_run(folder)` or `tt.Run.of(model, corpus)`. Its methods give pandas frames."""

    @classmethod
    def of(cls, model: "TopicModel[Any]", corpus: "Corpus", **report_options: Any) -> Self:
        """Score and measure `corpus` with a fitted model. The options are those of `report.*`."""
        from topictorch.results.build import build_run

        return cls.from_data(build_run(model, corpus, ReportOptions.of(report_options)))

    @classmethod
    def from_data(cls, data: RunData) -> Self:
        return cls(**{field.name: getattr(data, field.name) for field in fields(data)})

    def topics(self) -> "pd.DataFrame":
        """A row for each topic: its label, size, coherence, flags and top words."""
        return exports.to_pandas(self.shown.topic_table)

    def words(self, n: int = TABLE_WORDS, pole: str = "positive") -> "pd.DataFrame":
        require_choice("pole", pole, self.poles)
        return exports.to_pandas(self.shown.word_table(n, pole))

    def documents(self) -> "pd.DataFrame":
        """A row for each input row: id, your columns, status and the scores. pandas' index is kept."""
        frame = exports.to_pandas(self.document_table())
        return frame if self.index is None else frame.set_axis(self.index)

    def scan_documents(self) -> pl.LazyFrame:
        """The same as a polars query, which reads only the rows and columns that you then ask for."""
        return pl.concat(self.document_parts())

    def trends(self, period: str | None = None) -> "pd.DataFrame":
        table = (self.with_options(period=period) if period else self).shown.trend_table
        if table is None:
            raise InputError("These documents have no dates; name the column with date= when you read them.")
        return exports.to_pandas(table)

    def groups(self, column: str | None = None) -> "pd.DataFrame":
        table = (self.grouped_by(column) if column else self).shown.group_table
        if table is None:
            raise InputError('These documents have no groups; name a column, as in groups("outlet").')
        return exports.to_pandas(table)

    def figures(self) -> dict[str, "Figure"]:
        """The matplotlib figures, by the names of their files."""
        from topictorch.report.run.figures import draw_all

        return draw_all(self)

    def html(self) -> str:
        """The report, as one page that needs no other file."""
        return run_page(self)

    def show(self, height: int = 800) -> Frame:
        """The whole report, as the last line of a notebook's cell."""
        return Frame(self.html(), height)

    def export(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write the scores (.csv, .parquet, .xlsx, .dta), the topics (.tex, .docx) or the report (.html)."""
        file = Path(path).expanduser()
        suffix = file.suffix.lower()
        if suffix == ".zip":
            raise InputError(
                'An archive needs the model and corpus; use tt.save_run(model, corpus, export=["zip"]), or '
                "task=report export=zip."
            )
        endings = ".csv", ".parquet", ".xlsx", ".dta", ".tex", ".docx", ".html"
        require_choice("The file's ending", suffix, endings)
        if file.exists() and not (overwrite and file.is_file()):
            raise InputError(f"{file} exists; choose another name, or pass overwrite=True to replace a file.")
        with atomic(file) as draft:
            if suffix == ".html":
                draft.write_text(self.html(), encoding="utf-8")
            elif suffix in (".tex", ".docx"):
                write_topic_table(self, draft)
            else:
                run_folder.write_documents(self, draft)

    def __repr__(self) -> str:
        return f"Run({self.info.title}, {self.k:,} topics, {self.n_rows:,} documents)"

    def _repr_html_(self) -> str:
        return notebook_table(self)


def open_run(path: str | PathLike[str]) -> Run:
    """Read a run's folder, with the labels as they now stand. This needs neither torch nor the corpus."""
    return Run.from_data(run_folder.read_run(path))


@explaining_memory(MAKE_ROOM)
def save_run(
    model: "TopicModel[Any]",
    corpus: "Corpus",
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    export: Sequence[str] = (),
    **report_options: Any,
) -> Run:
    """Write a run's folder, as the command line does. The further options are those of `report.*`."""
    corpus = as_fitted(corpus, model.encoder)
    sources.refuse_inside([out], [{"data": asdict(corpus.options)}])
    with output_dir.claim(out, f"{model.name}-k{model.k}", overwrite) as output:
        run = Run.of(model, corpus, **report_options)
        return write_run(output, run, model, corpus, {"export": export}, sources.describe(corpus, {}))
