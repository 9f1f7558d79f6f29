"""Latent semantic analysis: the truncated SVD of the weighted document-word matrix."""

from copy import deepcopy
from dataclasses import asdict
from typing import Any, ClassVar, Self

import torch
from torch import Tensor

from topictorch.errors import explaining_memory
from topictorch.kernels import Csr
from topictorch.methods.core import descriptions
from topictorch.methods.core.data import Documents
from topictorch.methods.core.heldout import Fold
from topictorch.methods.core.memory import Need, Size
from topictorch.methods.core.model import IN_PARTS, Pass
from topictorch.methods.linear.model import LinearModel, WeightedOptions
from topictorch.methods.linear.reconstruction import (
    RECONSTRUCTION_LOSS,
    entries_loss,
    least_squares,
    reconstruction_loss,
)
from topictorch.methods.linear.svd import Lanczos, lanczos_bytes
from topictorch.settings import require


class SpectralModel(LinearModel[WeightedOptions]):
    """A truncated SVD. `spectrum` holds the K singular values, largest first."""

    Options = WeightedOptions
    scores = "signed"
    is_nested = True
    centred: ClassVar[bool]
    spectrum: Tensor
    total_squares: Tensor  # of the whole matrix, which is the sum of all its squared singular values

    def memory_needed(self, size: Size) -> Need:
        return self._need(size, lanczos_bytes(size))

    def start(self, docs: Documents, random: torch.Generator) -> None:
        matrix = self._fitted_matrix(docs)
        self.total_squares = torch.tensor(matrix.squared_norm, dtype=torch.float64, device=self.device)
        self.work = Lanczos(matrix, self.k, random, self.centred)

    def run_pass(self, docs: Documents, number: int) -> Pass:
        error = self.work.grow(self.options.tolerance)
        explained = float(self.work.values.square().sum() / self.total_squares)
        return Pass({"explained": explained, "estimated_error": error}, error <= self.options.tolerance)

    def finish(self, docs: Documents) -> None:
        self.spectrum, self.components = self.work.result()
        self.summary |= {"svd_rank": self.k, "krylov_dimension": len(self.work.basis)}
        self._summarise()

    def truncated(self, k: int) -> Self:
        """The fitted model with only its first `k` topics, which is what fitting `k` topics would give."""
        model = type(self)(k, self.seed, **asdict(self.options))
        require(model.k <= self.k, "k", k, f"from 1 to the {self.k:,} topics that were fitted")
        model._encoder, model.summary, model._history = self.encoder, *deepcopy((self.summary, self.history))
        for name, buffer in self.named_buffers():
            first = buffer[..., : model.k] if name in ("components", "spectrum") else buffer
            setattr(model, name, first.clone(memory_format=torch.contiguous_format))
        model._summarise()
        model.option_names = self.option_names
        model.diagnose()
        return model.to(self.device)

    def _summarise(self) -> None:
        self.summary["explained"] = min(
            1.0, float(self.spectrum.double().square().sum() / self.total_squares)
        )

    def scree(self) -> Tensor:
        return self.spectrum


class LSA(SpectralModel):
    """Topics are the right singular vectors, and scores are the documents' projections on them."""

    name = "lsa"
    description = descriptions.lsa
    learned = ("components", "spectrum", "total_squares", "idf")
    heldout_measure = RECONSTRUCTION_LOSS
    centred = False

    def infer(self, counts: Csr) -> Tensor:
        return self._weighted(counts).times(self.components)

    def heldout_score(self, corpus: Any, seed: int) -> float:
        """The share of the documents' sum of squares that the topics miss. Nothing in it is random."""
        return reconstruction_loss(self._heldout_matrix(corpus), self.components, least_squares)

    @explaining_memory(IN_PARTS)
    def heldout_entries(self, corpus: Any, seed: int = 0) -> float:
        """That share when a random half of the words is predicted from the other half; lower is better."""
        return entries_loss(self._heldout_matrix(corpus), self.components, least_squares, seed)

    def measure_heldout(self, fold: Fold) -> dict[str, float]:
        return super().measure_heldout(fold) | {"heldout_entries": self.heldout_entries(fold.test, fold.seed)}
