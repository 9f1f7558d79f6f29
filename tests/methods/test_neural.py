"""What DocNADE and NVDM share."""

import warnings

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_matrix, vstack

import topictorch as tt
from benchmarks.jobs import published
from topictorch import blocks
from topictorch.blocks import row_lengths
from topictorch.kernels import Csr
from topictorch.methods.core.data import Documents
from topictorch.methods.neural import batches
from topictorch.methods.neural.batches import cut_batches, hold_out, slices, weighted_totals
from topictorch.methods.neural.topics import cluster_directions
from topictorch.methods.neural.training import EarlyStopping

pytestmark = pytest.mark.filterwarnings("ignore::topictorch.errors.TopictorchWarning")
both = pytest.mark.parametrize("method", [tt.DocNADE, tt.NVDM])


@pytest.fixture(scope="module")
def corpus(themed_texts):
    return tt.Corpus.from_texts(themed_texts())


def themes_of(model):
    return sorted("".join(sorted({word[0] for word in words})) for words in model.top_words(10))


@both
def test_three_themes_are_separated_and_predicted_without_a_warning(method, corpus, themed_texts):
    with warnings.catch_warnings():
        warnings.simplefilter("error", tt.TopictorchWarning)
        model = method(k=3).fit(corpus)
    new = themed_texts(seed=1)
    assert themes_of(model) == ["a", "b", "c"]
    leading = [words[0][0] for words in model.top_words(1)]
    assert [leading[topic] for topic in model.transform(new).argmax(1)] == [text[0] for text in new]
    assert 9.9 < model.heldout(new) < 11.5  # the truth has 10, and word frequencies 30
    assert 10 < model.perplexity(new, samples=2).per_token < 12.5


@both
def test_too_many_topics_are_reported(method, corpus):
    with pytest.warns(tt.TopictorchWarning, match="dimensions went unused, and topics .* near-identical"):
        model = method(k=12).fit(corpus)
    assert model.summary["unused_dimensions"] >= 8
    twins, top = model.summary["near_identical_topics"], model.top_words(10)
    assert len(twins) == 9 and all(set(top[first]) == set(top[second]) for first, second in twins)


@both
def test_a_corpus_without_themes_is_reported(method):
    words = np.random.default_rng(0).integers(30, size=(300, 40)).astype(str)
    with pytest.warns(tt.TopictorchWarning, match="no better than their overall frequencies"):
        method(k=3).fit(tt.Corpus.from_tokens(words.tolist()))


@both
@pytest.mark.parametrize("options", [{"learning_rate": 1000}, {"learning_rate": 1e30, "passes": 1}])
def test_divergence_is_an_error_and_leaves_no_model(method, options, corpus, tmp_path):
    model = method(k=3, **options)
    with pytest.raises(tt.FitError, match=r"diverged.*smaller method\.learning_rate"):
        model.fit(corpus)
    with pytest.raises(tt.InputError, match="not been fitted"):
        model.save(tmp_path / "model")


@pytest.mark.parametrize("seed", range(3))
def test_a_few_short_texts_that_are_learnt_by_heart_are_not_called_divergence(seed):
    words = np.random.default_rng(seed).integers(20_000, size=(1000, 20)).astype(str)
    with pytest.warns(tt.TopictorchWarning, match="may be too few or too short"):
        model = tt.DocNADE(k=100, seed=seed).fit(tt.Corpus.from_tokens(words.tolist(), min_df=1))
    assert min(each["validation_loss"] for each in model.history) > model.summary["validation_loss"] + 0.1


@both
def test_one_enormous_document_does_not_take_over(method, themed_texts):
    texts = themed_texts()
    texts.append(" ".join(texts[:100] * 25))  # 100,000 tokens
    model = method(k=3).fit(tt.Corpus.from_texts(texts))
    assert model.transform(texts).isfinite().all()
    assert themes_of(model) == ["a", "b", "c"]
    assert model.heldout(themed_texts(seed=1)) < 12


@both
@pytest.mark.parametrize(
    ("texts", "k"),
    [
        (["tax vote tax law", "tax vote", "law farm", "farm rain"], 1),
        (["tax vote tax law", "tax vote", "law farm", "farm rain"], 5),
        (["tax law"] * 9, 2),
        (["tax law"], 1),
    ],
)
def test_tiny_corpora_give_finite_results(method, texts, k):
    model = method(k=k, passes=5).fit(tt.Corpus.from_tokens([text.split() for text in texts]))
    scores = model.transform([text.split() for text in texts])
    assert scores.shape == (len(texts), k) and scores.isfinite().all()


@both
def test_five_hundred_topics(method):
    counts = np.random.default_rng(0).poisson(0.05, (40, 500)) + np.tile(np.eye(40, dtype=int), 13)[:, :500]
    corpus = tt.Corpus.from_counts(csr_matrix(counts), [f"word{n}" for n in range(500)])
    model = method(k=500, passes=2, validation=0).fit(corpus)
    assert model.topic_word.shape == (500, 500) and model.transform(corpus).isfinite().all()


@both
def test_the_other_readings_turn_topics_and_scores_alike(method, corpus):
    frequency = torch.from_numpy(corpus.counts.toarray().sum(0) / corpus.n_tokens).float()
    raw, rotated = (method(k=4, passes=3, topics=t).fit(corpus, "cpu") for t in ("raw", "varimax"))
    assert sorted(raw.topic_word.tolist()) == sorted(raw.word_vectors.T.tolist())
    effects = raw.transform(corpus) @ raw.topic_word
    expected = (effects - (effects @ frequency)[:, None]) * frequency.sqrt()
    torch.testing.assert_close(rotated.transform(corpus) @ rotated.topic_word, expected, atol=1e-4, rtol=1e-4)


@both
def test_a_streamed_corpus_gives_the_same_fit(method, corpus, monkeypatch):
    whole = method(k=3, passes=2).fit(corpus, "cpu")
    monkeypatch.setattr(Documents, "of", lambda corpus, device: Documents(corpus.counts, device, 200))
    streamed = method(k=3, passes=2).fit(corpus, "cpu")
    torch.testing.assert_close(streamed.topic_word, whole.topic_word)


@both
def test_the_description_gives_the_fits_own_settings_after_loading(method, corpus, tmp_path):
    with pytest.raises(tt.InputError, match="not been fitted"):
        method().describe()
    method(k=2, seed=7, passes=2, batch_size=50, learning_rate=0.02).fit(corpus).save(tmp_path / "model")
    text = tt.load(tmp_path / "model").describe()
    for fact in ("rate 0.02", "up to 50 documents", "seed 7", "15 documents set aside", "limit in pass 2"):
        assert fact in text


@both
@pytest.mark.parametrize(
    "option", [{"learning_rate": 0}, {"batch_size": 0}, {"validation": 0.9}, {"topics": "best"}]
)
def test_impossible_options_are_named(method, option):
    with pytest.raises(tt.InputError, match=f"{next(iter(option))} must be"):
        method(**option)


@both
def test_the_published_perplexity_is_reached(method, real_data):
    train, test = (published.read(real_data / "20news_nvdm", part) for part in ("train", "test"))
    found = method(k=50).fit(train).perplexity(test, samples=1)
    assert found.per_document <= published.PUBLISHED[method.name, 50]


@pytest.mark.parametrize("seed", range(4))
def test_every_theme_gets_a_cluster_although_the_farthest_points_are_noise(seed):
    random = np.random.default_rng(seed)
    points = random.dirichlet(np.full(20, 0.1), 2000) - 1 / 20 + random.normal(0, 0.06, (2000, 20))
    directions = cluster_directions(torch.from_numpy(points).float())
    assert sorted(directions.argmax(0).tolist()) == list(range(20))
    assert directions.amax(0).min() > 0.9


def test_validation_documents_are_distinct_from_all_training_ones(corpus):
    counts = vstack([corpus.counts, corpus.counts[:200]]).tocsr()
    training, validation = hold_out(counts, 0.05, seed=0)
    assert sorted([*training, *validation]) == list(range(500))
    assert len(validation) == 25 and all(200 <= row < 300 for row in validation)


@given(st.lists(st.integers(1, 50), min_size=1, max_size=30), st.integers(1, 8), st.integers(1, 100))
def test_batches_cover_the_rows_in_order_within_both_limits(lengths, size, max_tokens):
    cut = cut_batches(np.arange(len(lengths)), np.array(lengths), size, max_tokens)
    batches = [[lengths[row] for row in rows] for rows in cut]
    assert [length for batch in batches for length in batch] == lengths
    assert all(len(batch) == 1 or (len(batch) <= size and sum(batch) <= max_tokens) for batch in batches)


@given(st.lists(st.lists(st.integers(0, 3), min_size=4, max_size=4), min_size=1), st.integers(1, 40))
def test_sums_and_slices_cover_every_row_however_it_is_cut(rows, limit):
    counts, weights = csr_matrix(rows), np.arange(len(rows)) / 4
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks.row_blocks, "__defaults__", (limit, 0))
        patch.setitem(batches._CELLS, "cpu", limit)
        assert row_lengths(counts).tolist() == [sum(row) for row in rows]
        assert weighted_totals(counts, weights).tolist() == (weights @ rows).tolist()
        parts = [
            (span, part.to_scipy().toarray().tolist()) for span, part in slices(Csr.from_scipy(counts), 5)
        ]
    assert [row for _, part in parts for row in part] == rows
    assert all(part == rows[span] and len(part) <= max(1, limit // 5) for span, part in parts)


@both
def test_batches_that_are_made_anew_give_the_same_fit(method, corpus, monkeypatch):
    cached = method(k=3, passes=2).fit(corpus, "cpu")
    monkeypatch.setattr(batches, "CACHED_ENTRIES", corpus.counts.nnz // 3)
    assert torch.equal(method(k=3, passes=2).fit(corpus, "cpu").topic_word, cached.topic_word)


@both
def test_a_fit_that_ends_within_a_pass_says_so_and_makes_no_other_batches(method, corpus, monkeypatch):
    made, make = [], method.batch_maker
    monkeypatch.setattr(
        method, "batch_maker", lambda self: lambda rows: made.append(rows) or make(self)(rows)
    )
    monkeypatch.setattr("topictorch.methods.neural.model._SETTLING_STEPS", 0)
    model = method(k=3, batch_size=1, validation=0, patience=2, tolerance=0.99).fit(corpus)
    assert len(made) == model.summary["steps"] == 120  # two checks, of five in a pass
    assert "stopped early in pass 1, having read about 40% of the training documents." in model.describe()


@pytest.mark.parametrize(("decay", "done", "rate"), [(0.5, True, 0.25), (1, False, 1)])
def test_the_schedule_slows_at_stalls_and_keeps_the_best(decay, done, rate):
    weights = torch.zeros(1)
    schedule = EarlyStopping({"weights": weights}, rate=1, decay=decay, patience=2, tolerance=0.1)
    for loss, excused in ((5, False), (6, True), (4.95, False), (3, False), (4, False)):
        weights.fill_(loss)
        schedule.record(loss, excused)
    assert (schedule.is_done, schedule.rate, schedule.best_weights["weights"].item()) == (done, rate, 3)
