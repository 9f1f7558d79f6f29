"""Least squares for many outcomes at once, with errors that allow for clustered documents."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import stdtr, stdtrit
from scipy.stats import false_discovery_control

from topictorch.analysis.prevalence import summing

_SLIGHT_LEVERAGE = 0.002  # leaving such a cluster out changes the others' fit by next to nothing
_NULL = 1e-8
_CONTRASTS_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class Regression:
    design: np.ndarray  # (N, P), of full rank
    clusters: np.ndarray  # (N,), numbered from 0
    contrasts: np.ndarray  # (C, P): the combinations of coefficients that are wanted
    jackknife: bool = True  # otherwise errors and intervals are Stata's, which need many, even clusters

    @cached_property
    def n_clusters(self) -> int:
        return int(self.clusters.max()) + 1

    def estimate(self, scores: np.ndarray) -> np.ndarray:
        """(C, K)."""
        basis, contrasts = self._orthonormal
        return contrasts @ (basis.T @ scores)

    def variance(self, scores: np.ndarray, reliability: np.ndarray) -> np.ndarray:
        """(C, K); NaN for a contrast that rests on a single cluster.

        A score that partly follows its own prediction adds only its `reliability` to what is known.
        """
        (basis, contrasts), (n, p), g = self._orthonormal, self.design.shape, self.n_clusters
        residuals = scores - basis @ (basis.T @ scores)
        information = (basis * reliability[:, None]).T @ basis
        leverage = np.bincount(self.clusters, np.square(basis).sum(1))
        order = np.argsort(self.clusters, kind="stable")
        starts = np.searchsorted(self.clusters[order], np.arange(g + 1))
        is_known = np.ones(len(contrasts), bool)
        for cluster in np.flatnonzero(leverage > (_SLIGHT_LEVERAGE if self.jackknife else 1 - _NULL)):
            rows = order[starts[cluster] : starts[cluster + 1]]
            own, weighted = basis[rows], basis[rows] * reliability[rows, None]
            sizes, directions = np.linalg.eigh(information - weighted.T @ own)
            is_known &= np.abs(contrasts @ directions[:, sizes < _NULL]).sum(1) < 1e-6 * np.abs(
                contrasts
            ).sum(1)
            if self.jackknife:  # the residuals of a fit without this cluster
                inverse = directions / np.where(sizes < _NULL, np.inf, sizes) @ directions.T
                residuals[rows] += weighted @ (inverse @ (own.T @ residuals[rows]))
        weights = np.linalg.solve(information, contrasts.T)
        variance = np.empty((len(contrasts), scores.shape[1]))
        for topic, residual in enumerate(residuals.T):
            totals = sparse.csr_array((residual[order], order, starts), (g, n)) @ basis
            variance[:, topic] = (weights * (totals.T @ totals @ weights)).sum(0)
        factor = (g - 1) / g if self.jackknife else g / (g - 1) * (n - 1) / (n - p)
        return np.where(is_known[:, None], factor * variance.clip(0), np.nan)

    @cached_property
    def freedom(self) -> np.ndarray:
        """(C, 1): one less than the clusters, or than the number that in effect carry each contrast.

        That is few for a rare level, however many there are in all (Carter, Schnepel and Steigerwald 2017).
        """
        basis, contrasts = self._orthonormal
        effective = np.full(len(contrasts), float(self.n_clusters))
        by_cluster = summing(self.clusters, self.n_clusters)
        for start in range(0, len(contrasts) if self.jackknife else 0, _CONTRASTS_AT_ONCE):
            block = slice(start, start + _CONTRASTS_AT_ONCE)
            parts = by_cluster @ np.square(basis @ contrasts[block].T)
            effective[block] = parts.sum(0) ** 2 / np.square(parts).sum(0)
        return (effective[:, None] - 1).clip(1)

    def margin(self, error: np.ndarray) -> np.ndarray:
        """Half a 95% interval."""
        return stdtrit(self.freedom, 0.975) * error

    def p_values(self, estimate: np.ndarray, error: np.ndarray) -> np.ndarray:
        return 2 * stdtr(self.freedom, -np.abs(estimate) / np.maximum(error, 1e-300))

    @cached_property
    def _orthonormal(self) -> tuple[np.ndarray, np.ndarray]:
        """The design and the contrasts in a basis in which no column's units matter."""
        basis, triangle = np.linalg.qr(self.design)
        return basis, np.linalg.solve(triangle.T, self.contrasts.T).T


def corrected(p: np.ndarray, correction: str) -> np.ndarray:
    """For testing all of `p`: by Holm's method, by Benjamini and Hochberg's ("bh"), or not at all."""
    if correction == "none" or np.isnan(p).any():
        return p
    if correction == "bh":
        return false_discovery_control(p)
    order = np.argsort(p)
    return np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)[np.argsort(order)]
