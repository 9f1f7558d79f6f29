"""The runs that a stopped sweep had finished, so that the same command goes on with the rest."""

import json
from contextlib import suppress
from pathlib import Path

from topictorch.corpus.cache import digest
from topictorch.errors import InputError
from topictorch.files import atomic
from topictorch.tasks import destination
from topictorch.tasks.job import Job

_NO_BEARING = ("out", "overwrite", "checkpoints", "checkpoint_minutes", "engine", "threads")


class Progress:
    """A hidden file in the sweep's folder, from its first finished run until its end."""

    def __init__(self, folder: Path, jobs: list[Job]) -> None:
        self.file = folder / _file_name(jobs)
        self.inputs: dict[str, str] = {}  # by the run's name: a digest of the data and code behind it
        with suppress(OSError, ValueError, TypeError):
            self.inputs = dict(json.loads(self.file.read_text(encoding="utf-8")))

    def lists(self, job: Job) -> bool:
        return job.folder.name in self.inputs and (job.folder / "run.json").is_file()

    def has_finished(self, job: Job, inputs: str) -> bool:
        if self.lists(job) and self.inputs[job.folder.name] != inputs and not job.config["overwrite"]:
            raise InputError(
                f"The data or topictorch have changed since this sweep stopped, so {job.folder} cannot be "
                "part of it; choose another out=, or add overwrite=true."
            )
        return self.lists(job) and self.inputs[job.folder.name] == inputs

    def add(self, job: Job, inputs: str) -> None:
        self.inputs[job.folder.name] = inputs
        with atomic(self.file) as draft:
            draft.write_text(json.dumps(self.inputs), encoding="utf-8")

    def end(self) -> None:
        self.file.unlink(missing_ok=True)


def stopped_folder(jobs: list[Job]) -> Path | None:
    """Where under runs/ this very sweep was stopped."""
    return min((file.parent for file in destination.RUNS.glob(f"sweep*/{_file_name(jobs)}")), default=None)


def _file_name(jobs: list[Job]) -> str:
    settings = [{key: value for key, value in job.config.items() if key not in _NO_BEARING} for job in jobs]
    return f".unfinished-{digest(settings)[:16]}.json"
