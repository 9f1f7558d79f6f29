"""The words of a command, read by Hydra's parser. What its grammar would reject is put in quotes for it."""

import os
import re
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from hydra._internal.utils import get_args_parser
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from topictorch.errors import InputError
from topictorch.results import saved_config, sources
from topictorch.settings import CONF

# Hydra's grammar gives meaning to commas, brackets, "=" and "${", and rejects most of Unicode.
# The values of these options are taken as typed.
_PATHS = sources.INPUTS | {"out", "checkpoints", "validate.answers", "validate.compare"}
_COLUMNS = {"reference_text", "effects.formula", "validate.codes"} | {
    f"data.{name}" for name in ("text", "id", "date", "group", "cluster", "pool", "sheet", "where")
}
_SINGLE_PATHS = {"out", "run", "reference", "checkpoints", "data.path"}  # brackets in these make no list
_ITEM = re.compile(r"""\s*(["'])(.*?)\1\s*(?=,|$)|[^,]+""")  # of a list, in quotes or bare
_CONDITION = re.compile(
    r"""(?:'[^']*'|"[^"]*"|`[^`]*`|[(\[](?:'[^']*'|"[^"]*"|[^])'"])*[])]|[^,])+"""
)  # of a sweep


def parse(arguments: list[str]) -> Namespace:
    """Hydra's flags and `overrides`. `config_dir` is a Path, and `stored` the config.yaml to begin from."""
    parser, words = get_args_parser(), list(_without_single_quotes(arguments))
    parser.error = _refuse  # type: ignore[method-assign]
    for word, following in zip(words, [*words[1:], "VALUE"], strict=False):
        flag, _, value = word.partition("=")
        if flag.startswith("-") and flag not in parser._option_string_actions:
            example = f"{flag.lstrip('-')}={value or following}"
            raise InputError(f"Options take no dashes: write {example}, or see --help.")
    command = parser.parse_intermixed_args(words)
    if command.experimental_rerun:
        raise InputError("--experimental-rerun would load a pickle; repeat a run with --config-path FOLDER.")
    if (command.resolve or command.package) and not command.cfg:
        raise InputError("--resolve and --package go with --cfg job.")
    modes = command.run, command.multirun, command.cfg, command.info, command.shell_completion
    if sum(map(bool, modes)) > 1:
        raise InputError("Give only one of --run, --multirun, --cfg, --info and --shell-completion.")
    command.config_dir = _config_dir(command.config_dir)
    command.stored = _stored_file(command)
    if command.stored or not command.config_name:
        command.config_name = "config"
    return command


def _refuse(message: str) -> NoReturn:
    raise InputError(f"The command cannot be read: {message}; see --help.")


def _without_single_quotes(arguments: list[str]) -> Iterator[str]:
    """cmd.exe leaves them on, and splits what is between them at its spaces."""
    words = iter(arguments)
    for word in words:
        if re.match(r"'[+~]*\w[\w.]*=", word):
            while not word.endswith("'") and (more := next(words, None)) is not None:
                word += f" {more}"
            word = word[1:-1] if word.endswith("'") else word
        yield word


def _config_dir(given: str | None) -> Path | None:
    if given is None:
        return None
    folder = Path(given).expanduser()
    if not folder.is_dir():
        raise InputError(f"--config-dir takes a folder of your own YAML files, and {folder} is no folder.")
    for name in sorted(file.relative_to(CONF) for file in CONF.rglob("*.yaml")):
        # Hydra would pass over it without a word.
        if (folder / name).exists() and not folder.samefile(CONF):
            raise InputError(
                f"{folder / name} has the name of one of topictorch's own files; rename it. To repeat a run, "
                "use --config-path."
            )
    return folder


def _stored_file(command: Namespace) -> Path | None:
    """--config-name alone names one too; with --config-dir it names a file there, for Hydra to compose."""
    name = command.config_name or saved_config.NAME
    name = name if name.endswith((".yaml", ".yml")) else f"{name}.yaml"
    if command.config_path is None:
        return None if command.config_dir or name == saved_config.NAME else Path(name)
    path = Path(command.config_path).expanduser()
    if not path.exists():
        raise InputError(f"--config-path takes a run's folder or a YAML file, and {path} does not exist.")
    return path / name if path.is_dir() else path


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def in_grammar(override: str, is_sweep: bool) -> str:
    """Write name=value so that Hydra reads what the user meant."""
    key, equals, value = override.partition("=")
    if not re.fullmatch(r"[+~]*\w[\w./@]*", key) or not (equals or key.startswith("~")):
        raise InputError(
            f"{override} is not of the form name=value. A file is given as data.path=FILE, a task as "
            "task=NAME, and a value with spaces goes in quotes."
        )
    if "hydra.sweeper.params" in key:  # which Hydra itself cannot override
        raise InputError("hydra.sweeper.params is for a YAML file; here, add -m and write k=10,20.")
    plus = "++" * key.startswith(
        ("study.options.", "effects.reference.")
    )  # Hydra wants it before an option that the defaults lack
    return f"{plus}{key}={_value(key, value, is_sweep)}" if equals else override


def _value(key: str, value: str, is_sweep: bool) -> str:
    as_typed = key in _PATHS | _COLUMNS or key.startswith("effects.reference.")
    if key in _PATHS and value and os.path.lexists(os.path.expanduser(value)):  # noqa: PTH111
        return _quoted(value)
    if as_typed and not value:
        raise InputError(f"{key}= has no value; put it straight after the equals sign.")
    already_quoted = value[:1] in ("'", '"', "") or value[:2] in ("['", '["')
    if value == "null" or ((already_quoted or not as_typed) and _parses(value)):
        return value
    if re.fullmatch(r"\[[^\[\]]*\]", value) and key not in _SINGLE_PATHS:
        items = _ITEM.finditer(value[1:-1])
        return "[" + ",".join(_quoted(item[2] if item[1] else item[0].strip()) for item in items) + "]"
    choices = re.split(r",(?![^\[]*\])", value)  # the commas outside brackets
    choices = _CONDITION.findall(value) if key == "data.where" else choices
    if is_sweep and key not in ("out", "effects.formula") and len(choices) > 1:
        return ",".join(_value(key, choice, False) for choice in choices)
    # As in Hydra, hydra.run.dir can hold ${now:%H-%M} and the like.
    return _quoted(value, escape=not key.startswith("hydra."))


def _quoted(text: str, escape: bool = True) -> str:
    return QuotedString(saved_config.escaped(text) if escape else text, Quote.single).with_quotes()


def _parses(value: str) -> bool:
    try:
        OverridesParser.create().parse_overrides([f"key={value}"])
    except HydraException:
        return False
    return True
