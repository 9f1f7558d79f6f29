from dataclasses import replace
from datetime import date, timedelta
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

import topictorch as tt
from topictorch.report import style
from topictorch.report.layout import date_ticks

LABEL = "Foreign policy, war and the place of the United States in the world"


def texts_of(figure):
    return [" ".join(text.get_text().split()) for text in figure.findobj(Text) if text.get_text()]


def boxes_of(figure, texts):
    renderer = FigureCanvasAgg(figure).get_renderer()
    figure.draw(renderer)
    return [Text.get_window_extent(text, renderer) for text in texts if text.get_text()]


def with_design(run, **columns):
    return replace(run, design=run.design.with_columns(**columns)).with_options(map_documents=0)


@pytest.mark.parametrize("n_groups", [3, 16])
def test_names_are_whole_and_inside_and_each_group_has_its_n(themed_run, n_groups):
    groups = pl.Series([f"University of California, campus {row % n_groups}" for row in range(300)])
    figures = with_design(themed_run, group=groups).with_labels({1: LABEL}).figures()
    for name, figure in figures.items():
        assert any(LABEL in text for text in texts_of(figure)), name
        assert not any("…" in text for text in texts_of(figure)), name
        ours = [*figure.texts, *(text for axes in figure.axes for text in axes.texts)]
        assert all(
            figure.bbox.contains(*corner) for box in boxes_of(figure, ours) for corner in box.corners()
        )
    expected = {f"{group} (n={n})" for group, n in groups.value_counts().rows()}
    assert expected <= set(texts_of(figures["groups"]))
    assert n_groups == 3 or figures["groups"].axes[0].get_xlim()[0] <= 0


def test_a_caption_stands_beside_its_figure_and_not_in_it(themed_run, tmp_path):
    style.write_figures(figures := themed_run.figures(), tmp_path, ["svg"])
    for name, figure in figures.items():
        assert (tmp_path / f"figures/{name}.txt").read_text(encoding="utf-8").strip().endswith(".")
        assert not any("intervals" in text or "t-SNE" in text for text in texts_of(figure))
    assert "in 300 documents" in (tmp_path / "figures/trends.txt").read_text(encoding="utf-8")


def test_a_trend_breaks_where_there_are_no_documents_and_shows_their_number(themed_run):
    years = [2010, 2011, 2012, 2018, 2019, 2020]
    run = with_design(themed_run, date=pl.Series([date(year, 1, 1) for year in years] * 50))
    counts, chart = run.with_options(figure_topics=[2]).figures()["trends"].axes
    assert [bar.get_height() for bar in counts.patches] == [50, 50, 50, 0, 50, 50, 50]
    assert np.isnan(chart.lines[0].get_ydata()).tolist() == [False] * 3 + [True] + [False] * 3
    assert len(chart.collections[0].get_paths()) == 2


@given(st.dates(date(1000, 1, 1), date(2100, 1, 1)), st.integers(0, 17))
def test_a_date_axis_has_three_to_six_ticks(first, doublings):
    last = first + timedelta(3 * 2**doublings)
    ticks = date_ticks(first, last, "day")
    assert 3 <= len(ticks) <= 6
    assert all(first <= date(1970, 1, 1) + timedelta(day) <= last for day in ticks)


def test_years_are_round():
    assert list(date_ticks(date(1790, 1, 1), date(2020, 1, 1), "decade").values()) == [
        "1800",
        "1850",
        "1900",
        "1950",
        "2000",
    ]


@pytest.mark.filterwarnings("ignore::topictorch.errors.TopictorchWarning")
def test_many_topics_go_on_further_pages_and_no_label_overprints():
    corpus = tt.read()
    figures = tt.Run.of(tt.NMF(k=50).fit(corpus), corpus, map_documents=300, map_starts=1).figures()
    assert all(figure.get_figheight() <= 9 for figure in figures.values())
    for kind in ("trends", "groups"):
        texts = [text for name in figures if name.startswith(kind) for text in texts_of(figures[name])]
        assert all(any(text.startswith(f"{topic} ") for text in texts) for topic in range(50))
    for name in ("document_map", "topic_map"):
        boxes = boxes_of(figures[name], figures[name].axes[0].texts)
        assert len(boxes) > 30 and not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_figures_show_the_chosen_topics_with_labels_as_typed(themed_run, tmp_path):
    run = themed_run.with_labels({2: "$5 \\x $6"}).with_options(figure_topics=[2], map_documents=0)
    figure = run.figures()["trends"]
    assert len(figure.axes) == 2  # with the numbers of documents
    assert "2 $5 \\x $6" in texts_of(figure)
    style.write_figures({"trends": figure}, tmp_path, ["png", "pdf"])
    assert (tmp_path / "figures/trends.png").read_bytes().startswith(b"\x89PNG")
    assert b"/Type3" not in (tmp_path / "figures/trends.pdf").read_bytes()
