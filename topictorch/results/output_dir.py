"""Choosing a folder for results, and which of its files they replace.

Only files that still match the folder's manifest are ever replaced: those that the user added or edited stay.
"""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from os import PathLike
from pathlib import Path

from topictorch import console
from topictorch.errors import InputError, warn
from topictorch.storage import drafts
from topictorch.storage.checksums import MANIFEST, checksum, read_manifest
from topictorch.storage.files import write_text

RUNS = Path("runs")
PARTS = "documents"  # the folder of a run's scores, if they are in parts


@dataclass(frozen=True)
class OutputDir:
    folder: Path  # where the results will be
    draft: Path  # where to write them
    user_files: set[str] = field(default_factory=set)  # those in the draft that hold the user's own work
    discarded: set[str] = field(default_factory=set)  # further files of the folder, which go in the same step


def check(out: str | PathLike[str], overwrite: bool) -> None:
    """Refuse a folder whose contents a run must not replace."""
    folder = Path(out).expanduser()
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; set out= to a folder.")
    drafts.recover(folder)
    if (folder / MANIFEST).exists():
        if not overwrite:
            raise InputError(f"{folder} already holds results; choose another out=, or add overwrite=true.")
    elif folder.exists() and any(not entry.name.startswith(".") for entry in folder.iterdir()):
        raise InputError(
            f"{folder} holds files that are not a run's, so it will not be written to; choose a new "
            f"folder, such as {console.option('out', folder / 'topics')}."
        )


def _unused_folders(name: str) -> Iterator[Path]:
    """Folders under runs/ that do not exist yet."""
    return (path for path in numbered(RUNS / name, "") if not path.exists())


def numbered(stem: Path, suffix: str) -> Iterator[Path]:
    for number in count(1):
        yield stem.with_name(f"{stem.name}{suffix}" if number == 1 else f"{stem.name}-{number}{suffix}")


@contextmanager
def claim(out: str | PathLike[str] | None, name: str, overwrite: bool = False) -> Iterator[OutputDir]:
    """Reserve `out`, or else a fresh runs/<name>, for results that take the place of any earlier ones."""
    with ExitStack() as stack:
        for folder in _unused_folders(name) if out is None else [Path(out).expanduser()]:
            with suppress(drafts.BusyError):
                check(folder, overwrite)
                output = stack.enter_context(amend(folder, anew=("",)))
                break
        else:
            raise InputError(f"Another run is writing to {out}; choose another out=.")
        check(folder, overwrite)  # a run may have ended just before the lock was taken
        yield output


@contextmanager
def reserve(name: str) -> Iterator[Path]:
    """Make a fresh runs/<name> to hold several runs. It is removed again if it stays empty."""
    made = [] if RUNS.exists() else [RUNS]
    RUNS.mkdir(exist_ok=True)
    for folder in _unused_folders(name):
        with suppress(FileExistsError):
            folder.mkdir()
            break
    try:
        yield folder
    finally:
        drafts.remove_if_empty([folder, *made])


@contextmanager
def amend(folder: Path, anew: tuple[str, ...] = ()) -> Iterator[OutputDir]:
    """Reserve a folder of results, to write some of its files again.

    Earlier files whose names begin with one of `anew` go, even if no new file takes their place.
    """
    with drafts.drafting(folder) as draft:
        output = OutputDir(folder, draft.path)
        yield output
        new = {name: checksum(draft.path / name) for name in drafts.names_in(draft.path)}
        present = read_manifest(folder)
        at_stake = (name for name in present if name in new or name.startswith(anew))
        replaced = {name for name in at_stake if checksum(folder / name) == present[name]}
        in_the_way = (name for name in new if name not in replaced and os.path.lexists(folder / name))
        edited = (name for name in in_the_way if checksum(folder / name) != new[name])
        backups = {name: _backup_name(folder, name) for name in edited}
        manifest: dict[str, str | None] = {n: value for n, value in present.items() if not n.startswith(anew)}
        manifest |= {name: value for name, value in new.items() if name not in output.user_files}
        write_text(draft.path / MANIFEST, json.dumps(manifest, indent=1))
        draft.commit(replaced | output.discarded, backups)
    for name, other in backups.items():
        warn(f"{folder / name} held your own changes, so it was kept as {Path(other).name}.")


def _backup_name(folder: Path, name: str) -> str:
    file = Path(name)
    if file.parent.name == PARTS:  # whose files are read as one table, which would have these rows twice
        file = Path(f"{PARTS}-{file.name}")
    names = numbered(file.with_name(f"{file.stem}-kept"), file.suffix)
    return next(other for other in names if not os.path.lexists(folder / other)).as_posix()
