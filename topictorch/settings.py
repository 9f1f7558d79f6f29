"""Defaults stand once, in conf/. Hydra composes those files; Python callers read them here."""

import re
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import fields
from functools import cache, lru_cache
from itertools import product
from pathlib import Path
from types import NoneType
from typing import Any, TypeVar, cast

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from topictorch.errors import InputError

T = TypeVar("T")

_PACKAGE = Path(__file__).parent
# A wheel carries conf/ inside the package; a checkout has it alongside.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf" / "config.yaml").exists() else _PACKAGE.parent / "conf"


@cache
def defaults(name: str) -> Mapping[str, Any]:
    """The values in conf/<name>.yaml, such as "method/lda"."""
    return cast(dict[str, Any], OmegaConf.to_container(OmegaConf.load(CONF / f"{name}.yaml")))


def choices_in(group: str) -> tuple[str, ...]:
    """The files of a folder of conf/, such as "method"."""
    return tuple(sorted(path.stem for path in (CONF / group).glob("*.yaml")))


def resolve(schema: type[T], name: str, overrides: Mapping[str, Any]) -> T:
    """Build the dataclass `schema` from conf/<name>.yaml and `overrides`, checking names and types."""
    is_plain = all(type(value) in (bool, int, float, str, NoneType) for value in overrides.values())
    return schema(**deepcopy((_remembered if is_plain else _checked)(schema, name, **overrides)))


def _checked(schema: Any, name: str, /, **overrides: Any) -> dict[str, Any]:
    known = [field.name for field in fields(schema)]
    for key in overrides:
        if key not in known:
            near = near_spelling(key, known)
            hint = f"Did you mean {near}?" if near else f"The options are {', '.join(known)}."
            raise InputError(f"{schema.__name__} has no option {key}. {hint}")
    values = {key: value for key, value in defaults(name).items() if key in known} | overrides
    checked = cast(DictConfig, OmegaConf.structured(schema))
    OmegaConf.set_readonly(checked, False)
    verbatim: dict[str, Any] = {}
    for key, given in values.items():
        value = given.tolist() if hasattr(given, "tolist") else given  # numpy numbers
        # OmegaConf would read these as its own syntax, so it checks a stand-in.
        if isinstance(value, str | list | tuple) and re.search(r"\$\{|\?\?\?", str(value)):
            verbatim[key], value = (value, "text") if isinstance(value, str) else (list(value), ["text"])
        try:
            checked[key] = value
        except OmegaConfBaseException as error:
            reason = str(error).splitlines()[0]
            raise InputError(f"{key}={given!r} cannot be used: {reason}.") from None
    return cast(dict[str, Any], OmegaConf.to_container(checked)) | verbatim


# OmegaConf takes milliseconds, which is much of loading a model or of a small fit.
_remembered: Callable[..., dict[str, Any]] = lru_cache(typed=True)(_checked)


def near_spelling(word: str, known: Iterable[str]) -> str | None:
    """The name that `word` is a slip for: a letter off, or one in four of a long name. Case is no slip."""
    slips = {name: _slips(word.lower(), name.lower()) for name in known}
    near = [
        name
        for name, count in slips.items()
        if count <= max(len(name) // 4, 1) and count < max(len(word), len(name))
    ]
    return min(near, key=slips.__getitem__, default=None)


def _slips(typed: str, name: str) -> int:
    """The fewest letters to add, drop, change or swap with their neighbour."""
    table = [[max(i, j) for j in range(len(name) + 1)] for i in range(len(typed) + 1)]
    for i, j in product(range(1, len(typed) + 1), range(1, len(name) + 1)):
        ways = [table[i - 1][j] + 1, table[i][j - 1] + 1, table[i - 1][j - 1] + (typed[i - 1] != name[j - 1])]
        if min(i, j) > 1 and typed[i - 2 : i] == name[j - 2 : j][::-1]:
            ways.append(table[i - 2][j - 2] + 1)
        table[i][j] = min(ways)
    return table[-1][-1]


def require(holds: bool, option: str, value: Any, allowed: str) -> None:
    if not holds:
        raise InputError(f"{option} must be {allowed}, not {value!r}.")


def require_choice(option: str, value: Any, choices: tuple[Any, ...]) -> None:
    require(value in choices, option, value, "one of " + ", ".join(map(str, choices)))
