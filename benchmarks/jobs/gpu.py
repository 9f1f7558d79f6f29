"""`make gpu-check`: whether this machine's GPU gives right results, and how fast, in under eight minutes.

It runs the CUDA tests. Then it fits each method twice, to see that a seed repeats, and loads the model on
the CPU, to see that it scores alike there. Each time stands beside its target, which is for an H100 on the
UN passages at K=50, and beside the same work on the CPU. A wrong result fails the check; a slow one does not.
"""

import os
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

import topictorch as tt
from benchmarks.bench import OURS, WARM_UP_DOCUMENTS, Bench, Row
from benchmarks.clock import Stopped, measure
from benchmarks.processes import TRAIN, python
from topictorch import kernels
from topictorch.corpus import Corpus
from topictorch.errors import FitError, TopictorchWarning
from topictorch.methods.registry import method_named
from topictorch.settings import choices_in

PEERS = ()
TARGET_K = 50
TARGETS = {"lda": 0.5, "lsa": 0.1, "pca": 0.1, "fa": 0.5, "nmf": 0.3, "plsa": 1, "hdp": 10}  # seconds
TARGETS |= {"docnade": 3, "nvdm": 3, "study=paper": 300}
STUDY = {"preset": "paper"}
ALL_SECONDS, TEST_SECONDS, CPU_SECONDS = 460, 270, 20  # after which the study, the tests and a CPU fit stop
_BYTES_A_WORKER = 3 * 2**30  # of the tests; each has a CUDA context of its own
SCORES_TOLERANCE = 0.01  # of the largest score; a document's fold-in may stop a round sooner on one device
_CPU = torch.device("cpu")
_TESTS, _COMMAND = "CUDA tests", "train.py on the demo"


def rows(bench: Bench) -> Iterator[Row]:
    began, k = time.perf_counter(), bench.k[0]
    methods = [method for method in choices_in("method") if bench.wants(method)]

    def seconds_left() -> float:
        return max(ALL_SECONDS - (time.perf_counter() - began), 0.001)

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=TopictorchWarning)
        warnings.filterwarnings("default", ".*(GPU|Triton)", TopictorchWarning)
        # Nothing is timed until the tests and all compiling are over, so those go on side by side.
        with ThreadPoolExecutor() as pool:
            tests = pool.submit(_failed_tests, bench) if bench.wants(_TESTS) else None
            commands = [
                pool.submit(_train, bench, on) for on in {bench.device, _CPU} if bench.wants(_COMMAND)
            ]
            first = {
                name: _fit(bench, name, bench.device, bench.tokens.train.corpus()).cpu() for name in methods
            }
            for name in methods:
                _fit(bench, name, _CPU, bench.tokens.documents(0, max(WARM_UP_DOCUMENTS, 2 * k)).corpus())
        faults = tests.result() if tests else []
        for command in commands:
            command.result()

        for name in methods:
            seconds, model = bench.time(partial(_fit, bench, name, bench.device), bench.tokens.train.corpus)
            faults += _faults(model, first.pop(name), bench.tokens.heldout.corpus())
            yield Row(name, f"{OURS}, {bench.device.type}", seconds, _target(name) if k == TARGET_K else {})
            yield _within(
                min(CPU_SECONDS, seconds_left() / len(methods)),
                name,
                "on the CPU",
                partial(_fit, bench, name, _CPU),
                bench.tokens.train.corpus,
            )
        if commands:
            for device, library in ((bench.device, f"{OURS}, {bench.device.type}"), (_CPU, "on the CPU")):
                yield Row(_COMMAND, library, bench.time(partial(_train, bench, device))[0])
        if bench.wants(case := "study=paper"):
            study = partial(_study, bench, faults)
            row = _within(seconds_left(), case, f"{OURS}, {bench.device.type}", study, bench.tokens.corpus)
            yield Row(case, row.library, row.seconds, _target(case), row.stopped)
            if row.stopped:
                print("\nThe study is unchecked; to give it all the time, add --cases study.")
    if faults:
        raise FitError("\n".join(["The check failed.", *faults]))
    checked = ["the CUDA tests pass"] * bool(tests) + ["seeds repeat, and models move to the CPU"] * bool(
        methods
    )
    print(f"\nNo fault in {time.perf_counter() - began:.0f} s", *checked, sep="; ")


def _target(case: str) -> dict[str, float]:
    return {"target": TARGETS[case]} if case in TARGETS else {}


def _within(limit: float, case: str, library: str, work: Any, setup: Any) -> Row:
    try:
        return Row(case, library, measure(work, setup, 1, _CPU, limit)[0])
    except Stopped as stop:
        return Row(case, library, stop.seconds, stopped=True)


def _fit(bench: Bench, method: str, device: torch.device, corpus: Corpus) -> Any:
    size = {} if method == "hdp" else {"k": bench.k[0]}
    return method_named(method)(seed=bench.seed, **size).fit(corpus, device)


def _faults(model: Any, earlier: Any, documents: Corpus) -> list[str]:
    faults = []
    if not all(torch.equal(a.cpu(), b) for a, b in zip(model.buffers(), earlier.buffers(), strict=True)):
        faults.append(f"{model.name} gave another model from the same seed.")
    with TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        there = tt.load(Path(folder, "model"), "cpu").transform(documents)
    gap = float((model.transform(documents).cpu() - there).abs().max() / there.abs().max())
    if not gap <= SCORES_TOLERANCE:
        faults.append(f"{model.name}'s scores differ on the CPU, by {gap:.2g} of the largest.")
    return faults


def _study(bench: Bench, faults: list[str], corpus: Corpus) -> None:
    study = tt.study(corpus, seed=bench.seed, device=str(bench.device), progress=False, **STUDY)
    faults += [f"The study lost {fit}: {why}" for fit, why in study.findings.info.failures]


def _train(bench: Bench, device: torch.device) -> None:
    with TemporaryDirectory() as folder:
        machine = f"device={device}", f"threads={bench.threads}"
        python(TRAIN, "method=lda", f"k={bench.k[0]}", *machine, f"out={folder}/run", "checkpoints=null")


def _failed_tests(bench: Bench) -> list[str]:
    if not (find_spec("pytest") and find_spec("hypothesis")):
        return ["The CUDA tests did not run; pip install pytest hypothesis."]
    workers = min(bench.threads // 2, 6)
    if bench.device.type == "cuda":
        workers = min(workers, kernels.free_memory(bench.device) // _BYTES_A_WORKER)
    spread = ["--numprocesses", str(workers)] if workers > 1 and find_spec("xdist") else []
    command = [sys.executable, "-m", "pytest", "-m", "cuda", "-q", "--tb=short", *spread]
    options: dict[str, Any] = {
        "cwd": TRAIN.parent,
        "env": os.environ | {"OMP_NUM_THREADS": "1"},
        "text": True,
    }
    try:
        result = subprocess.run(command, capture_output=True, timeout=TEST_SECONDS, **options)
    except subprocess.TimeoutExpired:
        return [f"The CUDA tests were stopped after {TEST_SECONDS} s. Run again, now that more is compiled."]
    print(f"- {_TESTS}: {(result.stdout.splitlines() or ['none ran'])[-1]}", flush=True)
    return [result.stdout + result.stderr] if result.returncode else []
