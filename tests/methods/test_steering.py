import pickle
import warnings
from dataclasses import asdict

import numpy as np
import polars as pl
import pytest
import pytorch_lightning
import torch
from sklearn.base import clone

import topictorch as tt
from topictorch.errors import InputError, TopictorchWarning, record_warnings
from topictorch.metrics import match_topics

THEMES = ("apple", "boat", "cello", "dune", "elm")
LETTERS = "bcdfghjklmnpqrtvwxz"
METHODS = [
    (tt.LDA, {}),
    (tt.NMF, {}),
    (tt.NMF, {"loss": "kl"}),
    (tt.NMF, {"accelerate": False}),
    (tt.PLSA, {}),
]
methods = pytest.mark.parametrize(("method", "options"), METHODS)
KEYWORDS = {"fruit": ["appleab", "appleac"], "music": ["celloa*"]}


def texts_of(sizes, seed=0):
    """Each theme has 57 words, the first the commonest. Every text also has two of 38 words of no theme."""
    random, endings = np.random.default_rng(seed), [a + b for a in "aou" for b in LETTERS]
    chances = 1 / np.arange(5, 5 + len(endings))
    return [
        " ".join(
            [theme + ending for ending in random.choice(endings, 30, p=chances / chances.sum())]
            + ["any" + ending for ending in random.choice(endings[:38], 2)]
        )
        for theme, size in zip(THEMES, sizes, strict=False)
        for _ in range(size)
    ]


def corpus_of(sizes, seed=0):
    return tt.Corpus.from_texts(texts_of(sizes, seed), language="none", max_df=1)


def themes_of(model):
    return [
        next((each for each in THEMES if words[0].startswith(each)), None) for words in model.top_words(1)
    ]


@pytest.fixture(scope="module")
def corpus():
    return corpus_of((40, 160, 60, 100))


@methods
def test_keyword_topics_come_first_with_their_names(method, options, corpus, tmp_path):
    with warnings.catch_warnings(action="error", category=TopictorchWarning):
        model = method(k=4, keywords=KEYWORDS, **options).fit(corpus)
    assert themes_of(model) == ["apple", "cello", "boat", "dune"]
    assert model.labels == tt.Run.of(model, corpus).labels == {0: "fruit", 1: "music"}
    assert "fruit: appleab, appleac; music: celloa*" in model.describe()
    model.save(tmp_path / "model")
    loaded = tt.load(tmp_path / "model")
    assert (loaded.keyword_topics, loaded.describe()) == (model.keyword_topics, model.describe())
    assert themes_of(loaded.refit(corpus.subset(slice(0, None, 2))))[:2] == ["apple", "cello"]


@pytest.mark.parametrize("method", [tt.LDA, tt.NMF])
def test_absent_and_scattered_keywords_are_not_supported(method, corpus):
    keywords = {"fruit": ["appleab", "pear"], "lava": ["volcano"], "any": ["anyab", "anyac", "anyad"]}
    with record_warnings(quietly=True) as said:
        model = method(k=6, keywords=keywords).fit(corpus)
    assert [each.is_supported for each in model.keyword_topics] == [True, False, False]
    assert "not in the corpus: pear (fruit) and volcano (lava)." in said[0]
    assert "does not support keyword topics 1 (lava) and 2 (any)" in said[1]


def test_a_theme_of_nothing_but_keywords_is_supported(corpus):
    model = tt.LDA(k=4, keywords={theme: [f"{theme}*"] for theme in THEMES[:4]}).fit(corpus)
    assert all(each.is_supported for each in model.keyword_topics)


def test_coherence_is_scored_without_the_keywords(corpus):
    model = tt.LDA(k=4, keywords={"fruit": KEYWORDS["fruit"]}).fit(corpus)
    words = model.top_words(12)
    assert set(KEYWORDS["fruit"]) <= set(words[0][:10])
    words[0] = [word for word in words[0] if word not in KEYWORDS["fruit"]]
    metric = tt.metrics.Coherence(corpus, "c_npmi")
    metric.update([each[:10] for each in words])
    assert tt.Run.of(model, corpus).measurements.by_topic["c_npmi"] == pytest.approx(
        metric.per_topic().tolist()
    )


def test_a_corpus_that_was_read_beforehand_gets_its_pruned_keywords_back():
    texts, keywords = [*texts_of((40, 40)), "quince jam appleab"], {"fruit": ["appleab", "quince jam"]}
    corpus = tt.Corpus.from_texts(texts)
    model = tt.LDA(k=2, keywords=keywords).fit(corpus)
    assert "quince jam" in model.vocabulary
    assert torch.equal(model.topic_word, tt.LDA(k=2, keywords=keywords).fit(texts).topic_word)
    assert not tt.Run.of(model, corpus).info.is_applied
    with pytest.warns(TopictorchWarning, match=r"quince jam.*tt.read\(path, keywords=keywords\)"):
        assert (
            tt.LDA(k=2, keywords=keywords).fit(corpus.subset(slice(1, None))).vocabulary == corpus.vocabulary
        )


@methods
def test_a_started_fit_keeps_the_numbers_and_adds_what_is_new(method, options, tmp_path):
    earlier, grown = method(k=3, **options).fit(corpus_of((40, 160, 80))), corpus_of((200, 50, 80, 0, 30), 1)
    assert themes_of(earlier) == ["boat", "cello", "apple"]
    with warnings.catch_warnings(action="error", category=TopictorchWarning):
        model = method(k=4, start=earlier, **options).fit(grown)
    assert themes_of(model) == ["boat", "cello", "apple", "elm"]
    assert method(start=earlier).k == 3
    assert "3 topics of the earlier model" in model.describe()
    assert asdict(model.options) == earlier.settled_options
    model.save(tmp_path / "model")
    assert themes_of(tt.load(tmp_path / "model").refit(grown.subset(slice(0, None, 2)))) == themes_of(model)
    assert themes_of(method(start=tmp_path / "model", **options).fit(grown)) == themes_of(model)


def test_terms_pair_by_their_stems():
    def texts(*words):
        return [" ".join(words[:2])] * 30 + [" ".join(words[2:])] * 20

    earlier = tt.LDA(k=2).fit(tt.Corpus.from_texts(texts("taxes", "voted", "farms", "rains"), language="en"))
    later = tt.Corpus.from_texts(texts("farming", "rained", "taxing", "votes"), language="en")
    assert set(tt.LDA(start=earlier).fit(later).top_words(2)[0]) == {"taxing", "votes"}


def test_keywords_go_on_and_new_ones_follow_the_earlier_topics(corpus):
    earlier, grown = tt.LDA(k=4, keywords=KEYWORDS).fit(corpus), corpus_of((40, 160, 60, 100, 40))
    assert tt.NMF(start=earlier).fit(corpus).keyword_topics[1].name == "music"
    model = tt.LDA(start=earlier, keywords={"trees": ["elmab"], "music": ["celloab"]}).fit(grown)
    assert model.labels == {0: "fruit", 1: "music", 4: "trees"}
    assert themes_of(model) == themes_of(model.refit(grown)) == [*themes_of(earlier), "elm"]


def test_a_topic_that_has_drifted_is_named(corpus):
    earlier = tt.LDA(k=4).fit(corpus)
    with pytest.warns(TopictorchWarning, match=f"words of topic {themes_of(earlier).index('dune')} again"):
        tt.LDA(start=earlier).fit(corpus_of((40, 160, 60, 0, 100)))


def test_what_cannot_be_steered_is_refused(corpus):
    earlier = tt.LDA(k=4).fit(corpus)
    for make, said in [
        (lambda: tt.LDA(k=3, start=earlier), "set k=4 or more"),
        (lambda: tt.NMF(k=1, keywords=KEYWORDS), "set k=2 or more"),
        (lambda: tt.LSA(start=earlier), "lsa cannot go on"),
        (lambda: tt.NVDM(start="runs/lda20"), "nvdm cannot go on"),
        (lambda: tt.HDP(keywords=KEYWORDS), "hdp takes no keywords"),
        (lambda: tt.LDA(start=tt.LDA()), "not been fitted"),
        (lambda: tt.LDA(start=tt.LSA(k=2).fit(corpus)), "negative weights"),
        (lambda: tt.LDA(start=earlier).fit(["tax law", "farm rain"] * 5), "knows no word"),
    ]:
        with pytest.raises(InputError, match=said):
            make()


def test_a_steered_model_passes_through_the_frameworks(corpus, tmp_path):
    earlier = tt.LDA(k=4, keywords={"${a}": ["appleab", "apple???"]}).fit(corpus)
    model = pickle.loads(pickle.dumps(tt.LDA(start=earlier)))
    assert model.fit_digest(corpus) != tt.LDA(k=4, **asdict(model.options)).fit_digest(corpus)
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = pytorch_lightning.Trainer(accelerator="cpu", max_epochs=-1, enable_model_summary=False, **quiet)
    trainer.fit(model, tt.CorpusDataModule(corpus))
    trainer.save_checkpoint(tmp_path / "fit.ckpt")
    assert tt.LDA.load_from_checkpoint(tmp_path / "fit.ckpt").labels == {0: "${a}"}
    step = clone(tt.TopicTransformer(k=4, options={"start": earlier, "language": "none"}))
    assert themes_of(step.fit(texts_of((90, 30, 30, 30))).model_) == themes_of(earlier)


def test_a_month_more_of_tweets_keeps_the_topics_numbers(real_data):
    tweets = pl.read_parquet(real_data / "health_tweets.parquet").filter(pl.col("date") < "2015-04")
    is_test = np.random.default_rng(0).random(len(tweets)) < 0.1
    test, tweets = tweets.filter(is_test)["text"], tweets.filter(~is_test)
    earlier, grown = tt.LDA(k=20).fit(tweets.filter(pl.col("date") < "2015-03")["text"]), tt.read(tweets)
    model, shared = tt.LDA(start=earlier).fit(grown), set(earlier.vocabulary) & set(grown.vocabulary)
    topics = (each.topic_word[:, [word in shared for word in each.vocabulary]] for each in (earlier, model))
    assert (match_topics(*topics).second == torch.arange(20)).sum() >= 18
    assert model.heldout(test) <= 1.02 * tt.LDA(k=20).fit(grown).heldout(test)


@methods
def test_the_description_says_where_each_kind_of_topic_started(method, options, corpus):
    def named(k, **steering):
        text = method(k=k, **options, **steering).fit(corpus).describe()
        return [
            each in text for each in ("topics of an earlier", "documents that hold", "for the free topics")
        ]

    earlier = method(k=2, **options).fit(corpus)
    with warnings.catch_warnings(action="ignore", category=TopictorchWarning):
        assert named(2, keywords=KEYWORDS) == [False, True, False]
        assert named(3, keywords=KEYWORDS) == [False, True, True]
        assert named(2, start=earlier) == [True, False, False]
        assert named(5, start=earlier, keywords=KEYWORDS) == [True, True, True]
