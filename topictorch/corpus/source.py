"""Input rows before any text processing: from a path, a table or lists, with their columns given roles."""

import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from topictorch.corpus.columns import (
    UNREAD,
    as_strings,
    find_columns,
    longest_column,
    no_column,
    require_column,
    unique_names,
    without_placeholders,
)
from topictorch.corpus.inputs import CountMatrix, column_of, listed, pandas_index, require_memory, table_of
from topictorch.corpus.notes import Log, counted
from topictorch.corpus.options import DataOptions
from topictorch.corpus.readers.dates import parse_dates
from topictorch.corpus.readers.files import Request, Scratch
from topictorch.corpus.readers.folders import read_frame, read_path
from topictorch.corpus.readers.metadata import in_order_of
from topictorch.corpus.roles import first_alike, labels_of
from topictorch.corpus.text.storage import Texts, select_texts, spill_if_large
from topictorch.errors import InputError

_RESERVED = re.compile(r"id|status|topic_\d+", re.IGNORECASE)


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


def read_source(given: Any, options: DataOptions, log: Log, usual: Mapping[str, Any]) -> Source:
    """From `options.path`, or without one from the table `given`.

    `usual` names columns that take a role if they are there and `options` names no other.
    """
    with tempfile.TemporaryDirectory(prefix="topictorch-") as folder:
        request = Request(options, log, Scratch(Path(folder)), _text_names(options, usual))
        if options.path:
            table, content = read_path(options.path, request)
        else:
            table, content = read_frame(table_of(given), request), None
    source = replace(_assign_roles(table, content, options, log, usual), index=pandas_index(given))
    if options.sample is None or options.sample >= (n := source.rows.height):
        return source
    rows = np.sort(np.random.default_rng(options.sample_seed).permutation(n)[: options.sample])
    columns = {name: getattr(source, name) for name in ("dates", "groups", "clusters", "unread")}
    taken = {name: None if each is None else each.gather(rows) for name, each in columns.items()}
    log.note(f"These are a random {len(rows):,} of {n:,} rows.")
    return replace(
        source,
        content=select_content(source.content, rows),
        rows=source.rows[rows],
        pools=None if source.pools is None else source.pools[rows],
        index=None if source.index is None else source.index[rows],
        input_rows=n,
        **taken,
    )


def select_content(content: Content, rows: np.ndarray) -> Content:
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
    return replace(_assign_roles(table, content, options, Log(), {}), index=index)


def _text_names(options: DataOptions, usual: Mapping[str, Any]) -> list[list[str]]:
    """The sets of columns that may hold the text, in order of preference."""
    return [options.text] if options.text else [usual.get("text", ["text"]), ["text"]]


def _assign_roles(
    table: pl.DataFrame, content: Content | None, options: DataOptions, log: Log, usual: Mapping[str, Any]
) -> Source:
    """Give the columns of `table` their roles. Its text is the content, unless that is passed."""
    unread = table.get_column(UNREAD, default=None)
    table = table.drop(UNREAD, strict=False)
    used: dict[str, Any] = {}
    consumed = []
    if content is None and table.width:
        choices = _text_names(options, usual)
        used["text"] = find_columns(table.columns, choices)
        if used["text"] is None:
            where = options.path or "The table"
            raise no_column(table.columns, choices[0], "text", longest_column(table), where)
        content = _joined(table, used["text"])
        # A title is worth keeping beside the scores; the body is not.
        consumed.append(longest_column(table.select(*dict.fromkeys(used["text"]))) or used["text"][0])
    if content is None or not (n_rows := len(content)):
        raise InputError(f"{options.path or 'The data'} has no documents; check that it has rows of text.")
    if table.width and table.height != n_rows:
        raise InputError(f"There are {n_rows:,} documents, but {table.height:,} ids or rows of metadata.")
    if isinstance(content, pl.Series):
        content = spill_if_large(without_placeholders(content))

    for role in ("id", "date", "group", "cluster"):
        if (name := getattr(options, role)) is not None:
            used[role] = require_column(table, name, role)
        else:
            names = filter(None, [usual.get(role), role if role in ("id", "date") else None])
            found = find_columns(table.columns, [[name] for name in names])
            used[role] = found and found[0]
    ids = as_strings(table[used["id"]]) if used["id"] else pl.Series(np.arange(1, n_rows + 1)).cast(pl.String)
    ids = ids.fill_null("").alias("id")
    repeated = ids.filter(~ids.is_first_distinct() & (ids != ""))
    if len(repeated):
        log.note(
            f"An earlier row's id recurs in {counted(len(repeated), 'row')}, such as {repeated[0]!r}; "
            "all are kept."
        )

    others = [name for name in table.columns if name not in (*consumed, used["id"])]
    clashing = [name for name in others if _RESERVED.fullmatch(name)]
    free = [name for name in others if name not in clashing]
    new_names = unique_names([*free, *(f"{name}_input" for name in clashing)])[len(free) :]
    renamed = dict(zip(clashing, new_names, strict=True))
    for old, new in renamed.items():
        log.note(f"Your column {old} is kept as {new}, since the output uses that name.")
    pooled = [labels_of(table[require_column(table, name, "pool")], "pool") for name in options.pool or ()]
    return Source(
        content=content,
        rows=pl.DataFrame([ids, *(table[name].alias(renamed.get(name, name)) for name in others)]),
        dates=_dates(table[used["date"]], options, log) if used["date"] else None,
        groups=labels_of(table[used["group"]], "group") if used["group"] is not None else None,
        clusters=labels_of(table[used["cluster"]], "cluster") if used["cluster"] is not None else None,
        pools=first_alike(*pooled) if pooled else None,
        columns={key: value for key, value in used.items() if value is not None},
        log=log,
        unread=unread,
    )


def _joined(table: pl.DataFrame, names: list[str]) -> pl.Series | list[list[str]]:
    if len(names) == 1 and table[names[0]].dtype == pl.List(pl.String):
        lists = table[names[0]]
        items = lists.head(200).explode(empty_as_null=False, keep_nulls=False)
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
        require_memory(parts.estimated_size(), f"Joining the columns {' and '.join(names)}")
        parts = pl.DataFrame([without_placeholders(part) for part in parts])
        parts = parts.select(pl.concat_str(pl.all(), separator="\n", ignore_nulls=True))
    return parts.to_series().alias("text")


def _dates(column: pl.Series, options: DataOptions, log: Log) -> pl.Series | None:
    try:
        return parse_dates(column, options.date_order, log, options.date_origin)
    except InputError as error:
        if options.date is not None:
            raise
        log.warn(f"There will be no trends over time. {error}")  # nobody asked for this column
        return None


def as_given(rows: pl.DataFrame, id_column: str | None) -> pl.DataFrame:
    """A Source's `rows`, whose columns also answer to the names that they had in the input."""
    stems = {name: name.removesuffix("_input") for name in rows.columns}
    names = {name: stem for name, stem in stems.items() if stem != name and _RESERVED.fullmatch(stem)}
    names |= {"id": id_column} if id_column else {}
    return rows.with_columns(pl.col(name).alias(given) for name, given in names.items())
