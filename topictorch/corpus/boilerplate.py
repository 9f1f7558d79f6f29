"""Sentences and lines that recur across documents: bylines, addresses, copyright notices."""

import re
from collections import defaultdict
from itertools import takewhile
from typing import Any

import numpy as np
import polars as pl

from topictorch.corpus.text.repair import as_it_reads
from topictorch.corpus.texts import Texts, sample_of

_SAMPLE_ROWS, _SAMPLE_BYTES = 5000, 4_000_000
_MIN_ROWS, _MIN_SHARE = 5, 0.005
_MIN_WORDS, _MAX_CHARACTERS = 3, 400
_END_WORDS, _MIN_END_SHARE = 4, 0.02
_LISTED = 50


def recurring_lines(texts: Texts, rows: np.ndarray) -> list[dict[str, Any]]:
    """The commonest lines, sentences, openings and endings of `rows`, with the share that have each."""
    sample = sample_of(texts, rows, _SAMPLE_ROWS, _SAMPLE_BYTES)
    found = _sentences(sample)
    for text, n in _shared_ends(sample).items():
        if not any(text in line or line in text for line in found):
            found[text] = n
    by_words: dict[str, str] = {}  # in a stop list, lines that differ only in their numbers are one
    for text in sorted(found, key=lambda text: (-found[text], text)):
        by_words.setdefault(re.sub(r"\b\d+", "", text), text)
    commonest = list(by_words.values())[:_LISTED]
    return [{"text": text, "share": round(found[text] / len(sample), 4)} for text in commonest]


def _sentences(sample: pl.Series) -> dict[str, int]:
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
