"""Searching a run's page."""

from dataclasses import replace

import polars as pl

import topictorch as tt


def with_words(run, *topics):
    """The run, with these as each topic's words."""
    rows = [
        ("positive", topic, rank, word, 1 / rank, 0.5)
        for topic, words in enumerate(topics)
        for rank, word in enumerate(words.split(", "), 1)
    ]
    candidates = pl.DataFrame(rows, run.candidates.columns, orient="row")
    return replace(run, candidates=candidates).with_options(map_documents=0)


def found(page, query):
    page.fill("#search", query)
    topics = [int(number) for number in page.locator("#list .index").all_inner_texts()]
    assert not topics or page.inner_text("#detail h3").startswith(f"{topics[0]} · ")
    return topics


def test_the_best_match_comes_first(open_run, themed_run):
    run = with_words(
        themed_run,
        "article, health, care, party, officials, straße, κυβέρνησης, #metoo",
        "modern art, tax, health care, bank, türkiye, covid-19",
        "museum, health, england, bank, u.s., art, élève",
    )
    page = open_run(run.with_labels({1: "Fiscal policy"}))
    expected = {
        "art": [2, 1, 0],
        '"health care"': [1],
        "“health care”": [1],
        "health care": [1, 0],
        '"england bank"': [2],
        "health, museum": [2],
        "bank of england": [2, 1, 0],
        "fiscal": [1],
        "2": [2],
        "ELEVE": [2],
        "STRASSE": [0],
        "ΚΥΒΕΡΝΗΣ": [0],
        "TÜRKİYE'nin": [1],
        "metoo": [0],
        "covid-19": [1],
        "U.S.": [2],
        "parties": [],
    }
    assert {query: found(page, query) for query in expected} == expected
    page.fill("#search", '"')
    assert page.locator("#list a").count() == 3
    found(page, "tax museum")
    assert page.inner_text("#found") == "2 of 3 topics match some of the words; none has all"


def test_text_without_spaces_is_found_however_it_was_cut(open_run, themed_run):
    run = with_words(themed_run, "高考生, 录取 分数线, 정부", "志愿, 高考, 录取", "股市, 高考, 政府")
    page = open_run(run)
    expected = {
        "高考录取": [1, 0],
        "高考": [1, 2, 0],
        "录取分数线": [0],
        "的股市": [2],
        "정부는": [0],
        "足球": [],
    }
    assert {query: found(page, query) for query in expected} == expected


def test_a_stemmed_word_is_found_in_any_form(open_run):
    texts = ["company vote running art"] * 30 + ["policies hoping companion farm"] * 20
    corpus = tt.Corpus.from_texts(texts, stem=True, language="en", max_df=1.0, phrases=False)
    run = tt.Run.of(tt.NMF(k=2).fit(corpus), corpus, map_documents=0)
    page = open_run(run)
    first = int("company" in run.top_words(4)[1])
    forms = {
        "companies": "company",
        "voting": "vote",
        "runs": "running",
        "policy": "policies",
        "hopes": "hoping",
    }
    for typed, word in forms.items():
        assert found(page, typed)[0] == (first if word in texts[0] else 1 - first)
        assert page.locator("#detail .bars mark").all_inner_texts() == [word]
    assert found(page, "artillery") == []
