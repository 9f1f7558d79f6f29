"""Writing a folder, all or nothing: a run's, a study's, a sweep's or a model's.

The files are drafted in a hidden folder. A new folder appears by one rename. One that exists may be a mounted
volume or the working directory, so its files are moved one by one, after a journal has listed the moves.
While the journal is there nothing has been deleted, and whoever comes next undoes them.
"""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from topictorch.errors import InputError
from topictorch.storage.files import writing

SCRATCH = ".partial"
_DRAFT, _OLD, _JOURNAL, _LOCK = "draft", "old", "journal.json", "lock"


class BusyError(InputError):
    """Another process is writing the folder."""


@dataclass(frozen=True)
class Draft:
    folder: Path
    scratch: Path

    @property
    def path(self) -> Path:
        return self.scratch / _DRAFT

    def commit(self, removed: Iterable[str] = (), renamed: Mapping[str, str] | None = None) -> None:
        """Put the drafted files in place of their namesakes, having removed and renamed these others."""
        if not self.folder.exists():
            self.path.rename(self.folder)
            return
        added, renamed = names_in(self.path), dict(renamed or {})
        outgoing = {name for name in (*removed, *added) if os.path.lexists(self.folder / name)} - set(renamed)
        plan = {"renamed": renamed, "removed": sorted(outgoing), "added": added}
        (self.scratch / _JOURNAL).write_text(json.dumps(plan), encoding="utf-8")
        for name, source, target in self._moves(plan):
            with writing(self.folder / name, self.scratch):
                target.parent.mkdir(parents=True, exist_ok=True)
                source.replace(target)
        (self.scratch / _JOURNAL).unlink()
        self._prune(outgoing)

    def clear(self) -> None:
        """Undo a commit that did not end, and only then delete what was drafted or displaced."""
        moves = self._journal()
        for _, source, target in reversed(moves):
            if os.path.lexists(target) and not os.path.lexists(source):
                source.parent.mkdir(parents=True, exist_ok=True)
                target.rename(source)
        (self.scratch / _JOURNAL).unlink(missing_ok=True)
        self._prune(name for name, _, _ in moves)
        for name in (_DRAFT, _OLD):
            shutil.rmtree(self.scratch / name, ignore_errors=True)

    def _moves(self, plan: Mapping[str, Any]) -> list[tuple[str, Path, Path]]:
        return [
            *((name, self.folder / name, self.folder / new) for name, new in plan["renamed"].items()),
            *((name, self.folder / name, self.scratch / _OLD / name) for name in plan["removed"]),
            *((name, self.path / name, self.folder / name) for name in plan["added"]),
        ]

    def _journal(self) -> list[tuple[str, Path, Path]]:
        try:
            moves = self._moves(json.loads((self.scratch / _JOURNAL).read_text(encoding="utf-8")))
        except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
            return []  # no move is made until it is whole

        # A folder may come from someone else, so its journal is not trusted to point outside it.
        def is_inside(path: Path) -> bool:
            return any(path.parent.resolve().is_relative_to(own) for own in homes)

        homes = self.folder.resolve(), self.scratch.resolve()
        return [move for move in moves if is_inside(move[1]) and is_inside(move[2])]

    def _prune(self, names: Iterable[str]) -> None:
        remove_if_empty(self.folder / parent for name in names for parent in Path(name).parents[:-1])


@contextmanager
def drafting(folder: Path) -> Iterator[Draft]:
    """Reserve `folder`. Unless the block calls `commit`, and that ends well, it stays as it was."""
    if folder.exists():
        remove_leftovers(folder)
    scratch = folder / SCRATCH if folder.exists() else _beside(folder)
    made = [parent for parent in scratch.parents if not parent.exists()]
    try:
        with writing(folder, scratch, scratch / _DRAFT), _locked(Draft(folder, scratch)) as draft:
            draft.path.mkdir()
            yield draft
    finally:
        remove_if_empty(made)


def recover(folder: Path) -> None:
    """Before a folder is read: put back the files of one whose writer was killed as it moved them."""
    if (folder / SCRATCH / _JOURNAL).exists():
        with _locked(Draft(folder, folder / SCRATCH)):
            pass


def remove_leftovers(folder: Path) -> None:
    """Delete what a writer left beside a folder, having been killed just as that appeared."""
    if (scratch := _beside(folder.resolve())).exists():
        with _locked(Draft(folder, scratch)):
            pass


def names_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def _locked(draft: Draft) -> Iterator[Draft]:
    from filelock import FileLock, Timeout

    for path in (draft.scratch / name for name in ("", _DRAFT, _OLD, _JOURNAL, _LOCK)):
        if path.is_symlink():  # which is none of ours, and would lead us to another's files
            path.unlink()
    draft.scratch.mkdir(parents=True, exist_ok=True)
    lock = FileLock(draft.scratch / _LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise BusyError(f"Another run is writing to {draft.folder}; try again when it has ended.") from None
    try:
        draft.clear()  # what a killed writer left
        try:
            yield draft
        finally:
            draft.clear()
    finally:
        lock.release()
        with suppress(OSError):
            (draft.scratch / _LOCK).unlink(missing_ok=True)
            draft.scratch.rmdir()


def _beside(folder: Path) -> Path:
    return folder.parent / f".{folder.name}{SCRATCH}"
