"""Fitting many runs on an engine. A worker's files come back through Ray, so no disk need be shared."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from topictorch.engines.local import Engine, InProcess, open_engine
from topictorch.errors import FitError, InputError, warn
from topictorch.results import output_dir
from topictorch.selection import costs
from topictorch.storage.files import explained, writing
from topictorch.tasks import fit
from topictorch.tasks.job import Job
from topictorch.tasks.runtime import load_torch

Outcome = dict[str, Any] | Exception  # a run's metrics, or why it failed
OnDrafted = Callable[[Job, Path], None]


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


def fit_runs(
    engine: Engine, inputs: fit.Inputs, jobs: Sequence[Job], on_drafted: OnDrafted = lambda *_: None
) -> Iterator[tuple[Job, Outcome]]:
    """Write each job's run to its out=, and yield it as it ends.

    `on_drafted` gets the whole draft before it is put in place, so that no kill leaves a run unrecorded.
    """
    if isinstance(engine, InProcess):
        yield from engine.map(_fit_in_place, (inputs, on_drafted), jobs)
        return

    def seconds(job: Job) -> float:
        return costs.seconds(
            job.method, job.config["k"], inputs.corpus.counts.nnz, len(inputs.corpus.vocabulary)
        )

    for job, files in engine.map(_fit_and_pack, inputs, sorted(jobs, key=seconds, reverse=True)):
        try:
            outcome = files if isinstance(files, Exception) else _unpack(job, inputs, files, on_drafted)
        except InputError as error:
            outcome = error
        except OSError as error:
            outcome = FitError(explained(error))
        yield job, outcome


def _check_memory(inputs: fit.Inputs, job: Job) -> None:
    load_torch()
    try:
        model = job.model()
    except InputError:
        return  # the job will say so when its turn comes, and the rest go on
    fit.check_memory(model, job, inputs.corpus)


def _fit_in_place(shared: tuple[fit.Inputs, OnDrafted], job: Job) -> dict[str, Any]:
    inputs, on_drafted = shared
    try:
        with fit.resuming() as kept, output_dir.claim(job.folder, "", job.config["overwrite"]) as place:
            run = fit.fit_into(place, job, inputs, kept)
            on_drafted(job, place.draft)
    except OSError as error:
        raise FitError(explained(error)) from None
    return run.metrics


def _fit_and_pack(inputs: fit.Inputs, job: Job) -> dict[str, bytes]:
    """A worker's checkpoints are on its own machine, so it discards them itself, once the run is packed."""
    with fit.resuming() as kept, tempfile.TemporaryDirectory() as scratch:
        place = output_dir.Destination(Path(scratch), Path(scratch))
        fit.fit_into(place, job, inputs, kept)
        files = (path for path in place.draft.rglob("*") if path.is_file())
        return {file.relative_to(scratch).as_posix(): file.read_bytes() for file in files}


def _unpack(job: Job, inputs: fit.Inputs, files: dict[str, bytes], on_drafted: OnDrafted) -> dict[str, Any]:
    from topictorch.methods.core.storage import load
    from topictorch.results.options import ReportOptions
    from topictorch.results.provenance import config_of, write_config
    from topictorch.results.run_folder import adopt_run
    from topictorch.tasks.callbacks import say_if_resumed

    with output_dir.claim(job.folder, "", job.config["overwrite"]) as place:
        for name, content in files.items():
            with writing(file := place.draft / name):
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)
        # The worker's own would name the data by paths on its machine.
        report = ReportOptions.of(job.config["report"])
        write_config(config_of(load(place.draft, "cpu"), inputs.corpus, report, job.config), place.draft)
        run = adopt_run(place, job.repeats)
        on_drafted(job, place.draft)
    say_if_resumed(job.name, run.facts["resumed_at"])
    for said in run.facts["warnings"]:
        warn(said)
    return run.metrics
