"""NMF against scikit-learn's default solver. The loss is squared error, as a share of |X|^2."""

from collections.abc import Iterator

import numpy as np

import topictorch as tt
from benchmarks.bench import Bench, Row
from benchmarks.linear import factorising_rows, tfidf

PEERS = ("scikit-learn",)


def rows(bench: Bench) -> Iterator[Row]:
    total = np.square(tfidf(bench.tokens.train.counts).data).sum(dtype=np.float64)
    return factorising_rows(bench, tt.NMF, tfidf, lambda peer: float(peer.reconstruction_err_**2 / total))
