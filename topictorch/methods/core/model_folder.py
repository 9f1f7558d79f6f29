"""A saved model: a folder with model.json and weights.safetensors, and no pickle."""

import json
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from topictorch.errors import InputError
from topictorch.storage import drafts
from topictorch.storage.checksums import checksum, digest, read_manifest, verify
from topictorch.storage.files import read_versioned, write_text, writing

Model = TypeVar("Model")

FORMAT = 1
_DESCRIPTION, _WEIGHTS = "model.json", "weights.safetensors"


def write(
    path: str | PathLike[str], values: Mapping[str, Any], tensors: Mapping[str, Tensor], overwrite: bool
) -> None:
    folder, description = Path(path).expanduser().resolve(), {"format": FORMAT, **values}
    _require_free(path, folder, overwrite)
    with drafts.drafting(folder) as draft:
        _require_free(path, folder, overwrite)  # another may have saved just before the lock was taken
        with writing(weights := draft.path / _WEIGHTS):
            save_file({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, weights)
        description["checksums"] = {_DESCRIPTION: digest(description), _WEIGHTS: checksum(weights)}
        write_text(draft.path / _DESCRIPTION, json.dumps(description, ensure_ascii=False))
        draft.commit()


def _require_free(path: str | PathLike[str], folder: Path, overwrite: bool) -> None:
    names = {file.name for file in folder.iterdir()} - {drafts.SCRATCH} if folder.is_dir() else set()
    if folder.is_file() or names - {_DESCRIPTION, _WEIGHTS}:
        raise InputError(f"{path} holds something other than a model; save to another folder.")
    if names and not overwrite:
        raise InputError(f"{path} already holds a model; pass overwrite=True to replace it.")


def read(path: str | PathLike[str], build: Callable[[dict[str, Any], dict[str, Tensor]], Model]) -> Model:
    """Give `build` the values and tensors of a saved model, or of the model in a run's folder."""
    folder = Path(path).expanduser()
    drafts.recover(folder)
    if (folder / "model" / _DESCRIPTION).exists():
        drafts.recover(folder := folder / "model")
    file = folder / _DESCRIPTION
    if not file.is_file():
        raise InputError(f"{path} is not a saved model: it has no {_DESCRIPTION}.")
    try:
        description = read_versioned(file, FORMAT)
        written = description.pop("checksums", None)
        if written is None:  # the first release's models have none of their own, but their run's folder has
            listed, name = read_manifest(folder.resolve().parent), folder.resolve().name
            verify(file, listed.get(f"{name}/{_DESCRIPTION}"))
            written = {_WEIGHTS: listed.get(f"{name}/{_WEIGHTS}")}
        elif written[_DESCRIPTION] != digest(description):
            raise ValueError("it is not as it was written")
        tensors = load_file(verify(file := folder / _WEIGHTS, written[_WEIGHTS]))
        file = folder
        return build(description, tensors)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError, SafetensorError) as error:
        raise InputError(f"{file} is damaged or cut short ({error}); copy or save it again.") from None
