"""Single files: writing that is never left half done and names what failed, and reading by format version."""

import errno
import hashlib
import json
import os
import re
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from topictorch.errors import FitError, InputError, first_line

SCRATCH = ".partial-"  # begins the name of the folder in which a file is drafted
_LOCK = ".writing"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def cache_folder() -> Path:
    """For what is kept between runs only to save time."""
    import platformdirs

    return Path(os.environ.get("TOPICTORCH_CACHE") or platformdirs.user_cache_dir("topictorch"))


@contextmanager
def writing(file: Path, scratch: Path | None = None, draft: Path | None = None) -> Iterator[None]:
    """Turn a failure to write, however a library words it, into an OSError that names `file`.

    Users know no hidden path, so one in `scratch` is called `file`, and one in `draft` by its place there.
    """
    try:
        yield
    except (InputError, FitError, ConnectionError):
        raise
    except Exception as error:
        failure = _as_os_error(error)
        if failure is None:
            raise
        named = Path(failure.filename) if isinstance(failure.filename, str | os.PathLike) else file
        name, where = file, named.resolve()
        if draft and where.is_relative_to(draft.resolve()):
            name = file / where.relative_to(draft.resolve())
        elif where != file.resolve() and not (scratch and where.is_relative_to(scratch.resolve())):
            raise  # about another file, which it names
        code = errno.EACCES if isinstance(failure, PermissionError) else failure.errno
        reason = os.strerror(code) if code else failure.strerror or first_line(failure)
        if code in _NO_ROOM:
            reason += "; make room on that disk, or write to another"
        elif code in (errno.EACCES, errno.EBUSY) and name.suffix and not name.is_dir():
            reason += f"; close {name.name} if another program has it open, and try again"
        raise OSError(code, reason, str(name)) from None


def _as_os_error(error: Exception) -> OSError | None:
    """polars and safetensors only quote the system's message, and xlsxwriter wraps it."""
    for code in _NO_ROOM:
        if os.strerror(code) in str(error) and not getattr(error, "errno", None):
            return OSError(code, os.strerror(code))
    if "thrift: transport error" in str(error):  # all that polars says of a Parquet file's last bytes
        return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    found = next((each for each in (error, *error.args[:1]) if isinstance(each, OSError)), None)
    return found or (OSError(first_line(error)) if re.search(r"os error \d", str(error)) else None)


def explained(error: OSError) -> str:
    return f"{error.filename or 'A file'} cannot be used: {error.strerror or error}."


def write_text(file: Path, text: str) -> None:
    with writing(file):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")


def write_json(file: Path, values: Mapping[str, Any]) -> None:
    write_text(file, json.dumps(values, indent=1, ensure_ascii=False) + "\n")


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a path at which to write a file; it becomes `target` only if the block ends well.

    Whatever was at `target` is replaced, so the caller decides whether it may be. Folders have drafts.py.
    """
    from filelock import FileLock

    target.parent.mkdir(parents=True, exist_ok=True)
    remove_leftovers(target)
    scratch = target.with_name(_scratch_prefix(target) + secrets.token_hex(4))
    try:
        with writing(target, scratch):
            scratch.mkdir(mode=0o700)
            with FileLock(scratch / _LOCK):
                yield scratch / target.name
                (scratch / target.name).replace(target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def remove_leftovers(target: Path) -> None:
    """Delete what processes left that were killed while writing `target`. A live one holds its lock."""
    from filelock import FileLock

    for scratch in list(target.parent.glob(f"{_scratch_prefix(target)}*")):
        with suppress(OSError):  # which a lock's Timeout is
            if {entry.name for entry in scratch.iterdir()} - {_LOCK}:  # an empty one may not be locked yet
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
