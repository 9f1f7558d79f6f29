"""Fitting many runs on an engine. A worker's files come back through Ray, so no disk need be shared."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from topictorch.engines import open_engine
from topictorch.engines.local import Cost, Engine, InProcess
from topictorch.errors import FitError, InputError, warn
from topictorch.report.run.writing import adopt_run
from topictorch.results import output_dir
from topictorch.results.options import ReportOptions
from topictorch.results.run_info import Measurements
from topictorch.results.saved_config import config_of, write_config
from topictorch.storage.files import explained, writing
from topictorch.storage.finished import FinishedRuns
from topictorch.tasks import fit
from topictorch.tasks.job import Job, load_torch

if TYPE_CHECKING:
    from topictorch.corpus import Corpus

Outcome = Measurements | Exception  # of a run, or why it failed
_REPORT_SECONDS = 1.5  # mostly for the map of the documents


def engine_for(jobs: Sequence[Job]) -> AbstractContextManager[Engine]:
    first = jobs[0].config
    options = first["engine"]
    is_local = options["name"] == "local"
    shared = ("engine",) if is_local else ("engine", "device")
    if any(job.config[key] != first[key] for job in jobs for key in shared):
        raise InputError(
            f"The jobs of this sweep share their workers, so give one value of {' and '.join(shared)}."
        )
    threads = max(job.config["threads"] or 0 for job in jobs) or None
    return open_engine(options, first["device"], 1 if is_local and _take_turns(jobs) else threads)


def _take_turns(jobs: Sequence[Job]) -> bool:
    """Whether each job keeps its threads=: a sweep compares them, has one job, or repeats a run."""
    differ = len({(job.config["threads"], job.config["device"]) for job in jobs}) > 1
    return differ or (
        jobs[0].config["task"] == "fit" and (len(jobs) == 1 or jobs[0].repeated_run is not None)
    )


def check_memory(engine: Engine, inputs: fit.Inputs, jobs: Sequence[Job]) -> None:
    """Refuse all the jobs if one cannot fit where it would run."""
    refusals = {job.folder: error for job, error in engine.map(_check_memory, inputs, jobs)}
    for job in jobs:
        if error := refusals[job.folder]:
            raise InputError(f"No job was started, because {job.folder.name} cannot run. {error}")


def fit_runs(
    engine: Engine, inputs: fit.Inputs, jobs: Mapping[str, Job], finished: FinishedRuns
) -> Iterator[tuple[Job, Outcome]]:
    """Write each job's run to its out=, record it under its key in `jobs`, and yield it as it ends."""
    keys = {job.folder: key for key, job in jobs.items()}
    costs = {job.folder: run_cost(job, inputs.corpus) for job in jobs.values()}

    def cost(job: Job) -> Cost:
        return costs[job.folder]

    if isinstance(engine, InProcess):
        # The threads go into a run's config.yaml, which then repeats it to the last digit.
        pending = [
            _with_one_thread(job) if engine.gives_one_thread(cost(job)) else job for job in jobs.values()
        ]
        yield from engine.map(_fit_in_place, (inputs, finished, keys), pending, cost)
        return

    for job, files in engine.map(_fit_and_pack, inputs, list(jobs.values()), cost):
        try:
            if isinstance(files, Exception):
                outcome: Outcome = files
            else:
                outcome = _unpack(job, inputs, files, finished, keys[job.folder])
        except InputError as error:
            outcome = error
        except OSError as error:
            outcome = FitError(explained(error))
        yield job, outcome


def run_cost(job: Job, corpus: "Corpus") -> Cost:
    """Of the fit, its measures and its report."""
    from topictorch.selection.plan import core_seconds

    try:
        model, counts = job.model(), corpus.counts
    except InputError:
        return Cost(0)  # the job will say so when its turn comes
    seconds = core_seconds(model.name, model.k, counts.nnz, counts.shape[1])
    return Cost.of(model, counts, seconds + _REPORT_SECONDS * ReportOptions.of(job.config["report"]).write)


def _with_one_thread(job: Job) -> Job:
    return replace(job, config=job.config | {"threads": 1})


def _check_memory(inputs: fit.Inputs, job: Job) -> None:
    load_torch()
    try:
        model = job.model()
    except InputError:
        return  # the job will say so when its turn comes, and the rest go on
    fit.check_memory(model, job, inputs.corpus)


def _fit_in_place(shared: tuple[fit.Inputs, FinishedRuns, dict[Path, str]], job: Job) -> Measurements:
    inputs, finished, keys = shared
    try:
        with (
            ExitStack() as cleanup,
            output_dir.claim(job.folder, "", job.config["overwrite"]) as output,
        ):
            run = fit.fit_into(output, job, inputs, cleanup)
            finished.add(keys[job.folder], job.folder, output.draft)
    except OSError as error:
        raise FitError(explained(error)) from None
    return run.measurements


def _fit_and_pack(inputs: fit.Inputs, job: Job) -> dict[str, bytes]:
    """A worker's checkpoints are on its own machine, so it discards them itself, once the run is packed."""
    with ExitStack() as cleanup, tempfile.TemporaryDirectory() as scratch:
        output = output_dir.OutputDir(Path(scratch), Path(scratch))
        fit.fit_into(output, job, inputs, cleanup)
        files = (path for path in output.draft.rglob("*") if path.is_file())
        return {file.relative_to(scratch).as_posix(): file.read_bytes() for file in files}


def _unpack(
    job: Job, inputs: fit.Inputs, files: dict[str, bytes], finished: FinishedRuns, key: str
) -> Measurements:
    from topictorch.methods.registry import load
    from topictorch.tasks.callbacks import say_if_resumed

    with output_dir.claim(job.folder, "", job.config["overwrite"]) as output:
        for name, content in files.items():
            with writing(file := output.draft / name):
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)
        # The worker's own would name the data by paths on its machine.
        report = ReportOptions.of(job.config["report"])
        write_config(config_of(load(output.draft, "cpu"), inputs.corpus, report, job.config), output.draft)
        run = adopt_run(output, job.repeated_run)
        finished.add(key, job.folder, output.draft)
    say_if_resumed(job.name, run.info.resumed_at)
    for warning in run.info.warnings:
        warn(warning)
    return run.measurements
