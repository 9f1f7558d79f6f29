"""A replication archive: a run's folder that is safe to publish, with its word lists and a README.

It is built from the run's data, and not by packing its folder, so nothing gets in by accident: no text, no
column that may hold text, and no path of this machine.
"""

import shutil
import tempfile
import zipfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import polars as pl

from topictorch.report.run.about_model import PROMPT
from topictorch.report.run.submission.files import methods_text
from topictorch.report.run.submission.formats import as_latex
from topictorch.report.run.submission.readme import readme
from topictorch.report.run.submission.table import topic_table
from topictorch.results import labels, run_folder, saved_config, sources, stored_corpus
from topictorch.results.exports import write_csv
from topictorch.results.run import RunData
from topictorch.settings import top_level_defaults
from topictorch.storage import drafts
from topictorch.storage.checksums import MANIFEST, checksum, damaged_run, read_manifest, verify
from topictorch.storage.files import write_json, write_text, writing

NAME, COUNTS = "replication.zip", "counts.parquet"
START = f"{run_folder.INTERNAL}/start"  # the earlier model from which a fit went on
_MODELS = [
    f"{folder}/{name}" for folder in ("model", START) for name in ("model.json", "weights.safetensors")
]
_OF_THIS_MACHINE = ("checkpoints", "checkpoint_minutes", "device", "export", "out")  # top-level options
_PACKED_ALREADY = (".parquet", ".safetensors")


def write_archive(run: RunData, home: Path, file: Path) -> None:
    """`home` is the run's folder, or its draft, which holds its model and settings."""
    public = run.without_quotations().with_info(export=["tex"], warnings=[])
    if (whole := run.all_rows) and (tally := run.info.all_rows):  # whose parts are too large to pack
        whole = replace(whole, folder=None, counts=None, stream=None, tables=run.adjusted_tables)
        public = replace(public, all_rows=whole).with_info(all_rows=replace(tally, whole=[]))
    with writing(file), tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        _fill(public, home, folder := Path(scratch))
        # The labels are the user's own work, which a manifest never lists.
        names = (name for name in drafts.names_in(folder) if name != labels.NAME)
        write_json(folder / MANIFEST, {name: checksum(folder / name) for name in names})
        _pack(folder, file)


def _fill(run: RunData, home: Path, folder: Path) -> None:
    run_folder.write_measurements(run, folder)
    run_folder.write_rows(run, folder)
    run_folder.write_tables(run, folder)
    labels.write(run, folder / labels.NAME)
    write_text(folder / "topics.tex", as_latex(topic_table(run)))
    write_text(folder / "methods.txt", PROMPT.sub("", methods_text(run)))
    write_text(folder / "versions.txt", "".join(f"{name} {v}\n" for name, v in run.info.versions.items()))

    listed = read_manifest(home)
    for name in _MODELS + stored_corpus.FILES * bool(run.means.counts):
        if (home / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            try:
                shutil.copyfile(verify(home / name, listed.get(name)), folder / name)
            except ValueError:
                raise damaged_run(home / name) from None

    made_from, config = sources.read(home), saved_config.read(home / saved_config.NAME)
    config["data"] |= sources.stored_word_lists(home, config, ())
    saved_config.write_config(_without_paths(config) | {"report": asdict(run.options)}, folder)
    if made_from["files"]:
        files = {
            option: file | {"path": Path(file["path"]).name} for option, file in made_from["files"].items()
        }
        sources.write({**made_from, "files": files}, folder)
    if (folder / "model").exists():
        _write_words(run, config["data"], folder)
    write_text(folder / "README.md", readme(run, made_from, drafts.names_in(folder)))


def _without_paths(config: dict[str, Any]) -> dict[str, Any]:
    """With each file by its name alone. Whoever has the documents must say where they are."""
    config = config | {key: top_level_defaults()[key] for key in _OF_THIS_MACHINE}
    for option, path in sources.input_paths(config).items():
        group, _, key = option.rpartition(".")
        (config[group] if group else config)[key] = START if option == "method.start" else Path(path).name
    config["data"]["path"] = saved_config.MISSING
    return config


def _write_words(run: RunData, data: dict[str, Any], folder: Path) -> None:
    """The word lists and the counts, in forms that other software reads."""
    encoder = run_folder.read_encoder(folder)
    lists = {name.removeprefix("data."): data[name.removeprefix("data.")] for name in sources.WORD_LISTS}
    lists |= {"all_stop_words": sorted(encoder.rules.stop_words), "vocabulary": encoder.vocabulary}
    for name, words in lists.items():
        if words and isinstance(words, list):  # the first release kept only a file's name
            write_text(folder / "word_lists" / f"{name}.txt", "".join(f"{word}\n" for word in words))
    if keywords := run.info.options.get("keywords"):
        pairs = [(topic, keyword) for topic, words in keywords.items() for keyword in words]
        write_csv(pl.DataFrame(pairs, ["topic", "keyword"], orient="row"), folder / "word_lists/keywords.csv")
    if run.means.counts is not None:
        entries = stored_corpus.entries_of(run.means.counts())
        words = pl.Series(encoder.vocabulary, dtype=pl.Enum(encoder.vocabulary)).gather(entries["word"])
        entries.with_columns(pl.col("row") + 1, word=words).write_parquet(folder / COUNTS)


def _pack(folder: Path, file: Path) -> None:
    """In order, and without the files' dates and owners, so that the same run gives the same bytes."""
    with zipfile.ZipFile(file, "w") as archive:
        for name in drafts.names_in(folder):
            entry = zipfile.ZipInfo(name)
            entry.file_size, entry.external_attr = (folder / name).stat().st_size, 0o100644 << 16
            entry.compress_type = (
                zipfile.ZIP_STORED if name.endswith(_PACKED_ALREADY) else zipfile.ZIP_DEFLATED
            )
            with (folder / name).open("rb") as source, archive.open(entry, "w") as target:
                shutil.copyfileobj(source, target)
