"""Saving a long fit as it goes, and going on from there when the same fit is started again."""

import json
import time
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytorch_lightning import Callback
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from topictorch.errors import warn
from topictorch.methods.core.state import Resumable
from topictorch.methods.core.trainer import corpus_of
from topictorch.settings import require
from topictorch.storage.checksums import digest
from topictorch.storage.files import SCRATCH, atomic, remove_leftovers

if TYPE_CHECKING:
    from topictorch.methods.core.fitting import Fitting


class Checkpoints(Callback):
    """Saves between steps once `minutes` have gone by, so a short fit writes nothing.

    The file's name is a digest of the corpus and the settings, so only that very fit takes it up.
    """

    def __init__(self, folder: str | PathLike[str], minutes: float) -> None:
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
        if file.exists():
            try:
                state = _read(file)
            except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
                self._warn(f"The checkpoint {file} cannot be read ({error}), so the fit starts afresh.")
            else:
                model.resume_from(state)
                self.resumed_at = len(state["history"])
            self.file = file

    def on_train_batch_end(self, trainer: Any, model: Any, *_: Any) -> None:
        self.save_if_due(model)

    def save_if_due(self, model: "Fitting") -> None:
        if time.monotonic() - self._saved_at < self.seconds or not isinstance(model.work, Resumable):
            return
        file = self._path(model)
        try:
            _write(model.fit_state(), file)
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

    def _path(self, model: "Fitting") -> Path:
        return self.folder / f"{model.name}-{model.fit_digest(corpus_of(model.trainer))[:24]}.safetensors"


def checksum_of(state: dict[str, Any]) -> str:
    """Of a `fit_state`, whichever device its tensors are on."""

    def of_tensor(tensor: Tensor) -> str:
        return digest(str(tensor.dtype), tensor.shape, tensor.detach().cpu().numpy().ravel())

    return digest(json.dumps(state, default=of_tensor))


def _write(state: dict[str, Any], file: Path) -> None:
    tensors: dict[str, Tensor] = {}
    storages: set[int] = set()

    def set_aside(tensor: Tensor) -> dict[str, str]:
        name, plain = str(len(tensors)), tensor.cpu().contiguous()
        storage = plain.untyped_storage().data_ptr()
        tensors[name] = plain.clone() if storage in storages else plain  # safetensors refuses shared memory
        storages.add(storage)
        return {"$tensor": name}

    outline = json.dumps(state, default=set_aside)
    with atomic(file) as draft:
        save_file(tensors, draft, {"state": outline, "checksum": checksum_of(state)})


def _read(file: Path) -> dict[str, Any]:
    with safe_open(file, "pt") as stored:
        state = json.loads(
            stored.metadata()["state"],
            object_hook=lambda part: stored.get_tensor(part["$tensor"]) if "$tensor" in part else part,
        )
        if checksum_of(state) != stored.metadata()["checksum"]:
            raise ValueError("it is damaged")
        return state
