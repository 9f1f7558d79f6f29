"""What to look at before fitting: terms, copies, and words that may be worth removing."""

import re
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import polars as pl

from topictorch.blocks import row_blocks
from topictorch.corpus.copies import first_alike
from topictorch.corpus.corpus import Corpus
from topictorch.corpus.notes import Log
from topictorch.corpus.prepare import Prepared, prepare
from topictorch.corpus.readers.files import word_list
from topictorch.corpus.text.encoder import Encoder
from topictorch.corpus.text.lexicon import Lexicon
from topictorch.corpus.text.phrases import Phrase
from topictorch.corpus.text.rules import ALONE
from topictorch.corpus.text.segmenting import written
from topictorch.corpus.tokens import column_sums

_CONSIDERED, _SUGGESTED = 200, 30


def terms(corpus: Corpus) -> pl.DataFrame:
    """term, count, documents and is_phrase, commonest first."""
    documents, tokens = column_sums(corpus.counts)
    table = pl.DataFrame({"term": corpus.vocabulary, "count": tokens, "documents": documents})
    is_phrase = pl.col("term").is_in(pl.Series(list(corpus.encoder.phrase_terms), dtype=pl.String).implode())
    return table.with_columns(is_phrase=is_phrase).sort("count", "term", descending=[True, False])


def copies(corpus: Corpus) -> pl.DataFrame:
    """Each row that repeats an earlier one: its row (from 1) and id, that one's, and the kind of repeat."""
    rows = np.arange(len(corpus))
    is_exact = (corpus.first_copies != rows) & (np.diff(corpus.row_counts.indptr) > 0)
    earlier = np.where(is_exact, corpus.first_copies, first_alike(corpus.row_copy_groups))
    later = np.flatnonzero(earlier != rows)
    ids = corpus.rows["id"]
    return pl.DataFrame(
        {
            "row": later + 1,
            "id": ids.gather(later),
            "kind": pl.Series(["near-duplicate", "duplicate"]).gather(is_exact[later].astype(int)),
            "of_row": earlier[later] + 1,
            "of_id": ids.gather(earlier[later]),
        }
    )


def generic_terms(corpus: Corpus) -> list[str]:
    """Widespread words that say least about what else a document holds, and so belong to no topic.

    A term's company is the distribution of the other terms in its documents. Generic terms keep company that
    is close to the whole corpus's, by Kullback-Leibler divergence.
    """
    counts = corpus.row_counts if corpus.options.pool else corpus.counts
    frequency = column_sums(counts)[0]
    widespread = np.argsort(-frequency, kind="stable")[:_CONSIDERED]
    widespread = widespread[frequency[widespread] >= 5]
    if len(widespread) < 2:
        return []
    company = np.zeros((len(widespread), len(widespread)))
    for _, block in row_blocks(counts):
        common = block[:, widespread].astype(np.float64)
        company += (common.sign().T @ common).toarray()
    expected = np.tile(company.diagonal(), (len(widespread), 1))
    for table in (company, expected):
        np.fill_diagonal(table, 0)
        table /= np.maximum(table.sum(1, keepdims=True), 1)
    ratio = np.divide(company, expected, out=np.ones_like(company), where=company > 0)
    divergence = (company * np.log(ratio)).sum(1)
    limit = 0.6 * np.median(divergence)
    chosen = [i for i in np.argsort(divergence, kind="stable") if 0 < divergence[i] < limit]
    phrases = corpus.encoder.phrase_terms
    return [term for i in chosen if (term := corpus.vocabulary[widespread[i]]) not in phrases][:_SUGGESTED]


@dataclass(frozen=True)
class Suggestions:
    so_far: list[str]
    generic: list[str]
    revived: list[str]  # pruned now, but not once the lines are gone
    lines: list[str]

    @property
    def sections(self) -> dict[str, list[str]]:
        """The user's list so far comes first, so that each round's file replaces the last."""
        return {
            "Your list so far": self.so_far,
            "Widespread words that are tied to no subject": [f"{term} {ALONE}" for term in self.generic],
            "Words that are pruned now, and would return with the lines below removed": [
                f"{term} {ALONE}" for term in self.revived
            ],
            "Lines that recur across documents": self.lines,
        }


def suggest(corpus: Corpus) -> Suggestions:
    """Stop words that break no phrase and revive no pruned word: lines are shortened until that holds."""
    so_far, generic = word_list(corpus.options.stop_words, "stop_words"), generic_terms(corpus)
    # With its commas, "Washington, D.C." would be read back as a list of two stop words.
    lines = [re.sub("[,;] ?", " ", line["text"]).strip() for line in corpus.summary["boilerplate"]]
    while lines and corpus.texts is not None:
        trial = prepare(corpus.texts, replace(corpus.options, stop_words=so_far + lines), Log())
        shorter = _shortened(lines, _diminished(corpus, trial), corpus.encoder)
        if shorter == lines:
            return Suggestions(so_far, generic, _revived(corpus.encoder, trial.encoder), lines)
        lines = shorter
    return Suggestions(so_far, generic, [], [])


def _diminished(corpus: Corpus, trial: Prepared) -> list[Phrase]:
    """The corpus's phrases that occur less often in the trial."""
    phrases = corpus.encoder.phrases + corpus.encoder.rules.own_phrases
    terms = list(map(written, phrases))
    before, after = (
        np.append(column_sums(counts)[1], 0)[encoder.ids_of(terms)]
        for encoder, counts in ((corpus.encoder, corpus.row_counts), (trial.encoder, trial.counts))
    )
    return [tuple(filter(None, phrase)) for phrase in compress(phrases, after < before)]


def _shortened(lines: list[str], phrases: list[Phrase], encoder: Encoder) -> list[str]:
    """Each line without its first or last word, where one of the phrases runs across that end."""
    tokenizer = encoder.rules.tokenizer(Lexicon(), spellings=encoder.spellings)

    def words_of(texts: list[str]) -> list[Phrase]:
        return [tuple(filter(None, words)) for words in tokenizer.words_of(texts)]

    spelled = words_of(lines)
    within = [f" {' '.join(words)} " for words in spelled]  # these phrases are boilerplate themselves
    crossing = [phrase for phrase in phrases if not any(f" {' '.join(phrase)} " in each for each in within)]
    halves = [(phrase[:at], phrase[at:]) for phrase in crossing for at in range(1, len(phrase))]
    shorter = []
    for line, words in zip(lines, spelled, strict=True):
        start = any(words[: len(tail)] == tail for _, tail in halves)
        end = any(words[-len(head) :] == head for head, _ in halves)
        parts = line.split()
        shorter.append(" ".join(parts[start : len(parts) - end]) if start or end else line)
    # One word on a line would be a stop word.
    return list(dict.fromkeys(compress(shorter, (len(words) > 1 for words in words_of(shorter)))))


def _revived(before: Encoder, after: Encoder) -> list[str]:
    """A new phrase is not among them: its words were counted before."""
    fresh = set(map(written, after.phrases)) - set(map(written, before.phrases))
    lacking = compress(after.vocabulary, before.ids_of(after.vocabulary) < 0)
    return [term for term in lacking if term not in fresh]
