"""Time and peak memory of each method's whole `train.py` process, report included; ours alone.

The corpus is prepared first, and the fits find it in the cache. Every word is kept. Run it on two sizes
of `benchmarks.planted` to see how the figures grow. It needs Linux.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.bench import OURS, Bench, Row
from topictorch.errors import FitError
from topictorch.tasks.job import method_names

PEERS = ()
USES_TOKENS = False
_TRAIN = Path(__file__).parents[2] / "train.py"


def rows(bench: Bench) -> Iterator[Row]:
    with TemporaryDirectory() as cache:
        yield _run(bench, cache, "prepare", "task=prepare")
        for method, k in product(method_names(), bench.k):
            size = f"method.truncation={k}" if method == "hdp" else f"k={k}"
            if bench.wants(case := f"{method}, K={k}"):
                yield _run(bench, cache, case, f"method={method}", size, f"seed={bench.seed}")


def _run(bench: Bench, cache: str, case: str, *words: str) -> Row:
    data = f"data.path={bench.path.resolve()}", f"data.text={bench.text}", "data.max_words=null"
    machine = () if case == "prepare" else (f"device={bench.device}", f"threads={bench.threads}")
    with TemporaryDirectory() as folder, (log := Path(folder, "log")).open("w") as output:
        began = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, _TRAIN, *words, *data, *machine, "out=run"],
            cwd=folder,
            env=os.environ | {"TOPICTORCH_CACHE": cache},
            stdout=output,
            stderr=output,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise FitError(f"{case} ended with status {process.returncode}:\n{log.read_text()}")
        quality = {"peak GB": usage.ru_maxrss * 1024 / 1e9}
        if (file := Path(folder, "run", "metrics.json")).exists():
            metrics = json.loads(file.read_text(encoding="utf-8"))
            quality |= {name: metrics[name] for name in ("fit_seconds", "c_npmi", "diversity")}
    return Row(case, OURS, seconds, quality)
