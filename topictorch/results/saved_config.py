"""A run's config.yaml. One may come from a stranger, so it is read as data, and Hydra never sees it."""

import os
import re
from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml
from omegaconf import OmegaConf

from topictorch.errors import InputError, first_line
from topictorch.results import sources
from topictorch.results.options import ReportOptions
from topictorch.settings import default_choices, top_level_defaults
from topictorch.storage import drafts
from topictorch.storage.checksums import is_untouched
from topictorch.storage.files import write_text

if TYPE_CHECKING:
    from topictorch.corpus import Corpus
    from topictorch.methods.core.model import TopicModel
    from topictorch.results.output_dir import OutputDir

NAME = "config.yaml"
MISSING = "???"
_ONLY_TYPED = ("overwrite", "engine.address")  # one destroys results, and the other sends the corpus away


def config_of(
    model: "TopicModel[Any]", corpus: "Corpus", report: ReportOptions, settings: Mapping[str, Any]
) -> dict[str, Any]:
    """The options that were really used. They work from any folder, and write to a fresh one."""
    from topictorch.corpus import DEMO
    from topictorch.methods.steering.model import earlier_folder

    config = {key: settings.get(key, usual) for key, usual in top_level_defaults().items()}
    config |= {"k": model.k, "seed": model.seed, "out": None, "overwrite": False}
    # A user's file may name their class by a shorter path than its module's, and a repeat must match that.
    chosen = settings.get("method", {}).get("_target_", "")
    target = chosen if chosen.endswith(f".{type(model).__name__}") else model.target()
    config["method"] = {"_target_": target, **asdict(model.options)}
    if "earlier_topics" in model.summary and config["task"] == "fit":
        start = settings.get("method", {}).get("start") or earlier_folder(model)
        config["method"]["start"] = os.path.abspath(os.path.expanduser(start)) if start else MISSING  # noqa: PTH100, PTH111
    config["data"], config["report"] = asdict(corpus.options), asdict(report)
    path = with_absolute_paths(config)["data"]["path"]
    # Documents that came from Python have no file, and must not be mistaken for the demo corpus.
    config["data"]["path"] = MISSING if path is None else None if Path(path) == DEMO else path
    return config


def with_absolute_paths(config: dict[str, Any]) -> dict[str, Any]:
    """`config` itself, changed."""
    for option, absolute in sources.input_paths(config).items():
        group, _, key = option.rpartition(".")
        (config[group] if group else config)[key] = absolute
    return config


def write_config(config: Mapping[str, Any], folder: Path) -> None:
    write_text(folder / NAME, OmegaConf.to_yaml(escaped(dict(config))))


def make_config_private(output: "OutputDir") -> None:
    """Draft the folder's config.yaml with report.excerpts=false, so that a repeat quotes nothing either."""
    file = output.folder / NAME
    if not file.exists():
        return
    config = read(file)
    if (report := config.get("report", {})).get("excerpts") is not False:
        write_config(config | {"report": report | {"excerpts": False}}, output.draft)
        if not is_untouched(file):
            output.user_files.add(file.name)


def read(file: Path) -> dict[str, Any]:
    drafts.recover(file.parent)
    try:
        text = file.read_text(encoding="utf-8-sig")
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text, yaml.SafeLoader)):
            raise ValueError("it has an alias")  # a few of which can stand for billions of values
        stored = yaml.safe_load(text)
        if not isinstance(stored, dict):
            raise ValueError("it holds no options")
    except FileNotFoundError:
        raise InputError(f"{file} does not exist; name the folder of a run or a study.") from None
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise InputError(
            f"{file} is damaged or not plain YAML ({first_line(error)}); copy it again."
        ) from None
    if (file.parent / "run.json").exists() and file.name == NAME and "report" not in stored:  # its last part
        raise InputError(f"{file} is damaged or cut short; copy it again.")
    for key, value in stored.items():
        if key not in top_level_defaults() | default_choices():
            raise InputError(f"{file} sets {key}, which is no option of topictorch; delete that part of it.")
        if key in default_choices() and not isinstance(value, dict):
            raise InputError(f"In {file}, {key} must hold single options; or delete it, and type {key}=NAME.")
    return _unescaped(stored, file, "")


def merge(config: Mapping[str, Any], stored: Mapping[str, Any], fixed: Collection[str], at: str = "") -> Any:
    """Lay `stored` over `config`, except for the `fixed` options and groups, which the user has chosen."""
    merged = dict(config)
    for key, value in stored.items():
        if (option := f"{at}{key}") in fixed:
            continue
        if value == MISSING:
            raise InputError(f"The configuration has no value for {option}; add {option}=VALUE.")
        if value and option in _ONLY_TYPED:
            raise InputError(
                f"A stored configuration may not set {option}; if you mean it, type {option}=VALUE."
            )
        is_group = isinstance(value, dict) and isinstance(config.get(key), dict)
        merged[key] = merge(config[key], value, fixed, f"{option}.") if is_group else deepcopy(value)
    return merged


def escaped(value: Any) -> Any:
    """With its text written so that OmegaConf reads it back as it is, "${...}" included."""
    if isinstance(value, dict):
        return {key: escaped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [escaped(item) for item in value]
    is_text = isinstance(value, str | os.PathLike)
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", os.fspath(value)) if is_text else value


def _unescaped(value: Any, file: Path, option: str) -> Any:
    """Undo `escaped`, and refuse whatever would ask Hydra to look something up or to build it."""
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: _unescaped(item, file, f"{option}.{key}".lstrip(".")) for key, item in value.items()}
    if isinstance(value, list):
        return [_unescaped(item, file, option) for item in value]
    is_code = option.endswith("._target_") and option != "method._target_"
    is_look_up = isinstance(value, str) and re.search(r"(?<!\\)(\\\\)*\$\{", value)
    if is_code or is_look_up or not isinstance(value, str | int | float | None):
        raise InputError(f"In {file}, {option} is not a plain value; write the value itself, or delete it.")
    return re.sub(r"(\\*)\1\\\$\{", r"\1${", value) if isinstance(value, str) else value
