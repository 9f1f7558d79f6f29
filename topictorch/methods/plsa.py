"""Probabilistic latent semantic analysis (Hofmann 1999): p(word | document) mixes p(word | topic).

Its EM steps are the multiplicative updates of NMF under Kullback-Leibler divergence, applied to counts.
So its update rule is `Divergence` in nmf.py, and the factors are read as probabilities.
"""

from torch import Tensor

from topictorch.kernels import Csr
from topictorch.methods.core import descriptions
from topictorch.methods.core.model import TopicModel
from topictorch.methods.nmf import NonNegativeModel, NonNegativeOptions, to_one


class PLSA(NonNegativeModel[NonNegativeOptions]):
    """Topics are p(word | topic), and scores are p(topic | document)."""

    name = "plsa"
    description = descriptions.plsa
    Options = NonNegativeOptions
    divergent = is_mixture = True
    measure_heldout = TopicModel.measure_heldout  # by perplexity, unlike the other linear methods

    def infer(self, counts: Csr) -> Tensor:
        masses = self._topic_masses(counts)
        # A document with no word to go by gets even shares.
        return to_one(masses.masked_fill_(masses.sum(1, keepdim=True) == 0, 1), 1)
