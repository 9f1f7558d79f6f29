"""A study's main table, for the terminal, the page and LaTeX."""

import math

from topictorch.selection.findings import COHERENCES, RECOMMENDED, Findings

NOT_APPLICABLE = "NA"
# The paper's rows, and then ours.
ROWS = {name: name for name in COHERENCES} | {
    "heldout": "held-out",
    "elbow": "elbow",
    "heldout_entries": "held-out entries",
    "diversity": "diversity",
    "stability": "stability",
}


def measures(findings: Findings) -> list[str]:
    """The rows that some method has."""
    return [name for name in ROWS if any(name in choices for choices in findings.choices.values())]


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
    table = [["measure", *(about["title"] for about in findings.methods.values())]]
    for name in measures(findings):
        entries = (
            choices[name].entry if name in choices else NOT_APPLICABLE
            for choices in findings.choices.values()
        )
        table.append([ROWS[name], *entries])
    return [*table, [RECOMMENDED, *(findings.recommendations[method].entry for method in findings.methods)]]


def caption(findings: Findings) -> str:
    facts = findings.facts
    validation = f"{facts['folds']}-fold cross-validation on {facts['searched']:,} documents"
    if findings.is_of_priors:
        size = f" with {findings.priors[0].k} topics" if len(findings.priors) == 1 else ""
        return f"Held-out completion perplexity of LDA{size}, by {validation}. Lower is better."
    counts = ", ".join(
        f"{len(scree.k):,} for {findings.methods[m]['title']}" for m, scree in findings.screes.items()
    )
    return (
        f"The number of topics that each measure prefers among {', '.join(map(str, facts['grid']))}, by "
        f"{validation}. Small and large mean the first and last of these; a star marks an unclear choice."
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
            rf"\caption{{{caption(findings)}}}",
            rf"\begin{{tabular}}{{l{'c' * header.count('&')}}}",
            *(r"\hline", header, r"\hline", *rows, *last, r"\hline"),
            r"\end{tabular}",
            r"\end{table*}",
            "",
        ]
    )


def _in_latex(cell: str) -> str:
    """The cells are our own words and numbers, never a user's text."""
    cell = cell.replace("-", "--") if cell[:1].isdecimal() else cell
    return cell.replace("_", r"\_").replace("*", "$^*$")
