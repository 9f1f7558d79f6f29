from dataclasses import replace
from datetime import date

import pypdfium2
import pytest

import topictorch as tt

LABEL = "</script><u>Boats</u> %{y}"


@pytest.fixture(scope="module")
def report(themed_run, tmp_path_factory):
    file = tmp_path_factory.mktemp("page") / "report.html"
    themed_run.with_labels({0: LABEL}).export(file)
    return file


def draw_charts(page):
    page.evaluate("[...charts.keys()].forEach(drawChart)")


def test_search_slider_and_links(open_page, report, themed_run):
    page = open_page(report, fragment="#topic-2")
    top = themed_run.top_words(15)
    assert page.locator("#detail .bars a").all_inner_texts() == top[2]

    page.fill("#search", "CELLOB")
    assert page.locator("#list > a").first.get_attribute("href") == "#topic-1"
    assert page.locator("#detail .bars mark").all_inner_texts() == ["cellob"]
    page.fill("#search", "zebra")
    assert page.inner_text("#found") == "0 of 3 topics match"
    page.fill("#search", "")

    page.click("#list a[href='#topic-0']")
    page.fill("#slider", "10")
    distinctive = page.locator("#detail .bars a").all_inner_texts()
    words = themed_run.candidates.filter(topic=0).sort("exclusivity", descending=True, maintain_order=True)
    assert distinctive == words["word"].to_list()[:15] != top[0]

    page.click("#groups a[href='#topic-1']")
    assert page.inner_text("#detail h3").startswith("1 · cello")
    page.click("nav a[href='#done']")
    assert page.locator("#done h2").bounding_box()["y"] < 400


def test_markup_in_documents_ids_groups_and_labels_is_shown_as_typed(open_page, report):
    page = open_page(report)
    draw_charts(page)
    assert page.inner_text("#list .label") == LABEL
    assert page.inner_text("#detail blockquote cite").startswith("<i>")
    assert page.locator("#detail blockquote mark").first.inner_text().startswith("boat")
    assert "<b>Herald</b> (150)" in page.text_content("#groups .chart")
    assert f"0 · {LABEL}"[:26] in page.text_content("#topic-map")

    page.locator("#document-map").scroll_into_view_if_needed()
    assert page.locator("#document-map .point").count() == 90
    page.locator("#document-map .point").first.hover(force=True)
    assert page.inner_text("#document blockquote div").startswith("</script><script>a=1</script> <img src=a>")
    assert page.evaluate("[typeof a, document.querySelectorAll('main u, main img').length]") == [
        "undefined",
        0,
    ]
    page.select_option("#highlight", "1")
    page.wait_for_function("() => document.querySelectorAll('#document-map .annotation').length == 1")


def test_a_phone_shows_every_section_and_a_period_without_an_interval(open_page, themed_run, tmp_path):
    design = themed_run.design.clone()
    design[0, "date"] = date(2006, 1, 1)
    replace(themed_run, design=design).with_options(map_documents=0).export(tmp_path / "report.html")
    page = open_page(tmp_path / "report.html", width=360)
    assert page.evaluate("$('nav > div').scrollWidth") <= 360
    page.locator("#detail .chart").first.scroll_into_view_if_needed()
    page.wait_for_selector("#detail .main-svg")
    assert page.evaluate("$('#detail .chart').data.at(-1).x") == ["2006-01-01"]


def test_a_signed_report_shows_both_poles_and_fits_a_phone(open_page, themed_corpus, tmp_path):
    run = tt.Run.of(tt.PCA(k=2).fit(themed_corpus), themed_corpus, map_documents=30, excerpts=False)
    run.with_labels({1: "Donaudampfschifffahrtsgesellschaftskapitän" * 2}).export(tmp_path / "report.html")
    page = open_page(tmp_path / "report.html", width=360)
    draw_charts(page)
    assert page.locator("#detail .bars.negative a").first.inner_text() == run.top_words(1, "negative")[0][0]
    assert "share" not in page.inner_text("main")
    assert "none of the documents' text" in page.inner_text("#quoting")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_page_of_one_topic_with_no_dates_groups_or_maps(open_run, themed_texts):
    corpus = tt.Corpus.from_texts(themed_texts((9, 9, 9)), phrases=False)
    page = open_run(tt.Run.of(tt.NMF(k=1).fit(corpus), corpus), fragment="#maps&pick=0&document=1")
    page.locator("#detail .bars a").first.click()
    assert page.inner_text("#found") == "1 of 1 topics match"
    page.emulate_media(media="print")
    page.wait_for_selector("#every-topic .bars")


def test_the_report_works_in_a_notebook_frame(open_page, themed_run, tmp_path):
    file = tmp_path / "notebook.html"
    file.write_text(
        f"<meta charset=utf-8><link rel=icon href=data:,>{themed_run.show()._repr_html_()}", "utf-8"
    )
    frame = open_page(file).frame_locator("iframe")
    frame.locator("#list a[href='#topic-2']").click()
    assert frame.locator("#detail h3").inner_text().startswith("2 · apple")
    frame.locator("#detail .chart .main-svg").first.wait_for()
    frame.locator("#search").fill("cello")
    assert frame.locator("#detail h3").inner_text().startswith("1 · cello")
    frame.locator("nav a[href='#done']").click()
    assert frame.locator("#done:focus").count() == 1


def test_the_whole_report_is_printed_whatever_is_on_the_screen(open_run, hundred_themes):
    run = tt.Run.of(tt.NMF(k=24).fit(hundred_themes), hundred_themes, map_starts=1)
    page = open_run(run.with_labels({7: "Housing"}), fragment="#topic-7&search=housing", color_scheme="dark")
    with pypdfium2.PdfDocument(page.pdf(format="A4")) as sheets:
        texts = [sheet.get_textpage() for sheet in sheets]
        printed = " ".join(" ".join(text.get_text_range() for text in texts).split())
        rightmost = max(text.get_rect(box)[2] for text in texts for box in range(text.count_rects()))
        assert rightmost < sheets[0].get_width() - 30
        assert sheets[0].render().to_numpy().mean() > 200  # white paper
    topics, rest = printed.split("Over time")
    trends, rest = rest.split("Between groups")
    groups, rest = rest.split("Map of the documents")
    assert topics.count("part in this topic") == topics.count("Closest topics") == 24
    assert topics.count(" · weight ") == len(run.typical)
    # A sheet's charts come after all its other text, and so may follow the next heading.
    assert (trends + groups).count("2004") == groups.count("right (250)") == 24
    assert rest.count("7 · Housing") == 2
    assert "polars" in rest  # among the versions, which are folded away on the screen

    assert page.locator("#list a").count() == page.locator("#trends .chart").count() == 1
    assert page.locator("details[open]").count() == 0
    assert page.is_visible("#detail")


def test_no_chart_is_cut_off_on_paper(open_page, report):
    page = open_page(report, width=1900)
    page.locator("#document-map").scroll_into_view_if_needed()
    page.wait_for_selector("#document-map .point")
    page.emulate_media(media="print")
    page.wait_for_selector("#every-topic .bars")
    widths = page.evaluate("$$('section > :not(.browser) .svg-container').map((svg) => svg.clientWidth)")
    assert len(widths) == 5
    assert 0 < min(widths) <= max(widths) <= 700


def test_nothing_scrolls_sideways_at_320_pixels(open_page, report):
    page = open_page(report)
    draw_charts(page)
    page.set_viewport_size({"width": 320, "height": 600})
    page.fill("#search", "boata zebra")
    page.evaluate("$$('details').forEach((details) => (details.open = true))")
    page.wait_for_function("() => $$('.numbers').length == $$('.numbers table').length")
    assert page.evaluate("[document.documentElement.scrollWidth, $('nav > div').scrollWidth]") == [320, 320]
    page.locator("#document-map").scroll_into_view_if_needed()
    page.wait_for_function("() => $('#document-map .svg-container').clientWidth < 320")


LOWEST_CONTRAST = """() => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3)
    .reduce((sum, part, i) => sum + [0.2126, 0.7152, 0.0722][i] * (part / 255) ** 2.2, 0.05);
  const behind = (node) => {
    const colour = getComputedStyle(node).backgroundColor;
    return colour == "rgba(0, 0, 0, 0)" ? behind(node.parentElement) : colour;
  };
  const hasText = (node) => [...node.childNodes].some((child) => child.nodeType == 3 && child.data.trim());
  return Math.min(...$$("body *").filter((node) => node.checkVisibility() && hasText(node)).map((node) => {
    const ratio = light(getComputedStyle(node)[node.closest("svg") ? "fill" : "color"]) / light(behind(node));
    return Math.max(ratio, 1 / ratio);
  }));
}"""


def test_the_page_and_its_charts_follow_the_dark_mode(open_page, report):
    page = open_page(report)
    page.wait_for_selector("#detail .main-svg")
    for scheme, paper in (("dark", "rgb(20, 24, 29)"), ("light", "rgb(255, 255, 255)")):
        page.emulate_media(color_scheme=scheme)
        page.wait_for_function("(paper) => $('#detail .main-svg').style.background == paper", arg=paper)
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == paper
        draw_charts(page)
        assert page.evaluate(LOWEST_CONTRAST) >= 4.5
