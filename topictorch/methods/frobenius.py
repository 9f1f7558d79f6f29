"""Non-negative factorisation under squared error: X ~ documents @ words', the W and H' of the papers."""

from typing import Self

import torch
from torch import Tensor

from topictorch.kernels.nnls import nnls
from topictorch.kernels.select import take_rows
from topictorch.methods.core.model import Pass
from topictorch.methods.descent import Descent
from topictorch.methods.linear.matrix import Matrix, gram
from topictorch.methods.linear.svd import rough_svd
from topictorch.methods.momentum import Momentum

FLOOR = 1e-12  # a multiplicative update could never leave an exact zero
_SWEEPS = 2  # for each sparse product, which costs more than they do
_WELL_FITTED = 0.01  # a document's squared error, as a share of its squared length


def nndsvd(matrix: Matrix, k: int, random: torch.Generator) -> tuple[Tensor, Tensor]:
    """The NNDSVDa start (Boutsidis and Gallopoulos 2008), from a rough SVD: (N, K) and (V, K)."""
    values, right = rough_svd(matrix, k, random)
    left = matrix.times(right / values.clamp(min=1e-30))

    def mass(sign: int) -> Tensor:
        return ((sign * left).relu_().square_().sum(0) * (sign * right).relu_().square_().sum(0)).sqrt()

    positive, negative = mass(1), mass(-1)
    signs, length = torch.where(positive >= negative, 1.0, -1.0), (values * positive.maximum(negative)).sqrt()
    mean = matrix.mean.mean().float()
    for factor in (left, right):
        factor.mul_(signs).relu_()
        factor.mul_(length / factor.square().sum(0).sqrt().clamp(min=1e-30))
        torch.where(factor < 1e-6, mean, factor, out=factor)
    return left, right


class Frobenius(Descent):
    """Lowers |X - documents @ words'|^2 in place, one factor at a time.

    Accelerated, each factor takes sweeps of hierarchical alternating least squares (HALS; Cichocki and
    Phan 2009) and the words are extrapolated (after Ang and Gillis 2019). Otherwise each takes one
    multiplicative update (Lee and Seung 2001).
    """

    changing = ("documents", "words", "previous", "momentum", "loss")

    def __init__(self, matrix: Matrix, documents: Tensor, words: Tensor, accelerate: bool = True) -> None:
        self.matrix, self.documents, self.words, self.accelerate = matrix, documents, words, accelerate
        self.previous = words.clone()
        self.momentum = Momentum(matrix.device)

    @classmethod
    def from_words(cls, matrix: Matrix, words: Tensor) -> Self:
        documents = words.new_zeros(matrix.n_documents, words.shape[1])
        return cls(matrix, documents, words)

    def take_pass(self, tolerance: float) -> Pass:
        self._revive()
        return super().take_pass(tolerance)

    def run(self, steps: int) -> float:
        """Take `steps` steps, and return the loss as a share of |X|^2."""
        for _ in range(steps):
            self._step()
        return float(self.momentum.loss)

    def _revive(self) -> None:
        """HALS never leaves an all-zero topic, so restart each from what a badly fitted document lacks."""
        dead = (self.words.amax(0) <= 0).nonzero().flatten()
        if not len(dead):
            return
        squares = self.matrix.by_document.row_sums(power=2)
        surplus = self.documents @ gram(self.words).float() - 2 * self.matrix.times(self.words)
        errors = squares + surplus.mul_(self.documents).sum(1)
        worst = errors.argsort(descending=True, stable=True)[: len(dead)]
        worst = worst[errors[worst] > _WELL_FITTED * squares[worst]]
        rows = torch.from_numpy(take_rows(self.matrix.by_document, worst).to_scipy().toarray())
        lacking = (rows.to(self.words) - self.documents[worst] @ self.words.T).relu_().T
        dead = dead[: len(worst)]
        self.words[:, dead] = self.previous[:, dead] = lacking
        self.documents[:, dead] = 0

    def _step(self) -> None:
        if self.accelerate:
            ahead = self.previous.lerp_(self.words, 1 + self.momentum.weight).relu_()
            self.previous, self.words = self.words, ahead
        self._update(self.documents, self.matrix.times(self.words), gram(self.words))
        targets, document_gram = self.matrix.transposed_times(self.documents), gram(self.documents)
        self._update(self.words, targets, document_gram)
        overlap = targets.mul_(self.words).sum(1).sum(dtype=torch.float64)
        loss = 1 + ((document_gram * gram(self.words)).sum() - 2 * overlap) / self.matrix.squared_norm
        self.momentum.record(loss)

    def _update(self, factor: Tensor, targets: Tensor, other_gram: Tensor) -> None:
        if self.accelerate:
            nnls(factor, targets, other_gram, _SWEEPS)
        else:
            factor.mul_(targets / (factor @ other_gram.float()).clamp_(min=1e-30)).clamp_(min=FLOOR)


def frobenius_nmf(matrix: Matrix, k: int, random: torch.Generator, steps: int) -> tuple[Tensor, Tensor]:
    """Factors (N, K) and (V, K) after `steps` steps from NNDSVDa; `k` is at most min(N, V)."""
    solver = Frobenius(matrix, *nndsvd(matrix, k, random))
    solver.run(steps)
    return solver.documents, solver.words
