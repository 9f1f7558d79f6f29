"""The Corpus: documents as tokens and counts, beside the input rows that they came from."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from topictorch.blocks import row_lengths
from topictorch.corpus import cache, copies, inputs, prepare
from topictorch.corpus.inputs import CountMatrix, is_frame
from topictorch.corpus.keywords import entries_of, read_keywords
from topictorch.corpus.notes import Log, counted
from topictorch.corpus.options import DataOptions
from topictorch.corpus.prepare import OK, PRUNED, Documents, arrange_documents, row_status
from topictorch.corpus.source import Content, Source, opened, source_from_lists
from topictorch.corpus.summary import find_boilerplate, sentences
from topictorch.corpus.text.encoder import EncodedRows, Encoder
from topictorch.corpus.text.segmenting import has_hangul
from topictorch.corpus.text.storage import Texts, select_texts
from topictorch.corpus.tokens import Tokens, column_sums, offsets_of
from topictorch.errors import InputError, warn
from topictorch.storage.checksums import digest

# What a topic needs to be found reliably. A fit warns only below half the tokens: 5,000 tweets for 20 topics.
DOCUMENTS_PER_TOPIC, TOKENS_PER_TOPIC = 30, 2000

DEMO = Path(__file__).parent / "demo" / "sotu_passages.csv.gz"
_DEMO_COLUMNS = {"group": "party", "cluster": "date"}
_DEMO_CREDIT = (
    "This is the demo corpus: State of the Union addresses, transcribed by the American Presidency Project "
    "and packaged by Mark Alfano and Brian Ballsun-Stanton. Set data.path to use your own."
)


@dataclass(frozen=True, eq=False, repr=False)
class Corpus(EncodedRows):
    """Immutable. A *row* is a row of the input; a *document* is what a method is fitted to.

    They are the same unless rows were cut into passages, pooled or deduplicated. EncodedRows gives the
    fields `encoder`, `row_counts` and `texts`.
    """

    options: DataOptions
    counts: sparse.csr_matrix  # documents x words
    rows: pl.DataFrame  # id, the user's columns, status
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
    input_rows: int | None = None  # if the rows are a sample: how many they were drawn from
    _report: dict[str, Any] = field(default_factory=dict)
    _log: Log = field(default_factory=Log)
    _cache_key: str | None = None

    @classmethod
    def from_texts(cls, texts: Any, ids: Any = None, metadata: Any = None, **options: Any) -> "Corpus":
        """`metadata` is a frame or a dict of columns, with a row for each text."""
        return cls._from(texts, inputs.as_texts(texts), ids, metadata, **options)

    @classmethod
    def from_tokens(cls, lists: Any, ids: Any = None, metadata: Any = None, **options: Any) -> "Corpus":
        """Words are kept as given: none is pruned or removed unless an option asks for it."""
        return cls._from(lists, inputs.as_token_lists(lists), ids, metadata, **{"max_words": None, **options})

    @classmethod
    def from_counts(
        cls, matrix: Any, vocabulary: Any, ids: Any = None, metadata: Any = None, **options: Any
    ) -> "Corpus":
        """`matrix` is documents x words. Words keep their order, and all stay unless an option asks."""
        words = inputs.as_vocabulary(vocabulary)
        content = CountMatrix(inputs.as_counts(matrix, len(words)), words)
        return cls._from(matrix, content, ids, metadata, **{"max_words": None, **options})

    @classmethod
    def _from(
        cls, given: Any, content: Content, ids: Any, metadata: Any, /, keywords: Any = None, **options: Any
    ) -> "Corpus":
        settings, entries = DataOptions.of(options), entries_of(read_keywords(keywords))
        return cls.of(source_from_lists(given, content, ids, metadata, settings), settings, keywords=entries)

    @classmethod
    def of(
        cls,
        source: Source,
        options: DataOptions,
        encoder: Encoder | None = None,
        use_cache: bool = False,
        keywords: Sequence[str] = (),
    ) -> "Corpus":
        """Learn a vocabulary from `source`, or use `encoder`'s, and arrange its rows into documents."""
        options = replace(options, **source.columns)
        if encoder is None:
            prepared = prepare.prepare(source.content, options, source.log, use_cache, keywords)
            encoder = replace(prepared.encoder, columns=source.columns)
        else:
            prepared = prepare.apply(source.content, encoder)
        n_rows, row_counts, row_tokens = source.rows.height, prepared.counts, prepared.tokens
        parts = Documents(prepared.counts, prepared.tokens, np.repeat(np.arange(n_rows), prepared.n_passages))
        if row_tokens is not None and len(row_tokens) > n_rows:
            row_tokens = row_tokens.grouped(offsets_of(prepared.n_passages))
            row_counts = row_tokens.count(row_counts.shape[1])
        first = prepared.first_copies
        documents = arrange_documents(parts, first if options.deduplicate else None, source.pools)

        for sentence in source.log.warnings:
            warn(sentence)
        texts = source.content if isinstance(source.content, Texts) else None
        status = row_status(row_counts, prepared, texts)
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
            first_copies=first,
            _ties=documents.rows,
            _pools=source.pools,
            index=source.index,
            input_rows=source.input_rows,
            _report=prepared.report,
            _log=source.log,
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
        return offsets_of(row_lengths(self.counts)) if self._tokens is None else self._tokens.offsets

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
        is_same = self.counts is self.row_counts
        return self.fingerprint if is_same else self._digest(self.row_counts, self.row_tokens)

    def _digest(self, counts: sparse.csr_matrix, tokens: Tokens | None) -> str:
        if tokens is not None:
            return digest(self.vocabulary, tokens.offsets, tokens.ids)
        return digest(self.vocabulary, counts.indptr, counts.indices, counts.data)

    @cached_property
    def row_copy_groups(self) -> np.ndarray:
        """A number per row, shared by copies and near-copies."""
        key = self._cache_key and f"{self._cache_key}-copies"
        rows = self.row_counts, self.row_tokens, self.vocabulary, self.texts
        return cache.load_or_compute(key, lambda: {"groups": copies.near_copies(*rows)})["groups"]

    @cached_property
    def copy_groups(self) -> np.ndarray:
        """A number per document, shared by copies, near-copies and the passages of one row."""
        labels = [self._ties, self.row_copy_groups[self.source_rows]]
        if self.counts is not self.row_counts:
            own = copies.near_copies(self.counts, self._tokens)
            labels = [own] if self.options.pool else [*labels, own]
        everyone = np.arange(self.counts.shape[0])
        return copies.groups_of(len(everyone), [(everyone, copies.first_alike(each)) for each in labels])

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What was read, what was dropped and why, as plain JSON values."""
        encoder, rules = self.encoder, self.encoder.rules
        has_words, is_first = np.diff(self.row_counts.indptr) > 0, self.first_copies == np.arange(len(self))
        distinct = np.flatnonzero(has_words & is_first)
        status = self.rows["status"].value_counts().sort("count", "status", descending=True)
        return {
            "rows": len(self),
            **({} if self.input_rows is None else {"input_rows": self.input_rows}),
            "documents": self.counts.shape[0],
            "status": dict(status.iter_rows()),
            "tokens": self.n_tokens,
            "terms": len(self.vocabulary),
            "phrases": len(encoder.phrase_terms),
            "word_order": self.tokens is not None,
            "languages": list(rules.languages),
            "korean": rules.korean if any(map(has_hangul, self.vocabulary)) and not rules.as_given else None,
            "mended": rules.mends and not rules.as_given,
            **self._report,
            "duplicates": int((has_words & ~is_first).sum()),
            "near_duplicates": len(distinct) - len(np.unique(self.row_copy_groups[distinct])),
            "boilerplate": [] if self.texts is None else find_boilerplate(self.texts, distinct, encoder),
            "reading": list(self._log.notes),
            "warnings": list(self._log.warnings),
        }

    @cached_property
    def notes(self) -> list[str]:
        """The summary as sentences. Its warnings are not among them: they were raised on reading."""
        return sentences(self.summary, self.options)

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
        whole = Documents(self.row_counts, self.row_tokens, np.arange(len(self))).take(chosen)
        parts = replace(whole, rows=np.arange(len(chosen)))
        if self.options.passage:  # a copy that was left out has the passages of its first
            owners = self.first_copies[chosen] if self.options.deduplicate else chosen
            edges = self.source_rows.searchsorted(range(len(self) + 1))
            own = Tokens(np.arange(len(self.source_rows)), edges).take(owners)
            parts = replace(self._documents.take(own.ids), rows=np.repeat(parts.rows, own.lengths))
        first = copies.first_alike(self.first_copies[chosen])
        pools = None if self._pools is None else self._pools[chosen]
        documents = arrange_documents(parts, first if self.options.deduplicate else None, pools)
        return self._part(chosen, whole, documents, first, _ties=chosen[documents.rows], _pools=pools)

    def documents_as_rows(self, chosen: np.ndarray) -> "Corpus":
        """The documents under this mask, without their texts, for fitting to some and measuring on others."""
        documents = self._documents.take(np.flatnonzero(chosen))
        own, status = np.arange(len(documents.rows)), np.where(np.diff(documents.counts.indptr), OK, PRUNED)
        options = replace(self.options, passage=None, pool=None, deduplicate=False)
        as_rows, changes = replace(documents, rows=own), {"options": options, "_ties": self._ties[chosen]}
        part = replace(self, texts=None)._part(documents.rows, as_rows, as_rows, own, _pools=None, **changes)
        return replace(part, rows=part.rows.with_columns(status=pl.Series(status, dtype=pl.String)))

    def with_clusters(self, clusters: pl.Series | None) -> "Corpus":
        """The copies that were found stay, since stored counts lack the word order to find them again."""
        other = replace(self, clusters=clusters)
        vars(other).update(
            {name: vars(self)[name] for name in {"row_copy_groups", "copy_groups"} & {*vars(self)}}
        )
        return other

    @property
    def _documents(self) -> Documents:
        return Documents(self.counts, self._tokens, self.source_rows)

    def _part(
        self, rows: np.ndarray, whole: Documents, documents: Documents, first: np.ndarray, **changes: Any
    ) -> "Corpus":
        """With the columns of these `rows`, whose own counts and tokens are `whole`."""

        def select(column: pl.Series | None) -> pl.Series | None:
            return None if column is None else column.gather(rows)

        return replace(
            self,
            counts=documents.counts,
            row_counts=whole.counts,
            rows=self.rows[rows],
            texts=None if self.texts is None else select_texts(self.texts, rows),
            dates=select(self.dates),
            groups=select(self.groups),
            clusters=select(self.clusters),
            source_rows=documents.rows,
            _tokens=documents.tokens,
            row_tokens=whole.tokens,
            first_copies=first,
            index=None if self.index is None else self.index[rows],
            input_rows=None,
            _report={},
            _log=Log(),
            _cache_key=None,
            **changes,
        )

    def warn_if_small(self, k: int, option: str = "k") -> None:
        n_documents = int(np.count_nonzero(np.diff(self.counts.indptr)))
        bearable = min(n_documents // DOCUMENTS_PER_TOPIC, self.n_tokens // (TOKENS_PER_TOPIC // 2))
        if k <= max(bearable, 1):
            return
        more = "add documents" if self.input_rows is None else "take a larger data.sample"
        advice = [
            "pool by more columns" if self.options.pool and self.input_rows is None else more,
            *[f"try {option}={bearable} or less"] * (bearable > 1),
        ]
        if self.tokens is not None and self.n_tokens > 500 * n_documents and not self.options.pool:
            advice.append("cut long texts with data.passage=240")
        warn(
            f"The corpus ({counted(n_documents, 'document')}, {counted(self.n_tokens, 'token')}) is small "
            f"for {k:,} topics, which may change from seed to seed: 20 topics want about 600 articles or "
            f"5,000 tweets; {', or '.join(advice)}."
        )


def read(
    path: Any = None,
    encoder: Encoder | None = None,
    *,
    keywords: Any = None,
    columns: Mapping[str, Any] = {},
    **options: Any,
) -> Corpus:
    """Read a file, folder, zip, glob or frame; with no `path`, the demo corpus.

    `options` are the `data.*` options. With a model's `encoder`, its vocabulary and text settings are used
    in place of new ones, and the columns that it was fitted with are looked for first; `columns`, from an
    encoder, does the latter alone. A method's `keywords` are never pruned, and their phrases become terms.
    """
    given, settings, log, usual = reading_of(path, encoder.columns if encoder else columns, options)
    entries = entries_of(read_keywords(keywords))
    with opened(given, settings, log, usual) as reading:
        source = reading.whole()
    del reading  # which may hold rows that are not wanted
    return Corpus.of(source, settings, encoder, True, entries)


def reading_of(
    path: Any, columns: Mapping[str, Any], options: Mapping[str, Any]
) -> tuple[Any, DataOptions, Log, dict[str, Any]]:
    """The path or table to read, the checked options, a log, and the columns to look for first."""
    path = DEMO if path is None else path
    is_path = isinstance(path, str | os.PathLike)
    if not (is_path or is_frame(path)):
        raise InputError(
            f"read takes a path or a table, not a {type(path).__name__}; see tt.Corpus.from_texts."
        )
    if is_path and not os.fspath(path).strip():
        raise InputError("data.path is blank; name a file or a folder, or leave it out for the demo corpus.")
    settings, log = DataOptions.of({**options, "path": path if is_path else None}), Log()
    usual = dict(columns)
    if settings.path == str(DEMO):
        usual |= _DEMO_COLUMNS
        log.note(_DEMO_CREDIT)
    return path, settings, log, usual
