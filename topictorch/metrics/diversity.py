"""Topic diversity: how seldom topics share their top words."""

from hashlib import blake2b
from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from topictorch.metrics.topics import Topics, word_lists


def diversity(topics: Topics) -> float:
    """Distinct words over all the words listed: 1 if no topics share a word, 1/K if all are alike."""
    lists = word_lists(topics)
    return len(set().union(*lists)) / sum(map(len, lists))


def _word_keys(topics: Topics) -> Tensor:
    """A 64-bit number for each word listed, the same in every process."""
    words = (word for topic in word_lists(topics) for word in topic)
    digests = bytearray().join(blake2b(word.encode(), digest_size=8).digest() for word in words)
    return torch.frombuffer(digests, dtype=torch.int64)


class Diversity(Metric):
    """The diversity of all the topics given, taken together."""

    is_differentiable = False
    higher_is_better = True
    full_state_update = False
    word_keys: list[Tensor]

    def __init__(self, **metric_options: Any) -> None:
        super().__init__(**metric_options)
        self.add_state("word_keys", [], dist_reduce_fx="cat")

    def update(self, topics: Topics) -> None:
        self.word_keys.append(_word_keys(topics).to(self.device))

    def compute(self) -> Tensor:
        keys = dim_zero_cat(self.word_keys)
        return keys.new_tensor(len(keys.unique()) / len(keys), dtype=torch.float64)
