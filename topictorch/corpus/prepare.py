"""From input rows to encoded rows: learn a vocabulary, or apply a saved one."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy import sparse

from topictorch.corpus import cache, copies, room
from topictorch.corpus.inputs import sum_columns
from topictorch.corpus.notes import Remarks
from topictorch.corpus.options import DataOptions
from topictorch.corpus.source import Content, Counted
from topictorch.corpus.text.encoder import Encoder
from topictorch.corpus.text.lexicon import GivenWords, Lexicon
from topictorch.corpus.text.rules import Sieve, TextRules
from topictorch.corpus.text.vocabulary import learn, prune
from topictorch.corpus.text.word_lists import rules_for
from topictorch.corpus.texts import Texts, sizes_of, taken
from topictorch.corpus.tokens import Tokens, column_sums
from topictorch.errors import InputError
from topictorch.storage.checksums import digest

_MIN_CACHED_BYTES = 200_000  # less text is prepared as fast as it is loaded
_SHAPING = ("phrases", "max_phrases", "min_df", "max_df", "max_words", "passage")
_EXAMPLES = 30

Ordered = Texts | list[list[str]]  # content that has word order


@dataclass(frozen=True)
class Prepared:
    encoder: Encoder
    counts: sparse.csr_matrix  # a row for each input row, or for each passage
    tokens: Tokens | None  # likewise
    pieces: np.ndarray  # per input row: 1, or its passages
    n_terms: np.ndarray  # per input row, before pruning
    first_copies: np.ndarray  # per input row: the first row with the same content
    report: dict[str, Any]
    cache_key: str | None = None


def prepare(content: Content, options: DataOptions, remarks: Remarks, use_cache: bool = False) -> Prepared:
    """Learn a vocabulary from `content` and encode it."""
    rules = rules_for(content, options, remarks)
    if isinstance(content, Counted):
        return _prepare_counts(content, rules, options)
    _check_room(content, rules, copied=bool(options.passage or options.pool or options.deduplicate))
    key = _cache_key(content, rules, options) if use_cache and options.cache else None
    saved = cache.remembered(key, lambda: _learned(content, rules, options))
    encoder = Encoder.from_json(saved["encoder"])
    tokens = Tokens(saved.pop("ids").astype(np.int32), saved["offsets"])
    counts, first = tokens.count(len(encoder.vocabulary)), saved["first"]
    n_terms = np.add.reduceat(saved["n_terms"], np.cumsum(saved["pieces"]) - saved["pieces"])
    return Prepared(encoder, counts, tokens, saved["pieces"], n_terms, first, saved["report"], key)


def _cache_key(content: Ordered, rules: TextRules, options: DataOptions) -> str | None:
    if isinstance(content, list) or sizes_of(content).sum() < _MIN_CACHED_BYTES:
        return None
    settings = asdict(rules), [getattr(options, name) for name in _SHAPING]
    return f"{cache.name_of(content)}-{digest(settings)[:32]}"


def _learned(content: Ordered, rules: TextRules, options: DataOptions) -> cache.Entry:
    lexicon = Lexicon()
    if isinstance(content, list):
        given = Tokens.join(GivenWords(lexicon).batches(content))
        first, learned = copies.first_equal(given), learn([given], lexicon, rules, options)
    else:
        first = copies.first_copies(content)
        learned = learn(rules.scanner(lexicon).batches(content), lexicon, rules, options)
    return {
        **{name: getattr(learned, name) for name in ("pieces", "n_terms", "report")},
        # Counting again is as quick as loading the counts, and ids of two bytes let far more be cached.
        "ids": learned.tokens.ids.astype(np.min_scalar_type(len(learned.encoder.vocabulary))),
        "offsets": learned.tokens.offsets,
        "first": first,
        "encoder": learned.encoder.to_json(),
    }


def apply(content: Content, encoder: Encoder) -> Prepared:
    """Encode `content` with a vocabulary that is already fixed."""
    width = len(encoder.vocabulary)
    if isinstance(content, Counted):
        ids, totals = encoder.ids_of(content.vocabulary), column_sums(content.counts)[1]
        counts, tokens = sum_columns(content.counts, ids, width), None
        n_terms = np.diff(content.counts.indptr)
        unknown = {content.vocabulary[i]: int(totals[i]) for i in np.flatnonzero((ids < 0) & (totals > 0))}
        first = copies.first_equal_rows(content.counts)
    else:
        _check_room(content, encoder.rules, is_learning=False)
        encoded = encoder.encode(content)
        counts, tokens, n_terms = encoded.tokens.count(width), encoded.tokens, encoded.n_terms
        unknown = encoded.unknown
        if isinstance(content, list):
            first = copies.first_equal(Tokens.join(GivenWords(Lexicon()).batches(content)))
        else:
            first = copies.first_copies(content)
    commonest = sorted(unknown, key=lambda word: (-unknown[word], word))[:_EXAMPLES]
    report = {
        "unknown_words": {"terms": len(unknown), "tokens": sum(unknown.values()), "examples": commonest}
    }
    return Prepared(encoder, counts, tokens, np.ones(len(first), np.int64), n_terms, first, report)


def _check_room(content: Ordered, rules: TextRules, copied: bool = False, is_learning: bool = True) -> None:
    """`copied` says that documents will be held beside the rows. One text in 100 is counted."""
    if isinstance(content, list):
        n_tokens, n_scanned = sum(map(len, content)), 0
    elif (sizes := sizes_of(content)).sum() > room.SMALL_BYTES:
        lexicon, rows = Lexicon(), np.flatnonzero(sizes)[::100]
        sieve, batches = Sieve(rules, lexicon), rules.scanner(lexicon).batches(taken(content, rows))
        in_sample = np.sum([(len(sieve.runs(batch)[0].linked), len(batch.ids)) for batch in batches], 0)
        n_tokens, n_scanned = (round(n / sizes[rows].sum() * sizes.sum()) for n in in_sample)
    else:
        return
    # While spellings are settled, every word and break is held, at 4 bytes each.
    needed = max(n_tokens * room.BYTES_A_TOKEN * (1 + copied), 4 * n_scanned * is_learning)
    room.require_room(needed, f"A corpus of about {n_tokens:,} tokens")


def _prepare_counts(content: Counted, rules: TextRules, options: DataOptions) -> Prepared:
    for name in ("passage", "phrases", "phrase_list"):
        if getattr(options, name):
            raise InputError(f"data.{name} needs the order of words, which counts do not have; leave it out.")
    counts, words = content.counts, content.vocabulary
    first = copies.first_equal_rows(counts)
    entries, totals = Tokens.of_entries(counts), column_sums(counts)[1]
    wanted = np.array(rules.kept(words, 0), int) >= 0
    pruned = prune(entries, counts.data, words, wanted, rules, options)
    encoder = Encoder(pruned.terms, rules, (), tuple(pruned.stems) if rules.stemmer else None)
    n_stopped = int(totals[~wanted].sum()) + pruned.n_unwanted
    report = {"words": int(totals.sum()), "stop_word_tokens": n_stopped, **pruned.report}
    n_terms = counts @ wanted
    kept = sum_columns(counts, pruned.new_ids, len(pruned.terms))
    return Prepared(encoder, kept, None, np.ones(len(first), np.int64), n_terms, first, report)
