"""task=fit: one model, from the corpus to the run's folder."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from topictorch import console
from topictorch.errors import InputError, record_warnings, warn
from topictorch.results import output_dir, sources
from topictorch.results.options import ReportOptions
from topictorch.tasks.job import Job, load_torch
from topictorch.tasks.steering import Steering, say_keywords, settled

if TYPE_CHECKING:
    from topictorch.corpus import Corpus
    from topictorch.corpus.keywords import Keywords
    from topictorch.methods.core.checkpoints import Checkpoints
    from topictorch.methods.core.model import TopicModel
    from topictorch.results.run import RunData

_BEAR_ON_TOPICS = ("task", "method", "k", "seed", "holdout", "data")
_SEEN_EARLIER = (
    "The held-out figure flatters this model if the earlier one, from which it started, was fitted to any "
    "of the held-out documents. For a fair figure, use task=apply on documents that neither has seen."
)


@dataclass(frozen=True)
class Inputs:
    corpus: "Corpus"
    reference: "Corpus"  # for coherence
    made_from: sources.Sources
    steering: Steering = field(default_factory=Steering)


def run(job: Job) -> None:
    check(job)
    out, overwrite = job.config["out"], job.config["overwrite"]
    if out is not None:
        output_dir.check(out, overwrite)
    job = settled(job)
    inputs = read_inputs(job)  # first, so that a wrong file or column is refused before torch is loaded
    if job.finds_own_k and "k" in job.overrides:
        raise InputError(
            f"method={job.method} finds its own number of topics; leave out k=, and set the most that it "
            f"may use with {job.model_class.option_names.size}=."
        )
    with ExitStack() as cleanup, output_dir.claim(out, job.name, overwrite) as output:
        finished = fit_into(output, job, inputs, cleanup, scores_all=True)

    from topictorch.report.run.terminal import show_run

    say_keywords(finished)
    show_run(finished, output.folder)
    _warn_if_different(job, finished)


def _warn_if_different(job: Job, finished: "RunData") -> None:
    """Another release, device or number of threads can change the topics that a repeated run finds."""
    from topictorch.results.run_folder import open_topics

    if job.repeated_run is None or any(
        option.partition(".")[0] in _BEAR_ON_TOPICS for option in job.overrides
    ):
        return
    with suppress(InputError):  # a configuration may stand alone
        if open_topics(job.repeated_run).top_words() != finished.top_words():
            warn(
                f"These topics are not those of {job.repeated_run}, so its labels do not apply: its "
                "settings or data, topictorch or the device have changed. To keep its topics, use "
                f"task=apply {console.option('run', job.repeated_run)}."
            )


def check(job: Job) -> None:
    if job.config["run"] is not None:
        raise InputError(
            "run= names a finished run; add task=apply or task=report, or use out= for a new one."
        )
    ReportOptions.of(job.config["report"])


def read_inputs(job: Job, keywords: "Keywords | None" = None) -> Inputs:
    """`keywords` are a study's, which has no method of its own."""
    steering = Steering.of(job)
    for_reading = {"keywords": keywords or steering.keywords, "columns": steering.columns}
    with console.working("Reading"):
        corpus = replace(job, config=job.config | {"data": job.config["data"] | for_reading}).read_corpus()
        reference = job.read_reference(corpus.encoder) or corpus
        inputs = Inputs(corpus, reference, sources.describe(corpus, job.config), steering)
        job.refuse_changed_inputs(inputs.made_from)
        notes = corpus.notes
    console.say("\n".join(notes))
    return inputs


def say_if_only_sample(inputs: Inputs, task: str) -> None:
    """Scoring a whole archive with each of the models that are being compared would be waste."""
    if inputs.corpus.input_rows is not None:
        console.say(
            f"A {task} uses only the sample. To score every row with one of its runs, use task=apply."
        )


def fit_into(
    output: output_dir.OutputDir, job: Job, inputs: Inputs, cleanup: ExitStack, scores_all: bool = False
) -> "RunData":
    """Fit and measure the job's model, and draft its run. With `scores_all`, a sample stands for its input.

    The checkpoints go when `cleanup` closes without an error, so close it once the run is in place.
    """
    from topictorch.analysis import prevalence

    config, corpus = job.config, inputs.corpus
    k = 1 if job.finds_own_k else config["k"]
    n_all = corpus.input_rows if scores_all else None
    job.check_exports(n_all or len(corpus), k, corpus.rows.width, in_parts=bool(n_all))
    if corpus.groups is not None:
        prevalence.check_size("group", corpus.groups.n_unique(), min(k, len(corpus)))
    load_torch()
    from topictorch.corpus.folds import hold_out
    from topictorch.report.run.writing import write_run
    from topictorch.results.build import build_run, measure_heldout, measure_topics
    from topictorch.tasks.callbacks import fit_callbacks, tensorboard_logger

    model = inputs.steering.model_for(job, config["k"])
    check_memory(model, job, corpus)
    checkpoints = cleanup.enter_context(_checkpoints(job))
    with job.threads_and_kernels():
        with record_warnings() as warnings:
            training, test = hold_out(corpus, config["holdout"], config["seed"])
            with fit_callbacks(job.name, checkpoints) as callbacks, tensorboard_logger(output.draft) as log:
                model.fit(training, config["device"], logger=log, callbacks=callbacks)
            del training  # which may be a copy of most of the corpus
            corpus.warn_if_small(model.k, model.option_names.size)
            measured = measure_topics(model, inputs.reference, is_reference=inputs.reference is not corpus)
            n_test = 0 if test is None else int((test.rows["status"] == "ok").sum())
            if test is not None:
                measured = replace(measured, heldout=measure_heldout(model, test, n_test))
                if inputs.steering.model:
                    warn(_SEEN_EARLIER)
        with console.working("Writing the results"):
            finished = build_run(model, corpus, ReportOptions.of(config["report"]), measured).with_info(
                # A report is shared, and troubles with this machine's folders say nothing of the model.
                warnings=[each for each in warnings if not checkpoints or each not in checkpoints.troubles],
                held_out=n_test,
                resumed_at=checkpoints and checkpoints.resumed_at,
            )
        if earlier := inputs.steering.run:  # whose folder a worker may not see
            finished = finished.labelled_like(earlier)
        if n_all:
            from topictorch.tasks.scoring import Scoring

            scoring = Scoring(job, config["data"] | job.privacy, corpus, inputs.made_from)
            finished = scoring.of_all_rows(finished, model, output, cleanup)
        with console.working("Writing the results"):
            return write_run(output, finished, model, corpus, config, inputs.made_from, job.repeated_run)


def check_memory(model: "TopicModel[Any]", job: Job, corpus: "Corpus") -> None:
    """For the fit, and for the scores of the rows, which can far outnumber pooled documents."""
    from topictorch.kernels import resolve_device
    from topictorch.methods.core import memory

    if model.first_k > model.max_k(*corpus.counts.shape):
        return  # the fit will say what the corpus allows, which is the better advice
    model.check_memory(corpus, job.config["device"], share=1 - job.config["holdout"])
    remedy = f"lower {model.option_names.size}, or add data.sample=N to fit N rows and score all in parts"
    size = memory.Size.of(corpus.row_counts, model.first_k)
    copies = 2 if corpus.groups is None and corpus.dates is None else 9  # adjusting them for means takes 7
    memory.check_scores(size, resolve_device("cpu"), copies, remedy)


@contextmanager
def _checkpoints(job: Job) -> Iterator["Checkpoints | None"]:
    """They are discarded only if the block ends well."""
    from topictorch.methods.core.checkpoints import Checkpoints

    if (folder := job.checkpoint_folder) is None:
        yield None
        return
    checkpoints = Checkpoints(folder, job.config["checkpoint_minutes"])
    try:
        yield checkpoints
    except KeyboardInterrupt as stop:
        if checkpoints.file:
            where = checkpoints.folder
            stop.add_note(f"The fit has a checkpoint in {where}; run the same command to go on from it.")
        raise
    checkpoints.discard()
