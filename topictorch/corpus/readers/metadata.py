"""Joining a table of metadata to documents."""

import unicodedata
from collections import Counter
from pathlib import PurePosixPath

import polars as pl

from topictorch.corpus.notes import Remarks, counted, excerpt
from topictorch.corpus.readers.columns import UNREAD, as_strings, find_column, unique_names
from topictorch.corpus.readers.request import Request
from topictorch.corpus.readers.row_keys import find_link, is_counter, key_of, keys, require_no_other_order
from topictorch.errors import InputError

Metadata = tuple[str, pl.DataFrame] | None  # with its file's name


def joined_to_rows(
    table: pl.DataFrame, metadata: Metadata, request: Request, n_lines: int | None = None
) -> pl.DataFrame:
    """Join on the columns that hold the same keys, or row by row where there is no key to go by.

    `n_lines` counts the documents of a file of lines or of counts, which has no place for a key.
    """
    if metadata is None:
        return table
    name, extra = metadata
    id_name = request.options.id
    texts = [
        each for each in request.text_columns(table.columns) or [] if not find_column(extra.columns, each)
    ]
    labels = table.drop(UNREAD, *texts, strict=False)
    link = find_link(labels, extra, id_name, name)
    if link is None:
        _require_same_order(labels, metadata, id_name, n_lines, table.height)
        request.remarks.note(
            f"Metadata comes from {name}, whose rows were taken to be in the documents' order."
        )
        return _beside(table, extra)
    request.remarks.note(f"Metadata comes from {name}, joined on its column {' and '.join(link.theirs)}.")
    if link.rows.has_nulls():
        example = as_strings(table[link.own[0]]).filter(link.rows.is_null())[0]
        request.remarks.warn(
            f"{name} has no row for {counted(link.rows.null_count(), 'document')}, such as the {link.own[0]} "
            f"{excerpt(example or '')}; their metadata is blank."
        )
    # The key stays if an option names it, or if it is to be the id.
    options = request.options
    wanted = [id_name or "id", options.date, options.group, options.cluster, *(options.pool or [])]
    kept = {
        find_column(extra.columns, each) for each in wanted if each and not find_column(table.columns, each)
    }
    return _beside(table, extra.drop(set(link.theirs) - kept).select(pl.all().gather(link.rows)))


def _require_same_order(
    labels: pl.DataFrame,
    metadata: tuple[str, pl.DataFrame],
    id_name: str | None,
    n_lines: int | None,
    height: int,
) -> None:
    """Refuse to go by position if anything says that the rows may be in another order."""
    name, extra = metadata
    own, theirs = key_of(labels, id_name), key_of(extra, id_name)
    if own and (theirs or n_lines is None):
        raise InputError(
            f"No column of {name} holds the documents' {own}, such as {excerpt(keys(labels[own])[0] or '')}; "
            f"add the column {own} to it."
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
    numbers = keys(extra[theirs]).cast(pl.Int64, strict=False) if theirs else None
    if numbers is not None and is_counter(numbers.sort()) and not is_counter(numbers):
        raise InputError(
            f"The column {theirs} of {name} looks like the documents' numbers, out of order; "
            "sort it by them, or remove the column if the rows are in the documents' order."
        )
    for column in labels:
        if (other := find_column(extra.columns, column.name)) and not keys(column).equals(keys(extra[other])):
            raise InputError(
                f"The column {other} of {name} differs from the documents', "
                "so its rows may be in another order; give both tables a column named id."
            )
    require_no_other_order(labels, extra, name)


def joined_by_name(documents: pl.DataFrame, metadata: Metadata, remarks: Remarks) -> pl.DataFrame:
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
    remarks.note(f"Metadata comes from {name}, joined on its column {key}.")
    if lonely := [file for i, file in enumerate(files) if i not in row_of]:
        remarks.warn(
            f"{name} has no row for {counted(len(lonely), 'file')}, such as {lonely[0]}; "
            "their metadata is blank."
        )
    if unused := [row for row, file in enumerate(found[key]) if file is None]:
        example = excerpt(as_strings(extra[key])[unused[0]] or "")
        remarks.warn(
            f"There is no file for {counted(len(unused), 'row')} of {name}, such as {example}; "
            "these were left out."
        )
    extra = extra.select(
        pl.all().gather(pl.Series([row_of.get(i) for i in range(len(files))], dtype=pl.UInt32))
    )
    own_id = find_column(extra.columns, "id")
    if own_id is None:
        return _beside(documents.rename({"file": "id"}), extra)
    return _beside(documents, extra.with_columns(as_strings(extra[own_id]).fill_null(documents["file"])))


def _evidence(values: pl.Series, matches: list[int | None], files: list[str]) -> tuple[int, bool, int]:
    """How surely a column names the files. The row numbers that R and pandas add also match 1.txt, 2.txt."""
    pairs = [(value, file) for value, file in zip(values, matches, strict=True) if file is not None]
    in_full = {file for value, file in pairs if _forms(value)[1] == _forms(files[file])[1]}
    n_files = len({file for _, file in pairs})
    names_most = n_files == len(pairs) > min(len(values), len(files)) / 2
    return len(in_full), names_most and not is_counter(values), n_files


def _forms(name: str) -> list[str]:
    """A file's path, its name, and each without its extension."""
    path = PurePosixPath(unicodedata.normalize("NFC", name).strip().casefold().replace("\\", "/"))
    return [str(path), path.name, str(path.parent / path.stem), path.stem]


def _beside(table: pl.DataFrame, extra: pl.DataFrame) -> pl.DataFrame:
    names = unique_names([*table.columns, *extra.columns])
    return pl.DataFrame([column.alias(name) for column, name in zip([*table, *extra], names, strict=True)])
