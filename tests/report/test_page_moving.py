"""Moving about a run's page: its address, Back, and the keyboard."""

from urllib.parse import urlsplit

import pytest


@pytest.fixture(scope="module")
def report(hundred_topics, tmp_path_factory):
    file = tmp_path_factory.mktemp("page") / "report.html"
    hundred_topics.export(file)
    return file


def shown(page):
    controls = [page.input_value(name) for name in ("#search", "#order", "#slider", "#highlight")]
    return [*controls, *(page.inner_text(part) for part in ("#detail h3", "#list", "#document"))]


def address(page):
    return urlsplit(page.evaluate("location.href")).fragment


def focused(page):
    return page.evaluate("document.activeElement.id || document.activeElement.getAttribute('href')")


def test_the_address_names_what_is_shown_and_back_retraces_each_step(open_page, report):
    page = open_page(report)
    steps = [
        lambda: page.click("#list a[href='#topic-18']"),
        lambda: page.locator("#search").press_sequentially("housing"),
        lambda: page.locator("#detail .bars a").first.click(),
        lambda: page.select_option("#order", "coherence"),
        lambda: page.fill("#slider", "7"),
        lambda: page.select_option("#highlight", "97"),
        lambda: page.click("#next"),
    ]
    seen = [shown(page)]
    for step in steps:
        step()
        seen.append(shown(page))
        assert seen[-1] != seen[-2]
        copy = open_page(report, fragment=f"#{address(page)}")
        assert shown(copy) == seen[-1]
        copy.close()
    assert seen[2][4].startswith("97 · Housing")
    for earlier in reversed(seen[:-1]):
        page.go_back()
        assert shown(page) == earlier
    page.go_forward()
    assert (address(page), shown(page)) == ("topic-18", seen[1])


def test_back_returns_to_the_chart_that_led_to_a_topic(open_page, report):
    page = open_page(report, fragment="#groups")
    page.click("#groups a[href='#topic-1']")
    assert (address(page), focused(page)) == ("topic-1", "detail")
    page.go_back()
    page.wait_for_function("() => Math.abs($('#groups').getBoundingClientRect().top) < 100")
    assert address(page) == "groups"
    page.locator("#paragraph").evaluate("(text) => text.scrollIntoView()")
    page.wait_for_function("() => location.hash == '#done'")


@pytest.mark.parametrize(
    "fragment", ["#topic-100", "#topic-1.5&order=constructor&lean=99&pick=x&document=-1&%"]
)
def test_an_address_that_names_nothing_is_put_right(open_page, report, fragment):
    page = open_page(report, fragment=fragment)
    assert address(page) == "topic-0"
    assert page.inner_text("#detail h3").startswith("0 · ")


def test_the_keyboard_reaches_any_topic_and_section_in_a_few_keys(open_page, report, hundred_topics):
    page = open_page(report)
    page.focus("#order")
    for key in ("Tab", "End", "ArrowUp", "ArrowUp"):
        page.keyboard.press(key)
    assert focused(page) == "#topic-97"
    assert page.inner_text("#detail h3").startswith("97 · Housing")
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.textContent") == hundred_topics.top_words(1)[97][0]
    page.keyboard.press("Enter")
    assert page.input_value("#search") == hundred_topics.top_words(1)[97][0]
    assert focused(page) == "#topic-97"
    page.keyboard.press("Enter")
    assert focused(page) == "detail"

    page.fill("#search", "")
    page.press("nav a[href='#trends']", "Enter")
    assert focused(page) == "trends"
    for key in ("Tab", "Enter"):  # skips the section's cards
        page.keyboard.press(key)
    assert focused(page) == "groups"
    page.press("#groups > button", "Enter")
    assert focused(page) == "#topic-20"
    assert page.locator("#groups .chart").count() == 100


def test_every_chart_has_its_numbers_as_a_table(open_run, themed_run):
    page = open_run(themed_run, fragment="#topic-1")
    assert page.locator(".numbers").count() == page.locator(".chart, .bars").count() == 11

    def table(subject):
        page.locator(f"summary[aria-label='Numbers: {subject}']").first.press("Enter")
        rows = page.locator(f"table[aria-label='{subject}'] tbody tr")
        rows.first.wait_for()
        return [row.split("\t") for row in rows.all_inner_texts()]

    for subject, means in (("year", themed_run.trend_table), ("outlet", themed_run.group_table)):
        expected = means.filter(topic=1).select("mean", "low", "high", "n").rows()
        found = [
            [*(float(cell[:-1]) / 100 for cell in row[1:4]), int(row[4])]
            for row in table(f"topic 1 by {subject}")
        ]
        assert found == [pytest.approx(row, abs=6e-4) for row in expected]
    word, weight, _ = table("top words of topic 1")[0]
    heaviest = themed_run.word_table(1).row(1, named=True)
    assert (word, float(weight)) == (heaviest["word"], pytest.approx(heaviest["weight"], rel=0.01))
    assert sum(int(row[1]) for row in table("the map of the documents")) == 90
    assert [row[0] for row in table("the map of the topics")] == [
        f"{topic} · {name}" for topic, name in enumerate(themed_run.names)
    ]
