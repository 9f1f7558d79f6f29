"""Topics as the measures take them: lists of words, best first."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import torch
from torch import Tensor

from topictorch.errors import InputError

Topics = Iterable[Iterable[str]]


class SharedTopics(list[list[str]]):
    """Topics that several measures score on one corpus. They carry the counts between them."""

    def __init__(self, topics: Iterable[list[str]]) -> None:
        super().__init__(topics)
        self.counts: dict[tuple[int, int], Any] = {}


def top_word_ids(topic_word: Tensor, n: int) -> Tensor:
    """(K, n) columns of each row's largest weights, heaviest first; ties go to the earlier word."""
    weights, n = topic_word.contiguous(), min(n, topic_word.shape[1])
    heaviest, words = weights.topk(min(n + 1, weights.shape[1]))
    words = words[:, :n].contiguous()
    tied = (heaviest[:, 1:] == heaviest[:, :-1]).any(1)  # which topk orders as it likes
    if tied.any():
        words[tied] = _sorted_down_to(weights[tied], heaviest[tied, n - 1 : n], n)
    return words


def _sorted_down_to(weights: Tensor, cuts: Tensor, n: int) -> Tensor:
    """Sort what reaches each row's cut by word, weight and topic, and keep each row's first `n`."""
    topic, word = (weights >= cuts).nonzero(as_tuple=True)
    order = weights[topic, word].argsort(descending=True, stable=True)
    order = order[topic[order].argsort(stable=True)]
    first = torch.searchsorted(topic.contiguous(), torch.arange(len(weights), device=topic.device))
    return word[order][first[:, None] + torch.arange(n, device=topic.device)]


def word_lists(topics: Any) -> list[list[str]]:
    """`topics` as plain lists, or an error that says what they should be."""
    if _is_ordered(topics):
        lists: list[list[Any]] = [list(topic) if _is_ordered(topic) else [None] for topic in topics]
        if any(lists) and all(issubclass(kind, str) for kind in set(map(type, chain(*lists)))):
            return lists
    raise InputError('topics must be lists of words, such as [["tax", "vote"]] or model.top_words(10).')


def _is_ordered(values: Any) -> bool:
    if isinstance(values, list):  # the abstract classes are slow to check
        return True
    return isinstance(values, Iterable) and not isinstance(values, str | bytes | set | frozenset | Mapping)
