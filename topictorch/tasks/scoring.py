"""Scoring every row of an input in parts, for a run that holds a sample of them."""

import io
import os
import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from topictorch import console
from topictorch.blocks import row_lengths
from topictorch.corpus import Corpus
from topictorch.corpus.parts import Part, read_parts
from topictorch.errors import InputError, warn
from topictorch.results import all_rows, sources
from topictorch.results.all_rows import AllRows, part_name
from topictorch.results.means import given
from topictorch.results.options import asks_for_csv
from topictorch.results.output_dir import RUNS, OutputDir
from topictorch.results.run import RunData
from topictorch.results.run_info import RunInfo, Tally
from topictorch.storage import drafts
from topictorch.storage.arrays import Entry
from topictorch.storage.checksums import checksum, digest, source_digest
from topictorch.storage.files import writing
from topictorch.storage.finished import FinishedWork
from topictorch.storage.piles import Piles, open_piles
from topictorch.tasks.job import Job

if TYPE_CHECKING:
    from topictorch.engines.streams import Stream
    from topictorch.methods.core.model import TopicModel

_SECONDS_A_LINE = 60  # between reports of progress in a log, which shows no bar


@dataclass(frozen=True)
class _Private:
    """What a part needs to know of a run that keeps no text."""

    info: RunInfo
    sample: pl.DataFrame  # the columns that it kept

    def text_columns(self, rows: pl.DataFrame) -> list[str]:
        found = all_rows.text_columns(rows.drop(self.info.left_out), self.sample, self.info)
        return [*self.info.left_out, *found]


@dataclass(frozen=True)
class Scoring:
    """The rows of `data`, from which `sample` was drawn."""

    job: Job
    data: dict[str, Any]  # the options with which it was read
    sample: Corpus
    made_from: sources.Sources

    def of_all_rows(
        self, run: RunData, model: "TopicModel[Any]", output: OutputDir, stack: ExitStack
    ) -> RunData:
        """Draft the parts, and give `run` their sizes and means. Close `stack` once the run is in place."""
        from topictorch.engines.streams import open_stream
        from topictorch.results.build import topic_sizes

        config, draft, is_private = self.job.config, output.draft, not run.options.excerpts
        record = stack.enter_context(self._record(run, model, output.folder))
        stream = stack.enter_context(
            open_stream(model, config["engine"], config["device"], config["kernels"])
        )
        with ExitStack() as scratch:
            # A private run's counts are in no file that could be left behind.
            unnamed = scratch.enter_context(open_piles(draft)) if is_private else None
            private = _Private(run.info, run.rows.drop(run.scores.columns)) if is_private else None
            entries = self._score(stream, private, record, draft, unnamed)
            self._refuse_changed(sum(entry["rows"] for entry in entries), record)

            status = sum((Counter(entry["status"]) for entry in entries), Counter[str]())
            tally = Tally(
                dict(sorted(status.items())), len(entries), sum(each["entries"] for each in entries)
            )
            if unscored := tally.rows - tally.scored:
                console.say(f"Of all {tally.rows:,} rows, {unscored:,} got no scores; status says why.")
            whole = (
                ["csv", "parquet"]
                if tally.rows <= all_rows.ORDINARY
                else ["csv"] * asks_for_csv(config["export"])
            )
            left_out = dict.fromkeys(
                [*run.info.left_out, *(name for each in entries for name in each["left_out"])]
            )
            counts = partial(all_rows.read_counts, draft, {}) if unnamed is None else unnamed.get
            sizes = topic_sizes(np.sum([entry["moments"] for entry in entries], 0), model)
            run = replace(
                run,
                info=replace(run.info, all_rows=replace(tally, whole=whole), left_out=list(left_out)),
                rows=run.rows.drop(list(left_out), strict=False),
                measurements=replace(run.measurements, sizes=sizes.tolist()),
                all_rows=AllRows(tally, draft, {}, counts, partial(given, stream), scratch=draft),
            )
            run = run.with_means()
            if (group := run.info.columns["group"]) and run.group_table is None:
                warn(
                    f"No row of the sample has both words and a value in {group}, so there are no means by "
                    "group; take a larger data.sample, or choose such rows with data.where."
                )
            return run.without_counts() if is_private else run

    def _score(
        self,
        stream: "Stream",
        private: _Private | None,
        record: "_Record",
        draft: Path,
        unnamed: Piles | None,
    ) -> list[Entry]:
        """What each part came to."""
        entries: dict[int, Entry] = {}

        def unfinished() -> Iterator[tuple[Part, bool]]:
            for part in read_parts(stream.model.encoder, **self.data):
                if entry := record.take(part.number, draft):
                    entries[part.number] = entry
                    tell(entry["rows"], is_new=False)
                if not entry or private:
                    yield part, not entry

        with (
            _progress(self.sample.input_rows or 0) as tell,
            closing(stream.map(_score_part, private, unfinished())) as scored,
        ):
            for number, entry, files in scored:
                if unnamed is not None:
                    counted = pl.read_parquet(files.pop(part_name(all_rows.COUNTS, number)))
                    if len(counted):
                        unnamed.add(counted.with_columns(pile=number))
                if entry is None:
                    continue
                for name, content in files.items():
                    with writing(draft / name):
                        (draft / name).parent.mkdir(parents=True, exist_ok=True)
                        (draft / name).write_bytes(content)
                record.add(number, entry, draft, list(files))
                entries[number] = entry
                tell(entry["rows"], is_new=True)
        return [entries[number] for number in range(len(entries))]

    @contextmanager
    def _record(self, run: RunData, model: "TopicModel[Any]", out: Path) -> Iterator["_Record"]:
        """It goes once the block has ended well. Each out= has one, as one run writes there at a time."""
        from topictorch.engines.local import code_version

        config, parent = self.job.config, self.job.checkpoint_folder
        home = parent and parent / f"scores-{digest(str(out.resolve()))[:16]}"
        weights = [each.cpu().numpy() for each in model.buffers()]
        key = digest(
            *weights,
            {name: value for name, value in model.to_json().items() if name not in ("summary", "history")},
            [
                self.made_from["files"],
                sources.last_changes(config),
                repr(replace(self.sample.options, cache=True)),
            ],
            [
                run.options.excerpts,
                model.device.type,
                config["kernels"],
                pl.__version__,
                self.sample.input_rows,
            ],
            [code_version(type(model)), source_digest("corpus", "results", "analysis", "tasks/scoring.py")],
        )[:32]
        record = _Record(home and home / key)
        for stale in home.glob("*") if home else ():  # which may hold what a private run must not
            if stale != record.folder:
                shutil.rmtree(stale, ignore_errors=True)
        try:
            yield record
        except BaseException as stop:
            if home and home.exists():  # they can take gigabytes
                tell = stop.add_note if isinstance(stop, KeyboardInterrupt) else console.say
                tell(f"The finished parts are in {home}; the same command goes on with the rest.")
            raise
        record.discard()

    def _refuse_changed(self, n_rows: int, record: "_Record") -> None:
        now = sources.describe(self.sample, self.job.config)["files"]
        if n_rows != self.sample.input_rows or any(
            now.get(option) != file
            for option, file in self.made_from["files"].items()
            if option in sources.ROWS
        ):
            record.discard()
            raise InputError(
                f"{self.sample.options.path} changed while its rows were being scored; run the command again "
                "when nothing is writing to it."
            )


@dataclass(frozen=True)
class _Record:
    """The finished parts. Their files are links to those of the draft, where the disk allows."""

    folder: Path | None

    def take(self, number: int, draft: Path) -> Entry | None:
        """Put a finished part into the draft, if it is still as it was written."""
        if self.folder is None or (entry := FinishedWork(self.folder).get(str(number))) is None:
            return None
        names = [part_name(folder, number) for folder in (all_rows.FOLDER, all_rows.COUNTS)]
        names = names[: len(entry["checksums"])]
        if [checksum(self.folder / name) for name in names] != entry["checksums"]:
            return None
        for name in names:
            _link(self.folder / name, draft / name)
        return entry

    def add(self, number: int, entry: Entry, draft: Path, names: list[str]) -> None:
        if self.folder is None:
            return
        with writing(self.folder):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in names:
            _link(draft / name, self.folder / name)
        FinishedWork(self.folder).put(
            str(number), entry | {"checksums": [checksum(draft / name) for name in names]}
        )

    def discard(self) -> None:
        if self.folder is not None:
            shutil.rmtree(self.folder.parent, ignore_errors=True)
            drafts.remove_if_empty([self.folder.parents[1], *{RUNS} & set(self.folder.parents)])


def _link(source: Path, target: Path) -> None:
    with writing(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        with suppress(OSError):
            return os.link(source, target)
        shutil.copyfile(source, target)


def _score_part(
    model: "TopicModel[Any]", private: _Private | None, piece: tuple[Part, bool]
) -> tuple[int, Entry | None, dict[str, bytes]]:
    """A part's number, its account and its files. Of one that was scored earlier, only the counts."""
    from topictorch.analysis.streamed_means import counted_rows
    from topictorch.results.build import score_moments, scored_rows

    (part, needs_scores), entry, tables = piece, None, {}
    corpus = part.corpus(model.encoder)
    if needs_scores:
        scores, lengths = (
            np.asfortranarray(model.transform(corpus).cpu().numpy()),
            row_lengths(corpus.row_counts),
        )
        rows = scored_rows(corpus, scores, lengths)
        left_out = private.text_columns(corpus.rows) if private else []
        tables[all_rows.FOLDER] = rows.drop(left_out)
        entry = {
            "rows": len(rows),
            "status": dict(rows["status"].value_counts().iter_rows()),
            "entries": corpus.row_counts.nnz,
            "moments": score_moments(scores, lengths, model.scores),
            "left_out": left_out,
        }
    tables[all_rows.COUNTS] = counted_rows(corpus, part.first_row)
    files = {}
    for folder, table in tables.items():
        all_rows.write_part(table, packed := io.BytesIO())
        files[part_name(folder, part.number)] = packed.getvalue()
    return part.number, entry, files


@contextmanager
def _progress(total: int) -> Iterator[Callable[..., None]]:
    """The function that is told of each part's rows, and whether they were scored just now."""
    began = told = time.perf_counter()
    rows = Counter[bool]()

    def rate() -> str:
        return f"{rows[True] / (time.perf_counter() - began):,.0f} a second"

    with console.progress() as bar:
        task = bar.add_task("Scoring every row", total=total, detail=f"0 of {total:,}")

        def tell(n: int, is_new: bool) -> None:
            nonlocal told
            rows[is_new] += n
            bar.update(
                task, completed=rows.total(), detail=(detail := f"{rows.total():,} of {total:,}, {rate()}")
            )
            if bar.disable and time.perf_counter() - told > _SECONDS_A_LINE:
                console.say(f"Scoring every row: {detail}.")
                told = time.perf_counter()

        yield tell
    earlier = f" The other {rows[False]:,} were scored before the last run was stopped." * bool(rows[False])
    console.say(f"Scored {rows[True]:,} rows in parts, {rate()}.{earlier}")
