"""What method.keywords and method.start mean for a job: its k, its text settings, and the files to read."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from topictorch import console
from topictorch.errors import InputError
from topictorch.results import saved_config, sources
from topictorch.results.run_info import FIT_ONLY
from topictorch.settings import defaults, names_run
from topictorch.tasks.job import Job, load_torch

if TYPE_CHECKING:
    from topictorch.corpus.keywords import Keywords
    from topictorch.methods.core.model import TopicModel
    from topictorch.results.run import RunData

_SHOWN_TERMS = 8


@dataclass(frozen=True)
class Steering:
    """Read once, so that a worker needs none of the files."""

    keywords: "Keywords | None" = None
    model: "TopicModel[Any] | None" = None  # to go on from
    run: "RunData | None" = None  # that model's, for its labels

    @classmethod
    def of(cls, job: Job) -> "Steering":
        from topictorch.corpus.keywords import read_keywords

        keywords = read_keywords(job.config["method"].get("keywords"))
        if (folder := start_folder(job)) is None:
            return cls(keywords)
        load_torch()
        from topictorch.methods.registry import load
        from topictorch.results.run_folder import open_topics

        model, run = load(folder, "cpu"), open_topics(folder) if (folder / "run.json").exists() else None
        if run:  # so that keywords can be given to a topic by the label that it has now
            model.summary["labels"] = [run.labels.get(topic, "") for topic in range(model.k)]
        return cls(keywords or vars(model.options).get("keywords"), model, run)

    @property
    def columns(self) -> dict[str, Any]:
        """Those that the earlier model was fitted with, which are looked for first."""
        return self.model.encoder.columns if self.model else {}

    def model_for(self, job: Job, k: int | None) -> "TopicModel[Any]":
        given = {name: value for name, value in (("keywords", self.keywords), ("start", self.model)) if value}
        return replace(job, config=job.config | {"k": k, "method": job.config["method"] | given}).model()


def start_folder(job: Job) -> Path | None:
    if not names_run(start := job.config["method"].get("start")):
        return None
    if not (folder := Path(start).expanduser()).is_dir():
        raise InputError(f"There is no folder {start}; method.start= takes the folder of an earlier run.")
    return folder


def settled(job: Job) -> Job:
    """The job with the k and the data options that follow from its keywords and its earlier run."""
    job = _with_own_start(job)
    folder = start_folder(job)
    if folder is None and not job.config["method"].get("keywords"):
        return job
    config = dict(job.config)
    is_k_free = "k" not in job.overrides and config["k"] == defaults("config")["k"] and not job.repeated_run
    config["k"] = Steering.of(job).model_for(job, None if is_k_free else config["k"]).k
    if folder and not job.repeated_run and (folder / saved_config.NAME).exists():
        config["data"] = config["data"] | _earlier_data(job, folder)
        if saved_config.read(folder / saved_config.NAME)["report"].get("excerpts") is False:
            config["report"] = config["report"] | {"excerpts": False} | job.chosen("report")
    return replace(job, config=config)


def say_keywords(run: "RunData") -> None:
    """What the keywords turned out to stand for, which a wildcard or a stem can make a surprise."""
    for topic in run.measurements.fit.get("keyword_topics", []):
        terms, more = topic["terms"][:_SHOWN_TERMS], len(topic["terms"]) - _SHOWN_TERMS
        shown = (", ".join(terms) or "no term") + f" and {more:,} more" * (more > 0)
        console.say(f"The keywords of {topic['name']} stand for {shown}.")


def _with_own_start(job: Job) -> Job:
    """A run holds a copy of the model that it went on from, so it repeats when that folder is gone."""
    method = job.config["method"]
    if job.repeated_run is None or "method.start" in job.overrides or not names_run(method.get("start")):
        return job
    from topictorch.report.run.submission.archive import START

    if Path(method["start"]).is_dir() or not (copy := job.repeated_run / START).is_dir():
        return job
    return replace(job, config=job.config | {"method": method | {"start": str(copy)}})


def _earlier_data(job: Job, folder: Path) -> dict[str, Any]:
    """The earlier run's text settings, but for those chosen now; and without data.path=, its documents."""
    stored, chosen = saved_config.read(folder / saved_config.NAME), job.chosen("data")
    earlier = stored["data"] | sources.stored_word_lists(folder, stored, ())
    if "path" not in chosen and earlier["path"] == saved_config.MISSING:
        raise InputError(f"{folder} does not name its documents' file; add data.path=FILE.")
    names = set(FIT_ONLY if "path" in chosen else earlier) - set(chosen)
    kept = {
        name: value for name, value in earlier.items() if name in names and value != job.config["data"][name]
    }
    if kept:
        console.say(f"As in {folder}: {', '.join(f'data.{name}' for name in kept)}.")
    return kept
