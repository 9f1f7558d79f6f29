"""Prepared corpora on disk, by content, settings and code. Losing the cache costs only time."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np

from topictorch.corpus.texts import SEEDS, Texts
from topictorch.errors import warn
from topictorch.files import atomic, cache_folder, source_digest

MAX_BYTES = 4 * 2**30
_ENTRIES = "[0-9a-f]" * 32 + "*.npz"  # $TOPICTORCH_CACHE may hold the user's own files too
_LIBRARIES = (
    "polars",
    "numpy",
    "PyStemmer",
    "rjieba",
    "sudachidict_small",
    "stopwordsiso",
    "ftfy",
    "kiwipiepy",
)

Entry = dict[str, Any]  # arrays, and values that JSON can hold


def folder() -> Path:
    return cache_folder() / "corpora"


def digest(*parts: Any) -> str:
    """A hex digest of arrays and of values that JSON can hold."""
    hasher = hashlib.sha256()
    for part in parts:
        data = np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else json.dumps(part).encode()
        hasher.update(b"%d:" % len(data))
        hasher.update(data)
    return hasher.hexdigest()


def name_of(texts: Texts) -> str:
    """The part of a key that stands for these texts."""
    return digest(*(texts.hash(seed).to_numpy() for seed in SEEDS))[:32]


def clear() -> None:
    """Delete every entry: a confidential text may be in any that was made from other rows or columns."""
    for file in folder().rglob(_ENTRIES):  # with the drafts of any process that was killed
        try:
            file.unlink(missing_ok=True)
        except OSError as error:
            warn(f"{file} may hold your documents' terms, and could not be deleted ({error.strerror}).")


def remembered(key: str | None, make: Callable[[], Entry]) -> Entry:
    """The entry stored under `key`, or else `make()`, which is then stored. No key, no cache."""
    if key is None:
        return make()
    file = folder() / f"{key}-{_code_version()[:32]}.npz"
    entry = _load(file)
    if entry is None:
        entry = make()
        with suppress(OSError):
            _store(file, entry)
    return entry


def _load(file: Path) -> Entry | None:
    try:
        with file.open("rb") as stream, np.load(stream, allow_pickle=False) as saved:  # a zip, so checksummed
            entry = {name: saved[name] for name in saved.files}
        entry |= json.loads(entry.pop("json").tobytes())
    except Exception:  # whatever is wrong with the file, preparing again is the cure
        return None
    with suppress(OSError):
        file.touch()
    return entry


def _store(file: Path, entry: Entry) -> None:
    arrays: Entry = {name: value for name, value in entry.items() if isinstance(value, np.ndarray)}
    size = sum(array.nbytes for array in arrays.values())
    if size > MAX_BYTES // 2:
        return
    values = json.dumps({name: value for name, value in entry.items() if name not in arrays})
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with atomic(file) as draft:
        np.savez(draft, json=np.frombuffer(values.encode(), np.uint8), **arrays)
        draft.chmod(0o600)
    total = 0
    for newest in sorted(file.parent.glob(_ENTRIES), key=lambda path: -path.stat().st_mtime_ns):
        total += newest.stat().st_size
        if total > MAX_BYTES:
            newest.unlink()


@cache
def _code_version() -> str:
    return digest(source_digest("corpus/*.py", "corpus/stop_words/*.txt"), *map(_version, _LIBRARIES))


def _version(library: str) -> str:
    try:
        return version(library)
    except PackageNotFoundError:
        return ""
