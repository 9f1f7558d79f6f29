"""task=replicate: make an archive's or a run's tables again, and say whether they match its own."""

import shutil
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from topictorch import __version__, console
from topictorch.corpus import Corpus, read
from topictorch.errors import FitError, InputError, warn
from topictorch.report.run.submission import archive
from topictorch.report.run.submission.formats import as_latex
from topictorch.report.run.submission.table import topic_table
from topictorch.results import labels, output_dir, run_folder, saved_config, sources, stored_corpus
from topictorch.results.means import Means
from topictorch.results.run import TABLE_WORDS, RunData
from topictorch.storage.checksums import is_untouched
from topictorch.storage.files import write_text
from topictorch.tasks.job import Job, load_torch

if TYPE_CHECKING:
    from topictorch.methods.core.model import TopicModel

_TOLERANCE = 1e-3  # between devices, which round differently
_IDENTICAL, _CLOSE = "identical", f"equal to within {_TOLERANCE}"
_OTHER_TOPICS = "A new fit did NOT give the same topics"
_FINDING_THE_DATA = ("path", "metadata", "vocabulary", "cache")


def run(job: Job) -> None:
    fixed = [f"data.{option}" for option in job.config["data"] if option not in _FINDING_THE_DATA]
    job.refuse(
        *("method", "k", "seed", "holdout", "reference", "report", "export", *fixed),
        because="it repeats the run as it was",
    )
    folder = job.run_folder()
    original, config = run_folder.read_run(folder), saved_config.read(folder / saved_config.NAME)
    name = f"{folder.resolve().name}-replicated"
    with output_dir.claim(job.config["out"], name, job.config["overwrite"]) as output:
        with console.working("Reading"):
            corpus, findings = _corpus(job, folder, config, original)
        again = original
        if corpus is not None:
            load_torch()
            # Threads and kernels bear on the rounding.
            as_then = {key: config[key] for key in ("threads", "kernels") if key not in job.overrides}
            with replace(job, config=job.config | as_then).threads_and_kernels(), console.working("Fitting"):
                model, finding = _model(folder, original, corpus, config["holdout"], job.config["device"])
                again = _scored(original, model, corpus)
                _write_tables(again, output.draft)
            findings.append(finding)
        else:
            _write_tables(again, output.draft)
        if original.all_rows:
            findings.append(
                f"That is a sample. The sizes and means of all {original.n_rows:,} rows are taken over as "
                "they are; to make those again, use task=apply on the original documents."
            )
        verdicts = {
            file.name: _compared(file, folder / file.name) for file in sorted(output.draft.glob("*.csv"))
        }
        lines = [*findings, *(f"  {name:<22}{verdict}" for name, verdict in verdicts.items())]
        write_text(output.draft / "replication.txt", "\n".join(lines) + "\n")
    console.say("\n".join([*lines, f"The tables are in {output.folder}"]))
    if different := [name for name, verdict in verdicts.items() if verdict not in (_IDENTICAL, _CLOSE)]:
        hint = f" If you have changed {labels.NAME} since they were written, run task=report first."
        hint *= not is_untouched(folder / labels.NAME)
        if (version := original.info.versions["topictorch"]) != __version__:
            hint += f" They were made by topictorch {version}, and this is {__version__}; see its changelog."
        raise FitError(
            f"These tables do not match those of {folder.resolve().name}: {', '.join(different)}.{hint}"
        )
    is_other = any(finding.startswith(_OTHER_TOPICS) for finding in findings)
    console.say("Every table matches" + (", but only with the stored model." if is_other else "."))


def _corpus(job: Job, folder: Path, config: dict[str, Any], run: RunData) -> tuple[Corpus | None, list[str]]:
    """From the documents if the user names them, or else from the stored counts; and what to say of that."""
    if job.config["data"]["path"] is None:
        if (corpus := stored_corpus.read(folder)) is not None:
            return corpus, [f"Read the word counts of {len(corpus):,} documents."]
        return None, [
            "There are no word counts here, so nothing was fitted, and the tables come from the stored "
            "scores and means. To fit again from the original documents, add data.path=FILE."
        ]
    options = config["data"] | sources.stored_word_lists(folder, config, ()) | job.chosen("data")
    options |= {} if run.options.excerpts else {"cache": False}
    corpus = read(encoder=run_folder.read_encoder(folder) if run.info.is_applied else None, **options)
    if len(corpus) != len(run.rows):
        raise InputError(
            f"{options['path']} has {len(corpus):,} rows, and the run had {len(run.rows):,}; name the "
            "original documents, or leave out data.path."
        )
    then, now = (
        each["files"].get("data.path") for each in (sources.read(folder), sources.describe(corpus, {}))
    )
    state = "was not recorded" if then is None else "has changed"
    state = "is the recorded one" if then and now and then["checksum"] == now["checksum"] else state
    return corpus, [f"Read the text of {len(corpus):,} documents, whose checksum {state}."]


def _model(
    folder: Path, run: RunData, corpus: Corpus, holdout: float, device: str
) -> tuple["TopicModel[Any]", str]:
    """A new fit if it has the stored model's topics, since the labels belong to those; and what to say."""
    from topictorch.corpus.folds import hold_out
    from topictorch.methods.registry import load
    from topictorch.metrics import match_topics

    stored = load(folder, device)
    if run.info.is_applied:
        return stored, "Scored them with the stored model, which was fitted to other documents."
    start = {"start": folder / archive.START} if "earlier_topics" in stored.summary else {}
    if start and not start["start"].exists():
        return stored, "Scored them with the stored model, since the one that it started from was not kept."
    fresh = stored.build(stored.k, stored.seed, **asdict(stored.options) | start)
    fresh.fit(hold_out(fresh.prepared(corpus), holdout, stored.seed)[0], device)
    if fresh.top_words(TABLE_WORDS) == stored.top_words(TABLE_WORDS):
        return fresh, f"Fitted {run.info.title} again, and found the same {fresh.k:,} topics."
    how = "its vocabulary differs"
    if fresh.vocabulary == stored.vocabulary:
        cosines = match_topics(stored.topic_word, fresh.topic_word, stored.scores == "signed").cosine
        how = f"the cosines of matched topics are {cosines.min():.3f} to {cosines.max():.3f}"
    warn(
        "A new fit gave other top words than the stored model has. Another device, number of threads or "
        "version can do that, as can a model that was fitted in Python to a part of these documents."
    )
    return stored, f"{_OTHER_TOPICS}: {how}. The tables come from the stored model."


def _scored(run: RunData, model: "TopicModel[Any]", corpus: Corpus) -> RunData:
    """`run`, with all that the model and the corpus give worked out again."""
    from topictorch.results.build import build_run

    is_taken_over = corpus.texts is None or run.info.is_applied or run.measurements.coherence_on_reference
    options = replace(run.options, excerpts=True)  # which keeps the counts
    fresh = build_run(model, corpus, options, run.measurements if is_taken_over else None)
    again = replace(
        run,
        measurements=replace(fresh.measurements, sizes=(run if run.all_rows else fresh).measurements.sizes),
        rows=run.rows.with_columns(fresh.scores),
        candidates=fresh.candidates,
        similarity=fresh.similarity,
        means=fresh.means,
    )
    if run.means.counts is not None or run.all_rows:
        return again
    # What was merged or regrouped without the counts is worked out in the same way now.
    tables = {key: table for key, table in again.adjusted_tables.items() if key in run.means.tables}
    return replace(again, means=Means(tables=tables))


def _write_tables(run: RunData, draft: Path) -> None:
    run_folder.write_tables(run.with_info(export=[]), scratch := draft / "run")
    if not run.all_rows:
        run_folder.write_documents(run, scratch / "documents.csv")
    for file in scratch.glob("*.csv"):
        file.rename(draft / file.name)
    shutil.rmtree(scratch)
    write_text(draft / "topics.tex", as_latex(topic_table(run)))


def _compared(ours: Path, theirs: Path) -> str:
    if not theirs.is_file():
        return "has nothing to be compared with"
    contents = [file.read_bytes().replace(b"\r\n", b"\n") for file in (ours, theirs)]
    if contents[0] == contents[1]:
        return _IDENTICAL
    try:
        new, old = (pl.read_csv(content, infer_schema=False) for content in contents)
    except pl.exceptions.PolarsError:
        return "differs: the stored table cannot be read"
    if (new.columns, len(new)) != (old.columns, len(old)):
        return "differs in its rows or columns"
    for name in new.columns:
        gap = (new[name].cast(pl.Float64, strict=False) - old[name].cast(pl.Float64, strict=False)).abs()
        if (wrong := new[name].ne_missing(old[name]) & ~(gap <= _TOLERANCE).fill_null(False)).any():
            return f"differs in {name}, first in row {wrong.arg_true()[0] + 1:,}"
    return _CLOSE
