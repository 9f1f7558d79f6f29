"""Putting results in a folder without losing anything that is there.

Results are drafted in a hidden folder and moved into place when complete. A folder's manifest holds a
checksum of each file as it was written, and only files that still match are ever replaced: those that
the user added or edited stay.
"""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from os import PathLike
from pathlib import Path

from filelock import FileLock, Timeout

from topictorch.errors import InputError, warn

RUNS = Path("runs")
MANIFEST = "topictorch-files.json"
_SCRATCH = ".partial"


@dataclass(frozen=True)
class Destination:
    folder: Path  # where the results will be
    draft: Path  # where to write them
    users: set[str] = field(default_factory=set)  # files in the draft that hold the user's own work


def check(out: str | PathLike[str], overwrite: bool) -> None:
    """Refuse a folder whose contents a run must not replace."""
    folder = Path(out).expanduser()
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; set out= to a folder.")
    if (folder / MANIFEST).exists():
        if not overwrite:
            raise InputError(f"{folder} already holds results; choose another out=, or add overwrite=true.")
    elif folder.exists() and any(not entry.name.startswith(".") for entry in folder.iterdir()):
        raise InputError(
            f"{folder} holds files that are not a run's, so it will not be written to; choose a new "
            f"folder, such as out={folder / 'topics'}."
        )


def fresh(name: str) -> Iterator[Path]:
    """Folders under runs/ that do not exist yet."""
    return (path for path in numbered(RUNS / name, "") if not path.exists())


def numbered(stem: Path, suffix: str) -> Iterator[Path]:
    for number in count(1):
        yield stem.with_name(f"{stem.name}{suffix}" if number == 1 else f"{stem.name}-{number}{suffix}")


@contextmanager
def claim(out: str | PathLike[str] | None, name: str, overwrite: bool = False) -> Iterator[Destination]:
    """Reserve `out`, or else a fresh runs/<name>, for results that take the place of any earlier ones."""
    with ExitStack() as stack:
        for folder in fresh(name) if out is None else [Path(out).expanduser()]:
            check(folder, overwrite)
            with suppress(Timeout):
                place = stack.enter_context(_drafting(folder))
                break
        else:
            raise InputError(f"Another run is writing to {out}; choose another out=.")
        check(folder, overwrite)  # a run may have ended just before the lock was taken
        yield place
        _move_in(place, anew=("",))


@contextmanager
def reserve(name: str) -> Iterator[Path]:
    """Make a fresh runs/<name> to hold several runs. It is removed again if it stays empty."""
    made = [] if RUNS.exists() else [RUNS]
    RUNS.mkdir(exist_ok=True)
    for folder in fresh(name):
        with suppress(FileExistsError):
            folder.mkdir()
            break
    try:
        yield folder
    finally:
        _remove_if_empty([folder, *made])


@contextmanager
def amend(folder: Path, anew: tuple[str, ...] = ()) -> Iterator[Destination]:
    """Reserve a folder of results, to write some of its files again, and all that begin with `anew`."""
    try:
        with _drafting(folder) as place:
            yield place
            _move_in(place, anew)
    except Timeout:
        raise InputError(f"Another run is writing to {folder}; try again when it has ended.") from None


@contextmanager
def _drafting(folder: Path) -> Iterator[Destination]:
    # A folder that exists may be a mounted volume or the working directory, which cannot be renamed.
    scratch = folder / _SCRATCH if folder.exists() else folder.with_name(f".{folder.name}{_SCRATCH}")
    made = [parent for parent in scratch.parents if not parent.exists()]
    try:
        scratch.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(folder)) from None  # the name that the user knows
    lock = FileLock(scratch / "lock", timeout=0)
    lock.acquire()
    try:
        shutil.rmtree(scratch / "draft", ignore_errors=True)  # what a killed run left
        (scratch / "draft").mkdir()
        yield Destination(folder, scratch / "draft")
    finally:
        lock.release()
        shutil.rmtree(scratch, ignore_errors=True)
        _remove_if_empty(made)


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def _move_in(place: Destination, anew: tuple[str, ...]) -> None:
    """Earlier files whose names begin with one of `anew` go, even if no new file takes their place."""
    folder, draft = place.folder, place.draft
    new, present = _checksums(draft), _read_manifest(folder)
    at_stake = (name for name in present if name in new or name.startswith(anew))
    untouched = {name for name in at_stake if _checksum(folder / name) == present[name]}
    manifest = {name: checksum for name, checksum in new.items() if name not in place.users}
    manifest = {name: value for name, value in present.items() if not name.startswith(anew)} | manifest
    old = {name for name in untouched if name.startswith(anew)}
    (draft / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")
    if not folder.exists():
        draft.rename(folder)
        return
    for name, checksum in new.items():
        if name not in untouched and _checksum(folder / name) not in (None, checksum):
            _set_aside(folder / name)
    try:
        _swap(place, list(new), old)
    except KeyboardInterrupt:  # the swap is brief, and half of one would be worse than all of it
        _swap(place, list(new), old - set(new))
        raise


def _swap(place: Destination, new: list[str], old: set[str]) -> None:
    # The old files go first, so that even a power cut leaves no mixture of two runs.
    for name in old:
        (place.folder / name).unlink(missing_ok=True)
        _remove_if_empty(place.folder / parent for parent in Path(name).parents[:-1])
    for name in [MANIFEST, *new]:
        if (place.draft / name).exists():
            (place.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (place.draft / name).replace(place.folder / name)


def _set_aside(file: Path) -> None:
    names = numbered(file.with_name(f"{file.stem}-kept"), file.suffix)
    kept = next(path for path in names if not path.exists())
    file.rename(kept)
    warn(f"{file} held your own changes, so it was kept as {kept.name}.")


def _read_manifest(folder: Path) -> dict[str, str]:
    try:
        listed = dict(json.loads((folder / MANIFEST).read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError):
        return {}  # then every file counts as the user's
    # A folder may come from someone else, so its manifest is not trusted to point outside it.
    inside = folder.resolve()
    return {name: value for name, value in listed.items() if inside in (folder / name).resolve().parents}


def _checksums(folder: Path) -> dict[str, str | None]:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): _checksum(path) for path in files}


def _checksum(file: Path) -> str | None:
    if not file.is_file():
        return None
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
