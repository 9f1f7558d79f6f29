"""Stored files: writing that an interruption cannot leave half done, and reading by format version."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from topictorch.errors import InputError

SCRATCH = ".partial-"  # begins the name of the folder in which a file is drafted
_LOCK, _DISPLACED = ".writing", ".displaced"


def cache_folder() -> Path:
    """For what is kept between runs only to save time."""
    import platformdirs

    return Path(os.environ.get("TOPICTORCH_CACHE") or platformdirs.user_cache_dir("topictorch"))


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a path at which to build a file or folder; it becomes `target` only if the block ends well.

    Whatever was at `target` is replaced, so the caller decides whether it may be.
    """
    from filelock import FileLock

    target.parent.mkdir(parents=True, exist_ok=True)
    remove_leftovers(target)
    scratch = Path(tempfile.mkdtemp(prefix=_scratch_prefix(target), dir=target.parent))
    draft, displaced = scratch / target.name, scratch / _DISPLACED
    try:
        with FileLock(scratch / _LOCK):
            yield draft
            if draft.is_dir() and target.exists():
                target.rename(displaced)  # a rename cannot replace a folder that has files
            draft.replace(target)
    finally:
        if displaced.exists() and not target.exists():
            displaced.rename(target)
        shutil.rmtree(scratch, ignore_errors=True)


def remove_leftovers(target: Path) -> None:
    """Delete what processes left that were killed while writing `target`. A live one holds its lock."""
    from filelock import FileLock

    for scratch in list(target.parent.glob(f"{_scratch_prefix(target)}*")):
        with suppress(OSError):  # which a lock's Timeout is
            names = {entry.name for entry in scratch.iterdir()} - {_LOCK}
            # An empty one may not be locked yet, and what was displaced may be the only copy.
            if names and (_DISPLACED not in names or target.exists()):
                with FileLock(scratch / _LOCK, timeout=0):
                    pass
                shutil.rmtree(scratch)


def _scratch_prefix(target: Path) -> str:
    return f"{SCRATCH}{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:8]}-"


def read_versioned(file: Path, newest: int) -> dict[str, Any]:
    """A stored JSON object, unless its "format" is later than `newest`."""
    stored = json.loads(file.read_text(encoding="utf-8"))
    if stored["format"] > newest:
        raise InputError(
            f"{file} has format {stored['format']}, and this topictorch reads up to {newest}; "
            "upgrade topictorch to open the newer format."
        )
    return stored


@cache
def source_digest(*patterns: str) -> str:
    """Of the package's files that match, since an edited checkout keeps its version number."""
    files = sorted(file for pattern in patterns for file in Path(__file__).parent.glob(pattern))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
