"""A path to its rows: one file, or the files of a folder, zip or glob."""

import glob
import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from itertools import islice, starmap
from pathlib import Path, PurePath
from typing import Any

import polars as pl

from topictorch.corpus.columns import UNREAD, find_column, no_column
from topictorch.corpus.inputs import require_memory
from topictorch.corpus.notes import counted
from topictorch.corpus.readers import count_files, formats, headers, newspapers, word_pdf
from topictorch.corpus.readers.batches import ORIGIN, Batches, origin_name
from topictorch.corpus.readers.files import (
    BATCH_BYTES,
    File,
    Request,
    UnreadableError,
    check_count,
    decompress,
    existing_file,
    zip_members,
)
from topictorch.corpus.readers.metadata import (
    LESS_METADATA,
    Metadata,
    join_batches,
    join_by_file_name,
    join_metadata,
)
from topictorch.errors import InputError

# Hidden files, and what macOS, Windows, Office and Spark leave behind.
_IGNORED = re.compile(r"(^|/)(\.[^./]|__MACOSX/|~\$|Thumbs\.db$|desktop\.ini$|_SUCCESS$)")
_README = re.compile(r"(readme|licen[cs]e|codebook)(\.\w+)?$", re.IGNORECASE)
_MEDIA = re.compile(r"\.(png|jpe?g|gif|webp|svg|tiff?|mp[34]|css|js|py|r|do)")

FileErrors = dict[File, UnreadableError]


@dataclass(frozen=True)
class Input:
    batches: Batches
    content: Any = None  # texts, tokens or counts, unless they are a column of the batches
    size: Callable[[], float] = lambda: 0  # the further memory that all its rows would take
    has_header: bool = False  # so its first batch has every column that has a name

    @classmethod
    def of(cls, table: pl.DataFrame, content: Any = None) -> "Input":
        """A table in memory, which may have no columns if there is `content`."""
        table = table if table.width or content is None else pl.DataFrame(height=len(content))
        return cls(Batches(lambda: [table]), content)


def open_path(given: str, request: Request) -> Input:
    errors: FileErrors = {}
    with _opening(given):
        files = _list_files(given, request.options.encoding)
        if not files:
            raise InputError(_missing_path_message(given))
        files = [member for file in files for member in _members(file, errors, request)]
        check_count(given, len(files))
        return _open_files(given, files, errors, request)


def open_frame(table: pl.DataFrame, request: Request) -> Input:
    """A table in memory gets what a file's would."""
    return Input.of(join_metadata(headers.with_headers_blank(table), _named_metadata(request), request))


@contextmanager
def _opening(given: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _unopened(error.filename or given, error) from None


def _unopened(name: str, error: OSError) -> UnreadableError:
    return UnreadableError(f"{name} cannot be read: {error.strerror or error}.", "cannot be opened")


@contextmanager
def _collect_error(file: File, errors: FileErrors) -> Iterator[None]:
    """A document that cannot be read does not stop the others. A table does, and so does a full disk."""
    try:
        yield
    except (UnreadableError, PermissionError, FileNotFoundError) as error:
        if formats.holds_many(file):
            raise
        errors[file] = _unopened(file.name, error) if isinstance(error, OSError) else error


def _in_order(files: list[File]) -> list[File]:
    """As people number them: 2 before 10."""

    def key(file: File) -> tuple[list[str], str]:
        parts = re.split(r"(\d+)", file.name.lower())
        return [part.zfill(20) if part.isdigit() else part for part in parts], file.name

    return sorted((file for file in files if not _IGNORED.search(file.name)), key=key)


def input_files(path: str) -> list[Path]:
    """The files on disk that a file, folder or glob stands for, in reading order; none if nothing matches."""
    with _opening(path):
        return [file.path for file in _list_files(path) if file.path.is_file()]


def _list_files(given: str, encoding: str | None = None) -> list[File]:
    path = Path(given).expanduser()
    if path.is_file():
        return [File(path, given, encoding)]
    if path.is_dir():
        root, paths = path, _walk(path)
    else:
        root = Path(*path.parts[: next((i for i, part in enumerate(path.parts) if glob.has_magic(part)), 0)])
        paths = (Path(name) for name in glob.iglob(str(path), recursive=True))  # noqa: PTH207
    files = []
    for each in paths:
        if each.is_file() or not each.exists():  # a broken link stays in, to be reported as unreadable
            name = os.fsencode(each.relative_to(root).as_posix()).decode(errors="replace")
            files.append(File(each, name, encoding))
            check_count(given, len(files))
    return _in_order(files)


def _walk(root: Path) -> Iterator[Path]:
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


def _missing_path_message(given: str) -> str:
    path = Path(given).expanduser()
    if path.is_dir():
        return f"The folder {given} has no files; check data.path."
    if re.match(r"\w+://", given):
        return f"{given} is an address, not a file; download it, and give the file as data.path."
    names = [file.name for file in islice(path.parent.iterdir(), 10_000)] if path.parent.is_dir() else []
    near = get_close_matches(path.name, names, n=1)
    hint = f"did you mean {path.with_name(near[0])}?" if near else "check data.path."
    return f"{'No file matches' if glob.has_magic(given) else 'There is no file'} {given}; {hint}"


def _members(file: File, errors: FileErrors, request: Request) -> list[File]:
    """The files in a zip, or else the file itself."""
    is_zip = False
    with _collect_error(file, errors):
        file = decompress(file, request.scratch)
        is_zip = formats.format_by_magic(file) == "zip"
    if not is_zip:
        return [file]
    members = _in_order(zip_members(file, request.scratch))
    if not members:
        raise InputError(f"{file.name} has no files; check data.path.")
    # A zipped folder reads as the folder does; zips in a folder are told apart by their names.
    shared = len(posixpath.commonpath([posixpath.dirname(member.name) for member in members]))
    prefix = "" if file.name == request.options.path else f"{file.name}/"
    members = [replace(member, name=prefix + member.name[shared:].lstrip("/")) for member in members]
    for at, member in enumerate(members):
        with _collect_error(member, errors):
            members[at] = decompress(member, request.scratch)
    return members


def _kinds(files: list[File], errors: FileErrors, request: Request) -> dict[File, str]:
    """The format of each file that is meant to be read. One that cannot be is "unread", and has a fault."""
    named = [Path(name).expanduser().resolve() for name in request.options.files_named]
    is_alone, is_mixed = len(files) == 1, len({file.suffix for file in files}) > 1
    kinds, strays = {}, []
    for file in files:
        if not is_alone and (_README.match(file.bare_name) or (named and file.path.resolve() in named)):
            request.log.note(f"{file.name} was not read as a document.")
            continue
        if _MEDIA.fullmatch(file.suffix):
            strays.append(file)
            continue
        kind = "unread"
        with _collect_error(file, errors):
            kind = "unread" if file in errors else formats.format_of(file, request, is_mixed)
            if kind in formats.DOCUMENTS:
                file = word_pdf.as_plain_text(file, kind, request)
                kind = formats.format_of(file, request)
        if kind not in formats.FORMATS and file not in errors:
            errors[file] = newspapers.refusal(file, "a zip inside a zip" if kind == "zip" else kind)
        kinds[file] = "unread" if file in errors else kind
    if strays and not kinds:
        raise newspapers.refusal(strays[0], "a file of another kind")
    _report_skipped(strays, request)
    return kinds


def _report_skipped(files: list[File], request: Request) -> None:
    if files:
        names = ", ".join(file.name for file in files[:3])
        request.log.warn(f"Skipped {counted(len(files), 'file')} of another kind, such as {names}.")


def _open_files(given: str, files: list[File], errors: FileErrors, request: Request) -> Input:
    kinds = _kinds(files, errors, request)
    if not kinds:
        raise InputError(f"{given} has no documents; check data.path.")
    readable = {file: kind for file, kind in kinds.items() if kind != "unread"}
    if not readable:
        raise errors[next(iter(kinds))]
    metadata = _named_metadata(request)
    counts = [file for file, kind in kinds.items() if kind in count_files.FORMATS]
    if not counts:
        batches = _open_texts(given, kinds, metadata, errors, request)
        has_header = list(kinds.values()) in (["csv"], ["parquet"]) and metadata is None
        return Input(batches, None, lambda: sum(starmap(formats.memory_needed, readable.items())), has_header)
    if len(counts) > 1:
        raise InputError(
            f"{given} has several count files, such as {counts[0].name} and {counts[1].name}; name one."
        )
    if len(files) == 1:  # its word list may lie beside it
        files = [File(path, path.name) for path in Path(given).expanduser().parent.iterdir()]
    formats.require_room(counts[0])
    table, content = count_files.read_counts(counts[0], kinds[counts[0]], files, request)
    return Input.of(join_metadata(table, metadata, request, len(content)), content)


def _open_texts(
    given: str, kinds: dict[File, str], metadata: Metadata | None, errors: FileErrors, request: Request
) -> Batches:
    """Tables hold many documents, and any other file is one. Among such files, a lone table is metadata."""
    plain = [file for file, kind in kinds.items() if kind == "text" and not file.is_converted]
    if len(kinds) == len(plain) == 1 and not request.options.format:
        kinds, plain = {plain[0]: "lines"}, []
    tables = [file for file, kind in kinds.items() if kind in formats.TABLES]
    singles = [file for file, kind in kinds.items() if kind not in formats.TABLES]
    are_exports = all(kinds[file] in newspapers.READERS for file in tables)
    if tables and not plain and (are_exports or len(singles) <= len(tables)):
        # Word and PDF files join an archive's articles. Beside a table they only describe it.
        if not are_exports:
            _report_skipped(singles, request)

        def read() -> Iterator[pl.DataFrame]:
            with _opening(given):
                yield from _tables({file: kinds[file] for file in tables}, request)
            if singles and are_exports:
                for batch in _documents(singles, _named(singles, request), errors, request):
                    yield batch.rename({"file": ORIGIN})

        return join_batches(Batches(read), metadata, request, "lines" in kinds.values())
    if len(tables) == 1 and metadata is None and not are_exports:
        metadata = _read_metadata(tables.pop(), request)
    if tables:
        raise InputError(
            f"{given} mixes documents ({singles[0].name}) with tables or exports ({tables[0].name}); "
            f"choose with a pattern such as data.path='folder/*{singles[0].suffix}', "
            "and give metadata as data.metadata."
        )
    named = join_by_file_name(_named(singles, request), metadata, request.log)
    return Batches(partial(_documents, singles, named, errors, request))


def _named_metadata(request: Request) -> Metadata | None:
    given = request.options.metadata
    return _read_metadata(existing_file(given, "metadata"), request) if given else None


def _read_metadata(file: File, request: Request) -> Metadata:
    plain = replace(request, text_names=(), options=replace(request.options, format=None))
    file = decompress(file, request.scratch)
    kind = formats.format_of(file, plain)
    if kind not in formats.FORMATS:
        raise InputError(f"{file.name} is not a table that can be read; save the metadata as CSV or xlsx.")
    read = partial(formats.read_table, file, kind if kind in formats.TABLES else "csv", plain)
    require_memory(formats.memory_needed(file, kind), f"Reading {file.name}", remedy=LESS_METADATA)
    batches = Batches(read)
    return file.name, batches.joined(list(batches))


def _named(files: list[File], request: Request) -> pl.DataFrame:
    """A row for each file, as yet without its text, with its subfolder, which is often a group."""
    table = pl.DataFrame(
        {"file": [file.name for file in files], "folder": [str(PurePath(file.name).parent) for file in files]}
    )
    table = table.drop("folder") if table["folder"].n_unique() == 1 else table
    return table.with_columns(
        pl.lit(None, pl.String).alias(name) for name in (request.main_text_name, UNREAD)
    )


def _documents(
    files: list[File], named: pl.DataFrame, errors: FileErrors, request: Request
) -> Iterator[pl.DataFrame]:
    """The rows of `named`, with their files' texts."""

    def text(file: File) -> str | None:
        with _opening(file.name), _collect_error(file, errors):
            return None if file in errors else file.text()
        return None

    texts, size = [], 0
    for end, file in enumerate(files, 1):
        texts.append(text(file))
        if (size := size + len(texts[-1] or "")) > BATCH_BYTES or end == len(files):
            start = end - len(texts)
            statuses = [
                f"unreadable: {errors[each].reason}" if each in errors else None for each in files[start:end]
            ]
            columns = {request.main_text_name: texts, UNREAD: statuses}
            yield named[start:end].with_columns(pl.DataFrame(columns, dict.fromkeys(columns, pl.String)))
            texts, size = [], 0
    if unread := [file for file in files if file in errors]:
        request.log.warn(
            f"{counted(len(unread), 'file')} could not be read, and the column status says why. "
            f"{errors[unread[0]]}"
        )


def _tables(kinds: dict[File, str], request: Request) -> Iterator[pl.DataFrame]:
    """One below another, with columns matched by name and, if there are several, each row's file."""
    names: list[str] = []
    n_files = 0
    for file, kind in kinds.items():
        own: dict[str, None] = {}
        for batch in formats.read_table(file, kind, request):
            if len(kinds) == 1:
                yield batch
            elif batch.width:
                known = {name: find_column(names, name) or name for name in batch.columns}
                uses = Counter(known.values())
                batch = batch.rename({name: new for name, new in known.items() if uses[new] == 1})
                own |= dict.fromkeys(batch.columns)
                yield batch.with_columns(pl.lit(file.name).alias(ORIGIN))
        if own and not request.text_columns(list(own)):
            raise no_column(list(own), request.text_names[0], "text", where=file.name)
        names += [name for name in own if name not in names]
        n_files += bool(own)
    if n_files:
        request.log.note(f"Joined {n_files:,} files; the column {origin_name(names)} names each row's.")
