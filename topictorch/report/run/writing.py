"""Writing a whole run into its folder: the data, and then its page and figures."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from topictorch.blocks import row_fingerprints
from topictorch.errors import InputError, warn
from topictorch.report.run.page import run_page
from topictorch.report.style import write_figures
from topictorch.results import labels, run_folder, sources
from topictorch.results.options import FIGURE_EXPORTS, export_formats
from topictorch.results.output_dir import OutputDir
from topictorch.results.run import RunData
from topictorch.results.saved_config import config_of, write_config
from topictorch.storage.files import write_text, writing

if TYPE_CHECKING:
    from topictorch.corpus import Corpus
    from topictorch.methods.core.model import TopicModel

RunT = TypeVar("RunT", bound=RunData)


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
    draft = output.draft
    labels.write(run, draft / labels.NAME)
    config = config_of(model, corpus, run.options, settings)
    run = run.with_labels(_carry_labels_over(run, output, repeats))
    run = run.with_info(export=export_formats(config["export"]))

    sources.write(made_from, draft)
    if "min_df" in corpus.summary and corpus.encoder == model.encoder:  # so the model came from these rows
        run_folder.write_fitted(np.unique(row_fingerprints(corpus.row_counts)), draft)
    model.save(draft / "model")
    write_config(config, draft)
    run_folder.write_measurements(run, draft)
    run_folder.write_rows(run, draft)
    write_report(run, draft)
    _warn_of_own_copies(run, output.folder)
    return run


def adopt_run(output: OutputDir, repeats: Path | None) -> RunData:
    """Give a run that was drafted elsewhere the labels that `write_run` would have given it here."""
    run = run_folder.read_run(output.draft)
    if earlier := _carry_labels_over(run, output, repeats):
        run = run.with_labels(earlier)
        write_report(run, output.draft)
    _warn_of_own_copies(run, output.folder)
    return run


def write_report(run: RunData, draft: Path) -> None:
    """The files that follow the labels and the report's options."""
    run_folder.write_tables(run, draft)
    if run.options.write:
        write_text(draft / "report.html", run_page(run))
        run_folder.write_maps(run, draft)
    if formats := [suffix for suffix in FIGURE_EXPORTS if suffix in run.info.export]:
        from topictorch.report.run.figures import draw_all

        write_figures(draw_all(run), draft, formats)


def _carry_labels_over(run: RunData, output: OutputDir, repeats: Path | None) -> dict[int, str]:
    """The labels of the run being replaced or repeated, if it had these topics. Its file joins the draft."""
    for folder in filter(None, (output.folder, repeats)):
        if not (folder / labels.NAME).exists():
            continue
        try:
            earlier = run_folder.open_topics(folder)
        except InputError as error:
            warn(f"The labels of {folder} were not carried over. {error}")
            continue
        if earlier.labels and earlier.top_words() == run.top_words():
            with writing(output.draft / labels.NAME):
                shutil.copyfile(folder / labels.NAME, output.draft / labels.NAME)
            output.user_files.add(labels.NAME)
            return earlier.labels
    return {}


def _warn_of_own_copies(run: RunData, folder: Path) -> None:
    if not run.options.excerpts and (copies := run_folder.own_copies(folder)):
        warn(
            f"Your own versions of {', '.join(copies)} stay in {folder}, and may hold the documents' text; "
            "move them out before you share the folder."
        )
