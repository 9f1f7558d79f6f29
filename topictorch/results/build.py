"""From a fitted model and a corpus to a Run: the only part of a report that needs torch."""

import math
import platform
from collections.abc import Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch

from topictorch import __version__
from topictorch.blocks import row_lengths
from topictorch.corpus import DEMO, Corpus, cache
from topictorch.corpus.copies import may_be_stock_answers
from topictorch.corpus.roles import cluster_numbers
from topictorch.corpus.text.segmenting import is_unspaced
from topictorch.errors import InputError
from topictorch.methods.core.model import TopicModel
from topictorch.metrics import COHERENCE_WORDS, DIVERSITY_WORDS, coherence, coherences, diversity
from topictorch.results import excerpts, maps, top_words
from topictorch.results.options import ReportOptions
from topictorch.results.privacy import numbers_of
from topictorch.results.run import COHERENCES, Run

_LIBRARIES = ("torch", "pytorch-lightning", "torchmetrics", "numba", "numpy", "polars", "openTSNE")


def gather(
    model: TopicModel[Any], corpus: Corpus, options: ReportOptions, metrics: Mapping[str, Any] | None = None
) -> Run:
    """`metrics` are those of `measure`, if they were taken already or on another corpus."""
    if not isinstance(corpus, Corpus):
        raise InputError(f"A run takes a Corpus, not a {type(corpus).__name__}; see tt.Corpus.from_texts.")
    metrics = dict(metrics or measure(model, corpus))
    counts = model.counts_of(corpus)
    lengths = row_lengths(counts)
    if not lengths.any():
        raise InputError("No document has a word that the model knows; check that data.text names the text.")
    # A bare matrix would be checked and copied. The scores are read a topic at a time.
    scores = model.transform(corpus if counts is corpus.row_counts else counts).cpu().numpy()
    scores = np.asfortranarray(scores)
    topic_word = model.topic_word.detach().float().cpu()
    sizes = _sizes(scores, lengths, model.scores, topic_word)
    metrics["topics"] = {**metrics["topics"], "size": sizes.tolist()}

    poles = ("positive", "negative") if model.scores == "signed" else ("positive",)
    heaviest = {pole: model.top_word_ids(top_words.CANDIDATES, pole).cpu().numpy() for pole in poles}
    # Signed components are often orthogonal by design, so they are compared by the words that they rest on.
    directions = torch.nn.functional.normalize(
        topic_word**2 if model.scores == "signed" else topic_word, dim=1
    )
    on_map = maps.sample_rows(lengths > 0, max(options.map_documents, 1), model.seed)
    run = Run(
        facts=_facts(model, corpus),
        metrics=metrics,
        rows=_rows(corpus, scores, lengths),
        design=_design(corpus),
        candidates=top_words.candidates(topic_word.numpy(), heaviest, model.vocabulary, sizes),
        similarity=(directions @ directions.T).clamp(max=1).numpy(),
        typical=excerpts.typical_documents(
            corpus, scores, lengths, heaviest, model.encoder, options.excerpts
        ),
        snippets=excerpts.snippets(corpus.texts if options.excerpts else None, on_map, model.encoder),
        labels={},
        options=options,
        index=corpus.index,
    )
    if options.excerpts:
        return run
    cache.clear()
    return run.without_text()


def measure(model: TopicModel[Any], reference: Corpus, is_reference: bool = False) -> dict[str, Any]:
    """The contents of metrics.json, with coherence counted on `reference`: the run's corpus, or another."""
    top = model.top_words(COHERENCE_WORDS)
    by_topic = coherences(top, reference, COHERENCES, device=model.device)
    by_topic["c_npmi_document"] = coherence(top, reference, "c_npmi", "document", model.device)
    return {
        "method": model.name,
        "k": model.k,
        "seed": model.seed,
        **{name: _finite(float(values.nanmean())) for name, values in by_topic.items()},
        "diversity": diversity(model.top_words(DIVERSITY_WORDS)),
        **model.summary,
        "higher_is_better": dict.fromkeys([*COHERENCES, "diversity"], True),
        "coherence_corpus": source_name(reference),
        "coherence_on_reference": is_reference,
        "coherence_windows": reference.tokens is not None,
        "topics": {name: list(map(_finite, values.tolist())) for name, values in by_topic.items()},
    }


def with_heldout(
    metrics: Mapping[str, Any], model: TopicModel[Any], value: float | None = None, documents: int = 0
) -> dict[str, Any]:
    """`metrics` with the model's own measure of `documents` that it never saw, and no earlier one."""
    kept = {key: item for key, item in metrics.items() if not key.startswith("heldout")}
    directions = {key: item for key, item in metrics["higher_is_better"].items() if key != "heldout"}
    if value is None or not math.isfinite(value):
        return kept | {"higher_is_better": directions}
    return kept | {
        "heldout": value,
        "heldout_measure": model.heldout_measure.name,
        "heldout_documents": documents,
        "higher_is_better": directions | {"heldout": model.heldout_measure.higher_is_better},
    }


def source_name(corpus: Corpus) -> str:
    """The file's name alone: a report is shared, and its folders are nobody's business."""
    path = corpus.options.path
    return (
        "your documents"
        if path is None
        else "the State of the Union passages"
        if Path(path) == DEMO
        else Path(path).name
    )


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _sizes(scores: np.ndarray, lengths: np.ndarray, kind: str, topic_word: torch.Tensor) -> np.ndarray:
    scored = lengths > 0
    if kind == "signed":
        mass = np.array([column[scored].var(dtype=np.float64) for column in scores.T])
        # Factors and the networks' scores are standardised, so their sizes lie in the words' weights.
        mass *= topic_word.square().sum(1).numpy()
    else:
        weights = lengths[scored] if kind == "shares" else 1
        mass = np.array([(column[scored] * weights).sum(dtype=np.float64) for column in scores.T])
    return mass / max(mass.sum(), 1e-300)


def _rows(corpus: Corpus, scores: np.ndarray, lengths: np.ndarray) -> pl.DataFrame:
    # A corpus that was prepared with its own vocabulary has its own idea of which rows have words.
    was_ok, has_words = pl.col("status") == "ok", pl.Series(lengths > 0)
    status = pl.when(has_words).then(pl.lit("ok")).when(was_ok).then(pl.lit("no known words"))
    columns = (pl.Series(f"topic_{topic}", column, nan_to_null=True) for topic, column in enumerate(scores.T))
    return corpus.rows.with_columns(*columns, status=status.otherwise("status"))


def _design(corpus: Corpus) -> pl.DataFrame:
    alone = -1 - np.arange(len(corpus))
    is_stock = may_be_stock_answers(corpus.row_counts, corpus.vocabulary, corpus.texts)
    copies = pl.Series(np.where(is_stock, alone, corpus.row_copy_groups))
    roles: dict[str, pl.Series | None] = {
        "cluster": cluster_numbers(corpus.clusters, copies),
        "copies": copies,
    }
    roles |= {"date": corpus.dates, "group": corpus.groups}
    return pl.DataFrame({role: values for role, values in roles.items() if values is not None})


def _facts(model: TopicModel[Any], corpus: Corpus) -> dict[str, Any]:
    named = {"date": corpus.dates, "group": corpus.groups, "cluster": corpus.clusters}
    columns = {role: getattr(corpus.options, role) or corpus.encoder.columns.get(role) for role in named}
    is_segmented = not model.encoder.rules.as_given and any(map(is_unspaced, model.vocabulary))
    return {
        "created": datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        "title": type(model).__name__,
        "scores": model.scores,
        "seed": model.seed,
        "options": asdict(model.options),
        "description": model.describe(),
        "references": list(model.references),
        "source": source_name(corpus),
        "fitted_text": list(model.encoder.columns.get("text", ())),  # task=apply may score other columns
        "columns": {role: columns[role] if values is not None else None for role, values in named.items()},
        "data": {name: _without_private(value) for name, value in asdict(corpus.options).items()},
        "corpus": numbers_of(corpus.summary)
        | {"documents_with_words": int(np.count_nonzero(np.diff(corpus.counts.indptr)))},
        "foreign_corpus": corpus.encoder != model.encoder,
        "tokenised": not model.encoder.rules.as_given,
        "segmented": model.encoder.rules.segment if is_segmented else None,
        "stemmed": model.encoder.rules.stemmer is not None,
        "stemmer": model.encoder.rules.stemmer,
        "found_phrases": bool(model.encoder.phrases),
        "notes": [*corpus.summary["warnings"], *corpus.notes[1:]],
        "warnings": [],
        "versions": {
            "topictorch": model.summary.get("topictorch", __version__),
            "python": platform.python_version(),
        }
        | {name: version(name) for name in _LIBRARIES},
    }


def _without_private(setting: Any) -> Any:
    """A setting fit to share: a file by its name alone, and a long list by its length."""
    if isinstance(setting, list) and len(str(setting)) > 80:
        return f"{len(setting):,} entries"
    return Path(setting).name if isinstance(setting, str) and Path(setting).parent != Path() else setting
