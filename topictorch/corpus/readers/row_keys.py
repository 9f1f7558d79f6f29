"""Finding the columns by which a table of metadata names the rows of another table."""

import re
from dataclasses import dataclass

import polars as pl

from topictorch.corpus.readers.columns import as_strings, find_column, folded
from topictorch.corpus.remarks import excerpt
from topictorch.errors import InputError

_KEY_NAME = re.compile(r"(?i:(^|[\W_]|doc|case|resp|response|respondent|uu)(id|key)$|^id[\W_])|[a-z]I[dD]$")
_ROW_NUMBERS = re.compile(r"column_1|Unnamed: 0|X|\.\.\.1|index")

Pair = tuple[str, str]  # a column of the documents, and one of the metadata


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
    values = as_strings(column).str.strip_chars()
    if values.str.contains(r"[^\x00-\x7f]").any():
        values = values.str.normalize("NFC")
    return values.str.replace(r"^(\d+)\.0$", "$1").replace("", None)


def find_link(table: pl.DataFrame, extra: pl.DataFrame, id_name: str | None, name: str) -> Link | None:
    """The surest pair of columns that hold the same keys. `name` is that of the metadata's file."""
    ours, theirs = _candidates(table), _candidates(extra)
    key_pair = key_of(table, id_name), key_of(extra, id_name)
    namesakes = [(own, other) for own in ours if (other := find_column(list(theirs), own))]
    rows = {
        (own, other): found
        for other, values in theirs.items()
        if other == key_pair[1] or _are_distinct(values)
        for own, ids in ours.items()
        if _agree(ids, values, (own, other) in namesakes, (own, other) == key_pair)
        and (found := _rows(ids, values, name if own == key_pair[0] else None)) is not None
    }
    if not rows:
        return _joint_link(ours, theirs, namesakes)

    def sureness(pair: Pair) -> tuple[bool, ...]:
        is_sure = pair in namesakes or not _are_numbers(theirs[pair[1]])
        return pair == key_pair or _are_distinct(ours[pair[0]]), is_sure, pair == key_pair and not is_sure

    # speaker_id goes with speaker_id, though its numbers are among the documents' ids too.
    taken = {other for own, other in rows if (own, other) in namesakes and folded(other) != "id"}
    pairs = [pair for pair in rows if pair in namesakes or pair[1] not in taken]
    if chosen := [pair for pair in pairs if id_name and pair[0] == key_pair[0]]:
        pairs = [pair for pair in chosen if pair in namesakes] or chosen
    surest = max(map(sureness, pairs))
    rivals = [pair for pair in pairs if sureness(pair) == surest]
    best = max(rivals, key=lambda pair: rows[pair].count())
    for rival in pairs:
        if (rival in rivals or rival in namesakes) and (rows[rival] != rows[best]).any():
            raise InputError(
                f"{name} could be joined on its column {best[1]} or {rival[1]}, which pair the rows "
                "differently; give the right key one name in both tables, and set data.id to it."
            )
    return Link([best[0]], [best[1]], rows[best])


def in_order_of(ids: pl.Series, table: pl.DataFrame) -> pl.DataFrame:
    """The rows of `table` for these ids, if its own key holds them all; or else as they are."""
    key = key_of(table, None)
    link = find_link(ids.to_frame("id"), table.select(key), "id", "metadata") if key else None
    return table if link is None or link.rows.has_nulls() else table[link.rows]


def _agree(ids: pl.Series, values: pl.Series, are_namesakes: bool, are_keys: bool) -> bool:
    """Numbers also agree by chance, as ranks and ages do, so without a telling name all must be found."""
    found = ids.filter(ids.is_in(values.implode())).n_unique()
    if not found or (are_namesakes and are_keys):
        return found > 0
    if are_namesakes or are_keys or not _are_numbers(values):
        return found >= min(ids.n_unique(), values.n_unique()) / 2
    return found == len(ids)


def _rows(ids: pl.Series, values: pl.Series, refused_as: str | None = None) -> pl.Series | None:
    """Where each id is among the values. If these repeat: None, or an error about the file `refused_as`."""
    if ids.equals(values):
        return pl.int_range(len(ids), eager=True)
    if _are_distinct(values):
        at = values.is_not_null().arg_true()
        return ids.replace_strict(values.gather(at), at, default=None)
    if refused_as:
        repeated = excerpt(values.filter(values.is_duplicated()).drop_nulls()[0])
        raise InputError(f"{refused_as} has several rows for the id {repeated}; keep one for each.")
    return None


def _joint_link(
    ours: dict[str, pl.Series], theirs: dict[str, pl.Series], namesakes: list[Pair]
) -> Link | None:
    """On all the columns that both have, as country and year."""
    if len(namesakes) < 2:
        return None
    own, other = map(list, zip(*namesakes, strict=True))
    ids, values = (
        pl.select(pl.concat_str([columns[name] for name in names], separator="\0")).to_series()
        for columns, names in ((ours, own), (theirs, other))
    )
    rows = _rows(ids, values) if _are_distinct(values) else None
    return Link(own, other, rows) if rows is not None and rows.count() else None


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


def _are_numbers(values: pl.Series) -> bool:
    return values.str.contains(r"^[\d.-]+$").all()
