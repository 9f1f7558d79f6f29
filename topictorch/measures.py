"""The one table of measures. It needs no torch, so that a finished run or study opens quickly.

A measure of topics' top words is one entry here: runs, sweeps and studies then compute and show it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

COHERENCE_WORDS, DIVERSITY_WORDS = 10, 25  # of each topic, by convention
COHERENCES = ("c_npmi", "c_v", "c_uci", "u_mass")


@dataclass(frozen=True)
class Measure:
    name: str  # in files and in Python
    label: str  # for readers
    higher_is_better: bool = True
    # For a measure of top words: makes its torchmetric from the `metrics` package and the reference corpus.
    metric: Callable[[Any, Any], Any] | None = None
    words: int = 0  # of each topic, which that metric is given
    by_topic: bool = False  # whether it is the mean of a value for each topic
    in_runs: bool = True
    in_studies: bool = True
    shown: bool = True  # otherwise it is stored, for a rule that reads it


def _coherence(formula: str, window: str | None = None, **settings: bool) -> Measure:
    return Measure(
        f"{formula}_{window}" if window else formula,
        f"coherence {formula}",
        metric=lambda metrics, reference: metrics.Coherence(reference, formula, window),
        words=COHERENCE_WORDS,
        by_topic=True,
        **settings,
    )


def _diversity(name: str, words: int, **settings: bool) -> Measure:
    return Measure(name, "diversity", metric=lambda metrics, _: metrics.Diversity(), words=words, **settings)


MEASURES = {
    measure.name: measure
    for measure in (
        *map(_coherence, COHERENCES),
        _coherence("c_npmi", "document", in_studies=False, shown=False),
        _diversity("diversity", DIVERSITY_WORDS),
        _diversity("diversity_10", COHERENCE_WORDS, in_runs=False, shown=False),
        Measure("heldout", "held-out"),  # each method's `heldout_measure` names it, and gives its direction
        Measure("heldout_entries", "held-out entries", higher_is_better=False, in_runs=False),
        Measure("gain", "gain over word frequencies", in_runs=False, shown=False),
        Measure("elbow", "elbow", in_runs=False),
        Measure("stability", "stability", in_runs=False),
        Measure("codes", "agreement with codes", in_runs=False),
        Measure("halves", "likeness of a document's halves", in_runs=False, shown=False),
        Measure("stability_jaccard", "stability of top words", in_runs=False, shown=False),
    )
}
