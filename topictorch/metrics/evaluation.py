"""Measuring topics' top words, for a run and for a study alike."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch

from topictorch import metrics
from topictorch.corpus import Corpus
from topictorch.measures import Measure


@dataclass(frozen=True)
class Evaluation:
    values: dict[str, float]  # by the measure's name; NaN where there is none
    by_topic: dict[str, list[float]]  # of the measures that have a value for each topic


def evaluate(
    top_words: list[list[str]],
    reference: Corpus | None,
    measures: Iterable[Measure],
    device: str | torch.device = "cpu",
) -> Evaluation:
    """Those of `measures` that have a metric. Only the ones `by_topic` need a `reference`."""
    found = Evaluation({}, {})
    for measure in measures:
        if measure.metric is not None:
            metric = measure.metric(metrics, reference).to(device)
            metric.update([topic[: measure.words] for topic in top_words])
            found.values[measure.name] = float(metric.compute())
            if measure.by_topic:
                found.by_topic[measure.name] = metric.per_topic().tolist()
    return found
