"""How well a fit predicts a fold that it never saw, and how much better than word frequencies do."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch

from topictorch.corpus import Corpus
from topictorch.kernels import Csr
from topictorch.methods.core.data import Documents
from topictorch.methods.core.model import COMPLETION_PERPLEXITY, TopicModel
from topictorch.methods.linear.matrix import Matrix, gram
from topictorch.methods.linear.model import LinearModel
from topictorch.metrics import split_blocks
from topictorch.metrics.perplexity import Halves

# The baseline gets the best of these, so that no method beats it merely by smoothing rare words better.
_PSEUDO_COUNTS = (0.02, 0.1, 0.5, 1, 2, 5, 20, 100)
_NULL = 1e-5  # of the largest eigenvalue: a topic that only repeats others adds no direction


@dataclass(frozen=True, eq=False)
class Fold:
    training: Corpus
    test: Corpus
    seed: int
    _weighted: dict[tuple[str, bool], tuple[Matrix, torch.Tensor]] = field(default_factory=dict)

    def measures(self, model: TopicModel[Any]) -> dict[str, float]:
        """`heldout` is the method's own measure, and `gain` its lead over word frequencies."""
        if not isinstance(model, LinearModel) or model.heldout_measure == COMPLETION_PERPLEXITY:
            own = model.completion_perplexity(self.halves)
            return {"heldout": own, "gain": math.log(self.frequency_perplexity / own)}
        found = {"heldout": model.heldout(self.test, self.seed), "gain": self._linear_gain(model)}
        if entries := getattr(model, "heldout_entries", None):
            found["heldout_entries"] = entries(self.test, self.seed)
        return found

    @cached_property
    def halves(self) -> list[Halves]:
        return list(split_blocks(self.test.counts, self.seed))

    @cached_property
    def frequency_perplexity(self) -> float:
        """On the same tokens as a model's completion perplexity."""
        known = Documents.of(self.training, torch.device("cpu")).word_counts.numpy()
        wanted = np.zeros(len(known))
        for _, rest in self.halves:
            wanted += np.bincount(rest.indices, rest.data, len(known))
        smoothed = known + np.array(_PSEUDO_COUNTS)[:, None]
        log_likelihood = (np.log(smoothed / smoothed.sum(1, keepdims=True)) * wanted).sum(1).max()
        return float(np.exp(-log_likelihood / wanted.sum()))

    def _linear_gain(self, model: LinearModel[Any]) -> float:
        weighting = model.weighting, model.unit_rows
        if weighting not in self._weighted:
            mean = Matrix.of(Documents.of(self.training, model.device), *weighting).mean.float()
            counts = Csr.from_scipy(self.test.counts, model.device)
            self._weighted[weighting] = Matrix.weighted(counts, model.idf, model.unit_rows), mean
        test, mean = self._weighted[weighting]
        order = torch.randperm(test.n_words, generator=torch.Generator().manual_seed(self.seed))
        return predicted_share(test, model.components, mean, (order % 2 == 0).to(model.device))


def predicted_share(test: Matrix, topics: torch.Tensor, mean: torch.Tensor, in_first: torch.Tensor) -> float:
    """The share of `test`'s sum of squares that each half of the words predicts of the other, beyond `mean`.

    A half is projected on the span of `topics` (V, K), and the prediction is shrunk by the one factor that
    suits it best. Least-squares scores, as in held-out entries, are so noisy for short texts that they can
    do worse than the mean even with the true topics. It is negative if the prediction points the wrong way.
    """
    unit = torch.nn.functional.normalize(topics, dim=0)
    squares, directions = torch.linalg.eigh(gram(unit))
    basis = unit @ (directions * squares.rsqrt().where(squares > _NULL * squares[-1], 0.0)).float()
    halves = []
    for words in (in_first, ~in_first):
        half, usual = basis * words[:, None], torch.nn.functional.normalize(mean * words, dim=0)
        halves.append(half.addr_(usual, usual @ half, alpha=-1))
    first, second = (test.times(half) for half in halves)
    overlap = 2 * float((first * second).sum(1).sum(dtype=torch.float64))
    size = float((gram(first) * gram(halves[1]) + gram(second) * gram(halves[0])).sum())
    return overlap * abs(overlap) / (size * test.squared_norm) if size else 0.0
