"""A run's report says when the mix of groups changes over time, and only then."""

import shlex
from datetime import date

import numpy as np
import polars as pl
import pytest

import topictorch as tt
from topictorch.analysis.composition import Shift, clearest_shift
from topictorch.analysis.formula_grammar import terms_of
from topictorch.report.run.mix import mix_notice
from topictorch.report.run.terminal import show_files


def shift_in(years, groups, clusters=None):
    clusters = np.arange(len(years)) if clusters is None else clusters
    design = pl.DataFrame({"year": years, "group": groups, "cluster": clusters})
    design = design.with_columns(date=pl.date("year", 1, 1))
    return clearest_shift(design, design["date"])


def test_a_period_that_one_group_fills_is_named():
    groups = ["a", "b", "c", "d"] * 250
    groups[300:400] = ["c"] * 100
    found = shift_in(np.repeat(range(2000, 2010), 100), groups)
    assert found == Shift("c", date(2003, 1, 1), date(2003, 1, 1), 1.0, 0.25)


def test_a_slow_change_is_found_though_no_period_shows_it():
    years = np.repeat(range(1700, 2000), 2)
    assert shift_in(years, np.random.default_rng(0).random(600) < np.linspace(0.2, 0.8, 600))


@pytest.mark.parametrize(
    ("draws", "periods", "groups", "size"), [(40, 4, 2, 1), (300, 60, 8, 1), (60, 6, 2, 50)]
)
def test_a_steady_mix_is_not_reported_however_noisy(draws, periods, groups, size):
    random = np.random.default_rng(0)
    for _ in range(20):
        clusters = np.repeat(range(draws), random.integers(1, size + 1, draws))
        years, labels = random.integers(2000, 2000 + periods, draws), random.integers(groups, size=draws)
        assert shift_in(years[clusters], labels[clusters], clusters) is None


def test_a_sure_but_small_change_is_not_reported():
    share = np.repeat([0.45, 0.55], 50_000)
    assert shift_in(np.repeat([2000, 2001], 50_000), np.random.default_rng(0).random(100_000) < share) is None
    assert shift_in([2000] * 100, ["a", "b"] * 50) is None


def run_with(texts, column, groups, years):
    metadata = {"year": [str(1980 + row * years // 300) for row in range(300)], column: groups}
    corpus = tt.Corpus.from_texts(texts, metadata=metadata, date="year", group=column, max_df=0.9)
    return tt.Run.of(tt.LDA(k=3).fit(corpus), corpus, map_documents=0)


def test_the_page_caption_and_terminal_give_the_command(themed_texts, open_run, tmp_path, capsys):
    column = "<b>the paper's $name"
    run = run_with(themed_texts((100, 100, 100)), column, ["<i>Sun"] * 60 + ["Post", "Mail"] * 120, 30)
    notice = open_run(run).locator("#mix")
    assert f"from 1980 to 1985, 100% of the documents have the {column} “<i>Sun”" in notice.inner_text()
    command = notice.locator("code").inner_text()
    formula = f"`{column}` + bs(year, df=5)"
    assert shlex.split(command) == ["topictorch", "task=effects", "run=FOLDER", f"effects.formula={formula}"]
    assert [term[0].column for term in terms_of(formula, [column, "year"])[1:]] == [column, "year"]
    assert command in run.figures()["trends"].get_label()
    show_files(run, tmp_path)
    assert command.removeprefix("topictorch").replace("FOLDER", str(tmp_path)) in capsys.readouterr().out


def test_the_formula_suits_numbered_groups_and_few_dates(themed_texts, themed_run):
    run = run_with(themed_texts((100, 100, 100)), "ward", ["1"] * 100 + ["1", "2", "3", "4"] * 50, 3)
    assert mix_notice(run).formula == "C(ward) + C(year)"
    assert mix_notice(run.grouped_by("year")) is None
    assert mix_notice(themed_run.grouped_by(None)) is None
