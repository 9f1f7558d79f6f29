from contextlib import nullcontext

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from sklearn.decomposition import LatentDirichletAllocation

import topictorch as tt
from benchmarks import planted
from benchmarks.scorer import Scorer
from topictorch.kernels import Csr
from topictorch.kernels.csr import _take_by_gathering, take_columns, take_rows
from topictorch.methods.core.momentum import extrapolate
from topictorch.methods.dirichlet.schedules import Batch
from topictorch.methods.lda import Posterior
from topictorch.metrics import diversity


def themes(model):
    return sorted("+".join(sorted({word[:-1] for word in words})) for words in model.top_words(10))


def test_textbook_steps_equal_scikit_learns():
    counts = sp.csr_matrix(np.random.default_rng(0).poisson(0.8, (40, 25)))
    oracle = LatentDirichletAllocation(
        4, doc_topic_prior=0.5, topic_word_prior=0.1, total_samples=80, learning_offset=2.0,
        mean_change_tol=1e-9, max_doc_update_iter=2000, random_state=0,
    )  # fmt: skip
    oracle.partial_fit(counts)
    start = torch.tensor(oracle.components_.T - 0.1, dtype=torch.float32)
    posterior = Posterior(start, torch.full((4,), 0.5), 0.1, "textbook")
    for update in (2, 3):
        oracle.partial_fit(counts)
        posterior.step([Batch(Csr.from_scipy(counts))], scale=2, step_size=(2 + update) ** -0.7, rounds=2000)
    np.testing.assert_allclose(posterior.word_topic[:, :4].T, oracle.components_, rtol=2e-3)


@pytest.mark.parametrize(
    ("k", "low", "high"), [(1, 29, 31), (2, 15, 17), (3, 9.8, 10.5), (6, 9.8, 11), (12, 9.8, 11)]
)
def test_heldout_perplexity_of_three_themes(k, low, high, themed_texts):
    model = tt.LDA(k=k).fit(tt.Corpus.from_texts(themed_texts()))
    assert low < model.heldout(themed_texts(seed=1)) < high


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"mode": "online", "batch_size": 50},
        {"mode": "online", "batch_size": 50, "update": "textbook", "alpha": 0.3},
        {"mode": "batch", "alpha": "learned", "momentum": 0},
        {"update": "collapsed"},
        {"update": "collapsed", "mode": "online", "batch_size": 50},
    ],
)
def test_every_mode_finds_the_themes_in_any_order(options, shuffled, themed_texts):
    texts = themed_texts()
    order = np.random.default_rng(0).permutation(300) if shuffled else np.arange(300)
    corpus = tt.Corpus.from_texts([texts[i] for i in order])
    model = tt.LDA(k=3, **options).fit(corpus)
    assert themes(model) == ["apple", "boat", "cello"]
    leading = [model.top_words(1)[topic][0][:-1] for topic in model.transform(corpus).argmax(1)]
    assert leading == [("apple", "boat", "cello")[i // 100] for i in order]


@pytest.mark.parametrize(
    ("topics", "documents", "words"), [(5, 3000, 500), (20, 8000, 1000), (50, 16000, 1500)]
)
def test_perplexity_is_lowest_at_the_planted_k(topics, documents, words):
    truth = planted.draw(documents, words, topics, mean_length=100)
    scorer, corpus = Scorer(truth.tokens), truth.tokens.train.corpus()
    sizes = (topics * 4 // 5, topics, topics * 3 // 2)
    fewer, right, more = (scorer.judge(tt.LDA(k=k).fit(corpus).topic_word)["perplexity"] for k in sizes)
    assert right < min(fewer, more, 1.03 * scorer.judge(truth.topic_word)["perplexity"])


@pytest.mark.parametrize(("size", "error"), [((3000, 600, 30), 0.5), ((2000, 2000, 5), 0.2)])
def test_a_learned_alpha_is_near_the_planted_one(size, error):
    model = tt.LDA(k=size[2], alpha="learned").fit(planted.draw(*size, mean_length=150).corpus)
    assert float(model.alpha.median()) == pytest.approx(planted.ALPHA, rel=error)  # from 1 / k


def test_a_learned_alpha_follows_the_sizes_of_pure_themes(themed_texts):
    pure = tt.LDA(k=3, alpha="learned").fit(tt.Corpus.from_texts(themed_texts((20, 200, 80))))
    assert pure.alpha.sum() < 0.5
    assert pure.alpha[0] > 2 * pure.alpha[1] > 4 * pure.alpha[2]


def test_a_slow_parting_of_random_topics_is_not_taken_for_convergence():
    corpus = planted.draw(500, 500, 5, mean_length=40).corpus
    slow, good = (tt.LDA(k=24, alpha=12, start=start).fit(corpus) for start in ("random", "nmf"))
    assert slow.heldout(corpus) == pytest.approx(good.heldout(corpus), rel=0.03)


def test_online_lda_as_published_is_about_as_good_as_scikit_learns():
    tokens = planted.draw(2500, 1500, 10, mean_length=60).tokens
    ours = tt.LDA(k=10, update="textbook", mode="online", start="random", alpha=0.1, eta=0.1)
    oracle = LatentDirichletAllocation(10, learning_method="online", batch_size=256, random_state=0)
    topics = ours.fit(tokens.train.corpus()).topic_word, oracle.fit(tokens.train.counts).components_
    found, expected = (Scorer(tokens).judge(each)["perplexity"] for each in topics)
    assert found < 1.05 * expected


def test_a_fixed_alpha_is_kept(themed_texts):
    assert tt.LDA(k=3, alpha=0.25).fit(tt.Corpus.from_texts(themed_texts())).alpha.tolist() == [0.25] * 3


def test_a_growing_sample_ends_with_every_token_counted(monkeypatch, themed_texts):
    monkeypatch.setattr("topictorch.methods.dirichlet.schedules._FIRST_ENTRIES", 100)
    corpus = tt.Corpus.from_texts(themed_texts((1500, 1500, 1500)))
    for passes in (5, 300):
        with pytest.warns(tt.TopictorchWarning, match="still improving") if passes == 5 else nullcontext():
            model = tt.LDA(k=3, passes=passes).fit(corpus)
        counted = (model.word_topic - model.options.eta).sum(1).cpu()
        np.testing.assert_allclose(counted, np.asarray(corpus.counts.sum(0)).ravel(), rtol=1e-4)


@pytest.mark.parametrize(("k", "update"), [(29, "leave_out"), (30, "collapsed")])
def test_the_update_follows_the_number_of_topics(k, update):
    corpus = planted.draw(300, 300, 10, mean_length=30).corpus
    chosen, named = tt.LDA(k=k).fit(corpus), tt.LDA(k=k, update=update).fit(corpus)
    assert torch.equal(chosen.word_topic, named.word_topic)
    assert ("uses of the word are left out" in chosen.describe()) == (update == "collapsed")
    assert ("heuristic" in chosen.describe()) == (update == "collapsed")
    assert "k-means" not in chosen.describe()
    counted = (chosen.word_topic - chosen.options.eta).sum(1).cpu()
    np.testing.assert_allclose(counted, np.asarray(corpus.counts.sum(0)).ravel(), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("k", "update", "later_k", "kept"),
    [
        (20, "auto", 35, "leave_out"),
        (30, "leave_out", 30, "leave_out"),
        (30, "auto", 35, "collapsed"),
        (20, "collapsed", 25, "collapsed"),
    ],
)
def test_a_fit_goes_on_with_the_earlier_models_update(k, update, later_k, kept, tmp_path):
    corpus = planted.draw(300, 300, 10, mean_length=30).corpus
    earlier = tt.LDA(k=k, update=update).fit(corpus)
    later, named = (tt.LDA(k=later_k, start=earlier, update=each).fit(corpus) for each in ("auto", kept))
    assert torch.equal(later.word_topic, named.word_topic)
    later.save(tmp_path / "later")
    assert tt.load(tmp_path / "later").update_rule == kept
    assert tt.LDA(start=earlier, update="textbook").update_rule == "textbook"


def test_the_collapsed_update_gives_the_demo_more_distinct_topics_that_predict_as_well():
    counts, words = (demo := tt.read()).counts, demo.vocabulary
    fitted, held = (tt.Corpus.from_counts(part, words) for part in (counts[::2], counts[1::2]))
    new, old = (tt.LDA(k=60, update=update).fit(fitted) for update in ("collapsed", "leave_out"))
    assert diversity(new.top_words(10)) > diversity(old.top_words(10)) + 0.05
    assert new.heldout(held) < 1.005 * old.heldout(held)


def test_hundreds_of_planted_topics_are_found(monkeypatch):
    monkeypatch.setattr(planted, "ALPHA", 0.002)
    truth = planted.draw(5000, 600, 280, mean_length=50)
    model = tt.LDA(k=280).fit(truth.corpus)
    assert "k-means" in model.describe()
    likeness = np.sqrt(model.topic_word.cpu().numpy()) @ np.sqrt(truth.topic_word).T
    assert (likeness.max(0) > 0.85).mean() > 0.85


def test_a_thousand_topics():
    corpus = planted.draw(700, 600, 10, mean_length=30).corpus
    model = tt.LDA(k=1000).fit(corpus)
    assert model.transform(corpus).sum(1).cpu() == pytest.approx(np.ones(700), abs=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": "symmetric"}, "auto, learned or a number"),
        ({"eta": 0}, "eta must be"),
        ({"mode": "gibbs"}, "one of growing"),
        ({"passes": "many"}, "passes='many'"),
        ({"kapa": 1}, "Did you mean kappa"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(tt.InputError, match=message):
        tt.LDA(**options)


def test_extrapolation_is_near_the_power_it_stands_for():
    old, new = torch.tensor([1.0, 2.0, 1e-9]), torch.tensor([1.1, 1.8, 5.0])
    ahead = extrapolate(new, old.clone(), 0.8)
    torch.testing.assert_close(ahead[:2], (new * (new / old) ** 0.8)[:2], rtol=1e-3, atol=0)
    assert ahead[2] == pytest.approx(5 * 9)


def test_rows_and_columns_are_taken_as_scipy_takes_them():
    matrix = sp.random(20, 12, 0.2, format="csr", dtype=np.float32, random_state=0)
    sparse, rows, keep = Csr.from_scipy(matrix), torch.tensor([7, 0, 19, 7]), torch.arange(12) % 3 > 0
    for take in (take_rows, _take_by_gathering):
        np.testing.assert_array_equal(take(sparse, rows).to_scipy().toarray(), matrix[rows.numpy()].toarray())
    np.testing.assert_array_equal(
        take_columns(sparse, keep.nonzero()[:, 0]).to_scipy().toarray(), matrix[:, keep.numpy()].toarray()
    )


@pytest.mark.filterwarnings("ignore::topictorch.errors.TopictorchWarning")
@pytest.mark.parametrize("k", [29, 30])
def test_checks_at_other_k_keep_the_models_update(k, monkeypatch):
    counts = planted.draw(300, 300, 10, mean_length=30).corpus.counts
    corpus = tt.Corpus.from_counts(
        counts, [f"w{n}" for n in range(counts.shape[1])], metadata={"x": range(300)}
    )
    model, used, start = tt.LDA(k=k, passes=3).fit(corpus), set(), tt.LDA.start
    monkeypatch.setattr(tt.LDA, "start", lambda m, *more: used.add((m.k, m.update_rule)) or start(m, *more))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)  # which keeps the fits in this process
    for check in (
        lambda: tt.validate(model, corpus, refits=2, progress=False),
        lambda: tt.effects(model, corpus, "x", refits=0, vary=["k"], progress=False),
    ):
        used.clear()
        check()
        assert min(used)[0] < 30 <= max(used)[0]
        assert {update for _, update in used} == {model.update_rule}
