"""A study's report.html, and its display in a notebook."""

import math
from typing import TYPE_CHECKING, Any

from topictorch.report.html import render
from topictorch.report.study import table
from topictorch.report.study.panels import Panel, panels, ticks
from topictorch.selection.findings import RECOMMENDED

if TYPE_CHECKING:
    from topictorch.results.study import Study


def study_page(study: "Study", linked: bool = True) -> str:
    findings = study.findings
    drawn = {method: panels(findings, method) for method in findings.methods}
    data = {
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
        **_shared(study),
        facts=findings.facts,
        measures=[] if findings.is_of_priors else [*table.measures(findings), RECOMMENDED],
        drawn=drawn,
        themes=study.shared_themes,
        reports=_reports(study) if linked else {},
    )


def study_html(study: "Study") -> str:
    """The recommendation and the table, which need no script."""
    return render("study_notebook.html", **_shared(study))


def _reports(study: "Study") -> dict[str, str]:
    """The links to the recommended models' reports, of those that have one."""
    links = {method: f"{name}/report.html" for method, name in study.runs.items()}
    return {
        method: link for method, link in links.items() if study.folder and (study.folder / link).is_file()
    }


def _shared(study: "Study") -> dict[str, Any]:
    header, *rows = table.cells(study.findings)
    return {
        "words": study.words,
        "header": header,
        "rows": rows,
        "caption": table.caption(study.findings),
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
