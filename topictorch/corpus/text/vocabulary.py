"""Learning a vocabulary from a corpus: spellings, phrases, stems and pruning."""

import mmap
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from topictorch.corpus.options import DataOptions
from topictorch.corpus.text.encoder import Encoder
from topictorch.corpus.text.keywords import with_spellings
from topictorch.corpus.text.lexicon import Lexicon, Replacements
from topictorch.corpus.text.phrases import PhraseTrie, WordRuns, rake
from topictorch.corpus.text.rules import TextRules, WordFilter
from topictorch.corpus.text.segmenting import written
from topictorch.corpus.text.spellings import digest, splits_of
from topictorch.corpus.tokens import Tokens, sequences_with, tally
from topictorch.errors import InputError

# Stored configurations hold null for data.phrases and data.min_df, so what it means must stay.
# The words that a corpus needs for phrases. A phrase takes tokens from its words, and a small one has few.
_WORDS_FOR_PHRASES = {"auto": 20_000, None: 0}
# The fewest documents that a term must be in: the first limit for which there are this many.
_MIN_DF_BY_DOCUMENTS = {"auto": {2: 20, 1: 0}, None: {5: 100, 2: 20, 1: 0}}
# What data.max_df=null means, in a corpus of at least so many documents and terms.
_MAX_DF, _MAX_DF_DOCUMENTS, _MAX_DF_TERMS = 0.5, 50, 100
N_EXAMPLES = 30


@dataclass(frozen=True)
class Pruned:
    terms: list[str]
    stems: list[str]
    new_ids: np.ndarray  # each word's place in `terms`, or -1
    withheld: set[str]  # the stems that are frequent enough, but too common or unwanted
    n_unwanted: int  # tokens of the rules' stop terms
    report: dict[str, Any]


@dataclass(frozen=True)
class Learned:
    encoder: Encoder
    tokens: Tokens  # one sequence for each row, or for each passage
    n_passages: np.ndarray  # sequences per row
    n_terms: np.ndarray  # per sequence, before pruning
    report: dict[str, Any]


def learn(batches: Iterable[Tokens], lexicon: Lexicon, rules: TextRules, options: DataOptions) -> Learned:
    """Fit a vocabulary and encode with it. Copies count, so fitting them once costs no row its scores."""
    spellings = None if rules.as_given else CorpusSpellings(batches, lexicon, rules)
    if spellings:
        batches = spellings.batches()
        rules = replace(rules, stop_terms=spellings.as_spelled(rules.stop_terms))
    if rules.keywords:
        held = deque(batches)
        rules, batches = (
            with_spellings(rules, lexicon.words, held),
            (held.popleft() for _ in range(len(held))),
        )
    word_filter, cuts, n_words = WordFilter(rules, lexicon), [], 0

    def filtered() -> Iterator[WordRuns]:
        nonlocal n_words
        for batch in batches:
            runs, n_passages = word_filter.apply(batch, options.passage)
            cuts.append(n_passages)
            n_words += int(np.count_nonzero(batch.ids))
            yield runs

    runs = WordRuns.join(filtered())
    n_terms, n_content_words = runs.tokens.lengths, len(runs.linked)

    # Without stop words to end them, candidates are whole sentences.
    has_stop_words = bool(rules.stop_words) and not rules.as_given and n_content_words < n_words
    needed = _WORDS_FOR_PHRASES.get(options.phrases)
    use_rake = options.phrases if needed is None else has_stop_words and n_words >= needed
    phrases = list(rake(runs, lexicon))[: options.max_phrases] if use_rake else []
    terms = PhraseTrie(phrases, lexicon).merged(runs)
    stems, is_word = rules.stems(lexicon.words), np.arange(len(lexicon)) > 0
    pruned = prune(terms.tokens, None, lexicon.words, stems, is_word, rules, options)
    # A phrase too rare for the vocabulary gives its words back.
    frequent = {*pruned.stems, *pruned.withheld}
    keys = rules.stems([written(phrase) for phrase in phrases])
    if not frequent.issuperset(keys):
        phrases = [phrase for phrase, key in zip(phrases, keys, strict=True) if key in frequent]
        del terms
        terms = PhraseTrie(phrases, lexicon).merged(runs)
        pruned = prune(terms.tokens, None, lexicon.words, stems, is_word, rules, options)

    encoder = Encoder(pruned.terms, rules, tuple(phrases), tuple(pruned.stems) if rules.stemmer else None)
    if spellings:
        encoder = replace(encoder, readings=spellings.exceptions(encoder))
    del runs  # each is as large as the corpus
    report = {
        "words": n_words,
        "stop_word_tokens": n_words - n_content_words + pruned.n_unwanted,
        **pruned.report,
    }
    return Learned(encoder, terms.renumbered(pruned.new_ids).tokens, np.concatenate(cuts), n_terms, report)


def prune(
    documents: Tokens,
    times: np.ndarray | None,
    words: list[str],
    stems: list[str],
    is_candidate: np.ndarray,
    rules: TextRules,
    options: DataOptions,
) -> Pruned:
    """Choose the vocabulary among `words`. `times` is None for tokens, and else the count of each entry.

    Tokens' terms are put in alphabetical order. Counts keep theirs, and their words that never occur.
    """
    keep_order, places = times is not None, np.flatnonzero(is_candidate)
    names, stems = (list(compress(each, is_candidate.tolist())) for each in (words, stems))
    merged = np.full(len(words), -1)  # each word's place in `names`
    merged[places] = np.arange(len(places))
    if rules.stemmer:
        names, stems, merged[places] = _by_stem(names, stems, documents.frequencies(merged, times)[1])
    df, totals = documents.frequencies(merged, times)

    def documents_with(wanted: np.ndarray) -> int:
        return sequences_with(documents.ids, documents.offsets, np.append(wanted, False)[merged])

    n_documents = documents_with(df > 0)
    if not n_documents:
        raise InputError(
            "No document has a word to count, only stop words, numbers or nothing at all; "
            "check that data.text names the column of text."
        )
    min_df, max_df = _limits(documents_with, df, n_documents, rules, options)
    asked_for = set(rules.stems([*rules.keep_words, *map(written, rules.own_phrases)]))
    exempt = (df > 0) & _are_among(stems, asked_for)
    rare = (df < min_df) & ~exempt & (not keep_order or options.min_df not in _MIN_DF_BY_DOCUMENTS)
    common = (df > max_df * n_documents) & ~exempt & ~rare
    eligible = ~rare & ~common
    if not df[eligible].any():
        raise InputError(_nothing_left(df, n_documents, min_df, max_df))

    excess = np.zeros(len(names), bool)
    if options.max_words and eligible.sum() > options.max_words:
        by_name = np.array(sorted(np.flatnonzero(eligible).tolist(), key=names.__getitem__))
        ranked = by_name[np.lexsort((-totals[by_name], -df[by_name], ~exempt[by_name]))]
        excess[ranked[options.max_words :]] = True
    unwanted = eligible & ~excess & _are_among(stems, set(rules.stop_terms) - asked_for)
    is_selected = eligible & ~excess & ~unwanted
    if not df[is_selected].any():
        raise InputError("Every term is among your stop words; take some out of data.stop_words.")
    selected = np.flatnonzero(is_selected).tolist()
    if not keep_order:
        selected.sort(key=names.__getitem__)
    new_ids = np.full(len(names) + 1, -1, np.int32)  # the last is for the words that are no candidates
    new_ids[selected] = np.arange(len(selected))

    def describe(dropped: np.ndarray) -> dict[str, Any]:
        ids = np.flatnonzero(dropped & (df > 0))
        least = np.sort(totals[ids])[-N_EXAMPLES:].min(initial=totals.max())
        commonest = sorted((-totals[i], names[i]) for i in ids[totals[ids] >= least])[:N_EXAMPLES]
        return {"terms": len(ids), "tokens": int(totals[ids].sum()), "examples": [n for _, n in commonest]}

    dropped = {"rare": describe(rare), "common": describe(common), "beyond_max_words": describe(excess)}
    terms = [names[i] for i in selected]
    return Pruned(
        terms=terms,
        stems=[stems[i] for i in selected] if rules.stemmer else terms,
        new_ids=new_ids[merged],
        withheld={stems[i] for i in np.flatnonzero(common | unwanted)},
        n_unwanted=int(totals[unwanted].sum()),
        report={"min_df": min_df, "max_df": max_df, "dropped": dropped},
    )


def _are_among(stems: list[str], wanted: set[str]) -> np.ndarray:
    return np.fromiter(map(wanted.__contains__, stems), bool) if wanted else np.zeros(len(stems), bool)


def _by_stem(
    terms: list[str], stems: list[str], totals: np.ndarray
) -> tuple[list[str], list[str], np.ndarray]:
    """The commonest form of each stem, the stems, and each term's stem."""
    table = pl.DataFrame([terms, stems, totals], {"term": pl.String, "stem": pl.String, "total": pl.Int64})
    ranked = table.sort("total", "term", descending=[True, False])
    forms = ranked.unique("stem", keep="first", maintain_order=True).with_row_index("id")
    ids = table.join(forms, "stem", "left", maintain_order="left")["id"]
    return forms["term"].to_list(), forms["stem"].to_list(), ids.to_numpy()


def _limits(
    documents_with: Callable[[np.ndarray], int],
    df: np.ndarray,
    n: int,
    rules: TextRules,
    options: DataOptions,
) -> tuple[int, float]:
    """The user's limits on document frequency; or else the usual ones if the corpus bears them."""

    def share_with_words(selected: np.ndarray) -> float:
        return documents_with(selected) / n

    min_df = options.min_df
    if rules.as_given:
        return 1 if min_df in _MIN_DF_BY_DOCUMENTS else min_df, options.max_df or 1.0
    if usual := _MIN_DF_BY_DOCUMENTS.get(min_df):
        min_df = next(
            limit for limit, needed in usual.items() if n >= needed and share_with_words(df >= limit) >= 0.9
        )
    if options.max_df:
        return min_df, options.max_df
    selected = df >= min_df
    if n < _MAX_DF_DOCUMENTS or selected.sum() < _MAX_DF_TERMS:
        return min_df, 1.0
    emptied = share_with_words(selected) - share_with_words(selected & (df <= _MAX_DF * n))
    return min_df, _MAX_DF if emptied < 0.1 else 1.0


def _nothing_left(df: np.ndarray, n: int, min_df: int, max_df: float) -> str:
    if df.max() < min_df:
        return (
            f"No word appears in {min_df:,} or more of your {n:,} documents; "
            "try data.min_df=1, or check that data.text names the column of text."
        )
    return (
        f"No word appears in at least {min_df:,} of your {n:,} documents and in at most {max_df:.0%} "
        "of them; try data.max_df=1 or a lower data.min_df."
    )


class CorpusSpellings:
    """Settles a corpus's spellings. It holds every batch, since the last may tell how to read the first."""

    def __init__(self, batches: Iterable[Tokens], lexicon: Lexicon, rules: TextRules) -> None:
        self._batches, self._lexicon = deque(map(_copy_off_heap, batches)), lexicon
        self._counts = np.zeros(len(lexicon), np.int64)
        for batch in self._batches:
            tally(batch.ids, self._counts)
        self._spellings = rules.spellings(lexicon.words.copy(), self._count)
        doubtful = self._spellings.doubtful(lexicon.words)
        self._readings = {word: self._spellings.read(word) for word in doubtful}

    def batches(self) -> Iterator[Tokens]:
        """The corpus as it is counted. Each batch is let go in its turn."""
        replacements = Replacements(self._readings, self._lexicon)
        while self._batches:
            yield replacements.apply(self._batches.popleft())

    def as_spelled(self, terms: Iterable[str]) -> tuple[str, ...]:
        """The user's terms, as this corpus spells them."""
        return tuple(sorted(set(map(self._spellings.read_term, terms))))

    def exceptions(self, encoder: Encoder) -> dict[str, list[str]]:
        """The readings that the model's words alone would not give. A word that it lacks is left blank."""
        known = encoder.known_words
        with_twin = (word for word in known if "-" in word and word.replace("-", "") in known)
        readings = {word: self._spellings.read(word) for word in splits_of(with_twin)} | self._readings

        def counted(words: list[str]) -> list[str]:
            return [word if encoder.knows(word) else "" for word in words]

        def guessed(word: str) -> list[str]:
            """The model reads a word once in a text, and again on looking it up if it lacks the result."""
            model = encoder.spellings
            return [each if encoder.knows(each) else model.read_term(each) for each in model.read(word)]

        return {
            digest(word): counted(words)
            for word, words in sorted(readings.items())
            if words != (guess := guessed(word)) and counted(words) != counted(guess)
        }

    def _count(self, word: str) -> int:
        number = self._lexicon.get(word, 0)
        return int(self._counts[number]) if 0 < number < len(self._counts) else 0


def _copy_off_heap(batch: Tokens) -> Tokens:
    """A copy in memory of its own, which unlike the heap's goes back to the system once it is let go."""
    pages = mmap.mmap(-1, batch.ids.nbytes + 1, access=mmap.ACCESS_COPY)
    ids = np.frombuffer(pages, np.int32, len(batch.ids))
    ids[:] = batch.ids
    return Tokens(ids, batch.offsets)
