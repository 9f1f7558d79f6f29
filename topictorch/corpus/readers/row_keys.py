"""Finding the columns by which a table of metadata names the rows of another table."""

import re
from dataclasses import dataclass

import polars as pl

from topictorch.corpus.readers.columns import as_strings, find_column
from topictorch.corpus.remarks import excerpt
from topictorch.errors import InputError

_KEY_NAME = re.compile(r"(?i:(^|[\W_]|doc|case|resp|response|respondent|uu)(id|key)$|^id[\W_])|[a-z]I[dD]$")
_ROW_NUMBERS = re.compile(r"column_1|Unnamed: 0|X|\.\.\.1|index")


@dataclass(frozen=True)
class Link:
    own: list[str]
    theirs: list[str]
    rows: pl.Series  # for each document, its row of the metadata or null


def key_of(table: pl.DataFrame, id_name: str | None) -> str | None:
    """The column that is meant to name the rows, by the user's word or by its own name."""
    distinct = (name for name in table.columns if _KEY_NAME.search(name) and _are_distinct(keys(table[name])))
    return find_column(table.columns, id_name or "id") or next(distinct, None)


def keys(column: pl.Series) -> pl.Series:
    """Without what passing through another program adds: padding, a decimal zero, decomposed accents."""
    values = as_strings(column).str.strip_chars().str.normalize("NFC")
    return values.str.replace(r"^(\d+)\.0$", "$1").replace("", None)


def find_link(table: pl.DataFrame, extra: pl.DataFrame, id_name: str | None, name: str) -> Link | None:
    """The surest pair of columns that hold the same keys. `name` is that of the metadata's file."""
    ours, theirs = _candidates(table), _candidates(extra)
    own_key, their_key = key_of(table, id_name), key_of(extra, id_name)
    namesakes = {own: other for own in ours if (other := find_column(list(theirs), own))}
    ranked: list[tuple[tuple[bool, ...], Link]] = []
    for other, values in theirs.items():
        is_distinct = _are_distinct(values)
        if not is_distinct and other != their_key:
            continue
        is_numeric = values.str.contains(r"^[\d.-]+$").all()
        for own, ids in ours.items():
            is_namesake, are_keys = namesakes.get(own) == other, (own, other) == (own_key, their_key)
            is_sure = is_namesake or not is_numeric  # numbers also agree by chance, as ranks and ages do
            found = ids.filter(ids.is_in(values.implode())).n_unique()
            if is_sure or are_keys:
                needed = 1 if is_namesake and are_keys else min(ids.n_unique(), values.n_unique()) / 2
            else:
                needed = len(ids)
            if found < needed:
                continue
            if ids.equals(values):
                rows = pl.int_range(len(ids), eager=True)
            elif is_distinct:
                rows = _rows(ids, values)
            elif own == own_key:
                repeated = excerpt(values.filter(values.is_duplicated()).drop_nulls()[0])
                raise InputError(f"{name} has several rows for the id {repeated}; keep one for each.")
            else:
                continue
            is_chosen = bool(id_name) and own == own_key
            rank = (
                is_chosen,
                is_chosen and is_namesake,
                are_keys or _are_distinct(ids),
                is_sure,
                are_keys and not is_sure,
            )
            ranked.append((rank, Link([own], [other], rows)))
    if ranked:
        surest = max(rank for rank, _ in ranked)
        return _only([link for rank, link in ranked if rank == surest], name)
    if len(namesakes) > 1:  # as country and year
        ids, values = (
            pl.select(pl.concat_str([columns[each] for each in names], separator="\0")).to_series()
            for columns, names in ((ours, namesakes), (theirs, namesakes.values()))
        )
        if _are_distinct(values) and (rows := _rows(ids, values)).count():
            return Link(list(namesakes), list(namesakes.values()), rows)
    return None


def is_counter(values: pl.Series) -> bool:
    numbers = values.cast(pl.Int64, strict=False)
    return any(
        (numbers == pl.int_range(at, len(values) + at, eager=True)).sum() == len(values) for at in (0, 1)
    )


def _candidates(table: pl.DataFrame) -> dict[str, pl.Series]:
    """The row numbers that R and pandas add name nothing, and nor does a blank column."""
    columns = {column.name: keys(column) for column in table}
    return {
        name: values
        for name, values in columns.items()
        if values.count() and not (_ROW_NUMBERS.fullmatch(name) and is_counter(values))
    }


def _are_distinct(values: pl.Series) -> bool:
    return 0 < values.count() == values.drop_nulls().n_unique()


def _rows(ids: pl.Series, values: pl.Series) -> pl.Series:
    at = values.is_not_null().arg_true()
    return ids.replace_strict(values.gather(at), at, default=None)


def _only(links: list[Link], name: str) -> Link:
    best = max(links, key=lambda link: link.rows.count())
    for rival in links:
        if (rival.rows != best.rows).any():
            raise InputError(
                f"{name} could be joined on its column {best.theirs[0]} or {rival.theirs[0]}, which pair the "
                "rows differently; give the right key one name in both tables, and set data.id to it."
            )
    return best
