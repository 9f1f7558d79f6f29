"""From text to terms: words, phrases, stop words, stems and languages."""

import json
import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from topictorch.corpus import Corpus, Encoder
from topictorch.corpus.text import languages, tokenizer
from topictorch.corpus.text import storage as stored
from topictorch.corpus.text.hashing import KeyTable
from topictorch.corpus.text.phrases import WordRuns, word_statistics
from topictorch.corpus.tokens import Tokens
from topictorch.errors import InputError, TopictorchWarning

GERMAN = (
    "Die Regierung hat am Montag ein neues Gesetz über die Steuern beschlossen, das von den Bauern und der "
    "Opposition nicht mit Freude aufgenommen wurde, weil es auch für sie zu einer Last werden kann."
)
ENGLISH = (
    "The war was over and the man who had to die for it is still in the news, as they say that he would "
    "have been among those with a vote on this tax from our farms."
)


def terms(corpus):
    edges = zip(corpus.offsets, corpus.offsets[1:], strict=False)
    return [[corpus.vocabulary[word] for word in corpus.tokens[start:end]] for start, end in edges]


def terms_of(text, **options):
    return terms(Corpus.from_texts([text], **options))[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("किसान आंदोलन", "किसान आंदोलन"),
        ("বাংলা ভাষা", "বাংলা ভাষা"),
        ("élève forêt", "élève forêt"),
        ("caf\u00e9 CAFE\u0301", "café café"),
        ("政府发布经济政策", "政府 发布 经济 政策"),
        ("政府 发布 经济 政策 水", "政府 发布 经济 政策 水"),
        ("政府は新しい経済政策を発表した", "政府 新しい 経済 政策 発表"),
        ("The EU, UK and US; let us see the U.S. and the U.N.", "eu uk u.s. see u.s. un"),
        ("nation’s don't l'état O'Brien", "nation état o'brien"),
        ("COVID-19 G20 in 2020, 1st 10bn long-term", "covid-19 g20 long-term"),
        ("ﬁnance co\u00adoperation İstanbul Acme™", "finance cooperation istanbul acme"),
        ("tax https://a.org/law?x=1 www.farm.de bit.ly/rain jo@mail.fr bbc.co.uk vote", "tax vote"),
        ("<p class='big'>caf&eacute;&amp;nbsp;<br/>tax</p><script>var x</script><!-- law -->", "café tax"),
        ("tax हिन्दी@mail.in", "tax"),
        ("tax <!-- law <script> farm", "tax law farm"),
        ("price < cost and gain > loss", "price cost gain loss"),
        ("#MeToo @WHO_Europe #1", "#metoo @who_europe"),
    ],
)
def test_words(text, expected):
    assert terms_of(text) == expected.split()


def test_counts_equal_scikit_learns_across_batches(monkeypatch):
    from sklearn.feature_extraction.text import CountVectorizer

    monkeypatch.setattr(stored, "_BATCH_BYTES", 2000)
    random = np.random.default_rng(0)
    names = [f"Word{i}{end}" for i in range(300) for end in ("", ",", ".\n")]
    texts = [" ".join(random.choice(names[: 30 + 10 * i], 40)) for i in range(80)]
    ours = Corpus.from_texts(texts, min_df=3, max_df=0.3)
    peer = CountVectorizer(min_df=3, max_df=0.3)
    expected = peer.fit_transform(texts)
    assert ours.vocabulary == peer.get_feature_names_out().tolist()
    assert (ours.counts != expected).nnz == 0


@given(st.text("abS.-'_&#@1é\u0301水, \n", max_size=20))
def test_pieces_equal_a_regular_expression(chunk):
    chunk, inner = chunk.replace(" ", "\t"), "[abS1é\u0301]"
    initials, word = r"[abS](?:\.[abS])+(?![abS1_])\.?", rf"[abSé](?:[-'_&]?{inner})*"
    expected = re.findall(rf"水+|{initials}|[#@](?:{inner}|_)+|1{inner}*|{word}|[\S\n]", chunk)
    data, edges = tokenizer.split_chunks(["", chunk, "c++"], np.array([False, False, True]))
    assert data.decode().split(" ")[:-1] == [*expected, "c++"]
    assert edges.tolist() == [0, 0, len(expected), len(expected) + 1]


def plain_rake(texts):
    """The rule, written as loops."""
    cut = [[part.split() for part in re.split(r"\bthe\b|,", text)] for text in texts]
    runs = [tuple(run) for text in cut for run in text]
    frequency = Counter(word for run in runs for word in run)
    inside = Counter(run[i : i + n] for run in runs for n in (2, 3) for i in range(len(run) - n + 1))
    accepted = {
        run
        for run, whole in Counter(runs).items()
        if len(run) in (2, 3) and whole >= 5 and inside[run] >= 0.1 * min(map(frequency.get, run))
    }

    def merged(run):
        while run:
            n = next((n for n in (3, 2) if tuple(run[:n]) in accepted), 1)
            yield " ".join(run[:n])
            run = run[n:]

    return [[term for run in text for term in merged(run)] for text in cut]


@given(st.integers(0, 10_000), st.integers(5, 200))
def test_phrases_equal_a_plain_rake_and_new_text_gets_the_same(seed, length):
    random = np.random.default_rng(seed)
    choices, odds = ["tax", "law", "farm", "rain", "the", ","], [0.3, 0.2, 0.1, 0.1, 0.2, 0.1]
    texts = [" ".join(random.choice(choices, length, p=odds)) for _ in range(8)]
    corpus = Corpus.from_texts(texts, phrases=True)
    assert terms(corpus) == plain_rake(texts)
    saved = Encoder.from_json(json.loads(json.dumps(corpus.encoder.to_json())))
    assert saved == corpus.encoder
    assert (saved.counts_of(texts) != corpus.counts).nnz == 0


def test_rake_scores():
    candidates = Tokens.of([[0, 1], [0, 2], [0, 1, 3, 4], [3]])  # united, kingdom, states, trade, talks
    linked = ~np.isin(np.arange(9), candidates.offsets)
    frequency, degree = word_statistics(WordRuns(candidates, linked), 5)
    scores = np.add.reduceat((degree / frequency)[candidates.ids], candidates.offsets[:-1])
    assert scores == pytest.approx([17 / 3, 14 / 3, 73 / 6, 5 / 2])


def test_a_rare_phrase_gives_its_words_back():
    texts = ["The United Kingdom is near."] * 5 + ["oil price, " * 5, "the oil and its price"]
    corpus = Corpus.from_texts(texts, min_df=2, phrases=True)
    assert corpus.vocabulary == ["near", "oil", "price", "united kingdom"]
    assert terms(corpus)[5] == ["oil", "price"] * 5
    assert "kingdom" in Corpus.from_texts(texts, phrases=False).vocabulary


@pytest.mark.parametrize(
    ("n_words", "options", "is_found"),
    [
        (19_995, {}, False),
        (20_000, {}, True),
        (20_000, {"phrases": "no"}, False),
        (20_000, {"language": "none"}, False),
        (25, {"phrases": None}, True),
    ],
)
def test_phrases_are_sought_by_default_in_a_corpus_that_is_large_enough(n_words, options, is_found):
    corpus = Corpus.from_texts(["The United Kingdom is near."] * (n_words // 5), **options)
    assert ("united kingdom" in corpus.vocabulary) == is_found


@pytest.mark.filterwarnings("ignore::topictorch.errors.TopictorchWarning")
@pytest.mark.parametrize(
    ("language", "stemmer"),
    [("auto", "english"), ("de", "german"), ("none", None), (["en", "de"], None), ("sw", None), ("zh", None)],
)
def test_texts_are_stemmed_by_default_where_one_stemmer_suits_them(language, stemmer):
    corpus = Corpus.from_texts([ENGLISH, "farm farms"], language=language)
    assert corpus.encoder.rules.stemmer == stemmer
    assert ("farm" in corpus.vocabulary) == (stemmer is None)


def test_given_tokens_and_counts_are_neither_stemmed_nor_pruned_by_default():
    words = ["farm", "farms", "rare"]
    tokens = Corpus.from_tokens([words] + [words[:2]] * 200, language="en")
    counts = Corpus.from_counts(np.array([[1, 1, 1, 0]] + [[1, 1, 0, 0]] * 200), [*words, "unused"])
    assert (tokens.vocabulary, counts.vocabulary) == (words, [*words, "unused"])


@pytest.mark.parametrize(
    ("option", "value"), [("min_df", 0), ("min_df", 0.05), ("min_df", "few"), ("phrases", "some")]
)
def test_a_wrong_value_for_an_automatic_setting_is_named(option, value):
    with pytest.raises(InputError, match=f"data.{option} must be .* or auto"):
        Corpus.from_texts([ENGLISH], **{option: value})


def test_the_users_lists_travel_with_the_encoder(tmp_path):
    file = tmp_path / "stop.txt"
    file.write_text("# mine\nReuters  # agency\n#ad\nfoo, bar\nSign up, today!\n", encoding="utf-16")
    text = "Reuters #ad foo bar: the Bank of England may sign up today. Sign it today."
    corpus = Corpus.from_texts([text], stop_words=file, phrase_list=["bank of England"], keep_words=["May"])
    assert terms(corpus) == [["bank of england", "may", "sign", "today"]]
    file.unlink()
    assert (Encoder.from_json(corpus.encoder.to_json()).counts_of([text]) != corpus.counts).nnz == 0


def test_a_stem_is_shown_by_its_commonest_form():
    corpus = Corpus.from_texts(["taxes taxes taxed voting farms"], stem=True, stop_words=["farming"])
    assert terms(corpus) == [["taxes", "taxes", "taxes", "voting"]]
    assert corpus.encoder.counts_of(["taxing voted votes"]).toarray().tolist() == [[1, 2]]


@pytest.mark.filterwarnings("error")
def test_the_language_is_detected_but_not_from_a_few_look_alikes():
    german = Corpus.from_texts([GERMAN])
    assert german.summary["languages"] == ["de"]
    assert "gesetz" in german.vocabulary and "die" not in german.vocabulary
    assert {"war", "man", "die"} <= set(Corpus.from_texts([ENGLISH]).vocabulary)
    nouns = (
        "war man die army tank fleet siege troops battle rifle bomb soldier weapon camp fort guard navy raid"
    )
    assert terms_of(f"{nouns} ally enemy") == f"{nouns} ally enemy".split()
    assert terms_of("the tax", language="none") == ["the", "tax"]


def test_another_language_never_silently_gets_english_stop_words():
    with pytest.warns(TopictorchWarning, match=r"German.*language=\[en,de\]"):
        Corpus.from_texts([GERMAN], language="en")
    with pytest.warns(TopictorchWarning, match="10% of the texts seem to be in German"):
        Corpus.from_texts([ENGLISH] * 9 + [GERMAN])
    georgian = " ".join(a + b + "ლი" for a in "აბგდევზ" for b in "თიკმნოპ")
    with pytest.warns(TopictorchWarning, match="not recognised"):
        Corpus.from_texts([georgian])
    with pytest.raises(InputError, match="did you mean german"):
        Corpus.from_texts([GERMAN], language="germen")


def test_every_language_has_a_stop_list():
    assert min(len(languages.stop_words(code)) for code in languages.NAMES) > 20


@given(st.lists(st.integers(-(2**63), 2**63 - 1), max_size=20), st.integers(0, 3000))
def test_the_key_table_agrees_with_a_dict(odd, n):
    keys = [*odd, *(np.random.default_rng(n).integers(1500, size=n) << 32).tolist(), *odd]
    table, expected = KeyTable(), {}
    for part in np.array_split(np.array(keys, np.int64), 2):
        new = [key for key in dict.fromkeys(part.tolist()) if key not in expected]
        numbers, firsts = table.number(part)
        assert numbers.tolist() == [expected.setdefault(key, len(expected)) for key in part.tolist()]
        assert part[firsts].tolist() == new


@given(st.lists(st.text(max_size=30) | st.none(), max_size=5))
def test_any_text_keeps_its_row_and_encodes_as_it_was_fitted(texts):
    corpus = Corpus.from_texts([*texts, "tax"], language="none", segment=False)
    assert len(corpus) == len(texts) + 1
    assert (corpus.encoder.counts_of([*texts, "tax"]) != corpus.counts).nnz == 0
