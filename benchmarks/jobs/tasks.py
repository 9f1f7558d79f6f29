"""Each task as a whole `train.py` process with default settings, in the order of a paper; ours alone.

The first reads the corpus, and the rest find it cached. --by names a column of groups.
"""

from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryDirectory

from benchmarks.bench import OURS, Bench, Row
from benchmarks.processes import TRAIN, python
from topictorch.errors import InputError

PEERS = ()
USES_TOKENS = False


def rows(bench: Bench) -> Iterator[Row]:
    if bench.by is None:
        raise InputError("Name the table's column of groups with --by.")
    with TemporaryDirectory() as folder:
        data, run = [f"data.path={bench.path}", f"data.text={bench.text}"], f"run={folder}/fit"
        fit = [*data, f"k={bench.k[0]}", f"data.group={bench.by}"]
        tasks = {
            "prepare": ["task=prepare", *data],
            "study": ["task=study", *data],
            "fit": fit,
            "start": [*fit, f"method.start={folder}/fit"],
            "apply": ["task=apply", run, *data],
            "validate": ["task=validate", run, f"validate.codes={bench.by}"],
            "effects": ["task=effects", run, f"effects.formula=C({bench.by})"],
            "report": ["task=report", run, "export=[tex,docx,zip]"],
            "replicate": ["task=replicate", run],
        }
        for case, words in tasks.items():
            if case == "fit" or bench.wants(case):
                out = [f"out={folder}/{case}", "overwrite=true"] * (case not in ("report", "replicate"))
                options = f"device={bench.device}", f"threads={bench.threads}", *out
                train = partial(python, TRAIN, *words, *options, TOPICTORCH_CACHE=f"{folder}/cache")
                yield Row(case, OURS, bench.time(train)[0])
