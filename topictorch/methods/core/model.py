"""What every method shares: options, top words, scores, saving. fitting.py has the course of a fit."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from itertools import pairwise
from numbers import Integral
from operator import is_
from os import PathLike
from typing import Any, ClassVar, Generic, Self, TypeVar, cast

import numpy as np
import torch
from torch import Tensor

from topictorch.corpus import Encoder
from topictorch.errors import MAKE_ROOM, InputError, explaining_memory
from topictorch.kernels import Csr
from topictorch.methods.core import memory, storage
from topictorch.methods.core.fitting import Fitting
from topictorch.methods.core.fitting import Pass as Pass
from topictorch.metrics import CompletionPerplexity, split_blocks, top_word_ids
from topictorch.metrics.perplexity import Halves
from topictorch.settings import defaults, require, resolve

OptionsT = TypeVar("OptionsT")
T = TypeVar("T")

IN_PARTS = "Score the documents in several parts"
_SCORED_AT_A_TIME = 1 << 24  # entries and scores, which bounds the copies that `infer` makes


@dataclass(frozen=True)
class HeldOutMeasure:
    name: str
    higher_is_better: bool = False


COMPLETION_PERPLEXITY = HeldOutMeasure("completion perplexity")


class TopicModel(Fitting, Generic[OptionsT]):
    """A method supplies `start`, `run_pass`, `finish`, `infer` and `topic_word`.

    What it learns goes in buffers named in `learned`, which are saved and moved between devices.
    What it needs only while fitting goes in `self.work`, which is dropped afterwards; if that is a
    `Resumable`, the fit has checkpoints. Its options are the dataclass `Options`, whose defaults stand
    in conf/method/<name>.yaml.
    """

    Options: ClassVar[type]
    options: OptionsT
    learned: ClassVar[tuple[str, ...]]
    references: tuple[str, ...]  # the works that `describe` cites
    scores: ClassVar[str] = "shares"  # rows sum to 1; or "weights", which are >= 0; or "signed"
    heldout_measure: HeldOutMeasure = COMPLETION_PERPLEXITY

    def __init__(self, k: int | None = None, seed: int | None = None, **options: Any) -> None:
        super().__init__()
        k = defaults("config")["k"] if k is None else k
        seed = defaults("config")["seed"] if seed is None else seed
        require(_is_whole(k) and k >= 1, "k", k, "a whole number of at least 1")
        self.k, self.seed = int(k), checked_seed(seed)
        self.options = resolve(self.Options, f"method/{self.name}", options)
        self._kept: Any = None  # by `_from_learned`: the buffers, their versions, and what they gave
        for name in self.learned:
            self.register_buffer(name, None)

    # The mathematics of a fitted model.

    @property
    def weighting(self) -> str:
        """What the method takes: "count" or "tfidf"."""
        return "count"

    @abstractmethod
    def infer(self, counts: Csr) -> Tensor:
        """Scores (N, K) of rows of counts. A row's scores must not depend on the other rows."""

    @property
    @abstractmethod
    def topic_word(self) -> Tensor:
        """(K, V); columns follow `vocabulary`. It is a copy, since callers rescale it in place."""

    @abstractmethod
    def describe(self) -> str:
        """Sentences for a paper: this fit's algorithm and settings, and how they depart from those cited."""

    def log_likelihood(self, seen: Csr, rest: Csr) -> Tensor:
        """Each document's log-probability of its `rest` tokens given its `seen` ones, (N,) in float64."""
        raise InputError(f"{self.name} gives no probabilities of words; use heldout() for its own measure.")

    def heldout_score(self, corpus: Any, seed: int) -> float:
        """Behind `heldout`. A method with another `heldout_measure` overrides it."""
        return self.completion_perplexity(split_blocks(self.counts_of(corpus), checked_seed(seed)))

    def completion_perplexity(self, blocks: Iterable[Halves]) -> float:
        """Of documents that `split_blocks` has halved."""
        perplexity = CompletionPerplexity().to(self.device)
        for halves in blocks:
            seen, rest = (Csr.from_scipy(half, self.device) for half in halves)
            perplexity.update(self.log_likelihood(seen, rest), rest.row_sums())
        return float(perplexity.compute())

    def _from_learned(self, make: Callable[[], T]) -> T:
        """What `infer` needs of the buffers alone: `make()`, kept until one is replaced or changed."""
        buffers = [buffer for buffer in self._buffers.values() if buffer is not None]
        versions = [None if buffer.is_inference() else buffer._version for buffer in buffers]
        if not self._kept or versions != self._kept[1] or not all(map(is_, buffers, self._kept[0])):
            self._kept = buffers, versions, make()
        return self._kept[2]

    # What users call.

    @property
    def encoder(self) -> Encoder:
        """The vocabulary and text settings of the corpus that was fitted."""
        self.require_fitted()
        return cast(Encoder, self._encoder)

    def require_fitted(self) -> None:
        if self._encoder is None:
            raise InputError(f"This {type(self).__name__} has not been fitted yet; call fit(corpus) first.")

    @property
    def vocabulary(self) -> list[str]:
        return self.encoder.vocabulary

    @explaining_memory(MAKE_ROOM)
    def top_word_ids(self, n: int = 10, pole: str = "positive") -> Tensor:
        """(K, n) positions in the vocabulary, heaviest first; ties go to the earlier word."""
        require(_is_whole(n) and n >= 1, "The number of top words", n, "at least 1")
        poles = ("positive", "negative") if self.scores == "signed" else ("positive",)
        require(pole in poles, f"For {self.name}, pole", pole, " or ".join(poles))
        n = min(n, len(self.vocabulary))
        return top_word_ids(self.topic_word if pole == "positive" else -self.topic_word, n)

    def top_words(self, n: int = 10, pole: str = "positive") -> list[list[str]]:
        """Each topic's `n` heaviest words. Signed methods also have a "negative" pole."""
        vocabulary = self.vocabulary
        return [[vocabulary[word] for word in topic] for topic in self.top_word_ids(n, pole).tolist()]

    def counts_of(self, documents: Any) -> Any:
        """A Corpus, texts or token lists as scipy counts of this model's words, one row per input row."""
        return self.encoder.counts_of(documents)

    @explaining_memory(IN_PARTS)
    def heldout(self, corpus: Any, seed: int = 0) -> float:
        """The `heldout_measure` of documents that the model was not fitted to."""
        return self.heldout_score(corpus, seed)

    @explaining_memory(IN_PARTS)
    @torch.no_grad()
    def transform(self, documents: Any) -> Tensor:
        """Scores (N, K) of a Corpus, texts or token lists; NaN in the rows that have no known word."""
        counts, device = self.counts_of(documents), self.device
        cuts = _scoring_cuts(counts.indptr, self.k)
        if len(cuts) <= 2:
            scores = self.infer(Csr.from_scipy(counts, device))
        else:
            memory.check_scores(memory.Size.of(counts, self.k), device)
            scores = torch.empty(counts.shape[0], self.k, dtype=torch.float32, device=device)
            for start, stop in pairwise(cuts):
                scores[start:stop] = self.infer(Csr.from_scipy(counts[start:stop], device))
        if len(empty := np.flatnonzero(counts.indptr[1:] == counts.indptr[:-1])):
            scores[torch.from_numpy(empty).to(device)] = torch.nan
        return scores

    @explaining_memory(MAKE_ROOM)
    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write a folder that `tt.load` reads on any device."""
        storage.save(self, path, overwrite)

    def _repr_html_(self) -> str | None:
        """Notebooks look for this here, so it is the one place where a method calls on the report."""
        return None if self._encoder is None else import_module("topictorch.report.notebook").model_html(self)

    @explaining_memory(MAKE_ROOM)
    def _apply(self, convert: Any, recurse: bool = True) -> Self:
        """Behind `to`, `double` and `half`. The kernels would misread weights of another type."""
        if convert(torch.empty(0, dtype=torch.float32)).dtype != torch.float32:
            raise InputError("Models compute in float32; convert a result, as in model.topic_word.double().")
        self._kept = None
        return super()._apply(convert, recurse)

    def drop_work(self) -> None:
        self._kept = None
        super().drop_work()


def _scoring_cuts(indptr: np.ndarray, k: int) -> list[int]:
    """Row numbers, from 0 to the end, between which there is about `_SCORED_AT_A_TIME`."""
    n_rows = len(indptr) - 1
    total = int(indptr[-1]) + n_rows * k
    if total <= _SCORED_AT_A_TIME:
        return [0, n_rows]
    load = indptr + np.arange(n_rows + 1) * k
    return np.unique([*np.searchsorted(load, range(0, total, _SCORED_AT_A_TIME)), n_rows]).tolist()


def checked_seed(seed: Any) -> int:
    """As a plain int, since torch's generators refuse numpy's."""
    require(_is_whole(seed) and 0 <= seed < 2**63, "seed", seed, "a whole number of at least 0")
    return int(seed)


def _is_whole(number: Any) -> bool:
    return isinstance(number, Integral) and not isinstance(number, bool)
