"""A study's main table, for the terminal, the page and LaTeX."""

import math

from topictorch.measures import COHERENCES, MEASURES
from topictorch.selection.findings import RECOMMENDED, Findings, shown_measures

NOT_APPLICABLE = "NA"


def row_label(measure: str) -> str:
    """The coherences go by their short names, as in the paper."""
    return measure if measure in COHERENCES else MEASURES[measure].label


def measures(findings: Findings) -> list[str]:
    """The rows that some method has."""
    return [name for name in shown_measures() if any(name in row for row in findings.choices.values())]


def cells(findings: Findings) -> list[list[str]]:
    """The header, and then the rows."""
    if findings.is_of_priors:
        etas = findings.priors[0].etas if findings.priors else []
        table = [["priors", *(f"eta {eta:g}" for eta in etas)]]
        for priors in findings.priors:
            size = f"K {priors.k}, " * (len(findings.priors) > 1)
            for alpha, values in zip(priors.alphas, priors.perplexity, strict=True):
                row = [NOT_APPLICABLE if math.isnan(value) else f"{value:,.1f}" for value in values]
                table.append([f"{size}alpha {alpha:g}", *row])
        return table
    table = [["measure", *(method_info.title for method_info in findings.methods.values())]]
    for name in measures(findings):
        entries = (
            choices[name].entry if name in choices else NOT_APPLICABLE
            for choices in findings.choices.values()
        )
        table.append([row_label(name), *entries])
    return [*table, [RECOMMENDED, *(findings.recommendations[method].entry for method in findings.methods)]]


def caption(findings: Findings) -> str:
    info = findings.info
    validation = f"{info.folds}-fold cross-validation on {info.searched:,} documents"
    if findings.is_of_priors:
        size = f" with {findings.priors[0].k} topics" if len(findings.priors) == 1 else ""
        return f"Held-out completion perplexity of LDA{size}, by {validation}. Lower is better."
    counts = ", ".join(
        f"{len(scree.k):,} for {findings.methods[m].title}" for m, scree in findings.screes.items()
    )
    fewer = [
        f" {findings.methods[method].title} was tried at {', '.join(map(str, tried))}."
        for method in findings.methods
        if (tried := findings.tried(method)) and tried != info.grid
    ]
    own = [
        f" {each.title} sets its own number, so its entries are for so many of its heaviest topics, up to "
        f"{findings.curves[method]['c_npmi'].k[-1]}."
        for method, each in findings.methods.items()
        if each.finds_own_k and "c_npmi" in findings.curves[method]
    ]
    return (
        f"The number of topics that each measure prefers among {', '.join(map(str, info.grid))}, by "
        f"{validation}.{''.join(fewer + own)} Small and large mean the first and last that a method has; a "
        "star marks an unclear choice."
        + f" An elbow grows with the number of values that it is found in: {counts}."
        * bool(counts)
    )


def latex(findings: Findings) -> str:
    """It needs no package."""
    header, *rows = [" & ".join(map(_in_latex, row)) + r" \\" for row in cells(findings)]
    last = [] if findings.is_of_priors else [r"\hline", rows.pop()]
    return "\n".join(
        [
            r"\begin{table*}",
            r"\centering\footnotesize",
            rf"\caption{{{_in_latex(caption(findings))}}}",
            rf"\begin{{tabular}}{{l{'c' * header.count('&')}}}",
            *(r"\hline", header, r"\hline", *rows, *last, r"\hline"),
            r"\end{tabular}",
            r"\end{table*}",
            "",
        ]
    )


def _in_latex(cell: str) -> str:
    """The cells are our own words, numbers and methods' names, never the documents' text."""
    cell = cell.replace("-", "--") if cell[:1].isdecimal() else cell
    return cell.replace("_", r"\_").replace("*", "$^*$")
