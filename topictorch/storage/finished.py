"""The record of finished work, through which anything long resumes: a study's fits, a sweep's runs."""

from dataclasses import dataclass
from pathlib import Path

from topictorch.storage.arrays import Entry, read_arrays, write_arrays
from topictorch.storage.checksums import checksum, read_manifest

_UNIQUE = "metrics.json"  # it holds the fit's time, so no two runs have the same


@dataclass(frozen=True)
class FinishedWork:
    """A file for each piece of work. Its key is a digest of all that it depends on, so none goes stale."""

    folder: Path | None  # without one, nothing is recorded

    def get(self, key: str) -> Entry | None:
        return None if self.folder is None else read_arrays(self.folder / f"{key}.npz")

    def put(self, key: str, entry: Entry) -> None:
        if self.folder is not None:
            write_arrays(self.folder / f"{key}.npz", entry)

    def entries(self) -> dict[str, Entry]:
        keys = [] if self.folder is None else [file.stem for file in self.folder.glob("*.npz")]
        return {key: entry for key in keys if (entry := self.get(key))}


class FinishedRuns:
    """Work whose result is a run's folder. The record tells that run from any other of its name."""

    def __init__(self, folder: Path) -> None:
        self._work = FinishedWork(folder)
        self._entries = self._work.entries()

    @property
    def names(self) -> set[str]:
        return {entry["name"] for entry in self._entries.values()}

    def key_of(self, run: Path) -> str | None:
        """None if the run that is there was not recorded here, and so is not ours to replace."""
        found = {checksum(run / _UNIQUE), read_manifest(run).get(_UNIQUE)}  # either may be damaged
        for key, entry in self._entries.items():
            if entry["name"] == run.name and found.intersection(entry["checksums"]):
                return key
        return None

    def add(self, key: str, run: Path, draft: Path) -> None:
        """Call this before `draft` becomes `run`. Then a kill at any moment leaves a recorded run there."""
        earlier = self._entries[key]["checksums"] if key in self._entries else []
        self._entries[key] = {"name": run.name, "checksums": [*earlier, checksum(draft / _UNIQUE)]}
        self._work.put(key, self._entries[key])
