"""Runs one job, and prints its rows as a Markdown table while they finish."""

import json
import platform
import re
from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

import torch

import topictorch
from benchmarks.bench import OURS, Bench, Row
from benchmarks.clock import QUICK_SECONDS
from topictorch import kernels
from topictorch.errors import InputError
from topictorch.settings import require_choice
from topictorch.storage.files import atomic


def run(arguments: Namespace) -> None:
    if arguments.corpus and not arguments.corpus.exists():
        raise InputError(
            f"There is no file {arguments.corpus}; give --corpus a table of texts or a token file."
        )
    for target in (arguments.json, arguments.save_tokens):
        if target and target.exists():
            raise InputError(f"{target} already exists; delete it or choose another name.")
    if arguments.save_tokens and arguments.save_tokens.suffix != ".npz":
        raise InputError(f"A token file's name ends in .npz; try {arguments.save_tokens}.npz.")
    job = import_module(f"benchmarks.jobs.{arguments.job}")
    uses_tokens = getattr(job, "USES_TOKENS", True)
    if not arguments.corpus and not uses_tokens:
        raise InputError(f"{arguments.job} starts from raw text; give --corpus a table of texts.")
    if arguments.passage and (not arguments.corpus or arguments.corpus.suffix == ".npz" or not uses_tokens):
        raise InputError("Only a table of texts that is made into tokens can be cut; leave out --passage.")

    peers = _installed_peers(job, arguments.peers)
    kernels.set_threads(arguments.threads)
    bench = Bench(
        path=arguments.corpus,
        text=arguments.text,
        passage=arguments.passage,
        k=arguments.k,
        threads=arguments.threads,
        device=kernels.resolve_device(arguments.device),
        peers=peers,
        repeats=arguments.repeats,
        seed=arguments.seed,
        patience=arguments.patience,
        grace=arguments.grace,
        cases=arguments.cases,
        by=arguments.by,
        rows=arguments.rows,
    )
    if arguments.save_tokens:
        bench.tokens.save(arguments.save_tokens)

    setting = {"job": arguments.job} | _setting(bench, uses_tokens)
    print(*(f"- {name}: {value}" for name, value in setting.items()), sep="\n", flush=True)
    results: list[dict[str, Any]] = []
    for result in _printed(_with_ratios(job.rows(bench))):
        results.append(result)
        if arguments.json:  # after every row, so that stopping a slow peer loses nothing
            with atomic(arguments.json) as draft:
                draft.write_text(json.dumps(setting | {"rows": results}, indent=1, default=float), "utf-8")
    if not results:
        raise InputError(f"No case of {arguments.job} matches --cases; leave it out to see them all.")


def _installed_peers(job: Any, asked: list[str] | None) -> list[str]:
    installed = []
    for peer in job.PEERS if asked is None else dict.fromkeys(asked):
        require_choice("--peers", peer, (*job.PEERS, *getattr(job, "OPTIONAL_PEERS", ())))
        if any(metadata.distributions(name=peer)):
            installed.append(peer)
        else:
            print(f"Skipping {peer}, which is not installed: pip install {peer}\n")
    return installed


def _setting(bench: Bench, uses_tokens: bool) -> dict[str, str]:
    corpus = bench.path.name if bench.path else "planted topics"
    corpus += f" in passages of {bench.passage} words" if bench.passage else ""
    if uses_tokens:
        tokens = bench.tokens
        corpus += (
            f"; {len(tokens):,} documents ({len(tokens.heldout):,} held out from fits), "
            f"{len(tokens.words):,} words, {len(tokens.ids):,} tokens"
        )
    hardware = f"{_processor()}, threads: {bench.threads}"
    if bench.device.type == "cuda":
        hardware += f"; {OURS} on {torch.cuda.get_device_name(bench.device)}"
    versions = [f"{OURS} {topictorch.__version__}", f"Python {platform.python_version()}"]
    versions += [f"{name} {metadata.version(name)}" for name in ("torch", "numba", *bench.peers)]
    timing = f"median of {bench.repeats}" if bench.repeats > 1 else "one run"
    timing += f" (more of a call under {QUICK_SECONDS} s)"
    return {
        "corpus": corpus,
        "hardware": hardware,
        "versions": ", ".join(versions),
        "timing": f"{timing}, seed {bench.seed}; ratio is the row's time over ours",
    }


def _processor() -> str:
    details = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", details.read_text()) if details.exists() else None
    return named[1] if named else platform.processor() or platform.machine()


def _with_ratios(rows: Iterable[Row]) -> Iterator[dict[str, Any]]:
    ours: dict[str, float] = {}
    for row in rows:
        if row.library.startswith(OURS):
            ours.setdefault(row.case, row.seconds)
        yield asdict(row) | {"ratio": row.seconds / ours[row.case] if ours.get(row.case) else None}


def _printed(results: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Print each result and pass it on. A row with a new measure starts a new table."""
    measures: list[str] | None = None
    for result in results:
        quality = result["quality"]
        if measures is None or not set(quality) <= set(measures):
            measures = list(quality)
            print("\n" + _line(["case", "library", "seconds", "ratio", *measures]))
            print(_line(["---"] * 2 + ["---:"] * (2 + len(measures))))
        ratio = "" if result["ratio"] is None else f"{_figure(result['ratio'], 3)}x"
        if result["stopped"]:
            ratio = "stopped" if result["library"].startswith(OURS) else f"over {ratio}, stopped"
        cells = [_figure(quality[name], 4) if name in quality else "" for name in measures]
        print(
            _line([result["case"], result["library"], _figure(result["seconds"], 3), ratio, *cells]),
            flush=True,
        )
        yield result


def _figure(value: float, digits: int) -> str:
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"


def _line(cells: list[str]) -> str:
    return "| " + " | ".join(cells) + " |"
