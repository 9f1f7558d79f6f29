"""The charts of a topic's mean by period and by group."""

from dataclasses import replace
from datetime import date

import polars as pl
import pytest

import topictorch as tt
from topictorch.analysis.prevalence import leading_groups
from topictorch.report.run import page as run_page


def with_design(run, **columns):
    """The run, with these values in turn as its documents' dates or groups."""
    filled = {role: pl.Series((values * 300)[:300]) for role, values in columns.items()}
    return replace(run, design=run.design.with_columns(**filled)).with_options(map_documents=0)


def names_in(page):
    return [name.rsplit(" (", 1)[0] for name in page.locator("#detail .dots .name").all_inner_texts()]


def test_the_line_and_its_band_break_where_there_are_no_documents(open_run, themed_run):
    dates = [date(year, 1, 1) for year in (2010, 2011, 2012, 2018, 2019, 2020)]
    page = open_run(with_design(themed_run, date=dates))
    page.wait_for_selector("#detail .main-svg")
    width = page.evaluate("$('#detail .trend').clientWidth")
    spans = page.evaluate("$$('#detail :is(.js-line, .js-fill)').map((path) => path.getBBox().width)")
    assert len(spans) >= 4
    assert 0 < max(spans) < width / 4
    assert "The line breaks" in page.inner_text("#trends .note")


@pytest.mark.parametrize(
    ("dates", "ticks", "cited"),
    [
        ([date(1997, 1, 1), date(1998, 1, 1)], ["1997", "1998"], {"1997", "1998"}),
        ([date(1997, 1, 1)], ["1997"], {"1997"}),
        ([date(1997, 1, 1), date(1997, 2, 1)], ["Jan 1997", "Feb 1997"], {"January 1997", "February 1997"}),
        ([date(1997, 1, 1), date(1997, 1, 2)], ["Jan 11997", "Jan 2"], {"1997-01-01", "1997-01-02"}),
    ],
)
def test_dates_are_shown_as_finely_as_they_are_known(open_run, themed_run, dates, ticks, cited):
    page = open_run(with_design(themed_run, date=dates))
    page.wait_for_selector("#detail .main-svg")
    assert page.locator("#detail .xtick text").all_text_contents() == ticks
    assert {
        source.split(" · ")[1]
        for source in page.evaluate(
            "DATA.topics.flatMap((topic) => topic.poles[0].typical.map((each) => each.source))"
        )
    } == cited


def test_a_mean_and_its_interval_have_the_same_decimals_and_can_be_told_apart(open_run, themed_run):
    page = open_run(themed_run)
    expected = {
        (0.001, 0.0007, 0.0013): ["0.100%", "0.070%", "0.130%"],
        (0.25, 0.1, 0.4): ["25.0%", "10.0%", "40.0%"],
        (0.5002, 0.5001, 0.5003): ["50.02%", "50.01%", "50.03%"],
        (0.0123, None, None): ["1.23%", "–", "–"],
        (0, 0, 0): ["0.0%", "0.0%", "0.0%"],
    }
    assert {point: page.evaluate("meanTexts", list(point)) for point in expected} == expected


@pytest.mark.parametrize("width", [320, 1280])
def test_sixteen_groups_with_long_names_are_all_told_apart_in_order(open_run, themed_run, width):
    names = [f"University of California, campus {number}" for number in range(1, 17)]
    run = with_design(themed_run, group=names[::-1])
    page = open_run(run, width=width)
    assert names_in(page) == names
    assert page.evaluate("$$('.dots .name').every((name) => name.scrollWidth <= name.clientWidth)")

    # Each dot lies where the axis says that its mean is.
    centres = (
        "(marks) => marks.map((mark) => mark.getBoundingClientRect()).map((box) => box.x + box.width / 2)"
    )
    ticks = page.locator("#detail .tick")
    (zero, step, *_), value = ticks.evaluate_all(centres), float(ticks.nth(1).inner_text()[:-1]) / 100
    read = [(x - zero) / (step - zero) * value for x in page.locator("#detail .dot").evaluate_all(centres)]
    assert read == pytest.approx(run.group_table.filter(topic=0)["mean"].to_list(), abs=0.01)


def test_names_that_differ_only_in_their_long_middle_stay_whole(open_run, themed_run):
    names = [f"{'very ' * 20}{word}{' long' * 20}" for word in ("left", "right")]
    assert names_in(open_run(with_design(themed_run, group=names))) == names


def test_a_chart_of_very_many_groups_says_what_it_shows_and_opens_to_all(open_run, themed_run):
    names = [str(number) for number in range(1, 61)]
    run = with_design(themed_run, group=pl.Series(names * 5).shuffle(0).to_list())
    page = open_run(run)
    as_held = run.group_table.with_columns(pl.col("mean", "low").round_sig_figs(4))  # the page's digits
    assert set(names_in(page)) == set(leading_groups(as_held).filter(topic=0)["group"])
    assert "The highest 12 of 60 groups" in page.inner_text("#detail")
    page.press("#detail .dots + p button", "Enter")
    assert names_in(page) == names


def test_a_page_that_cannot_hold_every_group_says_so(open_run, themed_run, monkeypatch):
    monkeypatch.setattr(run_page, "_MOST_GROUP_POINTS", 3 * 40)
    page = open_run(with_design(themed_run, group=[str(number) for number in range(60)]))
    page.click("#detail .dots + p button")
    assert len(names_in(page)) == 40
    assert "The highest 40 of 60 groups" in page.inner_text("#detail")


def test_the_page_captions_and_paragraph_say_how_the_means_were_estimated(themed_corpus, themed_run):
    weights = tt.Run.of(tt.NMF(k=3).fit(themed_corpus), themed_corpus, map_documents=0)
    older = weights.with_info(adjustment="none")
    for run, how in [(themed_run, "prior centred on"), (weights, "random extracts"), (older, "plain means")]:
        figures, page = run.figures(), run.html()
        captions = [figures[name].get_label() for name in ("trends", "groups")]
        assert all(how in caption for caption in captions)
        assert page.count(how) == 3  # over time, between groups, and in the paragraph
        assert page.count("differ from the means of documents.csv") == (0 if run is older else 2)
        assert ("Mimno, D." in page) == (run is themed_run)
