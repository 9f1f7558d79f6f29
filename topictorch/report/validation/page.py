"""The report.html of a validation, and the short table that a notebook and the terminal show."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from topictorch.analysis.checks import Checks, Coded
from topictorch.report.html import render
from topictorch.report.style import shortened
from topictorch.report.validation import coding_text
from topictorch.report.validation.tables import name_of, topic_table
from topictorch.report.validation.text import ValidationText
from topictorch.selection.matching import FRAGILE

_MOST_CODES = 30  # on the page
_MOST_ROWS, _LONGEST_NAME = 50, 36  # in a short table
# The columns of a short table: their headings, and how their values are written.
_SHORT: dict[str, tuple[str, Callable[[Any], str]]] = {
    "topic": ("topic", str),
    "label": ("label", lambda name: shortened(name, _LONGEST_NAME)),
    "recurs": ("recurs", "{:.0%}".format),
    "fragile": ("", lambda is_fragile: "fragile" * is_fragile),
    "recurs_at_other_k": ("at other K", "{:.0%}".format),
    "recurs_by_other_method": ("by other method", lambda found: "yes" if found else "no"),
    "merge": ("merged as", lambda name: shortened(name, _LONGEST_NAME)),  # whose codes follow
    "code": ("main code", lambda name: shortened(name, _LONGEST_NAME)),
    "purity": ("purity", "{:.0%}".format),
    "word_precision": ("intruder found", "{:.0%}".format),
}
TEXT_COLUMNS = ("label", "", "merged as", "main code")


@dataclass(frozen=True)
class CodeGrid:
    """The topic-by-code table as the page has it: the commonest codes, in the order of their topics."""

    codes: list[str]
    totals: list[int]
    rows: list[tuple[str, str, int, list[int]]]  # a topic's number, name, coded documents and counts

    @classmethod
    def of(cls, coded: Coded, names: list[str]) -> "CodeGrid":
        counts = np.array([topic.counts for topic in coded.topics])
        shown = np.argsort(-counts.sum(0), kind="stable")[:_MOST_CODES]
        shown = shown[np.argsort(counts[:, shown].argmax(0), kind="stable")]  # so that matches run diagonally
        signs = {"positive": "+", "negative": "\N{MINUS SIGN}"} if coded.is_signed else {"positive": ""}
        rows = [
            (
                "+".join(map(str, topic.members)) + signs[topic.pole],
                name_of(topic, names),
                sum(topic.counts),
                row,
            )
            for topic, row in zip(coded.topics, counts[:, shown].tolist(), strict=True)
        ]
        return cls([coded.codes[place] for place in shown], counts[:, shown].sum(0).tolist(), rows)


def validation_page(checks: Checks) -> str:
    return render(
        "validation.html",
        **vars(checks),
        text=ValidationText(checks),
        grid=checks.coded and CodeGrid.of(checks.coded, checks.info.names),
        load=coding_text.load(checks.tasks),
        fragile=FRAGILE,
    )


def notebook_summary(checks: Checks) -> str:
    """The findings and a short table, which need no script."""
    header, rows, more = short_table(checks)
    text = ValidationText(checks)
    return render("effects_notebook.html", text=text, header=header, rows=rows, caption="", more=more)


def short_table(checks: Checks) -> tuple[list[str], list[list[str]], int]:
    """A header, the rows, and how many more there are. It has no rows if nothing is known of the topics."""
    table = topic_table(checks)
    columns = [column for column in _SHORT if column in table and table[column].count()]
    rows = [
        [
            "" if value is None else _SHORT[column][1](value)
            for column, value in zip(columns, row, strict=True)
        ]
        for row in table.select(columns).head(_MOST_ROWS if len(columns) > 2 else 0).rows()
    ]
    header = [_SHORT[column][0] for column in columns]
    if "word_precision" in columns and "simulated" in table:
        header[-1] += " (simulated)"
    return header, rows, len(table) - len(rows)
