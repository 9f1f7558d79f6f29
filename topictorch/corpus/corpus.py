"""The Corpus: documents as tokens and counts, beside the input rows that they came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from topictorch.corpus import cache, copies, inputs, prepare, summary
from topictorch.corpus.arrangement import Parts, arranged
from topictorch.corpus.notes import Remarks, counted
from topictorch.corpus.options import DataOptions
from topictorch.corpus.readers.columns import as_strings
from topictorch.corpus.readers.frames import column_of, table_of
from topictorch.corpus.readers.row_keys import in_order_of
from topictorch.corpus.source import Content, Counted, Source, source_of
from topictorch.corpus.text.encoder import Encoder
from topictorch.corpus.texts import Texts, taken
from topictorch.corpus.tokens import Tokens, column_sums, offsets_of
from topictorch.errors import InputError, warn
from topictorch.storage.checksums import digest

OK, _PRUNED = "ok", "no words left after pruning"
# What a topic needs to be found reliably. A fit warns only below half the tokens: 5,000 tweets for 20 topics.
DOCUMENTS_PER_TOPIC, TOKENS_PER_TOPIC = 30, 2000


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """Immutable. A *row* is a row of the input; a *document* is what a method is fitted to.

    They are the same unless rows were cut into passages, pooled or deduplicated.
    """

    encoder: Encoder
    options: DataOptions
    counts: sparse.csr_matrix  # documents x words
    row_counts: sparse.csr_matrix  # rows x words
    rows: pl.DataFrame  # id, the user's columns, status
    texts: Texts | None
    dates: pl.Series | None
    groups: pl.Series | None
    clusters: pl.Series | None
    source_rows: np.ndarray  # the row that each document came from; a pool's first
    _tokens: Tokens | None
    row_tokens: Tokens | None
    first_copies: np.ndarray  # per row: the first row with the same content
    _ties: np.ndarray  # per document: equal where they are known to belong together
    _pools: np.ndarray | None = None  # per row: equal for the rows of one pool
    index: Any = None  # pandas', if the rows came from pandas
    _report: dict[str, Any] = field(default_factory=dict)
    _remarks: Remarks = field(default_factory=Remarks)
    _cache_key: str | None = None

    @classmethod
    def from_texts(cls, texts: Any, ids: Any = None, metadata: Any = None, **options: Any) -> "Corpus":
        """`metadata` is a frame or a dict of columns, with a row for each text."""
        return cls.of(*_from_python(texts, inputs.as_texts(texts), ids, metadata, options))

    @classmethod
    def from_tokens(cls, lists: Any, ids: Any = None, metadata: Any = None, **options: Any) -> "Corpus":
        """Words are kept as given: none is pruned or removed unless an option asks for it."""
        return cls.of(
            *_from_python(lists, inputs.as_token_lists(lists), ids, metadata, {"max_words": None, **options})
        )

    @classmethod
    def from_counts(
        cls, matrix: Any, vocabulary: Any, ids: Any = None, metadata: Any = None, **options: Any
    ) -> "Corpus":
        """`matrix` is documents x words. Words keep their order, and all stay unless an option asks."""
        words = inputs.as_vocabulary(vocabulary)
        content = Counted(inputs.as_counts(matrix, len(words)), words)
        return cls.of(*_from_python(matrix, content, ids, metadata, {"max_words": None, **options}))

    @classmethod
    def of(
        cls, source: Source, options: DataOptions, encoder: Encoder | None = None, use_cache: bool = False
    ) -> "Corpus":
        """Learn a vocabulary from `source`, or use `encoder`'s, and arrange its rows into documents."""
        options = replace(options, **source.columns)
        if encoder is None:
            prepared = prepare.prepare(source.content, options, source.remarks, use_cache)
            encoder = replace(prepared.encoder, columns=source.columns)
        else:
            prepared = prepare.apply(source.content, encoder)
        n_rows, row_counts, row_tokens = source.rows.height, prepared.counts, prepared.tokens
        pieces = Parts(prepared.counts, prepared.tokens, np.repeat(np.arange(n_rows), prepared.pieces))
        if row_tokens is not None and len(row_tokens) > n_rows:
            row_tokens = row_tokens.grouped(offsets_of(prepared.pieces))
            row_counts = row_tokens.count(row_counts.shape[1])
        documents = arranged(pieces, prepared.first_copies if options.deduplicate else None, source.pools)

        for sentence in source.remarks.warnings:
            warn(sentence)
        texts = source.content if isinstance(source.content, Texts) else None
        status = _status(row_counts, prepared, texts)
        if source.unread is not None:
            status = source.unread.cast(pl.String).fill_null(status).alias("status")
        return cls(
            encoder=encoder,
            options=options,
            counts=documents.counts,
            row_counts=row_counts,
            rows=source.rows.with_columns(status),
            texts=texts,
            dates=source.dates,
            groups=source.groups,
            clusters=source.clusters,
            source_rows=documents.rows,
            _tokens=documents.tokens,
            row_tokens=row_tokens,
            first_copies=prepared.first_copies,
            _ties=documents.rows,
            _pools=source.pools,
            index=source.index,
            _report=prepared.report,
            _remarks=source.remarks,
            _cache_key=prepared.cache_key,
        )

    def __len__(self) -> int:
        return self.rows.height

    def __repr__(self) -> str:
        n_documents, n_ok = self.counts.shape[0], (self.rows["status"] == OK).sum()
        parts = [
            counted(len(self), "row") + (f" ({len(self) - n_ok:,} without words)" if n_ok < len(self) else "")
        ]
        parts += [counted(n_documents, "document") + " to fit"] * (n_documents != len(self))
        parts += [counted(len(self.vocabulary), "term"), counted(self.n_tokens, "token")]
        return f"Corpus({', '.join(parts)})"

    @property
    def vocabulary(self) -> list[str]:
        return self.encoder.vocabulary

    @property
    def tokens(self) -> np.ndarray | None:
        """All documents' word ids in order, one document after another; None if the input was counts."""
        return None if self._tokens is None else self._tokens.ids

    @cached_property
    def offsets(self) -> np.ndarray:
        """Document i is tokens[offsets[i]:offsets[i + 1]]."""
        if self._tokens is not None:
            return self._tokens.offsets
        return offsets_of(self.counts @ np.ones(self.counts.shape[1], self.counts.dtype))

    @property
    def n_tokens(self) -> int:
        return int(self.offsets[-1])

    @cached_property
    def fingerprint(self) -> str:
        """Equal for corpora that give a fit the same documents and vocabulary."""
        return self._digest(self.counts, self._tokens)

    @cached_property
    def row_fingerprint(self) -> str:
        """The same for the input rows, on which coherence is counted."""
        return (
            self.fingerprint
            if self.counts is self.row_counts
            else self._digest(self.row_counts, self.row_tokens)
        )

    def _digest(self, counts: sparse.csr_matrix, tokens: Tokens | None) -> str:
        if tokens is not None:
            return digest(self.vocabulary, tokens.offsets, tokens.ids)
        return digest(self.vocabulary, counts.indptr, counts.indices, counts.data)

    @cached_property
    def row_copy_groups(self) -> np.ndarray:
        """A number per row, shared by copies and near-copies."""
        key = self._cache_key and f"{self._cache_key}-copies"
        return cache.remembered(
            key,
            lambda: {
                "groups": copies.near_copies(self.row_counts, self.row_tokens, self.vocabulary, self.texts)
            },
        )["groups"]

    @cached_property
    def copy_groups(self) -> np.ndarray:
        """A number per document, shared by copies, near-copies and the passages of one row."""
        labels = [self._ties, self.row_copy_groups[self.source_rows]]
        if self.counts is not self.row_counts:
            own = copies.near_copies(self.counts, self._tokens)
            labels = [own] if self.options.pool else [*labels, own]
        everyone = np.arange(self.counts.shape[0])
        return copies.groups_of(
            len(everyone), [(everyone, copies.first_copies(pl.Series(each))) for each in labels]
        )

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What was read, what was dropped and why, as plain JSON values."""
        return summary.facts(self, self._report, self.first_copies, self._remarks)

    @cached_property
    def notes(self) -> list[str]:
        """The summary as sentences. Its warnings are not among them: they were raised on reading."""
        return summary.sentences(self.summary, self.options)

    def tfidf(self, unit_rows: bool = True) -> sparse.csr_matrix:
        """count x log(N / df), as the linear methods see it. N leaves out empty documents."""
        counts, frequency = self.counts, column_sums(self.counts)[0]
        lengths = np.diff(counts.indptr)
        idf = np.log(np.count_nonzero(lengths) / np.maximum(frequency, 1)).astype(np.float32)
        weights = counts.astype(np.float32)
        weights.data *= idf[counts.indices]
        if unit_rows:
            norms = np.sqrt(weights.power(2) @ np.ones(len(idf), np.float32))
            weights.data /= np.repeat(np.where(norms > 0, norms, 1), lengths)
        return weights

    def subset(self, rows: Any) -> "Corpus":
        """The input rows at these indices or under this mask, cut up, pooled or deduplicated as before."""
        if self.index is not None and hasattr(rows, "iloc") and np.asarray(rows).dtype == bool:
            inputs.require_aligned(self.index, rows.index)
        chosen = inputs.positions_in(rows, len(self))
        whole = Parts(self.row_counts, self.row_tokens, np.arange(len(self))).take(chosen)
        pieces = replace(whole, rows=np.arange(len(chosen)))
        if self.options.passage:  # a copy that was left out has the passages of its first
            owners = self.first_copies[chosen] if self.options.deduplicate else chosen
            by_row = Tokens(
                np.arange(len(self.source_rows)), self.source_rows.searchsorted(range(len(self) + 1))
            )
            own = by_row.take(owners)
            pieces = replace(self._documents.take(own.ids), rows=np.repeat(pieces.rows, own.lengths))
        first = copies.first_copies(pl.Series(self.first_copies[chosen]))
        pools = None if self._pools is None else self._pools[chosen]
        documents = arranged(pieces, first if self.options.deduplicate else None, pools)
        return self._part(chosen, whole, documents, first, _ties=chosen[documents.rows], _pools=pools)

    def documents_as_rows(self, chosen: np.ndarray) -> "Corpus":
        """The documents under this mask, without their texts, for fitting to some and measuring on others."""
        documents = self._documents.take(np.flatnonzero(chosen))
        own, status = np.arange(len(documents.rows)), np.where(np.diff(documents.counts.indptr), OK, _PRUNED)
        options = replace(self.options, passage=None, pool=None, deduplicate=False)
        as_rows, further = replace(documents, rows=own), {"options": options, "_ties": self._ties[chosen]}
        part = replace(self, texts=None)._part(documents.rows, as_rows, as_rows, own, _pools=None, **further)
        return replace(part, rows=part.rows.with_columns(status=pl.Series(status, dtype=pl.String)))

    @property
    def _documents(self) -> Parts:
        return Parts(self.counts, self._tokens, self.source_rows)

    def _part(
        self, rows: np.ndarray, whole: Parts, documents: Parts, first: np.ndarray, **further: Any
    ) -> "Corpus":
        """With the columns of these `rows`, whose own counts and tokens are `whole`."""

        def gathered(column: pl.Series | None) -> pl.Series | None:
            return None if column is None else column.gather(rows)

        return replace(
            self,
            counts=documents.counts,
            row_counts=whole.counts,
            rows=self.rows[rows],
            texts=None if self.texts is None else taken(self.texts, rows),
            dates=gathered(self.dates),
            groups=gathered(self.groups),
            clusters=gathered(self.clusters),
            source_rows=documents.rows,
            _tokens=documents.tokens,
            row_tokens=whole.tokens,
            first_copies=first,
            index=None if self.index is None else self.index[rows],
            _report={},
            _remarks=Remarks(),
            _cache_key=None,
            **further,
        )

    def warn_if_small(self, k: int, option: str = "k") -> None:
        n_documents = int(np.count_nonzero(np.diff(self.counts.indptr)))
        bearable = min(n_documents // DOCUMENTS_PER_TOPIC, self.n_tokens // (TOKENS_PER_TOPIC // 2))
        if k <= max(bearable, 1):
            return
        advice = [
            "pool by more columns" if self.options.pool else "add documents",
            *[f"try {option}={bearable} or less"] * (bearable > 1),
        ]
        if self.tokens is not None and self.n_tokens > 500 * n_documents and not self.options.pool:
            advice.append("cut long texts with data.passage=240")
        warn(
            f"The corpus ({counted(n_documents, 'document')}, {counted(self.n_tokens, 'token')}) is small "
            f"for {k:,} topics, which may change from seed to seed: 20 topics want about 600 articles or "
            f"5,000 tweets; {', or '.join(advice)}."
        )


def _from_python(
    documents: Any, content: Content, ids: Any, metadata: Any, given: Mapping[str, Any]
) -> tuple[Source, DataOptions]:
    options = DataOptions.of(given)
    table = pl.DataFrame() if metadata is None else table_of(metadata)
    if ids is not None:
        names = as_strings(column_of("id", inputs.listed(ids)))
        labels = inputs.pandas_index(metadata)
        if (
            labels is not None
            and labels.inferred_type == "string"
            and not {"id", labels.name} & {*table.columns}
        ):
            table = table.with_columns(column_of("id", labels))
        table = in_order_of(names, table)
        if table.width and table.height != len(names):
            raise InputError(f"There are {len(names):,} ids, but {table.height:,} rows of metadata.")
        table = pl.DataFrame([names, *(column for column in table if column.name != "id")])
    index = inputs.pandas_index(documents, metadata, ids)
    return replace(source_of(table, content, options, Remarks()), index=index), options


def _status(row_counts: sparse.csr_matrix, prepared: prepare.Prepared, texts: Texts | None) -> pl.Series:
    reasons = [OK, "no known words" if "unknown_words" in prepared.report else _PRUNED]
    reasons += ["only stop words or numbers", "no text" if texts is not None else "no words"]
    reason = np.where(np.diff(row_counts.indptr) > 0, 0, np.where(prepared.n_terms > 0, 1, 3))
    if texts is not None:
        wordless = np.flatnonzero(reason == 3)
        reason[wordless[texts.gather(wordless).str.contains(r"\S").fill_null(False).to_numpy()]] = 2
    return pl.Series("status", reasons).gather(reason)
