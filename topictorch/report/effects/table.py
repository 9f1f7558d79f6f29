"""The table of effects, for the terminal, a notebook, the page and LaTeX."""

import re
from typing import Any

from topictorch.corpus.notes import counted
from topictorch.report.effects.text import EffectsText
from topictorch.report.effects.view import EffectsView, Term, p_value
from topictorch.report.latex import escaped, fallbacks
from topictorch.report.style import shortened

NUMBERS = ["estimate", "SE", "95% interval", "p", "adjusted p"]
_MOST_ROWS = 20  # of a short table
_ROWS_A_PAGE, _LONGEST_NAME, _LONGEST_TERM = 44, 36, 80  # in LaTeX


def numbers(term: Term, row: dict[str, Any]) -> list[str]:
    estimate, se = term.number(row["estimate"], "+"), term.number(row["se"])
    return [estimate, se, term.interval(row), p_value(row["p"]), p_value(row["p_adjusted"])]


def short(view: EffectsView) -> tuple[list[str], list[list[str]], str]:
    """A header, rows and a caption: every effect if there are few, or else the clearest."""
    rows = [row for term in view.terms.values() for row in term.rows.iter_rows(named=True)]
    caption = f"A star marks a clear effect. {EffectsText(view).reading}"
    if len(rows) > _MOST_ROWS:
        caption = f"These are the {_MOST_ROWS} clearest of {len(rows):,} effects. {caption}"
        rows = view.ranked[:_MOST_ROWS]
    cells = []
    for row in rows:
        estimate, _, interval, _, adjusted = numbers(view.terms[row["term"]], row)
        cells.append(
            [row["term"], view.title(row["topic"]), estimate, interval, adjusted, "*" * row["is_clear"]]
        )
    return ["term", "topic", "estimate", "95% interval", "adjusted p", ""], cells, caption


def latex(view: EffectsView) -> str:
    """A table for each page that the effects fill. It needs no package."""
    text, info = EffectsText(view), view.info
    caption = (
        f"Regression of each topic's {view.score_name} on {info.formula}, in "
        f"{counted(info.n, 'document')}. {text.intervals} A star marks a clear effect. {text.reading}"
    )
    rows = [
        (term, row)
        for term in (view.terms or view.all_terms).values()
        for row in term.rows.iter_rows(named=True)
    ]
    pages: list[list[str]] = [[]]
    last = None
    for term, row in rows:
        if len(pages[-1]) >= _ROWS_A_PAGE:
            pages.append([])
        if term is not last or not pages[-1]:
            heading = escaped(shortened(term.contrast if view.terms else term.name, _LONGEST_TERM))
            pages[-1].append(rf"\hline \multicolumn{{6}}{{l}}{{\textit{{{heading}}}}} \\")
        name = f"{row['topic']} {shortened(view.names[row['topic']], _LONGEST_NAME)}"
        cells = [escaped(name + " (fragile)" * (row["topic"] in view.fragile))]
        cells += [re.sub(r"[-+]", r"$\g<0>$", escaped(cell)) for cell in numbers(term, row)]
        cells[1] += r"\rlap{$^*$}" * row["is_clear"]
        pages[-1].append(" & ".join(cells) + r" \\")
        last = term
    tables = [
        [
            r"\begin{table*}",
            r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
            rf"\caption{{{'Effects, continued.' if number else escaped(caption)}}}",
            r"\smallskip\begin{tabular}{lrrrrr}",
            r"\hline " + " & ".join(map(escaped, ["topic", *NUMBERS])) + r" \\",
            *page,
            r"\hline",
            r"\end{tabular}",
            r"\end{table*}",
            "",
        ]
        for number, page in enumerate(pages)
    ]
    # LaTeX can hold only so many tables that it has not placed.
    body = "\\clearpage\n".join(map("\n".join, tables))
    return fallbacks(body) + body
