"""Documents that a model has not seen, on which it is measured."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from topictorch.corpus import Corpus
from topictorch.corpus.tokens import column_sums
from topictorch.metrics.perplexity import Halves, split_blocks

# The baseline gets the best of these, so that no method beats it merely by smoothing rare words better.
_PSEUDO_COUNTS = (0.02, 0.1, 0.5, 1, 2, 5, 20, 100)


@dataclass(frozen=True)
class HeldOutMeasure:
    name: str
    higher_is_better: bool = False


COMPLETION_PERPLEXITY = HeldOutMeasure("completion perplexity")


@dataclass(frozen=True, eq=False)
class Fold:
    """A corpus divided in two. It keeps what the fits to it share."""

    training: Corpus
    test: Corpus
    seed: int  # which halves the test documents
    matrices: dict[Any, Any] = field(default_factory=dict)  # the test documents, by their weighting

    @cached_property
    def halves(self) -> list[Halves]:
        return list(split_blocks(self.test.counts, self.seed))

    @cached_property
    def frequency_perplexity(self) -> float:
        """Of word frequencies alone, on the same tokens as a model's completion perplexity."""
        known = column_sums(self.training.counts)[1].astype(np.float64)
        wanted = np.zeros(len(known))
        for _, rest in self.halves:
            wanted += np.bincount(rest.indices, rest.data, len(known))
        smoothed = known + np.array(_PSEUDO_COUNTS)[:, None]
        log_likelihood = (np.log(smoothed / smoothed.sum(1, keepdims=True)) * wanted).sum(1).max()
        return float(np.exp(-log_likelihood / wanted.sum()))
