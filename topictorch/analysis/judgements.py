"""What the coders' answers say: of each topic, of each run, and of the coders themselves."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from topictorch.analysis import intrusion_statistics as statistics
from topictorch.analysis.coding_files import Answers
from topictorch.analysis.intrusion import OPTIONS, CodingTasks, Task
from topictorch.analysis.regression import corrected

LEAST_SHARE = 0.001  # in log odds, which a share of zero would make infinite

_COLUMNS = {
    "runs": "run task tasks answers precision low high chance p log_odds alpha",
    "topics": "run topic answers precision low high words intruder",
    "comparisons": "task run other difference low high p p_adjusted",
    "agreement": "task coders tasks same_choice alpha alpha_found",
    "coders": "coder file answered skipped word_precision document_precision simulated",
    "answers": "coder run task number topic document intruder chosen found log_odds simulated",
}
_TYPES = {  # the other columns are figures
    **dict.fromkeys(("run", "other", "task", "coder", "file"), pl.String),
    **dict.fromkeys(("words", "document", "intruder", "chosen"), pl.String),
    **dict.fromkeys(("topic", "number", "tasks", "answers", "coders", "answered", "skipped"), pl.Int64),
    **dict.fromkeys(("found", "simulated"), pl.Boolean),
}

Row = tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Judgements:
    """In every table, `task` is "word" or "document", and `low` and `high` are a 95% interval."""

    runs: pl.DataFrame
    topics: pl.DataFrame  # from the word tasks
    comparisons: pl.DataFrame  # of each pair of runs
    agreement: pl.DataFrame  # over all runs
    coders: pl.DataFrame
    answers: pl.DataFrame

    @property
    def simulated(self) -> bool:
        """Whether any of the answers were made up."""
        return bool(self.coders["simulated"].any())

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True, eq=False)
class _Tally:
    """Some tasks of one kind that have answers."""

    tasks: list[Task]
    votes: np.ndarray  # (tasks, options)

    @property
    def counts(self) -> np.ndarray:
        """(2, tasks): the answers that found the intruder, and all answers."""
        found = self.votes[range(len(self.tasks)), [task.intruder for task in self.tasks]]
        return np.stack([found, self.votes.sum(1)])

    @property
    def log_odds(self) -> float | None:
        if not all(task.shares for task in self.tasks):
            return None
        odds = [[_log_odds(task, option) for option in range(len(task.options))] for task in self.tasks]
        return float((self.votes * odds).sum() / self.votes.sum())


def judge(tasks: CodingTasks, answers: Sequence[Answers]) -> Judgements:
    def tally(numbered: list[tuple[int, Task]]) -> _Tally:
        chosen = [[each.chosen[n] for each in answers if n in each.chosen] for n, _ in numbered]
        votes = [np.bincount(options, minlength=len(numbered[0][1].options)) for options in chosen]
        return _Tally([task for _, task in numbered], np.array(votes))

    answered = {number for each in answers for number in each.chosen}
    numbered = [pair for pair in zip(tasks.numbers, tasks.tasks, strict=True) if pair[0] in answered]
    by_run, by_kind = {}, {}
    for kind in OPTIONS:
        if of_kind := [(number, task) for number, task in numbered if task.kind == kind]:
            by_kind[kind] = tally(list(dict(of_kind).items()))  # a task that runs share counts once
        for run in tasks.runs:
            if of_run := [(number, task) for number, task in of_kind if task.run == run]:
                by_run[kind, run] = tally(of_run)
    rows = {
        "runs": _runs(by_run),
        "topics": _topics(by_run),
        "comparisons": _comparisons(by_run),
        "agreement": _agreement(by_kind, tasks, answers),
        "coders": _coders(tasks, answers),
        "answers": _answers(numbered, answers),
    }
    return Judgements(**{name: _table(each, _COLUMNS[name].split()) for name, each in rows.items()})


def _runs(by_run: dict[tuple[str, str], _Tally]) -> Iterator[Row]:
    for (kind, run), tally in by_run.items():
        found, answers = tally.counts
        test = 1 / OPTIONS[kind], statistics.against_chance(tally.votes, found.sum())
        scores = *statistics.precision(found, answers), *test, tally.log_odds, statistics.alpha(tally.votes)
        yield run, kind, len(found), answers.sum(), *scores


def _topics(by_run: dict[tuple[str, str], _Tally]) -> Iterator[Row]:
    """A topic's interval is over coders, for the words that they saw. A signed one has two tasks."""
    for (kind, run), tally in by_run.items():
        topics, counts = np.array([task.topic for task in tally.tasks]), tally.counts
        for topic in np.unique(topics) if kind == "word" else ():
            places = np.flatnonzero(topics == topic)
            found, answers = counts[:, places].sum(1)
            tasks = [tally.tasks[place] for place in places]
            own = (_listed(t, *(o for o in range(len(t.options)) if o != t.intruder)) for t in tasks)
            words = "; ".join(own), "; ".join(_listed(task, task.intruder) for task in tasks)
            yield run, topic, answers, found / answers, *statistics.wilson(found / answers, answers), *words


def _comparisons(by_run: dict[tuple[str, str], _Tally]) -> Iterator[Row]:
    for kind in OPTIONS:
        counts = {run: tally.counts for (its_kind, run), tally in by_run.items() if its_kind == kind}
        rows = [
            (*pair, *statistics.difference(*map(counts.__getitem__, pair)))
            for pair in combinations(counts, 2)
        ]
        for row, adjusted in zip(rows, corrected(np.array([row[-1] for row in rows]), "holm"), strict=True):
            yield kind, *row, adjusted


def _agreement(by_kind: dict[str, _Tally], tasks: CodingTasks, answers: Sequence[Answers]) -> Iterator[Row]:
    for kind, tally in by_kind.items():
        found, all_answers = tally.counts
        if (shared := np.count_nonzero(all_answers > 1)) > 0:
            coders = sum(any(tasks.asked[n].kind == kind for n in each.chosen) for each in answers)
            alphas = map(statistics.alpha, (tally.votes, np.column_stack([found, all_answers - found])))
            yield kind, coders, shared, statistics.same_choice(tally.votes), *alphas


def _coders(tasks: CodingTasks, answers: Sequence[Answers]) -> Iterator[Row]:
    for each in answers:
        given = [(tasks.asked[number], option) for number, option in each.chosen.items()]
        found = ([task.intruder == option for task, option in given if task.kind == kind] for kind in OPTIONS)
        precisions = (sum(hits) / len(hits) if hits else None for hits in found)
        counts = len(given), len(tasks.asked) - len(given)
        yield each.coder, Path(each.file).name, *counts, *precisions, each.simulated


def _answers(numbered: list[tuple[int, Task]], answers: Sequence[Answers]) -> Iterator[Row]:
    for each in answers:
        for number, task in numbered:
            if (option := each.chosen.get(number)) is not None:
                odds = _log_odds(task, option) if task.shares else None
                shown = task.document, _listed(task, task.intruder), _listed(task, option)
                scores = option == task.intruder, odds
                yield each.coder, task.run, task.kind, number, task.topic, *shown, *scores, each.simulated


def _log_odds(task: Task, option: int) -> float:
    """0 if the intruder was chosen, and the lower the more of the chosen topic the document has."""
    return math.log(max(task.shares[task.intruder], LEAST_SHARE) / max(task.shares[option], LEAST_SHARE))


def _listed(task: Task, *options: int) -> str:
    return ", ".join(word for option in options for word in task.options[option])


def _table(rows: Iterator[Row], columns: list[str]) -> pl.DataFrame:
    return pl.DataFrame(list(rows), {name: _TYPES.get(name, pl.Float64) for name in columns}, orient="row")
