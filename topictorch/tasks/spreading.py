"""Fitting many runs on an engine. A worker's files come back through Ray, so no disk need be shared."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from topictorch.errors import InputError, warn
from topictorch.selection import costs
from topictorch.selection.engine import Engine, InProcess, open_engine
from topictorch.tasks import destination, fit
from topictorch.tasks.computing import load_torch
from topictorch.tasks.job import Job

Outcome = dict[str, Any] | Exception  # a run's metrics, or why it failed


def engine_for(jobs: Sequence[Job]) -> AbstractContextManager[Engine]:
    first = jobs[0].config
    options = first["engine"]
    shared = ("engine",) if options["name"] == "local" else ("engine", "device")
    if any(job.config[key] != first[key] for job in jobs for key in shared):
        raise InputError(
            f"The jobs of this sweep share their workers, so give one value of {' and '.join(shared)}."
        )
    return open_engine(options, first["device"], max(job.config["threads"] or 0 for job in jobs) or None)


def check_memory(engine: Engine, inputs: fit.Inputs, jobs: Sequence[Job]) -> None:
    """Refuse all the jobs if one cannot fit where it would run."""
    refusals = {job.folder: error for job, error in engine.map(_check_memory, inputs, jobs)}
    for job in jobs:
        if error := refusals[job.folder]:
            raise InputError(f"No job was started, because {job.folder.name} cannot run. {error}")


def fit_runs(engine: Engine, inputs: fit.Inputs, jobs: Sequence[Job]) -> Iterator[tuple[Job, Outcome]]:
    """Write each job's run to its out=, and yield it as it ends."""
    if isinstance(engine, InProcess):
        yield from engine.map(_fit_in_place, inputs, jobs)
        return

    def seconds(job: Job) -> float:
        return costs.seconds(
            job.method, job.config["k"], inputs.corpus.counts.nnz, len(inputs.corpus.vocabulary)
        )

    for job, files in engine.map(_fit_and_pack, inputs, sorted(jobs, key=seconds, reverse=True)):
        try:
            outcome = files if isinstance(files, Exception) else _unpack(job, inputs, files)
        except InputError as error:
            outcome = error
        yield job, outcome


def _check_memory(inputs: fit.Inputs, job: Job) -> None:
    load_torch()
    try:
        model = job.model()
    except InputError:
        return  # the job will say so when its turn comes, and the rest go on
    fit.check_memory(model, job, inputs.corpus)


def _fit_in_place(inputs: fit.Inputs, job: Job) -> dict[str, Any]:
    with fit.resuming() as kept, destination.claim(job.folder, "", job.config["overwrite"]) as place:
        return fit.fit_into(place, job, inputs, kept).metrics


def _fit_and_pack(inputs: fit.Inputs, job: Job) -> dict[str, bytes]:
    """A worker's checkpoints are on its own machine, so it discards them itself, once the run is packed."""
    with fit.resuming() as kept, tempfile.TemporaryDirectory() as scratch:
        place = destination.Destination(Path(scratch), Path(scratch))
        fit.fit_into(place, job, inputs, kept)
        files = (path for path in place.draft.rglob("*") if path.is_file())
        return {file.relative_to(scratch).as_posix(): file.read_bytes() for file in files}


def _unpack(job: Job, inputs: fit.Inputs, files: dict[str, bytes]) -> dict[str, Any]:
    from topictorch.methods.storage import load
    from topictorch.report.options import ReportOptions
    from topictorch.tasks.folder import adopt_run
    from topictorch.tasks.reproducing import config_of, write_config
    from topictorch.tasks.watching import say_if_resumed

    with destination.claim(job.folder, "", job.config["overwrite"]) as place:
        for name, content in files.items():
            (place.draft / name).parent.mkdir(parents=True, exist_ok=True)
            (place.draft / name).write_bytes(content)
        # The worker's own would name the data by paths on its machine.
        report = ReportOptions.of(job.config["report"])
        write_config(config_of(load(place.draft, "cpu"), inputs.corpus, report, job.config), place.draft)
        run = adopt_run(place)
    say_if_resumed(job.name, run.facts["resumed_at"])
    for said in run.facts["warnings"]:
        warn(said)
    return run.metrics
