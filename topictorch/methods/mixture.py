"""What LDA and HDP share once they are fitted: topics as word counts, and scores by folding in."""

from typing import Any, ClassVar

from torch import Tensor

from topictorch.kernels import Csr
from topictorch.methods.core.memory import Need, Size
from topictorch.methods.core.model import OptionsT, TopicModel
from topictorch.methods.posterior import FixedTopics, Posterior
from topictorch.metrics import mixture_log_likelihood
from topictorch.settings import require

COLLAPSED_REFERENCE = (
    "Asuncion, A., Welling, M., Smyth, P., & Teh, Y. W. (2009). On smoothing and inference for topic models. "
    "Proceedings of the 25th Conference on Uncertainty in Artificial Intelligence, 27-34."
)


def require_prior(option: str, value: Any, also: str = "") -> None:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    require(is_number and 1e-6 <= value <= 1e6, option, value, f"{also}a number from 0.000001 to 1000000")


class MixtureModel(TopicModel[OptionsT]):
    learned: ClassVar[tuple[str, ...]] = ("word_topic", "alpha")
    word_topic: Tensor  # lambda (V, K): each topic's expected word counts, plus eta
    alpha: Tensor  # (K,)

    @property
    def update_rule(self) -> str:
        return "leave_out"

    def max_k(self, n_documents: int, n_words: int) -> int:
        # Spare topics do no harm, but more than there are documents and words together is a slip.
        return n_documents + n_words

    def memory_needed(self, size: Size) -> Need:
        # The shuffled counts and their transpose; each side's state and its extrapolation; then the start's
        # or the calibration's work.
        return Need(16 * size.entries, 2 * size.by_document + 10 * size.by_word)

    def keep(self, posterior: Posterior) -> Tensor:
        """Take the result of a fit, largest topic first, and return that order."""
        order = posterior.counts.sum(0).argsort(descending=True, stable=True)
        self.word_topic, self.alpha = posterior.word_topic[:, order], posterior.alpha[order]
        return order

    @property
    def topic_word(self) -> Tensor:
        """Each topic's posterior mean distribution over the words, (K, V)."""
        self.require_fitted()
        return (self.word_topic / self.word_topic.sum(0)).T

    def infer(self, counts: Csr) -> Tensor:
        return self._from_learned(lambda: FixedTopics(self.word_topic, self.update_rule)).shares(
            counts, self.alpha
        )

    def log_likelihood(self, seen: Csr, rest: Csr) -> Tensor:
        return mixture_log_likelihood(rest, self.infer(seen), self.topic_word)
