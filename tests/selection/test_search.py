from itertools import combinations, permutations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.linalg import subspace_angles
from sklearn.metrics import adjusted_rand_score

import topictorch as tt
from benchmarks.planted import draw
from topictorch.corpus import folds
from topictorch.kernels import Csr
from topictorch.methods.core.heldout import Fold
from topictorch.methods.linear.matrix import Matrix
from topictorch.methods.linear.reconstruction import predicted_share
from topictorch.metrics import match_topics


@pytest.fixture(scope="module")
def planted():
    return draw(documents=360, words=150, topics=5, mean_length=60)


@pytest.fixture(scope="module")
def study(planted):
    return tt.study(planted.corpus, ["lsa", "pca", "fa", "nmf", "lda"], [2, 3, 5, 8], progress=False)


def test_planted_topics_are_counted_and_found_by_every_method(study, planted):
    assert (study.method, study.k, study.levels, study.model().k) == ("lda", 5, [5], 5)
    assert set(study.recommended.values()) == {5}
    assert match_topics(study.model("lda").topic_word, planted.topic_word).cosine.min() > 0.9
    assert (study.themes()[["nmf", "lda"]].notna().all(axis=1)).sum() == 5


def test_lda_has_one_update_at_every_k(planted):
    found = tt.study(planted.corpus, ["lda"], [30, 40], progress=False).model()
    assert found.k >= 30
    assert found.update_rule == "leave_out" != tt.LDA(k=found.k).update_rule


def test_the_table_has_the_papers_shape(study):
    table = study.table()
    assert table.loc["held-out", ["LSA", "NMF"]].tolist() == ["large", "large"]
    assert table.loc["held-out entries", ["LSA", "NMF"]].tolist() == ["5", "5"]
    assert table.loc["held-out", "FA"] == "5"  # a likelihood, for which higher is better
    assert (table.loc["elbow"] != "NA").tolist() == [True, True, False, False, False]


def alike(first, second, method):
    if method == "lsa":
        return np.cos(subspace_angles(first - first.mean(0), second - second.mean(0))).mean()
    correlations = np.corrcoef(first.T, second.T)[:3, 3:]
    return max(correlations[range(3), order].mean() for order in permutations(range(3)))


def test_scores_are_those_of_fitting_each_fold_by_hand(study, planted):
    corpus, assigned = planted.corpus, folds.assign_folds(planted.corpus, 3, 0)
    scores = study.scores().set_index(["method", "k", "fold", "measure"])["value"]
    for name, method in (("lda", tt.LDA), ("lsa", tt.LSA)):
        models = [method(k=3).fit(corpus.subset(assigned != fold)) for fold in range(3)]
        model, words = models[1], models[1].top_words(25)
        shares = [each.transform(corpus).numpy() for each in models]
        likeness = {pair: alike(*(shares[fold] for fold in pair), name) for pair in combinations(range(3), 2)}
        expected = {
            "heldout": model.heldout(corpus.subset(assigned == 1)),
            "c_v": tt.coherence(model.top_words(10), corpus, "c_v").mean(),
            "u_mass": tt.coherence(model.top_words(10), corpus, "u_mass").mean(),
            "diversity": len(set(np.ravel(words))) / 75,
            "stability": (likeness[0, 1] + likeness[1, 2]) / 2,
        }
        for measure, value in expected.items():
            assert scores[name, 3, 1, measure] == pytest.approx(float(value), rel=1e-3), (name, measure)


def test_themes_of_subthemes_are_two_levels_with_their_models_and_a_tree():
    corpus = draw(2000, 1500, 20, 80, overlap=0.5, themes=4).corpus
    found = tt.study(corpus, ["lda"], [2, 4, 7, 10, 20, 30], progress=False)
    assert found.levels == [4, 20]
    tree = found.tree()
    assert tree.groupby("k").size().to_dict() == {k: k for k in (2, 4, 7, 10, 20, 30)}
    for k in found.levels:
        assert tree[tree["k"] == k]["words"].tolist() == [
            ", ".join(w) for w in found.model(k=k).top_words(10)
        ]
    with pytest.raises(tt.InputError, match="none for lda with k=7"):
        found.model(k=7)


def test_codes_decide_and_are_scored_as_scikit_learn_does(themed_texts):
    """The codes join two of the three themes, and every fifth row has none."""
    codes = [None if row % 5 == 0 else "ab"[row >= 200] for row in range(360)]
    corpus = tt.Corpus.from_texts(themed_texts((100, 100, 160)), metadata={"code": codes}, max_df=1.0)
    assert tt.study(corpus, ["lda"], [2, 3, 5], progress=False).k == 3
    found = tt.study(corpus, ["lda"], [2, 3, 5], codes="code", progress=False)
    assert (found.k, "agree best with code" in found.recommendation) == (2, True)
    model = tt.LDA(k=3).fit(corpus.subset(folds.assign_folds(corpus, 3, 0) != 1))
    coded = [row for row, code in enumerate(codes) if code]
    expected = adjusted_rand_score([codes[row] for row in coded], model.transform(corpus)[coded].argmax(1))
    assert found.scores().query("k == 3 and fold == 1 and measure == 'codes'")["value"].item() == expected
    with pytest.raises(tt.InputError, match=r"study\.codes"):
        tt.study(corpus, ["lda"], [2], codes="cod", progress=False)


def test_a_small_survey_has_a_few_topics(real_data):
    found = tt.study(tt.read(real_data / "gadarian.parquet"), ["lda", "nmf"], progress=False)
    assert found.method == "lda"
    assert 2 <= found.k <= 6


def test_bbc_news_has_its_five_sections_among_its_levels(real_data):
    corpus = tt.read(real_data / "bbc_news.parquet")
    assert 5 in tt.study(corpus, ["lda"], [3, 4, 5, 7, 10, 20], progress=False).levels


def test_priors_on_shuffled_words_have_no_structure(planted):
    tokens = planted.tokens
    shuffled = type(tokens)(np.random.default_rng(0).permutation(tokens.ids), tokens.offsets, tokens.words)
    found = tt.study(shuffled.corpus(), k=[3], preset="priors", alpha=[0.1, 1], eta=[0.1], progress=False)
    assert set(found.choices()["entry"]) == {"no structure"}


def test_shuffled_words_have_no_structure(planted):
    tokens = planted.tokens
    shuffled = type(tokens)(np.random.default_rng(0).permutation(tokens.ids), tokens.offsets, tokens.words)
    found = tt.study(shuffled.corpus(), k=[2, 4], truncation=10, folds=2, progress=False)
    assert len(found.recommended) == 9
    assert set(found.choices().query("measure == 'recommended'")["entry"]) == {"no structure"}
    assert found.recommendation.startswith("No structure")
    with pytest.raises(tt.InputError, match="none for lda"):
        found.model("lda")


def test_a_small_corpus_of_noise_has_no_structure():
    random, zipf = np.random.default_rng(1), 1 / np.arange(1, 101)
    noise = tt.Corpus.from_tokens(
        [random.choice(100, 30, p=zipf / zipf.sum()).astype(str).tolist() for _ in range(40)]
    )
    assert set(tt.study(noise, ["lsa", "pca", "fa"], progress=False).recommended.values()) == {None}


def test_the_baseline_is_the_perplexity_of_word_frequencies_and_hdp_finds_its_own_k(themed_texts):
    corpus = tt.Corpus.from_tokens([text.split() for text in themed_texts()])
    found = tt.study(corpus, ["hdp"], [2, 10], truncation=12, progress=False)
    gains = found.scores().query("measure == 'gain'")["value"]
    assert np.exp(gains).tolist() == pytest.approx([30 / 10] * 3, rel=0.05)
    assert found.k == 3
    assert "held-out" not in found.table().index
    assert found.findings.curves["hdp"]["c_npmi"].k[0] == 2


def test_a_huge_document_counts_no_more_than_another_in_the_gain(themed_texts):
    """Word frequencies predict the huge one as well as topics do, since it mixes all three themes."""
    documents = [text.split() for text in themed_texts()]
    corpus = tt.Corpus.from_tokens([*documents, [word for words in documents for word in words] * 20])
    rows = np.arange(len(corpus))
    training, test = (corpus.subset(part) for part in (rows[rows % 5 > 0], rows[::5]))
    measured = tt.LDA(k=3).fit(training).measure_heldout(Fold(training, test, seed=0))
    assert measured["heldout"] > 25
    assert measured["gain"] == pytest.approx(np.log(30 / 10) * 60 / 61, rel=0.07)


def test_a_sample_is_searched_and_everything_refitted(planted, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = tt.study(planted.corpus, "lsa", np.array([3, 5, 8]), sample=180, seeds=2, seed=4)
    assert "a sample of 180 of the 360 documents" in capsys.readouterr().out
    assert "a sample of 180" in found.recommendation
    assert set(found.scores()["seed"]) == {4, 5}
    whole = tt.LSA(k=found.k, seed=4).fit(planted.corpus)
    assert found.model("lsa").spectrum.tolist() == whole.spectrum.tolist()
    assert not list(tmp_path.iterdir())


@given(st.integers(0, 1000), st.integers(1, 4))
def test_the_linear_gain_is_what_a_dense_regression_explains(seed, k):
    random = np.random.default_rng(seed)
    test = random.poisson(random.gamma(1, size=(40, 2)) @ random.gamma(1, size=(2, 16))).astype(float)
    topics, mean, in_first = random.normal(size=(16, k)), random.random(16), np.arange(16) % 2 == 0
    basis, predicted = np.linalg.qr(topics)[0], np.zeros_like(test)

    def beyond_mean(words):
        usual = mean[words, None]
        return basis[words] - usual @ np.linalg.lstsq(usual, basis[words])[0]

    for known, wanted in ((in_first, ~in_first), (~in_first, in_first)):
        predicted[:, wanted] = test[:, known] @ beyond_mean(known) @ beyond_mean(wanted).T
    (factor,), (left,), *_ = np.linalg.lstsq(predicted.reshape(-1, 1), test.ravel())
    matrix = Matrix(Csr.from_scipy(sparse.csr_matrix(test), torch.device("cpu")))
    repeated = np.c_[topics, 3 * topics[:, 0], np.zeros(16)]  # which must change nothing
    arguments = (torch.tensor(array).float() for array in (repeated, mean))
    share = predicted_share(matrix, *arguments, torch.tensor(in_first))
    assert share == pytest.approx(np.sign(factor) * (1 - left / (test**2).sum()), abs=1e-5)
