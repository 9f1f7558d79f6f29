"""The report.html of an analysis of effects, and its display in a notebook."""

from typing import Any

import polars as pl
import polars.selectors as cs

from topictorch.report.effects import table
from topictorch.report.effects.text import EffectsText
from topictorch.report.effects.view import FRAGILE, EffectsView
from topictorch.report.html import render

_DIGITS = 6  # significant ones
_POINT = ("estimate", "low", "high")


def effects_page(view: EffectsView) -> str:
    place = {topic: number for number, topic in enumerate(view.names)}
    first = view.clearest_varied
    data = {
        "scoreName": view.score_name,
        "topics": [
            {"number": topic, "name": name, "isFragile": topic in view.fragile}
            for topic, name in view.names.items()
        ],
        "terms": [
            {
                "places": term.places,
                "rows": [[place[t], *row] for t, *row in _rows(term.rows, "topic", *_POINT, "is_clear")],
                "varied": {
                    place[topic]: _rows(rows, "specification", *_POINT, "is_weak", "similarity", "words")
                    for topic in view.names
                    if (rows := view.varied.get((topic, name))) is not None
                },
            }
            for name, term in view.terms.items()
        ],
        "variables": [
            {
                "name": variable.name,
                "kind": variable.kind,
                "values": variable.values,
                "places": variable.places,
                "topics": [
                    [place[topic], _rows(rows, "mean", "low", "high")]
                    for topic, rows in variable.by_topic.items()
                ],
            }
            for variable in view.variables.values()
        ],
        "first": first and {"topic": place[first["topic"]], "term": list(view.terms).index(first["term"])},
    }
    return render(
        "effects.html", data, view=view, info=view.info, text=EffectsText(view), table=table, fragile=FRAGILE
    )


def notebook_summary(view: EffectsView) -> str:
    """The finding and a short table, which need no script."""
    header, rows, caption = table.short(view)
    return render(
        "effects_notebook.html", text=EffectsText(view), header=header, rows=rows, caption=caption, more=0
    )


def _rows(rows: pl.DataFrame, *columns: str) -> list[tuple[Any, ...]]:
    return rows.select(columns).with_columns(cs.float().round_sig_figs(_DIGITS)).rows()
