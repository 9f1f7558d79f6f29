"""When a checkpoint is written, taken up and deleted. That resuming is exact is a test of conformance."""

from itertools import pairwise
from unittest import mock

import pytest
import pytorch_lightning as pl
import torch

import topictorch as tt
from topictorch.methods import hdp
from topictorch.methods.core.checkpoints import Checkpoints
from topictorch.methods.dirichlet import schedules

pytestmark = pytest.mark.filterwarnings("ignore:.*still improving")


@pytest.fixture(scope="module")
def texts(themed_texts):
    return [f"{a} {b[:70]}" for a, b in pairwise(themed_texts((40, 60, 50)))]


@pytest.fixture(scope="module")
def corpus(texts):
    return tt.Corpus.from_texts(texts)


class Interrupt(pl.Callback):
    def __init__(self, after):
        self.after = after

    def on_train_batch_start(self, trainer, model, *_):
        if len(model.history) == self.after:
            raise KeyboardInterrupt


def stop(model, corpus, folder, after=3):
    with pytest.raises(KeyboardInterrupt):
        model.fit(corpus, checkpoints=folder, checkpoint_minutes=0, callbacks=[Interrupt(after)])


def passes_taken(model, corpus, folder):
    with mock.patch.object(model, "run_pass", wraps=model.run_pass) as run_pass:
        model.fit(corpus, checkpoints=folder)
    return run_pass.call_count


@pytest.mark.parametrize(
    ("make", "after"),
    [
        (lambda: tt.LDA(k=2, tolerance=0, passes=40), 30),  # in its second sample
        (lambda: tt.LDA(k=3, mode="online", batch_size=50, passes=4), 2),
        (lambda: tt.LDA(k=3, mode="online", batch_size=50, passes=2, tolerance=0), 1),
        (lambda: tt.HDP(sample=100), 22),  # between merges
    ],
)
def test_an_interrupted_fit_goes_on_and_then_leaves_nothing(make, after, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(schedules, "_FIRST_ENTRIES", 100)
    monkeypatch.setattr(schedules, "_FIRST_DOCUMENTS_A_TOPIC", 10)
    monkeypatch.setattr(schedules, "rows_at_a_time", lambda device, width: 400 // width)
    whole, model = make().fit(corpus), make()
    stop(make(), corpus, tmp_path / "saved", after)
    assert passes_taken(model, corpus, tmp_path / "saved") == len(whole.history) - after
    assert torch.equal(model.topic_word, whole.topic_word)
    assert torch.equal(model.alpha, whole.alpha)
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore::topictorch.TopictorchWarning")
@pytest.mark.parametrize(
    "make",
    [
        lambda: tt.LDA(k=3),
        lambda: tt.LDA(k=30),
        lambda: tt.LDA(k=30, mode="online"),
        tt.HDP,
        lambda: tt.DocNADE(k=3, batch_size=5),
    ],
    ids=["lda", "collapsed", "collapsed online", "hdp", "docnade"],
)
def test_a_fit_that_is_stopped_after_every_pass_ends_the_same(make, corpus, monkeypatch):
    # HDP then doubles from one topic to four, finds that worse, and steps back.
    monkeypatch.setattr(hdp, "FIRST_SIZE", 1)
    monkeypatch.setattr(hdp.Search, "_topics", worse_beyond_two(hdp.Search._topics))
    whole, model = make().fit(corpus, "cpu"), make()
    model.on_fit_start(corpus)
    while not model.is_done:
        model.training_step()
        state, model = model.fit_state(), make()
        model.resume_from(state)
        model.on_fit_start(corpus)
    model.on_train_end()
    assert whole.summary["converged"]
    assert whole.summary.get("stepped_back", False) == (whole.name == "hdp")
    assert (model.history, model.describe()) == (whole.history, whole.describe())
    assert torch.equal(model.topic_word, whole.topic_word)


def worse_beyond_two(topics):
    return lambda search: topics(search) | ({"fit": -100.0} if search.size > 2 else {})


@pytest.mark.parametrize("method", [tt.DocNADE, tt.NVDM])
def test_a_network_goes_on_from_within_its_first_pass(method, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr("topictorch.methods.neural.model._CHECK_EVERY", 3)
    whole, stopped, resumed = (method(k=3, batch_size=16, passes=2) for _ in range(3))
    whole.fit(corpus)

    def step_until_the_eighth(batch):
        if stopped.work.steps == 8:
            raise KeyboardInterrupt
        method.step(stopped, batch)

    with mock.patch.object(stopped, "step", step_until_the_eighth), pytest.raises(KeyboardInterrupt):
        stopped.fit(corpus, checkpoints=tmp_path, checkpoint_minutes=0)
    with mock.patch.object(resumed, "step", wraps=resumed.step) as step:
        resumed.fit(corpus, checkpoints=tmp_path)
    assert step.call_count == whole.summary["steps"] - 6
    assert torch.equal(resumed.topic_word, whole.topic_word)


def test_only_the_same_fit_takes_a_checkpoint_up(corpus, texts, tmp_path):
    stop(tt.LDA(k=3), corpus, tmp_path)
    (file,) = tmp_path.iterdir()
    others = [(tt.LDA(k=4), corpus), (tt.LDA(k=3, seed=1), corpus), (tt.LDA(k=3, eta=0.1), corpus)]
    for model, documents in [*others, (tt.LDA(k=3), tt.Corpus.from_texts(texts[::-1]))]:
        assert passes_taken(model, documents, tmp_path) == len(model.history)
    assert list(tmp_path.iterdir()) == [file]


def test_a_short_fit_writes_nothing_and_one_cut_short_keeps_its_checkpoint(corpus, tmp_path):
    tt.LDA(k=3).fit(corpus, callbacks=[Checkpoints(tmp_path / "saved", 5)])
    assert not list(tmp_path.iterdir())
    tt.LDA(k=3).fit(corpus, checkpoints=tmp_path, checkpoint_minutes=0, max_epochs=2)
    model = tt.LDA(k=3)
    assert passes_taken(model, corpus, tmp_path) == len(model.history) - 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: whole[:-100],
        lambda whole: whole[:-300] + bytes(200) + whole[-100:],
        lambda whole: whole.replace(b"perplexity", b"perplexitx", 1),
    ],
)
def test_a_damaged_checkpoint_is_named_and_the_fit_starts_afresh(corpus, tmp_path, damage):
    stop(tt.LDA(k=3), corpus, tmp_path)
    (file,) = tmp_path.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    with pytest.warns(tt.TopictorchWarning, match=f"{file.name} cannot be read"):
        model = tt.LDA(k=3).fit(corpus, checkpoints=tmp_path)
    assert torch.equal(model.topic_word, tt.LDA(k=3).fit(corpus).topic_word)


def test_a_checkpoint_that_a_kill_left_half_written_is_removed(corpus, tmp_path, killed_write):
    stop(tt.LDA(k=3), corpus, tmp_path)
    (file,) = tmp_path.iterdir()
    file.unlink()
    killed_write(file)
    tt.LDA(k=3).fit(corpus, checkpoints=tmp_path)
    assert not list(tmp_path.glob("*"))


def test_a_folder_that_cannot_be_written_does_not_end_the_fit(corpus, tmp_path):
    (tmp_path / "file").touch()
    with pytest.warns(tt.TopictorchWarning, match="without a new checkpoint"):
        model = tt.LDA(k=3).fit(corpus, checkpoints=tmp_path / "file" / "saved", checkpoint_minutes=0)
    assert model.summary["converged"]


def test_lightnings_checkpoint_serves_only_the_fit_that_wrote_it(corpus, tmp_path):
    quiet = {"default_root_dir": tmp_path, "devices": 1, "enable_progress_bar": False, "logger": False}
    pl.Trainer(max_epochs=1, **quiet).fit(tt.LDA(k=3), tt.CorpusDataModule(corpus))
    (file,) = tmp_path.rglob("*.ckpt")
    with pytest.raises(tt.InputError, match="belongs to another"):
        pl.Trainer(max_epochs=2, **quiet).fit(tt.LDA(k=4), tt.CorpusDataModule(corpus), ckpt_path=file)
    with pytest.raises(tt.InputError, match="is of lda, not of hdp"):
        pl.Trainer(max_epochs=2, **quiet).fit(tt.HDP(), tt.CorpusDataModule(corpus), ckpt_path=file)
    stored = torch.load(file, weights_only=True)
    stored["fit"]["work"]["posterior"]["word_topic"][0] = 0
    torch.save(stored, file)
    with pytest.raises(tt.InputError, match="damaged"):
        pl.Trainer(max_epochs=2, **quiet).fit(tt.LDA(k=3), tt.CorpusDataModule(corpus), ckpt_path=file)


def test_bad_settings_are_refused(corpus, tmp_path):
    with pytest.raises(tt.InputError, match="add checkpoints="):
        tt.LDA(k=3).fit(corpus, checkpoint_minutes=1)
    with pytest.raises(tt.InputError, match="checkpoint_minutes must be"):
        tt.LDA(k=3).fit(corpus, checkpoints=tmp_path, checkpoint_minutes=-1)
