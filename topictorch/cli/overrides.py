"""From the words on the command line, through Hydra, to a list of jobs."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from yaml import YAMLError, safe_dump

from topictorch import console
from topictorch.errors import InputError
from topictorch.results import saved_config
from topictorch.settings import CONF, choices_in, defaults, near_spelling
from topictorch.tasks.job import FILE_OPTIONS, Job, groups, literal, method_names, method_of

# Hydra's grammar gives meaning to commas, brackets, "=" and "${", and rejects most of Unicode.
# The values of these options, and of those that name files, are taken as typed.
TEXT_OPTIONS = {"reference_text"} | {
    f"data.{name}" for name in ("text", "id", "date", "group", "cluster", "pool", "sheet")
}

_SINGLE_FILES = {"out", "run", "reference", "checkpoints", "data.path"}  # brackets in these make no list
_FOLDER_FLAGS = {"--config-path", "-cp", "--config-dir", "-cd"}
_NAME_FLAGS = {"--config-name", "-cn"}
_FLAGS_WITH_VALUE = {"--cfg", "-c", "--package", "-p", "--info", "-i"}
_BARE_FLAGS = {"--multirun", "-m", "--run", "-r", "--resolve", "--hydra-help"}


def is_sweep(arguments: list[str]) -> bool:
    return "-m" in arguments or "--multirun" in arguments


def compose(arguments: list[str]) -> list[Job]:
    """The jobs that `arguments` ask for: one, several with -m, or none if Hydra only showed something."""
    flags, overrides, file = _split(arguments)
    stored = saved_config.read(file) if file else {}
    is_only_shown = bool(stored) and bool({"--cfg", "-c"} & set(flags))  # Hydra would show the defaults
    chosen = {override.partition("=")[0] for override in overrides}
    implied = [f"method={method_of(stored['method'])}"] if "method" in set(stored) - chosen else []
    overrides = implied + overrides
    listed: list[tuple[DictConfig, list[str]]] = []

    # Hydra only lists the jobs. They run afterwards, so that a sweep is checked whole and shares its corpus.
    @hydra.main(config_path=str(CONF), config_name="config", version_base="1.3")
    def collect(config: DictConfig) -> None:
        listed.append((config, list(HydraConfig.get().overrides.task)[len(implied) :]))

    with tempfile.TemporaryDirectory() as scratch:
        quiet = ["hydra/job_logging=none", "hydra/hydra_logging=none", "hydra.output_subdir=null"]
        quiet += [f"hydra.{mode}.dir={_quoted(scratch)}" for mode in ("run", "sweep")]
        try:
            with _handed_to_hydra([*overrides, *quiet, *([] if is_only_shown else flags)]):
                collect()
            jobs = [_job(config, typed) for config, typed in listed]
        except InputError:
            raise
        except (HydraException, OmegaConfBaseException, YAMLError, ValueError) as error:
            raise InputError(_explain(error, overrides)) from None
    if file:
        repeats = file.parent if file.name == saved_config.NAME else None
        jobs = [
            Job(saved_config.lay_under(j.config, stored, j.typed), j.typed, repeats=repeats) for j in jobs
        ]
    if is_only_shown:
        console.say(safe_dump(jobs[0].config, sort_keys=False, allow_unicode=True))
    return [] if is_only_shown else jobs


def _split(arguments: list[str]) -> tuple[list[str], list[str], Path | None]:
    """Hydra's flags, the options in its grammar, and the stored configuration if one is named."""
    flags, overrides, folder, name = [], [], None, None
    words = _without_single_quotes(arguments)
    for word in words:
        key, equals, value = word.partition("=")
        if word in _BARE_FLAGS:
            flags.append(word)
        elif key in _FOLDER_FLAGS:
            folder = Path(value if equals else next(words, "")).expanduser()
            if not folder.exists():
                raise InputError(f"{key} takes a run's folder or a YAML file, and {folder} does not exist.")
        elif key in _NAME_FLAGS:
            name = value if equals else next(words, "")
        elif key in _FLAGS_WITH_VALUE:
            value = value if equals else next(words, "")
            flags += [key, value] if value else [key]
        elif key.startswith("-"):
            example = f"{key.lstrip('-')}={value or next(words, 'VALUE')}"
            raise InputError(f"Options take no dashes: write {example}, or see --help.")
        elif not re.fullmatch(r"[+~]*\w[\w./@]*", key) or not (equals or key.startswith("~")):
            raise InputError(
                f"{word} is not of the form name=value. A file is given as data.path=FILE, a task as "
                "task=NAME, and a value with spaces goes in quotes."
            )
        elif key.lstrip("+~").split(".")[0].split("/")[0] == "hydra" and "launcher" in key:
            raise InputError("Hydra's launchers are not used; spread a sweep over GPUs with engine=ray.")
        elif key in groups() and not all(map(_is_a_name, value.split(","))):
            raise InputError(_no_such_choice(key, value))
        else:
            value = _in_grammar(key, value, is_sweep(arguments)) if equals else ""
            # Hydra wants a plus before an option that the defaults lack.
            overrides.append(f"{'++' * key.startswith('study.options.')}{key}{equals}{value}")
    return flags, overrides, _stored_file(folder, name)


def _without_single_quotes(arguments: list[str]) -> Iterator[str]:
    """cmd.exe leaves them on, and splits what is between them at its spaces."""
    words = iter(arguments)
    for word in words:
        if re.match(r"'[+~]*\w[\w.]*=", word):
            while not word.endswith("'") and (more := next(words, None)) is not None:
                word += f" {more}"
            word = word[1:-1] if word.endswith("'") else word
        yield word


def _stored_file(folder: Path | None, name: str | None) -> Path | None:
    if folder is None and name in (None, "config", saved_config.NAME):
        return None  # which are the defaults
    if folder is not None and not folder.is_dir():
        return folder
    name = name or saved_config.NAME
    return (folder or Path()) / (name if name.endswith((".yaml", ".yml")) else f"{name}.yaml")


def _is_a_name(value: str) -> bool:
    return bool(re.fullmatch(r"[^\W\d][\w-]*", value)) and value.lower() not in ("null", "true", "false")


def _in_grammar(key: str, value: str, sweeping: bool) -> str:
    """Write `value` so that Hydra reads what the user meant."""
    as_typed = key in FILE_OPTIONS | TEXT_OPTIONS
    if key in FILE_OPTIONS and value and os.path.lexists(os.path.expanduser(value)):  # noqa: PTH111
        return _quoted(value)
    if as_typed and not value:
        raise InputError(f"{key}= has no value; put it straight after the equals sign.")
    already_quoted = value[:1] in ("'", '"', "") or value[:2] in ("['", '["')
    if value == "null" or ((already_quoted or not as_typed) and _parses(value)):
        return value
    if re.fullmatch(r"\[[^\[\]]*\]", value) and key not in _SINGLE_FILES:
        return "[" + ",".join(_quoted(item.strip()) for item in value[1:-1].split(",") if item) + "]"
    if sweeping and key != "out":
        choices = re.split(r",(?![^\[]*\])", value)  # the commas outside brackets
        if len(choices) > 1:
            return ",".join(_in_grammar(key, choice, False) for choice in choices)
    return _quoted(value)


def _quoted(text: str) -> str:
    return QuotedString(literal(text), Quote.single).with_quotes()


def _parses(value: str) -> bool:
    try:
        OverridesParser.create().parse_overrides([f"key={value}"])
    except HydraException:
        return False
    return True


def _job(composed: DictConfig, overrides: list[str]) -> Job:
    config = cast(dict[str, Any], OmegaConf.to_container(composed, resolve=True, throw_on_missing=True))
    usual = {key: value for key, value in defaults("config").items() if key != "defaults"}
    usual |= {group: dict(defaults(f"{group}/{choice}")) for group, choice in groups().items()}
    for key, value in config.items():
        if key not in usual:
            raise InputError(_unknown_option(key, overrides))
        if key in groups() and not isinstance(value, dict):
            raise InputError(
                f"{key}={value} cannot be used here; set single options, as in {key}.NAME=VALUE."
            )
    config = usual | config
    typed = {}
    for override in overrides:
        key, _, text = override.lstrip("+").partition("=")
        value = OmegaConf.select(composed, key)
        typed[key] = text if isinstance(value, DictConfig) else _plain(value)
    return Job(config, typed)


def _plain(value: Any) -> Any:
    return OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value


@contextmanager
def _handed_to_hydra(arguments: list[str]) -> Iterator[None]:
    """hydra.main reads sys.argv, and prints its errors unless asked to raise them."""
    argv, asked = sys.argv, os.environ.get("HYDRA_FULL_ERROR")
    sys.argv, os.environ["HYDRA_FULL_ERROR"] = [argv[0], *arguments], "1"
    try:
        yield
    finally:
        sys.argv = argv
        os.environ["HYDRA_FULL_ERROR"] = asked or "0"


def _explain(error: Exception, overrides: list[str]) -> str:
    message = str(error)
    if isinstance(error, MissingConfigException) and error.options:
        return _no_such_choice(*str(error.missing_cfg_file).rpartition("/")[::2])
    if isinstance(error, MissingMandatoryValue):
        return f"The configuration has no value for {error.full_key}; add {error.full_key}=VALUE."
    if found := re.match(r"Could not override '([^']+)'", message):
        return _unknown_option(found[1], overrides)
    if found := re.match(r"Ambiguous value for argument '\+*([^=]+)=(.*)'", message):
        key, values = found.groups()
        return f"{key}={values} gives several values; add -m to run each, or write a list as [{values}]."
    return f"The options cannot be used: {' '.join(message.splitlines()[:2]).strip().rstrip('.')}."


def _no_such_choice(group: str, choice: str) -> str:
    if group == "data":
        return f"A file is given as data.path={choice}, not as data={choice}."
    choices = choices_in(group)
    near = near_spelling(choice, choices)
    if choice.startswith("["):
        return f"{group}= takes one name; to run several, write -m {group}={choice.strip('[]')}."
    hint = f"did you mean {near}? The" if near else "the"
    return f"There is no {group} called {choice!r}; {hint} choices are {', '.join(choices)}."


def _unknown_option(key: str, overrides: list[str]) -> str:
    chosen = dict(override.partition("=")[::2] for override in overrides)
    known = [name for name in defaults("config") if name != "defaults"]
    for group, default in groups().items():
        # Every choice of a group has the default's options, except that each method has its own.
        choices = chosen.get(group, default).split(",") + [default] * (group != "method")
        for choice in (choice for choice in choices if choice in choices_in(group)):
            known += [group, *(f"{group}.{name}" for name in defaults(f"{group}/{choice}"))]
    known = [name for name in known if name != key and not name.endswith(("_target_", ".defaults"))]
    leaf = key.rpartition(".")[2].lower()
    # Only last parts are compared, or all of a group's options would seem alike. Its own group's come first.
    known.sort(key=lambda name: name.rpartition(".")[0] != key.rpartition(".")[0])
    alike = near_spelling(leaf, [name.rpartition(".")[2] for name in known])
    near = next((n for n in known if n.rpartition(".")[2] == alike or n.replace(".", "_") == leaf), None)
    owners = [name for name in method_names() if leaf in defaults(f"method/{name}")]
    if key.startswith("method.") and owners:
        return f"{key} is an option of {', '.join(owners)}, but not of every method that you chose."
    hint = f"did you mean {near}?" if near else "--help lists them all."
    return f"There is no option {key}; {hint}"
