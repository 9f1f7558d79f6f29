"""Saving and loading a model, against a pickle of scikit-learn's vectorizer and model with our topics.

A pickle is little more than a copy of memory. It is not written atomically, and loading one runs code.
"""

import pickle
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import topictorch as tt
from benchmarks.bench import OURS, Bench, Row
from benchmarks.twins import METHODS, twins

PEERS = ("scikit-learn",)
USES_TOKENS = False


def rows(bench: Bench) -> Iterator[Row]:
    for method, k in product(METHODS, bench.k):
        if bench.wants(case := f"{method}, K={k}"):
            with TemporaryDirectory() as folder:
                yield from _compare(bench, case, bench.sample_model(method, k), Path(folder))


def _compare(bench: Bench, case: str, model: Any, folder: Path) -> Iterator[Row]:
    saved, pickled = folder / "model", folder / "model.pickle"
    peer = twins(bench, model).get("scikit-learn")

    def dump() -> None:
        with pickled.open("wb") as file:
            pickle.dump(peer, file, pickle.HIGHEST_PROTOCOL)

    def load() -> Any:
        with pickled.open("rb") as file:
            return pickle.load(file)

    seconds, _ = bench.time(partial(model.save, saved, overwrite=True))
    yield Row(f"{case}, save", OURS, seconds, _size(*saved.iterdir()))
    if peer:
        yield Row(f"{case}, save", "scikit-learn, pickled", bench.time(dump)[0], _size(pickled))
    yield Row(f"{case}, load", OURS, bench.time(partial(tt.load, saved, bench.device))[0])
    if peer:
        yield Row(f"{case}, load", "scikit-learn, pickled", bench.time(load)[0])


def _size(*files: Path) -> dict[str, float]:
    return {"MB": sum(file.stat().st_size for file in files) / 1e6}
