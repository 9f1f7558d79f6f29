"""A path to its rows: one file, or the files of a folder, zip or glob."""

import glob
import os
import posixpath
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from itertools import islice
from pathlib import Path, PurePath

import polars as pl

from topictorch.corpus.readers import archives, count_files, formats, streams
from topictorch.corpus.readers.columns import as_strings, find_column, no_column, unique_names
from topictorch.corpus.readers.metadata import joined_by_name, joined_to_rows
from topictorch.corpus.readers.request import Reading, Request
from topictorch.corpus.readers.streams import File
from topictorch.corpus.remarks import counted
from topictorch.corpus.room import require_room
from topictorch.errors import InputError

# Hidden files, and what macOS, Windows, Office and Spark leave behind.
_LITTER = re.compile(r"(^|/)(\.[^./]|__MACOSX/|~\$|Thumbs\.db$|desktop\.ini$|_SUCCESS$)")
_ABOUT = re.compile(r"(readme|licen[cs]e|codebook)(\.\w+)?$", re.IGNORECASE)
_MEDIA = re.compile(r"\.(png|jpe?g|gif|webp|svg|tiff?|mp[34]|css|js|py|r|do)")


def read_path(given: str, request: Request) -> Reading:
    try:
        found = _files(given, request)
        files = [
            member for file in found for member in _members(streams.unpacked(file, request.scratch), request)
        ]
        streams.check_count(given, len(files))
        return _read_files(given, files, request)
    except OSError as error:
        raise InputError(f"{error.filename or given} cannot be read: {error.strerror or error}.") from None


def _in_order(files: list[File]) -> list[File]:
    """As people number them: 2 before 10."""

    def key(file: File) -> tuple[list[str], str]:
        return [
            part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", file.name.lower())
        ], file.name

    return sorted((file for file in files if not _LITTER.search(file.name)), key=key)


def _files(given: str, request: Request) -> list[File]:
    path, encoding = Path(given).expanduser(), request.options.encoding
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
    files = _in_order(
        [File(each, _printable(each.relative_to(root).as_posix()), encoding) for each in listed]
    )
    if not files:
        raise InputError(_nothing_at(given, path))
    size = sum(file.path.stat().st_size for file in files)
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


def _members(file: File, request: Request) -> list[File]:
    """The files in a zip, or else the file itself. They are stored by number, never by their own paths."""
    if formats.format_by_magic(file) != "zip":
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
        streams.unpacked(replace(each, name=prefix + each.name[shared:].lstrip("/")), request.scratch)
        for each in members
    ]


def _read_files(given: str, files: list[File], request: Request) -> Reading:
    options, is_alone = request.options, len(files) == 1
    named = [Path(name).expanduser().resolve() for name in options.files_named]
    kinds: dict[File, str] = {}
    is_mixed = len({file.suffix for file in files}) > 1
    for file in files:
        is_aside = _ABOUT.match(file.bare_name) or (named and file.path.resolve() in named)
        if is_aside and not is_alone:
            request.remarks.note(f"{file.name} was not read as a document.")
        else:
            is_media = _MEDIA.fullmatch(file.suffix)
            kinds[file] = "a file of another kind" if is_media else formats.format_of(file, request, is_mixed)
    if not kinds:
        raise InputError(f"{given} has no documents; check data.path.")
    require_room(sum(formats.memory_needed(file, kind) for file, kind in kinds.items()), f"Reading {given}")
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
        return joined_to_rows(table, content.counts.shape[0] if content else 0, metadata, request), content

    _skip_unreadable(kinds, request)
    texts = [file for file, kind in kinds.items() if kind == "text"]
    if len(kinds) == 1 and texts and not options.format:
        kinds[texts.pop()] = "lines"
    tables = [file for file in kinds if kinds[file] != "text"]
    if not texts:
        table = _stacked(
            {file.name: formats.TABLE_READERS[kinds[file]](file, request) for file in tables}, request
        )
        return joined_to_rows(table, table.height, metadata, request), None
    if len(tables) == 1 and metadata is None and kinds[tables[0]] not in archives.READERS:
        metadata = _read_metadata(tables.pop(), request)
    if tables:
        raise InputError(
            f"{given} mixes plain texts ({texts[0].name}) with tables or exports ({tables[0].name}); "
            "choose with a pattern such as data.path='folder/*.txt', and give metadata as data.metadata."
        )
    return joined_by_name(_documents(texts, request), metadata, request.remarks), None


def _skip_unreadable(kinds: dict[File, str], request: Request) -> None:
    """An export that cannot be read stops the run. A stray picture or PDF is only reported."""
    unreadable = [file for file, kind in kinds.items() if kind not in formats.FORMATS]
    for file in unreadable:
        if "export" in kinds[file] or 2 * len(unreadable) > len(kinds):
            raise archives.refusal(file, "a zip inside a zip" if kinds[file] == "zip" else kinds[file])
    if unreadable:
        names = ", ".join(file.name for file in unreadable[:3])
        request.remarks.warn(
            f"Skipped {counted(len(unreadable), 'file')} that cannot be read as text, such as {names}."
        )
    for file in unreadable:
        del kinds[file]


def _read_metadata(file: File, request: Request) -> tuple[str, pl.DataFrame]:
    plain = replace(request, text_names=(), options=replace(request.options, format=None))
    file = streams.unpacked(file, request.scratch)
    kind = formats.format_of(file, plain)
    if kind not in formats.FORMATS:
        raise archives.refusal(file, kind)
    return file.name, formats.TABLE_READERS.get(kind, formats.read_delimited)(file, plain)


def _documents(files: list[File], request: Request) -> pl.DataFrame:
    """A row for each file, with the name of its subfolder, which is often a group."""

    def text(file: File) -> str:
        return (
            "\n".join(archives.word_paragraphs(file)) if file.magic.startswith(b"PK\x03\x04") else file.text()
        )

    batches = [pl.Series([text(file) for file in files[at : at + 1000]]) for at in range(0, len(files), 1000)]
    columns = {
        "file": [file.name for file in files],
        "folder": [str(PurePath(file.name).parent) for file in files],
    }
    table = pl.DataFrame({**columns, request.main_text_name: pl.concat(batches, rechunk=False)})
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
