"""From a fitted model and a corpus to a run: the only part of a report that needs torch."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

import numpy as np
import polars as pl
import torch

from topictorch import __version__
from topictorch.analysis.adjustment import adjustment_of
from topictorch.analysis.prevalence import copy_numbers
from topictorch.blocks import row_lengths
from topictorch.corpus import DEMO, Corpus
from topictorch.corpus.roles import cluster_numbers
from topictorch.corpus.text.segmenting import is_unspaced
from topictorch.corpus.variants import as_fitted, role_column
from topictorch.errors import InputError
from topictorch.measures import MEASURES
from topictorch.methods.core.model import TopicModel
from topictorch.methods.steering.model import earlier_folder
from topictorch.results import excerpts, maps
from topictorch.results.means import Means, given
from topictorch.results.options import ReportOptions
from topictorch.results.privacy import numbers_of
from topictorch.results.run import CANDIDATES, RunData
from topictorch.results.run_folder import open_topics
from topictorch.results.run_info import HeldOut, Measurements, RunInfo

_LIBRARIES = ("torch", "pytorch-lightning", "torchmetrics", "numba", "numpy", "polars", "openTSNE")


def build_run(
    model: TopicModel[Any], corpus: Corpus, options: ReportOptions, measurements: Measurements | None = None
) -> RunData:
    """`measurements` are given if they were taken already, or on another corpus."""
    if not isinstance(corpus, Corpus):
        raise InputError(f"A run takes a Corpus, not a {type(corpus).__name__}; see tt.Corpus.from_texts.")
    corpus = as_fitted(corpus, model.encoder)
    measurements = measurements or measure_topics(model, corpus)
    counts = model.counts_of(corpus)
    lengths = row_lengths(counts)
    if not lengths.any():
        raise InputError("No document has a word that the model knows; check that data.text names the text.")
    # A bare matrix would be checked and copied. The scores are read a topic at a time.
    scores = model.transform(corpus if counts is corpus.row_counts else counts).cpu().numpy()
    scores = np.asfortranarray(scores)
    topic_word = model.topic_word.detach().float().cpu()
    sizes = topic_sizes(score_moments(scores, lengths, model.scores), model)

    heaviest = {pole: model.top_word_ids(CANDIDATES, pole).cpu().numpy() for pole in model.poles}
    # Signed components are often orthogonal by design, so they are compared by the words that they rest on.
    directions = torch.nn.functional.normalize(
        topic_word**2 if model.scores == "signed" else topic_word, dim=1
    )
    on_map = maps.sample_rows(lengths > 0, max(options.map_documents, 1), model.seed)
    run = RunData(
        info=_info(model, corpus),
        measurements=replace(measurements, sizes=sizes.tolist()),
        rows=scored_rows(corpus, scores, lengths),
        design=_design(corpus),
        candidates=candidate_words(topic_word.numpy(), heaviest, model.vocabulary, sizes),
        similarity=(directions @ directions.T).clamp(max=1).numpy(),
        typical=excerpts.typical_documents(
            corpus, scores, lengths, heaviest, model.encoder, options.excerpts
        ),
        snippets=excerpts.snippets(corpus.texts if options.excerpts else None, on_map, model.encoder),
        labels=model.labels,
        options=options,
        index=corpus.index,
        means=Means(partial(given, model.snapshot()), partial(given, counts)),
    )
    if (folder := earlier_folder(model)) and (folder / "run.json").exists():
        run = run.labelled_like(open_topics(folder))
    return run if options.excerpts else run.without_text()


def measure_topics(model: TopicModel[Any], corpus: Corpus, is_reference: bool = False) -> Measurements:
    """The table's measures of top words, counted on `corpus`: the run's own, or a reference corpus."""
    found = model.evaluate(corpus, [measure for measure in MEASURES.values() if measure.in_runs])
    return Measurements(
        method=model.name,
        k=model.k,
        seed=model.seed,
        values={name: _finite(value) for name, value in found.values.items()},
        fit=dict(model.summary),
        coherence_corpus=sample_name(corpus),
        coherence_on_reference=is_reference,
        coherence_windows=corpus.tokens is not None,
        by_topic={name: list(map(_finite, values)) for name, values in found.by_topic.items()},
    )


def measure_heldout(model: TopicModel[Any], documents: Any, n_documents: int) -> HeldOut | None:
    value, measure = model.heldout(documents, model.seed), model.heldout_measure
    if not math.isfinite(value):
        return None
    return HeldOut(value, measure.name, n_documents, measure.higher_is_better)


def candidate_words(
    topic_word: np.ndarray, heaviest: Mapping[str, np.ndarray], vocabulary: Sequence[str], sizes: np.ndarray
) -> pl.DataFrame:
    """The columns pole, topic, rank, word, weight and exclusivity, from each pole's `heaviest` ids (K, n).

    Exclusivity is the part of a word's weight that falls to the topic, when topics count by their size.
    """
    mass = np.abs(topic_word)
    mass *= ((sizes + 1e-9) / np.maximum(mass.sum(1), 1e-30))[:, None].astype(mass.dtype)
    totals, words = np.maximum(mass.sum(0), 1e-30), pl.Series(vocabulary, dtype=pl.String)
    tables = []
    for pole, ids in heaviest.items():
        topic, rank = (index.ravel() for index in np.indices(ids.shape))
        word = ids.ravel()
        table = {
            "pole": pole,
            "topic": topic,
            "rank": rank + 1,
            "word": words.gather(word),
            "weight": topic_word[topic, word],
            "exclusivity": mass[topic, word] / totals[word],
        }
        tables.append(pl.DataFrame(table))
    # In a small vocabulary, the negative pole's list would run on into the positive words.
    return pl.concat(tables).filter((pl.col("pole") == "positive") | (pl.col("weight") < 0))


def source_name(corpus: Corpus) -> str:
    """The file's name alone: a report is shared, and its folders are nobody's business."""
    if (path := corpus.options.path) is None:
        return "your documents"
    return "the State of the Union passages" if Path(path) == DEMO else Path(path).name


def sample_name(corpus: Corpus) -> str:
    """The same, saying so if the corpus is only a sample of the file."""
    return "a random sample of " * (corpus.input_rows is not None) + source_name(corpus)


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def score_moments(scores: np.ndarray, lengths: np.ndarray, kind: str) -> np.ndarray:
    """What the topics' sizes need of some rows, as sums: of 1, the scores and, if signed, their squares."""
    scored = lengths > 0
    weights, moments = lengths[scored] if kind == "shares" else 1, np.zeros((3, scores.shape[1]))
    for topic, column in enumerate(scores.T):
        values = column[scored]
        squares = np.square(values, dtype=np.float64).sum() if kind == "signed" else 0
        moments[:, topic] = len(values), (values * weights).sum(dtype=np.float64), squares
    return moments


def topic_sizes(moments: np.ndarray, model: TopicModel[Any]) -> np.ndarray:
    n, mass, squares = moments
    if model.scores == "signed":
        # Factors and the networks' scores are standardised, so their sizes lie in the words' weights.
        weights = model.topic_word.detach().float().cpu().square().sum(1).numpy()
        mass = (squares / n - (mass / n) ** 2).clip(0) * weights
    return mass / max(mass.sum(), 1e-300)


def scored_rows(corpus: Corpus, scores: np.ndarray, lengths: np.ndarray) -> pl.DataFrame:
    # A corpus that was prepared with its own vocabulary has its own idea of which rows have words.
    was_ok, has_words = pl.col("status") == "ok", pl.Series(lengths > 0)
    status = pl.when(has_words).then(pl.lit("ok")).when(was_ok).then(pl.lit("no known words"))
    columns = (pl.Series(f"topic_{topic}", column, nan_to_null=True) for topic, column in enumerate(scores.T))
    return corpus.rows.with_columns(*columns, status=status.otherwise("status"))


def _design(corpus: Corpus) -> pl.DataFrame:
    copies = copy_numbers(corpus)
    clusters = cluster_numbers(corpus.clusters, copies)
    roles = {"cluster": clusters, "copies": copies, "date": corpus.dates, "group": corpus.groups}
    return pl.DataFrame({role: values for role, values in roles.items() if values is not None})


def _info(model: TopicModel[Any], corpus: Corpus) -> RunInfo:
    is_segmented = not model.encoder.rules.as_given and any(map(is_unspaced, model.vocabulary))
    versions = {"topictorch": model.summary.get("topictorch", __version__), "python": python_version()}
    return RunInfo(
        created=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        title=type(model).__name__,
        scores=model.scores,
        seed=model.seed,
        options=asdict(model.options),
        description=model.describe(),
        references=model.references,
        source=source_name(corpus),
        fitted_text=list(model.encoder.columns.get("text", ())),
        columns={role: role_column(corpus, role) for role in ("date", "group", "cluster")},
        data={name: _shareable(value) for name, value in asdict(corpus.options).items()}
        | {"where": corpus.options.where},  # whose slashes are not those of a path
        corpus=numbers_of(corpus.summary)
        | {"documents_with_words": int(np.count_nonzero(np.diff(corpus.counts.indptr)))},
        foreign_corpus=corpus.encoder != model.encoder,
        tokenised=not model.encoder.rules.as_given,
        segmented=model.encoder.rules.segment if is_segmented else None,
        stemmed=model.encoder.rules.stemmer is not None,
        stemmer=model.encoder.rules.stemmer,
        found_phrases=bool(model.encoder.phrases),
        notes=[*corpus.summary["warnings"], *corpus.notes[1:]],
        warnings=[],
        adjustment=adjustment_of(model),
        versions=versions | {name: version(name) for name in _LIBRARIES},
    )


def _shareable(setting: Any) -> Any:
    """A file by its name alone, and a long list by its length."""
    if isinstance(setting, list) and len(str(setting)) > 80:
        return f"{len(setting):,} entries"
    return Path(setting).name if isinstance(setting, str) and Path(setting).parent != Path() else setting
