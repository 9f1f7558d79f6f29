"""What users of Lightning expect of a module: logging, validation, callbacks, prediction and checkpoints."""

import csv
from itertools import pairwise

import pytest
import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint
from pytorch_lightning.loggers import CSVLogger
from torch.utils.data import DataLoader

import topictorch as tt
from topictorch import metrics
from topictorch.methods.registry import method_named
from topictorch.settings import choices_in

every_method = pytest.mark.parametrize("name", choices_in("method"))
pytestmark = pytest.mark.filterwarnings("ignore::topictorch.TopictorchWarning", "error:You have overridden")


@pytest.fixture(scope="module")
def texts(themed_texts):
    return [f"{a} {b[:70]}" for a, b in pairwise(themed_texts((40, 60, 50)))]


@pytest.fixture(scope="module")
def corpus(texts):
    return tt.Corpus.from_texts(texts)


@pytest.fixture
def trainer(tmp_path):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    usual = {"default_root_dir": tmp_path, "accelerator": "cpu", "max_epochs": -1, **quiet}
    return lambda **options: pl.Trainer(**usual | options)


def make(name, **options):
    return method_named(name).build(3, 1, **options)


@every_method
def test_validating_and_saving_after_every_pass_change_nothing(name, corpus, trainer):
    data, model, saver = tt.CorpusDataModule(corpus, holdout=0.2), make(name), ModelCheckpoint()
    (fitting := trainer(callbacks=[saver])).fit(model, data)
    plain = make(name).fit(data.training, "cpu")
    assert torch.equal(model.topic_word, plain.topic_word)
    assert model.history == plain.history

    logged = {name: float(value) for name, value in fitting.callback_metrics.items()}
    assert logged["val_heldout"] == pytest.approx(plain.heldout(data.test, seed=1))
    assert logged["val_c_npmi"] == pytest.approx(float(tt.coherence(plain.top_words(10), corpus).mean()))
    assert logged["val_diversity"] == pytest.approx(metrics.diversity(plain.top_words(25)))
    assert {name: logged[name] for name in plain.history[-1]} == pytest.approx(plain.history[-1])

    loaded = type(model).load_from_checkpoint(saver.best_model_path)
    assert torch.equal(loaded.transform(corpus), plain.transform(corpus))
    assert (loaded.describe(), loaded.options) == (plain.describe(), plain.options)


def test_the_held_out_documents_are_not_fitted(corpus):
    data = tt.CorpusDataModule(corpus, holdout=0.2)
    assert len(data.training) + len(data.test) == len(corpus)
    assert len(data.test) == pytest.approx(0.2 * len(corpus), abs=1)
    with pytest.raises(tt.InputError, match="holdout must be"):
        tt.CorpusDataModule(corpus, holdout=10)


@every_method
def test_a_fit_that_has_ended_can_be_saved_as_a_checkpoint(name, corpus, trainer, tmp_path):
    model, fitting = make(name, passes=50), trainer(enable_checkpointing=False)
    fitting.fit(model, tt.CorpusDataModule(corpus))
    fitting.save_checkpoint(tmp_path / "final.ckpt")
    loaded = type(model).load_from_checkpoint(tmp_path / "final.ckpt")
    assert (loaded.hparams.seed, loaded.hparams.passes, loaded.k) == (1, 50, model.k)
    assert loaded.top_words() == model.top_words()
    with pytest.raises(tt.InputError, match="load_from_checkpoint"):
        trainer().fit(make(name, passes=50), tt.CorpusDataModule(corpus), ckpt_path=tmp_path / "final.ckpt")


def test_early_stopping_and_the_best_checkpoint_follow_the_logged_values(corpus, trainer, tmp_path):
    best, logger = ModelCheckpoint(monitor="val_heldout"), CSVLogger(tmp_path)
    stopping = EarlyStopping("val_heldout", min_delta=0.05, patience=2)
    data, model = tt.CorpusDataModule(corpus, holdout=0.2), tt.LDA(k=3, start="random", tolerance=0)
    with pytest.warns(tt.TopictorchWarning, match="when it was stopped"):
        trainer(callbacks=[best, stopping], logger=logger).fit(model, data)
    with open(f"{logger.log_dir}/metrics.csv") as file:  # noqa: PTH123
        curve = {
            int(row["step"]): float(row["val_heldout"]) for row in csv.DictReader(file) if row["val_heldout"]
        }
    assert list(curve) == list(range(1, len(model.history) + 1))
    assert len(curve) < 50
    loaded = tt.LDA.load_from_checkpoint(best.best_model_path)
    assert len(loaded.history) == min(curve, key=curve.get)
    assert loaded.heldout(data.test) == pytest.approx(min(curve.values()))


def test_a_fitted_model_is_validated_and_predicts(corpus, texts, trainer):
    data = tt.CorpusDataModule(corpus, holdout=0.2)
    model = tt.LDA(k=3).fit(data.training, "cpu")
    assert trainer().validate(model, data, verbose=False)[0]["val_heldout"] == pytest.approx(
        model.heldout(data.test)
    )
    for documents in (data, DataLoader(texts, batch_size=40)):
        assert torch.equal(torch.cat(trainer().predict(model, documents)), model.transform(corpus))


def test_texts_are_fitted_as_their_corpus_is(corpus, texts):
    import pandas as pd

    expected = tt.LDA(k=3).fit(corpus).top_words()
    assert tt.LDA(k=3).fit(texts).top_words() == tt.LDA(k=3).fit(pd.Series(texts)).top_words() == expected


@pytest.mark.parametrize("wrong", ["articles.csv", torch.ones(3, 3), None])
def test_what_is_neither_a_corpus_nor_texts_is_refused(wrong):
    with pytest.raises(tt.InputError):
        tt.LDA(k=3).fit(wrong)


@pytest.mark.parametrize("limit", ["max_epochs", "max_steps"])
def test_a_trainer_at_its_limit_does_not_erase_a_fitted_model(corpus, trainer, limit):
    data, model, fitting = tt.CorpusDataModule(corpus), tt.LDA(k=3), trainer(**{limit: 2})
    fitting.fit(model, data)
    topics = model.topic_word
    with pytest.raises(tt.InputError, match="make a new one"):
        fitting.fit(model, data)
    assert model.top_words()
    assert torch.equal(model.topic_word, topics)


def test_a_fit_resumed_at_the_trainers_limit_gives_its_model(corpus, trainer):
    data, first, second, saver = tt.CorpusDataModule(corpus), tt.LDA(k=3), tt.LDA(k=3), ModelCheckpoint()
    trainer(max_epochs=2, callbacks=[saver]).fit(first, data)
    trainer(max_epochs=2).fit(second, data, ckpt_path=saver.best_model_path)
    assert torch.equal(second.transform(corpus), first.transform(corpus))


def test_a_checkpoint_is_not_scored_or_described_by_other_options(corpus, trainer, tmp_path):
    fitted = tt.LDA(k=3, seed=4).fit(corpus, "cpu", callbacks=[saver := ModelCheckpoint(tmp_path)])
    data, path = tt.CorpusDataModule(corpus), saver.best_model_path
    trainer().predict(model := tt.LDA(), data, ckpt_path=path)
    assert model.describe() == fitted.describe()
    with pytest.raises(tt.InputError, match="update=auto"):
        trainer().predict(tt.LDA(update="textbook"), data, ckpt_path=path)
    with pytest.raises(tt.InputError, match="fitted with eta="):
        tt.LDA.load_from_checkpoint(path, eta=0.9)
