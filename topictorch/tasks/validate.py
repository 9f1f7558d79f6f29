"""task=validate and tt.validate: do a model's topics recur, match a user's codes and make sense to coders?"""

from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import asdict, replace
from functools import cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from topictorch import console
from topictorch.analysis.checks import Checks, ValidationInfo, ValidationOptions
from topictorch.analysis.coding_files import KEY, read_key, write_key
from topictorch.blocks import row_fingerprints
from topictorch.corpus import Corpus
from topictorch.corpus.variants import encoded_by
from topictorch.errors import FitError, InputError, warn
from topictorch.report.run.writing import write_report
from topictorch.report.validation.terminal import show_validation
from topictorch.report.validation.text import ValidationText
from topictorch.report.validation.validation import Validation, write_validation
from topictorch.results import output_dir, saved_config, sources
from topictorch.results.options import ReportOptions
from topictorch.results.run import RunData
from topictorch.results.run_folder import open_topics, read_fitted, read_run
from topictorch.results.run_info import FIT_ONLY, Validated
from topictorch.settings import require, top_level_defaults
from topictorch.storage.files import explained
from topictorch.tasks.job import Job, load_torch, python_job
from topictorch.tasks.rereading import check_labels, corpus_of, recording
from topictorch.tasks.validate_steps import Request, Subject, check

if TYPE_CHECKING:
    from topictorch.methods.core.model import TopicModel


def run(job: Job) -> None:
    config, asked = job.config, job.chosen("validate")
    ValidationOptions.of(asked)
    job.refuse("method", "k", "holdout", "reference", because="the run's model is used as it is")
    job.refuse(*(f"data.{option}" for option in FIT_ONLY), because="the run's own text settings are used")
    if job.exports:
        raise InputError("task=validate writes its tables as CSV files; to export a run's, use task=report.")
    source, page = job.run_folder(), ReportOptions.of(config["report"]).write
    finished, name = read_run(source), source.resolve().name
    data = saved_config.with_absolute_paths({"data": job.chosen("data")})["data"]
    request = Request.of(job, finished, asked, data, job.chosen("report").get("excerpts"))

    @cache
    def corpus() -> Corpus:
        given = {f"data.{option}": value for option, value in request.data.items()}
        reading = replace(job, config=config | {"data": config["data"] | request.data}, overrides=given)
        with console.working("Reading"):
            return corpus_of(reading, source, is_private=not (request.excerpts and finished.options.excerpts))

    @cache
    def model() -> "TopicModel[Any]":
        load_torch()
        from topictorch.methods.registry import load

        return load(source, config["device"])

    def is_own() -> bool:
        if (fitted := read_fitted(source)) is None:  # as in a run of task=apply, or of a corpus's subset
            return not finished.info.is_applied and "path" not in request.data
        return np.array_equal(fitted, np.unique(row_fingerprints(corpus().row_counts)))

    with (
        output_dir.claim(config["out"], f"{name}-validation", request.replaces) as output,
        recording(job, request.options.refits) as record,
    ):
        checks = check(job, Subject(name, finished, corpus, model, is_own), request, record)
        with console.working("Writing the results"):
            _write(checks, output, page)
            saved_config.write_config(_config(job, checks.info), output.draft)
    show_validation(checks, source, output.folder)
    _mark(source, checks)


def validate(
    model: "TopicModel[Any]",
    corpus: Corpus,
    codes: str | None = None,
    refits: int | None = None,
    *,
    cluster: str | None = None,
    labels: Mapping[int, str] | RunData | None = None,
    excerpts: bool | None = None,
    out: str | PathLike[str] | None = None,
    engine: str | Mapping[str, Any] = "local",
    progress: bool = True,
    **options: Any,
) -> Validation:
    """Check a model on the corpus that it was fitted to. `codes` and `cluster` are columns of `corpus.rows`.

    `labels` names the topics. It may be the model's run, whose merged and hidden topics then count too.
    With `out`, write the folder that task=validate does, or add to it. `engine` is as for `tt.study`. The
    further options are those of `validate.*`, and seed, device, threads, kernels, overwrite and checkpoints.
    """
    from topictorch.methods.core.model import TopicModel
    from topictorch.results.build import build_run

    if not isinstance(model, TopicModel):
        raise InputError(f"validate takes a fitted model, not a {type(model).__name__}; see tt.load.")
    if not isinstance(corpus, Corpus):
        raise InputError(f"validate takes a Corpus, not a {type(corpus).__name__}; see tt.Corpus.from_texts.")
    require(isinstance(cluster, str | None), "cluster", type(cluster).__name__, "a column's name")
    check_labels(model, labels := labels or {})
    require(
        "export" not in options, "export", options.get("export"), "left out, for the tables are CSV files"
    )
    options.setdefault("device", str(model.device))
    options.setdefault("checkpoints", None if out is None else Path(out) / ".checkpoints")
    job = python_job("validate", out, engine, {}, options)
    asked = options | {
        name: given for name, given in dict(codes=codes, refits=refits).items() if given is not None
    }
    ValidationOptions.of(asked)
    sources.refuse_inside([out], [{"data": asdict(corpus.options)}])

    with job.threads_and_kernels():
        shown = ReportOptions.of({} if excerpts is None else {"excerpts": excerpts})
        finished = build_run(model, corpus, shown)
    finished = finished.labelled_like(labels) if isinstance(labels, RunData) else finished.with_labels(labels)
    encoded, is_own = encoded_by(corpus, model.encoder), not finished.info.is_applied
    subject = Subject(f"{model.name}-k{model.k}", finished, lambda: encoded, lambda: model, lambda: is_own)
    request = Request.of(job, finished, asked, {} if cluster is None else {"cluster": cluster}, excerpts)
    with (
        nullcontext() if out is None else output_dir.claim(out, "", request.replaces) as output,
        recording(job, request.options.refits) as record,
    ):
        checks = check(job, subject, replace(request, names_documents=True), record, quiet=not progress)
        if output is not None:
            _write(checks, output, True)
    return Validation(checks)


def _write(checks: Checks, output: output_dir.OutputDir, page: bool) -> None:
    """Coders may hold the page that this replaces, so its key stays."""
    write_validation(checks, output.draft, page)
    with suppress(InputError):  # there is none, or it is damaged
        held = read_key(output.folder / KEY)
        if held.tasks and held.page != checks.tasks.page:
            name = f"{Path(KEY).stem}-{held.page[:12]}.json"
            write_key(held.without_text(), output.draft / name)
            output.user_files.add(name)
            warn(
                f"The coding page is new. To score answers to the earlier one, copy {output.folder / name} "
                f"over {KEY}."
            )


def _config(job: Job, info: ValidationInfo) -> dict[str, Any]:
    """config.yaml, which repeats from any folder all that the commands into this one asked for."""
    config = {key: job.config[key] for key in top_level_defaults()}
    config |= {"seed": info.seed, "out": None, "overwrite": False, "data": dict(info.data)}
    config |= {"validate": asdict(info.options), "report": {} if info.excerpts else {"excerpts": False}}
    return saved_config.with_absolute_paths(config)


def _mark(source: Path, checks: Checks) -> None:
    """Tell the run what was found, for its flags and its methods paragraph. The validation stands anyway."""
    is_dry_run = checks.judged and checks.judged.simulated
    text = ValidationText(replace(checks, judged=None) if is_dry_run else checks)
    recurs = checks.recurrence.recurs if checks.recurrence else []
    coded = (
        [each.members for each in checks.coded.topics if each.pole == "positive"] if checks.coded else None
    )
    found = Validated(recurs, text.paragraph, text.references, coded)
    if not (checks.info.is_own and found.description):
        return
    try:
        known = open_topics(source)  # afresh, since it may have changed during the refits
        if known.validated == found or known.top_words() != checks.info.words:
            return
        if known.recurs and not found.recurs:
            return console.say(f"\n{source} keeps what an earlier validation found, since that made refits.")
        with output_dir.amend(source) as output, console.working("Writing the run's report"):
            finished = replace(read_run(source), validated=found)
            if (source / "report.html").exists():
                finished = finished.with_options(write=True)
            write_report(finished, output)
    except (InputError, FitError, OSError) as error:
        reason = explained(error) if isinstance(error, OSError) else error
        return warn(f"The report in {source} could not be told of this validation. {reason}")
    marks = "marks its fragile topics, and " * bool(text.fragile)
    console.say(f"\nThe run in {source} now {marks}has this validation in its methods paragraph.")
