"""What LDA and HDP share once they are fitted: topics as word counts, and scores by folding in."""

import math
from functools import reduce
from typing import Any, ClassVar

import torch
from torch import Tensor

from topictorch.kernels import Csr
from topictorch.kernels.fold_in import fold_in, padded
from topictorch.methods.core.memory import Need, Size
from topictorch.methods.core.model import OptionsT, TopicModel
from topictorch.methods.core.options import MethodOptions
from topictorch.metrics import mixture_log_likelihood, split_tokens

# The fold-in rule of each update. Leave-out is zero-order collapsed inference (Asuncion et al. 2009)
# with a token's own share recomputed instead of stored, and left out of its document. Collapsed leaves it
# out of the topics too. Textbook is Hoffman, Blei and Bach (2010).
RULES = {"collapsed": "collapsed", "leave_out": "leave_out", "textbook": "mean_field"}
SPARE_ALPHA = 1e-12  # of the topics that only pad
_SCORING_ROUNDS, _SCORING_TOLERANCE = 100, 1e-3
_POWERS = range(-1, 11)  # of 2: the sums that the scoring prior may have


def require_priors(options: MethodOptions, *names: str, also: str = "") -> None:
    def is_prior(value: Any) -> bool:
        return isinstance(value, int | float) and not isinstance(value, bool) and 1e-6 <= value <= 1e6

    options.require(is_prior, f"{also}a number from 0.000001 to 1000000", *names)


def word_weights(word_topic: Tensor, update: str, live: Tensor, out: Tensor | None = None) -> Tensor:
    """The fold-in's B (V, K) from lambda; zero for the topics that are not `live`."""
    totals = word_topic.sum(0)
    if update == "textbook":
        return torch.digamma(word_topic, out=out).sub_(totals.digamma()).exp_().clamp_(min=1e-20).mul_(live)
    return torch.mul(word_topic, live / totals, out=out)


def even_start(lengths: Tensor, alpha: Tensor, live: Tensor) -> Tensor:
    """gamma for documents that have not been looked at yet."""
    return torch.addr(alpha, lengths, live / live.sum())


class FixedTopics:
    """lambda (V, K), made ready for scoring documents."""

    def __init__(self, word_topic: Tensor, update: str) -> None:
        # A document that is scored is not in the topics' counts.
        self.k, self.rule = word_topic.shape[1], RULES["leave_out" if update == "collapsed" else update]
        self.live = padded(word_topic.new_ones(self.k), 0.0)
        self.weights = word_weights(padded(word_topic, 1.0), update, self.live)

    def shares(self, docs: Csr, alpha: Tensor) -> Tensor:
        """(N, K), from a fresh fold-in that runs until each document settles."""
        alpha = padded(alpha, SPARE_ALPHA)
        doc_topic = even_start(docs.row_sums().float(), alpha, self.live)
        fold_in(
            docs, doc_topic, self.weights, alpha, self.rule,
            out=doc_topic, rounds=_SCORING_ROUNDS, tolerance=_SCORING_TOLERANCE,
        )  # fmt: skip
        counts = doc_topic[:, : self.k]
        return counts / counts.sum(1, keepdim=True)


def scoring_prior(
    parts: list[tuple[Tensor, Csr]], sizes: Tensor, update: str, seed: int
) -> tuple[Tensor, float]:
    """The alpha, in proportion to `sizes`, that best predicts half of a document from its other half.

    Fitting with a small alpha gives sharper topics, but scoring with it trusts a few words too much. The
    more topics, the more so, and held-out perplexity would then point to a K that is too small.
    Each part is a lambda, which is overwritten, and its documents. The log-likelihood per token comes too.
    """
    shape, tests, n_tokens = sizes / sizes.sum(), [], 0
    for number, (word_topic, docs) in enumerate(parts):
        halves = split_tokens(docs.to_scipy(), seed + number)
        seen, rest = (Csr.from_scipy(half, docs.device) for half in halves)
        tests.append((FixedTopics(word_topic, update), word_topic.div_(word_topic.sum(0)).T, seen, rest))
        n_tokens += int(halves[1].sum())

    def log_likelihood(power: int) -> Tensor:
        each = [
            mixture_log_likelihood(rest, topics.shares(seen, shape * 2.0**power), topic_word).sum()
            for topics, topic_word, seen, rest in tests
        ]
        return reduce(Tensor.add_, each)

    tried: dict[int, float] = {}
    power = round(math.log2(len(sizes)) / 2)
    while new := [p for p in (power, power - 1, power + 1) if p in _POWERS and p not in tried]:
        tried |= zip(new, torch.stack([log_likelihood(p) for p in new]).tolist(), strict=True)
        power = max(tried, key=tried.__getitem__)
    # The top of the parabola through the best three, so that the sum does not jump between seeds.
    below, above = (tried[power] - tried.get(power + step, -math.inf) for step in (-1, 1))
    shift = (below - above) / (2 * (below + above)) if 0 < below + above < math.inf else 0
    return shape * 2.0 ** (power + shift), tried[power] / max(n_tokens, 1)


class MixtureModel(TopicModel[OptionsT]):
    learned: ClassVar[tuple[str, ...]] = ("word_topic", "alpha")
    is_mixture = True
    word_topic: Tensor  # lambda (V, K): each topic's expected word counts, plus eta
    alpha: Tensor  # (K,)

    @property
    def update_rule(self) -> str:
        return "leave_out"

    @property
    def refits_from_own_topics(self) -> bool:
        return True

    @property
    def prior_sum(self) -> float:
        return float(self.alpha.sum())

    @property
    def sizes_and_prior(self) -> tuple[Tensor, Tensor]:
        return self.word_topic.sum(0), self.alpha

    def max_k(self, n_documents: int, n_words: int) -> int:
        # Spare topics do no harm, but more than there are documents and words together is a slip.
        return n_documents + n_words

    def memory_needed(self, size: Size) -> Need:
        # The shuffled counts and their transpose; each side's state and its extrapolation; then the start's
        # or the calibration's work.
        return Need(16 * size.entries, 2 * size.by_document + 10 * size.by_word)

    @property
    def topic_word(self) -> Tensor:
        """Each topic's posterior mean distribution over the words, (K, V)."""
        self.require_fitted()
        return (self.word_topic / self.word_topic.sum(0)).T

    def infer(self, counts: Csr) -> Tensor:
        topics = self.derived(lambda: FixedTopics(self.word_topic, self.update_rule))
        return topics.shares(counts, self.alpha)
