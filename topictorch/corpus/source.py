"""Input rows before any text processing: from a path, a table or lists, with their columns given roles."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from topictorch import memory
from topictorch.corpus.columns import (
    ROW,
    UNREAD,
    as_strings,
    find_columns,
    longest_column,
    no_column,
    require_column,
    unique_names,
    without_placeholders,
)
from topictorch.corpus.inputs import (
    CountMatrix,
    column_of,
    listed,
    pandas_index,
    require_memory,
    sample_advice,
    table_of,
)
from topictorch.corpus.notes import Log, counted
from topictorch.corpus.options import DataOptions
from topictorch.corpus.readers.files import Request, Scratch
from topictorch.corpus.readers.folders import Input, open_frame, open_path
from topictorch.corpus.readers.metadata import in_order_of
from topictorch.corpus.roles import first_alike, labels_of
from topictorch.corpus.sampling import Sample
from topictorch.corpus.stream import Stream
from topictorch.corpus.text.storage import Texts, select_texts, spill_if_large
from topictorch.errors import InputError

_RESERVED = re.compile(r"id|status|topic_\d+", re.IGNORECASE)
_HEADROOM = 1.25  # a refusal must come before the rows have taken all the memory
# Finding the encoding and the quoting can take a whole pass, too long to wait for a refusal.
_SLOW_BYTES = 4 * 2**30

Content = Texts | list[list[str]] | CountMatrix


@dataclass(frozen=True)
class Source:
    content: Content  # raw texts, lists of tokens or counts
    rows: pl.DataFrame
    dates: pl.Series | None
    groups: pl.Series | None
    clusters: pl.Series | None
    pools: np.ndarray | None  # per row: the first row of its pool
    columns: dict[str, Any]  # the columns that took a role, as options
    log: Log
    unread: pl.Series | None  # per row: why its file could not be read
    index: Any = None  # of the pandas frame or column that the rows came from
    input_rows: int | None = None  # if the rows are a sample: how many they were drawn from


class Reading:
    """An open input. Its columns get their roles from its first rows, whichever rows are asked for.

    `usual` names columns that take a role if they are there and `options` names no other.
    """

    def __init__(
        self, given: Input, options: DataOptions, log: Log, usual: Mapping[str, Any], index: Any = None
    ) -> None:
        self.given, self.options, self.log, self.usual, self.index = given, options, log, usual, index
        self.name = options.path or "The data"
        # A misspelt name should not wait for the end of an archive.
        check = self._roles_in if given.has_header else None
        self.stream = Stream(given.batches, options, log, self._names("date"), check)

    def whole(self) -> Source:
        """The rows that pass `data.where`, or a sample of them."""
        options, free = self.options, memory.available()
        held = Sample(options.sample, options.sample_seed)
        size = 0 if options.sample or options.where else self.given.size()
        if size > _SLOW_BYTES:
            require_memory(size, f"Reading {self.name}", free=free, remedy=sample_advice(100_000))
        for batch in self.stream:
            held.add(batch)
            if options.path and held.n_rows:
                needed = size if size > free else _HEADROOM * held.n_bytes
                rows = "" if size > free else f"{held.n_rows:,} rows of "
                require_memory(
                    needed, f"Reading {rows}{self.name}", held.n_rows * needed / held.n_bytes, free
                )
        table, n_passed = self.stream.joined(held.batches()), self.stream.n_passed
        if table.height == n_passed:
            return self.source(table)
        self.log.note(f"These are a random {table.height:,} of {n_passed:,} rows.")
        return replace(self.source(table), input_rows=n_passed)

    def source(self, table: pl.DataFrame, is_all: bool = True) -> Source:
        """Of some rows of the stream. What needs all rows at once is done only if `is_all`."""
        used, options, log = self._roles, self.options, self.log
        if table.is_empty():
            raise InputError(f"{self.name} has no documents; check that it has rows of text.")
        numbers, unread = table[ROW], table.get_column(UNREAD, default=None)
        table = table.drop(ROW, UNREAD, strict=False)
        chosen = None if len(numbers) == self.given.batches.height else numbers.to_numpy()
        if (content := self.given.content) is None:
            content = _joined(table, used["text"], self._head)
        elif chosen is not None:
            content = _selected(content, chosen)
        if isinstance(content, pl.Series):
            content = without_placeholders(content)
            content = spill_if_large(content) if is_all else content

        ids = as_strings(table[used["id"]] if "id" in used else numbers + 1).fill_null("").alias("id")
        if is_all and "id" in used and len(repeated := ids.filter(~ids.is_first_distinct() & (ids != ""))):
            log.note(
                f"An earlier row's id recurs in {counted(len(repeated), 'row')}, such as {repeated[0]!r}; "
                "all are kept."
            )
        rows = pl.DataFrame([ids, *(table[name].alias(new) for name, new in self._kept.items())])
        pooled = [
            labels_of(table[require_column(table, name, "pool")], "pool") for name in options.pool or ()
        ]

        def labels(role: str) -> pl.Series | None:
            if role not in used:
                return None
            return labels_of(table[used[role]], role) if is_all else as_strings(table[used[role]])

        dates = self._dates(table[used["date"]]) if "date" in used else None
        return Source(
            content=content,
            rows=rows,
            dates=None if is_all and dates is not None and not dates.count() else dates,
            groups=labels("group"),
            clusters=labels("cluster"),
            pools=first_alike(*pooled) if pooled else None,
            columns=used,
            log=log,
            unread=unread,
            index=self.index if self.index is None or chosen is None else self.index[chosen],
        )

    def _names(self, role: str) -> list[str]:
        """Those that the column may have, in order of preference."""
        if (name := getattr(self.options, role)) is not None:
            return [name]
        return list(filter(None, [self.usual.get(role), role if role in ("id", "date") else None]))

    @cached_property
    def _head(self) -> pl.DataFrame:
        return self.stream.head()

    @cached_property
    def _roles(self) -> dict[str, Any]:
        return self._roles_in(self._head)

    def _roles_in(self, head: pl.DataFrame) -> dict[str, Any]:
        """The columns that take a role. The text is the content, unless that was given."""
        used: dict[str, Any] = {}
        if self.given.content is None and head.width:
            choices = _text_names(self.options, self.usual)
            used["text"] = find_columns(head.columns, choices)
            if used["text"] is None:
                where = self.options.path or "The table"
                raise no_column(head.columns, choices[0], "text", longest_column(head), where)
        for role in ("id", "date", "group", "cluster") if head.height else ():
            if (name := getattr(self.options, role)) is not None:
                used[role] = require_column(head, name, role)
            elif found := find_columns(head.columns, [[name] for name in self._names(role)]):
                used[role] = found[0]
        return used

    @cached_property
    def _kept(self) -> dict[str, str]:
        """The columns that stand beside the scores, and their names there."""
        head, used, consumed = self._head, self._roles, None
        if "text" in used:  # a title is worth keeping; the body is not
            consumed = longest_column(head.select(*dict.fromkeys(used["text"]))) or used["text"][0]
        others = [name for name in head.columns if name not in (consumed, used.get("id"))]
        clashing = [name for name in others if _RESERVED.fullmatch(name)]
        free = [name for name in others if name not in clashing]
        new_names = unique_names([*free, *(f"{name}_input" for name in clashing)])[len(free) :]
        renamed = dict(zip(clashing, new_names, strict=True))
        for old, new in renamed.items():
            self.log.note(f"Your column {old} is kept as {new}, since the output uses that name.")
        return {name: renamed.get(name, name) for name in others}

    def _dates(self, column: pl.Series) -> pl.Series | None:
        try:
            return self.stream.dates(column)
        except InputError as error:
            if self.options.date is not None:
                raise
            self.log.warn(f"There will be no trends over time. {error}")  # nobody asked for this column
            return None


@contextmanager
def opened(given: Any, options: DataOptions, log: Log, usual: Mapping[str, Any]) -> Iterator[Reading]:
    """`options.path`, or without one the table `given`."""
    with Scratch.temporary() as scratch:
        request = Request(options, log, scratch, _text_names(options, usual))
        found = open_path(options.path, request) if options.path else open_frame(table_of(given), request)
        yield Reading(found, options, log, usual, pandas_index(given))


def _selected(content: Content, rows: np.ndarray) -> Content:
    if isinstance(content, CountMatrix):
        return replace(content, counts=content.counts[rows])
    return [content[row] for row in rows] if isinstance(content, list) else select_texts(content, rows)


def source_from_lists(given: Any, content: Content, ids: Any, metadata: Any, options: DataOptions) -> Source:
    """`content` is what was made of the user's texts, tokens or counts, `given`."""
    table = pl.DataFrame() if metadata is None else table_of(metadata)
    if ids is not None:
        names, labels = as_strings(column_of("id", listed(ids))), pandas_index(metadata)
        has_labels = labels is not None and labels.inferred_type == "string"
        if has_labels and not {"id", labels.name} & {*table.columns}:
            table = table.with_columns(column_of("id", labels))
        table = in_order_of(names, table)
        if table.width and table.height != len(names):
            raise InputError(f"There are {len(names):,} ids, but {table.height:,} rows of metadata.")
        table = pl.DataFrame([names, *(column for column in table if column.name != "id")])
    index = pandas_index(given, metadata, ids)
    if table.width and len(content) and table.height != len(content):
        raise InputError(
            f"There are {len(content):,} documents, but {table.height:,} ids or rows of metadata."
        )
    return Reading(Input.of(table.head(len(content)), content), options, Log(), {}, index).whole()


def _text_names(options: DataOptions, usual: Mapping[str, Any]) -> list[list[str]]:
    """The sets of columns that may hold the text, in order of preference."""
    return [options.text] if options.text else [usual.get("text", ["text"]), ["text"]]


def _joined(table: pl.DataFrame, names: list[str], head: pl.DataFrame) -> pl.Series | list[list[str]]:
    if len(names) == 1 and table[names[0]].dtype == pl.List(pl.String):
        lists = table[names[0]]
        items = head[names[0]].explode(empty_as_null=False, keep_nulls=False)
        if (items.str.count_matches(" ") > 2).sum() > len(items) / 2:  # paragraphs, not tokens
            return lists.list.join("\n").alias("text")
        return [[word for word in words or [] if word] for words in lists.to_list()]
    for name in names:
        if table[name].dtype not in (pl.String, pl.Categorical, pl.Enum) and table[name].count():
            raise InputError(
                f"The column {name} holds {table[name].dtype}, not text; set data.text to another."
            )
    parts = pl.DataFrame([table[name].cast(pl.String).alias(str(i)) for i, name in enumerate(names)])
    if len(names) > 1:
        require_memory(parts.estimated_size(), f"Joining the columns {' and '.join(names)}", table.height)
        parts = pl.DataFrame([without_placeholders(part) for part in parts])
        parts = parts.select(pl.concat_str(pl.all(), separator="\n", ignore_nulls=True))
    return parts.to_series().alias("text")


def as_given(rows: pl.DataFrame, id_column: str | None) -> pl.DataFrame:
    """A Source's `rows`, whose columns also answer to the names that they had in the input."""
    stems = {name: name.removesuffix("_input") for name in rows.columns}
    names = {name: stem for name, stem in stems.items() if stem != name and _RESERVED.fullmatch(stem)}
    names |= {"id": id_column} if id_column else {}
    return rows.with_columns(pl.col(name).alias(given) for name, given in names.items())
