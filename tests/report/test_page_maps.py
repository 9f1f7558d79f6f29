"""The maps on a run's page."""

from itertools import combinations

import numpy as np
import pytest

import topictorch as tt


@pytest.fixture(scope="module", params=[tt.LSA, tt.PCA])
def signed_run(request, themed_corpus):
    return tt.Run.of(request.param(k=3).fit(themed_corpus), themed_corpus, map_documents=90, map_starts=1)


def labels_on(page, name):
    """Each label's text, after a check that all are on the map and none touches another."""
    page.locator(name).scroll_into_view_if_needed()
    page.wait_for_selector(f"{name} .annotation")
    frame = page.locator(name).evaluate("(map) => map.getBoundingClientRect().toJSON()")
    labels = page.locator(f"{name} .annotation-text")
    boxes = labels.evaluate_all("(texts) => texts.map((text) => text.getBoundingClientRect().toJSON())")

    def overlap(a, b):
        return (
            a["left"] < b["right"]
            and b["left"] < a["right"]
            and a["top"] < b["bottom"]
            and b["top"] < a["bottom"]
        )

    assert not any(overlap(a, b) for a, b in combinations(boxes, 2))
    assert all(frame["left"] <= box["left"] and box["right"] <= frame["right"] for box in boxes)
    return labels.all_text_contents()


def test_a_document_is_filed_under_the_pole_that_its_score_is_at(signed_run):
    drawn, scores = signed_run.document_map, signed_run.scores.to_numpy()
    clusters = signed_run.map_clusters
    assert sorted(np.concatenate([cluster.members for cluster in clusters])) == list(range(90))
    for cluster in clusters:
        assert ((scores[drawn.rows[cluster.members], cluster.topic] < 0) == cluster.is_negative).all()
        words = signed_run.top_words(3, signed_run.poles[cluster.is_negative])[cluster.topic]
        assert cluster.name == ", ".join(words) != ""


def test_a_signed_map_shows_the_pole(open_run, themed_corpus):
    run = tt.Run.of(tt.PCA(k=2).fit(themed_corpus), themed_corpus, map_documents=90, map_starts=1)
    negative = [cluster for cluster in run.map_clusters if cluster.is_negative]
    topic = negative[0].topic
    word = run.top_words(1, "negative")[topic][0]
    page = open_run(run.with_labels({topic: "Axis"}))
    assert any(label.startswith(f"{topic}− · Axis: {word}") for label in labels_on(page, "#document-map"))
    rings = page.evaluate("$$('#document-map .point').filter((point) => point.style.fill == 'none').length")
    assert rings == sum(len(cluster.members) for cluster in negative)
    page.select_option("#highlight", f"-{topic}")
    page.click("#next")
    assert "(negative pole)" in page.inner_text("#document p")
    assert "score -" in page.inner_text("#document cite")


def test_a_click_holds_a_document_until_it_is_let_go(open_run, themed_run):
    page = open_run(themed_run, fragment="#maps")
    points = page.locator("#document-map .point")

    def point_at(point):
        point.hover(force=True)
        page.wait_for_selector("#document-map .hovertext")
        return page.inner_text("#document")

    def leave():
        page.hover("#maps h2")
        page.wait_for_selector("#document-map .hovertext", state="detached")

    first = point_at(points.first)
    points.first.click(force=True)
    page.wait_for_selector("#document-map .shapelayer path", state="attached")
    leave()
    assert point_at(points.last) == first
    leave()
    page.keyboard.press("Escape")
    page.wait_for_selector("#document-map .shapelayer path", state="detached")
    last = point_at(points.last)
    assert "share" in last
    assert last != first


def test_the_keyboard_steps_through_a_topics_documents(open_run, themed_run):
    page = open_run(themed_run)
    page.select_option("#highlight", "2")
    count, sources = (themed_run.document_map.leading == 2).sum(), []
    for _ in range(count + 1):
        page.press("#next", "Enter")
        assert page.inner_text("#document a").startswith("2 · ")
        sources.append(page.inner_text("#document cite"))
    assert (len(set(sources)), sources[0]) == (count, sources[-1])
    page.press("#previous", "Enter")
    assert page.inner_text("#document cite") == sources[-2]


@pytest.mark.parametrize("width", [320, 1280])
def test_a_hundred_topics_all_have_their_number_and_the_users_labels_come_first(
    open_run, hundred_topics, width
):
    page = open_run(hundred_topics, width=width)
    leaders = set(hundred_topics.document_map.leading.tolist())
    assert len(leaders) > 90
    for name, topics in (("#document-map", leaders), ("#topic-map", set(range(100)))):
        labels = labels_on(page, name)
        assert {int(label.split(" · ")[0]) for label in labels} == topics
        assert {"97 · Housing", "98 · Foreign aid", "99 · Trade"} <= set(labels)
    page.locator("#topic-map .annotation-text-g", has_text="Trade").click(force=True)
    assert page.inner_text("#detail h3").startswith("99 · Trade")


def test_labels_are_placed_again_after_a_zoom(open_run, hundred_topics):
    page = open_run(hundred_topics, fragment="#maps")
    before = labels_on(page, "#document-map")
    box = page.locator("#document-map").bounding_box()
    page.mouse.move(box["x"] + 0.3 * box["width"], box["y"] + 0.3 * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + 0.6 * box["width"], box["y"] + 0.6 * box["height"], steps=5)
    page.mouse.up()
    page.wait_for_function("(count) => $('#document-map').layout.annotations.length < count", arg=len(before))
    assert {label for label in labels_on(page, "#document-map") if " · " in label} - set(before)
