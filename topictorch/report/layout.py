"""Small multiples and date axes for a run's figures. Lengths are in inches."""

import math
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import product

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from topictorch.analysis import PERIODS
from topictorch.report.style import PAGE_WIDTH, wrapped

PAGE_HEIGHT = 9.0  # which leaves room for a caption
LINE = 0.115  # of text at 7 points
LETTERS_AN_INCH = 17  # likewise
_MARGIN = 0.22  # for the name of the axis that all panels share
_MOST_TICKS = 6
# As polars spells them, and in days.
_STEPS: list[tuple[str, float]] = [("1d", 1), ("2d", 2), ("4d", 4), ("1w", 7), ("2w", 14)]
_STEPS += [(f"{n}mo", 30.4 * n) for n in (1, 2, 3, 6)]
_STEPS += [(f"{n * size}y", 365.25 * n * size) for size, n in product((1, 10, 100, 1000), (1, 2, 5))]


def panel_pages(
    titles: Sequence[str], columns: int, left: float, height: float, below: float, x: str = "", y: str = ""
) -> Iterator[tuple[Figure, dict[int, Axes]]]:
    """A chart under each title, by its position, on as many figures as pages need. `x` or `y` names an axis.

    Placed by hand, since matplotlib's layout engines take seconds over fifty panels.
    """
    columns, side, foot = min(columns, len(titles)), _MARGIN * bool(y), _MARGIN * bool(x)
    cell = (PAGE_WIDTH - side) / columns
    titles = [wrapped(title, int((cell - 0.2) * LETTERS_AN_INCH)) for title in titles]
    above = LINE * max(map(lines_in, titles)) + 0.1
    pitch = above + height + below
    a_page = columns * max(1, int((PAGE_HEIGHT - foot) / pitch))
    for first in range(0, len(titles), a_page):
        numbers = range(first, min(first + a_page, len(titles)))
        total = math.ceil(len(numbers) / columns) * pitch + foot
        figure, panels = Figure((PAGE_WIDTH, total)), {}
        figure.text(0.5, 0.06 / total, x, ha="center")
        figure.text(0.05 / PAGE_WIDTH, 0.5, y, va="center", rotation=90)
        for number in numbers:
            row, column = divmod(number - first, columns)
            edge, top = side + column * cell, total - row * pitch - above
            box = edge + left, top - height, cell - left - 0.16, height
            panels[number] = figure.add_axes(fractions(figure, *box))
            figure.text((edge + 0.08) / PAGE_WIDTH, (top + 0.05) / total, titles[number], va="bottom", size=7)
        yield figure, panels


def fractions(
    figure: Figure, x: float, y: float, width: float, height: float
) -> tuple[float, float, float, float]:
    wide, tall = figure.get_size_inches()
    return x / wide, y / tall, width / wide, height / tall


def lines_in(text: str) -> int:
    return text.count("\n") + 1


def date_ticks(first: date, last: date, period: str) -> dict[int, str]:
    """As many round dates as fit, and none finer than `period`, by their number of days since 1970."""
    for step, days in _STEPS:
        if days >= 0.99 * PERIODS[period][1]:
            start = pl.Series([first]).dt.truncate(step)[0]
            if step.endswith("y"):  # polars counts these from 1970
                start = date(max(1, first.year - first.year % int(step[:-1])), 1, 1)
            dates = [day for day in pl.date_range(start, last, step, eager=True) if day >= first] or [first]
            if len(dates) <= _MOST_TICKS:
                break
    ticks, year = {}, None
    for day in dates:
        name = (
            str(day.year)
            if step.endswith("y")
            else f"{day:%b}"
            if step.endswith("mo")
            else f"{day.day}\n{day:%b}"
        )
        if day.year != year and not step.endswith("y"):
            name += f"\n{day.year}"
        ticks[(day - date(1970, 1, 1)).days], year = name, day.year
    return ticks
