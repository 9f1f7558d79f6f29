"""Following a fit: a progress bar, and a log for TensorBoard."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback
from pytorch_lightning.loggers import TensorBoardLogger
from rich.progress import Progress

from topictorch import console
from topictorch.methods.core.checkpoints import Checkpoints
from topictorch.storage.files import writing


class _ProgressBar(Callback):
    def __init__(self, bar: Progress, name: str, checkpoints: Checkpoints | None) -> None:
        self.bar, self.task = bar, bar.add_task(f"Fitting {name}", total=None, detail="starting")
        self.name, self.checkpoints = name, checkpoints

    def on_train_start(self, *_: Any) -> None:
        say_if_resumed(self.name, self.checkpoints.resumed_at if self.checkpoints else None)

    def on_train_batch_end(self, trainer: Any, model: Any, *_: Any) -> None:
        done, values = len(model.history), list(model.history[-1].items())
        detail = f"pass {done} of at most {model.options.passes}"
        detail += "".join(f", {name} {value:.5g}" for name, value in values[:1])
        self.bar.update(self.task, completed=done, total=model.options.passes, detail=detail)


@contextmanager
def fit_callbacks(name: str, checkpoints: Checkpoints | None) -> Iterator[list[Callback]]:
    """The callbacks of the fit of a run such as lda-k20."""
    with console.progress() as bar:
        yield [*([checkpoints] if checkpoints else []), _ProgressBar(bar, name, checkpoints)]


def say_if_resumed(name: str, passes: int | None) -> None:
    if passes is not None:
        when = f"after pass {passes:,}" if passes else "in its first pass"
        console.say(f"{name} resumed from its checkpoint, {when}.")


@contextmanager
def tensorboard_logger(folder: Path) -> Iterator[TensorBoardLogger]:
    """Logs to <folder>/tensorboard."""
    usual = threading.excepthook
    # TensorBoard writes in a thread, which prints its failure as well as handing it to ours.
    threading.excepthook = lambda died: None if isinstance(died.exc_value, OSError) else usual(died)
    try:
        with writing(folder / "tensorboard"):
            # An absolute path, since Lightning reads anything like "name:" in a relative one as a protocol.
            yield TensorBoardLogger(folder.resolve(), name="", version="tensorboard", default_hp_metric=False)
    finally:
        threading.excepthook = usual
