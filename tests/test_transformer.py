"""The methods as a step of scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import topictorch as tt
from topictorch.settings import choices_in

pytestmark = pytest.mark.filterwarnings("ignore::topictorch.TopictorchWarning")
THEMES = np.repeat([0, 1, 2], 40)


@pytest.fixture(scope="module")
def texts(themed_texts):
    return themed_texts((40, 40, 40))


# The checks' matrices have as few as three columns, which allows few topics, and often no zero, for which
# tf-idf is 0 throughout.
@estimator_checks.parametrize_with_checks(
    [tt.TopicTransformer(k=2), tt.TopicTransformer("nmf", 1, options={"weighting": "count"})]
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        "check_set_output_transform_pandas",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
    ],
)
def test_its_further_checks_of_names_and_frames(check):
    getattr(estimator_checks, check)("TopicTransformer", tt.TopicTransformer(k=2))


@pytest.mark.parametrize("method", choices_in("method"))
def test_a_pipeline_classifies_texts_even_without_a_known_word(method, texts):
    pipeline = make_pipeline(tt.TopicTransformer(method, k=3), LogisticRegression(C=100))
    unseen = ["zebra", "", None]
    pipeline.fit([*texts, *unseen], [*THEMES, 0, 1, 2])
    assert (pipeline.predict(texts) == THEMES).all()
    assert len(set(pipeline.predict(unseen))) == 1
    assert np.array_equal(
        pickle.loads(pickle.dumps(pipeline))[0].transform(texts), pipeline[0].transform(texts)
    )


def test_scores_are_the_models_and_options_reach_the_method_and_the_text(texts):
    step = clone(tt.TopicTransformer(k=3, seed=2, options={"eta": 0.1, "stop_words": ["applea"]}))
    model = tt.LDA(k=3, seed=2, eta=0.1).fit(tt.Corpus.from_texts(texts, stop_words=["applea"]))
    assert np.array_equal(step.fit_transform(iter(texts)), model.transform(texts).cpu().numpy())
    assert "applea" not in step.model_.vocabulary


def test_a_grid_search_finds_the_planted_k_without_labels(texts):
    search = GridSearchCV(tt.TopicTransformer(), {"k": [1, 2, 3]}, cv=KFold(2, shuffle=True, random_state=0))
    assert search.fit(texts).best_params_ == {"k": 3}


def test_a_column_of_a_frame_gives_a_frame_with_its_index(texts):
    frame = pd.DataFrame({"body": texts, "n": 1}, index=np.arange(len(texts)) + 100)
    step = tt.TopicTransformer(k=3).set_output(transform="pandas")
    scores = step.fit_transform(frame["body"])
    assert (list(scores), list(scores.index)) == (["topic_0", "topic_1", "topic_2"], list(frame.index))
    for column in ("body", ["body"]):
        both = ColumnTransformer([("topics", tt.TopicTransformer(k=3), column)], remainder="passthrough")
        assert np.array_equal(both.fit_transform(frame)[:, :3], scores)
        assert both.get_feature_names_out()[0] == "topics__topic_0"


def test_counts_keep_their_words_when_some_are_pruned(texts):
    counter = CountVectorizer()
    counts = pd.DataFrame(
        counter.fit_transform(["aardvark", *texts]).toarray(), columns=counter.get_feature_names_out()
    )
    step = tt.TopicTransformer(k=3, options={"min_df": 2})
    assert np.array_equal(step.fit_transform(counts), step.transform(counts))
    assert {words[0][:4] for words in step.model_.top_words()} == {"appl", "boat", "cell"}


def test_weights_are_not_taken_for_counts(texts):
    with pytest.raises(tt.InputError, match="whole"):
        make_pipeline(TfidfVectorizer(), tt.TopicTransformer(k=3)).fit(texts)


@pytest.fixture(scope="module")
def counts(texts):
    counter = CountVectorizer()
    return pd.DataFrame(counter.fit_transform(texts).toarray(), columns=counter.get_feature_names_out())


@pytest.mark.parametrize(
    "options", [{"stem": True}, {"stem": True, "stop_words": ["runs"]}, {"min_df": 2}, {"max_words": 12}]
)
def test_columns_are_scored_as_they_were_fitted(counts, options):
    names = dict(zip(counts.columns[[0, 1, 2, -1]], ["running", "runs", "boat", "Boat"], strict=True))
    counts = counts.rename(columns=names)
    counts["Runs"] = np.eye(len(counts), dtype=int)[0]  # rare, and like a word that is not
    step = tt.TopicTransformer(k=3, options=options)
    assert np.array_equal(step.fit_transform(counts), step.transform(counts))


def test_counts_are_refused_after_a_fit_to_texts(texts, counts):
    step = tt.TopicTransformer(k=3).fit(texts)
    assert counts.shape[1] == len(step.model_.vocabulary)
    with pytest.raises(tt.InputError, match="fitted to texts"):
        step.transform(counts.to_numpy())


def test_a_second_fit_keeps_nothing_of_the_first(texts, counts):
    step = tt.TopicTransformer(k=3).fit(counts).fit(texts)
    assert vars(step).keys() == vars(clone(step).fit(texts)).keys()
    with pytest.raises(tt.InputError, match="whole"):
        step.fit(counts / 2)
    with pytest.raises(NotFittedError):
        step.transform(counts)


def test_slips_are_named(texts):
    with pytest.raises(tt.InputError, match="a name, or a class"):
        tt.TopicTransformer(tt.LDA(k=3, eta=0.5)).fit(texts)  # whose settings would be ignored
    with pytest.raises(tt.InputError, match="seed is a parameter"):
        tt.TopicTransformer(options={"seed": 1}).fit(texts)
    for wrong in ("articles.csv", tt.Corpus.from_texts(texts)):
        with pytest.raises(tt.InputError, match="a list of texts"):
            tt.TopicTransformer().fit(wrong)


def test_every_text_is_scored_when_a_sample_is_fitted(texts):
    transformer = tt.TopicTransformer("nmf", k=3, options={"sample": len(texts) // 2})
    assert np.array_equal(transformer.fit_transform(iter(texts)), transformer.transform(texts))
