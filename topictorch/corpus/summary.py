"""A corpus's summary as sentences, and the boilerplate in it: bylines, addresses, copyright notices."""

import re
from collections import defaultdict
from itertools import compress, takewhile
from typing import Any

import numpy as np
import polars as pl

from topictorch.corpus.notes import counted, excerpt
from topictorch.corpus.options import DataOptions
from topictorch.corpus.text.cleaning import as_it_reads
from topictorch.corpus.text.encoder import Encoder
from topictorch.corpus.text.languages import NAMES
from topictorch.corpus.text.storage import Texts, sample_of

_NOTED_SHARE = 0.02  # boilerplate in this share of the texts is worth a sentence in every run

_SAMPLE_ROWS, _SAMPLE_BYTES = 5000, 4_000_000
_MIN_ROWS, _MIN_SHARE = 5, 0.005
_MIN_WORDS, _MAX_CHARACTERS = 3, 400
_END_WORDS, _MIN_END_SHARE = 4, 0.02
_MAX_LINES = 50


def sentences(summary: dict[str, Any], options: DataOptions) -> list[str]:
    notes = [_headline(summary, options), *summary["reading"]]
    unscored = {reason: n for reason, n in summary["status"].items() if reason != "ok"}
    if unscored:
        reasons = ", ".join(f"{n:,} with {reason}" for reason, n in unscored.items())
        notes.append(f"No scores for {counted(sum(unscored.values()), 'row')}: {reasons}.")
    if "dropped" in summary and summary["dropped"]["beyond_max_words"]["terms"]:
        excess = summary["dropped"]["beyond_max_words"]["terms"]
        notes.append(
            f"The vocabulary stops at data.max_words={options.max_words}; {excess:,} rarer terms left out."
        )
    if unknown := summary.get("unknown_words", {"tokens": 0})["tokens"]:
        examples = ", ".join(summary["unknown_words"]["examples"][:5])
        share = unknown / (unknown + summary["tokens"])
        notes.append(
            f"The model's vocabulary lacks {counted(summary['unknown_words']['terms'], 'word')} "
            f"({counted(unknown, 'token')}, {share:.0%}), such as {examples}; these were ignored."
        )
    if "unknown_words" not in summary:
        notes += _repeats(summary, options)
    if not summary["word_order"]:
        notes.append("Counts have no word order, so coherence uses whole documents as its windows.")
    return notes


def _headline(summary: dict[str, Any], options: DataOptions) -> str:
    read = f"Read {counted(summary['rows'], 'row')}"
    if options.passage:
        read += f", cut into {counted(summary['documents'], 'passage')}"
    if options.pool:
        read += f", pooled into {counted(summary['documents'], 'document')}"
    read += f": {counted(summary['tokens'], 'token')} of {counted(summary['terms'], 'term')}"
    if summary["phrases"]:
        read += f" ({counted(summary['phrases'], 'phrase')})"
    if summary["languages"]:
        read += f", without {' and '.join(NAMES.get(code, code) for code in summary['languages'])} stop words"
    return read + "."


def _repeats(summary: dict[str, Any], options: DataOptions) -> list[str]:
    notes = []
    if summary["duplicates"]:
        fate = (
            "each text is fitted once" if options.deduplicate else "data.deduplicate=true fits each text once"
        )
        notes.append(f"Found {counted(summary['duplicates'], 'duplicate')} of earlier rows; {fate}.")
    if summary["near_duplicates"]:
        notes.append(
            f"Found {counted(summary['near_duplicates'], 'near-duplicate')}; task=prepare lists them."
        )
    heavy = [line for line in summary["boilerplate"] if line["share"] >= _NOTED_SHARE]
    if heavy:
        notes.append(
            f"Likely boilerplate: {excerpt(heavy[0]['text'])} is in {heavy[0]['share']:.0%} of the texts; "
            "task=prepare lists such lines, ready to remove."
        )
    return notes


def find_boilerplate(texts: Texts, rows: np.ndarray, encoder: Encoder) -> list[dict[str, Any]]:
    """The commonest lines, sentences, openings and endings of `rows`, with the share that have each.

    Only those count that still put words into the fit, and so none that the user has removed.
    """
    sample = sample_of(texts, rows, _SAMPLE_ROWS, _SAMPLE_BYTES)
    found = _recurring_sentences(sample)
    for text, n in _shared_ends(sample).items():
        if not any(text in line or line in text for line in found):
            found[text] = n
    by_words: dict[str, str] = {}  # in a stop list, lines that differ only in their numbers are one
    for text in sorted(found, key=lambda text: (-found[text], text)):
        by_words.setdefault(re.sub(r"\b\d+", "", text), text)
    commonest = list(by_words.values())[:_MAX_LINES]
    if commonest:
        commonest = list(compress(commonest, encoder.encode(pl.Series(commonest)).tokens.lengths))
    return [{"text": text, "share": round(found[text] / len(sample), 4)} for text in commonest]


def _recurring_sentences(sample: pl.Series) -> dict[str, int]:
    lines = sample.str.replace_all(r"([^\s.]{3}[.!?]) +|([。！？])", "$1$2\n").str.split("\n")
    line = pl.col("line")
    found = (
        pl.DataFrame({"line": lines})
        .with_row_index("row")
        .explode("line", empty_as_null=False, keep_nulls=False)
        .with_columns(line.str.strip_chars())
        .filter(line.str.len_chars().is_between(8, _MAX_CHARACTERS))
        .group_by("line")
        .agg(rows=pl.col("row").n_unique())
        .filter(pl.col("rows") >= max(_MIN_ROWS, _MIN_SHARE * len(sample)))
        .filter(line.str.count_matches(r"\p{Han}|[\p{L}\p{M}]+") >= _MIN_WORDS)
        .sort("rows", "line")
    )
    return {" ".join(as_it_reads(text).split()): n for text, n in found.iter_rows()}


def _shared_ends(sample: pl.Series) -> dict[str, int]:
    """Words that many texts begin or end with, which catches a notice that no punctuation sets apart."""
    found = {}
    for step, ends in ((1, sample.str.head(_MAX_CHARACTERS)), (-1, sample.str.tail(_MAX_CHARACTERS))):
        alike = defaultdict(list)
        for text in ends.to_list():
            words = (text.split if step == 1 else text.rsplit)(None, _END_WORDS)[::step]
            if len(words) > _END_WORDS:
                alike[tuple(words[:_END_WORDS])].append(text)
        for group in alike.values():
            if len(group) >= max(_MIN_ROWS, _MIN_END_SHARE * len(sample)):
                in_turn = zip(*(text.split()[::step] for text in group), strict=False)
                shared = takewhile(lambda words: len(set(words)) == 1, in_turn)
                found[as_it_reads(" ".join([words[0] for words in shared][::step]))] = len(group)
    return found
