"""Sorting more rows than memory holds into numbered piles."""

import io
import tempfile
from array import array
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import polars as pl

from topictorch.storage.files import writing

_BUFFERED = 1 << 26  # bytes, so that a pile is not written in crumbs


class Piles:
    """They share one file that has no name, so nothing of them outlives the process, however it ends."""

    def __init__(self, file: IO[bytes], folder: Path) -> None:
        self._file, self._folder = file, folder
        # Each piece's start and size in turn. A huge archive has millions of pieces.
        self._places: dict[int, array[int]] = defaultdict(lambda: array("q"))
        self._waiting: list[pl.DataFrame] = []
        self._waiting_bytes = 0.0

    def add(self, rows: pl.DataFrame) -> None:
        """Their column `pile` says where each goes. A pile keeps the order in which its rows came."""
        self._waiting.append(rows)
        self._waiting_bytes += rows.estimated_size()
        if self._waiting_bytes > _BUFFERED:
            self._flush()

    def get(self, pile: int) -> pl.DataFrame:
        """A pile that has no rows has no columns either."""
        self._flush()
        pieces, places = [], self._places.get(pile, ())
        for start, size in zip(places[::2], places[1::2], strict=True):
            self._file.seek(start)
            pieces.append(pl.read_ipc_stream(self._file.read(size)))
        return pl.concat(pieces, rechunk=True) if pieces else pl.DataFrame()

    def __iter__(self) -> Iterator[pl.DataFrame]:
        """Those that have rows, by number."""
        self._flush()
        return map(self.get, sorted(self._places))

    def _flush(self) -> None:
        waiting, self._waiting, self._waiting_bytes = self._waiting, [], 0
        pieces = pl.concat(waiting, rechunk=True).partition_by("pile", as_dict=True) if waiting else {}
        for (pile,), piece in pieces.items():
            piece.drop("pile").write_ipc_stream(packed := io.BytesIO(), compression="lz4")
            with writing(self._folder):
                start = self._file.seek(0, io.SEEK_END)
                self._places[pile].extend((start, self._file.write(packed.getbuffer())))
                self._file.flush()


@contextmanager
def open_piles(folder: Path | None) -> Iterator[Piles]:
    """On the disk of `folder`, or else that of the system's temporary files."""
    folder = folder or Path(tempfile.gettempdir())
    with writing(folder):
        file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
    try:
        yield Piles(file, folder)
    finally:
        with suppress(OSError):  # closing tries a failed write again, and would hide its message
            file.close()
