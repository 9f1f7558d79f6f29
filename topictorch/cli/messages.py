"""--help, and a plain sentence for each slip in the options."""

import re

from hydra.errors import MissingConfigException
from omegaconf.errors import MissingMandatoryValue
from yaml import MarkedYAMLError

from topictorch import __version__, console
from topictorch.settings import (
    choices_in,
    config_file,
    default_choices,
    defaults,
    near_spelling,
    top_level_defaults,
)
from topictorch.tasks import TASKS

_EXAMPLES = """\
  {command} method=lda k=50                    # on the embedded State of the Union passages
  {command} method=nmf k=30 data.path=articles.csv data.text=body data.group=outlet out=runs/nmf30
  {command} -m method=lda,nmf k=10,20,50       # a sweep, with a subfolder for each job
  {command} task=study data.path=articles.csv  # compare the methods, and choose k
  {command} task=effects run=runs/nmf30 effects.formula="outlet + bs(date, df=5)"
  {command} task=validate run=runs/nmf30 validate.codes=policy_area
  {command} task=apply run=runs/nmf30 data.path=new.csv out=runs/new
  {command} task=report run=runs/nmf30         # again, after editing labels.csv
  {command} --config-path runs/nmf30           # repeat a run from its config.yaml
  {command} --config-dir my_conf method=mine   # your own class, named in my_conf/method/mine.yaml"""
_OPTION = re.compile(r"^((?:#.*\n)*)([a-z]\w*): (.+?)(?: +# (.*))?$", re.M)  # with comments above or beside


def help_text(overrides: list[str]) -> str:
    chosen = dict(override.partition("=")[::2] for override in overrides)
    parts = [
        f"topictorch {__version__}: fit topic models to your texts, and choose among them.",
        "Options are written name=value.\n" + _EXAMPLES.format(command=console.command()),
        "Tasks\n" + "\n".join(f"  task={name:<23}{summary}" for name, summary in TASKS.items()),
        f"Methods\n  method={'|'.join(choices_in('method'))}\n  Add method=NAME to --help for its options.",
        "Options, with their defaults\n" + _options("config", ""),
    ]
    for group, default in default_choices().items():
        choice = chosen[group] if chosen.get(group) in choices_in(group) else default
        names = {"method": [choice], "engine": [default, "ray", choice]}.get(group, [default, choice])
        for name in dict.fromkeys(names):
            parts.append(f"Options of {group}={name}\n" + _options(f"{group}/{name}", f"{group}."))
    return "\n\n".join(parts)


def _options(name: str, prefix: str) -> str:
    lines = {}
    for above, key, value, beside in _OPTION.findall(config_file(name).read_text(encoding="utf-8")):
        setting = f"{prefix}{key}={value.replace(', ', ',')}"
        lines[key] = f"  {setting:<27} {beside or ' '.join(above.replace('# ', '').split())}".rstrip()
    for key, value in defaults(name).items():  # those of the files that it extends
        if isinstance(value, str | int | float | None):
            lines.setdefault(key, f"  {prefix}{key}={'null' if value is None else value}")
    return "\n".join(line for key, line in lines.items() if key not in ("defaults", "_target_"))


def explain(error: Exception, overrides: list[str]) -> str:
    """One of Hydra's or OmegaConf's errors."""
    message = str(error)
    if isinstance(error, MissingConfigException) and error.options:
        return no_such_choice(*str(error.missing_cfg_file).rpartition("/")[::2])
    if isinstance(error, MissingMandatoryValue):
        return f"The configuration has no value for {error.full_key}; add {error.full_key}=VALUE."
    if isinstance(error, MarkedYAMLError) and (mark := error.problem_mark):
        return f"Line {mark.line + 1} of {mark.name} is not YAML: {error.problem}."
    if found := re.match(r"Could not override '([^']+)'", message):
        return unknown_option(found[1], overrides)
    if found := re.match(r"Ambiguous value for argument '\+*([^=]+)=(.*)'", message):
        key, values = found.groups()
        if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})*,0\d\d", values):  # no list has a number such as 000
            return f"Write a number without commas, as in {key}={values.replace(',', '')}."
        return f"{key}={values} gives several values; add -m to run each, or write a list as [{values}]."
    reason = message or str(error.__context__)
    return f"The options cannot be used: {' '.join(reason.splitlines()[:2]).strip().rstrip('.')}."


def unsupported(setting: str) -> str:
    if "launcher" in setting:
        return "Hydra's launchers are not used; spread a sweep over GPUs with engine=ray."
    return (
        f"{setting} cannot be used, since Hydra composes the jobs and topictorch runs them; hydra.run.dir, "
        "hydra.sweep.dir, hydra.mode and hydra.sweeper.params can."
    )


def no_such_choice(group: str, choice: str) -> str:
    if group.startswith("hydra"):
        return unsupported(group)
    if choice.startswith("["):
        return f"{group}= takes one name; to run several, write -m {group}={choice.strip('[]')}."
    choices = choices_in(group)
    near = near_spelling(choice, choices)
    if group == "data" and not near:
        return f"A file is given as data.path={choice}; data= chooses a YAML file in your --config-dir."
    hint = f"did you mean {near}? The" if near else "the"
    return (
        f"There is no {group} called {choice!r}; {hint} choices are {', '.join(choices)}, and your own "
        "with --config-dir."
    )


def unknown_option(key: str, overrides: list[str]) -> str:
    if key.startswith("hydra"):
        return unsupported(key)
    if choices_in(key):
        return f"Choose it as +{key}=NAME, and begin its file with the line # @package _global_."
    chosen = dict(override.partition("=")[::2] for override in overrides)
    known = list(top_level_defaults())
    for group, default in default_choices().items():
        # Every choice of a group has the default's options, except that each method has its own.
        choices = chosen.get(group, default).split(",") + [default] * (group != "method")
        for choice in (choice for choice in choices if choice in choices_in(group)):
            known += [group, *(f"{group}.{name}" for name in defaults(f"{group}/{choice}"))]
    known = [name for name in known if name != key and not name.endswith("_target_")]
    known = [name for name in known if "." not in key or name not in default_choices()]  # nor a group
    leaf = key.rpartition(".")[2].lower()
    # Only last parts are compared, or all of a group's options would seem alike. Its own group's come first.
    known.sort(key=lambda name: name.rpartition(".")[0] != key.rpartition(".")[0])
    alike = near_spelling(leaf, [name.rpartition(".")[2] for name in known])
    near = next((n for n in known if n.rpartition(".")[2] == alike or n.replace(".", "_") == leaf), None)
    owners = [name for name in choices_in("method") if leaf in defaults(f"method/{name}")]
    if key.startswith("method.") and owners:
        return f"{key} is an option of {', '.join(owners)}, but not of every method that you chose."
    hint = f"did you mean {near}?" if near else "--help lists them all."
    return f"There is no option {key}; {hint}"
