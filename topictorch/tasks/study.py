"""task=study and tt.study: compare methods and numbers of topics on one corpus."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from topictorch import console
from topictorch.errors import InputError
from topictorch.report.study import terminal
from topictorch.results import output_dir, study_folder
from topictorch.results.options import ReportOptions
from topictorch.selection.options import StudyOptions
from topictorch.settings import defaults, require_choice
from topictorch.tasks import fit, sources
from topictorch.tasks.job import Job
from topictorch.tasks.runtime import load_torch

if TYPE_CHECKING:
    from topictorch.corpus import Corpus
    from topictorch.results.study import Study

_TOP_LEVEL = (
    "seed",
    "device",
    "threads",
    "kernels",
    "overwrite",
    "export",
    "checkpoints",
    "checkpoint_minutes",
)


def run(job: Job) -> None:
    options = StudyOptions.of(job.config["study"])
    job.refuse(
        "method", because="it compares several; use study.methods=[lda] and study.options.lda.eta=0.05"
    )
    job.refuse("holdout", because="it holds out each of study.folds= in turn")
    if options.k is not None or not options.is_of_priors:
        job.refuse("k", because="the numbers of topics to try are in study.k=[10,20,50]")
    fit.check(job)
    study_folder.check(job.config["out"], job.config["overwrite"])
    inputs = fit.read_inputs(job)
    load_torch()
    from topictorch.tasks.study_steps import conduct

    terminal.show_study(conduct(job, options, inputs, terminal.Watcher(), saving=True))


def study(
    corpus: "Corpus",
    methods: Sequence[str] | None = None,
    k: Sequence[int] | None = None,
    *,
    preset: str = "default",
    out: str | PathLike[str] | None = None,
    reference: "Corpus | None" = None,
    engine: str | Mapping[str, Any] = "local",
    report: Mapping[str, Any] | None = None,
    progress: bool = True,
    **options: Any,
) -> "Study":
    """Compare `methods` at each of `k` by cross-validation, and recommend a number of topics.

    With `out`, write the folder that task=study does, and resume from it; without, write nothing.
    `engine` is "ray", or its options, as {"address": "auto"}. `report` holds the options of `report.*`.
    The further options are those of `study.*`, and seed, device, threads, kernels, overwrite, export,
    checkpoints and checkpoint_minutes.
    """
    from topictorch.corpus import Corpus
    from topictorch.tasks.study_steps import conduct

    for given in (corpus, corpus if reference is None else reference):
        if not isinstance(given, Corpus):
            raise InputError(
                f"A study takes a Corpus, not a {type(given).__name__}; see tt.Corpus.from_texts."
            )
    if out is not None:  # the command line's default lies under the working directory
        options.setdefault("checkpoints", Path(out) / study_folder.FITS / "checkpoints")
    config = {
        key: options.pop(key) if key in options and key in _TOP_LEVEL else value
        for key, value in defaults("config").items()
    }
    if hasattr(config["seed"], "item"):  # a numpy number
        config["seed"] = config["seed"].item()
    engine = {"name": engine} if isinstance(engine, str) else {"name": "ray", **engine}
    require_choice("engine", engine["name"], ("local", "ray"))
    config |= {"task": "study", "out": out, "engine": engine, "report": dict(report or {})}
    job = Job(config)
    job.check()
    ReportOptions.of(config["report"])
    grid = {name: value for name, value in (("methods", methods), ("k", k)) if value is not None}
    reference = corpus if reference is None else reference
    sources.refuse_inside([out], [{"data": asdict(each.options)} for each in (corpus, reference)])
    inputs = fit.Inputs(corpus, reference, {} if out is None else sources.describe(corpus, {}))
    watcher = terminal.Watcher(quiet=not progress)
    return conduct(job, StudyOptions.of(options | grid, preset), inputs, watcher, saving=out is not None)


def report_again(job: Job) -> None:
    """task=report, given a study's folder."""
    job.refuse("method", "k", "seed", "study", "data", "holdout", "reference", because="it fits nothing")
    job.refuse("out", because="it writes into the study's own folder")
    folder = job.run_folder()
    finished = study_folder.open_study(folder)
    if job.chosen("report"):
        example = folder / next(iter(finished.runs.values()), "lda-k20")
        raise InputError(
            f"The report options are for one model's run; name its folder, as in "
            f"{console.option('run', example)}."
        )
    with output_dir.amend(folder) as place, console.working("Writing the report"):
        study_folder.write_views(finished, place.draft, True, job.exports)
    terminal.show_study(replace(finished, folder=folder))
