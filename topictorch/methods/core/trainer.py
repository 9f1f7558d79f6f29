"""What runs the passes behind `model.fit`: a plain loop, or a quiet Lightning trainer."""

import logging
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pytorch_lightning as pl
import torch
from lightning_fabric.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import SingleDeviceStrategy
from pytorch_lightning.utilities.exceptions import SIGTERMException

from topictorch.corpus import Corpus
from topictorch.errors import InputError, explaining_memory
from topictorch.methods.core.data import CorpusDataModule

if TYPE_CHECKING:
    from topictorch.methods.core.fitting import Fitting


class StepCounter(torch.optim.Optimizer):
    """The methods update themselves, but Lightning counts only an optimiser's steps."""

    def __init__(self) -> None:
        super().__init__([{"params": []}], {})

    def step(self, closure: Any = None) -> Any:
        return closure() if closure else None


class _StayOnDevice(SingleDeviceStrategy):
    def teardown(self) -> None:
        """Lightning would move the fitted model to the CPU."""


def corpus_of(trainer: Any) -> Corpus:
    if not isinstance(trainer.datamodule, CorpusDataModule):
        raise InputError("Pass the corpus as trainer.fit(model, tt.CorpusDataModule(corpus)).")
    if trainer.world_size > 1:
        raise InputError("One fit runs on one device; pass devices=1 to the Trainer.")
    if trainer.precision != "32-true":
        raise InputError("The methods choose their own precision; leave precision out of the Trainer.")
    return trainer.datamodule.corpus


def fit(
    model: "Fitting",
    corpus: Corpus,
    device: torch.device,
    options: dict[str, Any],
    *callbacks: pl.Callback,
) -> None:
    dtype = torch.get_default_dtype()
    try:
        torch.set_default_dtype(torch.float32)
        with explaining_memory(f"Lower {model.size_option} or data.max_words, or fit fewer documents"):
            if options or callbacks:
                _fit_in_trainer(model, corpus, device, options, callbacks)
            else:
                # Setting up a Trainer, and its hooks in each pass, can take longer than a small fit.
                model.to(device).begin(corpus)
                while not model.is_done:
                    model.advance()
                model.conclude()
    finally:
        model.drop_work()
        torch.set_default_dtype(dtype)


def _fit_in_trainer(
    model: "Fitting",
    corpus: Corpus,
    device: torch.device,
    options: dict[str, Any],
    callbacks: tuple[pl.Callback, ...],
) -> None:
    quiet: dict[str, Any] = {
        "accelerator": device.type,
        "devices": 1 if device.index is None else [device.index],
        "strategy": _StayOnDevice(device),
        # Otherwise Lightning takes a Slurm or MPI job around us for its own.
        "plugins": [LightningEnvironment()],
        "max_epochs": -1,
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        with _silenced():
            trainer: Any = pl.Trainer(**quiet | options)
            trainer.callbacks += callbacks
            trainer.fit(model, CorpusDataModule(corpus))
    except SIGTERMException:
        raise SystemExit(128 + signal.SIGTERM) from None  # Lightning's status is 0, as if all went well
    except SystemExit as stop:
        # Lightning answers Ctrl-C with exit(1), which would end a notebook or hide the cause.
        if isinstance(stop.__context__, KeyboardInterrupt):
            raise stop.__context__ from None
        raise
    finally:
        model.trainer = None  # the trainer holds the corpus
        # After a Ctrl-C before the first pass, Lightning leaves the process deaf to the next one.
        if on_interrupt not in (None, signal.SIG_IGN) and signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
            signal.signal(signal.SIGINT, on_interrupt)


@contextmanager
def _silenced() -> Iterator[None]:
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
