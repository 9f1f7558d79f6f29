"""A corpus's rows again, under other text settings or in another model's terms."""

from dataclasses import replace
from typing import Any

from topictorch.corpus.corpus import Corpus
from topictorch.corpus.notes import Log
from topictorch.corpus.source import CountMatrix, Source
from topictorch.corpus.text.encoder import Encoder


def prepared_with(corpus: Corpus, **options: Any) -> Corpus:
    """With a new vocabulary, under these `data.*` options and otherwise the corpus's own."""
    return Corpus.of(_source_of(corpus), replace(corpus.options, **options))


def encoded_by(corpus: Corpus, encoder: Encoder) -> Corpus:
    if corpus.encoder == encoder:
        return corpus
    return Corpus.of(_source_of(corpus), replace(corpus.options, passage=None), encoder)


def role_column(corpus: Corpus, role: str) -> str | None:
    """The column that gave the corpus its "date", "group" or "cluster", if it has any."""
    values = {"date": corpus.dates, "group": corpus.groups, "cluster": corpus.clusters}[role]
    return None if values is None else getattr(corpus.options, role) or corpus.encoder.columns.get(role)


def _source_of(corpus: Corpus) -> Source:
    content = CountMatrix(corpus.row_counts, corpus.vocabulary) if corpus.texts is None else corpus.texts
    columns = {role: role_column(corpus, role) for role in ("date", "group", "cluster")}
    roles = corpus.dates, corpus.groups, corpus.clusters, corpus._pools
    return Source(content, corpus.rows.drop("status"), *roles, columns, Log(), None, corpus.index)
