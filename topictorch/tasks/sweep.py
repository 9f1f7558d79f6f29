"""A -m sweep: many jobs, a subfolder for each, and the table that compares them."""

import json
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import polars as pl
from filelock import BaseFileLock, FileLock, Timeout

from topictorch import console
from topictorch.citations import listed
from topictorch.engines.local import code_version
from topictorch.errors import FitError, InputError, warn
from topictorch.measures import COHERENCES, MEASURES
from topictorch.report.run.text import format_value
from topictorch.results import output_dir, sources
from topictorch.results.exports import write_csv
from topictorch.results.run_folder import is_whole, open_topics
from topictorch.storage import drafts
from topictorch.storage.checksums import digest
from topictorch.storage.finished import FinishedRuns
from topictorch.tasks import batch, fit
from topictorch.tasks.batch import Outcome
from topictorch.tasks.job import Job, load_torch
from topictorch.tasks.steering import settled

_NO_BEARING = ("out", "overwrite", "checkpoints", "checkpoint_minutes", "engine", "threads")  # on a run


def run(jobs: list[Job]) -> None:
    if len({json.dumps([job.config["task"], job.config["out"]]) for job in jobs}) > 1:
        raise InputError("A sweep has one task= and one out=, in which each job gets a subfolder.")
    jobs = [settled(job) if job.config["task"] == "fit" else job for job in _distinct(jobs)]
    task, out, varied = jobs[0].config["task"], jobs[0].config["out"] or _stopped_folder(jobs), _varied(jobs)
    with output_dir.reserve("sweep") if out is None else nullcontext(Path(out).expanduser()) as folder:
        if task != "report":  # which writes into each run's own folder
            jobs = _with_folders(jobs, varied, folder)
            sources.refuse_inside([job.folder for job in jobs], [job.config for job in jobs])
        if task == "fit":
            with _under_way(record := folder / _record_name(jobs)):
                return _fit_and_compare(jobs, varied, folder, record)
        for job in jobs if task in ("apply", "prepare", "effects") else []:
            output_dir.check(job.folder, job.config["overwrite"])
        for job in jobs:
            import_module(f"topictorch.tasks.{task}").run(job)


def _fit_and_compare(jobs: list[Job], varied: list[str], folder: Path, record: Path) -> None:
    finished = FinishedRuns(record)
    for job in jobs:
        fit.check(job)
        drafts.recover(job.folder)
        output_dir.check(job.folder, job.config["overwrite"] or bool(finished.key_of(job.folder)))
    outcomes: dict[Path, Outcome] = {}
    try:
        for job, outcome, fate in _fit_all(jobs, finished):
            outcomes[job.folder] = outcome
            console.say(f"[{len(outcomes)}/{len(jobs)}] {job.folder.name}: {fate}")
    except KeyboardInterrupt as stop:
        if done := sum(bool(finished.key_of(job.folder)) for job in jobs):
            stop.add_note(f"{done:,} of {len(jobs):,} runs are finished; the same command fits the rest.")
        raise
    failed = [job.folder.name for job in jobs if isinstance(outcomes[job.folder], Exception)]
    if len(failed) < len(jobs):
        _compare(jobs, [outcomes[job.folder] for job in jobs], varied, folder)
    shutil.rmtree(record, ignore_errors=True)
    if failed:
        raise FitError(f"{len(failed)} of {len(jobs)} jobs failed: {', '.join(failed)}.")


def _fit_all(jobs: list[Job], finished: FinishedRuns) -> Iterator[tuple[Job, Outcome, str]]:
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
            fit.say_if_only_sample(inputs, "sweep")
            load_torch()
            pending, done = _sort_out(sharing, inputs, finished)
            if number == 0:  # the other corpora are not read yet, so each of their fits checks for itself
                batch.check_memory(engine, inputs, list(pending.values()))
            for job in done:
                drafts.remove_leftovers(job.folder)
                yield job, open_topics(job.folder).measurements, "done before the sweep was stopped"
            for job, outcome in batch.fit_runs(engine, inputs, pending, finished):
                yield job, outcome, f"failed. {outcome}" if isinstance(outcome, Exception) else "done"


def _sort_out(
    jobs: list[Job], inputs: fit.Inputs, finished: FinishedRuns
) -> tuple[dict[str, Job], list[Job]]:
    """The jobs that are still to be fitted, by their keys, and those that are done."""
    pending, done, data = {}, [], sources.inputs_digest(inputs.corpus, inputs.reference)
    steering = inputs.steering.keywords, inputs.made_from["files"].get("method.start")
    for job in jobs:
        key = digest(job.folder.name, _settings(job), data, steering, code_version(job.model_class))
        recorded = finished.key_of(job.folder)
        if recorded not in (None, key) and not job.config["overwrite"]:
            raise InputError(
                f"The data or the code have changed since this sweep stopped, so {job.folder} cannot be "
                "part of it; choose another out=, or add overwrite=true."
            )
        if recorded == key and is_whole(job.folder):
            done.append(job)
        else:  # a run that is recorded is the sweep's own, and damaged since
            pending[key] = replace(job, config=job.config | {"overwrite": True}) if recorded else job
    return pending, done


def _settings(job: Job) -> dict[str, Any]:
    return {key: value for key, value in job.config.items() if key not in _NO_BEARING}


def _record_name(jobs: list[Job]) -> str:
    """Of a hidden folder, which is there from the sweep's first finished run until its end."""
    return f".unfinished-{digest([_settings(job) for job in jobs])[:16]}"


def _stopped_folder(jobs: list[Job]) -> Path | None:
    """Where under runs/ this very sweep was stopped. One that is under way holds its lock."""
    for record in sorted(output_dir.RUNS.glob(f"sweep*/{_record_name(jobs)}")):
        with suppress(Timeout), _lock_of(record):
            return record.parent
    return None


@contextmanager
def _under_way(record: Path) -> Iterator[None]:
    lock, made = _lock_of(record), [folder for folder in record.parents if not folder.exists()]
    with suppress(OSError):  # if the folder is busy or cannot be written, each job says so
        lock.acquire()
    try:
        yield
    finally:
        if lock.is_locked:
            lock.release()
            Path(lock.lock_file).unlink(missing_ok=True)
        drafts.remove_if_empty(made)


def _lock_of(record: Path) -> BaseFileLock:
    return FileLock(record.with_suffix(".lock"), timeout=0)


def _by_corpus(jobs: list[Job]) -> list[list[Job]]:
    """The jobs, in groups that read the same corpus, keywords and earlier run."""
    groups = defaultdict(list)
    for job in jobs:
        steering = [sources.input_paths(job.config).get("method.start"), job.config["method"].get("keywords")]
        reading = [job.config[key] for key in ("data", "reference", "reference_text")]
        groups[json.dumps([reading, steering])].append(job)
    return list(groups.values())


def _distinct(jobs: list[Job]) -> list[Job]:
    """Without repeats. A method that finds its own number of topics runs once, whatever k is swept."""
    distinct: dict[str, Job] = {}
    for job in jobs:
        if "k" in job.overrides and job.finds_own_k:
            job = replace(job, overrides={key: value for key, value in job.overrides.items() if key != "k"})
        distinct.setdefault(json.dumps(job.overrides), job)
    return list(distinct.values())


def _varied(jobs: list[Job]) -> list[str]:
    options = dict.fromkeys(option for job in jobs for option in job.overrides)
    return [
        o for o in options if len({json.dumps(job.overrides[o]) for job in jobs if o in job.overrides}) > 1
    ]


def _with_folders(jobs: list[Job], varied: list[str], folder: Path) -> list[Job]:
    """Give each job a subfolder such as lda-k20-seed1."""
    if folder.is_file() or (folder / "run.json").exists():
        raise InputError(
            f"{folder} is a {'file' if folder.is_file() else 'single run'}; choose another out=."
        )
    named, taken = [], set()
    for job in jobs:
        is_fit = job.config["task"] == "fit"
        parts = [job.name] if is_fit else []
        for option in varied:
            if option in job.overrides and not (is_fit and option in ("method", "k")):
                value = job.overrides[option]
                text = Path(value).name if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
                joint = "" if type(value) in (int, float) else "_"
                parts.append(
                    option.rpartition(".")[2] + joint + re.sub(r"[^\w.-]+", "_", text).strip("_")[:40]
                )
        names = output_dir.numbered(folder / ("-".join(parts) or job.config["task"]), "")
        out = next(name for name in names if name.name.casefold() not in taken)
        taken.add(out.name.casefold())
        named.append(replace(job, config=job.config | {"out": str(out)}))
    return named


def _compare(jobs: list[Job], outcomes: list[Outcome], varied: list[str], folder: Path) -> None:
    """Write comparison.csv, and show it."""
    measures = [name for name, each in MEASURES.items() if each.metric and each.in_runs and each.shown]
    rows, directions = [], {}
    for job, outcome in zip(jobs, outcomes, strict=True):
        row = {
            "run": job.folder.name,
            "method": job.method,
            "k": None if job.finds_own_k else job.config["k"],
        }
        row |= {option: str(job.overrides.get(option)) for option in varied if option not in row}
        if isinstance(outcome, Exception):
            rows.append(row | {"error": str(outcome)})
            continue
        row |= {"k": outcome.k} | {name: outcome.values.get(name) for name in measures}
        if heldout := outcome.heldout:
            row |= {"heldout": heldout.value, "heldout_measure": heldout.measure}
            directions[heldout.measure] = "higher" if heldout.higher_is_better else "lower"
        rows.append(row | {"fit_seconds": outcome.fit["fit_seconds"]})
    table = pl.DataFrame(rows, infer_schema_length=None)
    names = output_dir.numbered(folder / "comparison", ".csv")
    file = next(name for name in names if jobs[0].config["overwrite"] or not name.exists())
    with output_dir.amend(folder) as output:
        write_csv(table, output.draft / file.name)

    shown = [name for name in ("run", "k", *measures, "heldout", "heldout_measure") if name in table.columns]
    cells = [
        [format_value(value) if isinstance(value, float) else value for value in row]
        + ["failed" if seconds is None else f"{seconds:.2f}"]
        for row, seconds in zip(table.select(shown).rows(), table["fit_seconds"], strict=True)
    ]
    console.say()
    console.table([*shown, "seconds"], cells, left=["run", "heldout_measure"])
    console.say()
    labels = {
        "coherence" if name in COHERENCES else MEASURES[name].label: MEASURES[name] for name in measures
    }
    for better, is_higher in (("Higher", True), ("Lower", False)):
        if alike := [label for label, each in labels.items() if each.higher_is_better == is_higher]:
            console.say(f"{better} is better for {listed(alike)}.")
    for measure, better in directions.items():
        console.say(f"For held-out {measure}, {better} is better.")
    if len(directions) > 1:
        console.say("Different held-out measures cannot be compared with one another.")
    updates = {each.fit.get("update") for each in outcomes if not isinstance(each, Exception)} - {None}
    if len(updates) > 1 and "method.update" not in varied:
        warn(
            "These runs of LDA have different updates, since it has one for few topics and one for many. "
            "That alone changes the measures, so to compare them, add method.update=leave_out."
        )
    console.say(f"The runs are in {folder}, and this table is {file.name}.")
