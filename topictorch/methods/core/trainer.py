"""What calls the hooks behind `model.fit`: a plain loop, or a quiet Lightning Trainer."""

import logging
import signal
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pytorch_lightning as pl
import torch
from lightning_fabric.plugins.environments import LightningEnvironment
from pytorch_lightning.callbacks import Checkpoint
from pytorch_lightning.strategies import SingleDeviceStrategy
from pytorch_lightning.utilities.exceptions import SIGTERMException

from topictorch.corpus import Corpus
from topictorch.kernels import waiting
from topictorch.methods.core.data import CorpusDataModule


class StepCounter(torch.optim.Optimizer):
    """The methods update themselves, but Lightning counts only an optimiser's steps."""

    def __init__(self) -> None:
        super().__init__([{"params": []}], {})

    def step(self, closure: Any = None) -> Any:
        return closure() if closure else None


class _StayOnDevice(SingleDeviceStrategy):
    def teardown(self) -> None:
        """Lightning would move the fitted model to the CPU."""


def is_spent(trainer: pl.Trainer) -> bool:
    """Whether it would take no step, having counted those of an earlier fit."""
    limits = (trainer.max_epochs, trainer.current_epoch), (trainer.max_steps, trainer.global_step)
    return any(most is not None and 0 <= most <= taken for most, taken in limits)


def fit(
    model: Any,
    corpus: Corpus,
    device: torch.device,
    options: dict[str, Any],
    callbacks: Sequence[pl.Callback],
) -> None:
    dtype, model.trainer = torch.get_default_dtype(), None
    waiting.adapt(torch.get_num_threads())  # a fit's start runs for a while before its first kernel
    try:
        torch.set_default_dtype(torch.float32)
        if options or callbacks:
            _fit_in_trainer(model, corpus, device, options, callbacks)
        else:  # setting up a Trainer, and its work in each pass, can take longer than a small fit
            model.to(device).on_fit_start(corpus)
            while not model.is_done:
                model.training_step()
            model.on_train_end()
    finally:
        model.drop_work()
        torch.set_default_dtype(dtype)


def _fit_in_trainer(
    model: Any,
    corpus: Corpus,
    device: torch.device,
    options: dict[str, Any],
    callbacks: Sequence[pl.Callback],
) -> None:
    given = options.get("callbacks") or []
    given = [given] if isinstance(given, pl.Callback) else given
    quiet: dict[str, Any] = {
        "accelerator": device.type,
        "devices": 1 if device.index is None else [device.index],
        "strategy": _StayOnDevice(device),
        # Otherwise Lightning takes a Slurm or MPI job around us for its own.
        "plugins": [LightningEnvironment()],
        "max_epochs": -1,
        "limit_val_batches": 0,
        "logger": False,
        "enable_checkpointing": any(isinstance(each, Checkpoint) for each in given),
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
