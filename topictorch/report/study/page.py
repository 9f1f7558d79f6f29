"""A study's report.html, and its display in a notebook."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from topictorch.report.html import render
from topictorch.report.study import table
from topictorch.report.study.panels import Panel, panels, ticks
from topictorch.report.study.paragraph import Paragraph
from topictorch.report.study.text import StudyText
from topictorch.report.study.tree import tree_data
from topictorch.selection.findings import RECOMMENDED, Findings

Key = TypeVar("Key")


def study_page(findings: Findings, folder: Path | None) -> str:
    """It links to the reports of the recommended models that have one in `folder`."""
    answer, tree = findings.answer, findings.tree
    levels = _reports(findings.level_runs, folder)
    drawn = {method: panels(findings, method) for method in findings.methods}
    data = {
        "tree": tree and tree_data(tree, answer.levels, answer.k, levels),
        "panels": {
            f"{method}-{measure}": _panel(panel)
            for method in drawn
            for measure, panel in drawn[method].items()
        },
        "priors": [
            {
                "k": priors.k,
                "alphas": priors.alphas,
                "etas": priors.etas,
                "values": [
                    [None if math.isnan(value) else value for value in row]
                    for row in priors.perplexity.tolist()
                ],
            }
            for priors in findings.priors
        ],
    }
    return render(
        "study.html",
        data,
        **_shared(findings),
        info=findings.info,
        paragraph=Paragraph(findings),
        measures=[] if findings.is_of_priors else [*table.measures(findings), RECOMMENDED],
        drawn=drawn,
        themes=findings.themes,
        reports=_reports(findings.runs, folder),
        level_reports=levels,
        figures=folder is not None,
    )


def _reports(runs: Mapping[Key, str], folder: Path | None) -> dict[Key, str]:
    links = {key: f"{name}/report.html" for key, name in runs.items()}
    return {key: link for key, link in links.items() if folder and (folder / link).is_file()}


def study_html(findings: Findings) -> str:
    """The recommendation and the table, which need no script."""
    return render("study_notebook.html", **_shared(findings))


def _shared(findings: Findings) -> dict[str, Any]:
    header, *rows = table.cells(findings)
    return {
        "text": StudyText(findings),
        "header": header,
        "rows": rows,
        "caption": table.caption(findings),
        "more": 0,
    }


def _panel(panel: Panel) -> dict[str, Any]:
    curve = panel.curve
    return {
        "k": curve.k,
        "mean": [float(f"{value:.7g}") for value in curve.mean],
        "error": [float(f"{value:.3g}") for value in curve.error],
        "ticks": None if panel.is_scree else ticks(curve.k),
        "x": panel.x_label,
        "y": panel.y_label,
        "marked": panel.marked,
        "band": panel.band,
        "out": panel.ruled_out,
    }
