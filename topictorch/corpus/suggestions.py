"""Stop words to suggest. Accepting them breaks no phrase, and brings back no word that was pruned."""

import re
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from topictorch.corpus import inspection
from topictorch.corpus.corpus import Corpus
from topictorch.corpus.notes import Remarks
from topictorch.corpus.prepare import Prepared, prepare
from topictorch.corpus.readers.streams import word_list
from topictorch.corpus.text.encoder import Encoder
from topictorch.corpus.text.lexicon import Lexicon
from topictorch.corpus.text.phrases import Phrase
from topictorch.corpus.text.segmenting import written
from topictorch.corpus.text.word_lists import ALONE
from topictorch.corpus.tokens import column_sums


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
    """The lines are tried out, and shortened until they end within no phrase."""
    so_far, generic = word_list(corpus.options.stop_words, "stop_words"), inspection.generic_terms(corpus)
    # With its commas, "Washington, D.C." would be read back as a list of two stop words.
    lines = [re.sub("[,;] ?", " ", line["text"]).strip() for line in corpus.summary["boilerplate"]]
    while lines and corpus.texts is not None:
        trial = prepare(corpus.texts, replace(corpus.options, stop_words=so_far + lines), Remarks())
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
    scanner = encoder.rules.scanner(Lexicon(), spellings=encoder.spellings)

    def words_of(texts: list[str]) -> list[Phrase]:
        return [tuple(filter(None, words)) for words in scanner.words_of(texts)]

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
