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
from topictorch.files import atomic, read_versioned
from topictorch.settings import choices_in, defaults, require_choice

if TYPE_CHECKING:
    from topictorch.methods.base import TopicModel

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
        "topictorch": __version__,
        "method": model.name,
        "k": model.k,
        "seed": model.seed,
        "options": asdict(model.options),
        "summary": model.summary,
        "history": model.history,
        "encoder": model.encoder.to_json(),
    }
    if folder.exists():
        if not folder.is_dir() or {file.name for file in folder.iterdir()} - {_DESCRIPTION, _WEIGHTS}:
            raise InputError(f"{path} holds something other than a model; save to another folder.")
        if any(folder.iterdir()) and not overwrite:
            raise InputError(f"{path} already holds a model; pass overwrite=True to replace it.")
    with atomic(folder) as draft:
        draft.mkdir()
        tensors = {name: getattr(model, name) for name in model.learned}
        save_file({n: t.cpu().contiguous() for n, t in tensors.items() if t is not None}, draft / _WEIGHTS)
        (draft / _DESCRIPTION).write_text(json.dumps(description, ensure_ascii=False), encoding="utf-8")


def load(path: str | PathLike[str], device: str | torch.device = "auto") -> "TopicModel[Any]":
    """Read a saved model, or the model of a run's folder."""
    target = kernels.resolve_device(device)
    folder = Path(path).expanduser()
    if (folder / "model" / _DESCRIPTION).exists():
        folder = folder / "model"
    file = folder / _DESCRIPTION
    if not file.is_file():
        raise InputError(f"{path} is not a saved model: it has no {_DESCRIPTION}.")
    try:
        description = read_versioned(file, FORMAT)
        model = method_named(description["method"])(seed=description["seed"], **description["options"])
        model.k, model.summary, model.history = (description[key] for key in ("k", "summary", "history"))
        model._encoder = Encoder.from_json(description["encoder"])
        file = folder / _WEIGHTS
        for name, tensor in load_file(file).items():
            model.register_buffer(name, tensor.clone())  # a copy, since the file is only mapped
        if model.topic_word.shape != (model.k, len(model.vocabulary)):
            raise ValueError(f"it does not belong with {_DESCRIPTION}")
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError, SafetensorError) as error:
        raise InputError(f"{file} is damaged or cut short ({error}); copy or save it again.") from None
    return model.to(target)
