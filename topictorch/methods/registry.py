"""Finding a method by its name, and loading a saved model."""

import sys
from collections.abc import Iterator
from importlib import import_module
from inspect import isabstract
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from topictorch import kernels
from topictorch.errors import InputError, first_line
from topictorch.methods.core import model_folder
from topictorch.methods.core.model import TopicModel
from topictorch.settings import choices_in, defaults, require_choice

Method = type[TopicModel[Any]]


def method_named(choice: str) -> Method:
    """The class that method/<choice>.yaml names as its `_target_`."""
    require_choice("method", choice, choices_in("method"))
    return method_at(str(defaults(f"method/{choice}").get("_target_")))


def method_at(target: str) -> Method:
    module, _, name = target.rpartition(".")
    try:
        method = getattr(import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"The method's _target_, {target}, cannot be imported: {first_line(error)}."
        ) from None
    if not is_method(method):
        raise InputError(f"{target} must be a subclass of tt.TopicModel with run_pass, infer and topic_word.")
    return method


def is_method(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, TopicModel) and not isabstract(value)


def load(path: str | PathLike[str], device: str | torch.device = "auto") -> TopicModel[Any]:
    """Read a saved model, or the model of a run's folder. A class of your own must have been imported."""
    target = kernels.resolve_device(device)
    model = model_folder.read(path, _restored).to(target)
    model.loaded_from = Path(path).expanduser().absolute()
    return model


def _restored(saved: dict[str, Any], tensors: dict[str, Tensor]) -> TopicModel[Any]:
    model = _saved_method(saved["method"]).build(saved["k"], saved["seed"], **saved["options"])
    if model.restore(saved, tensors).topic_word.shape != (model.k, len(model.vocabulary)):
        raise ValueError("its two files do not belong together")
    return model


def _saved_method(name: str) -> Method:
    """A saved file never names code to import: its method is one of the choices, or is defined already."""
    choices = sorted(choices_in("method"), key=lambda choice: choice != name)
    found = next((method for method in map(method_named, choices) if method.name == name), None)
    # A notebook can define a class again, and unpickling can leave a copy. The current one comes last.
    found = found or {each.name: each for each in sorted(_subclasses(TopicModel), key=_is_current)}.get(name)
    if found is None:
        raise InputError(
            f"This model's method, {name!r}, is not one of topictorch's; import its class first, or on the "
            "command line add its --config-dir."
        )
    return found


def _is_current(method: Method) -> bool:
    return getattr(sys.modules.get(method.__module__), method.__name__, None) is method


def _subclasses(base: Any) -> Iterator[Method]:
    for method in base.__subclasses__():
        yield from [method] * (not isabstract(method))
        yield from _subclasses(method)
