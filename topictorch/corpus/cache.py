"""Prepared corpora on disk, by content, settings and code. Losing the cache costs only time."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import numpy as np

from topictorch.corpus.text.storage import SEEDS, Texts
from topictorch.errors import warn
from topictorch.storage.arrays import Entry, read_arrays, write_arrays
from topictorch.storage.checksums import digest, source_digest
from topictorch.storage.files import cache_folder

MAX_BYTES = 4 * 2**30
_ENTRIES = "[0-9a-f]" * 32 + "*.npz"  # $TOPICTORCH_CACHE may hold the user's own files too
_LIBRARIES = "polars numpy PyStemmer rjieba sudachidict_small stopwordsiso ftfy kiwipiepy"


def folder() -> Path:
    return cache_folder() / "corpora"


def texts_key(texts: Texts) -> str:
    """The part of a key that stands for these texts."""
    return digest(*(texts.hash(seed).to_numpy() for seed in SEEDS))[:32]


def clear() -> None:
    """Delete every entry: a confidential text may be in any that was made from other rows or columns."""
    for file in folder().rglob(_ENTRIES):  # with the drafts of any process that was killed
        try:
            file.unlink(missing_ok=True)
        except OSError as error:
            warn(f"{file} may hold your documents' terms, and could not be deleted ({error.strerror}).")


def load_or_compute(key: str | None, make: Callable[[], Entry]) -> Entry:
    """The entry stored under `key`, or else `make()`, which is then stored. No key, no cache."""
    if key is None:
        return make()
    file = folder() / f"{key}-{_code_version()[:32]}.npz"
    if (entry := read_arrays(file)) is not None:
        with suppress(OSError):
            file.touch()
        return entry
    entry = make()
    with suppress(OSError):
        _store(file, entry)
    return entry


def _store(file: Path, entry: Entry) -> None:
    if sum(value.nbytes for value in entry.values() if isinstance(value, np.ndarray)) > MAX_BYTES // 2:
        return
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_arrays(file, entry)
    total = 0
    for newest in sorted(file.parent.glob(_ENTRIES), key=lambda path: -path.stat().st_mtime_ns):
        total += newest.stat().st_size
        if total > MAX_BYTES:
            newest.unlink()


@cache
def _code_version() -> str:
    return digest(source_digest("corpus", "blocks.py"), *map(_version, _LIBRARIES.split()))


def _version(library: str) -> str:
    try:
        return version(library)
    except PackageNotFoundError:
        return ""
