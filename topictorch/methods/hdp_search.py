"""How HDP finds its number of topics.

A fit with every topic up to the truncation would be slow, and what survived would depend on the
truncation. So fits of doubling size are made to a sample, and pruned and merged, until one has topics
to spare. Those are then refined on every document.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from topictorch.kernels.transfer import send
from topictorch.methods.calibration import best_completion
from topictorch.methods.core.data import Documents
from topictorch.methods.core.model import Pass
from topictorch.methods.core.state import Resumable
from topictorch.methods.merging import Assignment
from topictorch.methods.posterior import MIN_ALPHA, Posterior
from topictorch.methods.schedules import GrowingBatch, has_settled
from topictorch.methods.topic_start import nmf_shares

if TYPE_CHECKING:
    from topictorch.methods.hdp import HDPOptions

FIRST_SIZE, _SURE_OF_NONE = 16, 128
SPARE = 0.15  # a size that loses this share of its topics was ample
_PASSES_A_SIZE, _PASSES_BEFORE_STICKS, _PASSES_A_MERGE, _MERGE_ROUNDS = 20, 8, 3, 30
_FEWEST_TABLES = 2
_COSTLY = 0.05  # merges or a doubling that lose this much log-likelihood per predicted token are undone
_TELLING_LENGTH = 40  # tokens; half of a shorter document says little, so every difference in fit is smaller
_MOMENTUM = 0.8

Topics = dict[str, Any]  # their "counts" (V, K) and "alpha" (K,), and how well they "fit"


def stick_weights(tables: Tensor, gamma: float) -> Tensor:
    """The corpus's topic weights pi, given how often each topic was drawn. The commonest break first."""
    ordered, order = tables.double().sort(descending=True, stable=True)
    # As sums of triangles, since a GPU's cumsum does not repeat.
    square = len(tables), len(tables)
    broken = (1 + ordered) / (1 + gamma + ordered.expand(square).triu().sum(1))
    weights = broken * (1 - broken).log().expand(square).tril(-1).sum(1).exp()
    return (weights / weights.sum())[order.argsort()].float()


class Search(Resumable):
    changing = (
        *("posterior", "schedule", "random", "is_refining", "stepped_back"),
        *("size", "passes_left", "merges", "unmerged", "smaller"),
    )

    def __init__(
        self,
        docs: Documents,
        options: "HDPOptions",
        eta: float,
        random: torch.Generator,
        check_room: Callable[[int], None],
    ) -> None:
        """`check_room` refuses a number of topics that there is no memory for."""
        self.docs, self.options, self.eta = docs, options, eta
        self.random, self.seed, self.check_room = random, random.initial_seed(), check_room
        self.sample = docs
        if len(docs) > options.sample:
            rows = torch.randperm(len(docs), generator=random)[: options.sample]
            self.sample = docs.subset(rows)
        self.limit = min(options.truncation, len(self.sample) + docs.n_words)
        self.costly = _COSTLY * min(1, docs.n_tokens / len(docs) / _TELLING_LENGTH)
        self.is_refining = False
        self.stepped_back = False  # to a size that had no topics to spare, since twice as many did worse
        self.unmerged: Topics = {}  # this size's
        self.smaller: Topics = {}  # what the last size came to
        self._begin_size(min(FIRST_SIZE, self.limit))

    def run_pass(self) -> Pass:
        if not self.is_refining and not self.passes_left and not self._merge():
            self._end_size()
        posterior, schedule = self.posterior, self.schedule
        last = self.is_refining and has_settled(schedule.log_likelihoods, self.options.tolerance)
        perplexity = (
            math.exp(-schedule.run_pass(posterior, last))
            if self.is_refining
            else schedule.queue_pass(posterior).neg().exp()
        )
        self.passes_left -= 1
        if self.is_refining or self.merges or schedule.run > _PASSES_BEFORE_STICKS:
            posterior.alpha[: posterior.k] = (self.options.alpha * self.weights()).clamp_(min=MIN_ALPHA)
        return Pass({"training perplexity": perplexity, "topics": posterior.k}, converged=last)

    def weights(self) -> Tensor:
        """pi (K,), from a sample of the documents, which is enough for a prior."""
        tables = self.posterior.tables(self.schedule.sample) * self.schedule.n_documents
        return stick_weights(tables, self.options.gamma)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"k": self.posterior.k}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        shaped = state["posterior"]["word_topic"][:, : state["k"]]
        self._begin(self.docs if state["is_refining"] else self.sample, shaped, shaped[0])
        super().load_state_dict(state)

    def _begin(self, docs: Documents, counts: Tensor, alpha: Tensor) -> None:
        self.posterior = Posterior(counts, alpha, self.eta)
        self.schedule = GrowingBatch(docs, [len(docs)], self.random, _MOMENTUM, rounds=1)

    def _begin_size(self, size: int) -> None:
        counts = nmf_shares(self.sample, size, self.random).mul_(self.sample.word_counts[:, None].float())
        self._begin(self.sample, counts, counts.new_full((size,), self.options.alpha / size))
        self.size, self.passes_left, self.merges = size, _PASSES_A_SIZE, 0

    def _merge(self) -> bool:
        """Drop the unused topics and join pairs, if there are any."""
        posterior, schedule = self.posterior, self.schedule
        if not self.merges:
            self.unmerged = self._topics()
        if self.merges == _MERGE_ROUNDS:
            return False
        tables = torch.stack([posterior.tables(b, len(b.docs)) * len(b.docs) for b in schedule.batches]).sum(
            0
        )
        kept, into = ((tables >= _FEWEST_TABLES) | (tables == tables.max())).cpu(), torch.eye(posterior.k)
        for large, small in Assignment(posterior, schedule).merges():
            into[small, large], kept[small], kept[large] = 1, False, True
        if kept.all():
            return False
        self.posterior = schedule.regroup(posterior, send(into[:, kept], self.docs.device))
        self.passes_left, self.merges = _PASSES_A_MERGE, self.merges + 1
        return True

    def _end_size(self) -> None:
        """Go on to twice the size, or to refining."""
        found = self._topics() if self.merges else self.unmerged
        del self.posterior, self.schedule  # their room is needed
        # With too few topics each is a blur of several, and the bound can prefer to join them all.
        if found["fit"] < self.unmerged["fit"] - self.costly:
            found = self.unmerged
        k = len(found["alpha"])
        # Many faint topics look like none at all, until there are enough to fit them.
        is_ample = (k > 1 or self.size >= _SURE_OF_NONE) and k <= (1 - SPARE) * self.size
        if self.smaller and found["fit"] < self.smaller["fit"] - self.costly:
            self.stepped_back = True
            self._refine(self.smaller)
        elif is_ample or self.size == self.limit:
            self._refine(found)
        else:
            self.smaller, size = found, min(2 * self.size, self.limit)
            self.check_room(size)
            self._begin_size(size)

    def _refine(self, found: Topics) -> None:
        counts = found["counts"] + 1e-3  # words that the sample lacks start evenly shared
        counts *= self.docs.word_counts[:, None].float() / counts.sum(1, keepdim=True)
        self._begin(self.docs, counts, found["alpha"])
        self.is_refining, self.sample, self.unmerged, self.smaller = True, self.docs, {}, {}

    def _topics(self) -> Topics:
        posterior, schedule = self.posterior, self.schedule
        fit = best_completion(posterior, schedule.sample, schedule.n_documents, self.seed)[1]
        return {"counts": posterior.counts, "alpha": posterior.alpha[: posterior.k], "fit": fit}
