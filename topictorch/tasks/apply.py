"""task=apply: score new documents with a finished run's model and text settings."""

from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from topictorch import console
from topictorch.blocks import row_fingerprints
from topictorch.corpus import Corpus, Encoder, read
from topictorch.corpus.corpus import reading_of
from topictorch.corpus.source import opened
from topictorch.errors import InputError
from topictorch.report.run.terminal import show_run
from topictorch.report.run.writing import write_run
from topictorch.results import all_rows, output_dir, sources
from topictorch.results.options import ReportOptions
from topictorch.results.run import RunData
from topictorch.results.run_folder import open_topics, read_encoder, read_fitted, write_fitted
from topictorch.results.run_info import FIT_ONLY, HeldOut
from topictorch.tasks.job import Job, load_torch
from topictorch.tasks.scoring import Scoring

if TYPE_CHECKING:
    from topictorch.methods.core.model import TopicModel

_MOST_BYTES = 2**31  # of the rows that are scored in memory, however few they are
_SAMPLE = 50_000  # of more rows than that, for the map, the excerpts and the held-out figure
_MOST_HELD_OUT = 30_000_000  # entries of the counts. Measuring takes several copies of them.


def run(job: Job) -> None:
    config = job.config
    job.refuse("method", "k", "seed", "holdout", because="the run's model is used as it is")
    job.refuse(*(f"data.{option}" for option in FIT_ONLY), because="the run's own text settings are used")
    source = job.run_folder()
    if config["data"]["path"] is None:
        raise InputError("task=apply needs the new documents; add data.path=FILE.")
    if config["out"] is not None and Path(config["out"]).expanduser().resolve() == source.resolve():
        raise InputError("out= is the run that is being applied; choose another folder for the new scores.")
    earlier = None if (source / "model.json").exists() else open_topics(source)  # a model may be saved alone
    fitted = read_fitted(source)
    options = ReportOptions.of(job.report_options(asdict(earlier.options) if earlier else {}))
    job = replace(job, config=config | {"report": asdict(options)})

    name, data = f"{source.resolve().name}-applied", job.chosen("data") | job.privacy
    with ExitStack() as cleanup, output_dir.claim(config["out"], name, config["overwrite"]) as output:
        with console.working("Reading"):
            encoder = read_encoder(source)
            corpus = _read(encoder, data, earlier)
            reference = job.read_reference(encoder)
            job.refuse_changed_inputs(made_from := sources.describe(corpus, config))
        console.say("\n".join(corpus.notes))
        load_torch()
        with job.threads_and_kernels(), ExitStack() as step:
            step.enter_context(console.working("Scoring"))
            from topictorch.methods.registry import load
            from topictorch.results.build import build_run, measure_topics

            model = load(source, config["device"])
            n_all = corpus.input_rows
            job.check_exports(n_all or len(corpus), model.k, corpus.rows.width, in_parts=bool(n_all))
            # Coherence describes the topics, and a few new documents would count it badly.
            if earlier and not reference:
                measured = earlier.measurements
            else:
                measured = measure_topics(model, reference or corpus, is_reference=reference is not None)
            unknown = {key: corpus.summary["unknown_words"][key] for key in ("terms", "tokens")}
            measured = replace(measured, heldout=_heldout(model, corpus, fitted), unknown_words=unknown)
            applied = build_run(model, corpus, options, measured)
            applied = applied.labelled_like(earlier) if earlier else applied
            if n_all:
                step.close()
                applied = Scoring(job, data, corpus, made_from).of_all_rows(applied, model, output, cleanup)
                step.enter_context(console.working("Writing the results"))
            applied = write_run(output, applied, model, corpus, config, made_from, job.repeated_run)
        if fitted is not None:
            write_fitted(fitted, output.draft)
    show_run(applied, output.folder)


def _read(encoder: Encoder, data: dict[str, Any], earlier: RunData | None) -> Corpus:
    """All the rows, or a sample if the user asks for one or they are more than ordinary."""
    # The seed of the run's own sample would draw only rows of its archive that the model has seen.
    seed: dict[str, Any] = {"sample_seed": earlier.info.data.get("sample_seed", 0) + 1} if earlier else {}
    if data.get("sample") is not None:
        return read(encoder=encoder, **seed | data)
    given, options, log, usual = reading_of(data["path"], encoder.columns, data)
    with opened(given, options, log, usual) as reading:
        rows, size = 0, 0.0
        for batch in reading.stream:
            rows, size = rows + batch.height, size + batch.estimated_size()
            if rows > all_rows.ORDINARY or size > _MOST_BYTES:
                break
        else:
            return Corpus.of(reading.whole(), options, encoder)
    return _read(encoder, data | {"sample": min(_SAMPLE, -(-rows // 10))}, earlier)


def _heldout(model: "TopicModel[Any]", corpus: Corpus, fitted: np.ndarray | None) -> HeldOut | None:
    """The model's own measure of the documents that were not in its corpus."""
    from topictorch.results.build import measure_heldout

    if fitted is None:
        console.say("There is no held-out figure, since it is not known which documents the model has seen.")
        return None
    entries = np.diff(corpus.row_counts.indptr)
    has_words = entries > 0
    is_new = has_words & ~np.isin(row_fingerprints(corpus.row_counts), fitted)
    if seen := int((has_words & ~is_new).sum()):
        console.say(f"{seen:,} of the documents were in the run's own corpus, and do not count as held out.")
    if entries[is_new].sum() > _MOST_HELD_OUT:
        is_new &= (
            np.random.default_rng(model.seed).random(len(is_new)) < _MOST_HELD_OUT / entries[is_new].sum()
        )
        console.say(f"The held-out figure is from a random {is_new.sum():,} of the new documents.")
    if is_new.any():
        with suppress(InputError):  # too few tokens to measure
            return measure_heldout(model, corpus.row_counts[is_new], int(is_new.sum()))
    return None
