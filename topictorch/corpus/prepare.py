"""From input rows to documents: learn or apply a vocabulary, then cut, pool or deduplicate the rows."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from topictorch.corpus import cache, copies, inputs
from topictorch.corpus.inputs import CountMatrix, sum_columns
from topictorch.corpus.notes import Log
from topictorch.corpus.options import DataOptions
from topictorch.corpus.source import Content
from topictorch.corpus.text.encoder import Encoder
from topictorch.corpus.text.keywords import with_spellings
from topictorch.corpus.text.lexicon import Lexicon, Pretokenized
from topictorch.corpus.text.rules import TextRules, WordFilter, rules_for
from topictorch.corpus.text.storage import Texts, select_texts, sizes_of
from topictorch.corpus.text.vocabulary import N_EXAMPLES, learn, prune
from topictorch.corpus.tokens import Tokens, column_sums, offsets_of
from topictorch.errors import InputError
from topictorch.storage.checksums import digest

OK, PRUNED = "ok", "no words left after pruning"  # of a row
_MIN_CACHED_BYTES = 200_000  # less text is prepared as fast as it is loaded
_BYTES_A_TOKEN = 12  # its id, and at worst an entry of the counts
_KEY_OPTIONS = ("phrases", "max_phrases", "min_df", "max_df", "max_words", "passage")

Ordered = Texts | list[list[str]]  # content that has word order


@dataclass(frozen=True)
class Documents:
    """Input rows, their passages, or their pools."""

    counts: sparse.csr_matrix
    tokens: Tokens | None
    rows: np.ndarray  # the row that each came from; a pool's first

    def take(self, chosen: np.ndarray) -> "Documents":
        tokens = None if self.tokens is None else self.tokens.take(chosen)
        return Documents(self.counts[chosen], tokens, self.rows[chosen])


@dataclass(frozen=True)
class Prepared:
    encoder: Encoder
    counts: sparse.csr_matrix  # a row for each input row, or for each passage
    tokens: Tokens | None  # likewise
    n_terms: np.ndarray  # per input row, before pruning
    first_copies: np.ndarray  # per input row: the first row with the same content
    report: dict[str, Any]
    n_passages: np.ndarray | int = 1  # per input row
    cache_key: str | None = None


def prepare(
    content: Content, options: DataOptions, log: Log, use_cache: bool = False, keywords: Sequence[str] = ()
) -> Prepared:
    """Learn a vocabulary from `content` and encode it. Whatever `keywords` stand for is never pruned."""
    rules = rules_for(content if isinstance(content, Texts) else None, options, log, keywords)
    if isinstance(content, CountMatrix):
        return _prepare_counts(content, rules, options)
    _check_memory(content, rules, copied=bool(options.passage or options.pool or options.deduplicate))
    key = _cache_key(content, rules, options) if use_cache and options.cache else None
    entry = cache.load_or_compute(key, lambda: _learn_entry(content, rules, options))
    encoder = Encoder.from_json(entry["encoder"])
    tokens = Tokens(entry.pop("ids").astype(np.int32), entry["offsets"])
    counts, first = tokens.count(len(encoder.vocabulary)), entry["first"]
    n_terms = np.add.reduceat(entry["n_terms"], np.cumsum(entry["n_passages"]) - entry["n_passages"])
    return Prepared(encoder, counts, tokens, n_terms, first, entry["report"], entry["n_passages"], key)


def _cache_key(content: Ordered, rules: TextRules, options: DataOptions) -> str | None:
    if isinstance(content, list) or sizes_of(content).sum() < _MIN_CACHED_BYTES:
        return None
    settings = asdict(rules), [getattr(options, name) for name in _KEY_OPTIONS]
    return f"{cache.texts_key(content)}-{digest(settings)[:32]}"


def _learn_entry(content: Ordered, rules: TextRules, options: DataOptions) -> cache.Entry:
    lexicon = Lexicon()
    if isinstance(content, list):
        given = Tokens.join(Pretokenized(lexicon).batches(content))
        first, learned = copies.first_equal(given), learn([given], lexicon, rules, options)
    else:
        first = copies.first_copies(content)
        learned = learn(rules.tokenizer(lexicon).batches(content), lexicon, rules, options)
    return {
        **{name: getattr(learned, name) for name in ("n_passages", "n_terms", "report")},
        # Counting again is as quick as loading the counts, and ids of two bytes let far more be cached.
        "ids": learned.tokens.ids.astype(np.min_scalar_type(len(learned.encoder.vocabulary))),
        "offsets": learned.tokens.offsets,
        "first": first,
        "encoder": learned.encoder.to_json(),
    }


def apply(content: Content, encoder: Encoder) -> Prepared:
    """Encode `content` with a vocabulary that is already fixed."""
    width = len(encoder.vocabulary)
    if isinstance(content, CountMatrix):
        ids, totals = encoder.ids_of(content.vocabulary), column_sums(content.counts)[1]
        counts, tokens = sum_columns(content.counts, ids, width), None
        n_terms = np.diff(content.counts.indptr)
        unknown = {content.vocabulary[i]: int(totals[i]) for i in np.flatnonzero((ids < 0) & (totals > 0))}
        first = copies.first_equal(content.counts)
    else:
        _check_memory(content, encoder.rules, is_learning=False)
        encoded = encoder.encode(content)
        counts, tokens, n_terms = encoded.tokens.count(width), encoded.tokens, encoded.n_terms
        unknown = encoded.unknown
        if isinstance(content, list):
            first = copies.first_equal(Tokens.join(Pretokenized(Lexicon()).batches(content)))
        else:
            first = copies.first_copies(content)
    commonest = sorted(unknown, key=lambda word: (-unknown[word], word))[:N_EXAMPLES]
    report = {"terms": len(unknown), "tokens": sum(unknown.values()), "examples": commonest}
    return Prepared(encoder, counts, tokens, n_terms, first, {"unknown_words": report})


def _check_memory(content: Ordered, rules: TextRules, copied: bool = False, is_learning: bool = True) -> None:
    """`copied` says that documents will be held beside the rows. One text in 100 is counted."""
    if isinstance(content, list):
        n_tokens, n_scanned = sum(map(len, content)), 0
    elif (sizes := sizes_of(content)).sum() > inputs.SMALL_BYTES:
        lexicon, rows = Lexicon(), np.flatnonzero(sizes)[::100]
        filtered = WordFilter(rules, lexicon).apply
        batches = rules.tokenizer(lexicon).batches(select_texts(content, rows))
        in_sample = np.sum([(len(filtered(batch)[0].linked), len(batch.ids)) for batch in batches], 0)
        n_tokens, n_scanned = (round(n / sizes[rows].sum() * sizes.sum()) for n in in_sample)
    else:
        return
    # While spellings are settled, every word and break is held, at 4 bytes each.
    needed = max(n_tokens * _BYTES_A_TOKEN * (1 + copied), 4 * n_scanned * is_learning)
    inputs.require_memory(needed, f"A corpus of about {n_tokens:,} tokens", len(content))


def _prepare_counts(content: CountMatrix, rules: TextRules, options: DataOptions) -> Prepared:
    for name in ("passage", "phrases", "phrase_list"):
        if getattr(options, name) not in (None, False, "auto"):
            raise InputError(f"data.{name} needs the order of words, which counts do not have; leave it out.")
    counts, words = content.counts, content.vocabulary
    rules = with_spellings(rules, words) if rules.keywords else rules
    first = copies.first_equal(counts)
    entries, totals = Tokens.of_entries(counts), column_sums(counts)[1]
    wanted = np.array(rules.number_words(words, 0), int) >= 0
    pruned = prune(entries, counts.data, words, rules.stems(words), wanted, rules, options)
    encoder = Encoder(pruned.terms, rules, (), tuple(pruned.stems) if rules.stemmer else None)
    n_stopped = int(totals[~wanted].sum()) + pruned.n_unwanted
    report = {"words": int(totals.sum()), "stop_word_tokens": n_stopped, **pruned.report}
    n_terms = counts @ wanted
    reduced = sum_columns(counts, pruned.new_ids, len(pruned.terms))
    return Prepared(encoder, reduced, None, n_terms, first, report)


def arrange_documents(
    parts: Documents, first_copies: np.ndarray | None, pools: np.ndarray | None
) -> Documents:
    """`parts` are the rows or their passages. With `first_copies`, the later copies are left out.

    Rows that have the same number in `pools` are joined.
    """
    chosen = np.arange(len(parts.rows))
    if first_copies is not None:
        chosen = chosen[first_copies[parts.rows] == parts.rows]
    if pools is None:
        return parts if len(chosen) == len(parts.rows) else parts.take(chosen)
    chosen = chosen[np.argsort(pools[chosen], kind="stable")]
    members, edges = parts.take(chosen), offsets_of(np.unique(pools[chosen], return_counts=True)[1])
    ones = np.ones(len(chosen), members.counts.dtype)
    membership = sparse.csr_matrix((ones, np.arange(len(chosen)), edges), (len(edges) - 1, len(chosen)))
    counts = membership @ members.counts
    counts.sort_indices()
    tokens = None if members.tokens is None else members.tokens.grouped(edges)
    return Documents(counts, tokens, members.rows[edges[:-1]])


def row_status(row_counts: sparse.csr_matrix, prepared: Prepared, texts: Texts | None) -> pl.Series:
    reasons = [OK, "no known words" if "unknown_words" in prepared.report else PRUNED]
    reasons += ["only stop words or numbers", "no text" if texts is not None else "no words"]
    reason = np.where(np.diff(row_counts.indptr) > 0, 0, np.where(prepared.n_terms > 0, 1, 3))
    if texts is not None:
        wordless = np.flatnonzero(reason == 3)
        reason[wordless[texts.gather(wordless).str.contains(r"\S").fill_null(False).to_numpy()]] = 2
    return pl.Series("status", reasons).gather(reason)
