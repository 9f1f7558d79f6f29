"""Factor analysis against scikit-learn's, which needs the matrix dense.

Both are judged by the mean log-likelihood of the fitted documents, with our floor on the noise variances.
Our time includes the varimax rotation; scikit-learn, at its defaults, makes none.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

import topictorch as tt
from benchmarks.bench import OURS, Bench, Row
from benchmarks.linear import peer_row, tfidf
from topictorch.kernels import Csr
from topictorch.methods.fa import least_noise
from topictorch.methods.linear.gaussian import Gaussian
from topictorch.methods.linear.matrix import Matrix

PEERS = ("scikit-learn",)
MOST_CELLS = 400_000_000  # 3.2 GB in float64, of which scikit-learn holds several copies


def rows(bench: Bench) -> Iterator[Row]:
    matrix = Matrix(Csr.from_scipy(tfidf(bench.tokens.train.counts)))
    fits_in_memory = matrix.n_documents * matrix.n_words <= MOST_CELLS
    if bench.peers and not fits_in_memory:
        print("Skipping scikit-learn, since this corpus is too large to make dense.")

    def log_likelihood(loadings: Tensor, noise: Tensor) -> float:
        return Gaussian(loadings.cpu().float(), noise.cpu()).log_likelihood(matrix, matrix.mean.float())

    def judge(our_fit: float, floor: Tensor, peer: Any) -> dict[str, float]:
        noise = torch.tensor(peer.noise_variance_).maximum(floor)
        fit = log_likelihood(torch.tensor(peer.components_).T, noise)
        return {"log-likelihood": fit, "ours above it": our_fit - fit}

    for k in bench.k:
        seconds, model = bench.fit(partial(tt.FactorAnalysis, k=k, seed=bench.seed))
        our_fit = log_likelihood(model.components, model.noise)
        yield (ours := Row(f"K={k}", OURS, seconds, {"log-likelihood": our_fit, "ours above it": 0.0}))
        if bench.peers and fits_in_memory:
            from sklearn.decomposition import FactorAnalysis

            peer = FactorAnalysis(k, copy=False, random_state=bench.seed)
            judge_peer = partial(judge, our_fit, least_noise(matrix.variance, model.options.noise_floor))
            yield peer_row(bench, ours, "FactorAnalysis", peer, judge_peer, _dense_tfidf)


def _dense_tfidf(counts: Any) -> Any:
    return tfidf(counts).astype(float).toarray()
