"""MOVED: use report.html."""

from typing import Any

from topictorch.report.html import Frame as Frame  # MOVED: use report.html.Frame
from topictorch.report.html import html_table


def model_html(model: Any) -> str:
    """For a fitted model's `_repr_html_`."""
    poles = ("positive", "negative") if model.scores == "signed" else ("positive",)
    columns = {f"{pole} words" if len(poles) > 1 else "words": model.top_words(10, pole) for pole in poles}
    rows = [[topic, *(", ".join(top[topic]) for top in columns.values())] for topic in range(model.k)]
    caption = f"{type(model).__name__}: {model.k:,} topics over {len(model.vocabulary):,} words"
    return html_table(caption, ["topic", *columns], rows)
