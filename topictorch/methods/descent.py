"""What the two solvers of non-negative factorisation share: passes, and when to stop."""

import math
from abc import ABC, abstractmethod
from typing import Self

from torch import Tensor

from topictorch.methods.core.model import Pass
from topictorch.methods.core.state import Resumable
from topictorch.methods.linear.matrix import Matrix

STEPS = 10  # in a pass; tolerances are for this many
STEPS_AFTER_SAMPLE = 5  # a large corpus then has little left to gain, and its steps are dear
SMALL_LOSS = 0.1  # gains are measured against at least this, or a perfect fit would never stop


class Descent(Resumable, ABC):
    """Lowers a loss of X ~ documents @ words', which are the W and H' of the papers."""

    steps = STEPS
    loss = math.inf  # after the last pass

    @classmethod
    @abstractmethod
    def from_words(cls, matrix: Matrix, words: Tensor) -> Self:
        """Go on from the topics (V, K) of a sample of the matrix's rows."""

    @abstractmethod
    def run(self, steps: int) -> float:
        """Take `steps` steps, and return the loss."""

    def take_pass(self, tolerance: float) -> Pass:
        before, loss = self.loss, self.run(self.steps)
        self.loss = loss
        small = tolerance * self.steps / STEPS * max(loss, SMALL_LOSS)
        return Pass({"loss": loss}, abs(before - loss) <= small)
