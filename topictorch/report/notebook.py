"""How models and runs show in a notebook: a plain table, which needs no script."""

from typing import TYPE_CHECKING, Any

from topictorch.report.html import render

if TYPE_CHECKING:
    from topictorch.results.run import Run

MOST_TOPICS = 50


def model_html(model: Any) -> str:
    """For a fitted model's `_repr_html_`."""
    poles = ("positive", "negative") if model.scores == "signed" else ("positive",)
    columns = {f"{pole} words" if len(poles) > 1 else "words": model.top_words(10, pole) for pole in poles}
    rows = [[topic, *(", ".join(top[topic]) for top in columns.values())] for topic in range(model.k)]
    caption = f"{type(model).__name__}: {model.k:,} topics over {len(model.vocabulary):,} words"
    return _table(caption, ["topic", *columns], rows)


def run_html(run: "Run") -> str:
    table = run.topic_table.drop("c_v", "c_uci", "u_mass")
    table = table.select(column.name for column in table if column.is_not_null().any())
    formats = {"size": "{:.1%}", "c_npmi": "{:.3f}"}
    rows = [
        ["" if value is None else formats.get(name, "{}").format(value) for name, value in row.items()]
        for row in table.iter_rows(named=True)
    ]
    caption = f"{run.facts['title']}: {run.k:,} topics in {run.scored.sum():,} documents"
    return _table(caption, table.columns, rows)


class Frame:
    """A whole page, shown in a frame that keeps its scripts apart from the notebook."""

    def __init__(self, page: str, height: int) -> None:
        self.page, self.height = page, height

    def _repr_html_(self) -> str:
        return render("frame.html", page=self.page, height=self.height)


def _table(caption: str, header: list[str], rows: list[list[Any]]) -> str:
    more = max(len(rows) - MOST_TOPICS, 0)
    return render("table.html", caption=caption, header=header, rows=rows[:MOST_TOPICS], more=more)
