"""How well topics reproduce held-out documents, in squared error."""

from collections.abc import Callable

import torch
from torch import Tensor

from topictorch.kernels.nnls import nnls
from topictorch.methods.core.model import HeldOutMeasure, checked_seed
from topictorch.methods.linear.matrix import Matrix, gram

RECONSTRUCTION_LOSS = HeldOutMeasure("reconstruction loss")

# The scores (N, K) that best fit a matrix Y to topics, from Y @ topics and topics' @ topics.
Solver = Callable[[Tensor, Tensor], Tensor]


def least_squares(targets: Tensor, topic_gram: Tensor) -> Tensor:
    return targets @ torch.linalg.pinv(topic_gram, rtol=1e-5, hermitian=True).float()


def non_negative_least_squares(targets: Tensor, topic_gram: Tensor) -> Tensor:
    scores = torch.zeros_like(targets)
    nnls(scores, targets, topic_gram, sweeps=200, tolerance=1e-5)
    return scores


def reconstruction_loss(matrix: Matrix, topics: Tensor, solve: Solver) -> float:
    """|Y - scores @ topics'|^2 / |Y|^2. It always falls as K grows."""
    products = matrix.times(topics), gram(topics)
    return max(0.0, 1 - float(_explained(solve(*products), *products)) / matrix.squared_norm)


def entries_loss(matrix: Matrix, topics: Tensor, solve: Solver, seed: int) -> float:
    """The same, with each half of the words predicted from the other half. Surplus topics raise it."""
    order = torch.randperm(matrix.n_words, generator=torch.Generator().manual_seed(checked_seed(seed)))
    in_first = (order % 2 == 0).to(topics.device)[:, None]
    first, second = ((matrix.times(half), gram(half)) for half in (topics * in_first, topics * ~in_first))
    explained = _explained(solve(*first), *second) + _explained(solve(*second), *first)
    return max(0.0, 1 - float(explained) / matrix.squared_norm)


def _explained(scores: Tensor, targets: Tensor, topic_gram: Tensor) -> Tensor:
    """How much of |Y|^2 goes when scores @ topics' is subtracted."""
    return 2 * (targets * scores).sum(1).sum(dtype=torch.float64) - (gram(scores) * topic_gram).sum()
