"""What was read and dropped, as facts and as sentences."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from topictorch.corpus.boilerplate import recurring_lines
from topictorch.corpus.notes import Remarks, counted, excerpt
from topictorch.corpus.options import DataOptions
from topictorch.corpus.text.korean import has_hangul
from topictorch.corpus.text.languages import NAMES
from topictorch.corpus.text.segmenting import written

if TYPE_CHECKING:
    from topictorch.corpus.corpus import Corpus

_HEAVY = 0.02  # boilerplate in this share of the texts is worth a sentence in every run


def facts(
    corpus: "Corpus", report: dict[str, Any], first_copies: np.ndarray, remarks: Remarks
) -> dict[str, Any]:
    has_words = np.diff(corpus.row_counts.indptr) > 0
    is_first = first_copies == np.arange(len(corpus))
    distinct = np.flatnonzero(has_words & is_first)
    rules, status = (
        corpus.encoder.rules,
        corpus.rows["status"].value_counts().sort("count", "status", descending=True),
    )
    return {
        "rows": len(corpus),
        "documents": corpus.counts.shape[0],
        "status": dict(status.iter_rows()),
        "tokens": corpus.n_tokens,
        "terms": len(corpus.vocabulary),
        "phrases": len(phrases_of(corpus)),
        "word_order": corpus.tokens is not None,
        "languages": list(rules.languages),
        "korean": rules.korean if any(map(has_hangul, corpus.vocabulary)) and not rules.as_given else None,
        "mended": rules.mends and not rules.as_given,
        **report,
        "duplicates": int((has_words & ~is_first).sum()),
        "near_duplicates": len(distinct) - len(np.unique(corpus.row_copy_groups[distinct])),
        "boilerplate": _boilerplate(corpus, distinct),
        "reading": list(remarks.notes),
        "warnings": list(remarks.warnings),
    }


def phrases_of(corpus: "Corpus") -> set[str]:
    encoder = corpus.encoder
    return set(map(written, encoder.phrases + encoder.rules.own_phrases)).intersection(encoder.vocabulary)


def _boilerplate(corpus: "Corpus", rows: np.ndarray) -> list[dict[str, Any]]:
    """Recurring lines that still put words into the fit: those that the user has removed no longer count."""
    if corpus.texts is None:
        return []
    lines = recurring_lines(corpus.texts, rows)
    if not lines:
        return []
    lengths = corpus.encoder.encode(pl.Series([line["text"] for line in lines])).tokens.lengths
    return [line for line, length in zip(lines, lengths, strict=True) if length]


def sentences(summary: dict[str, Any], options: DataOptions) -> list[str]:
    said = [_headline(summary, options), *summary["reading"]]
    unscored = {reason: n for reason, n in summary["status"].items() if reason != "ok"}
    if unscored:
        reasons = ", ".join(f"{n:,} with {reason}" for reason, n in unscored.items())
        said.append(f"No scores for {counted(sum(unscored.values()), 'row')}: {reasons}.")
    if "dropped" in summary and summary["dropped"]["beyond_max_words"]["terms"]:
        excess = summary["dropped"]["beyond_max_words"]["terms"]
        said.append(
            f"The vocabulary stops at data.max_words={options.max_words}; {excess:,} rarer terms left out."
        )
    if unknown := summary.get("unknown_words", {"tokens": 0})["tokens"]:
        examples = ", ".join(summary["unknown_words"]["examples"][:5])
        share = unknown / (unknown + summary["tokens"])
        said.append(
            f"The model's vocabulary lacks {counted(summary['unknown_words']['terms'], 'word')} "
            f"({counted(unknown, 'token')}, {share:.0%}), such as {examples}; these were ignored."
        )
    if "unknown_words" not in summary:
        said += _repeats(summary, options)
    if not summary["word_order"]:
        said.append("Counts have no word order, so coherence uses whole documents as its windows.")
    return said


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
    said = []
    if summary["duplicates"]:
        fate = (
            "each text is fitted once" if options.deduplicate else "data.deduplicate=true fits each text once"
        )
        said.append(f"Found {counted(summary['duplicates'], 'duplicate')} of earlier rows; {fate}.")
    if summary["near_duplicates"]:
        said.append(
            f"Found {counted(summary['near_duplicates'], 'near-duplicate')}; task=prepare lists them."
        )
    heavy = [line for line in summary["boilerplate"] if line["share"] >= _HEAVY]
    if heavy:
        said.append(
            f"Likely boilerplate: {excerpt(heavy[0]['text'])} is in {heavy[0]['share']:.0%} of the texts; "
            "task=prepare lists such lines, ready to remove."
        )
    return said
