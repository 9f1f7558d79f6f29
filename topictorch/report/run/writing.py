"""Writing a whole run into its folder: the data, and then its page and figures."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from topictorch.blocks import row_fingerprints
from topictorch.errors import InputError, warn
from topictorch.report.run.page import run_page
from topictorch.report.run.submission import archive
from topictorch.report.run.submission.files import methods_text, write_topic_table
from topictorch.report.style import write_figures
from topictorch.results import all_rows, labels, run_folder, sources, stored_corpus
from topictorch.results.options import FIGURE_EXPORTS, export_formats
from topictorch.results.output_dir import OutputDir
from topictorch.results.run import RunData
from topictorch.results.saved_config import config_of, write_config
from topictorch.storage import drafts
from topictorch.storage.checksums import checksum, is_untouched, read_manifest
from topictorch.storage.files import write_text, writing

if TYPE_CHECKING:
    from topictorch.corpus import Corpus
    from topictorch.methods.core.model import TopicModel

RunT = TypeVar("RunT", bound=RunData)

_MAY_HOLD_TEXT = (
    "documents*",
    "sample*.parquet",
    "report*.html",
    "topics*.tex",
    "topics*.docx",
    "topics*.pdf",
    "replication*",
)


def write_run(
    output: OutputDir,
    run: RunT,
    model: "TopicModel[Any]",
    corpus: "Corpus",
    settings: Mapping[str, Any],
    made_from: sources.Sources,
    repeats: Path | None = None,
) -> RunT:
    """Fill a claimed folder. `settings` are the top-level options for config.yaml, such as device."""
    from topictorch.methods.steering.model import Steered

    draft = output.draft
    labels.write(run, draft / labels.NAME)
    config = config_of(model, corpus, run.options, settings)
    if earlier := _carry_labels_over(run, output, repeats):
        run = run.labelled_like(earlier)
    run = run.with_info(export=export_formats(config["export"]), k_reason=settings.get("k_reason", ""))

    sources.write(made_from, draft)
    if "min_df" in corpus.summary and corpus.encoder == model.encoder:  # so the model came from these rows
        run_folder.write_fitted(np.unique(row_fingerprints(corpus.row_counts)), draft)
    model.save(draft / "model")
    if isinstance(model, Steered) and model.earlier:
        model.earlier.model.save(draft / archive.START)
    write_config(config, draft)
    run_folder.write_measurements(run, draft)
    if run.means.counts is not None:
        stored_corpus.write(corpus, bool(config["holdout"]), draft)
    run_folder.write_rows(run, draft)
    write_report(run, output)
    _warn_of_own_copies(run, output.folder)
    return run


def adopt_run(output: OutputDir, repeats: Path | None) -> RunData:
    """Give a run that was drafted elsewhere the labels that `write_run` would have given it here."""
    run = run_folder.read_run(output.draft)
    if earlier := _carry_labels_over(run, output, repeats):
        run = run.labelled_like(earlier)
        write_report(run, output)
    _warn_of_own_copies(run, output.folder)
    return run


def write_report(run: RunData, output: OutputDir) -> None:
    """The files that follow the labels and the report's options."""
    draft = output.draft
    run_folder.write_tables(run, draft)
    if run.options.write:
        write_text(draft / "report.html", run_page(run))
        run_folder.write_maps(run, draft)
    if formats := [suffix for suffix in FIGURE_EXPORTS if suffix in run.info.export]:
        from topictorch.report.run.figures import draw_all

        write_figures(draw_all(run), draft, formats)
    for suffix in {"tex", "docx"}.intersection(run.info.export):
        write_topic_table(run, draft / f"topics.{suffix}")
        write_text(draft / "methods.txt", methods_text(run))
    if "zip" in run.info.export:
        archive.write_archive(
            run, draft if (draft / "model").exists() else output.folder, draft / archive.NAME
        )


def own_copies(folder: Path) -> list[str]:
    """What the user edited or saved in a run's folder that may hold text or counts. It is never deleted."""
    files = (file for pattern in _MAY_HOLD_TEXT for file in folder.glob(pattern))
    listed, parts = read_manifest(folder), folder / all_rows.FOLDER
    names = [file.name for file in files if file.is_dir() or not is_untouched(file)]
    if (
        all_rows.part_name(parts.name, 0) in listed and parts.is_dir()
    ):  # the run's own, so judged by its files
        names.remove(parts.name)
        in_parts = (f"{parts.name}/{name}" for name in drafts.names_in(parts))
        names += [name for name in in_parts if checksum(folder / name) != listed.get(name)]
    return sorted({*names, *(page.parent.name for page in folder.glob("*/coding.html"))})  # validations


def _carry_labels_over(run: RunData, output: OutputDir, repeats: Path | None) -> RunData | None:
    """The run being replaced or repeated, if it has labels for these topics. Their file joins the draft."""
    for folder in filter(None, (output.folder, repeats)):
        if not (folder / labels.NAME).exists():
            continue
        if run.labels and is_untouched(folder / labels.NAME):  # nobody typed them, and the new ones are newer
            continue
        try:
            earlier = run_folder.open_topics(folder)
        except InputError as error:
            warn(f"The labels of {folder} were not carried over. {error}")
            continue
        if (earlier.labels or earlier.merging) and earlier.top_words() == run.top_words():
            with writing(output.draft / labels.NAME):
                shutil.copyfile(folder / labels.NAME, output.draft / labels.NAME)
            output.user_files.add(labels.NAME)
            return earlier
    return None


def _warn_of_own_copies(run: RunData, folder: Path) -> None:
    if not run.options.excerpts and (copies := own_copies(folder)):
        warn(
            f"Your own versions of {', '.join(copies)} stay in {folder}, and may hold the documents' text; "
            "move them out before you share the folder."
        )
