"""An input in parts, for scoring more rows than memory holds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from topictorch.blocks import spans
from topictorch.corpus.corpus import Corpus, reading_of
from topictorch.corpus.notes import Log
from topictorch.corpus.options import DataOptions
from topictorch.corpus.source import Source, read_source, select_content
from topictorch.corpus.text.encoder import Encoder
from topictorch.corpus.text.storage import Texts, sizes_of
from topictorch.corpus.tokens import offsets_of
from topictorch.errors import warn

# Fixed, so that the parts are the same on every machine.
PART_ROWS, PART_BYTES = 100_000, 64 * 2**20


@dataclass(frozen=True, eq=False)
class Part:
    """Consecutive rows, not yet tokenised. All the parts of an input have the same columns and types."""

    number: int  # from 0
    first_row: int  # how many rows the earlier parts have
    is_last: bool
    source: Source
    options: DataOptions

    @property
    def n_rows(self) -> int:
        return self.source.rows.height

    def corpus(self, encoder: Encoder) -> Corpus:
        """What `read(encoder=encoder)` gives for these rows, without warning again.

        Its `summary` and `notes` search for near-copies, which takes longer than all the rest.

        Where there are several parts, `groups` and `clusters` are as the input spells them, with NA and the
        like still in. `roles.labels_of(distinct, role, times)` cleans them as a whole read would: give it
        all parts' distinct values, in order of appearance and under the column's name, and their counts.
        """
        silent = Corpus.of(replace(self.source, log=Log()), self.options, encoder)
        return replace(silent, _log=self.source.log)


def read_parts(encoder: Encoder, path: Any = None, **options: Any) -> Iterator[Part]:
    """The rows that `read(path, encoder, **options)` gives without `sample`. Warnings come first."""
    given, settings, log, usual = reading_of(path, encoder.columns, options | {"sample": None})
    source = read_source(given, settings, log, usual)
    for sentence in log.warnings:
        warn(sentence)
    n = source.rows.height
    sizes = sizes_of(source.content) if isinstance(source.content, Texts) else np.zeros(n, int)
    edges = [at for a, b in spans(offsets_of(sizes), PART_BYTES) for at in range(a, b, PART_ROWS)] + [n]
    for number, start in enumerate(edges[:-1]):
        rows = np.arange(start, edges[number + 1])
        columns = {name: getattr(source, name) for name in ("dates", "groups", "clusters", "unread")}
        taken = {name: None if each is None else each.gather(rows) for name, each in columns.items()}
        content = select_content(source.content, rows)
        part = replace(source, content=content, rows=source.rows[rows], **taken)
        if len(rows) < n:
            part = replace(part, pools=None, index=None)
        yield Part(number, start, edges[number + 1] == n, part, settings)
