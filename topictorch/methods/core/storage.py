"""A saved model: a folder with model.json and weights.safetensors, and no pickle."""

import json
from dataclasses import asdict
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from topictorch import __version__, kernels
from topictorch.corpus import Encoder
from topictorch.errors import InputError
from topictorch.settings import choices_in, defaults, require_choice
from topictorch.storage import drafts
from topictorch.storage.checksums import checksum, digest, read_manifest, verify
from topictorch.storage.files import read_versioned, write_text, writing

if TYPE_CHECKING:
    from topictorch.methods.core.model import TopicModel

FORMAT = 1
_DESCRIPTION, _WEIGHTS = "model.json", "weights.safetensors"


def method_named(name: str) -> type["TopicModel[Any]"]:
    """The class that conf/method/<name>.yaml points to. A saved file never names code itself."""
    require_choice("method", name, choices_in("method"))
    module, _, class_name = defaults(f"method/{name}")["_target_"].rpartition(".")
    return getattr(import_module(module), class_name)


def save(model: "TopicModel[Any]", path: str | PathLike[str], overwrite: bool) -> None:
    folder = Path(path).expanduser().resolve()
    description = {
        "format": FORMAT,
        "topictorch": model.summary.get("topictorch", __version__),
        "method": model.name,
        "k": model.k,
        "seed": model.seed,
        "options": asdict(model.options),
        "summary": model.summary,
        "history": model.history,
        "encoder": model.encoder.to_json(),
    }
    _check(path, folder, overwrite)
    with drafts.drafting(folder) as draft:
        _check(path, folder, overwrite)  # another may have saved just before the lock was taken
        tensors = {name: getattr(model, name) for name in model.learned}
        with writing(weights := draft.path / _WEIGHTS):
            save_file({name: t.cpu().contiguous() for name, t in tensors.items() if t is not None}, weights)
        description["checksums"] = {_DESCRIPTION: digest(description), _WEIGHTS: checksum(weights)}
        write_text(draft.path / _DESCRIPTION, json.dumps(description, ensure_ascii=False))
        draft.commit()


def _check(path: str | PathLike[str], folder: Path, overwrite: bool) -> None:
    names = {file.name for file in folder.iterdir()} - {drafts.SCRATCH} if folder.is_dir() else set()
    if folder.is_file() or names - {_DESCRIPTION, _WEIGHTS}:
        raise InputError(f"{path} holds something other than a model; save to another folder.")
    if names and not overwrite:
        raise InputError(f"{path} already holds a model; pass overwrite=True to replace it.")


def load(path: str | PathLike[str], device: str | torch.device = "auto") -> "TopicModel[Any]":
    """Read a saved model, or the model of a run's folder."""
    target = kernels.resolve_device(device)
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
        found = digest(description)
        model = method_named(description["method"])(seed=description["seed"], **description["options"])
        model.k, model.summary, model.history = (description[key] for key in ("k", "summary", "history"))
        model._encoder = Encoder.from_json(description["encoder"])
        if written is None:
            # The first release's models have none of their own, but their run's folder has.
            listed = read_manifest(folder.resolve().parent)
            written = {
                name: listed.get(f"{folder.resolve().name}/{name}") for name in (_DESCRIPTION, _WEIGHTS)
            }
            verify(file, written[_DESCRIPTION])
        elif written[_DESCRIPTION] != found:
            raise ValueError("it is not as it was written")
        if description["topictorch"] != __version__:  # a paper must name the release that made the fit
            model.summary["topictorch"] = description["topictorch"]
        for name, tensor in load_file(verify(file := folder / _WEIGHTS, written[_WEIGHTS])).items():
            model.register_buffer(name, tensor.clone())  # a copy, since the file is only mapped
        if model.topic_word.shape != (model.k, len(model.vocabulary)):
            raise ValueError(f"it does not belong with {_DESCRIPTION}")
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError, SafetensorError) as error:
        raise InputError(f"{file} is damaged or cut short ({error}); copy or save it again.") from None
    return model.to(target)
