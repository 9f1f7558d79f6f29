"""Finding the columns by which a table of metadata names the rows of another table."""

import re
from dataclasses import dataclass

import polars as pl

from topictorch.corpus.notes import excerpt
from topictorch.corpus.readers.columns import as_strings, find_column, folded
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
    repeats = key_pair[1] in theirs and not _are_distinct(theirs[key_pair[1]])
    if repeats and (joint := _joint_link(ours, theirs, namesakes)):
        return joint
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
    unpaired = {own: ids for own, ids in ours.items() if own == best[0] or own not in dict(namesakes)}
    if not (id_name and best in namesakes) and (other := _other_referrer(unpaired, theirs[best[1]], best[0])):
        raise InputError(
            f"The numbers in the column {best[1]} of {name} could be the documents' {best[0]} or their "
            f"{other}; give the right key one name in both tables, and set data.id to it if it names them."
        )
    return Link([best[0]], [best[1]], rows[best])


def _other_referrer(ours: dict[str, pl.Series], values: pl.Series, own: str) -> str | None:
    """A column that may point to these numbers in place of `own`, as a post's user_id does to users' ids."""
    if not _are_numbers(values) or not _are_distinct(ours[own]) or ours[own].sort().equals(values.sort()):
        return None
    for name, ids in ours.items():
        is_telling = _KEY_NAME.search(name) or ids.n_unique() >= len(values) / 2
        if is_telling and not ids.equals(ours[own]) and ids.drop_nulls().is_in(values.implode()).all():
            return name
    return None


def require_no_other_order(table: pl.DataFrame, extra: pl.DataFrame, name: str) -> None:
    """Refuse to go row by row if a column of each holds much the same values, in another order."""
    ours, theirs = ({n: _loosely(v) for n, v in _candidates(each).items()} for each in (table, extra))
    sums = {other: values.hash().sum() for other, values in theirs.items()}
    varied = {other for other, values in theirs.items() if values.n_unique() > len(values) / 2}
    for own, ids in ours.items():
        total, distinct = ids.hash().sum(), ids.unique()
        alike = [
            other
            for other, values in theirs.items()
            if sums[other] == total
            or (other in varied and distinct.is_in(values.implode()).sum() > len(values) / 2)
        ]
        if alike and not any(ids.equals(theirs[other]) for other in alike):
            raise InputError(
                f"The column {alike[0]} of {name} looks like the documents' {own} in another order; "
                "give both tables a column named id, with the same values."
            )


def _loosely(values: pl.Series) -> pl.Series:
    """Without case, leading zeros or a file's ending, which may or may not tell keys apart."""
    return values.str.to_lowercase().str.replace(r"\.[a-z]{2,4}$", "").str.strip_chars_start("0")


def in_order_of(ids: pl.Series, table: pl.DataFrame) -> pl.DataFrame:
    """The rows of `table` for these ids, by its own key if that holds them; or else as they are."""
    key = key_of(table, None)
    link = find_link(ids.to_frame("id"), table.select(key), "id", "metadata") if key else None
    if link is None:
        names = [name for name, values in _candidates(table).items() if not _are_numbers(values)]
        require_no_other_order(ids.to_frame("id"), table.select(names), "metadata")
        return table
    if link.rows.has_nulls():
        lacking = excerpt(ids.filter(link.rows.is_null())[0] or "")
        raise InputError(
            f"The column {key} of metadata lacks the id {lacking}; add its row, "
            "or remove the column if the rows are in the documents' order."
        )
    return table[link.rows]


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
