"""task=fit: one model, from the corpus to the run's folder."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from topictorch import console
from topictorch.errors import InputError, warn
from topictorch.results import output_dir
from topictorch.results.options import ReportOptions
from topictorch.selection.advice import noting_warnings
from topictorch.tasks import sources
from topictorch.tasks.job import Job
from topictorch.tasks.runtime import computing, load_torch

if TYPE_CHECKING:
    from topictorch.corpus import Corpus
    from topictorch.methods.core.checkpoints import Checkpoints
    from topictorch.methods.core.model import TopicModel
    from topictorch.results.run import Run

_BEAR_ON_TOPICS = ("task", "method", "k", "seed", "holdout", "data")


@dataclass(frozen=True)
class Inputs:
    corpus: "Corpus"
    reference: "Corpus"  # for coherence
    made_from: sources.Sources


def run(job: Job) -> None:
    if job.finds_own_k and "k" in job.typed:
        raise InputError(
            f"method={job.method} finds its own number of topics; leave out k=, and set the most that it "
            "may use with method.truncation=."
        )
    check(job)
    with resuming() as kept, output_dir.claim(job.config["out"], job.name, job.config["overwrite"]) as place:
        finished = fit_into(place, job, read_inputs(job), kept)

    from topictorch.report.run.terminal import show_run

    show_run(finished, place.folder)
    _say_if_different(job, finished)


def _say_if_different(job: Job, finished: "Run") -> None:
    """Another release, device or number of threads can change the topics that a repeated run finds."""
    from topictorch.results.run_folder import open_topics

    if job.repeats is None or any(option.partition(".")[0] in _BEAR_ON_TOPICS for option in job.typed):
        return
    with suppress(InputError):  # a configuration may stand alone
        if open_topics(job.repeats).top_words() != finished.top_words():
            warn(
                f"These topics are not those of {job.repeats}, so its labels do not apply: its settings or "
                "data, topictorch or the device have changed. To keep its topics, use task=apply "
                f"{console.option('run', job.repeats)}."
            )


def check(job: Job) -> None:
    if job.config["run"] is not None:
        raise InputError(
            "run= names a finished run; add task=apply or task=report, or use out= for a new one."
        )
    ReportOptions.of(job.config["report"])


def read_inputs(job: Job) -> Inputs:
    with console.working("Reading"):
        corpus = job.read_corpus()
        inputs = Inputs(
            corpus, job.read_reference(corpus.encoder) or corpus, sources.describe(corpus, job.config)
        )
        sources.refuse_changed(job, inputs.made_from)
        notes = corpus.notes
    console.say("\n".join(notes))
    return inputs


@contextmanager
def resuming() -> Iterator[list["Checkpoints"]]:
    """Holds a fit's checkpoints, and discards them only if the block, which writes the run, ends well."""
    kept: list[Checkpoints] = []
    try:
        yield kept
    except KeyboardInterrupt as stop:
        for folder in (checkpoints.folder for checkpoints in kept if checkpoints.file):
            stop.add_note(f"The fit has a checkpoint in {folder}; run the same command to go on from it.")
        raise
    for checkpoints in kept:
        checkpoints.discard()


def fit_into(place: output_dir.Destination, job: Job, inputs: Inputs, kept: list["Checkpoints"]) -> "Run":
    """Fit and measure the job's model, and draft its run. `kept` is from `resuming`."""
    from topictorch.analysis import prevalence

    config, corpus = job.config, inputs.corpus
    k = 1 if job.finds_own_k else config["k"]
    job.check_exports(len(corpus), k, corpus.rows.width)
    prevalence.check_size(
        "group", 0 if corpus.groups is None else corpus.groups.n_unique(), min(k, len(corpus))
    )
    load_torch()
    from topictorch.methods.core.checkpoints import Checkpoints
    from topictorch.results.build import gather, measure, with_heldout
    from topictorch.results.run_folder import write_run

    model, folder = job.model(), job.checkpoint_folder
    check_memory(model, job, corpus)
    checkpoints = None if folder is None else Checkpoints(folder, config["checkpoint_minutes"])
    kept += [checkpoints] if checkpoints else []
    with computing(job):
        with noting_warnings(job.worded) as said:
            held_out = _fit(model, job, corpus, place, checkpoints)
            corpus.warn_if_small(model.k, "method.truncation" if job.finds_own_k else "k")
            metrics = measure(model, inputs.reference, is_reference=inputs.reference is not corpus)
            n_held = 0 if held_out is None else int((held_out.rows["status"] == "ok").sum())
            if held_out is not None:
                metrics = with_heldout(metrics, model, model.heldout(held_out, config["seed"]), n_held)
        facts = {
            # A report is shared, and troubles with this machine's folders say nothing of the model.
            "warnings": [each for each in said if not checkpoints or each not in checkpoints.troubles],
            "held_out": n_held,
            "resumed_at": checkpoints and checkpoints.resumed_at,
        }
        with console.working("Writing the results"):
            gathered = gather(model, corpus, ReportOptions.of(config["report"]), metrics)
            gathered = replace(gathered, facts=gathered.facts | facts)
            return write_run(place, gathered, model, corpus, config, inputs.made_from, job.repeats)


def check_memory(model: "TopicModel[Any]", job: Job, corpus: "Corpus") -> None:
    """For the fit, and for the scores of the rows, which can far outnumber pooled documents."""
    from topictorch.kernels import resolve_device
    from topictorch.methods.core import memory

    if model.first_k > model.max_k(*corpus.counts.shape):
        return  # the fit will say what the corpus allows, which is the better advice
    fitted = memory.Size.of(corpus.counts, model.first_k).part(1 - job.config["holdout"])
    memory.check(model, fitted, resolve_device(job.config["device"]))
    remedy = f"lower {model.size_option}, or fit a sample and score the rest in parts with task=apply"
    size = memory.Size.of(corpus.row_counts, model.first_k)
    memory.check_scores(size, resolve_device("cpu"), copies=2, remedy=remedy)  # by row, and by topic


def _fit(
    model: "TopicModel[Any]",
    job: Job,
    corpus: "Corpus",
    place: output_dir.Destination,
    checkpoints: "Checkpoints | None",
) -> "Corpus | None":
    """Returns the documents that were held out."""
    from topictorch.selection.folds import hold_out
    from topictorch.tasks.callbacks import curves, watching

    training, held_out = hold_out(corpus, job.config["holdout"], job.config["seed"])
    with watching(job.name, checkpoints) as callbacks, curves(place.draft) as logger:
        model.fit(training, job.config["device"], logger=logger, callbacks=callbacks)
    return held_out
