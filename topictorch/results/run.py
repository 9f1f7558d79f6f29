"""A fitted model's results on a corpus: all that its tables, figures and report are made from."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from topictorch import memory
from topictorch.analysis import prevalence
from topictorch.analysis.estimates import Adjustment
from topictorch.analysis.merging import Merging
from topictorch.corpus import cache
from topictorch.corpus.columns import require_column
from topictorch.corpus.inputs import fits_in_memory
from topictorch.corpus.roles import cluster_numbers, labels_of
from topictorch.corpus.source import as_given
from topictorch.errors import InputError, warn
from topictorch.measures import MEASURES
from topictorch.results import maps, merged, privacy
from topictorch.results.all_rows import AllRows, scan, shown_table
from topictorch.results.flags import NEAR_DUPLICATE, TINY, general_topics, is_weak
from topictorch.results.means import Means, added_up
from topictorch.results.options import ReportOptions
from topictorch.results.run_info import Measurements, RunInfo, Validated
from topictorch.selection.matching import FRAGILE
from topictorch.settings import require

LINKED = 0.2  # the least cosine for a line on the map of topics
TABLE_WORDS = 25
CANDIDATES = 200  # of a topic's heaviest words; the most distinctive of all its words would be rare noise


@dataclass(frozen=True, eq=False, repr=False)
class RunData:
    """Users get it as a `tt.Run`, which can also draw and export itself.

    It has the model's own topics, and what a reader sees is made from its copy `shown`. In that copy a topic
    is a position among those that are left; only the finished tables have its number.

    If it has `all_rows`, its own `rows` are a sample of those, and its sizes and means describe them all.
    """

    info: RunInfo
    measurements: Measurements
    rows: pl.DataFrame  # as in documents.csv
    design: pl.DataFrame  # each row's cluster and set of copies, and its date and group if there are any
    candidates: pl.DataFrame  # each topic's heaviest words
    similarity: np.ndarray  # (K, K) cosines of word weights
    typical: pl.DataFrame  # topic, pole, row, and the excerpt's pieces, of which every second one is marked
    snippets: pl.DataFrame  # row, and the opening text of a document on the map
    labels: dict[int, str]
    options: ReportOptions
    stored_maps: maps.Maps = field(default_factory=maps.Maps)  # drawn by an earlier report
    index: Any = None  # pandas', if the rows came from pandas
    means: Means = field(default_factory=Means)
    validated: Validated | None = None
    merge: dict[int, str] = field(default_factory=dict)  # with `hide`, as in labels.csv
    hide: frozenset[int] = frozenset()
    stored_merging: Merging | None = None  # that of the documents' tables in the folder it was read from
    origin: "RunData | None" = None  # the run of which this is the `shown` copy
    all_rows: AllRows | None = None

    @property
    def metrics(self) -> dict[str, Any]:
        """As in metrics.json."""
        return self.measurements.to_json()

    # Changed copies.

    def with_labels(self, labels: Mapping[int, str]) -> Self:
        """A copy in which these topics have these names."""
        for topic in labels:
            require(topic in range(self.k), "A label's topic", topic, f"from 0 to {self.k - 1}")
        named = self.labels | {int(topic): str(label).strip() for topic, label in labels.items()}
        return replace(self, labels={topic: label for topic, label in named.items() if label})

    def with_topics(self, merge: Mapping[str, Iterable[int]] | None = None, hide: Iterable[int] = ()) -> Self:
        """A copy in which only these topics are merged or hidden, as in merge={"Economy": [3, 7]}."""
        merging = Merging.of(self.k, merge or {}, hide)
        if merging.sums and self.kind == "signed":
            raise InputError(
                f"{self.info.title}'s topics are axes with two ends, which cannot be added up; merge none, "
                "or hide those that you do not need."
            )
        return replace(self, merge=merging.merge, hide=merging.hide)

    def labelled_like(self, other: "RunData") -> Self:
        """A copy with all that the labels.csv of `other` says. It may have fewer topics."""
        return self.with_labels(other.labels).with_topics(other.merging.named, other.hide)

    def with_options(self, **report_options: Any) -> Self:
        """A copy with other `report.*` settings, such as period="month" or excerpts=False."""
        run = replace(self, options=ReportOptions.of(asdict(self.options) | report_options))
        return run.without_text() if "excerpts" in report_options and not run.options.excerpts else run

    def with_info(self, **changes: Any) -> Self:
        return replace(self, info=replace(self.info, **changes))

    def without_text(self) -> Self:
        """A copy that holds nothing of what the documents say but the topics' words.

        Every private run is made here, so this also empties the corpus cache, which holds their terms.
        """
        cache.clear()
        # The counts would give a short text away.
        whole, own = self.all_rows, self.rows.drop(self.scores.columns)
        also = whole.text_columns(own, self.info) if whole and whole.folder else ()
        return self.without_counts().without_quotations(also)

    def with_means(self) -> Self:
        """Itself, with the means of all rows worked out now. That takes long, and shows its own progress."""
        if self.all_rows:
            self.all_rows.to_keep(self._names_of_groupings, self.info, self.merging)
        return self

    def without_counts(self) -> Self:
        """A copy that keeps only its tables of means."""
        tables, whole = self.adjusted_tables, self.all_rows
        whole = whole and replace(whole, counts=None, stream=None, tables=tables)
        return replace(self, means=Means(tables=tables), all_rows=whole)

    def without_quotations(self, also: Iterable[str] = ()) -> Self:
        """A copy with no excerpts, and none of the columns that may hold text, or are named `also`."""
        info = self.info
        dropped = privacy.text_columns(self.rows, self.design["copies"], info.modelled, info.columns.values())
        dropped += [name for name in also if name not in dropped]
        return replace(
            self,
            # The notes may quote boilerplate, or a cell that could not be read.
            info=replace(info, notes=[], left_out=[*info.left_out, *dropped]),
            rows=self.rows.drop(dropped),
            typical=self.typical.with_columns(pl.col("pieces").list.head(0)),
            snippets=self.snippets.clear(),
        )

    def grouped_by(self, column: str | None) -> Self:
        """A copy whose groups are the values of another of the documents' columns; None for no groups."""
        run, groups = self._with_role("group", column)
        design = self.design.drop("group", strict=False)
        return replace(run, design=design if groups is None else design.with_columns(group=groups))

    def clustered_by(self, column: str | None) -> Self:
        """A copy whose intervals treat the documents that share a value of `column` as one cluster."""
        run, clusters = self._with_role("cluster", column)
        return replace(run, design=self.design.with_columns(cluster_numbers(clusters, self.design["copies"])))

    @cached_property
    def shown(self) -> "RunData":
        """Its merged topics are added up, and its hidden ones are gone."""
        if not (merging := self.merging):
            return self
        names, sizes = self.labels | self.merge, self.measurements.sizes
        scores = merged.scores(self.scores, merging)
        return replace(
            self,
            measurements=merged.measurements(self.measurements, merging),
            rows=self.rows.drop(self.scores.columns).hstack(scores),
            candidates=merged.candidates(self.candidates, sizes, merging),
            similarity=merged.similarity(self.similarity, self.candidates, sizes, merging),
            typical=merged.typical(self.typical, scores, merging),
            labels={at: names[number] for at, number in enumerate(merging.numbers) if number in names},
            stored_maps=maps.Maps(),
            merge={},
            hide=frozenset(),
            origin=self,
        )

    # What the tables, figures and page share.

    @cached_property
    def merging(self) -> Merging:
        return Merging(self.k, self.merge, self.hide)

    @property
    def members(self) -> list[list[int]]:
        """The model's topics behind each of these."""
        return self._merged_by.members

    @property
    def numbers(self) -> list[int]:
        return self._merged_by.numbers

    @cached_property
    def recurs(self) -> list[float | None] | None:
        """The share of refits that find each topic again, if known. That of a sum is not."""
        if not (known := self.validated and self.validated.recurs):
            return None
        return [None if others else known[first] for first, *others in self.members]

    @property
    def fragile(self) -> list[int]:
        """The numbers of the topics that too few refits find again."""
        shares = zip(self.numbers, self.recurs or [], strict=False)
        return [number for number, share in shares if share is not None and share < FRAGILE]

    @property
    def k(self) -> int:
        return len(self.similarity)

    @property
    def kind(self) -> str:
        """What a score is: "shares", "weights" or "signed"."""
        return self.info.scores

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

    @property
    def n_rows(self) -> int:
        """Of the whole input, as `n_scored` is."""
        return self.all_rows.tally.rows if self.all_rows else len(self.rows)

    @property
    def n_scored(self) -> int:
        return self.all_rows.tally.scored if self.all_rows else int(self.scored.sum())

    def document_parts(self) -> list[pl.LazyFrame]:
        """The table of documents.csv, in one piece or in those that it has on disk."""
        if self.all_rows is None:
            return [self.shown.rows.lazy()]
        whole = self.origin or self
        columns = [*whole.rows.columns[: -whole.k], *merged.sums(whole.scores.columns, whole.merging)]
        by_name = [pl.selectors.by_name(each) if isinstance(each, str) else each for each in columns]
        return [scan(file).select(by_name) for file in self.all_rows.files()]

    def document_table(self) -> pl.DataFrame:
        if self.all_rows is None:
            return self.shown.rows
        needed = 2 * self.rows.estimated_size() / len(self.rows) * self.n_rows  # pandas makes a copy
        if not fits_in_memory(needed):
            raise InputError(
                f"The scores of {self.n_rows:,} rows need about {memory.in_words(needed)} of memory, which "
                "is not free; take some rows or columns with run.scan_documents(), or read the files in the "
                "run's folder documents."
            )
        return pl.concat(self.document_parts()).collect()

    def top_words(self, n: int = 10, pole: str = "positive") -> list[list[str]]:
        lists: list[list[str]] = [[] for _ in range(self.k)]
        for topic, word in self._heaviest(n, pole).select("topic", "word").iter_rows():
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
        measured, fragile, flags = self.measurements.by_topic, set(self.fragile), []
        general = set(general_topics((self.origin or self).scores) if self.kind == "shares" else ())
        keyword_topics = self.measurements.fit.get("keyword_topics", [])
        unsupported = [[each["topic"]] for each in keyword_topics if each["is_supported"] is False]
        for topic, size in enumerate(self.measurements.sizes):
            raised = {
                "general": general.issuperset(self.members[topic]),
                "weak": is_weak(measured["c_npmi"][topic], measured["c_npmi_document"][topic]),
                "tiny": self.kind != "signed" and size < TINY / self._merged_by.k,
                "unsupported": self.members[topic] in unsupported,
                "fragile": self.numbers[topic] in fragile,
            }
            for other in self.neighbours[topic, :1]:
                is_twin = self.similarity[topic, other] >= NEAR_DUPLICATE
                raised[f"near-duplicate of {self.numbers[other]}"] = is_twin
            flags.append([flag for flag, is_raised in raised.items() if is_raised])
        return flags

    @property
    def topic_measures(self) -> list[str]:
        """Those that tables show for each topic."""
        return [name for name in self.measurements.by_topic if name in MEASURES and MEASURES[name].shown]

    @cached_property
    def topic_table(self) -> pl.DataFrame:
        words = {
            "words" if pole == "positive" else "negative_words": [
                ", ".join(w) for w in self.top_words(10, pole)
            ]
            for pole in self.poles
        }
        measured: dict[str, Any] = {"size": self.measurements.sizes}
        measured |= {name: self.measurements.by_topic[name] for name in self.topic_measures}
        measured |= {"recurs": self.recurs} if self.recurs else {}
        sums = {"merged": ["+".join(map(str, each)) if each[1:] else None for each in self.members]}
        return pl.DataFrame(
            {
                "topic": self.numbers,
                "label": pl.Series([self.labels.get(topic) for topic in range(self.k)], dtype=pl.String),
                **{name: pl.Series(values, dtype=pl.Float64) for name, values in measured.items()},
                "flags": pl.Series(["; ".join(flags) or None for flags in self.flags], dtype=pl.String),
                **words,
                **(sums if self._merged_by.sums else {}),
            }
        )

    def word_table(self, n: int = TABLE_WORDS, pole: str = "positive") -> pl.DataFrame:
        return self._numbered(self._heaviest(n, pole).select("topic", "rank", "word", "weight"))

    @cached_property
    def period(self) -> str | None:
        if not self._has("date"):
            return None
        design = self.design.filter(self.scored)
        chosen = self.options.period
        return prevalence.fitting_period(design["date"], design["cluster"]) if chosen == "auto" else chosen

    @cached_property
    def trend_table(self) -> pl.DataFrame | None:
        return self._means("period")

    @cached_property
    def group_table(self) -> pl.DataFrame | None:
        return self._means("group")

    @cached_property
    def adjustment(self) -> Adjustment:
        """How the scores behind those two tables were made comparable between documents."""
        if self.all_rows:
            return self.info.adjustment
        if self.origin is not None and self.origin.period == self.period:
            return self.origin.adjustment  # which warns once
        if all(self.means.can_give(keys, self.design["cluster"]) for keys in self._groupings.values()):
            return self.info.adjustment
        warn(
            "This run is private, older or without its model, so these are plain means of its scores. "
            "Differences between short texts come out too small; use task=effects, or fit it again."
        )
        return "none"

    @property
    def adjusted_tables(self) -> dict[str, pl.DataFrame]:
        """Those that the run keeps, by their keys in `means`. Without counts, none could be made again."""
        if self.all_rows:
            kept = self.all_rows.to_keep(self._names_of_groupings, self.info, self.merging)
            return kept if self.all_rows.counts else self.all_rows.tables
        if self.means.counts is None:
            return self.means.tables
        clusters = self.design["cluster"]
        return {
            key: table
            for keys in self._groupings.values()
            for key, table in self.means.to_keep(keys, self.scores, clusters, self.kind, self.merging).items()
        }

    @cached_property
    def document_map(self) -> maps.DocumentMap | None:
        rows = maps.sample_rows(self.scored, self.options.map_documents, self.info.seed)
        if len(rows) < maps.FEWEST_DOCUMENTS or self.k < 2:
            return None
        if self.origin is not None:  # the documents stay where the model's own topics put them
            drawn = self.origin.document_map
            return drawn and replace(
                drawn, leading=maps.leading_topics(self.scores[rows].to_numpy(), self.kind)
            )
        stored, starts = self.stored_maps.documents, self.options.map_starts
        if stored and len(stored.trial_divergences) == starts and np.array_equal(stored.rows, rows):
            return stored
        return maps.map_documents(rows, self.scores[rows].to_numpy(), self.kind, starts, self.info.seed)

    @cached_property
    def map_clusters(self) -> list[maps.MapCluster]:
        """In the order in which they deserve room for a name: labelled topics, then the largest."""
        if self.document_map is None:
            return []
        rows, leading, points = self.document_map.rows, self.document_map.leading, self.document_map.points
        negative = self.scores[rows].to_numpy()[np.arange(len(rows)), leading] < 0
        words = [self.top_words(3, pole) for pole in self.poles]
        clusters = []
        for topic, is_negative in sorted(set(zip(leading.tolist(), negative.tolist(), strict=True))):
            number, name = str(self.numbers[topic]), self.names[topic]
            if self.kind == "signed":
                number += "\N{MINUS SIGN}" if is_negative else "+"
                # A label names the whole axis, so the words must say which end this is.
                name = ": ".join(filter(None, [self.labels.get(topic), ", ".join(words[is_negative][topic])]))
            members = np.flatnonzero((leading == topic) & (negative == is_negative))
            centre = maps.densest_point(points[members])
            clusters.append(maps.MapCluster(topic, is_negative, number, name, members, centre))
        return sorted(clusters, key=lambda cluster: (cluster.topic not in self.labels, -len(cluster.members)))

    @cached_property
    def topic_map(self) -> np.ndarray | None:
        if self.stored_maps.topics is not None:
            return self.stored_maps.topics
        return maps.map_topics(self.similarity, self.info.seed) if self.k > 2 else None

    @cached_property
    def _merged_by(self) -> Merging:
        return Merging(self.k) if self.origin is None else self.origin.merging

    def _heaviest(self, n: int, pole: str) -> pl.DataFrame:
        return self.candidates.filter(pl.col("pole") == pole, pl.col("rank") <= n)

    def _has(self, role: str) -> bool:
        return role in self.design.columns and self.design[role].filter(self.scored).is_not_null().any()

    @cached_property
    def _groupings(self) -> dict[str, pl.Series]:
        periods = {"period": prevalence.first_days(self.design["date"], self.period)} if self.period else {}
        return periods | ({"group": self.design["group"]} if self._has("group") else {})

    @property
    def _names_of_groupings(self) -> dict[str, str]:
        names = {"period": self.period, "group": self.info.columns["group"]}
        return {by: str(names[by]) for by in self._groupings}

    def _means_of_all_rows(self, all_rows: AllRows, by: str) -> pl.DataFrame:
        names, merging = self._names_of_groupings, self._merged_by
        tables = all_rows.to_keep(names, self.info, merging)  # both at once, which saves a pass
        if (key := all_rows.key(by, names[by], self.info, merging.sums)) in tables:
            return shown_table(tables[key], merging) if merging else tables[key]
        own, alike = tables[all_rows.key(by, names[by], self.info)], pl.zeros(len(self.rows), eager=True)
        return added_up(own, alike, (self.origin or self).scores, self.design["cluster"], self.kind, merging)

    def _means(self, by: str) -> pl.DataFrame | None:
        if by not in self._groupings:
            return None
        if self.all_rows:
            return self._numbered(self._means_of_all_rows(self.all_rows, by))
        keys, clusters = self._groupings[by], self.design["cluster"]
        if self.adjustment == "none":
            return self._numbered(prevalence.means_by(keys, self.scores, clusters, self.kind))
        scores = (self.origin or self).scores
        return self._numbered(self.means.by(keys, scores, clusters, self.kind, self._merged_by))

    def _numbered(self, table: pl.DataFrame) -> pl.DataFrame:
        """From positions to numbers, with the labels if there are any."""
        label = pl.col("topic").replace_strict(self.labels, default=None, return_dtype=pl.String)
        table = table.with_columns(label=label) if self.labels else table
        return table.with_columns(topic=pl.Series(self.numbers).gather(table["topic"]))

    def _with_role(self, role: str, column: str | None) -> tuple[Self, pl.Series | None]:
        """As if the fit had named `column`, and the labels that it would have read."""
        own, labels = as_given(self.rows.select(self.rows.columns[: -self.k]), self.info.data["id"]), None
        if column is not None:
            column = require_column(own, column, role)
            labels = labels_of(own[column], role)
        named = {role: column}
        return self.with_info(columns=self.info.columns | named, data=self.info.data | named), labels
