"""Finished work in one file: prepared corpora, a study's fits and checkpoints. Reading one runs no code."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from topictorch.storage.files import atomic

Entry = dict[str, Any]  # arrays and values that JSON can hold, at any depth


def write_arrays(file: Path, entry: Entry) -> None:
    """Only the user can read the file, since it may hold their documents' terms."""
    arrays: dict[str, Any] = {}

    def set_aside(array: np.ndarray) -> dict[str, str]:
        arrays[name := str(len(arrays))] = array
        return {"$array": name}

    outline = np.frombuffer(json.dumps(entry, default=set_aside).encode(), np.uint8)
    with atomic(file) as draft:
        np.savez(draft, outline=outline, **arrays)
        draft.chmod(0o600)


def read_arrays(file: Path) -> Entry | None:
    """None if the file is missing or damaged: doing the work again is the cure for both."""
    try:
        with file.open("rb") as stream, np.load(stream, allow_pickle=False) as saved:
            return json.loads(
                saved["outline"].tobytes(),
                object_hook=lambda part: saved[part["$array"]] if "$array" in part else part,
            )
    except Exception:  # a zip has checksums, and a damaged one raises errors of many kinds
        return None
