"""Saving a long fit as it goes, and going on from there when the same fit is started again."""

import json
import time
from contextlib import suppress
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from lightning_utilities import apply_to_collection
from pytorch_lightning import Callback
from torch import Tensor

from topictorch.errors import InputError, warn
from topictorch.methods.core.data import corpus_of
from topictorch.settings import defaults, require
from topictorch.storage.arrays import read_arrays, write_arrays
from topictorch.storage.checksums import digest
from topictorch.storage.files import SCRATCH, remove_leftovers


class Resumable:
    """`state_names` are the attributes that passes change; `start` makes the rest again from the seed.

    They may be tensors, numbers, text, None, generators, other Resumables, and lists or dicts of those.
    Loading assigns new tensors, so one that is shared with another object needs an override that copies.
    """

    state_names: ClassVar[tuple[str, ...]]

    def state_dict(self) -> dict[str, Any]:
        """It shares the tensors, so write it before the next pass."""
        return {name: _state_of(getattr(self, name)) for name in self.state_names}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in self.state_names:
            setattr(self, name, _restored(getattr(self, name, None), state[name]))


def _state_of(value: Any) -> Any:
    if isinstance(value, Resumable):
        return value.state_dict()
    if isinstance(value, torch.Generator):
        return value.get_state()
    if isinstance(value, dict):
        return {key: _state_of(part) for key, part in value.items()}
    return [_state_of(part) for part in value] if isinstance(value, list | tuple) else value


def _restored(present: Any, state: Any) -> Any:
    if isinstance(present, Resumable):
        present.load_state_dict(state)
        return present
    if isinstance(present, torch.Generator):
        return present.set_state(state.cpu())
    if isinstance(present, dict):
        return {key: _restored(present.get(key), part) for key, part in state.items()}
    if isinstance(present, list) and len(present) == len(state):
        return list(map(_restored, present, state))
    return state.to(present.device) if isinstance(present, Tensor) and isinstance(state, Tensor) else state


def copied_to(state: Any, device: torch.device) -> Any:
    """With tensors of its own on `device`, aligned as new ones are, since BLAS rounds by alignment."""
    return apply_to_collection(state, Tensor, lambda tensor: tensor.to(device, copy=True))


def checksum_of(checkpoint: dict[str, Any]) -> str:
    """Of our parts of one of Lightning's checkpoints, whichever device its tensors are on."""

    def of_tensor(tensor: Tensor) -> str:
        return digest(str(tensor.dtype), tensor.shape, tensor.detach().cpu().numpy().ravel())

    return digest(
        json.dumps([checkpoint.get(part) for part in ("model", "state_dict", "fit")], default=of_tensor)
    )


def add_to_checkpoint(method: Any, checkpoint: dict[str, Any]) -> None:
    """Lightning's file gets the model so far, for `load_from_checkpoint`, and an unfinished fit's state."""
    model = method.snapshot()
    checkpoint["state_dict"], checkpoint["model"] = model.state_dict(), model.to_json()
    checkpoint["fit"] = method.fit_state() if isinstance(method.work, Resumable) else None
    checkpoint["checksum"] = checksum_of(checkpoint)


def take_from_checkpoint(method: Any, checkpoint: dict[str, Any]) -> None:
    if checkpoint.get("checksum") != checksum_of(checkpoint):
        raise InputError("This checkpoint is damaged, or from another version; fit without it.")
    if checkpoint["model"]["method"] != method.name:
        raise InputError(f"This checkpoint is of {checkpoint['model']['method']}, not of {method.name}.")
    if method._trainer is None or method.trainer.state.fn != "fit":
        saved = checkpoint["model"]["options"]
        if other := [name for name, value in asdict(method.options).items() if value != saved.get(name)]:
            raise InputError(
                f"This checkpoint was fitted with {other[0]}={saved[other[0]]}; open it with "
                "load_from_checkpoint, and give no options."
            )
        method.seed = checkpoint["model"]["seed"]
        method.restore(checkpoint["model"], checkpoint["state_dict"])
    elif checkpoint["fit"] is None:
        raise InputError("This checkpoint's fit cannot go on; open it with load_from_checkpoint.")
    else:
        method.resume_from(checkpoint["fit"])
        checkpoint["state_dict"] = method.state_dict()  # the buffers come back with the work


class Checkpoints(Callback):
    """Saves between steps once `minutes` have gone by, so a short fit writes nothing.

    The file's name is a digest of the corpus and the settings, so only that very fit takes it up.
    """

    def __init__(self, folder: str | PathLike[str], minutes: float | None = None) -> None:
        minutes = defaults("config")["checkpoint_minutes"] if minutes is None else minutes
        is_number = isinstance(minutes, int | float) and not isinstance(minutes, bool)
        require(is_number and minutes >= 0, "checkpoint_minutes", minutes, "a number of at least 0")
        self.folder, self.seconds = Path(folder).expanduser(), 60 * minutes
        self.file: Path | None = None  # once there is one
        self.resumed_at: int | None = None  # the passes that had been taken
        self.troubles: list[str] = []  # the warnings that were about its files
        self._saved_at = time.monotonic()

    def on_fit_start(self, trainer: Any, model: Any) -> None:
        self.file, self.resumed_at, self._saved_at = None, None, time.monotonic()
        model.checkpointer = self
        # The digest reads the whole corpus, so it waits until there is a file that could match.
        if not any(any(self.folder.glob(f"{start}*")) for start in (f"{model.name}-", SCRATCH)):
            return
        remove_leftovers(file := self._path(model))
        if not file.exists():
            return
        self.file = file
        if (state := read_arrays(file)) is None:
            self._warn(f"The checkpoint {file} cannot be read, so the fit starts afresh.")
        else:
            model.resume_from(apply_to_collection(state, np.ndarray, torch.from_numpy))
            self.resumed_at = len(state["history"])

    def on_train_batch_end(self, trainer: Any, model: Any, *_: Any) -> None:
        self.save_if_due(model)

    def save_if_due(self, model: Any) -> None:
        """A long pass may call this too, wherever `model.work` holds all that is needed to finish it."""
        if time.monotonic() - self._saved_at < self.seconds or not isinstance(model.work, Resumable):
            return
        file = self._path(model)
        try:
            write_arrays(file, apply_to_collection(model.fit_state(), Tensor, _as_array))
            self.file = file
        except OSError as error:  # a full disk is no reason to lose the fit as well
            self._warn(
                f"The fit goes on without a new checkpoint, since {self.folder} cannot be used: "
                f"{error.strerror or error}."
            )
        self._saved_at = time.monotonic()

    def discard(self) -> None:
        """Delete the checkpoint, once the fit's results are safe."""
        if self.file is not None:
            with suppress(OSError):
                self.file.unlink(missing_ok=True)
                self.folder.rmdir()  # if it is empty
            self.file = None

    def _warn(self, trouble: str) -> None:
        self.troubles.append(trouble)
        warn(trouble)

    def _path(self, model: Any) -> Path:
        return self.folder / f"{model.name}-{model.fit_digest(corpus_of(model.trainer))[:24]}.npz"


def _as_array(tensor: Tensor) -> np.ndarray:
    return tensor.cpu().contiguous().numpy()
