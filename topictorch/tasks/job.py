"""One piece of work, as the command line describes it."""

import gc
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from topictorch import console
from topictorch.errors import InputError
from topictorch.results import sources
from topictorch.results.options import export_formats
from topictorch.settings import defaults, method_of, require, require_choice, top_level_defaults
from topictorch.storage.files import writing
from topictorch.tasks import TASKS

if TYPE_CHECKING:
    from topictorch.corpus import Corpus, Encoder
    from topictorch.methods.core.model import TopicModel
    from topictorch.methods.core.options import OptionNames

_IN_PYTHON = (
    "seed",
    "device",
    "threads",
    "kernels",
    "overwrite",
    "export",
    "checkpoints",
    "checkpoint_minutes",
)
_SWITCHES = ("true", "false", "none", "on", "off", "yes", "no", "0")


@dataclass(frozen=True)
class Job:
    config: dict[str, Any]  # conf/ with the user's options laid over it, as plain values
    overrides: dict[str, Any] = field(default_factory=dict)  # the options that the user gave, by dotted name
    repeated_run: Path | None = None  # the folder whose config.yaml this job began from
    method: str = ""  # the name of its file in method/; by default the first that has its `_target_`
    option_names: "OptionNames | None" = None  # for the model's advice, if the user typed a study's options

    def __post_init__(self) -> None:
        # Looked up at once, since a Ray worker does not see the user's --config-dir.
        if not self.method and "method" in self.config:
            object.__setattr__(self, "method", method_of(self.config["method"]))

    @property
    def model_class(self) -> "type[TopicModel[Any]]":
        """This loads torch, as `finds_own_k` and `name` therefore do; read the inputs first."""
        load_torch()
        from topictorch.methods.registry import method_at

        return method_at(self.config["method"]["_target_"])

    @property
    def finds_own_k(self) -> bool:
        return self.model_class.finds_own_k

    @property
    def name(self) -> str:
        """For the folder of a fit."""
        return self.method if self.finds_own_k else f"{self.method}-k{self.config['k']}"

    @property
    def folder(self) -> Path:
        """Of a job that has been given its out=."""
        return Path(self.config["out"]).expanduser()

    @property
    def checkpoint_folder(self) -> Path | None:
        if self.config["checkpoints"] is None:
            return None
        folder = Path(self.config["checkpoints"]).expanduser()
        # As with out=. the folder may lie inside the run's, which must still look empty on resuming.
        is_inside = self.config["out"] is not None and folder.resolve().is_relative_to(self.folder.resolve())
        return self.folder / ".checkpoints" if is_inside else folder

    def model(self) -> "TopicModel[Any]":
        options = {key: value for key, value in self.config["method"].items() if key != "_target_"}
        model = self.model_class.build(self.config["k"], self.config["seed"], **options)
        if self.option_names is not None:
            model.option_names = self.option_names
        return model

    def chosen(self, group: str) -> dict[str, Any]:
        """The options of a group such as "data" that the user gave, by typing them or in a config.yaml."""
        usual = defaults(f"{group}/default")
        return {
            key: value
            for key, value in self.config[group].items()
            if f"{group}.{key}" in self.overrides or value != usual.get(key)
        }

    def report_options(self, earlier: dict[str, Any]) -> dict[str, Any]:
        """An earlier run's, so that text once left out stays out, with those chosen now on top."""
        return earlier | {"write": True} | self.chosen("report")

    def run_folder(self) -> Path:
        if self.config["run"] is None:
            raise InputError(f"task={self.config['task']} needs a finished run; add run=FOLDER.")
        return Path(self.config["run"]).expanduser()

    def refuse(self, *options: str, because: str) -> None:
        """Do not silently ignore these options, or those of these groups, if they were typed."""
        for option in self.overrides:
            if option in options or option.partition(".")[0] in options:
                raise InputError(f"task={self.config['task']} takes no {option}=, since {because}.")

    @property
    def privacy(self) -> dict[str, Any]:
        """Options for reading. Text that may not be quoted stays out of the cache too."""
        return {} if self.config["report"].get("excerpts", True) else {"cache": False}

    def read_corpus(self) -> "Corpus":
        from topictorch.corpus import cache, read

        if self.privacy:
            cache.clear()
        with writing(Path(tempfile.gettempdir())):  # where a large corpus is unpacked and kept
            return read(**self.config["data"] | self.privacy)

    def read_reference(self, encoder: "Encoder") -> "Corpus | None":
        """The corpus for coherence, in the model's terms, if there is another."""
        from topictorch.corpus import read

        path, text = self.config["reference"], self.config["reference_text"]
        options = ({"text": text} if text else {}) | self.privacy
        try:
            return None if path is None else read(path, encoder=encoder, **options)
        except InputError as error:
            reason = str(error).replace("data.path", "reference").replace("data.text", "reference_text")
            raise InputError(f"For the reference corpus: {reason}") from None

    def refuse_changed_inputs(self, now: sources.Sources) -> None:
        if self.repeated_run is not None:
            sources.refuse_changed(self.repeated_run, self.config, self.overrides, now)

    @contextmanager
    def threads_and_kernels(self) -> Iterator[None]:
        """Apply threads= and kernels=."""
        import torch

        from topictorch import kernels

        before = torch.get_num_threads()
        try:
            if self.config["threads"] is not None:
                kernels.set_threads(self.config["threads"])
            with kernels.use(self.config["kernels"]):
                yield
        finally:
            torch.set_num_threads(before)

    def check_exports(self, rows: int, *columns: int, in_parts: bool = False) -> None:
        """Refuse an export that will not hold the scores before they are worked out."""
        if self.exports:
            from topictorch.results.run_folder import check_size

            check_size(self.exports, rows, sum(columns), in_parts)

    def check(self) -> None:
        """Refuse what can be seen to be wrong before anything slow is imported or read."""
        config = self.config
        require_choice("task", config["task"], tuple(TASKS))
        require_choice("kernels", config["kernels"], ("auto", "torch", "numba", "triton"))
        require(isinstance(config["overwrite"], bool), "overwrite", config["overwrite"], "true or false")
        _require_whole("k", config["k"], 1)
        _require_whole("seed", config["seed"], 0)
        if config["threads"] is not None:
            _require_whole("threads", config["threads"], 1)
        for option in ("out", "run", "reference"):
            require(isinstance(config[option], str | PathLike | None), option, config[option], "a path")
        holdout = config["holdout"]
        require(isinstance(holdout, int | float) and 0 <= holdout <= 0.5, "holdout", holdout, "from 0 to 0.5")
        folder, minutes = config["checkpoints"], config["checkpoint_minutes"]
        # A path is taken as typed, so checkpoints=false would make a folder of that name.
        is_folder = isinstance(folder, str | PathLike) and str(folder).lower() not in _SWITCHES
        require(folder is None or is_folder, "checkpoints", folder, "a folder, or null for none")
        require(type(minutes) in (int, float) and minutes >= 0, "checkpoint_minutes", minutes, "at least 0")
        export_formats(config["export"])
        if config["reference_text"] is not None and config["reference"] is None:
            raise InputError("reference_text= names a column of a reference corpus; add reference=FILE.")
        if config["task"] != "study":
            self.refuse("study", because="that belongs to a study; add task=study")
        if config["task"] != "effects":
            self.refuse(
                "effects", because="that belongs to an analysis of effects; add task=effects run=FOLDER"
            )
        if config["task"] != "validate":
            self.refuse("validate", because="that belongs to a validation; add task=validate run=FOLDER")

    @property
    def exports(self) -> list[str]:
        return export_formats(self.config["export"])


def python_job(
    task: str, out: Any, engine: str | Mapping[str, Any], report: Mapping[str, Any], options: dict[str, Any]
) -> Job:
    """The job behind a function of the Python interface. The top-level options are taken out of `options`."""
    config = top_level_defaults() | {key: options.pop(key) for key in _IN_PYTHON if key in options}
    if hasattr(config["seed"], "item"):  # a numpy number
        config["seed"] = config["seed"].item()
    engine = {"name": engine} if isinstance(engine, str) else {"name": "ray", **engine}
    job = Job(config | {"task": task, "out": out, "engine": engine, "report": dict(report)})
    job.check()
    return job


def load_torch() -> None:
    """Importing torch and Lightning makes a million lasting objects, so none is searched for garbage."""
    if "pytorch_lightning" in sys.modules:
        return
    gc.disable()
    try:
        with console.working("Loading PyTorch"):
            import_module("pytorch_lightning")
        gc.freeze()
    finally:
        gc.enable()


def _require_whole(option: str, value: Any, least: int) -> None:
    require(type(value) is int and value >= least, option, value, f"a whole number of at least {least}")
