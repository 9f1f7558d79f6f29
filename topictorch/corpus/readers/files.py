"""What every reader is given: a file as bytes or text, unpacked within limits, and the options."""

import bz2
import codecs
import gzip
import lzma
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path, PurePath
from typing import IO, Any

import polars as pl

from topictorch.corpus.columns import find_columns
from topictorch.corpus.notes import Log
from topictorch.corpus.options import DataOptions
from topictorch.errors import InputError, first_line

MAX_BYTES = 16 * 2**30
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


@dataclass(frozen=True)
class File:
    path: Path  # where its bytes are, which may be a scratch folder
    name: str  # what the user calls it
    named_encoding: str | None = None
    is_converted: bool = False  # it is the text of a Word or PDF file

    @property
    def suffix(self) -> str:
        return PurePath(self.bare_name).suffix.lower()

    @property
    def bare_name(self) -> str:
        return re.sub(r"\.(gz|bz2|xz)$", "", PurePath(self.name).name, flags=re.IGNORECASE)

    @cached_property
    def magic(self) -> bytes:
        with self.path.open("rb") as stream:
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

        with self.path.open("rb") as stream:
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
            with self.path.open(encoding=self.encoding) as stream:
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
            while batch := stream.readlines(1 << 22):
                yield pl.Series(batch).str.strip_chars()

    def head(self) -> str:
        with self.open() as stream:
            return stream.read(_HEAD_CHARACTERS)


@dataclass
class Scratch:
    """Where files are unpacked. The limits hold for all together, and so for packed files inside a zip."""

    folder: Path
    _packed_bytes: int = 0
    _plain_bytes: int = 0

    def reserve(self, source: File, size: int) -> None:
        """Count `source`, and `size` bytes that will come out of it, against the limits."""
        if not source.path.is_relative_to(self.folder):
            self._packed_bytes += source.path.stat().st_size
        self._grow(source, size)

    def write(self, source: File, blocks: Iterable[bytes]) -> Path:
        """Store what comes out of `source`, whose size is not known beforehand."""
        self.reserve(source, 0)
        with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as plain:
            for block in blocks:
                self._grow(source, len(block))
                plain.write(block)
        return Path(plain.name)

    def _grow(self, source: File, size: int) -> None:
        self._plain_bytes += size
        check_size(source.name, self._plain_bytes, self._packed_bytes)


@dataclass(frozen=True)
class Request:
    options: DataOptions
    log: Log
    scratch: Scratch
    # A header row has all the names of one of these. If there are none, it is the first full row.
    text_names: Sequence[Sequence[str]]

    def text_columns(self, columns: Sequence[str]) -> list[str] | None:
        return find_columns(columns, self.text_names)

    @property
    def main_text_name(self) -> str:
        return self.text_names[0][0] if self.text_names else "text"


def decompress(file: File, scratch: Scratch) -> File:
    """The file itself, or if it is compressed, its content in `scratch`."""
    size = file.path.stat().st_size
    check_size(file.name, size, size)
    opener = next((opener for magic, opener in _OPENERS.items() if re.match(magic, file.magic)), None)
    if opener is None:
        return file
    try:
        with opener(file.path) as packed:
            return replace(file, path=scratch.write(file, iter(lambda: packed.read(1 << 22), b"")))
    except UNPACKING_ERRORS as error:
        raise damaged_file(file, error) from None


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


def extract_zip(file: File, scratch: Scratch) -> list[File]:
    """The members are stored by number, never by their own paths."""
    folder, members = Path(tempfile.mkdtemp(dir=scratch.folder)), []
    with opened_zip(file) as archive:
        scratch.reserve(file, sum(info.file_size for info in archive.infolist()))
        for number, info in enumerate(archive.infolist()):
            if not info.is_dir():
                path, name = folder / str(number), info.filename.replace("\\", "/").lstrip("/")
                with archive.open(info) as packed, path.open("wb") as plain:
                    shutil.copyfileobj(packed, plain)
                members.append(replace(file, path=path, name=name))
    return members


def check_size(name: str, size: int, packed_size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{name} holds more than the limit of {MAX_BYTES >> 30} GB; read a part or a sample."
        )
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
