"""Stored files: writing that an interruption cannot leave half done, and reading by format version."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from topictorch.errors import InputError


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a path at which to build a file or folder; it becomes `target` only if the block ends well.

    Whatever was at `target` is replaced, so the caller decides whether it may be.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=target.parent))
    draft, displaced = scratch / target.name, scratch / f"{target.name}.old"
    try:
        yield draft
        if draft.is_dir() and target.exists():
            target.rename(displaced)  # a rename cannot replace a folder that has files
        draft.replace(target)
    finally:
        if displaced.exists() and not target.exists():
            displaced.rename(target)
        shutil.rmtree(scratch, ignore_errors=True)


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
