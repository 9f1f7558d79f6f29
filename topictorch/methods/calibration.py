"""The prior with which fitted topics score documents.

Fitting with a small alpha gives sharper topics, but scoring with it trusts a few words too much. The
more topics, the more so, and held-out perplexity would then point to a K that is too small.
"""

import math

import torch
from torch import Tensor

from topictorch.kernels import Csr
from topictorch.methods.posterior import Batch, FixedTopics, Posterior
from topictorch.metrics import mixture_log_likelihood, split_tokens

_ENTRIES, _LARGEST_SHARE = 20_000, 0.2  # of the sample
_POWERS = range(-1, 11)  # of 2: the sums that alpha may have


def calibrate_alpha(posterior: Posterior, batch: Batch, n_documents: int, seed: int) -> None:
    posterior.alpha[: posterior.k] = best_completion(posterior, batch, n_documents, seed)[0]


def best_completion(posterior: Posterior, batch: Batch, n_documents: int, seed: int) -> tuple[Tensor, float]:
    """The alpha that best predicts half a document from its other half, and its log-likelihood per token.

    It is shaped like the topics' sizes. The documents are the first of `batch`, and their own counts are
    taken out of the topics for this.
    """
    assert batch.doc_topic is not None
    size = min(
        max(_ENTRIES * len(batch.docs) // batch.docs.nnz, 100), _LARGEST_SHARE * n_documents, len(batch.docs)
    )
    docs = batch.docs.rows(0, math.ceil(size))
    word_topic = posterior.without(docs, batch.doc_topic[: len(docs)])
    topics = FixedTopics(word_topic, posterior.update)
    topic_word = word_topic.div_(word_topic.sum(0)).T
    sizes = posterior.word_topic[:, : posterior.k].sum(0)
    shape = sizes / sizes.sum()

    halves = split_tokens(docs.to_scipy(), seed)
    seen, rest = (Csr.from_scipy(half, docs.device) for half in halves)

    def log_likelihood(power: int) -> Tensor:
        return mixture_log_likelihood(rest, topics.shares(seen, shape * 2.0**power), topic_word).sum()

    tried: dict[int, float] = {}
    power = round(math.log2(posterior.k) / 2)
    while new := [p for p in (power, power - 1, power + 1) if p in _POWERS and p not in tried]:
        tried |= zip(new, torch.stack([log_likelihood(p) for p in new]).tolist(), strict=True)
        power = max(tried, key=tried.__getitem__)
    return shape * 2.0**power, tried[power] / max(int(halves[1].sum()), 1)


def describe_calibration(alpha: Tensor) -> str:
    return (
        "Documents were scored with a prior in proportion to the topics' sizes, whose sum of "
        f"{alpha.sum():.3g} best predicted half of a document from its other half."
    )
