"""What a job works with: the options, the corpus, a clock and the scorer."""

import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch

from benchmarks import planted
from benchmarks.clock import Stopped, measure
from benchmarks.prepare import prepare, read_texts
from benchmarks.scorer import Scorer
from benchmarks.tokens import Tokens
from topictorch.corpus import Corpus
from topictorch.errors import TopictorchWarning
from topictorch.methods.registry import method_named

T = TypeVar("T")

OURS = "topictorch"
WARM_UP_DOCUMENTS = 1000
SAMPLE_TOKENS = 300_000
PLANTED_SIZE = 137_339, 21_963, 50, 105  # documents, words, topics and mean length: as the UN passages


@dataclass(frozen=True)
class Row:
    """One library on one case, such as "K=50". A peer is compared with our first row of that case."""

    case: str
    library: str  # ours starts with OURS; add the settings, as in "tomotopy, 200 sweeps"
    seconds: float
    quality: dict[str, float] = field(default_factory=dict)
    stopped: bool = False  # it had not finished after `seconds`


def beside(ours: list[Row], peer: Row | None) -> Iterator[Row]:
    """Each of our rows, followed by the one timing of a peer that serves them all."""
    for row in ours:
        yield row
        if peer:
            yield replace(peer, case=row.case)


@dataclass
class Bench:
    path: Path | None  # None for planted tokens
    text: str
    passage: int | None
    k: list[int]
    threads: int
    device: torch.device
    peers: list[str]  # asked for, and installed
    repeats: int
    seed: int
    patience: float | None = None
    grace: float = 0.0
    cases: re.Pattern[str] | None = None
    by: str | None = None
    rows: int = 0

    @cached_property
    def tokens(self) -> Tokens:
        """The prepared corpus. Fit on `tokens.train`; `scorer` judges on the rest."""
        if self.path is None:
            return planted.draw(*PLANTED_SIZE).tokens
        if self.path.suffix == ".npz":
            return Tokens.load(self.path)
        return prepare(self.path, self.text, self.passage)

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.tokens)

    @cached_property
    def corpus(self) -> Corpus:
        """The texts as the product reads them, for jobs that start from text."""
        return read_texts(self.path, self.text)

    def wants(self, case: str) -> bool:
        return self.cases is None or bool(self.cases.search(case))

    def time(self, work: Callable[..., T], setup: Callable[[], Any] | None = None) -> tuple[float, T]:
        """The median seconds of `work()`, or of `work(setup())` with `setup` untimed, and its last result."""
        return measure(work, setup, self.repeats, self.device)

    def time_ours(self, work: Callable[[Any], T], tokens: Tokens) -> tuple[float, T]:
        """Time `work(corpus)` with the kernels warm, but on a new Corpus, for which nothing is cached."""
        # On CPU a few documents load the kernels. A GPU's allocator also has to grow to the job's size.
        few = tokens.documents(0, max(WARM_UP_DOCUMENTS, 2 * max(self.k)))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", TopictorchWarning)
            work((few if self.device.type == "cpu" else tokens).corpus())
        return self.time(work, tokens.corpus)

    def fit(self, make_model: Callable[[], Any]) -> tuple[float, Any]:
        """The seconds that one of our models takes to fit `tokens.train`, and the fitted model."""
        return self.time_ours(lambda corpus: make_model().fit(corpus, self.device), self.tokens.train)

    def lda(self, k: int) -> Any:
        """Fitted to `tokens.train`, for the jobs that measure topics."""
        return method_named("lda")(k=k, seed=self.seed).fit(self.tokens.train.corpus(), self.device)

    def sample_model(self, method: str, k: int) -> Any:
        """Fitted to a sample of `corpus`, with its whole vocabulary, for the jobs that only use a model."""
        counts = self.corpus.row_counts
        size = max(2 * k, int(counts.shape[0] * SAMPLE_TOKENS / counts.sum()))
        chosen = np.random.default_rng(0).permutation(counts.shape[0]) < size
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", TopictorchWarning)
            return method_named(method)(k=k, seed=self.seed).fit(self.corpus.subset(chosen), self.device)

    def peer(
        self,
        ours: Row,
        library: str,
        work: Callable[..., T],
        judge: Callable[[T], dict[str, float]] = lambda _: {},
        setup: Callable[[], Any] | None = None,
    ) -> Row:
        """A peer's row for the case of `ours`, timed as by `time`, and stopped if patience runs out."""
        limit = None if self.patience is None else max(self.patience * ours.seconds, self.grace)
        try:
            seconds, result = measure(work, setup, self.repeats, torch.device("cpu"), limit)
        except Stopped as stop:
            return Row(ours.case, library, stop.seconds, stopped=True)
        return Row(ours.case, library, seconds, judge(result))
