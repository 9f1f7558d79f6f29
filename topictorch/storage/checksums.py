"""Knowing a stored file for the one that was written. A folder's manifest holds a checksum of each."""

import hashlib
import inspect
import json
import secrets
from functools import cache
from pathlib import Path
from typing import Any

from topictorch.errors import InputError

MANIFEST = "topictorch-files.json"
_PACKAGE = Path(__file__).parents[1]


def checksum(file: Path) -> str | None:
    if not file.is_file():
        return None
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def read_manifest(folder: Path) -> dict[str, str]:
    try:
        listed = dict(json.loads((folder / MANIFEST).read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError):
        return {}  # then every file counts as the user's
    # A folder may come from someone else, so its manifest is not trusted to point outside it.
    inside = folder.resolve()
    return {name: value for name, value in listed.items() if inside in (folder / name).resolve().parents}


def is_untouched(file: Path) -> bool:
    """Whether a file at the top of a folder of results is still byte for byte what was written."""
    return checksum(file) == read_manifest(file.parent).get(file.name)


def untouched(folder: Path) -> set[str]:
    """The files that are still byte for byte what was written."""
    return {name for name, written in read_manifest(folder).items() if checksum(folder / name) == written}


def verify(file: Path, written: str | None) -> Path:
    """Raise a ValueError unless `file` has the checksum that it was written with, if that is known."""
    if written not in (None, checksum(file)) and written not in _with_other_line_ends(file):
        raise ValueError("it is not as it was written")
    return file


def damaged_run(file: Path) -> InputError:
    return InputError(f"{file} is missing, damaged or cut short; copy the run's folder again.")


def _with_other_line_ends(file: Path) -> list[str]:
    """git changes those of a text file on its way to or from Windows, which is no damage."""
    if file.suffix not in (".json", ".csv"):
        return []
    text = file.read_bytes().replace(b"\r\n", b"\n")
    return [hashlib.sha256(text.replace(b"\n", end)).hexdigest() for end in (b"\n", b"\r\n")]


def digest(*parts: Any) -> str:
    """A hex digest of arrays and of values that JSON can hold."""
    import numpy as np  # which --help does without

    hasher = hashlib.sha256()
    for part in parts:
        data = np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else json.dumps(part).encode()
        hasher.update(b"%d:" % len(data))
        hasher.update(data)
    return hasher.hexdigest()


@cache
def source_digest(*parts: str) -> str:
    """Of the code and word lists in these folders or files, since an edited checkout keeps its version."""
    hasher = hashlib.sha256()
    for path in (_PACKAGE / part for part in parts):
        for file in sorted([*path.rglob("*.py"), *path.rglob("*.txt")]) or [path]:  # a wrong name raises
            hasher.update(file.read_bytes())
    return hasher.hexdigest()


@cache
def class_digest(model_class: type) -> str:
    """Of the files that define a class and its bases, since a user's own lie outside the package."""
    try:
        files = [Path(inspect.getfile(each)) for each in model_class.__mro__[:-1]]
        return digest(
            model_class.__qualname__, [hashlib.sha256(file.read_bytes()).hexdigest() for file in files]
        )
    except (OSError, TypeError):  # a notebook's class has no file, so it is never taken for an earlier one
        return secrets.token_hex()
