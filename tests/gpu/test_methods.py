"""Every method on a card: a real one, or the stand-in, on which a host/device mix-up raises too."""

from dataclasses import astuple, is_dataclass
from itertools import pairwise

import pytest
import pytorch_lightning as pl
import torch

import topictorch as tt
from topictorch import kernels
from topictorch.methods.core.checkpoints import Checkpoints
from topictorch.methods.core.data import Documents
from topictorch.methods.registry import method_named
from topictorch.settings import choices_in, defaults

pytestmark = [pytest.mark.cuda, pytest.mark.filterwarnings("ignore::topictorch.errors.TopictorchWarning")]
every_method = pytest.mark.parametrize("name", choices_in("method"))

OPTIONS = [
    ("lda", {"mode": "online", "batch_size": 40}),
    ("lda", {"mode": "batch", "update": "textbook", "start": "random", "alpha": 0.1}),
    ("lda", {"mode": "online", "update": "textbook", "alpha": "learned"}),
    ("hdp", {"sample": 80}),
    ("lsa", {"weighting": "count"}),
    ("pca", {"norm": "none"}),
    ("fa", {"weighting": "count"}),
    ("nmf", {"loss": "kl"}),
    ("nmf", {"loss": "kl", "accelerate": False}),
    ("nmf", {"accelerate": False}),
    ("plsa", {"accelerate": False}),
    ("docnade", {"topics": "varimax", "longest": None}),
    ("docnade", defaults("study/default")["published"]["docnade"]),
    ("nvdm", {"topics": "varimax", "mixed_precision": False, "kl_warmup": 1.0}),
    ("nvdm", {"alternate": 1, "softmax_sample": 4}),
    ("nvdm", {"start": "random", "topics": "raw", "inputs": "counts", "softmax_sample": None}),
]


def make(name, **options):
    method = method_named(name)
    size = {"k": 3} if not method.finds_own_k else {"truncation": 8}
    brief = {"passes": 6} if "learning_rate" in defaults(f"method/{name}") else {}
    return method(**size | brief | options)


def numbers(score):
    return astuple(score) if is_dataclass(score) else score


def same(a, b, tolerance):
    torch.testing.assert_close(a.cpu(), b.cpu(), rtol=tolerance, atol=tolerance, equal_nan=True)


@pytest.fixture(scope="module")
def texts(themed_texts):
    return [f"{a} {b[:70]}" for a, b in pairwise(themed_texts((30, 70, 50)))]


@pytest.fixture
def corpus(texts):
    """A new one for each card, since a corpus keeps its uploads."""
    return tt.Corpus.from_texts(texts, stem=False, min_df=5)  # the words are made up, and some are cut short


@every_method
def test_a_model_works_on_the_card_and_moves_to_the_cpu(name, gpu, corpus, texts, tmp_path):
    model, rows = make(name).fit(corpus), ["", *texts[::9]]
    scores = model.transform(rows)
    assert (model.summary["kernels"], scores.is_cuda, model.topic_word.is_cuda) == ("triton", True, True)
    assert model.heldout(corpus) == pytest.approx(make(name).fit(corpus, "cpu").heldout(corpus), rel=0.05)

    model.save(tmp_path / "model")
    on_cpu = tt.load(tmp_path / "model", "cpu")
    assert (on_cpu.top_words(), on_cpu.describe()) == (model.top_words(), model.describe())
    same(on_cpu.transform(rows), scores, 1e-3)
    same(tt.load(tmp_path / "model", "cuda").transform(rows), scores, 0)
    for measure in ("heldout", "heldout_entries", "perplexity"):
        if hasattr(model, measure):
            ours, theirs = (numbers(getattr(each, measure)(texts)) for each in (model, on_cpu))
            assert ours == pytest.approx(theirs, rel=1e-2)
    same(model.to("cpu").transform(rows), scores, 1e-3)


@pytest.mark.parametrize(("name", "options"), OPTIONS, ids=lambda value: str(value).replace(" ", ""))
def test_other_options_fit_as_on_the_cpu(name, options, gpu, corpus):
    on_card, on_cpu = (make(name, **options).fit(corpus, device) for device in ("cuda", "cpu"))
    assert on_card.transform(corpus).isfinite().all()
    assert on_card.heldout(corpus) == pytest.approx(on_cpu.heldout(corpus), rel=0.05)


@every_method
def test_the_plain_torch_kernels_run_on_the_card(name, kernels_run, corpus):
    with kernels.use("torch"):
        model, again = (make(name).fit(corpus) for _ in range(2))
        score = model.heldout(corpus)
    assert torch.equal(model.topic_word, again.topic_word)
    assert {form for _, form in kernels_run} == {"torch"}
    assert score == pytest.approx(make(name).fit(corpus, "cpu").heldout(corpus), rel=0.05)


@every_method
def test_a_corpus_too_large_for_the_card_is_streamed(name, gpu, themed_texts, monkeypatch):
    corpus = tt.Corpus.from_texts([" ".join(texts) for texts in pairwise(themed_texts((300, 900, 600)))])
    options = {"passes": 2} if "learning_rate" in defaults(f"method/{name}") else {}
    size = torch.cuda.get_device_properties(gpu).total_memory
    monkeypatch.setattr("topictorch.kernels.devices._BYTES_AN_ENTRY", size // 16_000)
    model = make(name, **options).fit(corpus)
    counts = Documents.of(corpus, model.device).counts
    assert counts.values.is_cpu
    assert len(list(counts.blocks())) > 3
    assert model.heldout(corpus) == pytest.approx(
        make(name, **options).fit(corpus, "cpu").heldout(corpus), rel=0.05
    )


@every_method
def test_a_fit_resumes_from_a_checkpoint_to_the_same_bytes(name, gpu, corpus, tmp_path):
    whole = make(name).fit(corpus)
    stop = max(1, len(whole.history) // 2)
    make(name).fit(corpus, max_epochs=stop, callbacks=[Checkpoints(tmp_path, 0)])
    saver = Checkpoints(tmp_path, 60)
    resumed = make(name).fit(corpus, callbacks=[saver])
    assert (saver.resumed_at, resumed.history) == (stop, whole.history)
    assert all(
        a.is_cuda and torch.equal(a, b) for a, b in zip(resumed.buffers(), whole.buffers(), strict=True)
    )


@every_method
@pytest.mark.filterwarnings("ignore:::pytorch_lightning")
def test_your_own_trainer_resumes_on_the_card(name, gpu, corpus, tmp_path):
    options = {"default_root_dir": tmp_path, "accelerator": "cuda", "devices": 1, "logger": False}
    options |= {"enable_progress_bar": False, "enable_model_summary": False}
    pl.Trainer(max_epochs=1, **options).fit(make(name), tt.CorpusDataModule(corpus))
    model, (file,) = make(name), tmp_path.rglob("*.ckpt")
    pl.Trainer(max_epochs=-1, **options).fit(model, tt.CorpusDataModule(corpus), ckpt_path=file)
    assert model.summary["device"] == "cuda"
    same(model.topic_word, make(name).fit(corpus).topic_word, 1e-5)
