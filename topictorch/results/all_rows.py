"""The rows of a run that was scored in parts. They stay on disk, and the run holds a sample of them."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from topictorch import console
from topictorch.analysis import prevalence
from topictorch.analysis.merging import Merging
from topictorch.corpus.columns import as_strings
from topictorch.corpus.roles import labels_of
from topictorch.corpus.source import as_given
from topictorch.errors import InputError
from topictorch.results import output_dir, privacy
from topictorch.results.run_info import RunInfo, Tally
from topictorch.storage.checksums import damaged_run, digest, verify
from topictorch.storage.files import atomic

if TYPE_CHECKING:
    from topictorch.engines.streams import Stream

FOLDER = output_dir.PARTS
COUNTS = "internal/counts-parts"  # named as the other counts are, and so gone with those from a private run
ORDINARY = 1_000_000  # rows, up to which the scores are also written as single files


def part_name(folder: str, number: int) -> str:
    return f"{folder}/part-{number:06}.parquet"


def write_part(rows: pl.DataFrame, file: Any) -> None:
    """In one piece, so that its bytes do not depend on polars' threads."""
    rows.rechunk().write_parquet(file, row_group_size=max(len(rows), 1), compression_level=1)


@dataclass(frozen=True, eq=False)
class AllRows:
    """A run's copies share its `tables`, so none is worked out twice."""

    tally: Tally
    folder: Path | None  # the run's, or its draft; None in a replication archive, which has no parts
    listed: Mapping[str, str] = field(default_factory=dict)  # the checksums of the folder's files
    # Each gives a part's `counted_rows`, or what scores them, when needed. A private run has neither.
    counts: Callable[[int], pl.DataFrame] | None = None
    stream: "Callable[[], Stream] | None" = None
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)  # of means, by `key`
    scratch: Path | None = None

    def files(self) -> Iterator[Path]:
        if self.folder is None:
            raise InputError(
                f"This copy of the run has only a sample of its {self.tally.rows:,} rows, in sample.parquet; "
                f"all are in the folder {FOLDER} of the run that it was made from."
            )
        for number in range(self.tally.parts):
            yield checked(self.folder, part_name(FOLDER, number), self.listed)

    def text_columns(self, sample: pl.DataFrame, info: RunInfo) -> list[str]:
        """Which of the `sample`'s columns a private run must drop. One odd value anywhere is enough."""
        own = (scan(file).select(pl.selectors.by_name(sample.columns)).collect() for file in self.files())
        return list(dict.fromkeys(name for rows in own for name in text_columns(rows, sample, info)))

    def write_without(self, columns: Collection[str], draft: Path) -> None:
        """Draft the parts that still have any of these columns again."""
        for number, file in enumerate(self.files() if columns and self.folder else ()):
            if set(columns) & set(scan(file).collect_schema()):
                with atomic(draft / part_name(FOLDER, number)) as new:
                    write_part(scan(file).drop(columns, strict=False).collect(), new)

    @staticmethod
    def key(by: str, column: str | None, info: RunInfo, sums: Sequence[Sequence[int]] = ()) -> str:
        """`by` is "period" or "group", and `column` the period's name or the group's column."""
        return digest("all rows", by, column, info.columns["cluster"], sums)[:32]

    def to_keep(
        self, groupings: Mapping[str, str], info: RunInfo, merging: Merging
    ) -> dict[str, pl.DataFrame]:
        """By their keys, the tables of the model's topics, and those with any sums if they can be had."""
        kinds = [[], merging.sums] if merging.sums else [[]]
        wanted = {by: [self.key(by, name, info, sums) for sums in kinds] for by, name in groupings.items()}
        lacking = {by: groupings[by] for by, keys in wanted.items() if set(keys) - set(self.tables)}
        if lacking and self.counts is not None:
            for by, table in zip(lacking, self._means(lacking, info, merging), strict=True):
                self.tables[wanted[by][-1]] = table
                self.tables.setdefault(wanted[by][0], table.filter(pl.col("topic") < merging.k))
        if any(keys[0] not in self.tables for keys in wanted.values()):
            raise InputError(
                "This run keeps no word counts of all its rows, as it is private, a replication archive or "
                "without its model. So it has only the means that it was made with; for another data.group, "
                "data.cluster or report.period, score the rows again with task=apply."
            )
        return {key: self.tables[key] for keys in wanted.values() for key in keys if key in self.tables}

    def _means(self, groupings: Mapping[str, str], info: RunInfo, merging: Merging) -> list[pl.DataFrame]:
        from topictorch.analysis.streamed_means import Levels, means_of

        assert self.counts and self.stream
        files, counts = list(self.files()), self.counts
        roles = {"group": groupings.get("group"), "cluster": info.columns["cluster"]}

        def role(name: str, number: int) -> tuple[pl.Series, pl.Series]:
            """A part's column as text, and which of its rows have scores."""
            column = str(roles[name])
            wanted = pl.selectors.by_name(*_names_of(column), require_all=False)
            rows = scan(files[number]).select(wanted).collect()
            return as_strings(as_given(rows, info.data["id"])[column]), rows["status"] == "ok"

        def keys(by: str, number: int, counted: pl.DataFrame) -> pl.Series:
            if by == "period":
                return prevalence.first_days(counted["date"], groupings[by])
            values, is_scored = role("group", number)
            return values.filter(is_scored)

        found = {by: _Found() for by in groupings}
        for number in range(self.tally.parts):
            if "period" in found and len(counted := counts(number)):
                found["period"].add(keys("period", number, counted))
            if "group" in found:
                found["group"].add(*role("group", number))
        levels = {by: each.levels(by, roles["group"]) for by, each in found.items()}
        for by, (names, _, _) in levels.items():
            prevalence.check_size(by, len(names), merging.k)

        def parts() -> Iterator[pl.DataFrame]:
            for number in range(self.tally.parts):
                if (counted := counts(number)).is_empty():
                    continue
                columns = [
                    keys(by, number, counted).replace_strict(*numbers, default=None).alias(f"level_{at}")
                    for at, (by, (_, _, numbers)) in enumerate(levels.items())
                ]
                if roles["cluster"]:
                    values, is_scored = role("cluster", number)
                    columns.append(_cluster_numbers(values).filter(is_scored))
                yield counted.drop("date").hstack(columns)

        sizes = self.tally.scored, self.tally.entries
        with console.counter() as progress:
            given = [Levels(names, n) for names, n, _ in levels.values()]
            return means_of(self.stream(), parts(), given, *sizes, merging.sums, self.scratch, progress)


class _Found:
    """The distinct values of a column, in order of appearance, with their rows and their scored rows."""

    def __init__(self) -> None:
        self._tables: list[pl.DataFrame] = []

    def add(self, values: pl.Series, is_scored: pl.Series | bool = True) -> None:
        new = values.to_frame("value").with_columns(
            rows=pl.lit(1, pl.Int64), n=pl.lit(is_scored).cast(pl.Int64)
        )
        self._tables = [
            pl.concat([*self._tables, new]).drop_nulls().group_by("value", maintain_order=True).sum()
        ]

    def levels(
        self, by: str, column: str | None
    ) -> tuple[pl.Series, np.ndarray, tuple[pl.Series, pl.Series]]:
        """Their names in order, their scored rows, and the values with the number of each one's level."""
        (found,) = self._tables
        name = (
            labels_of(found["value"].alias(str(column)), by, found["rows"])
            if by == "group"
            else found["value"]
        )
        found = found.with_columns(name=name).drop_nulls().filter(pl.col("n") > 0)
        names = prevalence.in_natural_order(found["name"].unique()).alias(by)
        numbers = found["name"].replace_strict(names, pl.int_range(len(names), dtype=pl.Int32, eager=True))
        return names, np.bincount(numbers, found["n"]).astype(np.int64), (found["value"], numbers)


def shown_table(table: pl.DataFrame, merging: Merging) -> pl.DataFrame:
    """From one of the model's topics and then the sums, that of the topics that are shown."""
    sources = [merging.k + merging.sums.index(each) if each[1:] else each[0] for each in merging.members]
    position = pl.col("topic").replace_strict(sources, range(len(sources)), default=None)
    kept = table.with_columns(position, level=pl.nth(0).rle_id()).drop_nulls("topic")
    return kept.sort("level", "topic").drop("level")


def text_columns(rows: pl.DataFrame, sample: pl.DataFrame, info: RunInfo) -> list[str]:
    """Of a part's own columns. Values that the `sample` has are judged there, since a part may have few."""
    texts = (column for column in rows if column.dtype == sample.schema.get(column.name) == pl.String)
    new = (each.set(each.is_in(sample[each.name].implode()).fill_null(False), None) for each in texts)
    copies = pl.int_range(len(rows), eager=True)
    return privacy.text_columns(rows.with_columns(new), copies, info.modelled, info.columns.values())


def checked(folder: Path, name: str, listed: Mapping[str, str]) -> Path:
    try:
        if not (folder / name).is_file():
            raise FileNotFoundError(name)
        return verify(folder / name, listed.get(name))
    except (OSError, ValueError):
        raise damaged_run(folder / name) from None


def read_counts(folder: Path, listed: Mapping[str, str], number: int) -> pl.DataFrame:
    return scan(checked(folder, part_name(COUNTS, number), listed)).collect()


def scan(file: Path) -> pl.LazyFrame:
    return pl.scan_parquet(file, glob=False, hive_partitioning=False)


def _names_of(column: str) -> list[str]:
    """Those that a column of the input may have among the rows; and the status."""
    return list(dict.fromkeys(["id", "status", column, f"{column}_input"]))


def _cluster_numbers(values: pl.Series) -> pl.Series:
    """The same in every part. Only all values together tell whether case matters, so here it does not."""
    labels = labels_of(values, "cluster").str.to_uppercase().str.to_lowercase()
    return pl.select(cluster=pl.when(labels.is_not_null()).then(labels.hash())).to_series()
