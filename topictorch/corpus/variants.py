"""A corpus's rows again, under other text settings or in another model's terms."""

from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from topictorch.corpus.corpus import Corpus
from topictorch.corpus.inputs import CountMatrix
from topictorch.corpus.notes import Log
from topictorch.corpus.source import Source
from topictorch.corpus.text.encoder import Encoder

# The latest of each corpus, since a fit and then its run both ask for it.
_with_keywords: WeakKeyDictionary[Corpus, Corpus] = WeakKeyDictionary()


def prepared_with(corpus: Corpus, **options: Any) -> Corpus:
    """With a new vocabulary, under these `data.*` options and otherwise the corpus's own."""
    keywords = corpus.encoder.rules.keywords
    return Corpus.of(_source_of(corpus), replace(corpus.options, **options), keywords=keywords)


def with_keywords(corpus: Corpus, entries: tuple[str, ...]) -> Corpus:
    """Prepared again if these keywords may have been pruned, or are phrases that it has not joined.

    Only texts can be. A subset, or a corpus read with a model's encoder, keeps its vocabulary on purpose.
    """
    lacking = sorted(set(entries) - set(corpus.encoder.rules.keywords))
    is_fixed = corpus.texts is None or "min_df" not in corpus._report
    if is_fixed or not lacking or (corpus.encoder.ids_of(lacking) >= 0).all():
        return corpus
    if corpus not in _with_keywords or _with_keywords[corpus].encoder.rules.keywords != entries:
        source = replace(_source_of(corpus), columns=corpus.encoder.columns)
        _with_keywords[corpus] = replace(
            Corpus.of(source, corpus.options, keywords=entries), _log=corpus._log
        )
    return _with_keywords[corpus]


def as_fitted(corpus: Corpus, encoder: Encoder) -> Corpus:
    """The corpus as a model with keywords prepared it, if it did. Any other corpus comes back as it is."""
    again = with_keywords(corpus, encoder.rules.keywords)
    return again if again.encoder == encoder else corpus


def encoded_by(corpus: Corpus, encoder: Encoder) -> Corpus:
    if corpus.options.passage:  # which only a reading from scratch cuts
        corpus = as_fitted(corpus, encoder)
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
    rows = corpus.rows.drop("status")
    return Source(content, rows, *roles, columns, Log(), None, corpus.index, corpus.input_rows)
