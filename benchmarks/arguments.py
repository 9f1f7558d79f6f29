"""The runner's command line."""

import argparse
import os
import pkgutil
import re
from pathlib import Path

from benchmarks import jobs


def parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", description="Time topictorch beside its peers, and judge all alike."
    )
    add = parser.add_argument
    add("job", choices=[module.name for module in pkgutil.iter_modules(jobs.__path__)])
    add("--corpus", type=Path, help="a table of texts, or a token file (.npz); default: planted tokens")
    add("--text", default="text", help="the table's column of text (default: text)")
    add("--by", help="the table's column of groups, for the jobs effects, tasks and archive")
    add("--rows", type=positive, default=2_000_000, help="of the job archive (default: 2000000)")
    add("--passage", type=positive, help="cut the texts into passages of this many words")
    add("--k", type=positive, nargs="+", default=[50], help="numbers of topics (default: 50)")
    add("--threads", type=positive, default=_cores(), help="for every library (default: all cores)")
    add("--device", default="cpu", help="ours: cpu (default) or cuda; the peers run on CPU")
    add("--peers", nargs="*", help="in place of the job's usual peers; name none to run ours alone")
    add("--cases", type=pattern, help="in a job of several cases, run those that match this regex")
    add("--patience", type=positive, help="stop a peer at this many times our seconds (default: never)")
    add("--grace", type=positive, default=5, help="but never before this many seconds (default: 5)")
    add("--repeats", type=positive, default=1, help="report the median of at least this many timings")
    add("--seed", type=int, default=0, help="of the fits; the corpus and its held-out part stay fixed")
    add("--json", type=Path, help="also write the results to this new file")
    add("--save-tokens", type=Path, help="also write the prepared corpus to this new .npz file")
    return parser.parse_args(words)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def pattern(word: str) -> re.Pattern[str]:
    try:
        return re.compile(word)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"must be a regular expression ({error})") from None


def positive(word: str) -> int:
    if not word.isdecimal() or int(word) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1, not {word!r}")
    return int(word)
