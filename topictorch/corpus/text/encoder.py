"""A fitted vocabulary with its text settings: new documents get the treatment that the corpus got."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from topictorch.corpus import inputs
from topictorch.corpus.columns import is_placeholder, without_placeholders
from topictorch.corpus.text.lexicon import IdMap, Lexicon, Pretokenized
from topictorch.corpus.text.phrases import Phrase, PhraseTrie, WordRuns
from topictorch.corpus.text.rules import TextRules, WordFilter
from topictorch.corpus.text.segmenting import written
from topictorch.corpus.text.spellings import Spellings, plain
from topictorch.corpus.text.storage import Texts
from topictorch.corpus.text.tokenizer import lowered
from topictorch.corpus.tokens import Tokens

# Bytes of distinct chunks of text between calls, which take about 30 MB. In Chinese a chunk is a paragraph.
_CACHED_BYTES = 2_000_000


@dataclass(frozen=True)
class Encoded:
    tokens: Tokens
    n_terms: np.ndarray  # per document, known or not
    unknown: Counter[str]


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """The part of a Corpus that another encoder needs to count it again."""

    encoder: "Encoder"
    row_counts: sparse.csr_matrix  # rows x words
    texts: Texts | None


@dataclass(frozen=True, repr=False)
class Encoder:
    vocabulary: list[str] = field(hash=False)
    rules: TextRules
    phrases: tuple[Phrase, ...] = ()
    stems: tuple[str, ...] | None = None  # of each term of the vocabulary
    # The options that named columns and described the file, as defaults for reading more of the same.
    columns: dict[str, Any] = field(default_factory=dict, compare=False)
    # By their digests, the words that the corpus gave another reading than the vocabulary alone would.
    readings: dict[str, list[str]] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if self.stems is not None and len(self.stems) != len(self.vocabulary):  # the loops check no bounds
            raise ValueError(f"there are {len(self.stems):,} stems for {len(self.vocabulary):,} terms")

    def __repr__(self) -> str:
        return f"Encoder({len(self.vocabulary):,} terms, languages={list(self.rules.languages)})"

    def __getstate__(self) -> dict[str, Any]:
        return _fields_of(self)  # a copy makes its own look-ups

    def to_json(self) -> dict[str, Any]:
        saved = _with_sequences_as(list, _fields_of(self))
        return saved | {
            "rules": _with_sequences_as(list, _fields_of(self.rules)),
            "columns": dict(self.columns),
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Encoder":
        rules, terms = TextRules(**_with_sequences_as(tuple, saved["rules"])), list(saved["vocabulary"])
        lists = _with_sequences_as(tuple, {key: saved[key] for key in ("phrases", "stems")})
        columns, readings = dict(saved["columns"]), dict(saved.get("readings", {}))
        return cls(terms, rules, **lists, columns=columns, readings=readings)

    def counts_of(self, documents: Any) -> sparse.csr_matrix:
        """A row of counts for each of some texts, token lists or rows of counts, or for a Corpus's rows."""
        width, are_texts = len(self.vocabulary), True
        if isinstance(documents, EncodedRows):
            if documents.encoder is self or documents.encoder == self:
                return documents.row_counts
            if documents.texts is None:
                new_ids = self.ids_of(documents.encoder.vocabulary)
                return inputs.sum_columns(documents.row_counts, new_ids, width)
            documents = documents.texts
        elif sparse.issparse(documents) or (
            isinstance(documents, np.ndarray) and documents.dtype.kind in "iuf"
        ):
            return inputs.as_counts(documents, width)
        elif not (isinstance(documents, pl.Series) and documents.dtype == pl.String):
            documents = inputs.listed(documents)
            kinds = set(map(type, documents))
            are_texts = all(issubclass(kind, str | bytes) or not issubclass(kind, Iterable) for kind in kinds)
            documents = inputs.text_list(documents) if are_texts else inputs.as_token_lists(documents)
        if are_texts and self.rules.mends:  # as when they are read from a file
            if isinstance(documents, list):
                documents = [None if is_placeholder(text) else text for text in documents]
            elif isinstance(documents, pl.Series):
                documents = without_placeholders(documents)
        parts = (terms.renumbered(ids).tokens for terms, ids, _ in self._terms(documents, are_texts))
        return Tokens.join(parts).count(width)

    def encode(self, documents: Texts | list[list[str]]) -> Encoded:
        """Texts, or lists of tokens, with an account of the words that the vocabulary lacks."""
        n_terms: list[np.ndarray] = []
        unknown: Counter[str] = Counter()

        def parts() -> Iterator[Tokens]:
            for terms, ids, words in self._terms(documents, are_texts=not isinstance(documents, list)):
                n_terms.append(terms.tokens.lengths)
                lacking, times = np.unique(terms.tokens.ids[ids[terms.tokens.ids] < 0], return_counts=True)
                unknown.update({words[i]: n for i, n in np.c_[lacking, times].tolist() if i})
                yield terms.renumbered(ids).tokens

        tokens = Tokens.join(parts())
        if unwanted := set(self.rules.stop_terms):
            for word, stem in zip(list(unknown), self.rules.stems(list(unknown)), strict=True):
                if stem in unwanted:
                    del unknown[word]
        return Encoded(tokens, np.concatenate(n_terms), unknown)

    def ids_of(self, terms: list[str]) -> np.ndarray:
        """Each term's place in the vocabulary, or -1. Failing its spelling, case and stem decide."""
        ids = [self._ids.get(term, -1) for term in terms]
        missing = [at for at, found in enumerate(ids) if found < 0]
        for at, key in zip(missing, self.keys_of([terms[at] for at in missing]), strict=True):
            ids[at] = self._ids_by_key.get(key, -1)
        return np.array(ids, np.int32)

    def keys_of(self, terms: list[str]) -> list[str]:
        """What all the forms of a term have in common."""
        return self.rules.stems([self._spelled(term) for term in terms])

    def knows(self, word: str) -> bool:
        """Whether a word counts for anything: as a term, in a phrase or on a list."""
        if word in self.known_words or word in self.rules.listed:
            return True
        return self.stems is not None and self.rules.stems([word])[0] in self._ids_by_key

    @cached_property
    def known_words(self) -> frozenset[str]:
        words = chain(self.vocabulary, *self._phrases_in_text)
        return frozenset(map(self._folded, words) if self.rules.as_given else words)

    @cached_property
    def phrase_terms(self) -> set[str]:
        return set(map(written, self.phrases + self.rules.own_phrases)).intersection(self.vocabulary)

    @cached_property
    def spellings(self) -> Spellings:
        return self.rules.spellings(self.known_words, self.knows, self.readings)

    def _folded(self, term: str) -> str:
        normal = unicodedata.normalize("NFKC", term)
        return lowered(plain(normal)) if self.rules.mends else normal.lower()

    def _spelled(self, term: str) -> str:
        """A term that comes from elsewhere, as this vocabulary would spell it."""
        folded = self._folded(term)
        if not self.rules.mends or folded.isascii():
            return folded
        return self.spellings.read_term(folded)

    def _terms(self, documents: Any, are_texts: bool) -> Iterator[tuple[WordRuns, np.ndarray, list[str]]]:
        """Batches of terms, each with the place in the vocabulary and the spelling of every id so far."""
        # A pipeline is out while in use, so that threads share none and an interrupted one is never reused.
        pipeline = self._idle_pipelines.pop(are_texts, None) or _Pipeline(self, are_texts)
        for batch in pipeline.source.batches(documents):
            terms = pipeline.trie.merged(pipeline.word_filter.apply(batch)[0])
            yield terms, pipeline.ids(), pipeline.lexicon.words
        if pipeline.source.shrink(_CACHED_BYTES):
            self._idle_pipelines[are_texts] = pipeline

    @cached_property
    def _idle_pipelines(self) -> dict[bool, "_Pipeline"]:
        return {}

    @cached_property
    def _ids(self) -> dict[str, int]:
        return dict(zip(self.vocabulary, range(len(self.vocabulary)), strict=True))

    @cached_property
    def _ids_by_key(self) -> dict[str, int]:
        keys = self.stems or self.vocabulary
        if not self.rules.as_given:
            return {key: i for i, key in enumerate(keys)} if self.stems else self._ids
        folded = [(self._folded(key), i) for i, key in reversed(list(enumerate(keys)))]
        return {key.replace("_", " "): i for key, i in folded} | dict(folded)

    @cached_property
    def _phrases_in_text(self) -> tuple[Phrase, ...]:
        """Given words may be phrases already, as "new_york" is, which raw text spells in parts."""
        if not self.rules.as_given:
            return self.phrases
        spellings = {form for term in self.vocabulary for form in (term, self._folded(term))}
        parts = {tuple(form.replace("_", " ").split()) for form in spellings}
        return tuple(sorted({*self.phrases, *(phrase for phrase in parts if len(phrase) > 1)}))


class _Pipeline:
    """What an encoder has learned of the words that it has met, which makes the next text quick."""

    def __init__(self, encoder: Encoder, are_texts: bool) -> None:
        rules, lexicon = encoder.rules, Lexicon()
        self.lexicon, self.word_filter = lexicon, WordFilter(rules, lexicon)
        self.trie = PhraseTrie(encoder._phrases_in_text if are_texts else encoder.phrases, lexicon)
        self.ids = IdMap(lexicon, lambda words, _: encoder.ids_of(words))
        spellings = encoder.spellings if rules.mends else None
        self.source = (
            rules.tokenizer(lexicon, encoder._ids if rules.as_given else (), spellings)
            if are_texts
            else Pretokenized(lexicon, str if rules.as_given else encoder._spelled)
        )


def _fields_of(settings: Any) -> dict[str, Any]:
    return {each.name: getattr(settings, each.name) for each in fields(settings)}


def _with_sequences_as(kind: type, values: dict[str, Any]) -> dict[str, Any]:
    """JSON has lists where frozen settings have tuples: of words, or of phrases."""
    return values | {
        key: kind(map(kind, value) if key.endswith("phrases") else value)
        for key, value in values.items()
        if isinstance(value, list | tuple)
    }
