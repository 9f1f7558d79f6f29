"""Peers' models that hold our topics, so that the two differ only in how they use them."""

import re
import warnings
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import digamma

from benchmarks.bench import Bench
from benchmarks.linear import tfidf

METHODS = ("lda", "lsa", "pca", "fa", "nmf", "plsa", "docnade", "nvdm")  # a fitted HDP is an LDA
NETWORKS = ("docnade", "nvdm")  # which no peer has
GIBBS_SWEEPS = 20  # of inference; tomotopy's default of 100 takes five times as long
_WORD = re.compile(r"\w\w+")
_PRIOR_WEIGHT = 1000  # of our counts, against the one token of each word that tomotopy must be fitted to


@dataclass
class ScikitLearn:
    """The steps of a Pipeline, without its overhead."""

    vectorizer: Any
    idf: np.ndarray | None
    estimator: Any
    takes_dense: bool

    @classmethod
    def like(cls, model: Any) -> "ScikitLearn":
        from sklearn.feature_extraction.text import CountVectorizer

        vectorizer = CountVectorizer(dtype=np.float32)
        vectorizer.vocabulary_ = {word: column for column, word in enumerate(model.vocabulary)}
        idf = _array(model.idf) if getattr(model, "weighting", None) == "tfidf" else None
        return cls(vectorizer, idf, _estimator(model), model.name == "fa")

    def of_counts(self, counts: Any) -> np.ndarray:
        matrix = counts if self.idf is None else tfidf(counts, self.idf)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Maximum number of iterations")
            return self.estimator.transform(matrix.toarray() if self.takes_dense else matrix)

    def of_texts(self, texts: list[str]) -> np.ndarray:
        return self.of_counts(self.vectorizer.transform(texts))


def _estimator(model: Any) -> Any:
    from sklearn import decomposition

    k = model.k
    fitted: dict[str, Any] = {"components_": _array(model.topic_word)}
    if model.name == "lda":
        counts = fitted["components_"] = _array(model.word_topic.T)
        fitted["exp_dirichlet_component_"] = np.exp(digamma(counts) - digamma(counts.sum(1, keepdims=True)))
        fitted["doc_topic_prior_"] = float(model.alpha.mean())
    if model.name in ("pca", "fa"):
        fitted["mean_"] = _array(model.mean)
    if model.name == "fa":
        fitted["noise_variance_"] = _array(model.noise)
    estimator = {
        "lda": decomposition.LatentDirichletAllocation(k),
        "lsa": decomposition.TruncatedSVD(k),
        "pca": decomposition.PCA(k),
        "fa": decomposition.FactorAnalysis(k),
        "nmf": decomposition.NMF(k),
        "plsa": decomposition.NMF(k, solver="mu", beta_loss="kullback-leibler"),
    }[model.name]
    vars(estimator).update(fitted, n_components_=k)
    return estimator


class Tomotopy:
    """Our LDA's counts go in as its prior on each word."""

    def __init__(self, model: Any, threads: int) -> None:
        import tomotopy

        self.words, self.threads = np.array(model.vocabulary, object), threads
        self.known = frozenset(model.vocabulary)
        self.lda = tomotopy.LDAModel(k=model.k, alpha=model.alpha.tolist(), seed=1)
        for word, counts in zip(
            model.vocabulary, model.word_topic.cpu().numpy() * _PRIOR_WEIGHT, strict=True
        ):
            self.lda.set_word_prior(word, counts)
        self.lda.add_doc(model.vocabulary)
        self.lda.train(0, workers=1)

    def of_counts(self, counts: Any) -> np.ndarray:
        words = self.words[counts.indices.repeat(counts.data.astype(np.int64))]
        offsets = np.r_[0, counts.data.cumsum(dtype=np.int64)][counts.indptr]
        return self._of_words([words[start:stop].tolist() for start, stop in pairwise(offsets)])

    def of_texts(self, texts: list[str]) -> np.ndarray:
        return self._of_words(
            [list(filter(self.known.__contains__, _WORD.findall(text.lower()))) for text in texts]
        )

    def _of_words(self, texts: list[list[str]]) -> np.ndarray:
        shares = np.tile(self.lda.alpha / self.lda.alpha.sum(), (len(texts), 1))
        rows = [row for row, words in enumerate(texts) if words]  # it refuses an empty document
        documents = [self.lda.make_doc(texts[row]) for row in rows]
        shares[rows] = self.lda.infer(documents, GIBBS_SWEEPS, workers=min(self.threads, len(rows)))[0]
        return shares


def twins(bench: Bench, model: Any) -> dict[str, Any]:
    """Those of `bench.peers` that have `model`'s method, by the names of their rows."""
    found: dict[str, Any] = {}
    if "scikit-learn" in bench.peers and model.name not in NETWORKS:
        found["scikit-learn"] = ScikitLearn.like(model)
    if "tomotopy" in bench.peers and model.name == "lda":
        found[f"tomotopy, {GIBBS_SWEEPS} sweeps"] = Tomotopy(model, bench.threads)
    return found


def _array(tensor: Any) -> np.ndarray:
    """In column order, so that a (K, V) matrix is read by word without a copy."""
    return np.asfortranarray(tensor.cpu().numpy())
