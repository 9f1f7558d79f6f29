"""The files that a run is made from: it never writes over them, and knows them again when it is repeated."""

import glob
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from topictorch import __version__, console
from topictorch.errors import InputError
from topictorch.storage.checksums import MANIFEST, checksum, damaged_run, is_untouched, read_manifest, verify
from topictorch.storage.files import write_json
from topictorch.tasks.job import FILE_OPTIONS, WORD_LISTS, Job

if TYPE_CHECKING:
    from topictorch.corpus import Corpus

NAME = "internal/sources.json"
INPUTS = sorted(FILE_OPTIONS - {"out", "checkpoints"})
_LITTER = (
    ".",
    "~$",
    "Thumbs.db",
    "desktop.ini",
)  # these come and go as a folder is browsed, and are not read

Sources = dict[str, Any]  # as in that file


def named_in(config: Mapping[str, Any]) -> dict[str, str]:
    """The absolute path of each input that is a file, folder or pattern, by its option."""
    values = {**config, **{f"data.{key}": value for key, value in config.get("data", {}).items()}}
    given = {option: values.get(option) for option in INPUTS}
    return {
        option: os.path.abspath(os.path.expanduser(path))  # noqa: PTH100, PTH111
        for option, path in given.items()
        if isinstance(path, str | os.PathLike)
    }


def refuse_inside(outs: Iterable[Any], configs: Iterable[Mapping[str, Any]]) -> None:
    """Refuse to replace a folder of results that holds any of the inputs of these configurations."""
    folders = [Path(out).expanduser() for out in outs if out is not None]
    held = {_identity(folder): folder for folder in folders if (folder / MANIFEST).exists()}
    inputs = {named for config in configs for named in named_in(config).items()} if held else set()
    for option, path in sorted(inputs):
        for file in _files(option, path):
            # A link can lie in the folder, or lead into it.
            for parent in {*file.parent.resolve().parents, file.parent, *file.resolve().parents}:
                if folder := held.get(_identity(parent)):
                    raise InputError(
                        f"{option} reads {file}, which lies in {folder}, the folder that would be replaced; "
                        "choose another out=, or move the file out of it."
                    )


def describe(corpus: "Corpus", settings: Mapping[str, Any]) -> Sources:
    """What a corpus was read from. Ask straight after reading, since the files may change during a fit."""
    from topictorch.corpus.readers.streams import word_list
    from topictorch.storage.checksums import digest

    options, files = asdict(corpus.options), dict[str, Any]()
    for option, path in named_in({**settings, "data": options}).items():
        with suppress(InputError, OSError):  # in Python, the file may be gone by now
            if option in WORD_LISTS:
                files[option] = {"path": path, "entries": word_list(path, option.removeprefix("data."))}
            else:
                listed = [(os.path.relpath(file, path), checksum(file)) for file in _files(option, path)]
                files[option] = {"path": path, "checksum": digest(sorted(listed))}
    bearing = {key: value for key, value in options.items() if f"data.{key}" not in INPUTS and key != "cache"}
    return {"files": files, "preparation": digest(bearing, __version__), "corpus": corpus.fingerprint}


def write(sources: Sources, draft: Path) -> None:
    write_json(draft / NAME, sources)


def with_kept_word_lists(job: Job) -> Job:
    """A job that repeats a run takes that run's word lists, whatever has become of their files."""
    lists = {
        option.removeprefix("data."): kept["entries"]
        for option, kept in _inherited(job, _recorded(job)).items()
        if option in WORD_LISTS
    }
    return replace(job, config=job.config | {"data": job.config["data"] | lists}) if lists else job


def refuse_changed(job: Job, now: Sources) -> None:
    """Refuse to repeat a run on other data than its own, unless the user has named that."""
    then = _recorded(job)
    inherited = _inherited(job, then)
    for option, kept in inherited.items():
        if kept != now["files"].get(option):
            raise InputError(
                f"{kept['path']} has changed since {job.repeats} was made from it; to use it as it is now, "
                f"add {console.option(option, kept['path'])}."
            )
    # The files can be the same and the documents not, as when Python was given a part of the corpus.
    is_named_anew = set(job.typed) & set(INPUTS) or set(named_in(job.config)) - set(inherited)
    is_alike = "data.path" in inherited and not is_named_anew and then["preparation"] == now["preparation"]
    if is_alike and then["corpus"] != now["corpus"] and _is_unedited(job):
        path = inherited["data.path"]["path"]
        raise InputError(
            f"{job.repeats} was made from other documents or words than {path} gives now; to use it as it "
            f"is, add {console.option('data.path', path)}."
        )


def _is_unedited(job: Job) -> bool:
    """Whether config.yaml is as it was written. A list of words may have been changed there on purpose."""
    assert job.repeats is not None
    return is_untouched(job.repeats / "config.yaml")


def _recorded(job: Job) -> Sources:
    """A run of the first release, or a configuration that stands alone, has no record."""
    if job.repeats is None:
        return {"files": {}}
    file, written = job.repeats / NAME, read_manifest(job.repeats).get(NAME)
    if written is None and not file.exists():
        return {"files": {}}
    try:
        recorded = json.loads(verify(file, written).read_text(encoding="utf-8"))
        for option, kept in recorded["files"].items():
            if not isinstance(kept["path"], str) or (
                option in WORD_LISTS and type(kept["entries"]) is not list
            ):
                raise TypeError(option)
        return {key: recorded[key] for key in ("files", "preparation", "corpus")}
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        raise damaged_run(file) from None


def _inherited(job: Job, recorded: Sources) -> dict[str, Any]:
    """The record of each input that the user has not named anew, by typing it or by editing config.yaml."""
    named = named_in(job.config)
    return {
        option: kept
        for option, kept in recorded["files"].items()
        if option not in job.typed and named.get(option) == kept["path"]
    }


def _files(option: str, given: str) -> Iterator[Path]:
    path = Path(given)
    found: Iterable[Path]
    if option == "run":  # of which only the model bears on the scores
        found = (folder / "weights.safetensors" for folder in (path, path / "model"))
    elif path.is_dir():
        found = _below(path)
    else:
        found = chain([path], [] if path.exists() else map(Path, glob.iglob(given, recursive=True)))  # noqa: PTH207
    return filter(Path.is_file, found)


def _below(root: Path) -> Iterator[Path]:
    seen = set()
    for folder, inner, names in os.walk(root, followlinks=True):
        is_new = (identity := _identity(Path(folder))) not in seen
        seen.add(identity)
        inner[:] = sorted(name for name in inner if is_new and not name.startswith("."))
        yield from (Path(folder, name) for name in names if is_new and not name.startswith(_LITTER))


def _identity(path: Path) -> tuple[int, int]:
    """The same however the path is spelled, on a disk that ignores case too."""
    status = path.stat()
    return status.st_dev, status.st_ino
