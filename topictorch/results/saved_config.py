"""A config.yaml as data. It may come from a stranger, so neither Hydra nor OmegaConf ever sees it."""

import re
from collections.abc import Collection, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import yaml

from topictorch.errors import InputError, first_line
from topictorch.settings import choices_in, defaults
from topictorch.storage import drafts
from topictorch.tasks.job import groups, method_of

NAME = "config.yaml"
MISSING = "???"
_ONLY_TYPED = ("overwrite", "engine.address")  # one destroys results, and the other sends the corpus away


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
        if key == "defaults" or key not in {*defaults("config"), *groups()}:
            raise InputError(f"{file} sets {key}, which is no option of topictorch; delete that part of it.")
        if key in groups() and not isinstance(value, dict):
            raise InputError(f"In {file}, {key} must hold single options; or delete it, and type {key}=NAME.")
    if "method" in stored:
        method_of(stored["method"])
    return _plain(stored, file, "")


def lay_under(
    config: Mapping[str, Any], stored: Mapping[str, Any], typed: Mapping[str, Any]
) -> dict[str, Any]:
    """`config` holds the defaults and the options that were typed. What is stored goes between the two."""
    decided = set(typed) - set(groups())
    for group in set(typed) & set(groups()) - {"method"}:
        # report=none says whether to write one, and leaves the run's other report options alone.
        others = [choice for choice in choices_in(group) if choice != groups()[group]]
        for choice in [typed[group]] if typed[group] in others else others:
            decided |= {f"{group}.{key}" for key in defaults(f"{group}/{choice}")}
    if "method" in stored and method_of(stored["method"]) != method_of(config["method"]):
        decided.add("method")
    return _merged(config, stored, decided, "")


def _merged(config: Mapping[str, Any], stored: Mapping[str, Any], decided: Collection[str], at: str) -> Any:
    merged = dict(config)
    for key, value in stored.items():
        if (option := f"{at}{key}") in decided:
            continue
        if value == MISSING:
            raise InputError(f"The configuration has no value for {option}; add {option}=VALUE.")
        if value and option in _ONLY_TYPED:
            raise InputError(
                f"A stored configuration may not set {option}; if you mean it, type {option}=VALUE."
            )
        is_group = isinstance(value, dict) and isinstance(config.get(key), dict)
        merged[key] = _merged(config[key], value, decided, f"{option}.") if is_group else deepcopy(value)
    return merged


def _plain(value: Any, file: Path, option: str) -> Any:
    """Undo the escaping of "${", and refuse whatever would ask Hydra to look something up or to build it."""
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: _plain(item, file, f"{option}.{key}".lstrip(".")) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item, file, option) for item in value]
    is_code = option.endswith("._target_") and option != "method._target_"
    is_look_up = isinstance(value, str) and re.search(r"(?<!\\)(\\\\)*\$\{", value)
    if is_code or is_look_up or not isinstance(value, str | int | float | None):
        raise InputError(f"In {file}, {option} is not a plain value; write the value itself, or delete it.")
    return re.sub(r"(\\*)\1\\\$\{", r"\1${", value) if isinstance(value, str) else value
