"""A run's folder: writing it, and opening it again without the model or the source file."""

import io
import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from itertools import product
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from topictorch.blocks import row_fingerprints
from topictorch.errors import MAKE_ROOM, InputError, explaining_memory, warn
from topictorch.report.style import save_figure
from topictorch.results import exports, labels, output_dir
from topictorch.results.maps import Maps
from topictorch.results.options import FIGURE_EXPORTS, TABLE_EXPORTS, ReportOptions, export_formats
from topictorch.results.output_dir import Destination
from topictorch.results.provenance import config_of, write_config
from topictorch.results.run import Run
from topictorch.storage import drafts
from topictorch.storage.checksums import damaged_run, is_untouched, read_manifest, verify
from topictorch.storage.files import read_versioned, write_json, write_text, writing
from topictorch.tasks import sources

if TYPE_CHECKING:
    from topictorch.corpus import Corpus
    from topictorch.methods.core.model import TopicModel

FORMAT = 1
INTERNAL = "internal"  # what task=report and task=apply need, beyond the files that users read
_TABLES = ("design", "candidates", "typical", "snippets")
_MAPS = f"{INTERNAL}/maps.json"
_FITTED = f"{INTERNAL}/fitted.npy"
_UNREADABLE = OSError, EOFError, ValueError, KeyError, TypeError, pl.exceptions.PolarsError


@explaining_memory(MAKE_ROOM)
def save_run(
    model: "TopicModel[Any]",
    corpus: "Corpus",
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    export: Sequence[str] = (),
    **report_options: Any,
) -> Run:
    """Write a run's folder, as the command line does. The further options are those of `report.*`."""
    sources.refuse_inside([out], [{"data": asdict(corpus.options)}])
    with output_dir.claim(out, f"{model.name}-k{model.k}", overwrite) as place:
        run = Run.of(model, corpus, **report_options)
        run = write_run(place, run, model, corpus, {"export": export}, sources.describe(corpus, {}))
    return run


def write_run(
    place: Destination,
    run: Run,
    model: "TopicModel[Any]",
    corpus: "Corpus",
    settings: Mapping[str, Any],
    made_from: sources.Sources,
    repeats: Path | None = None,
) -> Run:
    """Fill a claimed folder. `settings` are the top-level options for config.yaml, such as device."""
    draft = place.draft
    labels.write(run, draft / labels.NAME)
    run = run.with_labels(_carry_labels_over(run, place, repeats))
    config = config_of(model, corpus, run.options, settings)
    run = replace(run, facts={"format": FORMAT, **run.facts, "export": export_formats(config["export"])})

    sources.write(made_from, draft)
    _write_array(draft / INTERNAL / "similarity.npy", run.similarity)
    if "min_df" in corpus.summary and corpus.encoder == model.encoder:  # so the model came from these rows
        write_fitted(np.unique(row_fingerprints(corpus.row_counts)), draft)
    model.save(draft / "model")
    write_json(draft / "metrics.json", run.metrics)
    write_config(config, draft)
    _warn_of_own_copies(run, place.folder)
    write_views(run, draft, documents=True)
    return run


def adopt_run(place: Destination, repeats: Path | None) -> Run:
    """Give a run that was drafted elsewhere the labels that `write_run` would have given it here."""
    run = open_run(place.draft)
    if earlier := _carry_labels_over(run, place, repeats):
        run = run.with_labels(earlier)
        write_views(run, place.draft)
    _warn_of_own_copies(run, place.folder)
    return run


def own_copies(folder: Path) -> list[str]:
    """Tables of documents and reports that the user edited or saved there, which are never deleted."""
    files = [*folder.glob("documents*"), *folder.glob("report*.html")]
    return sorted(file.name for file in files if not is_untouched(file))


def _warn_of_own_copies(run: Run, folder: Path) -> None:
    if not run.options.excerpts and (copies := own_copies(folder)):
        warn(
            f"Your own versions of {', '.join(copies)} stay in {folder}, and may hold the documents' text; "
            "move them out before you share the folder."
        )


def write_views(run: Run, draft: Path, documents: bool = False) -> None:
    """Write the files that follow the labels and the report's options, and if asked the documents' too."""
    write_json(draft / "run.json", run.facts | {"report": asdict(run.options)})
    for name in _TABLES if documents else ["design"]:
        with writing(file := draft / INTERNAL / f"{name}.parquet"):
            file.parent.mkdir(exist_ok=True)
            getattr(run, name).write_parquet(file)
    if documents:
        run.export(draft / "documents.csv", overwrite=True)
        run.export(draft / "documents.parquet", overwrite=True)
    tables = {
        "topics": run.word_table(),
        "topics_negative": run.word_table(pole="negative") if run.kind == "signed" else None,
        "topic_summary": run.topic_table,
        "trends": run.trend_table,
        "groups": run.group_table,
    }
    for name, table in tables.items():
        if table is not None:
            exports.write_csv(table, draft / f"{name}.csv")
    for suffix in TABLE_EXPORTS:
        if suffix in run.facts["export"]:
            run.export(draft / f"documents.{suffix}", overwrite=True)
    if run.options.write:
        run.export(draft / "report.html", overwrite=True)
        write_text(draft / _MAPS, Maps(run.document_map, run.topic_map).to_json())
    if formats := [suffix for suffix in FIGURE_EXPORTS if suffix in run.facts["export"]]:
        write_figures(run.figures(), draft, formats)


def write_figures(figures: Mapping[str, Any], draft: Path, formats: Sequence[str]) -> None:
    for (name, figure), suffix in product(figures.items(), formats):
        with writing(draft / "figures" / f"{name}.{suffix}"):
            save_figure(figure, draft / "figures" / name, [suffix])


def write_fitted(fingerprints: np.ndarray, draft: Path) -> None:
    _write_array(draft / _FITTED, fingerprints)


def read_fitted(folder: Path) -> np.ndarray | None:
    """The fingerprints of the rows that a run's model came from, if those are known."""
    file, written = folder / _FITTED, read_manifest(folder).get(_FITTED)
    try:
        return np.load(verify(file, written)) if written or file.exists() else None
    except _UNREADABLE:
        raise damaged_run(file) from None


def is_whole(folder: Path) -> bool:
    """Whether a run still has all that it is read from."""
    listed = read_manifest(folder)
    try:
        for name in listed:
            if name.startswith((INTERNAL, "model/")) or name.endswith((".json", ".parquet")):
                verify(folder / name, listed[name])
    except _UNREADABLE:
        return False
    return "run.json" in listed


def open_run(path: str | PathLike[str]) -> Run:
    """Read a run's folder, with the labels as they now stand. This needs neither torch nor the corpus."""
    return _open(path, None)


def open_topics(path: str | PathLike[str]) -> Run:
    """A run without its documents, which can fill a gigabyte: its words, labels, measures and options."""
    return _open(path, 0)


def _open(path: str | PathLike[str], n_rows: int | None) -> Run:
    folder = Path(path).expanduser()
    drafts.recover(folder)
    file, listed = folder / "run.json", read_manifest(folder)

    def checked(name: str) -> Path:
        nonlocal file
        return verify(file := folder / name, listed.get(name))

    if not file.is_file():
        inside = sorted(folder.glob("*/run.json"))
        hint = f"try {inside[0].parent}" if inside else "name the folder that a fit wrote"
        fault = "is not a run's folder" if folder.exists() else "does not exist"
        raise InputError(f"{path} {fault}; {hint}.")
    try:
        facts = read_versioned(file, FORMAT)
        checked("run.json")
        options = ReportOptions.of(facts.pop("report"))
        metrics = json.loads(checked("metrics.json").read_text(encoding="utf-8"))
        file = folder / "documents.parquet"
        rows = _read_table(file if n_rows == 0 else checked(file.name), n_rows)
        similarity = np.load(checked(f"{INTERNAL}/similarity.npy"))
        tables: dict[str, Any] = {
            name: _read_table(checked(f"{INTERNAL}/{name}.parquet")) for name in _TABLES
        }
        if (folder / _MAPS).exists():
            tables["drawn"] = Maps.from_json(checked(_MAPS).read_text(encoding="utf-8"))
    except InputError:
        raise
    except _UNREADABLE:
        raise damaged_run(file) from None
    named = labels.read(folder / labels.NAME, len(similarity))
    return Run(facts, metrics, rows, similarity=similarity, labels=named, options=options, **tables)


def _carry_labels_over(run: Run, place: Destination, repeats: Path | None) -> dict[int, str]:
    """The labels of the run being replaced or repeated, if it had these topics. Its file joins the draft."""
    for folder in filter(None, (place.folder, repeats)):
        if not (folder / labels.NAME).exists():
            continue
        try:
            earlier = open_topics(folder)
        except InputError as error:
            warn(f"The labels of {folder} were not carried over. {error}")
            continue
        if earlier.labels and earlier.top_words() == run.top_words():
            with writing(place.draft / labels.NAME):
                shutil.copyfile(folder / labels.NAME, place.draft / labels.NAME)
            place.users.add(labels.NAME)
            return earlier.labels
    return {}


def _read_table(file: Path, n_rows: int | None = None) -> pl.DataFrame:
    with file.open("rb") as stream:  # polars would read a path as a pattern
        return pl.read_parquet(stream, n_rows=n_rows)


def _write_array(file: Path, array: np.ndarray) -> None:
    np.save(packed := io.BytesIO(), array)  # numpy does not notice every failure to write a file
    with writing(file):
        file.write_bytes(packed.getbuffer())
