"""Input rows before any text processing: what every reader hands over."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from topictorch.corpus.missing import without_placeholders
from topictorch.corpus.notes import Remarks, counted
from topictorch.corpus.options import DataOptions
from topictorch.corpus.readers.columns import (
    UNREAD,
    as_strings,
    find_columns,
    longest_column,
    no_column,
    require_column,
    unique_names,
)
from topictorch.corpus.readers.dates import parse_dates
from topictorch.corpus.roles import first_alike, labels_of
from topictorch.corpus.room import require_room
from topictorch.corpus.texts import Texts, kept
from topictorch.errors import InputError

_RESERVED = re.compile(r"id|status|topic_\d+", re.IGNORECASE)


@dataclass(frozen=True)
class Counted:
    counts: sparse.csr_matrix
    vocabulary: list[str]


Content = Texts | list[list[str]] | Counted


@dataclass(frozen=True)
class Source:
    content: Content  # raw texts, lists of tokens or counts
    rows: pl.DataFrame
    dates: pl.Series | None
    groups: pl.Series | None
    clusters: pl.Series | None
    pools: np.ndarray | None  # per row: the first row of its pool
    columns: dict[str, Any]  # the columns that took a role, as options
    remarks: Remarks = field(default_factory=Remarks)
    unread: pl.Series | None = None  # per row: why its file could not be read
    index: Any = None  # of the pandas frame or column that the rows came from


def text_names(options: DataOptions, usual: Mapping[str, Any]) -> list[list[str]]:
    """The sets of columns that may hold the text, in order of preference."""
    return [options.text] if options.text else [usual.get("text", ["text"]), ["text"]]


def source_of(
    table: pl.DataFrame,
    content: Content | None,
    options: DataOptions,
    remarks: Remarks,
    usual: Mapping[str, Any] | None = None,
) -> Source:
    """Give the columns of `table` their roles. Its text is the content, unless that is passed.

    `usual` names columns that take a role if they are there and `options` names no other.
    """
    usual, unread = usual or {}, table.get_column(UNREAD, default=None)
    table = table.drop(UNREAD, strict=False)
    used: dict[str, Any] = {}
    consumed = []
    if content is None and table.width:
        choices = text_names(options, usual)
        used["text"] = find_columns(table.columns, choices)
        if used["text"] is None:
            raise no_column(
                table.columns, choices[0], "text", longest_column(table), options.path or "The table"
            )
        content = _joined(table, used["text"])
        # A title is worth keeping beside the scores; the body is not.
        consumed.append(longest_column(table.select(*dict.fromkeys(used["text"]))) or used["text"][0])
    n_rows = (
        content.counts.shape[0] if isinstance(content, Counted) else len(() if content is None else content)
    )
    if content is None or not n_rows:
        raise InputError(f"{options.path or 'The data'} has no documents; check that it has rows of text.")
    if table.width and table.height != n_rows:
        raise InputError(f"There are {n_rows:,} documents, but {table.height:,} ids or rows of metadata.")
    if isinstance(content, pl.Series):
        content = kept(without_placeholders(content))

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
        remarks.note(
            f"An earlier row's id recurs in {counted(len(repeated), 'row')}, such as {repeated[0]!r}; "
            "all are kept."
        )

    others = [name for name in table.columns if name not in (*consumed, used["id"])]
    clashing = [name for name in others if _RESERVED.fullmatch(name)]
    free = [name for name in others if name not in clashing]
    renamed = dict(
        zip(clashing, unique_names([*free, *(f"{n}_input" for n in clashing)])[len(free) :], strict=True)
    )
    for old, new in renamed.items():
        remarks.note(f"Your column {old} is kept as {new}, since the output uses that name.")
    pooled = [labels_of(table[require_column(table, name, "pool")], "pool") for name in options.pool or ()]
    return Source(
        content=content,
        rows=pl.DataFrame([ids, *(table[name].alias(renamed.get(name, name)) for name in others)]),
        dates=_dates(table[used["date"]], options, remarks) if used["date"] else None,
        groups=_labels(table, used["group"], "group"),
        clusters=_labels(table, used["cluster"], "cluster"),
        pools=first_alike(*pooled) if pooled else None,
        columns={key: value for key, value in used.items() if value is not None},
        remarks=remarks,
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
        require_room(parts.estimated_size(), f"Joining the columns {' and '.join(names)}")
        parts = pl.DataFrame([without_placeholders(part) for part in parts])
        parts = parts.select(pl.concat_str(pl.all(), separator="\n", ignore_nulls=True))
    return parts.to_series().alias("text")


def _dates(column: pl.Series, options: DataOptions, remarks: Remarks) -> pl.Series | None:
    try:
        return parse_dates(column, options.date_order, remarks, options.date_origin)
    except InputError as error:
        if options.date is not None:
            raise
        remarks.warn(f"There will be no trends over time. {error}")  # nobody asked for this column
        return None


def _labels(table: pl.DataFrame, name: str | None, role: str) -> pl.Series | None:
    return None if name is None else labels_of(table[require_column(table, name, role)], role)


def as_given(rows: pl.DataFrame, id_column: str | None) -> pl.DataFrame:
    """A Source's `rows`, whose columns also answer to the names that they had in the input."""
    stems = {name: name.removesuffix("_input") for name in rows.columns}
    names = {name: stem for name, stem in stems.items() if stem != name and _RESERVED.fullmatch(stem)}
    names |= {"id": id_column} if id_column else {}
    return rows.with_columns(pl.col(name).alias(given) for name, given in names.items())
