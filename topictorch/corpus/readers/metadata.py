"""Joining a table of metadata to documents: by key, by file name or by position, and never when in doubt."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

import polars as pl

from topictorch import memory
from topictorch.corpus.columns import UNREAD, as_strings, find_column, folded, unique_names
from topictorch.corpus.inputs import require_memory
from topictorch.corpus.notes import Log, counted, excerpt
from topictorch.corpus.readers.batches import Batches, cell_bytes, compacted
from topictorch.corpus.readers.files import Request
from topictorch.errors import InputError

Metadata = tuple[str, pl.DataFrame]  # with its file's name
LESS_METADATA = "put the columns that you need into the documents' own table, and leave out data.metadata"
_JOIN_COPIES = 3  # the search for a key holds each column again, and its hashes

_KEY_NAME = re.compile(r"(?i:(^|[\W_]|doc|case|resp|response|respondent|uu)(id|key)$|^id[\W_])|[a-z]I[dD]$")
_ROW_NUMBERS = re.compile(r"column_1|Unnamed: 0|X|\.\.\.1|index")

Pair = tuple[str, str]  # a column of the documents, and one of the metadata


@dataclass(frozen=True)
class Link:
    own: list[str]
    theirs: list[str]
    rows: pl.Series  # for each document, its row of the metadata or null


def join_batches(batches: Batches, metadata: Metadata | None, request: Request, are_lines: bool) -> Batches:
    """Which columns are the key is a matter of all rows, so these are held, without their texts."""
    if metadata is None:
        return batches
    name, extra = metadata
    labels, size, free = [], 0.0, memory.available()
    for batch in batches:
        texts = _own_texts(batch, extra, request)
        labels.append(compacted(batch.with_columns(pl.lit(None).alias(each) for each in texts)))
        size += labels[-1].estimated_size() + cell_bytes(batch)
        require_memory(_JOIN_COPIES * size, f"Joining {name}", free=free, remedy=LESS_METADATA)
    table = batches.joined(labels)
    joined = join_metadata(table, metadata, request, table.height if are_lines else None)
    names, added = joined.columns, joined[:, table.width :]

    def read() -> Iterator[pl.DataFrame]:
        start = 0
        for batch in map(batches.conformed, batches):
            columns = [*batch, *added[start : start + batch.height]]
            yield pl.DataFrame([column.alias(each) for column, each in zip(columns, names, strict=True)])
            start += batch.height

    return Batches(read)


def _own_texts(table: pl.DataFrame, extra: pl.DataFrame, request: Request) -> list[str]:
    """The columns of text that cannot be a key."""
    return [
        each for each in request.text_columns(table.columns) or [] if not find_column(extra.columns, each)
    ]


def join_metadata(
    table: pl.DataFrame, metadata: Metadata | None, request: Request, n_lines: int | None = None
) -> pl.DataFrame:
    """Join on the columns that hold the same keys, or row by row where there is no key to go by.

    `n_lines` counts the documents of a file of lines or of counts, which has no place for a key.
    """
    if metadata is None:
        return table
    name, extra = metadata
    id_name = request.options.id
    labels = table.drop(UNREAD, *_own_texts(table, extra, request), strict=False)
    link = _find_link(labels, extra, id_name, name)
    if link is None:
        _require_same_order(labels, metadata, id_name, n_lines, table.height)
        request.log.note(f"Metadata comes from {name}, whose rows were taken to be in the documents' order.")
        return _hstack(table, extra)
    request.log.note(f"Metadata comes from {name}, joined on its column {' and '.join(link.theirs)}.")
    if link.rows.has_nulls():
        example = as_strings(table[link.own[0]]).filter(link.rows.is_null())[0]
        request.log.warn(
            f"{name} has no row for {counted(link.rows.null_count(), 'document')}, such as the {link.own[0]} "
            f"{excerpt(example or '')}; their metadata is blank."
        )
    # The key stays if an option names it, or if it is to be the id.
    options = request.options
    wanted = [id_name or "id", options.date, options.group, options.cluster, *(options.pool or [])]
    lacking = [each for each in wanted if each and not find_column(table.columns, each)]
    redundant = set(link.theirs) - {find_column(extra.columns, each) for each in lacking}
    return _hstack(table, extra.drop(redundant).select(pl.all().gather(link.rows)))


def _require_same_order(
    labels: pl.DataFrame, metadata: Metadata, id_name: str | None, n_lines: int | None, height: int
) -> None:
    """Refuse to go by position if anything says that the rows may be in another order."""
    name, extra = metadata
    own, theirs = _key_column(labels, id_name), _key_column(extra, id_name)
    if own and (theirs or n_lines is None):
        example = excerpt(_keys(labels[own])[0] or "")
        raise InputError(
            f"No column of {name} holds the documents' {own}, such as {example}; add the column {own} to it."
        )
    if theirs and n_lines is None:
        raise InputError(
            f"No column of the documents holds the {theirs} of {name}; add it to them, "
            f"or remove it from {name} if its rows are in the documents' order."
        )
    if extra.height != (n_rows := n_lines or height):
        raise InputError(
            f"{name} has {extra.height:,} rows for {n_rows:,} documents; it needs one each, in order."
        )
    numbers = _keys(extra[theirs]).cast(pl.Int64, strict=False) if theirs else None
    if numbers is not None and _is_counter(numbers.sort()) and not _is_counter(numbers):
        raise InputError(
            f"The column {theirs} of {name} looks like the documents' numbers, out of order; "
            "sort it by them, or remove the column if the rows are in the documents' order."
        )
    for column in labels:
        other = find_column(extra.columns, column.name)
        if other and not _keys(column).equals(_keys(extra[other])):
            raise InputError(
                f"The column {other} of {name} differs from the documents', "
                "so its rows may be in another order; give both tables a column named id."
            )
    _require_no_other_order(labels, extra, name)


def join_by_file_name(documents: pl.DataFrame, metadata: Metadata | None, log: Log) -> pl.DataFrame:
    """Join on the column that names most files. A file's name is its id, unless the table gives one."""
    if metadata is None:
        return documents.rename({"file": "id"})
    name, extra = metadata
    files = documents["file"].to_list()
    spellings = Counter(form for file in files for form in set(_forms(file)))
    file_of = {form: i for i, file in enumerate(files) for form in _forms(file) if spellings[form] == 1}

    def matches(column: pl.Series) -> list[int | None]:
        forms = (_forms(value or "") for value in as_strings(column).to_list())
        return [next((file_of[form] for form in each[:2] if form in file_of), None) for each in forms]

    found = {column.name: matches(column) for column in extra}
    evidence = {column.name: _evidence(as_strings(column), found[column.name], files) for column in extra}
    key = max(evidence, key=evidence.__getitem__)
    row_of = {file: row for row, file in enumerate(found[key]) if file is not None}
    if not row_of:
        raise InputError(
            f"No column of {name} holds file names such as {excerpt(files[0])}; add one, "
            "or choose the files to read with a pattern such as data.path='folder/*.txt'."
        )
    rivals = [other for other in found if evidence[other] == evidence[key] and found[other] != found[key]]
    if rivals:
        raise InputError(
            f"In {name}, both {key} and {rivals[0]} could name the files; "
            f"write the names in full, as {excerpt(files[0])}."
        )
    repeated = [file for file, n in Counter(found[key]).items() if n > 1 and file is not None]
    if repeated:
        raise InputError(f"{name} has several rows for {files[repeated[0]]}; keep one for each file.")
    log.note(f"Metadata comes from {name}, joined on its column {key}.")
    if unlisted := [file for i, file in enumerate(files) if i not in row_of]:
        log.warn(
            f"{name} has no row for {counted(len(unlisted), 'file')}, such as {unlisted[0]}; "
            "their metadata is blank."
        )
    if unused := [row for row, file in enumerate(found[key]) if file is None]:
        example = excerpt(as_strings(extra[key])[unused[0]] or "")
        log.warn(
            f"There is no file for {counted(len(unused), 'row')} of {name}, such as {example}; "
            "these were left out."
        )
    rows = pl.Series([row_of.get(i) for i in range(len(files))], dtype=pl.UInt32)
    extra = extra.select(pl.all().gather(rows))
    own_id = find_column(extra.columns, "id")
    if own_id is None:
        return _hstack(documents.rename({"file": "id"}), extra)
    return _hstack(documents, extra.with_columns(as_strings(extra[own_id]).fill_null(documents["file"])))


def _evidence(values: pl.Series, matches: list[int | None], files: list[str]) -> tuple[int, bool, int]:
    """How surely a column names the files. The row numbers that R and pandas add also match 1.txt, 2.txt."""
    pairs = [(value, file) for value, file in zip(values, matches, strict=True) if file is not None]
    in_full = {file for value, file in pairs if _forms(value)[1] == _forms(files[file])[1]}
    n_files = len({file for _, file in pairs})
    names_most = n_files == len(pairs) > min(len(values), len(files)) / 2
    return len(in_full), names_most and not _is_counter(values), n_files


def _forms(name: str) -> list[str]:
    """A file's path, its name, and each without its extension."""
    path = PurePosixPath(unicodedata.normalize("NFC", name).strip().casefold().replace("\\", "/"))
    return [str(path), path.name, str(path.parent / path.stem), path.stem]


def _hstack(table: pl.DataFrame, extra: pl.DataFrame) -> pl.DataFrame:
    names = unique_names([*table.columns, *extra.columns])
    return pl.DataFrame([column.alias(name) for column, name in zip([*table, *extra], names, strict=True)])


def _key_column(table: pl.DataFrame, id_name: str | None) -> str | None:
    """The column that is meant to name the rows, by the user's word or by its own name."""
    named = filter(_KEY_NAME.search, table.columns)
    distinct = (name for name in named if _are_distinct(_keys(table[name])))
    return find_column(table.columns, id_name or "id") or next(distinct, None)


def _keys(column: pl.Series) -> pl.Series:
    """Without what passing through another program adds: padding, a decimal zero, decomposed accents."""
    values = as_strings(column).str.strip_chars()
    if values.str.contains(r"[^\x00-\x7f]").any():
        values = values.str.normalize("NFC")
    return values.str.replace(r"^(\d+)\.0$", "$1").replace("", None)


def _find_link(table: pl.DataFrame, extra: pl.DataFrame, id_name: str | None, name: str) -> Link | None:
    """The surest pair of columns that hold the same keys. `name` is that of the metadata's file."""
    ours, theirs = _candidates(table), _candidates(extra)
    key_pair = _key_column(table, id_name), _key_column(extra, id_name)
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

    def certainty(pair: Pair) -> tuple[bool, ...]:
        is_sure = pair in namesakes or not _are_numbers(theirs[pair[1]])
        return pair == key_pair or _are_distinct(ours[pair[0]]), is_sure, pair == key_pair and not is_sure

    # speaker_id goes with speaker_id, though its numbers are among the documents' ids too.
    matched = {other for own, other in rows if (own, other) in namesakes and folded(other) != "id"}
    pairs = [pair for pair in rows if pair in namesakes or pair[1] not in matched]
    if chosen := [pair for pair in pairs if id_name and pair[0] == key_pair[0]]:
        pairs = [pair for pair in chosen if pair in namesakes] or chosen
    surest = max(map(certainty, pairs))
    rivals = [pair for pair in pairs if certainty(pair) == surest]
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


def _require_no_other_order(table: pl.DataFrame, extra: pl.DataFrame, name: str) -> None:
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
    key = _key_column(table, None)
    link = _find_link(ids.to_frame("id"), table.select(key), "id", "metadata") if key else None
    if link is None:
        names = [name for name, values in _candidates(table).items() if not _are_numbers(values)]
        _require_no_other_order(ids.to_frame("id"), table.select(names), "metadata")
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


def _is_counter(values: pl.Series) -> bool:
    numbers = values.cast(pl.Int64, strict=False)
    return any(numbers.equals(pl.int_range(at, len(values) + at, eager=True)) for at in (0, 1))


def _candidates(table: pl.DataFrame) -> dict[str, pl.Series]:
    """The row numbers that R and pandas add name nothing, and nor does a blank column."""
    columns = {column.name: _keys(column) for column in table}
    return {
        name: values
        for name, values in columns.items()
        if values.count() and not (_ROW_NUMBERS.fullmatch(name) and _is_counter(values))
    }


def _are_distinct(values: pl.Series) -> bool:
    return 0 < values.count() == values.drop_nulls().n_unique()


def _are_numbers(values: pl.Series) -> bool:
    return values.str.contains(r"^[\d.-]+$").all()
