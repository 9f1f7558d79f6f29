"""The words, tables, figures and page of effects, mostly from estimates that are made up."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pypdfium2
import pytest
from polars.testing import assert_frame_equal

import topictorch as tt
from topictorch.analysis.estimates import EffectsInfo, Estimates
from topictorch.report.effects.effects import write_effects
from topictorch.report.effects.terminal import show_effects
from topictorch.results import output_dir

MARKUP = "</script><script>a=1</script><img src=a> %{x}"
ODD = '=1+2 \\input{x} $5 & 10% #_^~ --"é"\n\x1b[2J'


def made_up(k=3, levels=("control", "treated"), column="arm", labels=(), **changes):
    """The second level raises topic 1 by 0.27 and age lowers topic 0; topic 2 is fragile."""
    terms = ["intercept", *(f"{column}[{level}]" for level in levels[1:]), "age", "bs(date, df=3)[1]"]
    planted = {(1, terms[1]): 0.27, (0, "age"): -0.0042}
    labels = {topic: f"word{topic}, tax, law" for topic in range(k)} | dict(labels)
    effects, specifications, predictions = [], [], []
    for term in terms:
        for topic in range(k):
            se = 0.001 if term == "age" else 0.04
            estimate = planted.get((topic, term), se * np.sin(topic + 1))
            p = {0.27: 1e-9, -0.0042: 1e-4}.get(estimate, 0.4)
            ends = estimate - 2 * se, estimate + 2 * se
            effects.append((topic, labels[topic], term, estimate, se, *ends, p, min(k * p, 1), 340, 60))
            for varies, name, r in [("k", "K = 4", 0.9), ("method", "NMF", 0.3), ("split", "Halves", 0.8)]:
                specifications.append((topic, term, varies, name, estimate, *ends, r, "tax, border"))
    grids = {column: levels, "age": ["20", "45.5", "70"], "date": ["2016-01-01", "2016-07-09", "2017-03-01"]}
    for variable, values in grids.items():
        for topic in range(k):
            for at, value in enumerate(values):
                mean = 0.1 + 0.1 * at * (topic + 1) / k
                predictions.append((topic, variable, value, mean, mean - 0.03, mean + 0.03))
    topics = [
        (topic, labels[topic], f"word{topic}, tax, law, vote", 1 / k, 0.55 if topic == 2 else 0.9)
        for topic in range(k)
    ]
    info = {"formula": f"{column} + age + bs(date, df=3)", "source": "survey.csv", "method": "LDA", "k": k}
    info |= {"scores": "shares", "seed": 0, "version": "0.3.0", "adjustment": "prior", "correction": "holm"}
    info |= {"rows": 351, "unscored": 4, "missing": {"age": 7}, "n": 340, "cluster": "town", "clusters": 60}
    info |= {"refits": 200, "references": {column: levels[0]}, "basis_terms": terms[-1:], "warnings": []}
    info |= {"variables": {column: "category", "age": "number", "date": "date"}}

    def frame(rows, columns):
        return pl.DataFrame(rows, columns.split(), orient="row", infer_schema_length=None)

    return Estimates(
        EffectsInfo(**info | changes),
        frame(topics, "topic label words mean stability"),
        frame(effects, "topic label term estimate se low high p p_adjusted n clusters"),
        frame(predictions, "topic variable value mean low high"),
        frame(specifications, "topic term varies specification estimate low high similarity words"),
    )


def odd():
    labels = {0: ODD, 1: MARKUP}
    return made_up(3, (MARKUP, ODD, "[a]*"), f"../{MARKUP}", labels, source=MARKUP, warnings=[MARKUP])


def large():
    return made_up(100, [f"outlet number {number}" for number in range(30)])


def written(estimates, folder, page=False, export=()):
    with output_dir.claim(folder, "effects") as output:
        write_effects(estimates, output.draft, page, list(export))
    return folder


@pytest.fixture
def open_effects_page(open_page, tmp_path):
    def write_and_open(estimates, **settings):
        (tmp_path / "report.html").write_text(tt.Effects(estimates).html(), encoding="utf-8")
        return open_page(tmp_path / "report.html", **settings)

    return write_and_open


def test_the_finding_is_in_plain_sentences_and_percentage_points():
    assert str(tt.Effects(made_up())).splitlines() == [
        "2 of 6 effects are clear.",
        "Where arm is treated rather than control, the share of topic 1 (word1, tax, law) is 27.0 percentage "
        "points higher (95% interval +19.0 to +35.0). The interval lies on that side of zero in 2 of 3 other "
        "specifications; the topic has no good match in 1.",
        "For each unit more of age, the share of topic 0 (word0, tax, law) is 0.42 percentage points lower "
        "(95% interval -0.62 to -0.22). The interval lies on that side of zero in 2 of 3 other "
        "specifications; the topic has no good match in 1.",
        "Along date, the share of topic 2 (word2, tax, law) varies most clearly: between 10.0% at "
        "2016-01-01 and 30.0% at 2017-03-01.",
        "Topic 2 is fragile (stability under 0.7): another sample of such documents may give a different "
        "topic.",
        "We left out 11 of 351 rows: 4 with no word of the vocabulary and 7 with no value for age.",
    ]
    weights = str(tt.Effects(made_up(scores="weights")))
    assert "the weight of topic 1 (word1, tax, law) is 0.270 higher" in weights
    assert "%" not in weights.replace("95%", "")


def test_an_effect_is_clear_only_after_the_correction():
    estimates = made_up()
    effects = estimates.effects.with_columns(p_adjusted=0.06)
    said = str(tt.Effects(replace(estimates, effects=effects)))
    assert said.startswith("No effect is clear, of the 6 estimated.\nThe nearest to it could be chance.")


def test_a_curve_that_is_all_uncertainty_is_no_finding():
    estimates = made_up()
    vague = estimates.predictions.with_columns(low=0.0, high=0.5)
    assert "every topic's intervals overlap" in str(tt.Effects(replace(estimates, predictions=vague)))


def test_the_paragraph_says_what_was_done_and_nothing_else():
    effects = tt.Effects(made_up())
    for part in ("fixed point", "jackknife", "200 random halves", "effective", "one half", "rescaled"):
        assert part in effects.paragraph
    assert [work.split(",")[0] for work in effects.references] == ["Carter", "Holm", "Mimno"]
    assert "split-half" not in effects.paragraph
    assert tt.Effects(made_up(corrects_bias=True)).paragraph.count("split-half") == 1

    plain = made_up(refits=0, jackknife=False, adjustment="extracts", correction="none", cluster=None)
    effects = tt.Effects(replace(plain, specifications=pl.DataFrame()))
    for part in ("extracts of equal length", "as in Stata", "topics as given", "not corrected", "copies"):
        assert part in effects.paragraph
    assert "t on 59 degrees" in effects.paragraph
    for part in ("prior", "jackknife", "specification", "town"):
        assert part not in effects.paragraph
    assert [work.split(",")[0] for work in effects.references] == ["Cameron"]


def test_a_folder_opens_again_whole_and_without_torch(tmp_path):
    estimates = odd()
    folder = written(estimates, tmp_path / "effects")
    assert "'=1+2" in (folder / "effects.csv").read_text(encoding="utf-8")
    assert "Mimno, D." in (folder / "methods.txt").read_text(encoding="utf-8")
    assert not (folder / "figures").exists()
    opened = tt.open_effects(folder)
    assert opened.estimates.info == estimates.info
    for name in ("topics", "effects", "predictions", "specifications"):
        assert_frame_equal(getattr(opened.estimates, name), getattr(estimates, name), check_exact=True)
    assert opened.table()["label"][0] == ODD
    code = "import sys, topictorch as tt; tt.open_effects(sys.argv[1]).html(); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, folder], text=True) == "False\n"


def test_a_damaged_newer_or_wrong_folder_is_named(tmp_path):
    file = written(made_up(), tmp_path / "effects") / "effects.json"
    text = file.read_text(encoding="utf-8")
    for changed, message in [
        (text.replace("0.27", "0.72"), "is damaged"),
        (text[:500], "is damaged"),
        (json.dumps(json.loads(text) | {"format": 2}), "upgrade topictorch"),
    ]:
        file.write_text(changed, encoding="utf-8")
        with pytest.raises(tt.InputError, match=message):
            tt.open_effects(file.parent)
    with pytest.raises(tt.InputError, match="holds no effects"):
        tt.open_effects(tmp_path)


def test_figures_have_safe_names_captions_and_text_within_the_page(tmp_path):
    folder = written(odd(), tmp_path / "effects", page=True, export=["svg"])
    names = {file.stem for file in (folder / "figures").iterdir()}
    assert {"effect_3_age", "prediction_3_date", "specifications"} < names
    assert len(list((folder / "figures").iterdir())) == 4 * len(names) == 28
    assert "200 refits" in (folder / "figures/effect_3_age.txt").read_text(encoding="utf-8")
    for name, figure in tt.Effects(odd()).figures().items():
        drawn, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
        assert min(drawn.x0, drawn.y0, width - drawn.x1, height - drawn.y1) >= 0, name


def test_a_coefficient_figure_is_sorted_and_fills_the_clear_effects():
    (axes,) = tt.Effects(made_up()).figures()["effect_1_arm_treated"].axes
    assert [text.get_text()[0] for text in axes.texts] == ["1", "0", "2"]
    assert axes.texts[2].get_text().endswith("(fragile)")
    points = axes.collections[-1]
    assert points.get_offsets()[0, 0] == pytest.approx(27)
    assert [bool((face == 1).all()) for face in points.get_facecolors()] == [False, True, True]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no pdflatex on the PATH")
def test_the_latex_compiles_and_keeps_text_as_text(tmp_path):
    tables = tt.Effects(odd()).latex() + tt.Effects(large()).latex()
    document = rf"\documentclass{{article}}\begin{{document}}{tables}\end{{document}}"
    (tmp_path / "paper.tex").write_text(document, encoding="utf-8")
    log = subprocess.check_output(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path)
    assert b"Float too large" not in log
    pages = [page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(tmp_path / "paper.pdf")]
    assert r"\input{x} $5 & 10% #" in pages[0]
    assert sum(page.count("word99") for page in pages) == 30


def test_the_terminal_gives_the_clearest_effects_first(tmp_path, capsys):
    show_effects(large(), written(made_up(), tmp_path / "effects"))
    said = capsys.readouterr().out
    assert said.splitlines()[3].split()[-6:] == ["+27.0", "19.0", "to", "35.0", "<0.001", "*"]
    assert "20 clearest of 3,000 effects" in said
    assert "specifications.csv" in said
    assert "with 30 terms" in said
    assert "report.html" not in said
    show_effects(odd(), tmp_path)
    assert "\x1b" not in capsys.readouterr().out


def test_the_page_draws_each_term_variable_and_specification(open_effects_page):
    page = open_effects_page(made_up())
    assert page.locator("#effects .dots").count() == 2
    plot = page.locator("#effects .dots").first
    assert [name[0] for name in plot.locator(".name").all_inner_texts()] == ["1", "0", "2"]
    assert plot.locator("div:has(.dot:not(.open))").get_attribute("title").startswith("27.0 (95% interval 19")
    assert plot.locator(".name:has(.badge)").inner_text().startswith("2 · word2")
    assert page.locator("#predictions > details").first.locator(".dot").count() == 6
    page.locator(".trend").last.scroll_into_view_if_needed()
    page.locator(".trend").last.locator(".js-fill").first.wait_for(state="attached")

    assert page.locator("#varied .main").get_attribute("title").startswith("27.0")
    assert page.locator("#varied div:has(> .track .open) > .name").inner_text().startswith("NMF")
    page.select_option("[name=topic]", "0")
    page.select_option("[name=term]", label="age")
    assert page.locator("#varied .main").get_attribute("title").startswith("-0.42")
    page.reload()
    assert page.locator("#varied .main").get_attribute("title").startswith("-0.42")


def test_users_text_stays_text_on_the_page_and_in_a_notebook(open_effects_page):
    page = open_effects_page(odd(), width=360)
    for part in ("h1", "#finding", "#effects .dots", "#predictions .dots", "#varied", "#estimates", "#done"):
        assert MARKUP in page.locator(part).first.inner_text()
    assert page.evaluate("[window.a, document.images.length]") == [None, 0]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert "<img" not in tt.Effects(odd())._repr_html_() + tt.Effects(odd()).show()._repr_html_()


def test_a_hundred_topics_and_thirty_terms_fit_a_phone(open_effects_page):
    page = open_effects_page(large(), width=360)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("#finding li").count() < 10
    assert page.locator("#effects details[open] .dot").count() == 100
    page.select_option("[name=rows]", label="age")
    assert page.locator("#estimates tbody:not([hidden]) tr").count() == 101
    dates = page.locator("#predictions > details").last
    assert dates.locator(".trend").count() == 12
    dates.get_by_text("Show all 100 topics").click()
    assert dates.locator(".trend").count() == 100


def test_merged_topics_missing_intervals_and_a_spline_alone_are_shown(open_effects_page, tmp_path):
    estimates = made_up(refits=0, jackknife=False)
    merged = pl.col("topic").cast(pl.String).replace("1", "1+3")
    blank = {name: pl.lit(None, pl.Float64) for name in ("low", "high")}
    estimates = replace(
        estimates,
        topics=estimates.topics.with_columns(merged, stability=None),
        effects=estimates.effects.with_columns(merged, **blank, se=np.nan, p=None, p_adjusted=None),
        predictions=estimates.predictions.with_columns(merged, **blank),
        specifications=pl.DataFrame(),
    )
    folder = written(estimates, tmp_path / "effects", export=["pdf"])
    assert not (folder / "specifications.csv").exists()
    page = open_effects_page(tt.open_effects(folder).estimates)
    assert page.locator("#effects .name").first.inner_text().startswith("1+3 · ")
    assert page.locator(".interval, .badge, #robustness").count() == 0

    curve = replace(estimates, effects=estimates.effects.filter(pl.col("term").str.contains("^(int|bs)")))
    assert "Along date" in open_effects_page(curve).locator("#finding").inner_text()
    assert "bs(date, df=3){[}1{]}" in tt.Effects(curve).latex()


@pytest.mark.parametrize("method", [tt.LDA, tt.LSA])
def test_real_estimates_are_written_and_shown(method, themed_corpus, open_page, tmp_path):
    model, folder = method(k=3).fit(themed_corpus), tmp_path / "effects"
    effects = tt.effects(model, themed_corpus, "outlet * year", refits=2, vary=["k"], out=folder)
    assert tt.open_effects(folder).table().equals(effects.table())
    page = open_page(folder / "report.html")
    contrast, _, interaction = page.locator("#effects summary").all_inner_texts()
    assert contrast.startswith("Where outlet is <b>Herald</b> rather than $Times$")
    assert interaction.startswith("For each unit of the term outlet[<b>Herald</b>]:year")
    assert "also in an interaction" in page.locator("#finding").inner_text()
    assert page.locator("#varied .dot").count() == 3
