"""pLSA against scikit-learn's NMF under KL divergence. The loss is that divergence per token."""

from collections.abc import Iterator
from typing import Any

import topictorch as tt
from benchmarks.bench import Bench, Row
from benchmarks.linear import factorising_rows

PEERS = ("scikit-learn",)


def rows(bench: Bench) -> Iterator[Row]:
    train = bench.tokens.train

    def loss_of(peer: Any) -> float:
        return float(peer.reconstruction_err_) ** 2 / 2 / len(train.ids)  # it reports sqrt(2 * divergence)

    return factorising_rows(
        bench, tt.PLSA, lambda counts: counts, loss_of, solver="mu", beta_loss="kullback-leibler"
    )
