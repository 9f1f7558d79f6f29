"""Pairing the topics of two fits, and how well fits agree."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import torch
from torch import Tensor

from topictorch.errors import MAKE_ROOM, InputError, explaining_memory
from topictorch.measures import COHERENCE_WORDS
from topictorch.metrics.topics import top_word_ids


class Matching(NamedTuple):
    """Topic first[i] of one fit pairs with topic second[i] of the other; `first` ascends. On CPU."""

    first: Tensor
    second: Tensor
    cosine: Tensor
    jaccard: Tensor  # of the two topics' top words


class Stability(NamedTuple):
    cosine: float
    jaccard: float


@explaining_memory(MAKE_ROOM)
def match_topics(first: Any, second: Any, signed: bool = False, n_words: int = COHERENCE_WORDS) -> Matching:
    """The one-to-one pairing of two (K, V) matrices' rows that has the greatest total cosine.

    If K differs, the larger fit has topics left over. With `signed`, a topic equals its negative:
    cosines are absolute, and the second topic is turned to face the first before words are compared.
    """
    from scipy.optimize import linear_sum_assignment

    first, first_lengths = _with_lengths(first)
    second, second_lengths = _with_lengths(second)
    if first.shape[1] != second.shape[1]:
        raise InputError(
            f"Topics over {first.shape[1]:,} and over {second.shape[1]:,} words cannot be matched; "
            "fit both models to one corpus, or to subsets of it."
        )
    cosines = (first @ second.to(first.device).T).cpu().double()
    cosines.div_(first_lengths[:, None]).div_(second_lengths).clamp_(-1, 1)
    similarity = cosines.abs() if signed else cosines
    rows, columns = map(torch.from_numpy, linear_sum_assignment(similarity.numpy(), maximize=True))
    if signed:
        signs = torch.ones(len(second))
        signs[columns[cosines[rows, columns] < 0]] = -1
        second = second * signs.to(second.device)[:, None]
    n_words = min(n_words, first.shape[1])
    left, right = top_word_ids(first, n_words).cpu()[rows], top_word_ids(second, n_words).cpu()[columns]
    common = (left[:, :, None] == right[:, None, :]).sum((1, 2), dtype=torch.float64)
    return Matching(rows, columns, similarity[rows, columns], common / (2 * n_words - common))


def stability(topic_words: Sequence[Any], signed: bool = False, n_words: int = COHERENCE_WORDS) -> Stability:
    """Mean matched cosine and top-word Jaccard over every pair of fits, such as folds or seeds."""
    if len(topic_words) < 2:
        raise InputError(f"Stability compares at least 2 fits, not {len(topic_words)}; add a seed or a fold.")
    pairs = [match_topics(first, second, signed, n_words) for first, second in combinations(topic_words, 2)]
    return Stability(
        cosine=sum(float(pair.cosine.mean()) for pair in pairs) / len(pairs),
        jaccard=sum(float(pair.jaccard.mean()) for pair in pairs) / len(pairs),
    )


def _with_lengths(topic_word: Any) -> tuple[Tensor, Tensor]:
    """The topics, and their lengths on the CPU. An empty topic's length is tiny, so its cosines are 0."""
    topics = torch.as_tensor(topic_word).detach().float().contiguous()
    if topics.ndim == 2 and topics.numel() and (lengths := topics.norm(dim=1).cpu()).isfinite().all():
        return topics, lengths.clamp_(min=1e-12)
    raise InputError("Topics are matched as finite (K, V) matrices, such as model.topic_word.")
