"""Where LDA and HDP start. From noise alone they join some topics and split others, and stay so."""

import torch
from torch import Tensor

from topictorch.kernels.csr import take_columns
from topictorch.kernels.devices import send
from topictorch.kernels.tfidf import inverse_document_frequency
from topictorch.methods.core.data import Documents
from topictorch.methods.linear.matrix import Matrix
from topictorch.methods.nmf import Frobenius, frobenius_nmf

_SAMPLE_ENTRIES, _DOCUMENTS_A_TOPIC = 1_000_000, 30
_WORDS, _WORDS_A_TOPIC = 4000, 8
_NMF_STEPS, _NMF_TOPICS = 16, 256
_CLUSTER_STEPS = 5
_NOISE = 0.1
_GENERAL_FREQUENCY = 0.05  # a word in this share of the documents starts with half its tokens general
EARLY_PASSES = 12
_GENERAL_ALPHA, _EARLY_GENERAL_ALPHA = 0.02, 0.08  # of the mean document's length
_FEW_TOPICS = 10


def general_alpha(docs: Documents, k: int, early: bool = False) -> float:
    """The prior of topic 0, which takes the words that are found everywhere.

    They would otherwise blur every topic (Wallach, Mimno and McCallum 2009). The likelihood hardly
    cares, so a learned prior does not find this by itself. It is larger for the first `EARLY_PASSES`.
    With more topics it falls, so that data which have no such words get topic 0 back for a theme.
    """
    share = _EARLY_GENERAL_ALPHA if early else _GENERAL_ALPHA * min(1, _FEW_TOPICS / k)
    return share * docs.n_tokens / len(docs)


def noise_shares(docs: Documents, k: int, random: torch.Generator) -> Tensor:
    """How each word's tokens are shared among the topics, (V, K), at random."""
    shares = send(torch.rand(docs.n_words, k, generator=random), docs.device).add_(1e-3)
    return shares.div_(shares.sum(1, keepdim=True))


def starts_from_clusters(docs: Documents, k: int) -> bool:
    return min(k, len(docs), docs.n_words) > _NMF_TOPICS


def nmf_shares(docs: Documents, k: int, random: torch.Generator, general: bool = False) -> Tensor:
    """The same, mostly from a short NMF of the commoner words in a sample of the documents.

    With `general`, the words that are found everywhere go to topic 0, the broadest of the NMF's.
    """
    size = max(_SAMPLE_ENTRIES * len(docs) // docs.host.nnz, _DOCUMENTS_A_TOPIC * k, 1000)
    sample = docs.take(torch.randperm(len(docs), generator=random)[:size])
    frequency = sample.indices.bincount(minlength=docs.n_words).to(docs.device)
    common = frequency.argsort(descending=True, stable=True)[: max(_WORDS, _WORDS_A_TOPIC * k)].sort().values
    # One more document than there is, so that a word in all of them keeps some weight.
    idf = inverse_document_frequency(frequency[common], len(sample) + 1)
    matrix = Matrix.weighted(take_columns(sample, common), idf)

    rank = min(k, matrix.n_documents, matrix.n_words)
    if starts_from_clusters(docs, k):
        topics = _clustered_topics(matrix, rank)
    else:
        topics = frobenius_nmf(matrix, rank, random, _NMF_STEPS)[1]
    breadth = frequency[common].float() @ topics / topics.norm(dim=0).clamp_(min=1e-30)
    topics = topics[:, breadth.argsort(descending=True, stable=True)]
    topics /= topics.sum(0).clamp_(min=1e-30)

    shares = noise_shares(docs, k, random).mul_(_NOISE)
    shares[common, :rank] += topics.mul_((1 - _NOISE) / topics.sum(1, keepdim=True).clamp_(min=1e-30))
    everywhere = frequency / (frequency + _GENERAL_FREQUENCY * len(sample)) * general
    shares *= (1 - everywhere[:, None]) / shares.sum(1, keepdim=True)
    shares[:, 0] += everywhere
    return shares


def _clustered_topics(matrix: Matrix, k: int) -> Tensor:
    """(V, K), from rows in a random order, in a time that grows no faster than K.

    An SVD and a step of NMF cost K squared. So past `_NMF_TOPICS`, clusters take the place of the SVD, and
    the steps are as many as take the same time.
    """
    solver = Frobenius(matrix, *_clusters(matrix, k))
    solver.run(_NMF_STEPS * _NMF_TOPICS**2 // k**2)
    return solver.words


def _clusters(matrix: Matrix, k: int) -> tuple[Tensor, Tensor]:
    """Spherical k-means from the first `k` rows with any words, as factors (N, K) and (V, K)."""
    first = (matrix.by_document.row_sums() == 0).argsort(stable=True)[:k]
    members = torch.zeros(matrix.n_documents, k, device=matrix.device)
    members[first] = torch.eye(k, device=matrix.device)
    for _ in range(_CLUSTER_STEPS):
        centres = torch.nn.functional.normalize(matrix.transposed_times(members), dim=0)
        members = matrix.times(centres)
        members *= members == members.amax(1, keepdim=True)
    return members, centres
