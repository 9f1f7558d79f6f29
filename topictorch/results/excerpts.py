"""Each topic's most typical documents, and excerpts of them with its words marked."""

import re
from itertools import compress, pairwise
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from topictorch.corpus.text.cleaning import LIKELY_SPLIT, POSSIBLE_SPLIT, as_it_reads, with_splits_marked
from topictorch.corpus.text.segmenting import KIWI

if TYPE_CHECKING:
    from topictorch.corpus import Corpus, Encoder
    from topictorch.corpus.text.storage import StoredTexts

TYPICAL = 5
MARKED_WORDS = 25
EXCERPT, SNIPPET = 420, 280  # characters
_SEARCHED = 8000  # of a long document's characters
_MARKUP_SHARE = 10  # characters of a web page for each that is read
_LONGEST_PHRASE = 3
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_UNSPACED_LETTER = re.compile(f"[{_UNSPACED}]")
# A word runs up to a space or punctuation; \w would split Indic scripts at their vowel signs.
_PUNCTUATION = r"!-/:-@\[-`{-\xac\xae-\xbf\u0964\u0965\u060c\u2000-\u200b\u200e-\u206f\u3000-\u303f"
_LETTER = rf"[^\s{_PUNCTUATION}\uff00-\uff20{_UNSPACED}]"
_WORD = re.compile(rf"[#@]?{_LETTER}+(?:[-_]{_LETTER}+)*")
_GOES_ON = re.compile(rf"\S{_LETTER}")  # as after the S of S&P
_SPLIT_WORD = re.compile(rf"(?<!\w)(\w++(?:-\w++)*+)[{LIKELY_SPLIT}{POSSIBLE_SPLIT}](\w++(?:-\w++)*+)")

SCHEMA = pl.Schema(
    {
        "topic": pl.Int64(),
        "pole": pl.String(),
        "row": pl.Int64(),
        "score": pl.Float64(),
        "pieces": pl.List(pl.String),
    }
)


def typical_documents(
    corpus: "Corpus",
    scores: np.ndarray,
    lengths: np.ndarray,
    top_ids: dict[str, np.ndarray],
    encoder: "Encoder",
    quote: bool,
) -> pl.DataFrame:
    """`top_ids` has each pole's word ids, (K, n). Very short documents, which score by luck, are skipped."""
    rows = np.flatnonzero(lengths >= np.quantile(lengths[lengths > 0], 0.25, method="lower"))
    rows = rows[np.sort(np.unique(corpus.row_copy_groups[rows], return_index=True)[1])]
    found, keys = [], dict[str, str]()
    for topic in range(scores.shape[1]):
        column = scores[rows, topic]
        for pole, word_ids in top_ids.items():
            for position in _highest(column if pole == "positive" else -column):
                row = int(rows[position])
                text = corpus.texts[row] if quote and corpus.texts is not None else None
                pieces = marked_excerpt(text, word_ids[topic, :MARKED_WORDS], encoder, keys) if text else []
                found.append((topic, pole, row, float(f"{column[position]:.4g}"), pieces))
    return pl.DataFrame(found, SCHEMA, orient="row")


def snippets(
    texts: "pl.Series | StoredTexts | None", rows: np.ndarray, encoder: "Encoder | None" = None
) -> pl.DataFrame:
    if texts is None:
        return pl.DataFrame(schema={"row": pl.Int64, "text": pl.String})
    starts = (text and _readable(text, 4 * SNIPPET, encoder)[0] for text in texts.gather(rows))
    short = [start and start[:SNIPPET] + "…" * (len(start) > SNIPPET) for start in starts]
    return pl.DataFrame({"row": rows, "text": pl.Series(short, dtype=pl.String)})


def marked_excerpt(
    text: str, word_ids: np.ndarray, encoder: "Encoder", keys: dict[str, str] | None = None
) -> list[str]:
    """The stretch of `text` that is richest in these words, as plain and marked pieces in turn.

    `keys` remembers the encoder's keys of words from one text to the next.
    """
    text, is_cut = _readable(text, _SEARCHED, encoder)
    spans = _spans(text, word_ids, encoder, {} if keys is None else keys)
    begin = 0
    if spans and len(text) > EXCERPT:
        starts = np.array([start for start, _ in spans])
        richest = (np.searchsorted(starts, starts + EXCERPT - 60) - np.arange(len(starts))).argmax()
        begin = max(min(starts[richest] - 40, len(text) - EXCERPT), 0)
        begin = max(text.rfind(" ", max(begin - 30, 0), begin) + 1, begin - 30, 0)
    end = begin + EXCERPT
    end = len(text) if end >= len(text) else max(text.rfind(" ", end - 30, end), end - 30)
    edges = [begin, *(edge for span in spans if begin <= span[0] and span[1] <= end for edge in span), end]
    pieces = [text[start:stop] for start, stop in pairwise(edges)]
    pieces[0] = "…\u00a0" * bool(begin) + pieces[0]
    pieces[-1] += "\u00a0…" * (is_cut or end < len(text))
    return pieces


def _readable(text: str, length: int, encoder: "Encoder | None") -> tuple[str, bool]:
    """The start of a text as it reads, on one line, and whether there is more."""

    def rejoined(split: re.Match[str]) -> str:
        words = encoder.spellings.read(split[0].lower()) if encoder else []
        return split[1] + ("- " if len(words) != 1 else "-" * (split[1].lower() + "-" in words[0])) + split[2]

    start = as_it_reads(text[: _MARKUP_SHARE * length])
    whole = _SPLIT_WORD.sub(rejoined, with_splits_marked([start[:length]])[0])
    is_cut = len(start) > length or len(text) > _MARKUP_SHARE * length
    return " ".join(re.sub(f"[{LIKELY_SPLIT}{POSSIBLE_SPLIT}]", "- ", whole).split()), is_cut


def _spans(
    text: str, word_ids: np.ndarray, encoder: "Encoder", keys: dict[str, str]
) -> list[tuple[int, int]]:
    """Where the terms stand, in any form that counts as them. Of two that overlap, the longer is kept."""
    terms = [encoder.vocabulary[word] for word in word_ids]
    words = [match.span() for match in _WORD.finditer(text)]
    spelled = [text[start:stop] for start, stop in words]
    new = list(set(spelled).difference(keys))
    keys.update(zip(new, encoder.keys_of(new), strict=True))
    # Looking up every run of words would take most of a report's time, so only likely ones are.
    openers = {key.split(" ")[0] for key in encoder.keys_of(terms)}
    forms = [
        (words[at][0], stop)
        for at, word in enumerate(spelled)
        if keys[word] in openers or _GOES_ON.match(text, words[at][1])
        for _, stop in words[at : at + _LONGEST_PHRASE]
    ]
    found = list(compress(forms, np.isin(encoder.ids_of([text[slice(*form)] for form in forms]), word_ids)))
    if encoder.rules.turkish or encoder.rules.korean == KIWI:  # where a word's spelling alone does not tell
        found += compress(words, encoder.counts_of(spelled)[:, word_ids].getnnz(1))
    unspaced = {
        word: term for word, term in zip(word_ids, terms, strict=True) if _UNSPACED_LETTER.search(term)
    }
    # Such a term may be only a part of another word, so the segmenter is asked whether the text has it.
    for word in unspaced.keys() & (encoder.counts_of([text]).indices if unspaced else []):
        found += [match.span() for match in re.finditer(re.escape(unspaced[word].replace(" ", "")), text)]
    spans: list[tuple[int, int]] = []
    for start, stop in sorted(found, key=lambda span: (span[0], -span[1])):
        if not spans or start >= spans[-1][1]:
            spans.append((start, stop))
    return spans


def _highest(values: np.ndarray) -> np.ndarray:
    cut = np.partition(values, -min(TYPICAL, len(values)))[-min(TYPICAL, len(values))]
    positions = np.flatnonzero((values >= cut) & (values > 0))
    return positions[np.argsort(-values[positions], kind="stable")][:TYPICAL]
