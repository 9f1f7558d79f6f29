"""task=effects and tt.effects: how a model's topics depend on the documents' other columns."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from topictorch import console
from topictorch.analysis.estimates import Estimates, KnownTopics
from topictorch.analysis.merging import Merging
from topictorch.analysis.options import EffectsOptions
from topictorch.corpus import Corpus
from topictorch.corpus.variants import encoded_by, role_column
from topictorch.errors import InputError
from topictorch.report.effects.effects import Effects, write_effects
from topictorch.report.effects.terminal import show_effects
from topictorch.results import output_dir, saved_config, sources
from topictorch.results.options import FIGURE_EXPORTS, ReportOptions
from topictorch.results.run import RunData
from topictorch.results.run_folder import open_topics
from topictorch.results.run_info import FIT_ONLY
from topictorch.settings import require, top_level_defaults
from topictorch.storage.finished import FinishedWork
from topictorch.tasks import batch
from topictorch.tasks.job import Job, load_torch, python_job
from topictorch.tasks.rereading import check_labels, corpus_of, recording

if TYPE_CHECKING:
    from topictorch.analysis.effects import Sample
    from topictorch.methods.core.model import TopicModel


def run(job: Job) -> None:
    config, options = job.config, EffectsOptions.of(job.config["effects"])
    job.refuse("method", "k", "holdout", "reference", because="the run's model is used as it is")
    job.refuse(*(f"data.{option}" for option in FIT_ONLY), because="the run's own text settings are used")
    source, page = job.run_folder(), ReportOptions.of(config["report"]).write
    earlier = open_topics(source)
    options.merged(earlier.k)
    _check_exports(job)
    with output_dir.claim(config["out"], f"{source.resolve().name}-effects", config["overwrite"]) as output:
        with console.working("Reading"):
            corpus = corpus_of(job, source, is_private=not earlier.options.excerpts)
        load_torch()
        from topictorch.analysis.effects import Sample
        from topictorch.methods.registry import load

        # A report made since may have chosen other clusters than the run's config.yaml has.
        cluster = job.chosen("data").get("cluster", earlier.info.columns["cluster"])
        sample = Sample.of(corpus, options, cluster)
        with recording(job, repr(options)) as finished:
            model = load(source, config["device"])
            estimates = _estimate(
                job,
                model,
                corpus,
                sample,
                options,
                finished,
                _known(model, earlier),
                is_applied=earlier.info.is_applied,
            )
            with console.working("Writing the results"):
                write_effects(estimates, output.draft, page, job.exports)
                saved_config.write_config(_config(job, options), output.draft)
    show_effects(estimates, output.folder)


def effects(
    model: "TopicModel[Any]",
    corpus: Corpus,
    formula: str,
    cluster: str | None = None,
    refits: int | None = None,
    *,
    labels: Mapping[int, str] | RunData | None = None,
    out: str | PathLike[str] | None = None,
    engine: str | Mapping[str, Any] = "local",
    progress: bool = True,
    **options: Any,
) -> Effects:
    """Regress each topic on `formula`, whose names are columns of `corpus.rows`.

    `labels` names the topics. It may be the model's run, whose merged and hidden topics then count too.
    With `out`, write the folder that task=effects does. `engine` is as for `tt.study`. The further options
    are those of `effects.*`, and seed, device, threads, kernels, overwrite, export and checkpoints.
    """
    from topictorch.analysis.effects import Sample
    from topictorch.methods.core.model import TopicModel

    if not isinstance(model, TopicModel):
        raise InputError(f"effects takes a fitted model, not a {type(model).__name__}; see tt.load.")
    require(cluster is None or isinstance(cluster, str), "cluster", type(cluster).__name__, "a column's name")
    known = _known(model, labels or {})
    if not isinstance(corpus, Corpus):
        raise InputError(f"effects takes a Corpus, not a {type(corpus).__name__}; see tt.Corpus.from_texts.")
    options.setdefault("device", str(model.device))
    options.setdefault("checkpoints", None if out is None else Path(out) / ".checkpoints")
    job = python_job("effects", out, engine, {}, options)
    _check_exports(job)
    chosen = EffectsOptions.of({**options, "formula": formula, "refits": refits})
    corpus = encoded_by(corpus, model.encoder)
    sample = Sample.of(corpus, chosen, role_column(corpus, "cluster") if cluster is None else cluster)
    sources.refuse_inside([out], [{"data": asdict(corpus.options)}])
    claimed = nullcontext() if out is None else output_dir.claim(out, "", job.config["overwrite"])
    with claimed as output, recording(job, repr(chosen)) as finished:
        estimates = _estimate(job, model, corpus, sample, chosen, finished, known, quiet=not progress)
        if output is not None:
            write_effects(estimates, output.draft, True, job.exports)
    return Effects(estimates)


def _check_exports(job: Job) -> None:
    if other := [suffix for suffix in job.exports if suffix not in (*FIGURE_EXPORTS, "tex")]:
        raise InputError(
            f"task=effects exports only figures and LaTeX, not {other[0]}; its tables are CSV files, and "
            "task=report exports the run's."
        )


def _known(model: "TopicModel[Any]", labels: Mapping[int, str] | RunData) -> KnownTopics:
    check_labels(model, labels)
    if not isinstance(labels, RunData):
        return KnownTopics(model.labels | dict(labels), Merging(model.k))
    fragile = [topic for topic in labels.fragile if [topic] in labels.merging.members]
    return KnownTopics(labels.labels, labels.merging, fragile)


def _estimate(
    job: Job,
    model: "TopicModel[Any]",
    corpus: Corpus,
    sample: "Sample",
    options: EffectsOptions,
    finished: FinishedWork,
    known: KnownTopics,
    quiet: bool = False,
    is_applied: bool = False,
) -> Estimates:
    from topictorch.analysis.effects import estimate_effects
    from topictorch.analysis.refits import Fits
    from topictorch.results.build import sample_name

    config, home = job.config, model.device
    with job.threads_and_kernels(), batch.engine_for([job]) as engine, console.counter(quiet) as report:
        fits = Fits(engine, finished, report, config["device"], config["kernels"])
        try:
            model.to(home if config["engine"]["name"] == "local" else "cpu")  # a worker has its own GPU
            return estimate_effects(
                model, corpus, sample, options, fits, config["seed"], known, sample_name(corpus), is_applied
            )
        finally:
            model.to(home)


def _config(job: Job, options: EffectsOptions) -> dict[str, Any]:
    """config.yaml, which repeats the analysis from any folder."""
    config = {key: job.config[key] for key in top_level_defaults()} | {"out": None, "overwrite": False}
    config |= {"data": job.chosen("data"), "effects": asdict(options)}
    return saved_config.with_absolute_paths(config)
