"""Which documents each update of the topics sees, how far it goes, and when to stop."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Protocol

import torch
from torch import Tensor

from topictorch.kernels import Csr
from topictorch.kernels.csr import rows_at_a_time
from topictorch.kernels.devices import send
from topictorch.methods.core.checkpoints import Resumable
from topictorch.methods.core.data import Documents

_GROWTH = 3
_FIRST_ENTRIES, _FIRST_DOCUMENTS_A_TOPIC = 600_000, 150
_FIRST_PASSES, _LATER_PASSES = 24, 12
_WINDOW = 3  # passes over which the gain is averaged
_ONLINE_TOLERANCE = 1e-3


@dataclass
class Batch(Resumable):
    """Documents, and what is kept about them between visits."""

    state_names = ("doc_topic", "ahead")

    docs: Csr
    doc_topic: Tensor | None = None  # gamma (N, K): topic counts plus alpha
    ahead: Tensor | None = None  # doc_topic, carried on in the direction that it last moved

    @cached_property
    def words(self) -> Csr:
        return self.docs.transposed()

    @cached_property
    def lengths(self) -> Tensor:
        return self.docs.row_sums().float()


class Topics(Protocol):
    """What a schedule updates: `Posterior` in lda.py."""

    alpha: Tensor

    def step(
        self,
        batches: list[Batch],
        *,
        rounds: int,
        tolerance: float,
        momentum: float = ...,
        scale: float = ...,
        step_size: float = ...,
    ) -> Tensor: ...

    def rescale(self, factor: float) -> None: ...


def has_settled(log_likelihoods: list[float], tolerance: float) -> bool:
    """Whether the log-likelihood per token has lately gained less than `tolerance` a pass."""
    if len(log_likelihoods) <= _WINDOW + 1 or not tolerance:
        return False
    return log_likelihoods[-1] - log_likelihoods[-1 - _WINDOW] < _WINDOW * tolerance


def sample_sizes(docs: Documents, k: int) -> list[int]:
    """Rising numbers of documents, from the fewest that can shape `k` topics up to all of them."""
    fewest = max(_FIRST_ENTRIES * len(docs) / docs.host.nnz, _FIRST_DOCUMENTS_A_TOPIC * k)
    sizes = [len(docs)]
    while sizes[0] >= 2 * fewest:
        sizes.insert(0, math.ceil(max(sizes[0] / _GROWTH, fewest)))
    return sizes


class GrowingBatch(Resumable):
    """One update a pass, on a random sample that grows through `sizes` until it is the whole corpus.

    Topics take shape on the small samples, where passes are cheap. Batch mode has the one size.
    """

    state_names = ("order", "stage", "batches", "run", "log_likelihoods")

    def __init__(
        self, docs: Documents, sizes: list[int], random: torch.Generator, momentum: float, rounds: int
    ) -> None:
        self.docs, self.sizes, self.momentum, self.rounds = docs, sizes, momentum, rounds
        self.order = send(torch.randperm(len(docs), generator=random), docs.device)
        self.batches: list[Batch] = []
        self.stage, self.n_documents = -1, 0
        self.run = 0  # passes on the present sample and topics
        self.log_likelihoods: list[float] = []  # per token, of those taken by `run_pass`

    @property
    def is_whole(self) -> bool:
        return self.n_documents == len(self.docs)

    @property
    def sample(self) -> Batch:
        return self.batches[0]

    def take(self, positions: Tensor | slice) -> Csr:
        """The documents at these positions of the shuffled order."""
        return self.docs.take(self.order[positions])

    def run_pass(self, posterior: Topics, last: bool = False) -> float:
        """Returns the log-likelihood per token. The `last` pass sees every document, without momentum."""
        log_likelihood = float(self.queue_pass(posterior, last))
        self.log_likelihoods.append(log_likelihood)
        return log_likelihood

    def queue_pass(self, posterior: Topics, last: bool = False) -> Tensor:
        """The same without waiting for a GPU, for a pass whose result decides nothing."""
        while not self.batches or (not self.is_whole and (last or self._stage_is_over())):
            self._grow(posterior)
        momentum = 0.0 if last else min(self.run / (self.run + 2), self.momentum)
        self.run += 1
        total = posterior.step(self.batches, momentum=momentum, rounds=self.rounds, tolerance=1e-4)
        return total / self.n_tokens

    def _stage_is_over(self) -> bool:
        return self.run >= (_LATER_PASSES if self.stage else _FIRST_PASSES)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.order = state["order"]
        self._add(accumulate((len(batch["doc_topic"]) for batch in state["batches"]), initial=0))
        super().load_state_dict(state)

    def _grow(self, posterior: Topics) -> None:
        self.stage += 1
        known, size = self.n_documents, self.sizes[self.stage]
        posterior.rescale(size / (known or len(self.docs)))
        parts = math.ceil((size - known) / rows_at_a_time(self.docs.device, len(posterior.alpha)))
        self._add(known + (size - known) * part // parts for part in range(parts + 1))
        self.run, self.log_likelihoods = 0, []

    def _add(self, cuts: Iterable[int]) -> None:
        self.batches += [Batch(self.take(slice(a, b))) for a, b in pairwise(cuts)]
        self.n_documents = sum(len(batch.docs) for batch in self.batches)
        self.n_tokens = sum(batch.lengths.sum(dtype=torch.float64) for batch in self.batches)


class Online(Resumable):
    """An update after each small batch, of size (tau + updates) ** -kappa (Hoffman, Blei and Bach 2010)."""

    state_names = ("random", "updates", "log_likelihoods", "last_rows", "sample")
    is_whole = True

    def __init__(
        self, docs: Documents, batch_size: int, random: torch.Generator, tau: float, kappa: float, rounds: int
    ) -> None:
        self.docs, self.random, self.tau, self.kappa, self.rounds = docs, random, tau, kappa, rounds
        self.n_batches = math.ceil(len(docs) / batch_size)
        self.updates = 0
        self.log_likelihoods: list[float] = []

    def run_pass(self, posterior: Topics, last: bool = False) -> float:
        total = torch.zeros((), dtype=torch.float64, device=self.docs.device)
        # Shuffled, because an archive sorted by date would teach the topics its last years only.
        for rows in torch.randperm(len(self.docs), generator=self.random).tensor_split(self.n_batches):
            self.last_rows, self.sample = rows, Batch(self.docs.take(rows))
            total += posterior.step(
                [self.sample],
                scale=len(self.docs) / len(rows),
                step_size=(self.tau + self.updates) ** -self.kappa,
                rounds=self.rounds,
                tolerance=_ONLINE_TOLERANCE,
            )
            self.updates += 1
        self.log_likelihoods.append(float(total) / self.docs.n_tokens)
        return self.log_likelihoods[-1]

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.sample = Batch(self.docs.take(state["last_rows"]))
        super().load_state_dict(state)
