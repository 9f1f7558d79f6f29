"""From runs to intrusion tasks, and from those to the page that coders get."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

import numpy as np
import polars as pl

from topictorch.analysis import intrusion
from topictorch.analysis.coding_files import ANSWERS, FORMAT
from topictorch.analysis.intrusion import CodingTasks, Task, WordList
from topictorch.blocks import row_lengths
from topictorch.corpus import Corpus
from topictorch.corpus.notes import counted
from topictorch.corpus.text.cleaning import as_it_reads
from topictorch.corpus.text.storage import Texts
from topictorch.report.html import render
from topictorch.report.validation.coding_text import load
from topictorch.results.run import RunData

LONGEST_TEXT, _EXTRACTS = 1500, 3  # in characters; a longer document is shown by its start, middle and end
_DRAWN_ROWS = 20_000  # among which documents are sought


def coding_tasks(
    runs: Mapping[str, RunData],
    corpus: Corpus,
    *,
    words: int,
    documents: int,
    seed: int,
    excerpts: bool = True,
) -> CodingTasks:
    """At most `words` and `documents` tasks, spread evenly over the runs. `corpus` is the first run's."""
    shown = {name: run.shown for name, run in runs.items()}
    poles = {name: _word_lists(name, run) for name, run in shown.items()}
    for_words, for_documents = np.random.default_rng(seed).spawn(2)
    totals = np.bincount(corpus.counts.indices, corpus.counts.data, len(corpus.vocabulary))
    frequency = dict(zip(corpus.vocabulary, totals.tolist(), strict=True))
    tasks = intrusion.word_tasks([[*each.values()] for each in poles.values()], frequency, words, for_words)
    notes = list(_on_untested_topics(shown, tasks, words))
    if documents and (obstacle := _against_documents(runs, corpus, excerpts)):
        notes.append(f"There are no document tasks, since {obstacle}.")
    elif documents:
        rows, used = _readable_rows(corpus, for_documents), set[int]()
        supplies = [_document_tasks(shown[n], poles[n], corpus, rows, used, for_documents) for n in runs]
        found = list(islice(_in_turn(supplies), documents))
        tasks += found
        notes += _on_runs_without_documents(runs, found, documents)
    languages = corpus.encoder.rules.languages
    return CodingTasks.of(runs, tasks, notes, languages[0] if len(languages) == 1 else "")


def coding_page(tasks: CodingTasks) -> str:
    """It is given the questions alone: no answer, no run and no seed."""
    asked = tasks.on_page
    data = {
        "file": {"kind": ANSWERS, "format": FORMAT, "page": tasks.page},
        "tasks": [{"number": n, "text": task.text, "options": task.options} for n, task in asked.items()],
    }
    kinds = {task.kind for task in asked.values()}
    work = load(tasks)
    return render("coding.html", data, page=tasks.page, language=tasks.language, load=work, kinds=kinds)


def _word_lists(name: str, run: RunData) -> dict[tuple[int, int], WordList]:
    """By a topic's position and the sign of its pole."""
    # Candidates are all the words of a small vocabulary, and then the lower half counts as low.
    high = max(run.candidates["word"].n_unique() // 2, intrusion.OWN_WORDS)
    sign = pl.when(pl.col("pole") == "positive").then(1).otherwise(-1)
    ranked = run.candidates.with_columns(sign=sign).sort("topic", "sign", "rank")
    ranked = ranked.filter(pl.col("rank") <= high, pl.col("weight") * pl.col("sign") > 0)
    lists = ranked.group_by("topic", "sign", maintain_order=True).agg("word", "exclusivity")
    return {(topic, pole): WordList(name, run.numbers[topic], *words) for topic, pole, *words in lists.rows()}


def _on_untested_topics(runs: Mapping[str, RunData], tasks: list[Task], most: int) -> Iterator[str]:
    for name, run in runs.items():
        tested = len({task.topic for task in tasks if task.run == name})
        if most and tested < run.k:
            reason = (
                f"They were drawn at random; raise validate.word_tasks from {most} to test more."
                if len(tasks) == most
                else "A task needs five unlike words, and another topic's top word that ranks low in it."
            )
            yield f"The word tasks test {tested} of the {counted(run.k, 'topic')} of {name}. {reason}"


def _on_runs_without_documents(runs: Iterable[str], tasks: list[Task], most: int) -> Iterator[str]:
    tested = {task.run for task in tasks}
    reason = "no document has three of its topics and clearly lacks another"
    if len(tested) == most:
        reason = f"validate.document_tasks is only {most}"
    yield from (f"{name} has no document tasks, since {reason}." for name in runs if name not in tested)


def _against_documents(runs: Mapping[str, RunData], corpus: Corpus, excerpts: bool) -> str | None:
    """It holds for all runs, since coders could tell them apart by their documents."""
    if not excerpts or not all(run.options.excerpts for run in runs.values()):
        return "report.excerpts=false keeps the documents' text out of every file"
    if corpus.texts is None or not all(run.quotes for run in runs.values()):
        return "the documents' text is not at hand"
    first = next(iter(runs.values())).info
    for name, run in runs.items():
        is_alike = (run.info.source, run.info.data["text"]) == (first.source, first.data["text"])
        if not is_alike or not run.rows["id"].equals(corpus.rows["id"]):
            return f"{name} was made from other documents"
    return None


def _readable_rows(corpus: Corpus, random: np.random.Generator) -> np.ndarray:
    """In random order, without copies or the shortest quarter, whose scores are mostly luck."""
    lengths = row_lengths(corpus.row_counts)
    least = np.quantile(lengths[lengths > 0], 0.25, method="lower")
    rows = np.flatnonzero((lengths >= least) & (corpus.first_copies == np.arange(len(lengths))))
    return random.choice(rows, min(len(rows), _DRAWN_ROWS), replace=False)


def _document_tasks(
    run: RunData,
    poles: Mapping[tuple[int, int], WordList],
    corpus: Corpus,
    rows: np.ndarray,
    used: set[int],
    random: np.random.Generator,
) -> Iterator[Task]:
    """No document is `used` twice: the topics that two tasks had in common would show both intruders."""
    assert corpus.texts is not None
    if not poles:
        return iter(())
    scores = np.nan_to_num(run.scores[rows].to_numpy())
    topics, signs = np.array(list(poles)).T
    shares = (scores[:, topics] * signs.astype(scores.dtype)).clip(0) ** (2 if run.kind == "signed" else 1)
    if run.kind != "shares":
        shares /= shares.sum(1, keepdims=True).clip(1e-30)

    def unused(texts: Texts) -> Iterator[tuple[int, str, str]]:
        for place in np.flatnonzero(intrusion.with_three_topics(shares)).tolist():
            row = int(rows[place])
            if row not in used and (text := _shortened(texts[row] or "")):
                used.add(row)
                yield place, str(corpus.rows["id"][row]), text

    return intrusion.document_tasks(
        [*poles.values()], shares, unused(corpus.texts), run.kind != "signed", random
    )


def _in_turn(supplies: list[Iterator[Task]]) -> Iterator[Task]:
    while supplies:
        supply = supplies.pop(0)
        if task := next(supply, None):
            supplies.append(supply)
            yield task


def _shortened(text: str) -> str:
    """A document's topics are those of all of it, so the opening of a long one would not do."""
    text = " ".join(as_it_reads(text).split())
    if len(text) <= LONGEST_TEXT:
        return text
    length = LONGEST_TEXT // _EXTRACTS
    extracts = []
    for start in np.linspace(0, len(text) - length, _EXTRACTS, dtype=int).tolist():
        end = start + length
        begin = max(text.find(" ", start, start + 30) + 1, start) if start else 0
        if end < len(text) and " " in text[end - 30 : end]:
            end = text.rindex(" ", 0, end)
        extracts.append(text[begin:end])
    return " …\n\n… ".join(extracts)
