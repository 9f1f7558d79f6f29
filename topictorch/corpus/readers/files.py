"""What every reader is given: a file as bytes or text, unpacked within limits, and the options."""

import bz2
import codecs
import gc
import gzip
import io
import lzma
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path, PurePath
from typing import IO, Any

import polars as pl

from topictorch.corpus.columns import find_columns
from topictorch.corpus.notes import Log
from topictorch.corpus.options import DataOptions
from topictorch.errors import InputError, first_line

BATCH_BYTES = 8 * 2**20  # about how much a reader hands over at a time
MAX_FILES = 1_000_000
# Text packs to a fifth or so. Past the allowance, a far higher ratio is refused before it fills the disk.
MAX_RATIO, ALLOWANCE = 200, 256 * 2**20
UNPACKING_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, NotImplementedError)

_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, rb"BZh\d1AY&SY": bz2.open, b"\xfd7zXZ": lzma.open}
_HEAD_CHARACTERS = 100_000
_EVIDENCE_BYTES = 64 * 2**20  # the encoding is judged by the first part of this size that is not plain ASCII


class UnreadableError(InputError):
    """A fault of one file. Among other documents, it only gives that file's row its status."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(eq=False)
class Packing:
    """How a file comes out of a zip or a compressed file."""

    open: Callable[[], AbstractContextManager[IO[bytes]]]
    size: Callable[[], float]
    scratch: "Scratch"
    n_counted: int = 0  # of its bytes, against the limit: reading them again does not count


@dataclass(frozen=True)
class File:
    path: Path  # where its bytes are, perhaps packed, which may be a scratch folder
    name: str  # what the user calls it
    named_encoding: str | None = None
    is_converted: bool = False  # it is the text of a Word or PDF file
    packing: Packing | None = None

    @property
    def size(self) -> float:
        """In bytes, once unpacked. That of a large compressed file is an estimate."""
        return self.path.stat().st_size if self.packing is None else self.packing.size()

    @contextmanager
    def open_bytes(self) -> Iterator[IO[bytes]]:
        """What is packed is unpacked as it is read, and takes no room on disk."""
        if self.packing is None:
            with self.path.open("rb") as stream:
                yield stream
            return
        try:
            with self.packing.open() as packed:
                yield io.BufferedReader(_Counted(packed, self.name, self.packing))
        except UNPACKING_ERRORS as error:
            raise damaged_file(self, error) from None

    def blocks(self) -> Iterator[bytes]:
        with self.open_bytes() as stream:
            yield from iter(lambda: stream.read(1 << 22), b"")

    @contextmanager
    def on_disk(self) -> Iterator["File"]:
        """Unpacked, for a library that wants a path."""
        if self.packing is None:
            yield self
            return
        path = self.packing.scratch.store(self.blocks())
        try:
            yield replace(self, path=path, packing=None)
        finally:
            path.unlink()

    @property
    def suffix(self) -> str:
        return PurePath(self.bare_name).suffix.lower()

    @property
    def bare_name(self) -> str:
        return re.sub(r"\.(gz|bz2|xz)$", "", PurePath(self.name).name, flags=re.IGNORECASE)

    @cached_property
    def magic(self) -> bytes:
        with self.open_bytes() as stream:
            return stream.read(16)

    @cached_property
    def encoding(self) -> str:
        if self.named_encoding:
            try:
                b"".decode(name := codecs.lookup(self.named_encoding).name)
            except LookupError:
                raise InputError(
                    f"data.encoding={self.named_encoding} is not known; try utf-8 or cp1252."
                ) from None
            return "utf-8-sig" if name == "utf-8" else name
        import chardet

        with self.open_bytes() as stream:
            parts = iter(lambda: stream.read(_EVIDENCE_BYTES), b"")
            first = next(parts, b"")
            raw = next((part for part in chain([first], parts) if not part.isascii()), first)
        is_cut = len(raw) == _EVIDENCE_BYTES  # chardet is told so by being given less than it has
        size = len(raw) - 4 if is_cut else len(raw) + 1
        found = chardet.detect(raw, max_bytes=size, prefer_superset=len(first) == _EVIDENCE_BYTES)["encoding"]
        if found is None:
            raise UnreadableError(
                f"{self.name} is not a text file; save the data as CSV, xlsx or plain text.",
                "not a text file",
            )
        return found

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        """A text stream, with every kind of line end as a line feed."""
        try:
            encoding = self.encoding
            with self.open_bytes() as raw, io.TextIOWrapper(raw, encoding) as stream:
                yield stream
        except UnicodeError:
            raise UnreadableError(
                f"{self.name} is not all in {self.encoding}; save it as UTF-8, or set data.encoding.",
                f"not all in {self.encoding}",
            ) from None

    def text(self) -> str:
        with self.open() as stream:
            return stream.read()

    def lines(self) -> Iterator[pl.Series]:
        """In batches, without the white space around each."""
        with self.open() as stream:
            while batch := stream.readlines(BATCH_BYTES // 2):
                yield pl.Series(batch).str.strip_chars()

    def head(self) -> str:
        with self.open() as stream:
            return stream.read(_HEAD_CHARACTERS)


class _Counted(io.RawIOBase):
    """Holds what comes out of a packed file to the limit."""

    def __init__(self, stream: IO[bytes], name: str, packing: Packing) -> None:
        self.stream, self.name, self.packing, self.n_read = stream, name, packing, 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self.n_read

    def readinto(self, buffer: Any) -> int:
        block = self.stream.read(min(len(buffer), 1 << 22))
        buffer[: len(block)] = block
        self.n_read += len(block)
        if (new := self.n_read - self.packing.n_counted) > 0:
            self.packing.n_counted = self.n_read
            self.packing.scratch.grow(self.name, new)
        return len(block)


@dataclass
class Scratch:
    """Where files are unpacked. The limit holds for all together, and so for packed files inside a zip."""

    folder: Path
    cleanup: ExitStack = field(default_factory=ExitStack)
    _packed_bytes: int = 0
    _plain_bytes: int = 0
    _zip: zipfile.ZipFile | None = None

    @classmethod
    @contextmanager
    def temporary(cls) -> Iterator["Scratch"]:
        with tempfile.TemporaryDirectory(prefix="topictorch-") as folder, ExitStack() as cleanup:
            scratch = cls(Path(folder), cleanup)
            cleanup.callback(scratch._close_zip)
            yield scratch

    def reserve(self, source: File, size: int = 0) -> None:
        """Count `source`, and `size` bytes that will come out of it, against the limit."""
        if source.packing is None and not source.path.is_relative_to(self.folder):
            self._packed_bytes += source.path.stat().st_size
        self.grow(source.name, size)

    def grow(self, name: str, size: int) -> None:
        self._plain_bytes += size
        check_size(name, self._plain_bytes, self._packed_bytes)

    def write(self, source: File, blocks: Iterable[bytes]) -> Path:
        """Store what comes out of `source`, whose size is not known beforehand."""

        def counted(block: bytes) -> bytes:
            self.grow(source.name, len(block))
            return block

        self.reserve(source)
        return self.store(map(counted, blocks))

    def store(self, blocks: Iterable[bytes]) -> Path:
        with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as plain:
            plain.writelines(blocks)
        return Path(plain.name)

    def open_member(self, path: Path, member: zipfile.ZipInfo) -> IO[bytes]:
        """The latest zip stays open, since opening one reads its whole list of members."""
        if self._zip is None or self._zip.filename != str(path):
            self._close_zip()
            self._zip = zipfile.ZipFile(path)
        return self._zip.open(member)

    def _close_zip(self) -> None:
        if self._zip is not None:
            self._zip.close()
        self._zip = None


@dataclass(frozen=True)
class Request:
    options: DataOptions
    log: Log
    scratch: Scratch
    # A header row has all the names of one of these. If there are none, it is the first full row.
    text_names: Sequence[Sequence[str]]
    # The quoting of each CSV file that has been read to its end, and so needs no checks when read again.
    dialects: dict[File, dict[str, Any]] = field(default_factory=dict)

    def text_columns(self, columns: Sequence[str]) -> list[str] | None:
        return find_columns(columns, self.text_names)

    @property
    def main_text_name(self) -> str:
        return self.text_names[0][0] if self.text_names else "text"


def decompress(file: File, scratch: Scratch) -> File:
    """The file itself, or if it is compressed, its content."""
    opener = next((opener for magic, opener in _OPENERS.items() if re.match(magic, file.magic)), None)
    if opener is None:
        return file

    @contextmanager
    def unpacked() -> Iterator[IO[bytes]]:
        with file.open_bytes() as packed, opener(packed) as plain:
            yield plain

    def size() -> float:
        try:
            with file.open_bytes() as packed, opener(packed) as plain:
                n_bytes = len(plain.read(4 * BATCH_BYTES))
                return n_bytes * file.size / packed.tell() if plain.read(1) else n_bytes
        except UNPACKING_ERRORS:  # which reading it will report
            return file.size

    scratch.reserve(file)
    return replace(file, packing=Packing(unpacked, size, scratch))


@contextmanager
def opened_zip(file: File) -> Iterator[zipfile.ZipFile]:
    """A zip, or a workbook or Word file, once its stated sizes are known to be within the limits."""
    try:
        with zipfile.ZipFile(file.path) as archive:
            members = archive.infolist()
            check_size(file.name, sum(member.file_size for member in members), file.path.stat().st_size)
            check_count(file.name, len(members))
            if any(member.flag_bits & 1 for member in members):
                raise InputError(f"{file.name} is protected by a password; unpack it, and give the folder.")
            yield archive
    except UNPACKING_ERRORS as error:
        raise damaged_file(file, error) from None


def zip_members(file: File, scratch: Scratch) -> list[File]:
    """None is ever stored by its own path."""
    file = scratch.cleanup.enter_context(file.on_disk())
    with opened_zip(file) as archive:
        members = [info for info in archive.infolist() if not info.is_dir()]
    scratch.reserve(file, sum(info.file_size for info in members))

    def member(info: zipfile.ZipInfo) -> File:
        opener = partial(scratch.open_member, file.path, info)
        packing = Packing(opener, lambda: info.file_size, scratch, n_counted=info.file_size)
        return replace(file, name=info.filename.replace("\\", "/").lstrip("/"), packing=packing)

    return list(map(member, members))


@contextmanager
def collector_paused() -> Iterator[None]:
    """A batch's many small objects set off Python's search for cycles, which takes as long as parsing."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def check_size(name: str, size: int, packed_size: int) -> None:
    if size > max(ALLOWANCE, MAX_RATIO * packed_size):
        raise InputError(
            f"{name} unpacks to more than the limit of {MAX_RATIO} times its size; "
            "if that is right, unpack it yourself and give the result."
        )


def check_count(name: str, n_files: int) -> None:
    if n_files > MAX_FILES:
        raise InputError(
            f"{name} holds more than the limit of {MAX_FILES:,} files; put the texts in one table."
        )


def damaged_file(file: File, error: BaseException) -> UnreadableError:
    reason = first_line(error)[:150]
    return UnreadableError(
        f"{file.name} is damaged or cut short ({reason}); export or copy it again.", "damaged or cut short"
    )


def existing_file(given: str, option: str) -> File:
    path = Path(given).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {given}; check data.{option}.")
    return File(path, given)


def word_list(given: str | list[str] | None, option: str) -> list[str]:
    """The entries of a list, or of a file with one a line. A "#" and a space start a comment."""
    if not isinstance(given, str):
        return given or []
    if not Path(given).expanduser().exists() and not PurePath(given).suffix:
        raise InputError(
            f"There is no file {given}; for words in place of a file, write data.{option}=[{given}]."
        )
    lines = [
        re.sub(r"(^|\s)#+(\s.*|$)", "", line).strip()
        for line in existing_file(given, option).text().splitlines()
    ]
    entries: list[str] = []
    for line in filter(None, lines):
        items = [item.strip() for item in re.split("[,;\t]", line)]
        # "said, told, new york" is a list, while a sentence with a comma is one entry.
        is_list = sum(" " in item for item in items) <= len(items) // 3
        entries += filter(None, items) if is_list else [line]
    return entries
