"""A path to its rows: one file, or the files of a folder, zip or glob."""

import glob
import os
import posixpath
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches
from itertools import islice
from pathlib import Path, PurePath

import polars as pl

from topictorch.corpus.notes import counted
from topictorch.corpus.readers import archives, count_files, documents, formats, streams, surveys
from topictorch.corpus.readers.columns import UNREAD, as_strings, find_column, no_column, unique_names
from topictorch.corpus.readers.metadata import joined_by_name, joined_to_rows
from topictorch.corpus.readers.request import Reading, Request
from topictorch.corpus.readers.streams import File, UnreadableError
from topictorch.corpus.room import require_room
from topictorch.errors import InputError

# Hidden files, and what macOS, Windows, Office and Spark leave behind.
_LITTER = re.compile(r"(^|/)(\.[^./]|__MACOSX/|~\$|Thumbs\.db$|desktop\.ini$|_SUCCESS$)")
_ABOUT = re.compile(r"(readme|licen[cs]e|codebook)(\.\w+)?$", re.IGNORECASE)
_MEDIA = re.compile(r"\.(png|jpe?g|gif|webp|svg|tiff?|mp[34]|css|js|py|r|do)")

Faults = dict[File, UnreadableError]


def read_path(given: str, request: Request) -> Reading:
    faults: Faults = {}
    try:
        files = [member for file in _files(given, request) for member in _members(file, faults, request)]
        streams.check_count(given, len(files))
        return _read_files(given, files, faults, request)
    except OSError as error:
        raise _unopened(error.filename or given, error) from None


def read_frame(table: pl.DataFrame, request: Request) -> Reading:
    """A table in memory gets what a file's would."""
    given = request.options.metadata
    metadata = _read_metadata(streams.existing(given, "metadata"), request) if given else None
    return joined_to_rows(surveys.with_headers_blank(table), metadata, request), None


def _unopened(name: str, error: OSError) -> UnreadableError:
    return UnreadableError(f"{name} cannot be read: {error.strerror or error}.", "cannot be opened")


@contextmanager
def _noting_faults(file: File, faults: Faults) -> Iterator[None]:
    """A document that cannot be read does not stop the others. A table does, and so does a full disk."""
    try:
        yield
    except (UnreadableError, PermissionError, FileNotFoundError) as error:
        if formats.holds_many(file):
            raise
        faults[file] = _unopened(file.name, error) if isinstance(error, OSError) else error


def _in_order(files: list[File]) -> list[File]:
    """As people number them: 2 before 10."""

    def key(file: File) -> tuple[list[str], str]:
        return [
            part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", file.name.lower())
        ], file.name

    return sorted((file for file in files if not _LITTER.search(file.name)), key=key)


def input_files(path: str) -> list[Path]:
    """The files on disk that a file, folder or glob stands for, in reading order; none if nothing matches."""
    try:
        return [file.path for file in _listed(path, None) if file.path.is_file()]
    except OSError as error:
        raise _unopened(error.filename or path, error) from None


def _listed(given: str, encoding: str | None) -> list[File]:
    path = Path(given).expanduser()
    if path.is_file():
        return [File(path, given, encoding)]
    if path.is_dir():
        root, paths = path, _walked(path)
    else:
        root = Path(*path.parts[: next((i for i, part in enumerate(path.parts) if glob.has_magic(part)), 0)])
        paths = (Path(name) for name in glob.iglob(str(path), recursive=True))  # noqa: PTH207
    # A broken link stays in, to be reported as a file that cannot be read.
    listed = list(
        islice((each for each in paths if each.is_file() or not each.exists()), streams.MAX_FILES + 1)
    )
    streams.check_count(given, len(listed))
    return _in_order([File(each, _printable(each.relative_to(root).as_posix()), encoding) for each in listed])


def _files(given: str, request: Request) -> list[File]:
    files = _listed(given, request.options.encoding)
    if not files:
        raise InputError(_nothing_at(given, Path(given).expanduser()))
    size = sum(file.path.stat().st_size for file in files if file.path.exists())
    streams.check_size(given, size, size)
    return files


def _walked(root: Path) -> Iterator[Path]:
    """The files below `root`. A linked folder is read once, and one that is closed to us is an error."""

    def fail(error: OSError) -> None:
        raise error

    seen = set()
    for folder, inner, names in os.walk(root, onerror=fail, followlinks=True):
        real = Path(folder).resolve()
        inner[:] = [] if real in seen else sorted(name for name in inner if not name.startswith("."))
        if real not in seen:
            yield from (Path(folder, name) for name in names)
        seen.add(real)


def _printable(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")


def _nothing_at(given: str, path: Path) -> str:
    if path.is_dir():
        return f"The folder {given} has no files; check data.path."
    if re.match(r"\w+://", given):
        return f"{given} is an address, not a file; download it, and give the file as data.path."
    names = [file.name for file in islice(path.parent.iterdir(), 10_000)] if path.parent.is_dir() else []
    near = get_close_matches(path.name, names, n=1)
    hint = f"did you mean {path.with_name(near[0])}?" if near else "check data.path."
    return (
        f"No file matches {given}; {hint}" if glob.has_magic(given) else f"There is no file {given}; {hint}"
    )


def _unpacked(file: File, faults: Faults, request: Request) -> File:
    with _noting_faults(file, faults):
        return streams.unpacked(file, request.scratch)
    return file


def _members(file: File, faults: Faults, request: Request) -> list[File]:
    """The files in a zip, or else the file itself. They are stored by number, never by their own paths."""
    is_zip = False
    with _noting_faults(file, faults):
        file = streams.unpacked(file, request.scratch)
        is_zip = formats.format_by_magic(file) == "zip"
    if not is_zip:
        return [file]
    folder, members = Path(tempfile.mkdtemp(dir=request.scratch.folder)), []
    with streams.opened_zip(file) as archive:
        request.scratch.admit(file)
        request.scratch.make_room(file.name, sum(info.file_size for info in archive.infolist()))
        for number, info in enumerate(archive.infolist()):
            if not info.is_dir():
                members.append(
                    replace(
                        file, path=folder / str(number), name=info.filename.replace("\\", "/").lstrip("/")
                    )
                )
                with archive.open(info) as packed, members[-1].path.open("wb") as plain:
                    shutil.copyfileobj(packed, plain)
    members = _in_order(members)
    if not members:
        raise InputError(f"{file.name} has no files; check data.path.")
    # A zipped folder reads as the folder does; zips in a folder are told apart by their names.
    shared = len(posixpath.commonpath([posixpath.dirname(member.name) for member in members]))
    prefix = "" if file.name == request.options.path else f"{file.name}/"
    return [
        _unpacked(replace(each, name=prefix + each.name[shared:].lstrip("/")), faults, request)
        for each in members
    ]


def _kinds(files: list[File], faults: Faults, request: Request) -> dict[File, str]:
    """The format of each file that is meant to be read. One that cannot be is "unread", and has a fault."""
    named = [Path(name).expanduser().resolve() for name in request.options.files_named]
    is_alone, is_mixed = len(files) == 1, len({file.suffix for file in files}) > 1
    kinds, strays = {}, []
    for file in files:
        if not is_alone and (_ABOUT.match(file.bare_name) or (named and file.path.resolve() in named)):
            request.remarks.note(f"{file.name} was not read as a document.")
            continue
        if _MEDIA.fullmatch(file.suffix):
            strays.append(file)
            continue
        kind = "unread"
        with _noting_faults(file, faults):
            kind = "unread" if file in faults else formats.format_of(file, request, is_mixed)
            if kind in formats.DOCUMENTS:
                file = documents.as_plain_text(file, kind, request)
                kind = formats.format_of(file, request)
        if kind not in formats.FORMATS and file not in faults:
            faults[file] = archives.refusal(file, "a zip inside a zip" if kind == "zip" else kind)
        kinds[file] = "unread" if file in faults else kind
    if strays and not kinds:
        raise archives.refusal(strays[0], "a file of another kind")
    _report_skipped(strays, request)
    return kinds


def _report_skipped(files: list[File], request: Request) -> None:
    if files:
        names = ", ".join(file.name for file in files[:3])
        request.remarks.warn(f"Skipped {counted(len(files), 'file')} of another kind, such as {names}.")


def _read_files(given: str, files: list[File], faults: Faults, request: Request) -> Reading:
    options, is_alone = request.options, len(files) == 1
    kinds = _kinds(files, faults, request)
    if not kinds:
        raise InputError(f"{given} has no documents; check data.path.")
    unread = [file for file, kind in kinds.items() if kind == "unread"]
    if len(unread) == len(kinds):
        raise faults[unread[0]]
    require_room(
        sum(formats.memory_needed(file, kind) for file, kind in kinds.items() if kind != "unread"),
        f"Reading {given}",
    )
    metadata = (
        _read_metadata(streams.existing(options.metadata, "metadata"), request) if options.metadata else None
    )

    if counts := [file for file, kind in kinds.items() if kind in count_files.FORMATS]:
        if len(counts) > 1:
            raise InputError(
                f"{given} has several count files, such as {counts[0].name} and {counts[1].name}; name one."
            )
        beside = (
            [File(path, path.name) for path in Path(given).expanduser().parent.iterdir()]
            if is_alone
            else files
        )
        table, content = count_files.read_counts(counts[0], kinds[counts[0]], beside, request)
        return joined_to_rows(table, metadata, request, content.counts.shape[0] if content else 0), content

    tables = [file for file, kind in kinds.items() if kind not in ("text", "unread")]
    singles = [file for file, kind in kinds.items() if kind in ("text", "unread")]
    plain = [file for file in singles if kinds[file] == "text" and not file.is_converted]
    if len(kinds) == len(plain) == 1 and not options.format:
        kinds[plain[0]] = "lines"
        tables, singles, plain = plain, [], []
    # Word and PDF files join an archive's articles. Beside a table they only describe it.
    are_exports = all(kinds[file] in archives.READERS for file in tables)
    if tables and not plain and (are_exports or len(singles) <= len(tables)):
        table = _batches(kinds, are_exports, faults, request)
        return joined_to_rows(
            table, metadata, request, table.height if "lines" in kinds.values() else None
        ), None
    if len(tables) == 1 and metadata is None and kinds[tables[0]] not in archives.READERS:
        metadata = _read_metadata(tables.pop(), request)
    if tables:
        raise InputError(
            f"{given} mixes documents ({singles[0].name}) with tables or exports ({tables[0].name}); "
            f"choose with a pattern such as data.path='folder/*{singles[0].suffix}', "
            "and give metadata as data.metadata."
        )
    return joined_by_name(_documents(singles, faults, request), metadata, request.remarks), None


def _batches(kinds: dict[File, str], are_exports: bool, faults: Faults, request: Request) -> pl.DataFrame:
    singles = [file for file, kind in kinds.items() if kind not in formats.TABLE_READERS]
    tables = [file for file, kind in kinds.items() if kind in formats.TABLE_READERS]
    table = _stacked({file.name: formats.read_table(file, kinds[file], request) for file in tables}, request)
    if singles and are_exports:
        return pl.concat([table, _documents(singles, faults, request)], how="diagonal")
    _report_skipped(singles, request)
    return table


def _statuses(files: list[File], faults: Faults, request: Request) -> pl.Series:
    if unread := [file for file in files if file in faults]:
        request.remarks.warn(
            f"{counted(len(unread), 'file')} could not be read, and the column status says why. "
            f"{faults[unread[0]]}"
        )
    return pl.Series(
        [f"unreadable: {faults[file].reason}" if file in faults else None for file in files], dtype=pl.String
    )


def _read_metadata(file: File, request: Request) -> tuple[str, pl.DataFrame]:
    plain = replace(request, text_names=(), options=replace(request.options, format=None))
    file = streams.unpacked(file, request.scratch)
    kind = formats.format_of(file, plain)
    if kind not in formats.FORMATS:
        raise InputError(f"{file.name} is not a table that can be read; save the metadata as CSV or xlsx.")
    return file.name, formats.read_table(file, kind if kind in formats.TABLE_READERS else "csv", plain)


def _documents(files: list[File], faults: Faults, request: Request) -> pl.DataFrame:
    """A row for each file, with the name of its subfolder, which is often a group."""

    def text(file: File) -> str | None:
        with _noting_faults(file, faults):
            return None if file in faults else file.text()
        return None

    batches = [
        pl.Series([text(file) for file in files[at : at + 1000]], dtype=pl.String)
        for at in range(0, len(files), 1000)
    ]
    columns = {
        "file": [file.name for file in files],
        "folder": [str(PurePath(file.name).parent) for file in files],
    }
    table = pl.DataFrame({**columns, request.main_text_name: pl.concat(batches, rechunk=False)})
    table = table.with_columns(_statuses(files, faults, request).alias(UNREAD))
    return table.drop("folder") if table["folder"].n_unique() == 1 else table


def _stacked(tables: dict[str, pl.DataFrame], request: Request) -> pl.DataFrame:
    """Batches one below another, with columns matched by name and a column that names each row's file."""
    if len(tables) == 1:
        return next(iter(tables.values()))
    names: list[str] = []
    aligned = {}
    for file, table in tables.items():
        if table.width and not request.text_columns(table.columns):
            raise no_column(table.columns, request.text_names[0], "text", where=file)
        known = {name: find_column(names, name) or name for name in table.columns}
        taken = Counter(known.values())
        aligned[file] = table.rename({name: new for name, new in known.items() if taken[new] == 1})
        names += [name for name in aligned[file].columns if name not in names]
    mixed = [
        name for name in names if len({table[name].dtype for table in aligned.values() if name in table}) > 1
    ]
    origin = unique_names([*names, "file"])[-1]
    parts = [
        table.with_columns(
            *(as_strings(table[name]) for name in mixed if name in table), pl.lit(file).alias(origin)
        )
        for file, table in aligned.items()
        if table.width
    ]
    request.remarks.note(f"Joined {len(parts):,} files; the column {origin} names each row's.")
    return pl.concat(parts, how="diagonal", rechunk=False).select(*names, origin)
