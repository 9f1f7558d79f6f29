"""`read`: from a path or a frame to a Corpus."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from topictorch.corpus.corpus import Corpus
from topictorch.corpus.inputs import pandas_index
from topictorch.corpus.notes import Remarks
from topictorch.corpus.options import DataOptions
from topictorch.corpus.readers.folders import read_frame, read_path
from topictorch.corpus.readers.frames import is_frame, table_of
from topictorch.corpus.readers.request import Request
from topictorch.corpus.readers.streams import Scratch
from topictorch.corpus.source import source_of, text_names
from topictorch.corpus.text.encoder import Encoder
from topictorch.errors import InputError

DEMO = Path(__file__).parent / "demo" / "sotu_passages.csv.gz"
_DEMO_COLUMNS = {"group": "party", "cluster": "date"}
_DEMO_CREDIT = (
    "This is the demo corpus: State of the Union addresses, transcribed by the American Presidency Project "
    "and packaged by Mark Alfano and Brian Ballsun-Stanton. Set data.path to use your own."
)


def read(path: Any = None, encoder: Encoder | None = None, **options: Any) -> Corpus:
    """Read a file, folder, zip, glob or frame; with no `path`, the demo corpus.

    `options` are the `data.*` options. With a model's `encoder`, its vocabulary and text settings are used
    in place of new ones, and the columns that it was fitted with are looked for first.
    """
    is_path = isinstance(path, str | os.PathLike)
    if not (is_path or path is None or is_frame(path)):
        raise InputError(
            f"read takes a path or a table, not a {type(path).__name__}; see tt.Corpus.from_texts."
        )
    if path is not None and is_path and not os.fspath(path).strip():
        raise InputError("data.path is blank; name a file or a folder, or leave it out for the demo corpus.")
    if path is None:
        path, is_path = DEMO, True
    settings, remarks = DataOptions.of({**options, "path": path if is_path else None}), Remarks()
    usual = dict(encoder.columns) if encoder else {}
    if settings.path == str(DEMO):
        usual |= _DEMO_COLUMNS
        remarks.note(_DEMO_CREDIT)
    with tempfile.TemporaryDirectory(prefix="topictorch-") as scratch:
        request = Request(settings, remarks, Scratch(Path(scratch)), text_names(settings, usual))
        table, content = (
            read_path(settings.path, request) if settings.path else read_frame(table_of(path), request)
        )
    source = replace(source_of(table, content, settings, remarks, usual), index=pandas_index(path))
    del table  # large texts are on disk by now, and their memory is needed
    return Corpus.of(source, settings, encoder, use_cache=True)
