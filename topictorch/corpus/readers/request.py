"""What a reader is asked for, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from topictorch.corpus.notes import Remarks
from topictorch.corpus.options import DataOptions
from topictorch.corpus.readers.columns import find_columns
from topictorch.corpus.readers.streams import Scratch
from topictorch.corpus.source import Counted

Reading = tuple[pl.DataFrame, Counted | None]


@dataclass(frozen=True)
class Request:
    options: DataOptions
    remarks: Remarks
    scratch: Scratch
    # A header row has all the names of one of these. If there are none, it is the first full row.
    text_names: Sequence[Sequence[str]]

    def text_columns(self, columns: Sequence[str]) -> list[str] | None:
        return find_columns(columns, self.text_names)

    @property
    def main_text_name(self) -> str:
        return self.text_names[0][0] if self.text_names else "text"
