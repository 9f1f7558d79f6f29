import json
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
import pytest

from topictorch.report import html
from topictorch.report.study.tree import Layout, tree_data, tree_figure
from topictorch.selection.tree import Tier, Topic, Tree

MARKUP = "</script><img src=a> $x$"
PAGE = """{% extends "shell.html" %}
{% block styles %}{{ asset("study_tree.css") }}{% endblock %}
{% block nav %}<a href="#tree">Tree</a>{% endblock %}
{% block main %}{% include "study_tree.html" %}{% endblock %}
{% block script %}{{ asset("study_tree.js") }}followAddress(TREE.settings, TREE.show);{% endblock %}"""


def topic(words, size, sources, found=3, label=""):
    return Topic(words, label, size, found, sources)


SMALL = Tree(
    "shares",
    500,
    [
        Tier(3, [topic("sport, game", 0.5, {}), topic("money, tax", 0.5, {}, label=MARKUP)]),
        Tier(
            3,
            [
                topic("tennis, net", 0.25, {0: 1.0}),
                topic(f"{MARKUP}, tax", 0.5, {1: 1.0}),
                topic("football, fee", 0.25, {0: 0.8, 1: 0.2}),
            ],
        ),
        Tier(
            3,
            [
                topic("bank, loan", 0.3, {1: 1.0}),
                topic("tennis, set", 0.25, {0: 1.0}),
                topic("football, goal", 0.25, {2: 1.0}),
                topic("united states, tax", 0.2, {1: 1.0}, found=1),
            ],
        ),
    ],
)


def random_tree(ks, seed=0):
    random, tiers = np.random.default_rng(seed), []
    for before, k in pairwise([0, *ks]):
        topics = []
        for number, size in enumerate(random.dirichlet([0.5] * k).tolist()):
            sources = dict(zip(random.permutation(before).tolist(), (0.7, 0.2), strict=False))
            topics.append(topic(f"word{number}, other", size, sources, int(random.integers(4))))
        tiers.append(Tier(3, topics))
    return Tree("shares", 2000, tiers)


@pytest.fixture
def open_tree(open_page, tmp_path):
    def write_and_open(tree=SMALL, levels=(2, 3), answer=3, **settings):
        data = {"tree": tree_data(tree, levels, answer, {3: "lda/report.html"})}
        page = html._environment().from_string(PAGE).render(data=data, plotly=str)
        (tmp_path / "report.html").write_text(page, encoding="utf-8")
        return open_page(tmp_path / "report.html", **settings)

    return write_and_open


def topics_in(page, selector):
    return page.eval_on_selector_all(selector, "nodes => nodes.map((node) => node.dataset.topic).sort()")


def address(page):
    return page.evaluate("location.hash")


@pytest.mark.parametrize("seed", range(6))
def test_bars_never_overlap_and_bands_from_parents_never_cross(seed):
    tree = random_tree([1, 2, 3, 5, 10, 11, 30, 60], seed)
    layout = Layout(tree)
    for last in range(len(tree.tiers)):
        tops = layout.tops(last)
        for top, heights, order in zip(tops, layout.heights, layout.orders, strict=False):
            assert top.min() >= 0
            assert (top[order][1:] > (top + heights)[order][:-1]).all()
        for at in range(last):
            ends = [(tops[at][t.parent], tops[at + 1][n]) for n, t in enumerate(tree.tiers[at + 1].topics)]
            assert all((a - c) * (b - d) >= 0 for (a, b), (c, d) in combinations(ends, 2))
    for at in range(len(tree.tiers) - 1):
        for band in layout.bands(at):
            assert -1e-6 <= band.start[0] < band.start[1] <= layout.heights[at][band.source] + 1e-6
            assert -1e-6 <= band.end[0] < band.end[1] <= layout.heights[at + 1][band.target] + 1e-6


def test_a_topic_lies_on_the_side_of_its_other_source():
    above, below = Layout(SMALL).orders[:2]
    assert (above.tolist(), below.tolist()) in [([0, 1], [0, 2, 1]), ([1, 0], [1, 2, 0])]


def test_the_data_grows_with_the_topics_even_when_every_k_is_tried():
    def size(tree):
        return len(json.dumps(tree_data(tree, [], None, {}))) / sum(tree.ks)

    assert size(random_tree(range(2, 101))) < 1.3 * size(random_tree([2, 5, 10, 20, 50, 100]))


def test_the_figure_has_whole_words_at_the_levels_and_the_last_k():
    figure = tree_figure(SMALL, [2], 4)
    texts = [text.get_text() for text in figure.axes[0].texts]
    assert {"level\nK = 2", "\n3", "answer\n4", "sport, game", MARKUP, "united states, tax"} <= set(texts)
    assert "tennis, net" not in texts
    assert [len(line.get_xdata()) for line in figure.axes[0].lines] == [1, 0, 0]  # the diamonds
    assert "A split is stable" in figure.get_label()


def test_the_figure_stops_at_a_readable_k():
    figure = tree_figure(random_tree([2, 10, 50, 200]), [10, 200], 200)
    assert sum(text.get_text().startswith("word") for text in figure.axes[0].texts) == 60
    assert tree_figure(random_tree([50, 100]), [], 100) is None


def test_the_page_opens_at_the_answer_and_lists_any_k(open_tree):
    page = open_tree()
    assert page.locator(".tree-heads button").all_text_contents() == ["levelK = 2", "answer3", "4"]
    assert (topics_in(page, ".node:has(.diamond)"), topics_in(page, ".node.lost")) == (["2-0"], ["4-3"])
    football = page.locator("#tree-list tr", has_text="football")
    assert football.locator("td:last-child div").all_text_contents() == [
        "sport, game (80%)",
        f"{MARKUP} (20%)",
    ]
    assert football.locator(".open").get_attribute("href") == "lda/report.html#topic-2"
    assert "Unstable split into 2" in page.inner_text("#tree-list")
    assert page.locator("#tree img").count() == 0

    page.click(".tree-heads button[value='4']")
    assert (address(page), page.locator("#tree-list tbody tr").count()) == ("#tree&k=4", 4)
    assert page.locator("#tree-list .open, #tree-saved a").count() == 0
    page.click("#tree-list a:text('tennis, net')")
    assert address(page) == "#tree&topic=3-0"


def test_pointing_shows_words_and_a_click_follows_a_topic(open_tree):
    page = open_tree()
    page.hover("[data-topic='3-1']")
    assert f"{MARKUP}, tax" in page.inner_text("#tree-tip")
    page.click("[data-topic='3-1']")
    assert topics_in(page, ".node.kin") == ["2-1", "3-1", "4-0", "4-3"]
    page.select_option("#tree-k", "4")
    assert sorted(page.locator("#tree-list .kin th").all_text_contents()) == ["0", "3"]
    page.reload()
    assert (address(page), topics_in(page, ".node[aria-pressed=true]")) == ("#tree&k=4&topic=3-1", ["3-1"])
    page.click("#tree-clear")
    assert topics_in(page, ".node.kin") == []
    page.go_back()
    page.wait_for_selector(".node.kin")
    assert address(page) == "#tree&k=4&topic=3-1"


def test_the_keyboard_walks_the_tree(open_tree):
    page = open_tree(fragment="#tree&k=2&topic=2-0")
    page.focus("#tree-clear")
    steps = {"Tab": "2-0", "ArrowRight": "3-0", "ArrowDown": "3-2", "ArrowLeft": "2-0", "End": "2-1"}
    for key, expected in steps.items():
        page.keyboard.press(key)
        assert topics_in(page, ":focus") == [expected]
    assert "money, tax" in page.inner_text("#tree-tip")
    page.keyboard.press("Enter")
    assert address(page) == "#tree&k=2&topic=2-1"
    page.keyboard.press("Escape")
    assert (address(page), page.is_visible("#tree-tip")) == ("#tree&k=2", False)
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.id") == "tree-k"


def test_a_large_tree_reaches_k_200_on_a_phone_and_stays_short_on_paper(open_tree):
    tree = random_tree([2, 5, 20, 50, 100, 200])
    page = open_tree(tree, [5, 20], 20, width=320, fragment="#tree&k=7&topic=200-200&upto=x")
    assert (address(page), page.locator(".node").count()) == ("#tree", 77)
    page.select_option("#tree-k", "200")
    assert page.locator("#tree-list tbody tr").count() == 200
    assert page.locator("[data-topic^='200-'] text").count() >= 200
    page.click("[data-topic='20-3']")
    assert page.locator(".node").count() == 377  # picking a broad topic does not fold the picture
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator(".node").count() == 77
    assert page.locator("#tree svg").bounding_box()["width"] <= 690
    assert page.is_visible(".tree-heads button[value='50']")
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.locator(".node").count() == 377


def test_without_folds_nothing_is_called_stable_or_unstable(open_tree):
    tiers = [Tier(0, [replace(each, found=0) for each in tier.topics]) for tier in SMALL.tiers]
    page = open_tree(replace(SMALL, tiers=tiers), [], None)
    assert page.locator(".lost, .found, .diamond").count() == 0
    assert "Splits into 2" in page.inner_text("#tree-list")
    assert "stability is not shown" in page.inner_text("#tree")
