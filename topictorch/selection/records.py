"""What is kept of each finished fit, so that no fit is made twice. It grows with K, not with the corpus."""

import json
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from topictorch.storage.files import atomic


@dataclass(frozen=True, eq=False)
class Record:
    coherence: np.ndarray  # (measures, K), of each topic
    top_words: np.ndarray  # (K, n) positions in the vocabulary, heaviest first
    heavy_words: np.ndarray  # (K, m) those of largest weight, whatever its sign
    heavy_weights: np.ndarray
    spectrum: np.ndarray  # singular values, or HDP's weights; empty for the other methods
    heldout: list[tuple[int, str, float]]  # K, measure, value
    seconds: float
    warnings: list[str]


class Records:
    """A file for each fit, named by all that the fit depends on. Without a folder, nothing is kept."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder

    def get(self, key: str) -> Record | None:
        """None if there is none, or it is damaged: fitting again is the cure for both."""
        if self.folder is not None:
            with (
                suppress(Exception),  # a zip has checksums, and a damaged one raises errors of many kinds
                (self.folder / f"{key}.npz").open("rb") as stream,
                np.load(stream, allow_pickle=False) as saved,
            ):
                arrays = {name: saved[name] for name in saved.files}
                return Record(**json.loads(arrays.pop("json").tobytes()), **arrays)
        return None

    def put(self, key: str, record: Record) -> None:
        if self.folder is None:
            return
        values = {field.name: getattr(record, field.name) for field in fields(record)}
        arrays: dict[str, Any] = {n: value for n, value in values.items() if isinstance(value, np.ndarray)}
        rest = json.dumps({name: value for name, value in values.items() if name not in arrays})
        with atomic(self.folder / f"{key}.npz") as draft:
            np.savez(draft, json=np.frombuffer(rest.encode(), np.uint8), **arrays)
