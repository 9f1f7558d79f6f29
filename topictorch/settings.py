"""Defaults stand once, in conf/. Hydra composes those files; Python callers read them here."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import fields
from difflib import SequenceMatcher, get_close_matches
from functools import cache, lru_cache
from pathlib import Path
from types import NoneType
from typing import Any, TypeVar, cast

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from topictorch.errors import InputError, first_line

T = TypeVar("T")

_PACKAGE = Path(__file__).parent
# A wheel carries conf/ inside the package; a checkout has it alongside.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf" / "config.yaml").exists() else _PACKAGE.parent / "conf"
_search_path = [CONF]  # and then the --config-dir of the command that is running


@contextmanager
def config_dir(folder: Path | None) -> Iterator[None]:
    """Also read a user's own files in `folder`, and find their modules in it, beside it or here."""
    if folder is None:
        yield
        return
    folder = folder.resolve()
    modules = [str(each) for each in (Path.cwd(), folder, folder.parent)]
    path, inherited = sys.path.copy(), os.environ.get("PYTHONPATH")
    _search_path.append(folder)
    sys.path += modules
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [inherited, *modules]))  # for local Ray workers
    try:
        yield
    finally:
        _search_path.pop()
        sys.path[:] = path
        del os.environ["PYTHONPATH"]
        os.environ.update({"PYTHONPATH": inherited} if inherited else {})
        defaults.cache_clear()
        _validate_cached.cache_clear()


def choices_in(group: str) -> tuple[str, ...]:
    """The files of a group such as "method": those of conf/, and then the user's."""
    files = (file for folder in _search_path for file in sorted((folder / group).glob("*.yaml")))
    return tuple(dict.fromkeys(file.stem for file in files))


def config_file(name: str) -> Path:
    files = [folder / f"{name}.yaml" for folder in _search_path]
    return next(filter(Path.is_file, files), files[-1])


@cache
def defaults(name: str) -> Mapping[str, Any]:
    """The values in <name>.yaml, such as "method/lda", over those of the files that it extends.

    A group's default.yaml lies under every choice of that group, and is not repeated here.
    """
    file, group = config_file(name), name.rpartition("/")[0]
    try:
        values = dict(cast(dict[str, Any], OmegaConf.to_container(OmegaConf.load(file))))
    except (YAMLError, OmegaConfBaseException, ValueError, TypeError) as error:
        raise InputError(f"{file} is not a YAML file of options ({first_line(error)}).") from None
    extended: dict[str, Any] = {}
    for entry in values.pop("defaults", []) if group else []:
        base = str(entry).removeprefix(f"/{group}/")
        if base in choices_in(group) and base not in ("default", file.stem):
            extended |= defaults(f"{group}/{base}")
    return extended | values


def default_choices() -> dict[str, str]:
    """The groups of conf/, such as method, each with its default choice."""
    entries = [entry for entry in defaults("config")["defaults"] if isinstance(entry, dict)]
    return {group: choice for entry in entries for group, choice in entry.items()}


def top_level_defaults() -> dict[str, Any]:
    return {key: value for key, value in defaults("config").items() if key != "defaults"}


def method_of(options: Mapping[str, Any]) -> str:
    """The file in method/ that has this `_target_`. Only those files may name code to import."""
    target = options.get("_target_")
    for name in choices_in("method"):
        if target and defaults(f"method/{name}").get("_target_") == target:
            return name
    raise InputError(
        f"The configuration's method, {target}, is none of {', '.join(choices_in('method'))}; if it is your "
        "own, add --config-dir DIR, where a file in DIR/method names it as its _target_."
    )


def resolve(schema: type[T], name: str | None, overrides: Mapping[str, Any]) -> T:
    """Build the dataclass `schema` from any conf/<name>.yaml and `overrides`, checking names and types."""
    is_plain = all(type(value) in (bool, int, float, str, NoneType) for value in overrides.values())
    validate: Callable[..., dict[str, Any]] = _validate_cached if is_plain else _validate
    return schema(**deepcopy(validate(schema, name, **overrides)))


def _validate(schema: Any, name: str | None, /, **overrides: Any) -> dict[str, Any]:
    known = [field.name for field in fields(schema)]
    for key in overrides:
        if key not in known:
            near = near_spelling(key, known)
            hint = f"Did you mean {near}?" if near else f"The options are {', '.join(known)}."
            raise InputError(f"{schema.__name__} has no option {key}. {hint}")
    values = {
        key: value for key, value in (defaults(name) if name else {}).items() if key in known
    } | overrides
    checked = cast(DictConfig, OmegaConf.structured(schema))
    OmegaConf.set_readonly(checked, False)
    verbatim: dict[str, Any] = {}
    for key, given in values.items():
        value = given.tolist() if hasattr(given, "tolist") else given  # numpy numbers
        # OmegaConf would read these as its own syntax, so it checks a stand-in.
        if isinstance(value, str | list | tuple | dict) and re.search(r"\$\{|\?\?\?", str(value)):
            verbatim[key] = list(value) if isinstance(value, tuple) else value
            value = "text" if isinstance(value, str) else {} if isinstance(value, dict) else ["text"]
        try:
            checked[key] = value
        except OmegaConfBaseException as error:
            reason = str(error).splitlines()[0]
            if kind := re.search(r"could not be converted to (Integer|Float)$", reason):
                reason = (
                    "it must be a whole number, in digits" if kind[1] == "Integer" else "it must be a number"
                )
            raise InputError(f"{key}={given!r} cannot be used: {reason}.") from None
    if missing := OmegaConf.missing_keys(checked):
        raise InputError(f"{schema.__name__} needs a value for {', '.join(sorted(missing))}.")
    return cast(dict[str, Any], OmegaConf.to_container(checked)) | verbatim


# OmegaConf takes milliseconds, which is much of loading a model or of a small fit.
_validate_cached = lru_cache(typed=True)(_validate)


def names_run(start: Any) -> bool:
    """Whether a method's `start` is the folder of an earlier fit, and not a word such as random."""
    if not isinstance(start, str) or start in ("nmf", "svd", "random"):
        return False
    return not start.isidentifier() or Path(start).is_dir()


def near_spelling(word: str, known: Iterable[str]) -> str | None:
    """The name that `word` is probably a slip for, whatever its case."""
    word, names = word.lower(), {name.lower(): name for name in known}
    # Of those that are close, the one with most of the same letters, so that lad is lda and not lsa.
    close = get_close_matches(word, names, cutoff=0.65)
    return (
        names[max(close, key=lambda name: SequenceMatcher(a=word, b=name).quick_ratio())] if close else None
    )


def require(holds: bool, option: str, value: Any, allowed: str) -> None:
    if not holds:
        raise InputError(f"{option} must be {allowed}, not {value!r}.")


def require_choice(option: str, value: Any, choices: tuple[Any, ...]) -> None:
    require(value in choices, option, value, "one of " + ", ".join(map(str, choices)))
