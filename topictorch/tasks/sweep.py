"""A -m sweep: many jobs, and a subfolder for each."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

from topictorch import console
from topictorch.errors import FitError, InputError
from topictorch.results import output_dir
from topictorch.results.provenance import inputs_digest
from topictorch.results.run_folder import open_topics
from topictorch.storage import drafts
from topictorch.storage.checksums import digest
from topictorch.tasks import batch, fit, sources
from topictorch.tasks.batch import Outcome
from topictorch.tasks.job import Job
from topictorch.tasks.runtime import load_torch
from topictorch.tasks.sweep_progress import Progress, stopped_folder
from topictorch.tasks.sweep_table import compare


def run(jobs: list[Job]) -> None:
    if len({json.dumps([job.config["task"], job.config["out"]]) for job in jobs}) > 1:
        raise InputError("A sweep has one task= and one out=, in which each job gets a subfolder.")
    jobs = _distinct(jobs)
    task, out, varied = jobs[0].config["task"], jobs[0].config["out"] or stopped_folder(jobs), _varied(jobs)
    with output_dir.reserve("sweep") if out is None else nullcontext(Path(out).expanduser()) as folder:
        if task != "report":  # which writes into each run's own folder
            jobs = _placed(jobs, varied, folder)
            sources.refuse_inside([job.folder for job in jobs], [job.config for job in jobs])
        if task == "fit":
            with closing(Progress(folder, jobs)) as progress:
                return _fit_and_compare(jobs, varied, folder, progress)
        for job in jobs if task in ("apply", "prepare") else []:
            output_dir.check(job.folder, job.config["overwrite"])
        for job in jobs:
            import_module(f"topictorch.tasks.{task}").run(job)


def _fit_and_compare(jobs: list[Job], varied: list[str], folder: Path, progress: Progress) -> None:
    for job in jobs:
        fit.check(job)
        drafts.recover(job.folder)
        output_dir.check(job.folder, job.config["overwrite"] or progress.lists(job))
    outcomes: dict[Path, Outcome] = {}
    try:
        for job, outcome, fate in _fit_all(jobs, progress):
            outcomes[job.folder] = outcome
            console.say(f"[{len(outcomes)}/{len(jobs)}] {job.folder.name}: {fate}")
    except KeyboardInterrupt as stop:
        if done := sum(map(progress.lists, jobs)):
            stop.add_note(f"{done:,} of {len(jobs):,} runs are finished; the same command fits the rest.")
        raise
    failed = [job.folder.name for job in jobs if isinstance(outcomes[job.folder], Exception)]
    if len(failed) < len(jobs):
        compare(jobs, [outcomes[job.folder] for job in jobs], varied, folder)
    progress.end()
    if failed:
        raise FitError(f"{len(failed)} of {len(jobs)} jobs failed: {', '.join(failed)}.")


def _fit_all(jobs: list[Job], progress: Progress) -> Iterator[tuple[Job, Outcome, str]]:
    """Fit and write each job where engine= says, and tell its fate. A failure does not stop the rest."""
    with batch.engine_for(jobs) as engine:
        for number, sharing in enumerate(_by_corpus(jobs)):
            try:
                inputs = fit.read_inputs(sharing[0])
            except InputError as error:
                if len(sharing) == len(jobs):
                    raise
                yield from ((job, error, f"failed. {error}") for job in sharing)
                continue
            load_torch()
            from topictorch.selection.trials import code_version

            made_from = digest(inputs_digest(inputs.corpus, inputs.reference), code_version())
            finished = {job.folder for job in sharing if progress.has_finished(job, made_from)}
            pending = [job for job in sharing if job.folder not in finished]
            for job in filter(progress.lists, pending):  # the sweep's own, and damaged since
                job.config["overwrite"] = True
            if number == 0:  # the other corpora are not read yet, so each of their fits checks for itself
                batch.check_memory(engine, inputs, pending)
            for job in (job for job in sharing if job.folder in finished):
                drafts.sweep_up(job.folder)
                yield job, open_topics(job.folder).metrics, "done before the sweep was stopped"
            for job, outcome in batch.fit_runs(engine, inputs, pending, partial(progress.add, made_from)):
                yield job, outcome, f"failed. {outcome}" if isinstance(outcome, Exception) else "done"


def _by_corpus(jobs: list[Job]) -> list[list[Job]]:
    """The jobs, in groups that read the same corpus."""
    groups = defaultdict(list)
    for job in jobs:
        groups[json.dumps([job.config[key] for key in ("data", "reference", "reference_text")])].append(job)
    return list(groups.values())


def _distinct(jobs: list[Job]) -> list[Job]:
    """Without repeats. A method that finds its own number of topics runs once, whatever k is swept."""
    kept: dict[str, Job] = {}
    for job in jobs:
        if job.finds_own_k:
            job = replace(job, typed={key: value for key, value in job.typed.items() if key != "k"})
        kept.setdefault(json.dumps(job.typed), job)
    return list(kept.values())


def _varied(jobs: list[Job]) -> list[str]:
    options = dict.fromkeys(option for job in jobs for option in job.typed)
    return [o for o in options if len({json.dumps(job.typed[o]) for job in jobs if o in job.typed}) > 1]


def _placed(jobs: list[Job], varied: list[str], folder: Path) -> list[Job]:
    """Give each job a subfolder such as lda-k20-seed1."""
    if folder.is_file() or (folder / "run.json").exists():
        raise InputError(
            f"{folder} is a {'file' if folder.is_file() else 'single run'}; choose another out=."
        )
    placed, taken = [], set()
    for job in jobs:
        is_fit = job.config["task"] == "fit"
        parts = [job.name] if is_fit else []
        for option in varied:
            if option in job.typed and not (is_fit and option in ("method", "k")):
                value = job.typed[option]
                text = Path(value).name if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
                joint = "" if type(value) in (int, float) else "_"
                parts.append(
                    option.rpartition(".")[2] + joint + re.sub(r"[^\w.-]+", "_", text).strip("_")[:40]
                )
        names = output_dir.numbered(folder / ("-".join(parts) or job.config["task"]), "")
        out = next(name for name in names if name.name.casefold() not in taken)
        taken.add(out.name.casefold())
        placed.append(replace(job, config=job.config | {"out": str(out)}))
    return placed
