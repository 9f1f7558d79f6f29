"""Time and peak memory of each method's whole `train.py` process, report included; ours alone.

The corpus is prepared first, and the fits find it in the cache. Every word is kept. Run it on two sizes
of `benchmarks.planted` to see how the figures grow.
"""

import json
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.bench import OURS, Bench, Row
from benchmarks.processes import TRAIN, peak_bytes
from topictorch.settings import choices_in

PEERS = ()
USES_TOKENS = False


def rows(bench: Bench) -> Iterator[Row]:
    with TemporaryDirectory() as cache:
        yield _run(bench, cache, "prepare", "task=prepare")
        for method, k in product(choices_in("method"), bench.k):
            size = f"method.truncation={k}" if method == "hdp" else f"k={k}"
            if bench.wants(case := f"{method}, K={k}"):
                yield _run(
                    bench, cache, case, f"method={method}", size, f"seed={bench.seed}", f"checkpoints={cache}"
                )


def _run(bench: Bench, cache: str, case: str, *words: str) -> Row:
    data = f"data.path={bench.path.resolve()}", f"data.text={bench.text}", "data.max_words=null"
    machine = () if case == "prepare" else (f"device={bench.device}", f"threads={bench.threads}")
    with TemporaryDirectory() as folder:
        began = time.perf_counter()
        peak = peak_bytes(TRAIN, *words, *data, *machine, f"out={folder}/run", TOPICTORCH_CACHE=cache)
        seconds, quality = time.perf_counter() - began, {"peak GB": peak / 1e9}
        if (file := Path(folder, "run", "metrics.json")).exists():
            metrics = json.loads(file.read_text(encoding="utf-8"))
            quality["seconds to fit"] = metrics["fit_seconds"]
    return Row(case, OURS, seconds, quality)
