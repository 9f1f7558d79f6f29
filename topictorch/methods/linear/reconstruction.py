"""How well topics reproduce held-out documents, in squared error."""

from collections.abc import Callable

import torch
from torch import Tensor

from topictorch.kernels.nnls import nnls
from topictorch.kernels.threads import decompose
from topictorch.methods.core.heldout import HeldOutMeasure
from topictorch.methods.core.options import whole_number
from topictorch.methods.linear.matrix import Matrix, gram

_NULL = 1e-5  # of the largest eigenvalue: a topic that only repeats others adds no direction

RECONSTRUCTION_LOSS = HeldOutMeasure("reconstruction loss")

# The scores (N, K) that best fit a matrix Y to topics, from Y @ topics and topics' @ topics.
Solver = Callable[[Tensor, Tensor], Tensor]


def least_squares(targets: Tensor, topic_gram: Tensor) -> Tensor:
    return targets @ decompose(torch.linalg.pinv, topic_gram, rtol=_NULL, hermitian=True).float()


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
    in_first = half_of_words(matrix, seed)[:, None]
    first, second = ((matrix.times(half), gram(half)) for half in (topics * in_first, topics * ~in_first))
    explained = _explained(solve(*first), *second) + _explained(solve(*second), *first)
    return max(0.0, 1 - float(explained) / matrix.squared_norm)


def half_of_words(matrix: Matrix, seed: int) -> Tensor:
    """A random mask, (V,)."""
    random = torch.Generator().manual_seed(whole_number("seed", seed, 0))
    return (torch.randperm(matrix.n_words, generator=random) % 2 == 0).to(matrix.device)


def predicted_share(test: Matrix, topics: Tensor, mean: Tensor, in_first: Tensor) -> float:
    """The share of `test`'s sum of squares that each half of the words predicts of the other, beyond `mean`.

    A half is projected on the span of `topics` (V, K), and the prediction is shrunk by the one factor that
    suits it best. Least-squares scores, as in held-out entries, are so noisy for short texts that they can
    do worse than the mean even with the true topics. It is negative if the prediction points the wrong way.
    """
    unit = torch.nn.functional.normalize(topics, dim=0)
    squares, directions = decompose(torch.linalg.eigh, gram(unit))
    basis = unit @ (directions * squares.rsqrt().where(squares > _NULL * squares[-1], 0.0)).float()
    halves = []
    for words in (in_first, ~in_first):
        half, usual = basis * words[:, None], torch.nn.functional.normalize(mean * words, dim=0)
        halves.append(half.addr_(usual, usual @ half, alpha=-1))
    first, second = (test.times(half) for half in halves)
    overlap = 2 * float((first * second).sum(1).sum(dtype=torch.float64))
    size = float((gram(first) * gram(halves[1]) + gram(second) * gram(halves[0])).sum())
    return overlap * abs(overlap) / (size * test.squared_norm) if size else 0.0


def _explained(scores: Tensor, targets: Tensor, topic_gram: Tensor) -> Tensor:
    """How much of |Y|^2 goes when scores @ topics' is subtracted."""
    return 2 * (targets * scores).sum(1).sum(dtype=torch.float64) - (gram(scores) * topic_gram).sum()
