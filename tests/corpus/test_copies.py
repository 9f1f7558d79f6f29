"""Short texts: which are copies of one another, and which only alike."""

import pytest

import topictorch as tt
from topictorch.corpus.copies import may_be_stock_answers

pytestmark = pytest.mark.filterwarnings("ignore::topictorch.errors.TopictorchWarning")
POSTS = [
    "Ebola: what you need to know",
    "Flu vaccine works",
    "Judge strikes down limits on the morning-after pill",
    "Urinary infections linked to contaminated chicken",
    "Hospitals face a winter crisis, nurses warn ministers in an open letter",
]
COMMENTS = "wow look sad great true read news agree yes lol".split()  # noqa: SIM905


def n_texts(texts, **options):
    corpus = tt.Corpus.from_texts(texts, language="en", **options)
    is_stock = may_be_stock_answers(corpus.row_counts, corpus.vocabulary, corpus.texts)
    return len(set(corpus.row_copy_groups[~is_stock])) + is_stock.sum()


@pytest.mark.parametrize("options", [{}, {"min_df": 1, "max_df": 1}, {"mentions": False}])
@pytest.mark.parametrize(
    "form",
    [
        "RT @user{n}: {post}",
        "{word} RT @user{n}: {post}",
        "{word} {word}! RT @a{n}: MT @b: {post} http://t.co/{n}",
        "{post} http://t.co/{n} via @user{n}",
    ],
)
def test_a_post_that_is_passed_on_is_one_text(form, options):
    texts = [form.format(n=n, word=word, post=post) for n, word in enumerate(COMMENTS) for post in POSTS]
    assert n_texts(texts, **options) == len(POSTS)


def test_an_original_goes_with_its_retweets_and_edits():
    post = POSTS[-1]
    edits = [f"RT @bob: {post}", f"Breaking news: {post}", post.replace("open", "angry"), f"@ann {post} #nhs"]
    assert n_texts([post, *edits], min_df=1, max_df=1) == 1


def test_stock_answers_and_similar_texts_stand_alone():
    texts = ["no", "don't know", "not sure", "@ann good morning", "@bob good morning"] * 6
    texts += ["stop illegal immigration", "government must stop illegal immigration"]
    texts += [
        "illegal immigrants take jobs from citizens",
        "illegal immigrants take welfare and crowd schools",
    ]
    texts += ["RT @who: measles spreads", "RT @who: cholera spreads"]
    assert n_texts(texts, min_df=1, max_df=1) == len(texts)


def test_a_groups_interval_counts_each_retweeted_post_once():
    texts = [f"{word} RT @user{n}: {post}" for n, word in enumerate(COMMENTS) for post in POSTS]
    corpus = tt.read({"text": texts, "g": ["x"] * len(texts)}, group="g")
    assert set(tt.Run.of(tt.NMF(k=2).fit(corpus), corpus).groups()["clusters"]) == {len(POSTS)}
