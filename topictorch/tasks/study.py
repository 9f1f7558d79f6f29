"""task=study and tt.study: compare methods and numbers of topics on one corpus."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from topictorch import console
from topictorch.errors import InputError
from topictorch.report.study.study import Study, open_study, write_report
from topictorch.report.study.terminal import show_study
from topictorch.results import output_dir, sources, study_folder
from topictorch.results.options import ReportOptions
from topictorch.selection.options import StudyOptions, as_list
from topictorch.tasks import batch, fit
from topictorch.tasks.job import Job, load_torch, python_job

if TYPE_CHECKING:
    from topictorch.corpus import Corpus
    from topictorch.methods.core.model import TopicModel

_SECONDS_AN_ENTRY = 4e-5  # of the counts, for one method: a guess from before there is a plan


def run(job: Job) -> None:
    if "method.keywords" in job.overrides:  # as for a single fit
        overrides, keywords = dict(job.overrides), {"keywords": job.config["method"]["keywords"]}
        overrides["study.keywords"] = overrides.pop("method.keywords")
        job = replace(job, overrides=overrides, config=job.config | {"study": job.config["study"] | keywords})
    options = StudyOptions.of(job.config["study"])
    job.refuse(
        "method", because="it compares several; use study.methods=[lda] and study.options.lda.eta=0.05"
    )
    job.refuse("holdout", because="it holds out each of study.folds= in turn")
    if options.k is not None or not options.is_of_priors:
        job.refuse("k", because="the numbers of topics to try are in study.k=[10,20,50]")
    fit.check(job)
    study_folder.check(job.config["out"], job.config["overwrite"])
    inputs = fit.read_inputs(job, options.keywords)
    fit.say_if_only_sample(inputs, "study")
    with batch.engine_for([job]) as engine:
        engine.expect(_SECONDS_AN_ENTRY * inputs.corpus.counts.nnz * len(options.methods))
        load_torch()
        from topictorch.tasks.study_steps import run_study

        finished = run_study(job, options, inputs, engine, {}, saving=True, quiet=False)
    assert finished.folder is not None
    show_study(finished.findings, finished.folder)


def study(
    corpus: "Corpus",
    methods: Sequence["str | type[TopicModel[Any]]"] | None = None,
    k: Sequence[int] | None = None,
    *,
    preset: str = "default",
    out: str | PathLike[str] | None = None,
    reference: "Corpus | None" = None,
    engine: str | Mapping[str, Any] = "local",
    report: Mapping[str, Any] | None = None,
    progress: bool = True,
    **options: Any,
) -> Study:
    """Compare `methods` at each of `k` by cross-validation, and recommend one method and K.

    A method is a name or a class. With `out`, write the folder that task=study does, and resume from it.
    `engine` is "ray", or its options, as {"address": "auto"}. `report` holds the options of `report.*`.
    The further options are those of `study.*`, and seed, device, threads, kernels, overwrite, export,
    checkpoints and checkpoint_minutes.
    """
    from topictorch.corpus import Corpus
    from topictorch.corpus.keywords import entries_of
    from topictorch.corpus.variants import encoded_by, with_keywords
    from topictorch.methods.core.model import TopicModel
    from topictorch.tasks.study_steps import run_study

    for each in (corpus, corpus if reference is None else reference):
        if not isinstance(each, Corpus):
            raise InputError(
                f"A study takes a Corpus, not a {type(each).__name__}; see tt.Corpus.from_texts."
            )
    if out is not None:  # the command line's default lies under the working directory
        options.setdefault("checkpoints", Path(out) / study_folder.FITS / "checkpoints")
    job = python_job("study", out, engine, report or {}, options)
    ReportOptions.of(job.config["report"])
    given = [] if methods is None else as_list(methods)
    classes = {each.name: each for each in given if isinstance(each, type) and issubclass(each, TopicModel)}
    if classes:
        methods = [each.name if each in classes.values() else each for each in given]
    grid = {name: value for name, value in (("methods", methods), ("k", k)) if value is not None}
    chosen = StudyOptions.of(options | grid, preset, classes)
    if chosen.keywords:  # once, for the folds share one vocabulary
        corpus = with_keywords(corpus, entries_of(chosen.keywords))
        reference = reference and encoded_by(reference, corpus.encoder)
    reference = corpus if reference is None else reference
    sources.refuse_inside([out], [{"data": asdict(each.options)} for each in (corpus, reference)])
    inputs = fit.Inputs(corpus, reference, {} if out is None else sources.describe(corpus, {}))
    with batch.engine_for([job]) as engine_in_use:
        return run_study(
            job, chosen, inputs, engine_in_use, classes, saving=out is not None, quiet=not progress
        )


def report_again(job: Job) -> None:
    """task=report, given a study's folder."""
    job.refuse("method", "k", "seed", "study", "data", "holdout", "reference", because="it fits nothing")
    job.refuse("out", because="it writes into the study's own folder")
    folder = job.run_folder()
    finished = open_study(folder)
    if job.chosen("report"):
        example = folder / next(iter(finished.findings.run_names), "lda-k20")
        raise InputError(
            f"The report options are for one model's run; name its folder, as in "
            f"{console.option('run', example)}."
        )
    with output_dir.amend(folder) as output, console.working("Writing the report"):
        write_report(finished, output.draft, True, job.exports)
    show_study(finished.findings, folder)
