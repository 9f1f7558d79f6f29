"""What the methods that factorise a weighted matrix share: LSA, PCA, factor analysis, NMF and pLSA."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from topictorch.errors import InputError, warn
from topictorch.kernels import Csr, block_entries
from topictorch.methods.core.data import Documents
from topictorch.methods.core.heldout import Fold
from topictorch.methods.core.memory import Need, Size
from topictorch.methods.core.model import Pass, TopicModel
from topictorch.methods.core.options import MethodOptions
from topictorch.methods.linear.matrix import Matrix
from topictorch.methods.linear.reconstruction import half_of_words, predicted_share

# A sample is this many times smaller, and at least this large. With fewer documents, topics ended worse.
_SAMPLE_RATIO, _SAMPLE_ENTRIES, _SAMPLE_DOCUMENTS_A_TOPIC = 8, 1_000_000, 500


def is_large(size: Size) -> bool:
    """Whether an iterative fit starts on a sample."""
    documents, entries = size.documents // _SAMPLE_RATIO, size.entries // _SAMPLE_RATIO
    return documents >= _SAMPLE_DOCUMENTS_A_TOPIC * size.topics and entries >= _SAMPLE_ENTRIES


@dataclass(frozen=True, kw_only=True)
class StoppingOptions(MethodOptions):
    tolerance: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(lambda value: 0 <= value < 1, "at least 0 and below 1", "tolerance")


@dataclass(frozen=True, kw_only=True)
class WeightedOptions(StoppingOptions):
    weighting: str
    norm: str | None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_one_of("weighting", "tfidf", "count")
        self.require(lambda norm: norm in ("l2", "none"), "l2 or none", "norm")


OptionsT = TypeVar("OptionsT", bound=StoppingOptions)


class LinearModel(TopicModel[OptionsT]):
    """Its topics are the columns of `components` (V, K)."""

    components: Tensor
    idf: Tensor | None  # of the fitted documents; None for counts

    @property
    def weighting(self) -> str:
        return self.options.weighting if isinstance(self.options, WeightedOptions) else "count"

    @property
    def unit_rows(self) -> bool:
        return isinstance(self.options, WeightedOptions) and self.options.norm == "l2"

    def max_k(self, n_documents: int, n_words: int) -> int:
        return min(n_documents, n_words)

    @property
    def topic_word(self) -> Tensor:
        self.require_fitted()
        return self.components.T.clone()  # or an edit through numpy would leave kept results stale

    @property
    def tolerance(self) -> float:
        return self.options.tolerance

    def run_pass(self, docs: Documents, number: int) -> Pass:
        return self.work.take_pass(self.tolerance)

    def _converged(self, work: Any) -> Any:
        """A sample's `work`, after the passes that a fit to it would take."""
        for _ in range(self.options.passes):
            if work.take_pass(self.tolerance).converged:
                break
        return work

    def _fitted_matrix(self, docs: Documents) -> Matrix:
        matrix = Matrix.of(docs, self.weighting, self.unit_rows)
        if matrix.squared_norm == 0:
            raise InputError(
                "Every word is in every document, so tf-idf gives all words a weight of 0; "
                f"try {self.option_names.prefix}weighting=count, or more varied documents."
            )
        self.idf = matrix.idf
        return matrix

    def _sample(self, docs: Documents, random: torch.Generator) -> tuple[Documents, Matrix] | None:
        """Random documents whose fit is a cheap start for that of `docs`, if these are many enough."""
        if not is_large(Size.of(docs.host, self.k)):
            return None
        size = len(docs) // _SAMPLE_RATIO
        rows = torch.randperm(len(docs), generator=random)[:size].sort().values
        sample = docs.subset(rows)
        matrix = self._weighted(sample.counts)
        if not matrix.varies:
            return None
        self.summary.setdefault("samples", []).insert(0, size)
        return sample, matrix

    def _need(self, size: Size, dense: float, more_an_entry: int = 0) -> Need:
        """Beside `dense` are the counts in float32, and their weights."""
        return Need(((4 if self.weighting == "count" else 8) + more_an_entry) * size.entries, dense)

    def _weighted(self, counts: Csr) -> Matrix:
        return Matrix.weighted(counts, self.idf, self.unit_rows)

    def _heldout_matrix(self, corpus: Any) -> Matrix:
        counts = self.counts_of(corpus)
        has_words = np.diff(counts.indptr) > 0
        counts = counts if has_words.all() else counts[has_words]
        matrix = self._weighted(Csr.from_scipy(counts, self.device, block_entries(self.device, counts.nnz)))
        if not matrix.n_documents or matrix.squared_norm == 0:
            raise InputError("No held-out word has any weight in the model; hold out more documents.")
        return matrix

    def measure_heldout(self, fold: Fold) -> dict[str, float]:
        weighting = self.weighting, self.unit_rows
        if weighting not in fold.matrices:
            mean = Matrix.of(Documents.of(fold.training, self.device), *weighting).mean.float()
            fold.matrices[weighting] = self._weighted(Csr.from_scipy(fold.test.counts, self.device)), mean
        test, mean = fold.matrices[weighting]
        gain = predicted_share(test, self.components, mean, half_of_words(test, fold.seed))
        return {"heldout": self.heldout(fold.test, fold.seed), "gain": gain}

    def diagnose(self) -> None:
        empty = self.summary["empty_topics"] = int((self.components.amax(0) <= 0).sum())
        if empty:
            warn(
                f"{self.name} found only {self.k - empty} distinct patterns in these documents, so the last "
                f"{empty} of its {self.k} topics are empty; keep {self.option_names.size} to "
                f"{max(self.k - empty, 1)} or less."
            )
