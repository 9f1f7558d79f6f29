"""The topic table of a paper, as plain cells that LaTeX and Word both set."""

from bisect import bisect_left
from dataclasses import dataclass
from itertools import accumulate

import polars as pl

from topictorch.citations import listed
from topictorch.corpus.notes import counted
from topictorch.report.style import shortened
from topictorch.results.run import CANDIDATES, RunData
from topictorch.selection.matching import FRAGILE

WORDS = 7
FREX = "Bischof & Airoldi, 2012"
_QUOTED, _LEAD_IN = 180, 30  # characters of a typical document, and of those before its first marked word
_LONGEST_CELL, _LONGEST_ID = 200, 40  # a row cannot run over a page's end


@dataclass(frozen=True)
class Column:
    title: str
    width: float  # in proportion to the others'
    cells: list[str]
    is_number: bool = False


@dataclass(frozen=True)
class TopicTable:
    caption: str
    columns: list[Column]
    note: str

    @property
    def widths(self) -> list[float]:
        """As parts of the whole."""
        return [column.width / sum(each.width for each in self.columns) for column in self.columns]

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))


def topic_table(run: RunData) -> TopicTable:
    """A row for each topic that is shown, or for each end of a signed one."""
    shown = run.shown
    frequent = {pole: shown.top_words(WORDS, pole) for pole in shown.poles}
    # LSA's first component has no negative end.
    ends = [(topic, pole) for topic in range(shown.k) for pole in shown.poles if frequent[pole][topic]]
    signs = {"positive": "+" * (shown.kind == "signed"), "negative": "−"}
    fragile, numbers = set(shown.fragile), shown.numbers
    numbered = [f"{numbers[topic]}{signs[pole]}{'†' * (numbers[topic] in fragile)}" for topic, pole in ends]

    def once(cells: list[str]) -> list[str]:
        return [cells[topic] * (pole == "positive") for topic, pole in ends]

    def joined(words: dict[str, list[list[str]]]) -> list[str]:
        return [shortened(", ".join(words[pole][topic]), _LONGEST_CELL) for topic, pole in ends]

    labels = [shortened(shown.labels.get(topic, ""), _LONGEST_CELL) for topic in range(shown.k)]
    quotations = _quotations(shown)
    columns = [
        Column("No.", 7, numbered),
        Column("Label", 17, once(labels)),
        Column("Size (%)", 8.5, once([f"{100 * size:.1f}" for size in shown.measurements.sizes]), True),
        Column("Frequent words", 21, joined(frequent)),
        Column(
            "Distinctive words", 21, joined({pole: frex_words(shown, WORDS, pole) for pole in shown.poles})
        ),
        Column("Typical document", 37, [quotations.get(end, "") for end in ends]),
    ]
    caption = f"Topics in {counted(run.n_scored, 'document')} ({run.info.title}, K = {run.k})"
    note = _note(run, has_quotations=bool(quotations), has_fragile=bool(fragile))
    return TopicTable(caption, [column for column in columns if any(column.cells)], note)


def frex_words(run: RunData, n: int, pole: str = "positive") -> list[list[str]]:
    """By the harmonic mean of a word's ranks in weight and in exclusivity (Bischof and Airoldi 2012).

    The ranks are among the topic's heaviest words, which are all that a run keeps.
    """
    by_weight, by_exclusivity = (
        pl.col(name).abs().rank().over("topic") / pl.len().over("topic") for name in ("weight", "exclusivity")
    )
    ranked = (
        run.candidates.filter(pl.col("pole") == pole, pl.col("weight") != 0)
        .with_columns(frex=1 / (0.5 / by_weight + 0.5 / by_exclusivity))
        .sort("frex", "rank", descending=[True, False])
    )
    words = dict(ranked.group_by("topic").agg(pl.col("word").head(n)).iter_rows())
    return [words.get(topic, []) for topic in range(run.k)]


def _quotations(run: RunData) -> dict[tuple[int, str], str]:
    """Of each topic's and pole's most typical document, with its id."""
    quoted = run.typical.filter(pl.col("pieces").list.len() > 0, pl.lit(run.quotes))
    first = quoted.unique(["topic", "pole"], keep="first").select("topic", "pole", "row", "pieces")
    ids = run.rows["id"]
    return {
        (topic, pole): f"“{_richest(pieces)}” ({shortened(ids[row], _LONGEST_ID) or f'row {row + 1}'})"
        for topic, pole, row, pieces in first.iter_rows()
    }


def _richest(pieces: list[str]) -> str:
    """The stretch of an excerpt that has most of the topic's words, which are every second piece."""
    text, marks = "".join(pieces), list(accumulate(map(len, pieces)))[:-1:2]
    within = [bisect_left(marks, mark + _QUOTED - 2 * _LEAD_IN) - at for at, mark in enumerate(marks)]
    begin = min(marks[within.index(max(within))] - _LEAD_IN, len(text) - _QUOTED) if marks else 0
    begin = max(text.find(" ", begin, begin + _LEAD_IN) + 1, begin) if begin > 0 else 0
    end = begin + _QUOTED
    end = len(text) if end >= len(text) else max(text.rfind(" ", end - _LEAD_IN, end), end - _LEAD_IN)
    return "… " * (begin > 0) + text[begin:end] + " …" * (end < len(text))


def _note(run: RunData, has_quotations: bool, has_fragile: bool) -> str:
    sentences = [
        f"Size is a topic's part of {run.size_name}. Frequent words have the greatest weight in the topic. "
        f"Distinctive words are those of its {CANDIDATES} most frequent with the highest FREX, which weighs "
        f"frequency and exclusivity equally ({FREX})."
    ]
    if run.kind == "signed":
        sentences.append(
            "A topic is an axis, whose ends are marked + and −; for the latter, signs are reversed."
        )
    if has_quotations:
        sentences.append(
            f"The excerpt, followed by its id, is from the document with the highest {run.score_name}, "
            "leaving aside the shortest quarter of the documents."
        )
    if sums := [listed(map(str, topics)) for topics in run.merging.sums]:
        sentences.append(f"These topics were merged, each set under its first number: {'; '.join(sums)}.")
    if hidden := sorted(run.merging.hide):
        which = f"Topics {listed(map(str, hidden))} are" if hidden[1:] else f"Topic {hidden[0]} is"
        sentences.append(f"{which} not shown.")
    if has_fragile:
        sentences.append(f"† Found again in under {FRAGILE:.0%} of refits.")
    return " ".join(sentences)
