"""A fitted model's results on a corpus: all that its tables, figures and report are made from."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from topictorch.analysis import prevalence
from topictorch.corpus.readers.columns import require_column
from topictorch.corpus.roles import cluster_numbers, labels_of
from topictorch.corpus.source import as_given
from topictorch.errors import InputError, warn
from topictorch.results import exports, maps, privacy
from topictorch.results.options import ReportOptions
from topictorch.settings import require, require_choice
from topictorch.storage.files import atomic

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

COHERENCES = ("c_npmi", "c_v", "c_uci", "u_mass")
NEAR_DUPLICATE = 0.8  # the cosine of two topics' word weights
# A topic is weak if its NPMI is under both of these. Over short windows alone, rare words that belong
# together may never meet, and many good topics would be flagged.
WEAK_IN_WINDOWS, WEAK_IN_DOCUMENTS = 0.0, 0.1
LINKED = 0.2  # the least cosine for a line on the map of topics
GENERAL = 0.5  # of the median topic's unevenness over the documents
TINY = 0.1  # of an even share
TABLE_WORDS = 25


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """Get one from `tt.open_run(folder)` or `tt.Run.of(model, corpus)`. Its methods give pandas frames."""

    facts: dict[str, Any]  # what was done, as in run.json
    metrics: dict[str, Any]  # as in metrics.json
    rows: pl.DataFrame  # as in documents.csv
    design: pl.DataFrame  # each row's cluster and set of copies, and its date and group if there are any
    candidates: pl.DataFrame  # each topic's heaviest words
    similarity: np.ndarray  # (K, K) cosines of word weights
    typical: pl.DataFrame  # topic, pole, row, and the excerpt's pieces, of which every second one is marked
    snippets: pl.DataFrame  # row, and the opening text of a document on the map
    labels: dict[int, str]
    options: ReportOptions
    drawn: maps.Maps = field(default_factory=maps.Maps)  # by an earlier report
    index: Any = None  # pandas', if the rows came from pandas

    @staticmethod
    def of(model: Any, corpus: Any, **report_options: Any) -> "Run":
        """Score and measure `corpus` with a fitted model. The options are those of `report.*`."""
        from topictorch.results.build import gather

        return gather(model, corpus, ReportOptions.of(report_options))

    def with_labels(self, labels: Mapping[int, str]) -> "Run":
        """A copy in which these topics have these names."""
        for topic in labels:
            require(topic in range(self.k), "A label's topic", topic, f"from 0 to {self.k - 1}")
        named = self.labels | {int(topic): str(label).strip() for topic, label in labels.items()}
        return replace(self, labels={topic: label for topic, label in named.items() if label})

    def with_options(self, **report_options: Any) -> "Run":
        """A copy with other `report.*` settings, such as period="month" or excerpts=False."""
        run = replace(self, options=ReportOptions.of(asdict(self.options) | report_options))
        return run if run.options.excerpts else run.without_text()

    def without_text(self) -> "Run":
        """A copy that holds nothing of what the documents say but the topics' words."""
        modelled = [*(self.facts["data"]["text"] or ()), *self.facts.get("fitted_text", ())]
        dropped = privacy.text_columns(self.rows, self._copies, modelled, self.facts["columns"].values())
        left_out = [*self.facts.get("left_out", ()), *dropped]
        return replace(
            self,
            # The notes may quote boilerplate, or a cell that could not be read.
            facts=self.facts | {"notes": [], "left_out": left_out},
            rows=self.rows.drop(dropped),
            typical=self.typical.with_columns(pl.col("pieces").list.head(0)),
            snippets=self.snippets.clear(),
        )

    def grouped_by(self, column: str | None) -> "Run":
        """A copy whose groups are the values of another of the documents' columns; None for no groups."""
        run, groups = self._with_role("group", column)
        design = self.design.drop("group", strict=False)
        return replace(run, design=design if groups is None else design.with_columns(group=groups))

    def clustered_by(self, column: str | None) -> "Run":
        """A copy whose intervals treat the documents that share a value of `column` as one cluster."""
        run, clusters = self._with_role("cluster", column)
        return replace(run, design=self.design.with_columns(cluster_numbers(clusters, self._copies)))

    # Frames and figures.

    def topics(self) -> "pd.DataFrame":
        """A row for each topic: its label, size, coherence, flags and top words."""
        return exports.to_pandas(self.topic_table)

    def words(self, n: int = TABLE_WORDS, pole: str = "positive") -> "pd.DataFrame":
        require_choice("pole", pole, self.poles)
        return exports.to_pandas(self.word_table(n, pole))

    def documents(self) -> "pd.DataFrame":
        """A row for each input row: id, your columns, status and the scores. pandas' index is kept."""
        frame = exports.to_pandas(self.rows)
        return frame if self.index is None else frame.set_axis(self.index)

    def trends(self, period: str | None = None) -> "pd.DataFrame":
        table = (self.with_options(period=period) if period else self).trend_table
        if table is None:
            raise InputError("These documents have no dates; name the column with date= when you read them.")
        return exports.to_pandas(table)

    def groups(self, column: str | None = None) -> "pd.DataFrame":
        table = (self.grouped_by(column) if column else self).group_table
        if table is None:
            raise InputError('These documents have no groups; name a column, as in groups("outlet").')
        return exports.to_pandas(table)

    def figures(self) -> dict[str, "Figure"]:
        """The matplotlib figures, by the names of their files."""
        from topictorch.report.run.figures import draw_all

        return dict(draw_all(self))

    def html(self) -> str:
        """The report, as one page that needs no other file."""
        from topictorch.report.run.page import run_page

        return run_page(self)

    def show(self, height: int = 800) -> Any:
        """The whole report, as the last line of a notebook's cell."""
        from topictorch.report.notebook import Frame

        return Frame(self.html(), height)

    def export(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write the documents' scores as .csv, .parquet, .xlsx or .dta, or the report as .html."""
        file = Path(path).expanduser()
        suffix = file.suffix.lower()
        require_choice("The file's ending", suffix, (".csv", ".parquet", ".xlsx", ".dta", ".html"))
        if file.exists() and not (overwrite and file.is_file()):
            raise InputError(f"{file} exists; choose another name, or pass overwrite=True to replace a file.")
        with atomic(file) as draft:
            if suffix == ".csv":
                if changed := exports.write_csv(self.rows, draft):
                    warn(
                        f"In {file.name}, an apostrophe stands before the cells of {', '.join(changed)} "
                        "that a spreadsheet would take for formulas; Parquet and xlsx hold them exactly."
                    )
            elif suffix == ".parquet":
                self.rows.write_parquet(draft)
            elif suffix == ".xlsx":
                exports.write_xlsx({"documents": self.rows, "topics": self.topic_table}, draft)
            elif suffix == ".dta":
                exports.write_stata(self.rows, draft, dict(zip(self.scores.columns, self.names, strict=True)))
            else:
                draft.write_text(self.html(), encoding="utf-8")

    def __repr__(self) -> str:
        return f"Run({self.facts['title']}, {self.k:,} topics, {len(self.rows):,} documents)"

    def _repr_html_(self) -> str:
        from topictorch.report.notebook import run_html

        return run_html(self)

    # What the tables, figures and page share.

    @property
    def k(self) -> int:
        return len(self.similarity)

    @property
    def kind(self) -> str:
        """What a score is: "shares", "weights" or "signed"."""
        return self.facts["scores"]

    @property
    def score_name(self) -> str:
        return {"shares": "share", "weights": "weight", "signed": "score"}[self.kind]

    @property
    def size_name(self) -> str:
        """What a topic's size is a part of."""
        return {"shares": "the words", "weights": "all weight", "signed": "the topics' variance"}[self.kind]

    @property
    def quotes(self) -> bool:
        """Whether the report shows the documents' text."""
        return self.options.excerpts and not self.snippets.is_empty()

    @property
    def poles(self) -> tuple[str, ...]:
        return ("positive", "negative") if self.kind == "signed" else ("positive",)

    @property
    def scores(self) -> pl.DataFrame:
        return self.rows.select(self.rows.columns[-self.k :])

    @cached_property
    def scored(self) -> np.ndarray:
        return self.scores.to_series().is_not_null().to_numpy()

    def top_words(self, n: int = 10, pole: str = "positive") -> list[list[str]]:
        lists: list[list[str]] = [[] for _ in range(self.k)]
        for topic, word in self.word_table(n, pole).select("topic", "word").iter_rows():
            lists[topic].append(word)
        return lists

    @cached_property
    def names(self) -> list[str]:
        """Each topic's label, or else its first words."""
        words = [", ".join(topic) for topic in self.top_words(3)]
        if self.kind == "signed":
            against = [", ".join(topic) for topic in self.top_words(2, "negative")]
            pairs = zip(self.top_words(2), against, strict=True)
            words = [", ".join(pro) + (f" vs {con}" if con else "") for pro, con in pairs]
        return [self.labels.get(topic, words[topic]) for topic in range(self.k)]

    @cached_property
    def neighbours(self) -> np.ndarray:
        """Each topic's closest others, (K, up to 3)."""
        apart = np.where(np.eye(self.k, dtype=bool), -np.inf, self.similarity)
        return np.argsort(-apart, axis=1, kind="stable")[:, : min(3, self.k - 1)]

    @property
    def links(self) -> list[tuple[int, int]]:
        """Each topic and its closest, if they are alike at all."""
        pairs = enumerate(self.neighbours[:, :1].ravel().tolist())
        return [pair for pair in pairs if self.similarity[pair] >= LINKED]

    @cached_property
    def flags(self) -> list[list[str]]:
        measured = self.metrics["topics"]
        flags: list[list[str]] = [[] for _ in range(self.k)]
        for topic, size in enumerate(measured["size"]):
            near, anywhere = measured["c_npmi"][topic], measured["c_npmi_document"][topic]
            if topic in self._general_topics:
                flags[topic].append("general")
            if near is not None and near < WEAK_IN_WINDOWS and anywhere < WEAK_IN_DOCUMENTS:
                flags[topic].append("weak")
            if self.kind != "signed" and size < TINY / self.k:
                flags[topic].append("tiny")
            for other in self.neighbours[topic, :1]:
                if self.similarity[topic, other] >= NEAR_DUPLICATE:
                    flags[topic].append(f"near-duplicate of {other}")
        return flags

    @cached_property
    def topic_table(self) -> pl.DataFrame:
        words = {
            "words" if pole == "positive" else "negative_words": [
                ", ".join(w) for w in self.top_words(10, pole)
            ]
            for pole in self.poles
        }
        measured = {name: self.metrics["topics"][name] for name in ("size", *COHERENCES)}
        return pl.DataFrame(
            {
                "topic": range(self.k),
                "label": pl.Series([self.labels.get(topic) for topic in range(self.k)], dtype=pl.String),
                **{name: pl.Series(values, dtype=pl.Float64) for name, values in measured.items()},
                "flags": pl.Series(["; ".join(flags) or None for flags in self.flags], dtype=pl.String),
                **words,
            }
        )

    def word_table(self, n: int = TABLE_WORDS, pole: str = "positive") -> pl.DataFrame:
        top = self.candidates.filter(pl.col("pole") == pole, pl.col("rank") <= n)
        return self._labelled(top.select("topic", "rank", "word", "weight"))

    @cached_property
    def period(self) -> str | None:
        if not self._has("date"):
            return None
        design = self.design.filter(self.scored)
        chosen = self.options.period
        return prevalence.fitting_period(design["date"], design["cluster"]) if chosen == "auto" else chosen

    @cached_property
    def trend_table(self) -> pl.DataFrame | None:
        return self._means(prevalence.first_days(self.design["date"], self.period)) if self.period else None

    @cached_property
    def group_table(self) -> pl.DataFrame | None:
        return self._means(self.design["group"]) if self._has("group") else None

    @cached_property
    def document_map(self) -> maps.DocumentMap | None:
        rows = maps.sample_rows(self.scored, self.options.map_documents, self.facts["seed"])
        if len(rows) < maps.FEWEST_DOCUMENTS or self.k < 2:
            return None
        kept, starts = self.drawn.documents, self.options.map_starts
        if kept and len(kept.trial_divergences) == starts and np.array_equal(kept.rows, rows):
            return kept
        return maps.map_documents(rows, self.scores[rows].to_numpy(), self.kind, starts, self.facts["seed"])

    @cached_property
    def topic_map(self) -> np.ndarray | None:
        if self.drawn.topics is not None:
            return self.drawn.topics
        return maps.map_topics(self.similarity, self.facts["seed"]) if self.k > 2 else None

    @cached_property
    def _general_topics(self) -> list[int]:
        """Large topics whose share hardly varies. Unevenness is 0 if it is constant, 1 if all or none."""
        if self.kind != "shares" or self.k < 2 or self.scored.sum() < 2:
            return []
        mean, variance = (np.array(table.row(0)) for table in (self.scores.mean(), self.scores.var(ddof=0)))
        unevenness = variance / np.maximum(mean * (1 - mean), 1e-30)
        return np.flatnonzero((unevenness < GENERAL * np.median(unevenness)) & (mean >= 1 / self.k)).tolist()

    @property
    def _copies(self) -> pl.Series:
        """A run of the first release does not record them."""
        return self.design.get_column("copies", default=pl.int_range(len(self.design), eager=True))

    def _has(self, role: str) -> bool:
        return role in self.design.columns and self.design[role].filter(self.scored).is_not_null().any()

    def _means(self, keys: pl.Series) -> pl.DataFrame:
        return self._labelled(prevalence.means_by(keys, self.scores, self.design["cluster"], self.kind))

    def _labelled(self, table: pl.DataFrame) -> pl.DataFrame:
        if not self.labels:
            return table
        label = pl.col("topic").replace_strict(self.labels, default=None, return_dtype=pl.String)
        return table.with_columns(label=label)

    def _with_role(self, role: str, column: str | None) -> tuple["Run", pl.Series | None]:
        """With the facts of a fit that had named `column`, and the labels that it would have read."""
        own, labels = as_given(self.rows.select(self.rows.columns[: -self.k]), self.facts["data"]["id"]), None
        if column is not None:
            column = require_column(own, column, role)
            labels = labels_of(own[column], role)
        changed = {part: self.facts[part] | {role: column} for part in ("columns", "data")}
        return replace(self, facts=self.facts | changed), labels
