"""What lets a run be repeated, and its documents be known again."""

import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omegaconf import MISSING, OmegaConf

from topictorch.corpus import DEMO, Corpus
from topictorch.results import saved_config
from topictorch.results.options import ReportOptions
from topictorch.results.output_dir import Destination
from topictorch.settings import defaults
from topictorch.storage.checksums import digest, is_untouched
from topictorch.storage.files import write_text
from topictorch.tasks import sources
from topictorch.tasks.job import literal

if TYPE_CHECKING:
    from topictorch.methods.core.model import TopicModel


def config_of(
    model: "TopicModel[Any]", corpus: Corpus, report: ReportOptions, settings: Mapping[str, Any]
) -> dict[str, Any]:
    """config.yaml, from what was really used. It works from any folder, and writes to a fresh one."""
    config = {key: settings.get(key, usual) for key, usual in defaults("config").items() if key != "defaults"}
    config |= {"k": model.k, "seed": model.seed, "out": None, "overwrite": False}
    config["method"] = {"_target_": defaults(f"method/{model.name}")["_target_"], **asdict(model.options)}
    config["data"], config["report"] = asdict(corpus.options), asdict(report)
    for option, absolute in sources.named_in(config).items():
        group, _, key = option.rpartition(".")
        (config[group] if group else config)[key] = absolute
    path = config["data"]["path"]
    # Documents that came from Python have no file, and must not be mistaken for the demo corpus.
    config["data"]["path"] = MISSING if path is None else None if Path(path) == DEMO else path
    return _escaped(config)


def write_config(config: Mapping[str, Any], folder: Path) -> None:
    write_text(folder / saved_config.NAME, OmegaConf.to_yaml(OmegaConf.create(dict(config))))


def make_config_private(place: Destination) -> None:
    """Draft the folder's config.yaml with report.excerpts=false, so that a repeat quotes nothing either."""
    file = place.folder / saved_config.NAME
    if not file.exists():
        return
    config = saved_config.read(file)
    if (report := config.get("report", {})).get("excerpts") is not False:
        write_config(_escaped(config | {"report": report | {"excerpts": False}}), place.draft)
        if not is_untouched(file):
            place.users.add(file.name)


def inputs_digest(corpus: Corpus, reference: Corpus) -> str:
    """Of all that a run takes from its inputs, with the ids, columns and texts that no fit depends on."""
    shown = [corpus.rows.hash_rows(), *([] if corpus.texts is None else [corpus.texts.hash()])]
    facts = corpus.fingerprint, reference.fingerprint, corpus.rows.columns, repr(corpus.options)
    return digest(*(hashes.to_numpy() for hashes in shown), *facts)


def _escaped(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _escaped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_escaped(item) for item in value]
    return literal(os.fspath(value)) if isinstance(value, str | os.PathLike) else value
