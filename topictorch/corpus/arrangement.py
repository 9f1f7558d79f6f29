"""From input rows to the documents that are fitted: passages, pools, or one copy of each text."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from topictorch.corpus.tokens import Tokens, offsets_of


@dataclass(frozen=True)
class Parts:
    """Rows, passages or documents."""

    counts: sparse.csr_matrix
    tokens: Tokens | None
    rows: np.ndarray  # the row that each came from; a pool's first

    def take(self, chosen: np.ndarray) -> "Parts":
        tokens = None if self.tokens is None else self.tokens.take(chosen)
        return Parts(self.counts[chosen], tokens, self.rows[chosen])


def arranged(pieces: Parts, first_copies: np.ndarray | None, pools: np.ndarray | None) -> Parts:
    """`pieces` are the rows or their passages. With `first_copies`, the later copies are left out.

    Rows that have the same number in `pools` are joined.
    """
    chosen = np.arange(len(pieces.rows))
    if first_copies is not None:
        chosen = chosen[first_copies[pieces.rows] == pieces.rows]
    if pools is None:
        return pieces if len(chosen) == len(pieces.rows) else pieces.take(chosen)
    chosen = chosen[np.argsort(pools[chosen], kind="stable")]
    members, edges = pieces.take(chosen), offsets_of(np.unique(pools[chosen], return_counts=True)[1])
    ones = np.ones(len(chosen), members.counts.dtype)
    counts = (
        sparse.csr_matrix((ones, np.arange(len(chosen)), edges), (len(edges) - 1, len(chosen)))
        @ members.counts
    )
    counts.sort_indices()
    return Parts(
        counts, None if members.tokens is None else members.tokens.grouped(edges), members.rows[edges[:-1]]
    )
