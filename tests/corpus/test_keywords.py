import warnings
from fnmatch import fnmatch
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

import topictorch as tt
from topictorch.corpus.keywords import read_keywords
from topictorch.corpus.text.keywords import lost_in_stems, terms_of
from topictorch.errors import InputError

FILLER = ["farmers sold wheat and barley", "rain fell on barley fields", "wheat prices rose"] * 20


def found(texts, *keywords, **options):
    corpus = tt.Corpus.from_texts(texts, keywords={"topic": keywords}, **options)
    assert (corpus.encoder.counts_of(texts) != corpus.row_counts).nnz == 0
    terms = terms_of(keywords, corpus.encoder)
    return [[corpus.vocabulary[at] for at in terms[keyword]] for keyword in keywords]


@pytest.mark.parametrize(
    "content",
    [
        "topic,keyword\nÉconomie,impôt*\nÉconomie,carbon tax\nwar,army\n".encode(),
        "\ufeffTopic;Keyword\r\nÉconomie;impôt*\r\nwar; army \r\n;\r\nÉconomie;carbon  tax\r\n".encode(),
        "topic,keyword\nÉconomie,impôt*\n,carbon tax\nwar,army\n".encode("cp1252"),
        'topic,keywords\nÉconomie,"impôt*, carbon tax, impôt*"\nwar,army\n'.encode("utf-16"),
    ],
)
def test_a_file_reads_alike_however_it_was_saved(tmp_path, content):
    (tmp_path / "k.csv").write_bytes(content)
    with warnings.catch_warnings(action="ignore"):
        keywords = read_keywords(tmp_path / "k.csv")
    assert list(keywords.items()) == [("Économie", ["impôt*", "carbon tax"]), ("war", ["army"])]


@pytest.mark.parametrize(
    ("keywords", "said"),
    [
        ("nowhere.csv", "There is no file"),
        (["tax"], "a dict that names each topic"),
        ({}, "names no topic"),
        ({"tax": []}, "no keyword for 'tax'"),
        ({"tax": [1]}, "list of words"),
        ({"tax": ["*"]}, "has no letters"),
    ],
)
def test_wrong_keywords_are_refused(keywords, said):
    with pytest.raises(InputError, match=said):
        read_keywords(keywords)


def test_keywords_stand_for_their_stems_whatever_their_case_or_accents():
    texts = [*FILLER, "Immigrants and immigrants came", "immigration of refugees", "the café"]
    keywords = "IMMIGRATION", "immigration*", "refugee", "cafe", "caf?", "volcano"
    expected = [["immigrants"], ["immigrants"], ["refugees"], ["café"], ["café"], []]
    assert found(texts, *keywords, language="en") == expected


def test_keywords_are_never_pruned_but_a_wildcard_brings_back_no_stop_word():
    texts = [f"{text} report" for text in FILLER] + ["the theatre will close"]
    options = {"language": "en", "min_df": 5, "max_df": 0.9, "max_words": 4}
    assert found(texts, "report", "will", "the*", **options) == [["report"], ["will"], ["theatre"]]


def test_a_phrase_becomes_one_term_in_all_its_forms():
    texts = [
        *FILLER,
        "Carbon taxes rose",
        "carbon taxes fell",
        "a carbon tax",
        "carbon. Tax",
        "war on terrorism",
    ]
    texts += ["Article 50 was invoked"]
    keywords = "carbon tax", "tax", "war on terror*", "article 50"
    expected = [["carbon taxes"], ["tax"], ["war on terrorism"], ["article 50"]]
    assert found(texts, *keywords, language="en") == expected


def test_a_word_stands_for_the_phrases_that_hold_it():
    texts = [*FILLER, "border patrol", "the border"]
    options = {"language": "en", "phrase_list": ["border patrol"]}
    assert found(texts, "border", **options) == [["border", "border patrol"]]


def test_a_keyword_that_is_counted_under_another_word_is_named():
    keywords = "naturaliz*", "immigration", "policy", "economie"
    texts = [*FILLER, "nature, nature and naturalization", "immigrants", "policies", "économie"]
    encoder = tt.Corpus.from_texts(texts, keywords={"topic": keywords}, language="en").encoder
    assert lost_in_stems(terms_of(keywords, encoder), encoder) == {"naturaliz*": "nature"}


@given(
    st.lists(st.lists(st.text("ab", min_size=2, max_size=3), max_size=5), max_size=6),
    st.lists(st.sampled_from(["a*", "*b", "a?", "?b?", "ab", "*"]), min_size=1, max_size=2),
)
def test_patterns_find_the_documents_that_plain_matching_does(lists, patterns):
    keyword = " ".join(patterns if set(patterns) != {"*"} else (patterns := ["ab"]))
    corpus = tt.Corpus.from_texts(
        [*map(" ".join, lists), *FILLER[:3] * 3], keywords={"t": [keyword]}, language="none", min_df=3
    )
    holds = corpus.row_counts[: len(lists), terms_of([keyword], corpus.encoder)[keyword]].getnnz(1) > 0
    runs = [pairwise(words) if len(patterns) == 2 else zip(words) for words in lists]
    assert holds.tolist() == [any(all(map(fnmatch, run, patterns)) for run in each) for each in runs]


def test_chinese_keywords():
    texts = ["政府发布经济政策", "经济学家讨论人工智能", "球队赢得比赛"] * 3
    assert found(texts, "经济政策", "经济学*", "比赛") == [["经济政策"], ["经济学家"], ["比赛"]]


def test_given_tokens_keep_their_case_and_underscores():
    lists, keywords = [["Tax", "New_York", "Carbon", "Tax"], ["farm", "rain"]] * 2, ["new york", "carbon tax"]
    corpus = tt.Corpus.from_tokens(lists, keywords={"topic": keywords})
    terms = terms_of([*keywords, "tax"], corpus.encoder).values()
    assert [[corpus.vocabulary[at] for at in ids] for ids in terms] == [["New_York"], ["Carbon Tax"], ["Tax"]]
