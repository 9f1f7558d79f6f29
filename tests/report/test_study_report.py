"""A study's words, table, figures and page, from scores that are made up so that the answers are known."""

from dataclasses import replace

import numpy as np
import polars as pl
import pypdfium2
import pytest

from topictorch.measures import COHERENCES
from topictorch.report.study.paragraph import Paragraph
from topictorch.report.study.study import Study
from topictorch.report.study.text import StudyText
from topictorch.selection.agreement import themes
from topictorch.selection.findings import Findings, MethodInfo, StudyInfo
from topictorch.selection.scores import PRIORS, SCORES, SPECTRA

GRID = [5, 10, 20, 50, 100]
MARKUP = "</script><script>a=1</script><img src=a>"
TITLES = {"lsa": "LSA", "nmf": "NMF", "lda": "LDA"}


def info(**changes):
    method = {"heldout": "loss", "higher_is_better": False, "has_perplexity": True, "signed": False}
    method |= {"finds_own_k": False, "options": {}, "skipped": [], "seconds": 1.0, "warnings": [(MARKUP, 2)]}
    values = {"documents": 900, "searched": 900, "words": 500, "tokens": 90_000, "fits": 33, "folds": 3}
    values |= {"grid": GRID, "seeds": [0], "windows": True, "as_published": False, "failures": []}
    values |= {"identity": "", "scope": {}, "topictorch": "0.2.0", "device": "cpu", "source": f"{MARKUP}.csv"}
    values |= {"methods": {name: MethodInfo(title, **method) for name, title in TITLES.items()}}
    values["methods"]["lda"] = replace(values["methods"]["lda"], shares=True)
    values["methods"]["lsa"] = replace(values["methods"]["lsa"], signed=True, has_perplexity=False)
    return StudyInfo(**values | changes, clustered=False, divided_clusters=0)


def made_up(peaks=(10, 20, 20), **changes):
    """Each method's coherence and stability peak where `peaks` says, and its fit keeps improving."""
    rows = []
    for method, peak in zip(TITLES, peaks, strict=True):
        for k in GRID:
            values = dict.fromkeys(COHERENCES, 0.2 - 0.04 * abs(np.log(k / peak)))
            values |= {
                "heldout": 1 / k,
                "gain": 0.3 + 0.1 * np.log(k),
                "diversity_10": 1,
                "stability": 0.9 - 0.2 * abs(np.log(k / peak)),
                "halves": 9,
            }
            rows += [(method, k, fold, 0, *pair) for fold in range(3) for pair in values.items()]
    spectra = [
        ("lsa", fold, 0, rank, value)
        for fold in range(3)
        for rank, value in enumerate([10, 9, 8, 3, 2, 1, 1], 1)
    ]
    tables = pl.DataFrame(rows, SCORES, orient="row"), pl.DataFrame(spectra, SPECTRA, orient="row")
    words = {"lsa": [["=cmd", "tax"]], "nmf": [["war", MARKUP]], "lda": [["farm", "rain"], ["war", MARKUP]]}
    runs = {method: f"{method}-k{peak}" for method, peak in zip(TITLES, peaks, strict=True)}
    return Study(Findings(*tables, info(**changes), themes(words), runs, {peaks[-1]: runs["lda"]}))


def test_the_recommendation_gives_its_evidence_and_doubts():
    said = made_up().recommendation
    assert said.startswith("Use LDA with 20 topics.\n20 topics strike")
    assert "10 for broader themes and 50 for finer ones" in said
    assert "The other methods chose 10 (LSA) and 20 (NMF)" in said
    assert "For scales with two ends, use LSA with 10." in said
    assert "beyond" not in said

    said = made_up((10, 100, 100), searched=300).recommendation
    assert said.startswith("Use LDA with 100 topics.")
    assert "study.k=[5,10,20,50,100,150,200]" in said
    assert "a sample of 300 of the 900" in said


def test_every_output_gives_the_same_answer():
    study = made_up((10, 50, 20))
    assert (study.method, study.k, study.levels) == ("lda", 20, [10, 20, 50])
    overall = study.choices().query("method == 'overall'")
    assert overall["entry"].tolist() == ["lda", "10", "20", "50", "20"]
    assert "We chose LDA with 20 topics, and further levels at 10 and 50." in Paragraph(study.findings).text
    assert "Use LDA with 20 topics." in study.html()


def test_the_paragraph_is_true_to_the_study():
    study = made_up((10, 100, 100), reference="wiki.csv")
    lda = replace(study.findings.methods["lda"], options={"eta": 0.05})
    changed = replace(study.findings, info=replace(study.findings.info, methods={"lda": lda}))
    changed = replace(changed, scores=changed.scores.filter(method="lda"), spectra=changed.spectra.clear())
    for said in ("counted on wiki.csv", "eta=0.05 for LDA", "The largest number compared"):
        assert said in Paragraph(changed).text
    assert "We took" not in Paragraph(replace(changed, scores=changed.scores.filter(k=20))).text


def test_what_failed_is_never_claimed():
    whole = made_up((10, 100, 100), failures=[["lda, k=50", "It ran out of memory."]]).findings
    cut_short = Study(replace(whole, scores=whole.scores.filter(pl.col("k") <= 20)))
    assert "20, the largest K that could be compared" in cut_short.recommendation
    assert "study.k=" not in cut_short.recommendation
    assert "at which a fit failed, were left out" in Paragraph(cut_short.findings).text
    one_fold = Study(replace(whole, scores=whole.scores.filter(fold=0)))
    assert one_fold.recommendation.startswith("Too many fits failed")


def with_curves(**curves):
    """LDA alone, with these measures at the K of GRID."""
    whole = made_up().findings
    rows = [
        ("lda", k, fold, 0, measure, float(value))
        for measure, values in curves.items()
        for k, value in zip(GRID, np.broadcast_to(values, len(GRID)), strict=True)
        for fold in range(3)
    ]
    kept = whole.scores.filter(~pl.col("measure").is_in(list(curves)), method="lda")
    known = info(methods={"lda": whole.methods["lda"]}, codes="party" if "codes" in curves else None)
    scores = pl.concat([kept, pl.DataFrame(rows, SCORES, orient="row")])
    return Study(Findings(scores, whole.spectra.clear(), known))


def test_the_middle_of_several_good_k_is_not_called_the_best():
    study = with_curves(gain=[0.3, 0.31, 0.32, 0.33, 0.34], stability=[0.68, 0.66, 0.65, 0.3, 0.3])
    assert study.recommendation.startswith("Use LDA with 10 topics.\nSeveral K predict unseen text well")
    assert "10 is the most central" in study.recommendation
    assert "most central" in StudyText(study.findings).for_run("lda", 10)


def test_a_k_that_held_out_fit_rules_out_is_no_rival():
    study = with_curves(gain=[0.1, 0.2, 0.4, 0.39, 0.38], stability=0.6)
    assert study.k == 20
    assert "about as well" not in study.recommendation


def test_stability_is_said_to_decide_only_where_it_does():
    stability = [0.4, 0.8, 0.4, 0.4, 0.4]
    small = with_curves(gain=-0.1, stability=stability)
    assert "Its topics recur best at K = 10" in small.recommendation
    assert "A gain under 0.05 counted as 0.05" in Paragraph(small.findings).text
    coded = with_curves(gain=-0.1, stability=stability, codes=[0, 0, 0.04, 0, 0])
    assert coded.k == 20
    assert "recur" not in coded.recommendation
    assert "stability" not in coded.recommendation
    assert "hardly agree with party" in coded.recommendation


def test_only_the_methods_that_were_compared_are_said_to_be_no_better():
    assert "which suit a paper, and NMF did not do clearly better." in made_up().recommendation


def test_unstable_topics_are_advised_for_no_aim():
    whole = made_up().findings
    is_shaky = (pl.col("method") == "lsa") & (pl.col("measure") == "stability")
    scores = whole.scores.with_columns(value=pl.col("value") / (1 + is_shaky.cast(int)))
    assert "use LSA" not in Study(replace(whole, scores=scores)).recommendation


def test_a_failed_model_is_told_from_a_failed_fit_of_the_search():
    study = made_up(failures=[["lda, k=20, all documents, seed 0", "It diverged."]])
    assert "A recommended model is missing" in study.recommendation
    assert "left out" not in study.recommendation + Paragraph(study.findings).text


def test_with_one_k_no_method_is_said_to_have_chosen():
    whole = made_up().findings
    findings = replace(whole, scores=whole.scores.filter(k=20))
    assert "chose" not in Study(findings).recommendation
    assert StudyText(findings).for_run("lda", 20) == "[Say why you chose K = 20.]"


def test_hdp_is_not_said_to_be_ignored_where_it_is_the_answer():
    whole = with_curves(gain=0.3).findings
    own = info(methods={"lda": replace(whole.methods["lda"], finds_own_k=True)})
    study = Study(replace(whole, scores=whole.scores.filter(k=20), info=own))
    assert "rough guide" in study.recommendation
    assert "ignores" not in study.recommendation


def test_the_table_in_pandas_latex_and_a_notebook():
    study = made_up()
    assert study.table().loc[["c_v", "held-out", "elbow"], "LSA"].tolist() == ["10", "large", "3"]
    assert r"c\_npmi & 10 & 20 & 20 \\" in study.latex()
    assert r"elbow & 3 & NA & NA \\" in study.latex()
    assert "Use LDA with 20 topics" in study._repr_html_()
    assert "<script" not in study._repr_html_()
    assert "What each measure prefers" in study.show()._repr_html_()


def test_figures_mark_the_choice_on_its_curve():
    figures = made_up().figures()
    per_method = {f"{method}_{kind}" for method in TITLES for kind in ("coherence", "heldout")}
    assert set(figures) == per_method | {"lsa_scree", "recommendation"}
    assert len(figures["lda_coherence"].axes) == 4
    axes = figures["lda_coherence"].axes[0]
    assert axes.containers[0].has_yerr
    assert axes.lines[-1].get_xydata().tolist() == [[20, pytest.approx(0.2)]]
    assert figures["lsa_scree"].axes[0].lines[-1].get_xydata().tolist() == [[3, 8]]


def test_the_page_in_a_browser(tmp_path, open_page):
    (tmp_path / "lda-k20").mkdir()
    (tmp_path / "lda-k20/report.html").write_text('<link rel="icon" href="data:,"><h1>The model</h1>')
    (tmp_path / "report.html").write_text(replace(made_up(), folder=tmp_path).html(), encoding="utf-8")
    page = open_page(tmp_path / "report.html", width=390)
    assert page.locator("#by-method a").count() == 1  # the other models have no report
    assert page.get_attribute("#model", "href") == "lda-k20/report.html"
    assert page.inner_text("main h2").startswith("Use LDA with 20 topics")
    assert MARKUP in page.inner_text("h1")
    assert page.inner_text("#themes .words") == f"war, {MARKUP}"
    assert page.evaluate("typeof a") == "undefined"

    page.click("a[href='#nmf-c_v']")
    page.wait_for_selector("#nmf-c_v.picked .errorbar", state="attached")
    assert page.evaluate("document.querySelector('#nmf-c_v .chart').data[1].x") == [20]
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.click("#themes a[href='lda-k20/report.html#topic-1']")
    assert page.inner_text("h1") == "The model"


def test_the_page_by_keyboard_in_the_dark_and_on_paper(tmp_path, open_page):
    (tmp_path / "report.html").write_text(made_up().html(), encoding="utf-8")
    page = open_page(tmp_path / "report.html", width=320, color_scheme="dark")
    assert page.evaluate("[document.documentElement.scrollWidth, $('nav > div').scrollWidth]") == [320, 320]
    page.press("nav a[href='#table']", "Enter")
    assert page.locator("#table:focus").count() == 1
    assert page.locator("#table h2").bounding_box()["y"] >= page.locator("nav").bounding_box()["height"]
    page.press("a[href='#nmf-c_v']", "Enter")
    assert page.evaluate("location.hash") == "#nmf-c_v"
    assert (
        page.locator("#nmf-c_v .main-svg").first.evaluate("(svg) => svg.style.background")
        == "rgb(20, 24, 29)"
    )
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.locator("#nmf-c_v tbody tr").nth(2).inner_text().split("\t") == ["20", "0.2", "0"]
    page.go_back()
    assert (page.evaluate("location.hash"), page.locator(".picked").count()) == ("#table", 0)

    with pypdfium2.PdfDocument(page.pdf()) as sheets:
        printed = "".join(sheet.get_textpage().get_text_range() for sheet in sheets)
    assert printed.count("Number of topics, K") >= page.locator("figure").count() - 1 > 20  # one is a scree
    assert "farm, rain" in printed  # folded away on the screen


def test_the_priors_page_in_a_browser(tmp_path, open_page):
    values = {("0.1", "0.01"): 950, ("0.1", "1.0"): 900, ("5.0", "0.01"): 990, ("auto", "0.02"): 880}
    rows = [
        ("lda", 20, fold, 0, *measured, *pair)
        for fold in range(3)
        for pair, value in values.items()
        for measured in (("heldout", value), ("halves", 9))
    ]
    known = info(grid=[20], methods={"lda": info().methods["lda"]})
    study = Study(
        Findings(pl.DataFrame(rows, SCORES | PRIORS, orient="row"), pl.DataFrame(schema=SPECTRA), known)
    )
    assert "alpha=0.1 and eta=1" in study.recommendation
    assert study.recommendation.startswith("Keep LDA's default priors")
    assert study.table().to_numpy().tolist() == [["950.0", "900.0"], ["990.0", "NA"]]
    (tmp_path / "report.html").write_text(study.html(), encoding="utf-8")
    page = open_page(tmp_path / "report.html")
    page.locator("#priors-20").scroll_into_view_if_needed()
    page.wait_for_selector("#priors-20 .heatmap-label text")
    assert "900" in page.text_content("#priors-20")
