"""Probabilistic latent semantic analysis: NMF of counts under KL divergence, read as probabilities."""

from torch import Tensor

from topictorch.kernels import Csr
from topictorch.methods.divergence import to_one
from topictorch.methods.nmf import LEE_AND_SEUNG, NNDSVD, NonNegativeModel, NonNegativeOptions
from topictorch.metrics import mixture_log_likelihood


class PLSA(NonNegativeModel[NonNegativeOptions]):
    """Topics are p(word | topic), and scores are p(topic | document)."""

    name = "plsa"
    Options = NonNegativeOptions
    divergent = True
    references = (
        "Hofmann, T. (1999). Probabilistic latent semantic indexing. Proceedings of the 22nd Annual "
        "International ACM SIGIR Conference on Research and Development in Information Retrieval, 50-57.",
        LEE_AND_SEUNG,
        NNDSVD,
    )

    def infer(self, counts: Csr) -> Tensor:
        masses = self._topic_masses(counts)
        # A document with no word to go by gets even shares.
        return to_one(masses.masked_fill_(masses.sum(1, keepdim=True) == 0, 1), 1)

    def log_likelihood(self, seen: Csr, rest: Csr) -> Tensor:
        return mixture_log_likelihood(rest, self.infer(seen), self.components.T)

    def describe(self) -> str:
        return (
            f"Probabilistic latent semantic analysis (Hofmann, 1999) with {self.k} topics was fitted to "
            f"{self._describe_matrix()} by maximum likelihood, without Hofmann's tempering, as the "
            "equivalent non-negative factorisation under Kullback-Leibler divergence. "
            f"{self._describe_divergence()} {self._describe_stop()} Each document's "
            "topic proportions were then estimated by EM with the topics fixed."
        )
