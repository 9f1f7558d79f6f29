"""Measuring topics' top words, for a run and for a study alike."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import torch

from topictorch import metrics
from topictorch.corpus import Corpus
from topictorch.measures import Measure
from topictorch.metrics.topics import SharedTopics


@dataclass(frozen=True)
class Evaluation:
    values: dict[str, float]  # by the measure's name; NaN where there is none
    by_topic: dict[str, list[float]]  # of the measures that have a value for each topic


def evaluate(
    top_words: list[list[str]],
    reference: Corpus | None,
    measures: Iterable[Measure],
    device: str | torch.device = "cpu",
    unsteered: list[list[str]] | None = None,
) -> Evaluation:
    """Those of `measures` that have a metric. Only the ones `by_topic` need a `reference`.

    Those are the coherences, and take the `unsteered` words if a topic has keywords.
    """
    found = Evaluation({}, {})
    words = {False: top_words, True: unsteered or top_words}
    first = cache(lambda n, by_topic: SharedTopics(topic[:n] for topic in words[by_topic]))
    for measure in measures:
        if measure.metric is not None:
            metric = measure.metric(metrics, reference).to(device)
            metric.update(first(measure.words, measure.by_topic))
            found.values[measure.name] = float(metric.compute())
            if measure.by_topic:
                found.by_topic[measure.name] = metric.per_topic().tolist()
    return found
