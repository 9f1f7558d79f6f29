"""What the jobs of the linear methods share. Both sides start from counts, and pay for their own tf-idf."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import aslinearoperator, svds

from benchmarks.bench import OURS, Bench, Row

SPECTRUM_ERROR = 1e-3
ARPACK_TOLERANCES = (0.2, 0.1, 0.05, 0.01, 0)

Ladder = Iterable[tuple[str, Any]]  # a solver's settings with their labels, from quickest to most accurate


def tfidf(counts: Any, idf: np.ndarray | None = None) -> scipy.sparse.csr_matrix:
    """Our weighting of float32 counts. It is quicker than TfidfTransformer, whose idf also differs."""
    from sklearn.utils.sparsefuncs_fast import inplace_csr_row_normalize_l2

    if idf is None:
        frequencies = np.bincount(counts.indices, minlength=counts.shape[1])
        idf = np.log(counts.shape[0] / frequencies.clip(min=1)).astype(np.float32)
    weights = idf.take(counts.indices)
    weights *= counts.data
    matrix = scipy.sparse.csr_matrix((weights, counts.indices, counts.indptr), counts.shape)
    inplace_csr_row_normalize_l2(matrix)
    return matrix


def peer_row(
    bench: Bench,
    ours: Row,
    label: str,
    model: Any,
    judge: Callable[[Any], dict[str, float]],
    weigh: Callable[[Any], Any] = tfidf,
) -> Row:
    """A scikit-learn `model`, fitted to `weigh(counts)`."""
    from sklearn.exceptions import ConvergenceWarning

    counts = bench.tokens.train.counts
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the rows give its loss
        return bench.peer(ours, f"scikit-learn {label}", lambda: model.fit(weigh(counts)), judge)


def spectrum_rows(bench: Bench, method: Any, ladders: Callable[[int], list[Ladder]]) -> Iterator[Row]:
    """Ours, and the quickest of the peer's settings whose singular values are within SPECTRUM_ERROR."""
    exact = _exact_spectrum(tfidf(bench.tokens.train.counts).astype(np.float64), max(bench.k), method.centred)

    def judge(values: np.ndarray) -> dict[str, float]:
        return {"worst error": float(np.abs(values / exact[: len(values)] - 1).max())}

    for k in bench.k:
        seconds, model = bench.fit(partial(method, k=k, seed=bench.seed))
        yield (ours := Row(f"K={k}", OURS, seconds, judge(model.spectrum.cpu().numpy())))
        best = None
        for ladder in ladders(k) if bench.peers else ():
            for label, peer in ladder:
                row = peer_row(bench, ours, label, peer, lambda fitted: judge(fitted.singular_values_))
                if best and row.seconds >= best.seconds:
                    break
                if row.stopped or row.quality["worst error"] <= SPECTRUM_ERROR:
                    best = row
                    break
        if best:
            yield best


def _exact_spectrum(matrix: Any, k: int, centred: bool) -> np.ndarray:
    operator = aslinearoperator(matrix)
    if centred:
        ones, mean = np.ones((matrix.shape[0], 1)), np.asarray(matrix.mean(0))
        operator -= aslinearoperator(ones) @ aslinearoperator(mean)
    return np.sort(svds(operator, k, tol=1e-3, random_state=0, return_singular_vectors=False))[::-1]


def factorising_rows(
    bench: Bench,
    method: Any,
    weigh: Callable[[Any], Any],
    loss_of: Callable[[Any], float],
    **peer_options: Any,
) -> Iterator[Row]:
    """Ours against scikit-learn's NMF. `loss_of` puts the peer's loss on the scale of ours."""

    def judge(our_loss: float, peer: Any) -> dict[str, float]:
        quality = {"loss": loss_of(peer), "our loss above it, %": 100 * (our_loss / loss_of(peer) - 1)}
        return quality | bench.scorer.judge_words(peer.components_)

    for k in bench.k:
        seconds, model = bench.fit(partial(method, k=k, seed=bench.seed))
        loss = model.summary["loss"]
        quality = {"loss": loss, "our loss above it, %": 0.0} | bench.scorer.judge_words(model.topic_word)
        yield (ours := Row(f"K={k}", OURS, seconds, quality))
        if bench.peers:
            from sklearn.decomposition import NMF

            peer = NMF(k, random_state=bench.seed, **peer_options)
            yield peer_row(bench, ours, peer.solver, peer, partial(judge, loss), weigh)
