"""Where a corpus keeps its raw texts: in memory, or if they are large, in a temporary file."""

import mmap
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from topictorch.blocks import spans
from topictorch.corpus.text.cleaning import without_markup
from topictorch.corpus.tokens import offsets_of

HELD_BYTES = 256 * 2**20
_BATCH_BYTES = 1 << 20
SEEDS = (0, 1)
_ON_DISK = "/var/tmp"  # where /tmp is often in memory


class _TemporaryFile:
    """A temporary file, which goes when the last reference to this does."""

    def __init__(self, folder: str) -> None:
        self.stream = tempfile.TemporaryFile(prefix="topictorch-", dir=folder)  # noqa: SIM115
        weakref.finalize(self, self.stream.close)


@dataclass(frozen=True, eq=False)
class StoredTexts:
    """Stands in for a Series. A fit needs the memory, and only excerpts need the texts again."""

    file: _TemporaryFile
    rows: pl.DataFrame  # each text's start, its size or null, and its hash under each of SEEDS

    @classmethod
    def of(cls, texts: pl.Series, folder: str) -> "StoredTexts":
        file = _TemporaryFile(folder)
        for first, last in spans(offsets_of(sizes_of(texts)), _BATCH_BYTES):
            file.stream.write(texts[first:last].str.join().cast(pl.Binary).item())
        file.stream.flush()
        locations = {"start": offsets_of(sizes_of(texts))[:-1], "size": texts.str.len_bytes()}
        return cls(file, pl.DataFrame(locations | {str(seed): texts.hash(seed) for seed in SEEDS}))

    def __len__(self) -> int:
        return self.rows.height

    def __getitem__(self, rows: Any) -> Any:
        if not isinstance(rows, int | np.integer):
            return self.gather(rows)
        # Not by `take`, whose threads hang in a forked process.
        return self._read([(self.rows["start"][int(rows)], self.rows["size"][int(rows)])])[0]

    def __iter__(self) -> Iterator[str | None]:
        return chain.from_iterable(in_batches(self))

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the texts themselves."""
        return pl.Series, ("text", self.to_list(), pl.String)

    def __deepcopy__(self, memo: Any) -> "StoredTexts":
        return self

    def take(self, rows: Any) -> "StoredTexts":
        return StoredTexts(self.file, self.rows[rows])

    def gather(self, rows: Any) -> pl.Series:
        return pl.Series("text", self.take(rows).to_list(), pl.String)

    def hash(self, seed: int = 0) -> pl.Series:
        return self.rows[str(seed)]

    def to_list(self) -> list[str | None]:
        return self._read(zip(self.rows["start"].to_list(), self.rows["size"].to_list(), strict=True))

    def _read(self, locations: Iterable[tuple[int, int | None]]) -> list[str | None]:
        # Mapped anew each time, so that the pages once read do not stay in the process.
        with mmap.mmap(self.file.stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return [
                None if size is None else data[start : start + size].decode() for start, size in locations
            ]


Texts: TypeAlias = pl.Series | StoredTexts


def spill_if_large(texts: pl.Series) -> Texts:
    if (size := sizes_of(texts).sum()) > HELD_BYTES:
        for folder in [_ON_DISK] * ("TMPDIR" not in os.environ) + [tempfile.gettempdir()]:
            with suppress(OSError):
                if shutil.disk_usage(folder).free > 2 * size:  # other programs need room there too
                    return StoredTexts.of(texts, folder)
    return texts


def select_texts(texts: Texts, rows: np.ndarray) -> Texts:
    """Those rows, without a copy of their texts."""
    return texts.gather(rows) if isinstance(texts, pl.Series) else texts.take(rows)


def sizes_of(texts: Texts) -> np.ndarray:
    sizes = texts.str.len_bytes() if isinstance(texts, pl.Series) else texts.rows["size"]
    return sizes.fill_null(0).to_numpy().astype(np.int64)


def sample_of(texts: Texts, rows: np.ndarray, most_rows: int, most_bytes: int) -> pl.Series:
    """A seeded sample of `rows`, without markup. Where that is too much, long ones lose their middle."""
    chosen = select_texts(texts, np.sort(np.random.default_rng(0).permutation(rows)[:most_rows]))
    sizes, half = np.sort(sizes_of(chosen)), most_bytes
    fits = np.cumsum(sizes) + sizes * np.arange(len(sizes))[::-1] <= most_bytes
    if not fits.all():
        half = int(max(sizes[fits].max(initial=0), most_bytes // len(sizes))) // 2
    whole = (text or "" for batch in in_batches(chosen) for text in batch)
    ends = (f"{text[:half]}\n{text[-half:]}" if len(text) > 2 * half else text for text in whole)
    return pl.Series(list(map(without_markup, ends)), dtype=pl.String)


def in_batches(texts: Texts | list[str | None]) -> Iterator[list[str | None]]:
    sizes = [len(text or "") for text in texts] if isinstance(texts, list) else sizes_of(texts)
    for first, last in spans(offsets_of(sizes), _BATCH_BYTES):
        batch = texts.take(slice(first, last)) if isinstance(texts, StoredTexts) else texts[first:last]
        yield batch if isinstance(batch, list) else batch.to_list()
