"""tf-idf on CUDA is the torch form: it runs once for a fit, and takes a few passes over the entries."""

from topictorch.kernels.tfidf_torch import launch

__all__ = ["launch"]
