"""A run's folder: writing it, and opening it again without the model or the source file."""

import json
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from topictorch.errors import MAKE_ROOM, InputError, explaining_memory
from topictorch.files import read_versioned
from topictorch.report import exports
from topictorch.report.maps import Maps
from topictorch.report.options import FIGURE_EXPORTS, TABLE_EXPORTS, ReportOptions, export_formats
from topictorch.report.run import Run
from topictorch.report.style import save_figure
from topictorch.tasks import destination, labels
from topictorch.tasks.destination import Destination
from topictorch.tasks.reproducing import config_of, row_fingerprints, write_config

if TYPE_CHECKING:
    from topictorch.corpus import Corpus
    from topictorch.methods.base import TopicModel

FORMAT = 1
INTERNAL = "internal"  # what task=report and task=apply need, beyond the files that users read
_TABLES = ("design", "candidates", "typical", "snippets")
_MAPS = f"{INTERNAL}/maps.json"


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
    with destination.claim(out, f"{model.name}-k{model.k}", overwrite) as place:
        run = Run.of(model, corpus, **report_options)
        run = write_run(place, run, model, corpus, {"export": export})
    return run


def write_run(
    place: Destination, run: Run, model: "TopicModel[Any]", corpus: "Corpus", settings: Mapping[str, Any]
) -> Run:
    """Fill a claimed folder. `settings` are the top-level options for config.yaml, such as device."""
    draft = place.draft
    labels.write(run, draft / labels.NAME)
    run = run.with_labels(_carry_labels_over(run, place))
    config = config_of(model, corpus, run.options, settings)
    run = replace(run, facts={"format": FORMAT, **run.facts, "export": export_formats(config["export"])})

    (draft / INTERNAL).mkdir()
    np.save(draft / INTERNAL / "similarity.npy", run.similarity)
    if "min_df" in corpus.summary and corpus.encoder == model.encoder:  # so the model came from these rows
        np.save(draft / INTERNAL / "fitted.npy", np.unique(row_fingerprints(corpus.row_counts)))
    model.save(draft / "model")
    _write_json(draft / "metrics.json", run.metrics)
    write_config(config, draft)
    write_views(run, draft, documents=True)
    return run


def adopt_run(place: Destination) -> Run:
    """Give a run that was drafted elsewhere the labels that `write_run` would have given it here."""
    run = open_run(place.draft)
    if earlier := _carry_labels_over(run, place):
        run = run.with_labels(earlier)
        write_views(run, place.draft)
    return run


def write_views(run: Run, draft: Path, documents: bool = False) -> None:
    """Write the files that follow the labels and the report's options, and if asked the documents' too."""
    _write_json(draft / "run.json", run.facts | {"report": asdict(run.options)})
    (draft / INTERNAL).mkdir(exist_ok=True)
    for name in _TABLES if documents else ["design"]:
        getattr(run, name).write_parquet(draft / INTERNAL / f"{name}.parquet")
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
        (draft / _MAPS).write_text(Maps(run.document_map, run.topic_map).to_json(), encoding="utf-8")
    if formats := [suffix for suffix in FIGURE_EXPORTS if suffix in run.facts["export"]]:
        for name, figure in run.figures().items():
            save_figure(figure, draft / "figures" / name, formats)


def open_run(path: str | PathLike[str]) -> Run:
    """Read a run's folder, with the labels as they now stand. This needs neither torch nor the corpus."""
    return _open(path, None)


def open_topics(path: str | PathLike[str]) -> Run:
    """A run without its documents, which can fill a gigabyte: its words, labels, measures and options."""
    return _open(path, 0)


def _open(path: str | PathLike[str], n_rows: int | None) -> Run:
    folder = Path(path).expanduser()
    file = folder / "run.json"
    if not file.is_file():
        inside = sorted(folder.glob("*/run.json"))
        hint = f"try {inside[0].parent}" if inside else "name the folder that a fit wrote"
        fault = "is not a run's folder" if folder.exists() else "does not exist"
        raise InputError(f"{path} {fault}; {hint}.")
    try:
        facts = read_versioned(file, FORMAT)
        options = ReportOptions.of(facts.pop("report"))
        metrics = json.loads((file := folder / "metrics.json").read_text(encoding="utf-8"))
        rows = _read_table(file := folder / "documents.parquet", n_rows)
        similarity = np.load(file := folder / INTERNAL / "similarity.npy")
        tables: dict[str, Any] = {}
        for name in _TABLES:
            tables[name] = _read_table(file := folder / INTERNAL / f"{name}.parquet")
        if (file := folder / _MAPS).exists():
            tables["drawn"] = Maps.from_json(file.read_text(encoding="utf-8"))
    except InputError:
        raise
    except (OSError, EOFError, ValueError, KeyError, TypeError, pl.exceptions.PolarsError):
        raise InputError(f"{file} is missing, damaged or cut short; copy the run's folder again.") from None
    named = labels.read(folder / labels.NAME, len(similarity))
    return Run(facts, metrics, rows, similarity=similarity, labels=named, options=options, **tables)


def _carry_labels_over(run: Run, place: Destination) -> dict[int, str]:
    """The labels of the run being replaced, if its topics were the same. Its file then joins the draft."""
    with suppress(InputError):
        earlier = open_topics(place.folder)
        if earlier.labels and earlier.top_words() == run.top_words():
            shutil.copyfile(place.folder / labels.NAME, place.draft / labels.NAME)
            place.users.add(labels.NAME)
            return earlier.labels
    return {}


def _read_table(file: Path, n_rows: int | None = None) -> pl.DataFrame:
    with file.open("rb") as stream:  # polars would read a path as a pattern
        return pl.read_parquet(stream, n_rows=n_rows)


def _write_json(file: Path, values: Mapping[str, Any]) -> None:
    file.write_text(json.dumps(values, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
