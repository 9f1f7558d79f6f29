"""A run's corpus from its folder alone. Beside the rows' counts, it keeps how they became documents."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from topictorch.corpus import Corpus, DataOptions
from topictorch.corpus.counted import Arrangement
from topictorch.results.run_folder import COUNTS, read_encoder, read_run
from topictorch.storage.checksums import damaged_run, read_manifest, verify
from topictorch.storage.files import writing

# They begin as the counts' files do, and so leave a run with those when it is made private.
FILES = _ROWS, _DOCUMENTS, _PASSAGES = [
    f"{COUNTS}-{name}.parquet" for name in ("rows", "documents", "passages")
]


def write(corpus: Corpus, is_divided: bool, draft: Path) -> None:
    arrangement = Arrangement.of(corpus, is_divided)
    tables = {_ROWS: arrangement.rows, _DOCUMENTS: arrangement.documents}
    if arrangement.passages is not None:
        tables[_PASSAGES] = entries_of(arrangement.passages)
    for name, table in tables.items():
        with writing(draft / name):
            table.write_parquet(draft / name)


def entries_of(counts: sparse.csr_matrix) -> pl.DataFrame:
    rows = np.repeat(np.arange(counts.shape[0], dtype=np.int32), np.diff(counts.indptr))
    return pl.DataFrame({"row": rows, "word": counts.indices, "count": counts.data})


def read(folder: Path) -> Corpus | None:
    """None if the run has no counts: it is private, older or without its model."""
    run, listed = read_run(folder), read_manifest(folder)
    if run.means.counts is None or _ROWS not in listed:
        return None

    def table(name: str) -> pl.DataFrame:
        try:
            with verify(folder / name, listed.get(name)).open("rb") as stream:
                return pl.read_parquet(stream)
        except (OSError, ValueError, pl.exceptions.PolarsError):
            raise damaged_run(folder / name) from None

    counts, documents, passages = run.means.counts(), table(_DOCUMENTS), None
    options = DataOptions.of(run.info.data)
    if run.info.foreign_corpus:  # its passages were counted in other terms
        options = replace(options, passage=None)
    if options.passage:
        row, word, count = (column.to_numpy() for column in table(_PASSAGES))
        passages = sparse.csr_matrix((count, (row, word)), (len(documents), counts.shape[1]))
    own = run.rows.drop(run.scores.columns)
    arrangement = Arrangement(table(_ROWS), documents, passages)
    drawn_from = run.info.corpus.get("input_rows")
    return arrangement.corpus(counts, read_encoder(folder), options, own, run.design, drawn_from)
