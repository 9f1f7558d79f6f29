"""From a command, through Hydra, to a list of jobs.

Hydra composes the jobs and topictorch runs them, so that a sweep is checked whole and shares its corpus.
Hydra's settings for composing therefore work, and those for running a job are refused.
"""

from argparse import Namespace
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from hydra import version
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path, get_args_parser
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from topictorch import console
from topictorch.cli import messages
from topictorch.cli.arguments import in_grammar, key_of
from topictorch.errors import InputError
from topictorch.results import saved_config, sources
from topictorch.settings import (
    CONF,
    choices_in,
    config_file,
    default_choices,
    defaults,
    method_of,
    top_level_defaults,
)
from topictorch.tasks.job import Job

# The beginnings of the settings that work, and of those that Hydra fills in itself.
_SUPPORTED = ("mode", "run.dir", "sweep.dir", "sweeper.params", "job.name", "job.config")
_FILLED_IN = ("job.override_dirname", "overrides", "runtime")
_ALREADY_SO = (("job.chdir", False), ("output_subdir", None))


def compose(command: Namespace) -> tuple[list[Job], bool]:
    """The jobs that `command` asks for, and whether they are a sweep. --cfg and its like give none."""
    search_path = create_config_search_path(str(CONF))
    if command.config_dir:
        search_path.prepend(
            "command-line", f"file://{command.config_dir.resolve()}", SearchPathQuery("schema")
        )
    version.setbase("1.3")
    try:
        hydra = Hydra.create_main_hydra2("topictorch", search_path)
        if command.cfg or command.info or command.shell_completion or command.hydra_help:
            _show(hydra, command)
            return [], False
        return _jobs(hydra, command)
    except InputError:
        raise
    except (HydraException, OmegaConfBaseException, YAMLError, ValueError) as error:
        raise InputError(messages.explain(error, command.overrides)) from None
    finally:
        GlobalHydra.instance().clear()


def _show(hydra: Hydra, command: Namespace) -> None:
    name, overrides = command.config_name, [in_grammar(word, False) for word in command.overrides]
    if command.hydra_help:
        hydra.hydra_help(name, get_args_parser(), command)
    elif command.shell_completion:
        hydra.shell_completion(name, overrides)
    elif command.stored:  # which Hydra never sees
        if command.cfg != "job" or command.package:
            raise InputError("With --config-path, only --cfg job can show the configuration.")
        console.say(OmegaConf.to_yaml(saved_config.escaped(_jobs(hydra, command)[0][0].config)))
    elif command.cfg:
        overrides = _with_own_options(hydra, command, overrides)
        hydra.show_cfg(name, overrides, command.cfg, command.package, command.resolve)
    else:
        hydra.show_info(command.info, name, overrides)


def _jobs(hydra: Hydra, command: Namespace) -> tuple[list[Job], bool]:
    stored = saved_config.read(command.stored) if command.stored else {}
    keys = [key_of(word) for word in command.overrides]
    # A stored method is chosen first, so that its options can be typed.
    implied = [f"method={method_of(stored['method'])}"] if "method" in stored and "method" not in keys else []
    usual = hydra.compose_config(None, [], RunMode.RUN).hydra
    sweep, is_sweep = _sweep(hydra, command, usual)
    jobs, previous = [], OmegaConf.create()
    for overrides in sweep:
        typed = _with_own_options(hydra, command, implied + overrides)
        composed = hydra.compose_config(command.config_name, typed, RunMode.RUN)
        OmegaConf.copy_cache(previous, composed)  # so that ${now:...} is the same in every job
        HydraConfig.instance().set_config(composed)  # for ${hydra:...}
        job = _with_settings(_job(composed, overrides), composed.hydra, usual, is_sweep)
        jobs.append(_over_stored(job, stored, command.stored) if command.stored else job)
        previous = composed
    return jobs, is_sweep


def _with_own_options(hydra: Hydra, command: Namespace, overrides: list[str]) -> list[str]:
    """A user's file need not list their class's options, so Hydra may add them. The class checks them."""
    options = [word for word in overrides if word.startswith("method.")]
    if not (command.config_dir and options):
        return overrides
    others = [word for word in overrides if word not in options]
    choices = hydra.compose_config(command.config_name, others, RunMode.RUN).hydra.runtime.choices
    is_own = not (CONF / "method" / f"{choices.get('method')}.yaml").exists()
    return [f"++{word}" if is_own and word in options else word for word in overrides]


def _sweep(hydra: Hydra, command: Namespace, settings: DictConfig) -> tuple[list[list[str]], bool]:
    """Each job's overrides. Beside -m, hydra.mode asks for a sweep, and a user's file can set that."""
    files_and_settings = []
    for word in command.overrides:
        key, _, value = word.lstrip("+~").partition("=")
        for choice in value.split(",") if value and choices_in(key) and "(" not in value else []:
            if not config_file(f"{key}/{choice}").is_file():
                raise InputError(messages.no_such_choice(key, choice if value[0] != "[" else value))
        if choices_in(key) or key.startswith("hydra"):
            files_and_settings.append(in_grammar(word, True))
    if command.config_dir or any(key_of(word).startswith("hydra") for word in command.overrides):
        settings = hydra.compose_config(command.config_name, files_and_settings, RunMode.MULTIRUN).hydra
    if command.multirun and settings.mode == RunMode.RUN:
        raise InputError("-m asks for a sweep, and hydra.mode=RUN for none; leave out one of them.")
    is_sweep = command.multirun or settings.mode == RunMode.MULTIRUN
    overrides = [in_grammar(word, is_sweep) for word in command.overrides]
    if not is_sweep:
        return [overrides], False
    overrides = [f"{key}={values}" for key, values in (settings.sweeper.params or {}).items()] + overrides
    parsed = OverridesParser.create(hydra.config_loader).parse_overrides(overrides)
    return BasicSweeper.split_arguments(parsed, None)[0], True


def _job(composed: DictConfig, overrides: list[str]) -> Job:
    config = {key: _plain(composed[key]) for key in map(str, composed) if key != "hydra"}
    usual = top_level_defaults()
    usual |= {group: dict(defaults(f"{group}/{choice}")) for group, choice in default_choices().items()}
    for key, value in config.items():
        if key not in usual:
            raise InputError(messages.unknown_option(key, overrides))
        if key in default_choices() and not isinstance(value, dict):
            raise InputError(
                f"{key}={value} cannot be used here; set single options, as in {key}.NAME=VALUE."
            )
    config = usual | config
    choices, typed = composed.hydra.runtime.choices, {}
    for key in (key for key in map(key_of, overrides) if not key.startswith("hydra")):
        typed[key] = choices[key] if key in choices else _plain(OmegaConf.select(composed, key))
    if "_target_" not in config["method"] and choices.get("method"):
        file = config_file(f"method/{choices.method}")
        raise InputError(f"{file} must name a class, as in _target_: my_module.MyMethod.")
    # Typing method._target_= names another class than the chosen file does.
    method = choices.get("method") or ""
    is_as_chosen = method and defaults(f"method/{method}").get("_target_") == config["method"]["_target_"]
    return Job(config, typed, method=method if is_as_chosen else "")


def _plain(value: Any) -> Any:
    is_nested = OmegaConf.is_config(value)
    return OmegaConf.to_container(value, resolve=True, throw_on_missing=True) if is_nested else value


def _with_settings(job: Job, settings: DictConfig, usual: DictConfig, is_sweep: bool) -> Job:
    """Take Hydra's folder for out=, and refuse those of its settings that would have no effect."""
    given, default = _flat(settings), _flat(usual)
    changed = {key for key in given | default if given.get(key) != default.get(key)}
    for key in sorted(changed):
        if not key.startswith(_SUPPORTED + _FILLED_IN) and (key, given.get(key)) not in _ALREADY_SO:
            raise InputError(messages.unsupported(f"hydra.{key}"))
    if "sweeper.params" in changed and not is_sweep:
        raise InputError("hydra.sweeper.params describes a sweep; add -m to run it.")
    mode, other = ("sweep", "run") if is_sweep else ("run", "sweep")
    if f"{mode}.dir" in changed and "out" not in job.overrides:
        out = {"out": settings[mode].dir}
        return replace(job, config=job.config | out, overrides=job.overrides | out)
    if f"hydra.{mode}.dir" in map(key_of, settings.overrides.hydra):
        raise InputError(f"out= and hydra.{mode}.dir= both say where the results go; give one of them.")
    if f"{other}.dir" in changed and job.config["out"] is None:
        raise InputError(f"hydra.{other}.dir is not for a {mode}; use hydra.{mode}.dir, or out=.")
    return job


def _flat(settings: DictConfig) -> dict[str, Any]:
    """By dotted name, two levels deep."""
    flat: dict[str, Any] = {}
    for key, value in cast(dict[str, Any], OmegaConf.to_container(settings)).items():
        is_section = isinstance(value, dict)
        flat |= {f"{key}.{name}": item for name, item in value.items()} if is_section else {key: value}
    return flat


def _over_stored(job: Job, stored: Mapping[str, Any], file: Path) -> Job:
    """What is stored goes over the defaults, and under what was typed."""
    groups, fixed = default_choices(), set(job.overrides)
    for group in filter(choices_in, job.overrides):
        if group not in groups:
            raise InputError(f"--config-path takes no +{group}=; type the options that are to differ.")
        if group != "method":
            # report=none says whether to write one, and leaves the run's other report options alone.
            others = [choice for choice in choices_in(group) if choice != groups[group]]
            for choice in [job.overrides[group]] if job.overrides[group] in others else others:
                fixed |= {f"{group}.{key}" for key in defaults(f"{group}/{choice}")}
    fixed -= set(groups)
    if "method" in stored and method_of(stored["method"]) != job.method:
        fixed.add("method")
    config = saved_config.merge(job.config, stored, fixed)
    if file.name != saved_config.NAME:
        return replace(job, config=config)
    config["data"] |= sources.stored_word_lists(file.parent, config, job.overrides)
    return replace(job, config=config, repeated_run=file.parent)
