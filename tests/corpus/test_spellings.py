"""One term for each word: wrong decodings, split words, variant spellings, and what is left of links."""

import json
import sys
import textwrap

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from topictorch.corpus import Corpus, Encoder, read
from topictorch.corpus.text import segmenting
from topictorch.corpus.text import storage as stored
from topictorch.errors import InputError, TopictorchWarning
from topictorch.results import excerpts

pytestmark = pytest.mark.filterwarnings("ignore::topictorch.errors.TopictorchWarning")
needs_kiwi = pytest.mark.skipif(not segmenting.has_kiwi(), reason="needs the extra korean")
KOREAN = "정부는 경제를 살리고 정부가 경제의 성장을"


def saved(encoder):
    return Encoder.from_json(json.loads(json.dumps(encoder.to_json())))


def encoded(encoder, text):
    return [encoder.vocabulary[word] for word in encoder.encode(pl.Series([text])).tokens.ids]


def terms_of(text, **options):
    """As the fit counts them, which is how its saved model must."""
    corpus = Corpus.from_texts([text], phrases=False, **options)
    terms = [corpus.vocabulary[word] for word in corpus.tokens]
    assert encoded(saved(corpus.encoder), text) == terms
    return " ".join(terms)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("govern-\nment govern- \r\n  ment govern-\n\n\fment GOVERN-\nMENT", "government " * 4),
        ("govern\u2010\nment govern\u00ad\nment govern¬\nment govern\ufffement", "government " * 4),
        ("govern-<br>ment Regie-\nrung прави-\nтельство", "government regierung правительство"),
        ("cross-\nsectional, cross-sectional, cross- sectional", "cross-sectional " * 3),
        ("co-\noperate co-operate co-operate cooperate", "co-operate co-operate co-operate cooperate"),
        ("co-\noperate co-operate cooperate cooperate", "cooperate co-operate cooperate cooperate"),
        ("long-\nterm self-\nesteem evidence-\nbased", "long-term self-esteem evidence-based"),
        ("self-\nless high-\nlight short-\nages net-\nwork", "selfless highlight shortages network"),
        ("long-\nterm longterm", "longterm longterm"),
        ("govern- ment, government, jobs- health", "government government jobs health"),
        ("short-\nand long-term thous-\nand thousand", "short long-term thousand thousand"),
        ("Anglo-\nSaxon Secretary-\nGeneral secretary-general", "anglo saxon " + "secretary-general " * 2),
        ("COVID-\n19 be-\ncause tax -\nlaw farm-\n\nRain", "covid-19 tax law farm rain"),
        ("the governmentâ€™s cafÃ© â€œtaxâ€ and a sound café", "government café tax sound café"),
        ("cafÃƒÂ© voilÃ  caf&Atilde;&copy; nation\x92s", "café voilà café nation"),
        ("tax http:/… htt… ht… http https://… #Heal… t.co… www. &amp &am… httpd AT&T", "tax httpd at&t"),
        ("HTTP servers wait… #tax... law", "http servers wait #tax law"),
    ],
)
def test_damage_is_mended(text, expected):
    assert terms_of(text, language="en") == expected.strip()


@pytest.mark.parametrize("encoding", ["sloppy-windows-1252", "latin-1"])
def test_a_wrong_decoding_gives_the_terms_of_the_sound_text(encoding):
    import ftfy  # noqa: F401 (for the sloppy encodings)

    sound = (
        "élève où déjà größe niño ação łódź się są değil år știință экономика η في שלום 政府 किसान it’s Việt"
    )
    garbled = sound.encode().decode(encoding)
    assert terms_of(garbled, language="none") == terms_of(sound, language="none")


def test_russian_read_as_cp1251_is_mended_and_recognised():
    sound = "это было правительство, но экономика в стране и для нас уже не так важна, как она была при нем"
    assert terms_of(sound.encode().decode("cp1251")) == "правительство экономика стране важна"


def test_sound_text_that_looks_garbled_stays():
    text = "NÃO IRMÃ «CAFÉ» Spaß… Úžasný Рівне Сі HYVÄ”"
    assert terms_of(text, language="none") == "não irmã café spaß úžasný рівне сі hyvä"


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("auto", "Türkiye'nin Türkiye’de TÜRKİYE Ankara'ya", "türkiye türkiye türkiye ankara"),
        ("en", "the tax of Türkiye'nin is on Hawai'i", "tax türkiye hawai'i"),
        ("tr", "İZMİR'İN Izmir'e izmir 1990'larda Kur'an'ı", "izmir izmir izmir kur'an"),
        ("tr", "IŞIK Işık ışık KIR kır kir IRMAK", "ışık ışık ışık kır kır kir ırmak"),
        (["en", "tr"], "It IŞIK India", "ışık india"),
        ("auto", "κυβέρνηση ΚΥΒΕΡΝΗΣΗ κυβέρνησή", "κυβέρνηση " * 3),
        ("el", "νόμος νόμος νομός ΝΟΜΟΣ νόμοσ ΕΙΝΑΙ", "νόμος νόμος νομός νόμος νόμος"),
        ("auto", "الحُكُومَةُ الحكومة الحكـــومة ٱلحكومة", "الحكومة " * 4),
        ("ar", "إسلام اسلام أمام إمام على علي الى فِي", "إسلام إسلام إمام علي"),
        ("auto", "کیفیت کیفیت كيفيت کيفيت", "کیفیت " * 4),
        ("fa", "کتاب\u200cها کتابها زندگی زندگی زندگى ميشود", "کتاب\u200cها کتاب\u200cها زندگی زندگی زندگی"),
        ("auto", 'שָׁלוֹם שלום צה"ל צה״ל', "שלום שלום צה״ל צה״ל"),
        (
            "none",
            "ёлка ёлка елка доро́га дорога мой мои небо нёбо",
            "ёлка " * 3 + "дорога дорога мой мои небо нёбо",
        ),
        ("auto", "ştiinţă știință știință", "știință " * 3),
        ("ro", "paturi pături peste pește sat șat", "paturi pături pește sat șat"),
        ("auto", "ज़मीन जमीन जमीन जमीन \u095bमीन पड़ पड", "जमीन " * 5 + "पड़ पड"),
        ("fr", "État Etat œuvre oeuvre côte cote", "état état œuvre œuvre côte cote"),
        ("de", "Straße Straße STRASSE Maßnahmen Maßnahmen MASSNAHMEN", "straße " * 3 + "maßnahmen " * 3),
        ("de", "Grösse Grösse Größe Maße Masse Buße Busse", "grösse " * 3 + "maße masse buße busse"),
        ("tr", "millî milli milli kâğıt kâğıt kağıt", "milli " * 3 + "kâğıt " * 3),
        ("tr", "kâr kar kârı karı âlem alem", "kâr kar kârı karı âlem alem"),
        (
            "ja",
            "コンピュータ、コンピューター、コンピューター、バレー、バレ",
            "コンピューター " * 3 + "バレー バレ",
        ),
        ("vi", "hòa hòa hoà hoa", "hòa hòa hòa hoa"),
    ],
)
def test_a_word_is_one_term_and_two_words_are_two(language, text, expected):
    assert terms_of(text, language=language, stem=False) == expected.strip()


def test_the_users_lists_match_any_spelling():
    text = "ΚΥΒΕΡΝΗΣΗ κυβέρνηση зеленый чай зелёный свет Bank of Eng-\nland cafÃ© كتاب tax"
    lists = {"stop_words": ["ΚΥΒΕΡΝΗΣΗ", "café", "کِتاب"], "phrase_list": ["зелёный чай", "зеленый свет"]}
    lists["phrase_list"].append("bank of england")
    assert terms_of(text, language="en", **lists) == "зелёный чай зелёный свет bank of england tax"


def test_a_word_marked_alone_matches_any_spelling():
    assert terms_of("κυβέρνηση ёлка tax", stop_words=["ΚΥΒΕΡΝΗΣΗ (alone)", "елка (alone)"]) == "tax"


def test_new_text_is_read_as_the_corpus_writes():
    texts = ["cross-sectional government co-operate co-operate cooperate κυβέρνηση ёлка"]
    new = "cross-\nsectional govern- ment co-\noperate ΚΥΒΕΡΝΗΣΗ елка"
    encoder = saved(Corpus.from_texts(texts, language="en").encoder)
    expected = ["cross-sectional", "government", "co-operate", "κυβέρνηση", "ёлка"]
    assert encoded(encoder, new) == expected
    assert read({"text": [new]}, encoder=encoder).summary["unknown_words"]["tokens"] == 0
    assert encoder.counts_of([["ΚΥΒΕΡΝΗΣΗ", "е́лка"]]).sum() == 2


def test_given_words_stay_as_given_and_are_found_in_text():
    corpus = Corpus.from_tokens([["ёлка", "елка", "الحُكُومَة", "government"]])
    assert len(corpus.vocabulary) == 4
    assert encoded(corpus.encoder, "елка الحكومة govern-\nment") == ["елка", "الحُكُومَة", "government"]


def test_a_model_does_not_quote_the_rare_words_of_its_corpus():
    corpus = Corpus.from_texts(["smith tax", "smith tax", "smith- vexley, smith-vexley"], min_df=2)
    assert corpus.encoder.readings and "vexley" not in json.dumps(corpus.encoder.to_json())
    assert saved(corpus.encoder).counts_of(["smith- vexley"]).sum() == 0


FORMS = "co op coop co-op co-\nop co-\nOp co-_op the and"
FORMS += " ΝΟΜΟΣ νόμος νομός ёж еж KIR kır kir 정부 정부가 정부가를 ,"


@given(st.integers(0, 10_000), st.sampled_from(["en", "tr"]), st.booleans(), st.integers(1, 3))
@example(1109, "en", False, 2)  # a word whose stem looks like a word with a particle
def test_a_text_is_scored_as_it_was_fitted_whatever_comes_with_it(seed, language, stem, min_df):
    random = np.random.default_rng(seed)
    forms = [form.replace("_", " ") for form in FORMS.split(" ")]
    texts = [" ".join(["tax", *random.choice(forms, 4)]) for _ in range(8)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(segmenting, "has_kiwi", lambda: False)
        patch.setattr(stored, "_BATCH_BYTES", 60)
        corpus = Corpus.from_texts(texts, language=language, stem=stem, min_df=min_df)
    assert (saved(corpus.encoder).counts_of(texts[::-1])[::-1] != corpus.counts).nnz == 0
    assert (saved(corpus.encoder).counts_of(texts[:1]) != corpus.counts[0]).nnz == 0


def test_typeset_speeches_give_the_counts_of_the_plain_ones():
    speeches = [" ".join(text.split()) for text in read().texts[:200]]
    random = np.random.default_rng(0)

    def typeset(text):
        words = text.split()
        for at in random.integers(len(words), size=20):
            if words[at].isalpha() and words[at].islower() and len(words[at]) > 8:
                words[at] = f"{words[at][:4]}-\n{words[at][4:]}"
        return textwrap.indent(" ".join(words), "  ")

    plain, split = (Corpus.from_texts(speeches + more) for more in (speeches, list(map(typeset, speeches))))
    assert plain.fingerprint == split.fingerprint


def test_rules_saved_before_there_was_mending_read_as_they_did():
    words = [
        "govern",
        "ment",
        "government",
        "cafã",
        "café",
        "http",
        "정부는",
        "türkiye'de",
        "κυβερνηση",
        "צה",
    ]
    rules = {"as_given": False, "languages": [], "segment": "zh", "stemmer": None, "min_length": 2}
    rules |= {name: [] for name in ("stop_words", "keep_words", "stop_phrases", "own_phrases", "stop_stems")}
    old = Encoder.from_json(
        {"vocabulary": words, "rules": rules, "phrases": [], "stems": None, "columns": {}}
    )
    text = "govern-\nment govern\ufffement cafÃ© http:/… 정부는 Türkiye'de κυβέρνηση ΚΥΒΕΡΝΗΣΗ צה״ל"
    assert saved(old).counts_of([text]).toarray().tolist() == [[2, 2, 0, 1, 0, 1, 1, 1, 1, 1]]


@needs_kiwi
def test_korean_by_kiwi():
    text = f"{KOREAN} 불평등이 있다 EU는 고양이 살렸다"
    assert terms_of(text) == "정부 경제 살리다 정부 경제 성장 불평등 eu 고양이 살리다"
    assert terms_of(KOREAN, segment=False) == KOREAN
    assert terms_of(KOREAN, stop_words=["정부"]) == "경제 살리다 경제 성장"


def test_korean_without_kiwi(monkeypatch):
    monkeypatch.setattr(segmenting, "has_kiwi", lambda: False)
    with pytest.warns(TopictorchWarning, match="pip install kiwipiepy"):
        assert terms_of(KOREAN) == "정부 경제 살리고 정부 경제 성장"
    text = "고양이 고양이가 민주주의 국가 국가의 사람들이 사람은 법을 법이 마을 서울에서는 서울로 하지만"
    assert terms_of(text) == "고양이 고양이 민주주의 국가 국가 사람 사람 법 법 마을 서울 서울"


def test_a_model_that_needs_kiwi_says_so(monkeypatch):
    stored_model = Corpus.from_texts(["tax"]).encoder.to_json()
    stored_model["rules"]["korean"] = segmenting.KIWI
    monkeypatch.setitem(sys.modules, "kiwipiepy", None)
    monkeypatch.setattr(segmenting, "korean_analyser", segmenting.korean_analyser.__wrapped__)
    with pytest.raises(InputError, match="pip install kiwipiepy"):
        Encoder.from_json(stored_model).counts_of([KOREAN])


def test_mentions_can_be_dropped():
    text = "@WHO: tax .@cdc #flu ＠nih"
    assert terms_of(text) == "@who tax @cdc #flu @nih"
    assert terms_of(text, mentions=False, keep_words=["@cdc"]) == "tax @cdc #flu"
    assert Corpus.from_tokens([["@who", "tax"]], mentions=False).vocabulary == ["tax"]
    assert Corpus.from_counts(np.ones((1, 2)), ["@who", "tax"], mentions=False).vocabulary == ["tax"]


@pytest.mark.parametrize(
    ("text", "shown", "term", "marked"),
    [
        ("Q&amp;A: tax &gt; law <3 <x>", "Q&A: tax > law <3 <x>", "tax", ["tax"]),
        ("<p>A <b>tax</b> law</p><script>x</script>", "A tax law", "tax", ["tax"]),
        ("itâ€™s a cafÃ©", "it’s a café", "café", ["café"]),
        ("Govern-\nment, short-\nand long", "Government, short- and long", "government", ["Government"]),
        ("A-\nlevel, a-level", "A-level, a-level", "a-level", ["A-level", "a-level"]),
        ("κυβέρνηση ΚΥΒΕΡΝΗΣΗ", None, "κυβέρνηση", ["κυβέρνηση", "ΚΥΒΕΡΝΗΣΗ"]),
        ("الحُكُومَة، كتاب", None, "الحكومة", ["الحُكُومَة"]),
        ("IŞIK'ın ışık", None, "ışık", ["IŞIK", "ışık"]),
        ("Cuts in R&D hit AT&T.", None, "r&d", ["R&D"]),
        (KOREAN, None, "정부", ["정부는", "정부가"]),
    ],
)
def test_excerpts_show_a_text_as_it_reads(text, shown, term, marked):
    encoder = Corpus.from_texts([text]).encoder
    pieces = excerpts.marked_excerpt(text, encoder.ids_of([term]), encoder)
    assert ("".join(pieces), pieces[1::2]) == (shown or text, marked)
    snippets = excerpts.snippets(pl.Series([None, text]), np.arange(2), encoder)
    assert snippets["text"].to_list() == [None, shown or text]
