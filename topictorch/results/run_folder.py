"""A run's data in its folder: writing it, and reading it again without the model or the source file."""

import io
import json
from collections.abc import Collection
from dataclasses import asdict, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from topictorch.analysis.merging import Merging
from topictorch.corpus import Encoder
from topictorch.errors import InputError, warn
from topictorch.results import all_rows, exports, labels, migrations
from topictorch.results.maps import Maps
from topictorch.results.means import Means
from topictorch.results.options import TABLE_EXPORTS, ReportOptions
from topictorch.results.run import RunData
from topictorch.results.run_info import FORMAT, Measurements, RunInfo, Tally, Validated
from topictorch.storage import drafts
from topictorch.storage.checksums import damaged_run, read_manifest, verify
from topictorch.storage.files import read_versioned, write_json, write_text, writing

INTERNAL = "internal"  # what task=report and task=apply need, beyond the files that users read
_MAPS, _FITTED, _SIMILARITY = (f"{INTERNAL}/{name}" for name in ("maps.json", "fitted.npy", "similarity.npy"))
COUNTS, MEANS = f"{INTERNAL}/counts", f"{INTERNAL}/means-"  # the beginnings of their files' names
_OWN_SCORES = f"{INTERNAL}/scores.parquet"  # of the model's topics, while the documents' tables have others
SAMPLE = "sample.parquet"  # the run's own rows, if all are in parts
_UNREADABLE = OSError, EOFError, ValueError, KeyError, TypeError, pl.exceptions.PolarsError


def write_measurements(run: RunData, draft: Path) -> None:
    """What no later report changes."""
    write_json(draft / "metrics.json", run.metrics)
    _write_array(run.similarity, draft / _SIMILARITY)
    if run.means.counts is not None:
        counts = run.means.counts()
        _write_table(
            pl.DataFrame({"word": counts.indices, "count": counts.data}), draft / f"{COUNTS}.parquet"
        )
        _write_array(counts.indptr, draft / f"{COUNTS}.npy")
    _write_table(run.candidates, draft / INTERNAL / "candidates.parquet")


def write_rows(run: RunData, draft: Path) -> None:
    """The files that may hold the documents' text."""
    _write_table(run.typical, draft / INTERNAL / "typical.parquet")
    _write_table(run.snippets, draft / INTERNAL / "snippets.parquet")
    if run.all_rows:
        run.all_rows.write_without(run.info.left_out, draft)
        _write_table(run.rows, draft / SAMPLE)
    _write_scores(run, draft)


def _write_scores(run: RunData, draft: Path) -> None:
    for suffix in run.info.all_rows.whole if run.info.all_rows else ("csv", "parquet"):
        write_documents(run, draft / f"documents.{suffix}")
    if run.merging and not run.all_rows:
        _write_table(run.scores, draft / _OWN_SCORES)


def write_tables(run: RunData, draft: Path) -> None:
    """The files that follow the labels and the report's options."""
    stored = run.info.to_json() | {"report": asdict(run.options)}
    stored |= {"merging": {"merge": run.merging.named, "hide": sorted(run.hide)}} if run.merging else {}
    write_json(draft / "run.json", stored | ({"validated": asdict(run.validated)} if run.validated else {}))
    if run.stored_merging not in (None, run.merging):
        _write_scores(run, draft)
    _write_table(run.design, draft / INTERNAL / "design.parquet")
    for key, means in run.adjusted_tables.items():
        _write_table(means, draft / f"{MEANS}{key}.parquet")
    shown = run.shown
    tables = {
        "topics": shown.word_table(),
        "topics_negative": shown.word_table(pole="negative") if run.kind == "signed" else None,
        "topic_summary": shown.topic_table,
        "trends": shown.trend_table,
        "groups": shown.group_table,
    }
    for name, table in tables.items():
        if table is not None:
            exports.write_csv(table, draft / f"{name}.csv")
    for suffix in TABLE_EXPORTS:
        if suffix in run.info.export:
            write_documents(run, draft / f"documents.{suffix}")


def write_documents(run: RunData, file: Path) -> None:
    """The documents' scores, in the format that the file's ending names."""
    run = run.shown
    check_size([file.suffix.lower()[1:]], run.n_rows, run.rows.width, bool(run.all_rows))
    with writing(file):
        match file.suffix.lower():
            case ".csv":
                changed: dict[str, None] = {}
                for number, part in enumerate(run.document_parts()):
                    changed |= dict.fromkeys(exports.write_csv(part.collect(), file, append=number > 0))
                if changed:
                    warn(
                        f"In {file.name}, an apostrophe stands before the cells of {', '.join(changed)} "
                        "that a spreadsheet would take for formulas; Parquet and xlsx hold them exactly."
                    )
            case ".parquet" if run.all_rows:
                with file.open("wb") as stream:
                    pl.concat(run.document_parts(), parallel=False).sink_parquet(
                        stream, row_group_size=100_000
                    )
            case ".parquet":
                run.rows.write_parquet(file)
            case ".xlsx":
                exports.write_xlsx({"documents": run.document_table(), "topics": run.topic_table}, file)
            case ".dta":
                names = dict(zip(run.scores.columns, run.names, strict=True))
                exports.write_stata(run.document_table(), file, names)


def check_size(suffixes: Collection[str], rows: int, columns: int, in_parts: bool) -> None:
    """Refuse the formats that cannot hold the documents' scores."""
    if (
        in_parts
        and rows > all_rows.ORDINARY
        and (asked := [each for each in TABLE_EXPORTS if each in suffixes])
    ):
        raise InputError(
            f"A .{asked[0]} file is written from memory, for up to {all_rows.ORDINARY:,} rows, and these are "
            f"{rows:,}; use the Parquet files in the run's folder {all_rows.FOLDER}, or export=csv."
        )
    if "xlsx" in suffixes:
        exports.check_xlsx_size(rows, columns)


def write_maps(run: RunData, draft: Path) -> None:
    write_text(draft / _MAPS, Maps(run.document_map, run.topic_map).to_json())


def write_fitted(fingerprints: np.ndarray, draft: Path) -> None:
    _write_array(fingerprints, draft / _FITTED)


def read_fitted(folder: Path) -> np.ndarray | None:
    """The fingerprints of the rows that a run's model came from, if those are known."""
    file, written = folder / _FITTED, read_manifest(folder).get(_FITTED)
    try:
        return np.load(verify(file, written)) if written or file.exists() else None
    except _UNREADABLE:
        raise damaged_run(file) from None


def read_encoder(source: Path) -> Encoder:
    """The model's text settings without torch, so that a wrong file or column is refused at once."""
    try:
        file = source / "model.json" if (source / "model.json").exists() else source / "model" / "model.json"
        return Encoder.from_json(json.loads(file.read_text(encoding="utf-8"))["encoder"])
    except (OSError, ValueError, KeyError, TypeError):
        from topictorch.methods.registry import load

        return load(source, "cpu").encoder  # which says what is wrong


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


def open_topics(path: str | PathLike[str]) -> RunData:
    """A run without its documents, which can fill a gigabyte: its words, labels, measures and options."""
    return read_run(path, n_rows=0)


def read_run(path: str | PathLike[str], n_rows: int | None = None) -> RunData:
    folder = Path(path).expanduser()
    drafts.recover(folder)
    file, listed = folder / "run.json", read_manifest(folder)
    names = listed or [
        f"{INTERNAL}/{each.name}" for each in folder.glob(f"{INTERNAL}/*")
    ]  # a draft has no list

    def checked(name: str) -> Path:
        nonlocal file
        return verify(file := folder / name, listed.get(name))

    if not file.is_file():
        inside = sorted(folder.glob("*/run.json"))
        hint = f"try {inside[0].parent}" if inside else "name the folder that a fit wrote"
        hint = "unpack the archive, and name its folder" if folder.suffix == ".zip" else hint
        fault = "is not a run's folder" if folder.exists() else "does not exist"
        raise InputError(f"{path} {fault}; {hint}.")
    try:
        stored = read_versioned(file, FORMAT)
        checked("run.json")
        info, options = RunInfo.from_json(migrations.upgrade_info(stored)), ReportOptions.of(stored["report"])
        measurements = Measurements.from_json(json.loads(checked("metrics.json").read_text(encoding="utf-8")))
        file = folder / (SAMPLE if info.all_rows else "documents.parquet")
        rows = _read_table(file if n_rows == 0 else checked(file.name), n_rows)
        similarity = np.load(checked(_SIMILARITY))
        merging = Merging.of(len(similarity), **stored.get("merging", {"merge": {}, "hide": []}))
        if merging and not info.all_rows:
            own_scores = _read_table(checked(_OWN_SCORES), n_rows)
            rows = rows.drop(rows.columns[-len(merging.members) :]).hstack(own_scores)
        validated = Validated(**stored["validated"]) if "validated" in stored else None
        design, candidates, typical, snippets = (
            _read_table(checked(f"{INTERNAL}/{name}.parquet"))
            for name in ("design", "candidates", "typical", "snippets")
        )
        stored_means = {
            name.removeprefix(MEANS).removesuffix(".parquet"): _read_table(checked(name))
            for name in names
            if name.startswith(MEANS)
        }
        has_maps = n_rows is None and (folder / _MAPS).exists()
        maps = Maps.from_json(checked(_MAPS).read_text(encoding="utf-8")) if has_maps else Maps()
    except InputError:
        raise
    except _UNREADABLE:
        raise damaged_run(file) from None
    run = RunData(
        info, measurements, rows, design, candidates, similarity, typical, snippets, {}, options, maps
    )
    run = labels.applied(folder / labels.NAME, replace(run, validated=validated, stored_merging=merging))
    means = Means(tables=stored_means)
    if f"{COUNTS}.parquet" in names and (folder / "model").exists():
        means = Means(
            partial(_read_model, folder.absolute(), listed),
            partial(_read_counts, folder.absolute(), listed),
            stored_means,
        )
    if info.all_rows:
        run = replace(run, all_rows=_read_all_rows(folder.absolute(), info.all_rows, listed, stored_means))
    return migrations.upgrade_tables(replace(run, means=means))


def _read_all_rows(
    folder: Path, tally: Tally, listed: dict[str, str], tables: dict[str, pl.DataFrame]
) -> all_rows.AllRows:
    def has(parts: str) -> bool:
        return all_rows.part_name(parts, 0) in listed or (folder / parts).is_dir()

    found = all_rows.AllRows(tally, folder if has(all_rows.FOLDER) else None, listed, tables=tables)
    if not (has(all_rows.COUNTS) and (folder / "model").exists()):
        return found
    counts, stream = partial(all_rows.read_counts, folder, listed), partial(_stream, folder, listed)
    return replace(found, counts=counts, stream=stream)


def _stream(folder: Path, listed: dict[str, str]) -> Any:
    from topictorch.engines.streams import Stream

    return Stream(_read_model(folder, listed))


def _read_model(folder: Path, listed: dict[str, str]) -> Any:
    from topictorch.methods.registry import load

    _verified(folder, "model/weights.safetensors", listed)  # the folder may hold another run by now
    return load(folder, "cpu")


def _read_counts(folder: Path, listed: dict[str, str]) -> Any:
    entries = _read_table(_verified(folder, f"{COUNTS}.parquet", listed))
    offsets = np.load(_verified(folder, f"{COUNTS}.npy", listed))
    arrays = entries["count"].to_numpy(writable=True), entries["word"].to_numpy(writable=True), offsets
    counts = sparse.csr_matrix(arrays, (len(offsets) - 1, len(read_encoder(folder).vocabulary)))
    counts.check_format()  # the kernels check no bounds
    return counts


def _verified(folder: Path, name: str, listed: dict[str, str]) -> Path:
    try:
        return verify(folder / name, listed.get(name))
    except _UNREADABLE:
        raise damaged_run(folder / name) from None


def _read_table(file: Path, n_rows: int | None = None) -> pl.DataFrame:
    with file.open("rb") as stream:  # polars would read a path as a pattern
        return pl.read_parquet(stream, n_rows=n_rows)


def _write_table(table: pl.DataFrame, file: Path) -> None:
    with writing(file):
        file.parent.mkdir(exist_ok=True)
        table.write_parquet(file)


def _write_array(array: np.ndarray, file: Path) -> None:
    np.save(packed := io.BytesIO(), array)  # numpy does not notice every failure to write a file
    with writing(file):
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(packed.getbuffer())
