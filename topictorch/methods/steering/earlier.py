"""An earlier model's topics, as the start of a fit to other documents or another vocabulary."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from topictorch.corpus import Encoder
from topictorch.errors import InputError
from topictorch.methods.core.data import Documents
from topictorch.methods.core.model import TopicModel
from topictorch.methods.registry import load
from topictorch.storage.checksums import digest


@dataclass(frozen=True, eq=False)
class Earlier:
    model: TopicModel[Any]  # a snapshot, which a later fit of the original does not reach
    is_refit: bool  # of the same model to some of its documents, which is to change as little as can be

    @classmethod
    def of(cls, start: TopicModel[Any] | str | PathLike[str], is_refit: bool = False) -> "Earlier":
        model = start if isinstance(start, TopicModel) else load(start, "cpu")
        model.require_fitted()
        if model.scores == "signed":
            raise InputError(
                f"The topics of {model.name} have negative weights, so no fit can go on from them; "
                "start from a model of lda, nmf, plsa or hdp."
            )
        model = model.snapshot().cpu()
        vars(model).pop("earlier", None)  # or each month's model would hold all those before it
        return cls(model, is_refit)

    @property
    def k(self) -> int:
        return self.model.k

    @property
    def folder(self) -> Path | None:
        return self.model.loaded_from

    @cached_property
    def word_topic(self) -> Tensor:
        """(V, K); each topic sums to 1."""
        return normalize(self.model.topic_word.T, 1, dim=0)

    @property
    def alpha(self) -> Tensor | None:
        return self.model.sizes_and_prior[1]

    @property
    def fingerprint(self) -> str:
        prior = None if self.alpha is None else self.alpha.tolist()
        return digest(self.word_topic.numpy().ravel(), prior, self.model.encoder.vocabulary, self.is_refit)

    def topics_in(self, encoder: Encoder) -> Tensor:
        """The topics (V, K) over another vocabulary. A term that is new has no weight.

        Terms pair by their stems, since the spelling that a stem is shown by can change.
        """
        if encoder is self.model.encoder or encoder.vocabulary == self.model.encoder.vocabulary:
            return self.word_topic
        ids = torch.from_numpy(self.model.encoder.ids_of(encoder.vocabulary)).long()
        if not (is_known := ids >= 0).any():
            raise InputError(
                "The earlier model knows no word of this corpus, so no fit can go on from it; check "
                "data.text, or leave out start."
            )
        # Several terms have one stem if only the earlier corpus was stemmed.
        sharing = ids[is_known].bincount(minlength=len(self.word_topic))[ids].clamp(min=1)
        return self.word_topic[ids] * (is_known / sharing)[:, None]

    def word_shares(self, encoder: Encoder) -> Tensor:
        """How each term's tokens are shared among the topics, (V, K). A new one will follow its documents."""
        sizes = self.model.sizes_and_prior[0]
        mass = self.topics_in(encoder) * sizes
        return to_shares(torch.where(mass.sum(1, keepdim=True) > 0, mass, sizes))

    def newest(self, docs: Documents, encoder: Encoder, most: int) -> Tensor:
        """The documents that owe most to words which the model does not know, if there are any."""
        is_new = (self.topics_in(encoder).sum(1) == 0).numpy()
        counts, frequency = docs.host, docs.word_counts.cpu().numpy()
        # A new word that is frequent tells of a new theme, and a rare one of little.
        novelty = counts @ (is_new * np.log(frequency.clip(1))) / np.sqrt(counts @ np.ones(len(is_new)))
        rows = np.argsort(-novelty, kind="stable")[: min(most, np.count_nonzero(novelty))]
        return torch.from_numpy(np.sort(rows))

    def likeness(self, word_topic: Tensor, encoder: Encoder) -> Tensor:
        """The cosine (K,) of each topic with what has become of it, over the new vocabulary."""
        return torch.cosine_similarity(self.topics_in(encoder), word_topic[:, : self.k].cpu(), dim=0)


def to_shares(weights: Tensor) -> Tensor:
    """Rows that sum to 1, and hold no zero, which a multiplicative update could never leave."""
    return (weights / weights.sum(1, keepdim=True).clamp(min=1e-30)).clamp_(min=1e-12)
