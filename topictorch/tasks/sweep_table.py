"""The table that compares a sweep's runs, as a file and in the terminal."""

from pathlib import Path

import polars as pl

from topictorch import console
from topictorch.report.run.text import figure
from topictorch.results import output_dir
from topictorch.results.exports import write_csv
from topictorch.results.run import COHERENCES
from topictorch.tasks.batch import Outcome
from topictorch.tasks.job import Job

_MEASURES = (*COHERENCES, "diversity")


def compare(jobs: list[Job], outcomes: list[Outcome], varied: list[str], folder: Path) -> None:
    records, directions = [], {}
    for job, outcome in zip(jobs, outcomes, strict=True):
        record = {
            "run": job.folder.name,
            "method": job.method,
            "k": None if job.finds_own_k else job.config["k"],
        }
        record |= {option: str(job.typed.get(option)) for option in varied if option not in record}
        if isinstance(outcome, Exception):
            records.append(record | {"error": str(outcome)})
            continue
        kept = ("k", *_MEASURES, "heldout", "heldout_measure", "fit_seconds")
        records.append(record | {key: outcome[key] for key in kept if key in outcome})
        if "heldout" in outcome:
            directions[outcome["heldout_measure"]] = (
                "higher" if outcome["higher_is_better"]["heldout"] else "lower"
            )
    table = pl.DataFrame(records, infer_schema_length=None)
    names = output_dir.numbered(folder / "comparison", ".csv")
    file = next(name for name in names if jobs[0].config["overwrite"] or not name.exists())
    with output_dir.amend(folder) as place:
        write_csv(table, place.draft / file.name)

    shown = [name for name in ("run", "k", *_MEASURES, "heldout", "heldout_measure") if name in table.columns]
    cells = [
        [figure(value) if isinstance(value, float) else value for value in row]
        + ["failed" if seconds is None else f"{seconds:.2f}"]
        for row, seconds in zip(table.select(shown).rows(), table["fit_seconds"], strict=True)
    ]
    console.say()
    console.table([*shown, "seconds"], cells, left=["run", "heldout_measure"])
    console.say("\nHigher is better for coherence and diversity.")
    for measure, better in directions.items():
        console.say(f"For held-out {measure}, {better} is better.")
    if len(directions) > 1:
        console.say("Different held-out measures cannot be compared with one another.")
    console.say(f"The runs are in {folder}, and this table is {file.name}.")
