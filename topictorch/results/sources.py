"""The files that a run is made from: it never writes over them, and knows them again when it is repeated."""

import json
import os
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from topictorch import __version__, console
from topictorch.errors import InputError
from topictorch.settings import names_run
from topictorch.storage.checksums import (
    MANIFEST,
    checksum,
    damaged_run,
    digest,
    is_untouched,
    read_manifest,
    verify,
)
from topictorch.storage.files import write_json

if TYPE_CHECKING:
    from topictorch.corpus import Corpus

NAME = "internal/sources.json"
WORD_LISTS = {"data.stop_words", "data.keep_words", "data.phrase_list"}
KEYWORDS = {"method.keywords", "study.keywords"}  # config.yaml holds the words, so a repeat needs no file
MODELS = {"run", "method.start"}
ROWS = {"data.path", "data.metadata", "data.vocabulary"}
INPUTS = WORD_LISTS | KEYWORDS | MODELS | ROWS | {"reference"}


class Sources(TypedDict, total=False):
    """What sources.json holds."""

    files: dict[str, dict[str, Any]]  # by option: its path, and its checksum or a word list's entries
    sha256: dict[str, str]  # by option, of those that are single files
    preparation: str  # a digest of the other data options
    corpus: str  # the fingerprint of what they gave


def input_paths(config: Mapping[str, Any]) -> dict[str, str]:
    """The absolute path of each input that is a file, folder or pattern, by its option."""
    groups = {group: config.get(group) or {} for group in ("data", "method", "study")}
    values = {**config, **{f"{group}.{key}": each[key] for group, each in groups.items() for key in each}}
    if not names_run(values.get("method.start")):
        values.pop("method.start", None)
    return {
        option: os.path.abspath(os.path.expanduser(path))  # noqa: PTH100, PTH111
        for option in sorted(INPUTS)
        if isinstance(path := values.get(option), str | os.PathLike)
    }


def refuse_inside(outs: Iterable[Any], configs: Iterable[Mapping[str, Any]]) -> None:
    """Refuse to replace a folder of results that holds any of the inputs of these configurations."""
    folders = [Path(out).expanduser() for out in outs if out is not None]
    replaced = {_identity(folder): folder for folder in folders if (folder / MANIFEST).exists()}
    inputs = {named for config in configs for named in input_paths(config).items()} if replaced else set()
    for option, path in sorted(inputs):
        for file in _files(option, path):
            # A link can lie in the folder, or lead into it.
            for parent in {*file.parent.resolve().parents, file.parent, *file.resolve().parents}:
                if folder := replaced.get(_identity(parent)):
                    raise InputError(
                        f"{option} reads {file}, which lies in {folder}, the folder that would be replaced; "
                        "choose another out=, or move the file out of it."
                    )


def describe(corpus: "Corpus", config: Mapping[str, Any]) -> Sources:
    """What a corpus was read from. Ask straight after reading, since the files may change during a fit."""
    from topictorch.corpus.readers.files import word_list

    options, files, plain = asdict(corpus.options), dict[str, Any](), dict[str, Any]()
    for option, path in input_paths({**config, "data": options}).items():
        with suppress(InputError, OSError):  # in Python, the file may be gone by now
            if option in WORD_LISTS:
                files[option] = {"path": path, "entries": word_list(path, option.removeprefix("data."))}
            elif option not in KEYWORDS:
                listed = [(os.path.relpath(file, path), checksum(file)) for file in _files(option, path)]
                files[option] = {"path": path, "checksum": digest(sorted(listed))}
                plain |= {option: listed[0][1]} if Path(path).is_file() else {}
    others = {key: value for key, value in options.items() if f"data.{key}" not in INPUTS and key != "cache"}
    preparation = digest(others, __version__)
    return {"files": files, "sha256": plain, "preparation": preparation, "corpus": corpus.fingerprint}


def last_changes(config: Mapping[str, Any]) -> list[int]:
    """When the files of the rows were last written. A checksum misses a change that was undone since."""
    paths = {option: path for option, path in input_paths(config).items() if option in ROWS}
    return [file.stat().st_mtime_ns for option, path in paths.items() for file in _files(option, path)]


def inputs_digest(corpus: "Corpus", reference: "Corpus") -> str:
    """Of all that a run takes from its inputs, with the ids, columns and texts that no fit depends on."""
    hashes = [corpus.rows.hash_rows(), *([] if corpus.texts is None else [corpus.texts.hash()])]
    rest = corpus.fingerprint, reference.fingerprint, corpus.rows.columns, repr(corpus.options)
    return digest(*(column.to_numpy() for column in hashes), *rest)


def write(sources: Sources, draft: Path) -> None:
    write_json(draft / NAME, sources)


def stored_word_lists(run: Path, config: Mapping[str, Any], overrides: Collection[str]) -> dict[str, Any]:
    """The data options with which a repeat takes the run's word lists, whatever has become of their files."""
    files = _inherited(read(run), config, overrides)
    return {option.removeprefix("data."): files[option]["entries"] for option in WORD_LISTS & set(files)}


def refuse_changed(run: Path, config: Mapping[str, Any], overrides: Collection[str], now: Sources) -> None:
    """Refuse to repeat a run on other data than its own, unless the user has named that."""
    then = read(run)
    inherited = _inherited(then, config, overrides)
    for option, file in inherited.items():
        if file != now["files"].get(option):
            raise InputError(
                f"{file['path']} has changed since {run} was made from it; to use it as it is now, "
                f"add {console.option(option, file['path'])}."
            )
    # The files can be the same and the documents not, as when Python was given a part of the corpus.
    is_named_anew = (INPUTS | {"method"}) & set(overrides) or set(input_paths(config)) - set(inherited)
    is_alike = "data.path" in inherited and not is_named_anew and then["preparation"] == now["preparation"]
    # A list of words may have been changed in config.yaml on purpose.
    if is_alike and then["corpus"] != now["corpus"] and is_untouched(run / "config.yaml"):
        raise _other_documents(run, inherited["data.path"]["path"])


def refuse_other_documents(run: Path, corpus: "Corpus") -> None:
    """Refuse the run's own file, read again, if its words have changed. Other columns may."""
    if read(run).get("corpus", corpus.fingerprint) != corpus.fingerprint:
        raise _other_documents(run, str(corpus.options.path))


def _other_documents(run: Path, path: str) -> InputError:
    return InputError(
        f"{run} was made from other documents or words than {path} gives now; to use it as it "
        f"is, add {console.option('data.path', path)}."
    )


def read(run: Path) -> Sources:
    """A run of the first release, or a configuration that stands alone, has no record."""
    file, written = run / NAME, read_manifest(run).get(NAME)
    if written is None and not file.exists():
        return {"files": {}}
    try:
        stored = json.loads(verify(file, written).read_text(encoding="utf-8"))
        for option, entry in stored["files"].items():
            if type(entry["path"]) is not str or (
                option in WORD_LISTS and type(entry["entries"]) is not list
            ):
                raise TypeError(option)
        return {
            "files": stored["files"],
            "sha256": stored.get("sha256", {}),
            "preparation": stored["preparation"],
            "corpus": stored["corpus"],
        }
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        raise damaged_run(file) from None


def _inherited(stored: Sources, config: Mapping[str, Any], overrides: Collection[str]) -> dict[str, Any]:
    """The record of each input that the user has not named anew, by typing it or by editing config.yaml."""
    paths = input_paths(config)
    return {
        option: file
        for option, file in stored["files"].items()
        if option not in overrides and paths.get(option) == file["path"]
    }


def _files(option: str, path: str) -> list[Path]:
    from topictorch.corpus.readers.folders import input_files

    if option not in MODELS:
        return input_files(path)
    # Of a run, only the model bears on the scores.
    weights = (Path(path, folder, "weights.safetensors") for folder in ("", "model"))
    return list(filter(Path.is_file, weights))


def _identity(path: Path) -> tuple[int, int]:
    """The same however the path is spelled, on a disk that ignores case too."""
    status = path.stat()
    return status.st_dev, status.st_ino
