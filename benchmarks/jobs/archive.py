"""A whole `train.py` process with data.sample, on an archive that is made from the corpus; ours alone.

Each row of the archive joins the first half of one text to the second half of another of the same group, so
hardly any two are copies. It keeps the first one's other columns. The two sizes show how the figures grow.
"""

import re
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.bench import OURS, Bench, Row
from benchmarks.processes import TRAIN, measured

PEERS = ()
USES_TOKENS = False
SAMPLE, FILE_ROWS = 100_000, 1_000_000


def rows(bench: Bench) -> Iterator[Row]:
    for n, k in product((bench.rows // 10, bench.rows), bench.k):
        if bench.wants(case := f"{n:,} rows, K={k}"):
            with TemporaryDirectory() as folder:
                write_archive(bench.path, bench.text, bench.by, n, Path(folder, "archive"))
                yield _run(bench, Path(folder), case, n, k)


def write_archive(corpus: Path, text: str, by: str | None, n: int, folder: Path) -> None:
    table = pl.read_csv(corpus) if corpus.suffix == ".csv" else pl.read_parquet(corpus)
    table = table.drop("id", strict=False).drop_nulls(text)
    table = table.sort(by, maintain_order=True) if by else table
    words = pl.col(text).str.split(" ")
    halves = table.select(
        first=words.list.head(words.list.len() // 2).list.join(" "),
        second=words.list.slice(words.list.len() // 2).list.join(" "),
    )
    group = table[by].rle_id().to_numpy() if by else np.zeros(len(table), int)
    sizes, random = np.bincount(group), np.random.default_rng(0)
    folder.mkdir(parents=True)
    for start in range(0, n, FILE_ROWS):
        one = random.integers(len(table), size=min(FILE_ROWS, n - start))
        other = (sizes.cumsum() - sizes)[group[one]] + random.integers(sizes[group[one]])
        texts = halves["first"].gather(one) + " " + halves["second"].gather(other)
        ids = pl.int_range(start, start + len(one), eager=True)
        table[one].with_columns(texts.alias(text), id=ids).write_parquet(folder / f"{start:012}.parquet")


def _run(bench: Bench, folder: Path, case: str, n: int, k: int) -> Row:
    data = [f"data.path={folder}/archive", f"data.text={bench.text}", f"data.sample={min(SAMPLE, n // 2)}"]
    data += [f"data.group={bench.by}"] * bool(bench.by)
    options = f"k={k}", f"seed={bench.seed}", f"device={bench.device}", f"threads={bench.threads}"
    folders = f"out={folder}/run", f"checkpoints={folder}/checkpoints"
    began = time.perf_counter()
    said, peak = measured(TRAIN, *data, *options, *folders, TOPICTORCH_CACHE=f"{folder}/cache")
    seconds, scoring = time.perf_counter() - began, re.search(r"in parts, ([\d,]+) a second", said)
    quality = {
        "rows a second": n / seconds,
        "while scoring": float(scoring[1].replace(",", "")),
        "peak GB": peak / 1e9,
        "GB written": sum(file.stat().st_size for file in (folder / "run").rglob("*")) / 1e9,
    }
    return Row(case, OURS, seconds, quality)
