"""Intrusion tasks in words: the coders' load, what their answers show, and the sentences for a paper."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from topictorch.analysis.intrusion import OPTIONS, CodingTasks
from topictorch.analysis.judgements import Judgements
from topictorch.citations import listed
from topictorch.corpus.notes import counted

LEVEL = 0.05
_MOST_COMPARISONS = 3
_DESIGNS = {
    "word": "five of a topic's top words and a top word of another topic",
    "document": "a document with its three leading topics and one that it lacks",
}


def load(planned: CodingTasks) -> str:
    tasks = CodingTasks.of((), planned.on_page.values())
    kinds = [counted(tasks.count(kind), f"{kind} task") for kind in OPTIONS if tasks.count(kind)]
    if not kinds:
        return "no tasks"
    return f"{listed(kinds)}, about {counted(tasks.minutes, 'minute')} for each coder"


def findings(judged: Judgements) -> list[str]:
    said = list(_on_simulation(judged))
    is_mixed = judged.runs["run"].n_unique() > 1
    for row in judged.runs.iter_rows(named=True):
        tasks = counted(row["tasks"], f"{row['task']} task") + f" of {row['run']}" * is_mixed
        verdict = "better than" if row["p"] < LEVEL else "not clearly better than"
        said.append(
            f"In {tasks}, {_noun(judged)}s found {row['precision']:.0%} of the intruders ({_interval(row)}), "
            f"which is {verdict} the {row['chance']:.0%} of guessing ({_p(row['p'])})."
        )
    for (kind,), rows in judged.comparisons.group_by("task", maintain_order=True):
        said += _on_comparisons(kind, rows)
    for row in judged.agreement.iter_rows(named=True):
        alpha = "" if row["alpha"] is None else f" (Krippendorff's alpha {row['alpha']:.2f})"
        alike = f"chose alike {row['same_choice']:.0%} of the time"
        said.append(f"In {row['task']} tasks, two {_noun(judged)}s {alike}{alpha}.")
    if judged.agreement.is_empty():
        said.append("Agreement needs two coders who answer the same tasks.")
    if skipped := sum(judged.coders["skipped"]):
        asked = skipped + sum(judged.coders["answered"])
        said.append(
            f"Of the {asked:,} answers asked for, {skipped:,} {'is' if skipped == 1 else 'are'} missing. "
            "If the hard tasks were skipped, the shares found are too high."
        )
    return said


def description(judged: Judgements, run: str) -> str:
    """For the methods paragraph of `run`; empty if none of its tasks was answered."""
    rows = judged.runs.filter(pl.col("run") == run)
    if rows.is_empty():
        return ""
    coders = judged.answers.filter(pl.col("run") == run)["coder"].n_unique()
    others = judged.runs["run"].n_unique() - 1
    mixed = f", mixed without labels among those of {counted(others, 'other model')}" * (others > 0)
    said = [f"Intrusion tasks (Chang et al., 2009) were put to {counted(coders, _noun(judged))}{mixed}."]
    for row in rows.iter_rows(named=True):
        odds = "" if row["log_odds"] is None else f"; topic log odds {row['log_odds']:.2f}"
        said.append(
            f"In {counted(row['tasks'], 'task')} showing {_DESIGNS[row['task']]}, {row['precision']:.0%} of "
            f"{counted(row['answers'], 'answer')} found the intruder ({_interval(row)}; chance "
            f"{row['chance']:.0%}, {_p(row['p'])}{odds})."
        )
    if coders > 1:
        said.append("Intervals and tests take the task as their unit.")
    if alphas := [f"{a:.2f} for {kind} tasks" for kind, a in rows["task", "alpha"].drop_nulls().rows()]:
        said.append(f"Agreement on the option chosen, by alpha (Krippendorff, 2004), was {listed(alphas)}.")
    return " ".join([*said, *_on_simulation(judged)])


def _on_simulation(judged: Judgements) -> Iterator[str]:
    if judged.simulated:
        which = "These" if judged.coders["simulated"].all() else "Some of these"
        yield f"{which} answers are simulated, so the figures say nothing of what people see in the topics."


def _on_comparisons(kind: str, rows: pl.DataFrame) -> Iterator[str]:
    """Each clear difference, or else the largest."""
    rows = rows.sort("p_adjusted", -pl.col("difference").abs())
    clear = rows.filter(pl.col("p_adjusted") < LEVEL)
    for row in (clear.head(_MOST_COMPARISONS) if len(clear) else rows.head(1)).iter_rows(named=True):
        sign = -1 if row["difference"] < 0 else 1
        better, worse = (row["run"], row["other"])[::sign]
        low, high = (round(100 * sign * row[end]) for end in ("low", "high")[::sign])
        lead = (
            f"{better} leads {worse} by {counted(round(100 * abs(row['difference'])), 'point')} "
            f"(95% CI {low} to {high}; {'adjusted ' * (len(rows) > 1)}{_p(row['p_adjusted'])})"
        )
        yield (
            f"In {kind} tasks, {lead}." if len(clear) else f"No run is clearly ahead in {kind} tasks: {lead}."
        )
    if len(clear) > _MOST_COMPARISONS:
        yield f"In all, {len(clear)} of the {len(rows)} pairs of runs differ clearly in {kind} tasks."


def _noun(judged: Judgements) -> str:
    return "simulated coder" if judged.simulated else "coder"


def _interval(row: dict[str, Any]) -> str:
    return f"95% CI {row['low']:.0%} to {row['high']:.0%}"


def _p(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
