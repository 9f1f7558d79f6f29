"""A whole `train.py` process, against peer_script.py, from a Parquet or CSV file to saved topics and scores.

Cold is the first run after installing: no kernel is compiled. Warm has the kernels, but reads the corpus for
the first time, and cached has read it before. Ours also finds stems and phrases, counts coherence, saves
the model and, but for "no report", writes the report.
"""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from benchmarks.bench import OURS, Bench, Row, beside
from benchmarks.processes import TRAIN, python

PEERS = ("scikit-learn", "tomotopy")
USES_TOKENS = False
NEEDS = {"lda": PEERS, "nmf": PEERS[:1], "lsa": PEERS[:1]}
STATES = ("cold", "warm", "warm, no report", "cached", "cached, no report")
KERNEL_CACHES = ("NUMBA_CACHE_DIR", "TRITON_CACHE_DIR")
_PEER_SCRIPT = Path(__file__).parents[1] / "peer_script.py"


def rows(bench: Bench) -> Iterator[Row]:
    for method, k in product(NEEDS, bench.k):
        cases = {case: state for state in STATES if bench.wants(case := f"{method}, K={k}, {state}")}
        if cases:
            with TemporaryDirectory() as folder:
                _compile(bench, method, folder)
                yield from _compare(bench, method, k, cases, folder)


def _compile(bench: Bench, method: str, folder: str) -> None:
    """Fill the usual cache of kernels, on the demo corpus."""
    _train(bench, method, folder, TOPICTORCH_CACHE=folder)


def _compare(bench: Bench, method: str, k: int, cases: dict[str, str], folder: str) -> Iterator[Row]:
    words = f"k={k}", f"data.path={bench.path}", f"data.text={bench.text}"
    corpora: list[str] = []  # the caches that runs have filled

    def train(state: str) -> None:
        if not state.startswith("cached"):
            corpora.append(mkdtemp(dir=folder))
        caches = ("TOPICTORCH_CACHE", *(KERNEL_CACHES if state == "cold" else ()))
        report = "report=none" if state.endswith("no report") else "report=default"
        _train(bench, method, folder, *words, report, **dict.fromkeys(caches, corpora[-1]))

    if all(state.startswith("cached") for state in cases.values()):
        train("warm, no report")
    ours = [Row(case, OURS, bench.time(partial(train, state))[0]) for case, state in cases.items()]
    peer = None
    if set(NEEDS[method]) <= set(bench.peers):
        given = method, bench.path, bench.text, k, bench.threads, folder
        slowest = max(ours, key=lambda row: row.seconds)
        peer = bench.peer(slowest, " and ".join(NEEDS[method]), partial(python, _PEER_SCRIPT, *given))
    yield from beside(ours, peer)


def _train(bench: Bench, method: str, folder: str, *words: str, **variables: str) -> None:
    options = {"method": method, "seed": bench.seed, "device": bench.device, "threads": bench.threads}
    common = (f"{name}={value}" for name, value in options.items())
    python(TRAIN, *common, f"out={mkdtemp(dir=folder)}/run", *words, **variables)
