"""Two-dimensional t-SNE maps of the documents and of the topics."""

import json
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

FEWEST_DOCUMENTS = 10
PERPLEXITY = 20
# Every start takes the exaggerated and the trial steps; only the best goes on.
EXAGGERATED_STEPS, TRIAL_STEPS, FINAL_STEPS = 50, 40, 140
_SAMPLED_FOR_CENTRE = 300


@dataclass(frozen=True)
class DocumentMap:
    rows: np.ndarray  # of the input
    points: np.ndarray  # (n, 2)
    leading: np.ndarray  # each document's leading topic
    trial_divergences: list[float]  # each start's Kullback-Leibler divergence, when they were compared
    divergence: float  # of the map shown


@dataclass(frozen=True)
class MapCluster:
    """The documents on a map that one topic leads, at one pole."""

    topic: int
    is_negative: bool
    number: str  # the topic's, with the pole's sign if scores are signed
    name: str
    members: np.ndarray  # positions among the map's points
    centre: np.ndarray


@dataclass(frozen=True)
class Maps:
    """Both maps of a run, as its folder keeps them, so that a later report need not draw them again."""

    documents: DocumentMap | None = None
    topics: np.ndarray | None = None

    def to_json(self) -> str:
        return json.dumps(asdict(self), default=np.ndarray.tolist)

    @classmethod
    def from_json(cls, text: str) -> "Maps":
        documents, topics = (json.loads(text)[name] for name in ("documents", "topics"))
        if documents is not None:
            arrays = {name: np.array(documents[name]) for name in ("rows", "points", "leading")}
            documents = DocumentMap(**documents | arrays)
        return cls(documents, None if topics is None else np.array(topics))


def sample_rows(scored: np.ndarray, size: int, seed: int) -> np.ndarray:
    """A seeded sample of the rows that have scores. A larger sample holds every smaller one."""
    return np.sort(np.random.default_rng(seed).permutation(np.flatnonzero(scored))[:size])


def leading_topics(scores: np.ndarray, kind: str) -> np.ndarray:
    """Each document's highest topic or, if scores are signed, the one furthest beyond zero and its mean."""
    if kind != "signed":
        return scores.argmax(1)
    # The first signed component often says only how typical a document is, and would lead them all.
    mean = scores.mean(0)
    return np.maximum(scores - np.maximum(mean, 0), np.minimum(mean, 0) - scores).argmax(1)


def densest_point(points: np.ndarray) -> np.ndarray:
    points = points[:_SAMPLED_FOR_CENTRE]
    distances = np.linalg.norm(points[:, None] - points[None], axis=2)
    return points[np.median(distances, axis=1).argmin()]


def map_documents(rows: np.ndarray, scores: np.ndarray, kind: str, starts: int, seed: int) -> DocumentMap:
    """Lay out documents by Hellinger distance between their scores, or by cosine if those are signed."""
    from openTSNE import affinity

    scores = scores.astype(np.float64)
    leading = leading_topics(scores, kind)
    vectors = scores if kind == "signed" else np.sqrt(scores)
    vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
    perplexity = min(PERPLEXITY, (len(rows) - 1) / 3)
    neighbours = affinity.PerplexityBasedNN(vectors, perplexity=perplexity, method="exact")

    random = np.random.default_rng(seed)
    trials = [_trial(random.normal(0, 1e-4, (len(rows), 2)), neighbours) for _ in range(starts)]
    divergences = [float(trial.kl_divergence) for trial in trials]
    best = trials[int(np.argmin(divergences))].optimize(FINAL_STEPS)
    return DocumentMap(rows, np.array(best), leading, divergences, float(best.kl_divergence))


def map_topics(similarity: np.ndarray, seed: int) -> np.ndarray:
    """(K, 2) positions at which topics with similar words lie close."""
    from openTSNE import affinity

    k = len(similarity)
    angles = 2 * np.pi * np.arange(k) / k
    ring = np.stack([np.sin(angles), np.cos(angles)], axis=1)
    if k < 4:
        return ring
    distances = np.sqrt(np.maximum(2 - 2 * similarity.astype(np.float64), 0))
    neighbours = affinity.PerplexityBasedNN(
        distances, perplexity=min(15, max((k - 1) / 3, 1.5)), metric="precomputed"
    )
    start = np.random.default_rng(seed).normal(0, 1e-4, (k, 2))
    # Exaggeration, and the usual step size, throw so few points about.
    points = np.array(_embedding(start, neighbours).optimize(400, learning_rate=max(k / 8, 2)))
    # Topics that are all equally far apart would shrink to a dot.
    return points / np.abs(points).max() if np.ptp(points, axis=0).min() > 0.1 else ring


def _trial(start: np.ndarray, neighbours: Any) -> Any:
    embedding = _embedding(start, neighbours).optimize(EXAGGERATED_STEPS, exaggeration=12)
    return embedding.optimize(TRIAL_STEPS)


def _embedding(start: np.ndarray, neighbours: Any) -> Any:
    from openTSNE import TSNEEmbedding

    from topictorch.results.tsne_gradient import divergence_and_gradient

    return TSNEEmbedding(start, neighbours, negative_gradient_method=divergence_and_gradient)
