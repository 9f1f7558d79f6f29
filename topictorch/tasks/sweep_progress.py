"""The runs that a stopped sweep had finished, so that the same command goes on with the rest."""

import json
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from topictorch.errors import InputError
from topictorch.results import output_dir
from topictorch.results.run_folder import is_whole
from topictorch.storage.checksums import digest
from topictorch.storage.files import atomic
from topictorch.tasks.job import Job

_NO_BEARING = ("out", "overwrite", "checkpoints", "checkpoint_minutes", "engine", "threads")


class Progress:
    """A hidden file in the sweep's folder, from its first finished run until its end."""

    def __init__(self, folder: Path, jobs: list[Job]) -> None:
        self.file, self._lock = folder / _file_name(jobs), _lock_of(folder / _file_name(jobs))
        # By the run's name: digests of the data and code behind it, and of what it came to.
        self.inputs: dict[str, str] = {}
        self.results: dict[str, str] = {}
        with suppress(OSError, ValueError, TypeError):
            self.inputs, self.results = map(dict, json.loads(self.file.read_text(encoding="utf-8")))
            self._hold()

    def lists(self, job: Job) -> bool:
        """Whether this sweep wrote the run that is there, which another command may have replaced."""
        return job.folder.name in self.results and self.results[job.folder.name] == _result(job.folder)

    def has_finished(self, job: Job, inputs: str) -> bool:
        if self.lists(job) and self.inputs[job.folder.name] != inputs and not job.config["overwrite"]:
            raise InputError(
                f"The data or topictorch have changed since this sweep stopped, so {job.folder} cannot be "
                "part of it; choose another out=, or add overwrite=true."
            )
        return self.lists(job) and self.inputs[job.folder.name] == inputs and is_whole(job.folder)

    def add(self, inputs: str, job: Job, draft: Path) -> None:
        self._hold()
        self.inputs[job.folder.name], self.results[job.folder.name] = inputs, _result(draft) or ""
        with atomic(self.file) as file:
            file.write_text(json.dumps([self.inputs, self.results]), encoding="utf-8")

    def end(self) -> None:
        self.file.unlink(missing_ok=True)

    def close(self) -> None:
        if self._lock.is_locked:
            self._lock.release(force=True)
            Path(self._lock.lock_file).unlink(missing_ok=True)

    def _hold(self) -> None:
        with suppress(Timeout):
            self._lock.acquire()


def stopped_folder(jobs: list[Job]) -> Path | None:
    """Where under runs/ this very sweep was stopped. One that is under way holds its lock."""
    for file in sorted(output_dir.RUNS.glob(f"sweep*/{_file_name(jobs)}")):
        with suppress(Timeout), _lock_of(file):
            return file.parent
    return None


def _lock_of(file: Path) -> BaseFileLock:
    return FileLock(file.with_suffix(".lock"), timeout=0)


def _result(run: Path) -> str | None:
    """The metrics hold the fit's time, so no two fits have the same."""
    with suppress(OSError, ValueError):
        return digest((run / "metrics.json").read_text(encoding="utf-8"))
    return None


def _file_name(jobs: list[Job]) -> str:
    settings = [{key: value for key, value in job.config.items() if key not in _NO_BEARING} for job in jobs]
    return f".unfinished-{digest(settings)[:16]}.json"
