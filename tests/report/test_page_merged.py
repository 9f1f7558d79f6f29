"""The page and figures of a run whose topics are merged, hidden or found fragile."""

from dataclasses import replace

import pytest
from matplotlib.text import Text

import topictorch as tt
from topictorch.results.run_info import Validated


@pytest.fixture(scope="module")
def merged(hundred_topics):
    validated = Validated([0.1 if topic in (7, 50) else 1.0 for topic in range(100)], "We refitted.", [])
    return replace(hundred_topics, validated=validated).with_topics({"Both": [2, 7]}, hide=[0, 1, 3])


def test_topics_keep_their_numbers_on_the_page(merged, hundred_topics, open_run):
    page = open_run(merged)
    assert page.locator("#list .index").all_inner_texts()[:5] == ["2", "4", "5", "6", "8"]
    assert page.inner_text("#detail h3") == "2 · Both"
    assert "2 + 7" in page.inner_text("#detail .figures")
    assert "Hidden: 0, 1, 3" in page.inner_text("#merging")
    page.click("#list a[href='#topic-50']")
    assert page.inner_text("#detail h3") == f"50 · {hundred_topics.names[50]} fragile"
    drawn = page.wait_for_function("document.querySelector('#detail .trend').data?.at(1).y").json_value()
    assert drawn == pytest.approx(hundred_topics.trends().query("topic == 50")["mean"].tolist(), rel=1e-3)
    page.fill("#search", "7")
    assert page.locator("#list .index").all_inner_texts() == ["2"]
    offered = page.locator("#highlight option").evaluate_all("options => options.map((each) => each.value)")
    assert "99" in offered
    assert not {"0", "1", "3", "7"} & set(offered)


def test_figures_show_the_chosen_topics_by_their_numbers(merged):
    with pytest.warns(tt.TopictorchWarning, match="topic 3, since it is hidden"):
        figures = merged.with_options(figure_topics=[7, 3, 99]).figures()
    assert [tick.get_text() for tick in figures["topics"].axes[0].get_yticklabels()] == ["2", "99"]
    for name in ("trends", "groups", "topic_map", "document_map"):
        texts = {" ".join(text.get_text().split()) for text in figures[name].findobj(Text)}
        assert {"2 Both", "99 Trade"} <= texts
