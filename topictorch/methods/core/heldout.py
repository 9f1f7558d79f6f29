"""Documents that a model has not seen, on which it is measured."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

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

    def gain(self, log_likelihood: np.ndarray) -> float:
        """The lead over word frequencies of a model that gives each document's second half `log_likelihood`.

        Each document counts equally. By tokens, whether a fit happens to suit one huge document would decide.
        """
        return float((log_likelihood * self._weights).sum()) - self._frequency_log_likelihood

    @cached_property
    def _weights(self) -> np.ndarray:
        """They turn documents' totals into the mean over documents of the mean over tokens."""
        tokens = np.concatenate([np.asarray(rest.sum(1)).ravel() for _, rest in self.halves])
        return (tokens > 0) / (tokens.clip(1) * np.count_nonzero(tokens))

    @cached_property
    def _frequency_log_likelihood(self) -> float:
        known = column_sums(self.training.counts)[1].astype(np.float64)
        wanted = scipy.sparse.vstack([rest for _, rest in self.halves]).T @ self._weights
        smoothed = known + np.array(_PSEUDO_COUNTS)[:, None]
        return float((np.log(smoothed / smoothed.sum(1, keepdims=True)) * wanted).sum(1).max())
