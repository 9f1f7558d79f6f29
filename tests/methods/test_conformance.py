"""What every method must do, on three planted themes of ten words that share none."""

import json
from copy import deepcopy
from functools import cache
from itertools import pairwise
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import pytorch_lightning as pl
import scipy.sparse as sp
import torch

import topictorch as tt
from topictorch import kernels
from topictorch.methods.core.checkpoints import Checkpoints
from topictorch.methods.core.data import Documents
from topictorch.methods.registry import method_named
from topictorch.settings import CONF

METHODS = sorted(path.stem for path in (CONF / "method").glob("*.yaml"))
THEMES = ("apple", "boat", "cello")
pytestmark = [
    pytest.mark.parametrize("name", METHODS),
    pytest.mark.filterwarnings("ignore::topictorch.errors.TopictorchWarning"),
]


def make(name, k=3, **options):
    return method_named(name)(**({} if name == "hdp" else {"k": k}), **options)


@pytest.fixture(scope="module")
def texts(themed_texts):
    return themed_texts((60, 160, 80))  # sorted by theme, and of unequal sizes


@pytest.fixture(scope="module")
def corpus(texts):
    return tt.Corpus.from_texts(texts)


@pytest.fixture(scope="module")
def fitted(corpus):
    return cache(lambda name: make(name).fit(corpus))


def same(a, b, tolerance):
    torch.testing.assert_close(a.cpu(), b.cpu(), rtol=tolerance, atol=tolerance, equal_nan=True)


def test_scores_separate_the_themes(name, fitted, themed_texts):
    scores = fitted(name).transform(themed_texts((10, 10, 10), seed=1)).cpu()
    nearest_centre = torch.cdist(scores, scores.view(3, 10, -1).mean(1)).argmin(1)
    assert nearest_centre.tolist() == [0] * 10 + [1] * 10 + [2] * 10


def test_top_words_are_the_themes(name, fitted):
    model = fitted(name)
    poles = ("positive", "negative") if model.scores == "signed" else ("positive",)
    lists = [{word[:-1] for word in words} for pole in poles for words in model.top_words(5, pole)]
    assert all({theme} in lists for theme in THEMES)
    assert model.topic_word.shape == (3, 30)
    assert [len(words) for words in model.top_words(99)] == [30] * 3


def test_scores_are_of_the_stated_kind_and_the_largest_topic_is_first(name, fitted, corpus):
    model = fitted(name)
    scores = model.transform(corpus)
    assert (scores.min() < 0) == (model.scores == "signed")
    if model.scores == "shares":
        same(scores.sum(1), torch.ones(300), 1e-5)
        assert [words[0][:-1] for words in model.top_words(1)] == ["boat", "cello", "apple"]


def test_a_seed_repeats_and_a_refit_starts_afresh(name, fitted, texts):
    state = torch.get_rng_state()
    again = make(name).fit(tt.Corpus.from_texts(texts[:100])).fit(tt.Corpus.from_texts(texts))
    assert torch.equal(again.topic_word, fitted(name).topic_word)
    assert torch.equal(again.transform(texts), fitted(name).transform(texts))
    assert torch.equal(torch.get_rng_state(), state)


def test_a_row_scores_the_same_in_any_company(name, fitted, texts):
    model = fitted(name)
    before = model.topic_word.clone()
    mixed = [f"{a[:60]} {b[:90]}" for a, b in zip(texts[:100], texts[200:], strict=True)]
    together = model.transform(mixed)
    same(model.transform(mixed[7:8]), together[7:8], 1e-5)
    same(model.transform(mixed[::-1]).flip(0), together, 1e-5)
    assert torch.equal(model.topic_word, before)


def test_unknown_words_are_ignored_and_empty_rows_have_no_scores(name, fitted):
    scores = fitted(name).transform(["applea zebra", "applea", "zebra", "", None])
    same(scores[0], scores[1], 1e-6)
    assert scores.isnan().all(1).tolist() == [False, False, True, True, True]
    assert fitted(name).transform([]).shape == (0, 3)


def test_a_saved_model_is_the_same_model(name, fitted, texts, tmp_path):
    model = fitted(name)
    model.save(tmp_path / "model")
    loaded = tt.load(tmp_path / "model")
    assert (type(loaded), loaded.options, loaded.describe()) == (type(model), model.options, model.describe())
    assert torch.equal(loaded.topic_word, model.topic_word)
    assert torch.equal(loaded.transform(texts), model.transform(texts))
    same(tt.load(tmp_path / "model", "cpu").transform(texts), model.transform(texts), 1e-3)


def test_a_model_saved_in_format_1_still_opens(name):
    folder = Path(__file__).parent / "format_1"
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    model = tt.load(folder / name)
    assert model.top_words(3) == expected[name]["top_words"]
    same(model.transform(expected["texts"]), torch.tensor(expected[name]["scores"]), 2e-3)


def test_the_forms_of_the_kernels_agree(name, fitted, corpus, texts):
    pytest.importorskip("triton")
    model = fitted(name)
    rows = [f"{texts[0][:50]} {texts[-1][:90]}", texts[100]]
    for form in ("torch", "triton"):
        with kernels.use(form):
            scores = model.transform(rows)
        same(scores, model.transform(rows), 2e-3)
    with kernels.use("torch"):
        plain = make(name).fit(corpus)
    assert plain.heldout(corpus) == pytest.approx(model.heldout(corpus), rel=0.02)


def test_a_corpus_streamed_in_blocks_gives_the_same_fit(name, fitted, texts):
    corpus, model = tt.Corpus.from_texts(texts), fitted(name)
    Documents.of(corpus, model.device).block_entries = 700
    streamed = make(name).fit(corpus)
    assert len(list(Documents.of(corpus, model.device).counts.blocks())) > 3
    same(streamed.topic_word, model.topic_word, 1e-3)


def test_a_plain_trainer_gives_the_same_fit(name, fitted, corpus, tmp_path):
    model = make(name)
    trainer = pl.Trainer(default_root_dir=tmp_path, devices=1, enable_progress_bar=False, logger=False)
    trainer.fit(model, tt.CorpusDataModule(corpus))
    assert trainer.global_step == len(model.history) > 0
    same(model.topic_word, fitted(name).topic_word, 1e-6)


def test_a_fit_resumed_after_any_pass_gives_the_same_bytes(name, themed_texts, tmp_path):
    corpus = tt.Corpus.from_texts([f"{a} {b[:70]}" for a, b in pairwise(themed_texts((20, 40, 30)))])
    options = {"tolerance": 1e-6, "passes": 40 if name in ("lda", "hdp") else 4}
    whole = make(name, 4, **options).fit(corpus)
    passes = len(whole.history)
    for stop in sorted({1, max(passes // 2, 1), passes}):
        make(name, 4, **options).fit(
            corpus, max_epochs=stop, callbacks=[Checkpoints(tmp_path / str(stop), 0)]
        )
        resumed, saver = make(name, 4, **options), Checkpoints(tmp_path / str(stop), 60)
        with mock.patch.object(resumed, "run_pass", wraps=resumed.run_pass) as run_pass:
            resumed.fit(corpus, callbacks=[saver])
        assert (saver.resumed_at, run_pass.call_count) == (stop, passes - stop)
        assert (resumed.history, resumed.describe()) == (whole.history, whole.describe())
        assert all(torch.equal(a, b) for a, b in zip(resumed.buffers(), whole.buffers(), strict=True))


def test_lightning_resumes_from_its_own_checkpoint(name, fitted, corpus, tmp_path):
    quiet = {"default_root_dir": tmp_path, "devices": 1, "enable_progress_bar": False, "logger": False}
    pl.Trainer(max_epochs=1, **quiet).fit(make(name), tt.CorpusDataModule(corpus))
    model, (file,) = make(name), tmp_path.rglob("*.ckpt")
    with mock.patch.object(model, "run_pass", wraps=model.run_pass) as run_pass:
        pl.Trainer(max_epochs=-1, **quiet).fit(model, tt.CorpusDataModule(corpus), ckpt_path=file)
    assert run_pass.call_count == len(fitted(name).history) - 1
    same(model.topic_word, fitted(name).topic_word, 0)


def test_a_fit_without_room_is_refused_before_it_starts(name, corpus, monkeypatch):
    monkeypatch.setenv("TOPICTORCH_MEMORY_GB", "0.00001")
    model = make(name)
    monkeypatch.setattr(model, "start", None)
    with pytest.raises(tt.InputError, match=r"needs about .* MB of .*memory.*data\.max_words"):
        model.fit(corpus)


def test_scoring_in_parts_changes_nothing(name, fitted, texts, monkeypatch):
    rows = ["", *texts[::7], "", ""]
    whole = fitted(name).transform(rows)
    monkeypatch.setattr("topictorch.methods.core.model._SCORED_AT_A_TIME", 100)
    same(fitted(name).transform(rows), whole, 1e-5)


def test_editing_the_topics_that_a_model_gave_leaves_it_as_it_was(name, fitted, texts):
    model = deepcopy(fitted(name))
    words, scores = model.top_words(), model.transform(texts[:5])
    model.topic_word.cpu().numpy()[:, ::2] *= 3
    assert model.top_words() == words
    same(model.transform(texts[:5]), scores, 0)


def test_a_fit_cut_short_is_still_a_model(name, corpus):
    assert make(name).fit(corpus, max_epochs=1).transform(corpus).isfinite().all()


@pytest.mark.parametrize("k", [1, 2])
def test_a_tiny_corpus_fits(name, k):
    corpus = tt.Corpus.from_texts(["tax vote tax law", "tax vote", "", "law farm", "farm rain"])
    model = make(name, k).fit(corpus)
    assert model.topic_word.isfinite().all()
    assert model.transform(corpus).isfinite().all(1).tolist() == [True, True, False, True, True]


def test_impossible_sizes_are_refused(name, corpus):
    with pytest.raises(tt.InputError, match=r"at least 1|truncation"):
        method_named(name)(k=0)
    with pytest.raises(tt.InputError, match=r"from 1 to \d+|truncation"):
        method_named(name)(k=5000).fit(corpus)


def test_an_unfitted_model_says_so(name):
    model = make(name)
    for use in (model.top_words, model.describe, lambda: model.topic_word, lambda: model.heldout(["tax"])):
        with pytest.raises(tt.InputError, match="not been fitted"):
            use()


def test_numpy_seeds_are_seeds(name, fitted, texts):
    for measure in ("heldout", "heldout_entries", "perplexity"):
        if score := getattr(fitted(name), measure, None):
            assert score(texts[:5], np.int64(3)) == score(texts[:5], 3)


def test_a_very_long_document_gives_finite_results(name, texts):
    corpus = tt.Corpus.from_texts([*texts, " ".join(texts[:50] * 50)])
    model = make(name).fit(corpus)
    assert model.transform(corpus).isfinite().all()


def test_huge_counts_fit_or_are_refused_at_the_start(name):
    counts = sp.csr_matrix(
        [[1_500_000_000, 1, 0, 2], [0, 3, 1_500_000_000, 1], [1, 16_777_217, 2, 0], [1, 0, 0, 5]]
    )
    corpus, model = tt.Corpus.from_counts(counts, list("abcd")), make(name, 2)
    try:
        model.fit(corpus)
    except tt.InputError:
        assert not model.history
    else:
        assert model.transform(corpus).isfinite().all()
