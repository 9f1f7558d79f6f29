"""How topics split as K grows: one method's fits at several K, linked by the tokens that their topics share.

A topic's parent is the topic at the K before that gives it most of its tokens, and it is one of that topic's
parts. A split is stable if the topic and two or more of its parts are found again by the folds' fits.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import polars as pl

from topictorch.selection.matching import FRAGILE, best_matches

LEAST_SOURCE = 0.1  # of a topic's tokens; a smaller source is left out, unless it is the parent
_KINDS = ("shares", "weights", "signed")
_STEPS = 30
_TINY = 1e-9  # also keeps products clear of float32's slow, subnormal range
_COLUMNS = {
    "k": pl.Int64,
    "topic": pl.Int64,
    "label": pl.String,
    "words": pl.String,
    "size": pl.Float64,
    "found_in_folds": pl.Int64,
    "folds": pl.Int64,
    "parent_k": pl.Int64,
    "parent": pl.Int64,
    "from_parent": pl.Float64,
    "parts": pl.Int64,
    "stable_split": pl.Boolean,
}


@dataclass(eq=False)
class Layer:
    """The fits at one K. Every layer scores the same N documents."""

    k: int
    words: list[list[str]]  # each topic's top words
    labels: dict[int, str]  # of the keyword topics
    scores: np.ndarray  # (N, k)
    in_folds: list[np.ndarray]  # (N, k) under each fold's own fit


@dataclass(frozen=True)
class Topic:
    words: str
    label: str
    size: float  # its share of the tokens
    found: int  # the folds that find it again
    sources: dict[int, float]  # the share of its tokens that comes from each topic at the K before

    @property
    def parent(self) -> int | None:
        return max(sorted(self.sources), key=self.sources.__getitem__, default=None)


@dataclass(frozen=True)
class Tier:
    """The topics at one K."""

    folds: int
    topics: list[Topic]

    @property
    def k(self) -> int:
        return len(self.topics)

    @property
    def found_again(self) -> list[bool]:
        """By so many of the folds that a validation would not call the topic fragile."""
        return [topic.found / max(self.folds, 1) >= FRAGILE for topic in self.topics]


@dataclass(frozen=True)
class Tree:
    kind: str  # of the method's scores
    documents: int  # whose tokens were counted
    tiers: list[Tier]  # by rising K

    @classmethod
    def of(cls, layers: Sequence[Layer], lengths: np.ndarray, kind: str) -> Self:
        """`lengths` are the documents' tokens. Documents without scores are left out."""
        layers = sorted(layers, key=lambda layer: layer.k)
        rows = np.asarray(lengths) > 0
        for scores in (each for layer in layers for each in (layer.scores, *layer.in_folds)):
            rows &= np.isfinite(scores).all(1)
        tokens = np.asarray(lengths, np.float64)[rows]
        weights = (tokens / tokens.sum()).astype(np.float32)
        shares = [_shares(layer.scores[rows], kind) for layer in layers]
        origins = [None, *(origins_of(fine, coarse, weights) for coarse, fine in pairwise(shares))]
        tiers = []
        for layer, share, origin in zip(layers, shares, origins, strict=True):
            found = np.zeros(layer.k, int)
            for theirs in layer.in_folds:
                found += best_matches(layer.scores[rows], theirs[rows], kind == "signed")[2]
            topics = [
                Topic(
                    words=", ".join(layer.words[topic]),
                    label=layer.labels.get(topic, ""),
                    size=round(size, 5),
                    found=int(found[topic]),
                    sources={} if origin is None else _sources(origin[topic]),
                )
                for topic, size in enumerate((weights @ share).tolist())
            ]
            tiers.append(Tier(len(layer.in_folds), topics))
        return cls(kind, len(tokens), tiers)

    @property
    def ks(self) -> list[int]:
        return [tier.k for tier in self.tiers]

    def parts(self, at: int) -> list[list[int]]:
        """For each topic of the tier `at`, the topics of the next whose parent it is."""
        parts: list[list[int]] = [[] for _ in self.tiers[at].topics]
        for tier in self.tiers[at + 1 : at + 2]:
            for number, topic in enumerate(tier.topics):
                if (parent := topic.parent) is not None:
                    parts[parent].append(number)
        return parts

    def stable_splits(self, at: int) -> list[bool | None]:
        """For each topic of the tier `at`. None if it does not split, or there are no folds to tell."""
        tier, *later = self.tiers[at : at + 2]
        if not (later and tier.folds and later[0].folds):
            return [None] * tier.k
        again = later[0].found_again
        return [
            is_found and sum(again[part] for part in parts) >= 2 if len(parts) >= 2 else None
            for is_found, parts in zip(tier.found_again, self.parts(at), strict=True)
        ]

    def table(self) -> pl.DataFrame:
        """A row for each K and topic."""
        rows = []
        for at, tier in enumerate(self.tiers):
            parts, stable, is_last = self.parts(at), self.stable_splits(at), tier is self.tiers[-1]
            for number, topic in enumerate(tier.topics):
                own = tier.k, number, topic.label or None, topic.words, topic.size, topic.found, tier.folds
                parent = topic.parent
                origin = [None] * 3 if parent is None else [self.ks[at - 1], parent, topic.sources[parent]]
                rows.append((*own, *origin, None if is_last else len(parts[number]), stable[number]))
        return pl.DataFrame(rows, _COLUMNS, orient="row")

    def to_json(self) -> dict[str, Any]:
        stored = asdict(self)
        for topic in (topic for tier in stored["tiers"] for topic in tier["topics"]):
            topic["sources"] = {str(source): share for source, share in topic["sources"].items()}
        return stored

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Raises a ValueError for anything but a tree, since the file may come from someone else."""
        tiers: list[Tier] = []
        try:
            for tier in stored["tiers"]:
                before, folds = tiers[-1].k if tiers else 0, _within(tier["folds"], 10**6)
                tiers.append(Tier(folds, [_read_topic(topic, folds, before) for topic in tier["topics"]]))
                _require(tiers[-1].k > before)
            _require(bool(tiers) and stored["kind"] in _KINDS)
            return cls(stored["kind"], _within(stored["documents"], 10**12), tiers)
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError("the tree is damaged") from error


def origins_of(fine: np.ndarray, coarse: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The share of each fine topic's tokens that comes from each coarse one, by maximum likelihood.

    A document's coarse shares are taken to be its fine shares, regrouped by this matrix, and EM finds it.
    The products of the shares alone would link every two topics that meet in a document, even in two
    copies of one model.
    """
    tokens = coarse * weights[:, None]
    origins = np.full((fine.shape[1], coarse.shape[1]), 1 / coarse.shape[1], np.float32)
    for _ in range(_STEPS):
        origins *= fine.T @ (tokens / (fine @ origins))
        origins = (origins / origins.sum(1, keepdims=True).clip(_TINY**3)).clip(_TINY)
    return origins


def _shares(scores: np.ndarray, kind: str) -> np.ndarray:
    """How each document's tokens divide among the topics. Signed scores count by their squares."""
    amounts = np.square(scores, dtype=np.float64) if kind == "signed" else scores.astype(np.float64)
    totals = amounts.sum(1, keepdims=True)
    return (amounts / np.where(totals > 0, totals, 1)).clip(_TINY).astype(np.float32)


def _sources(origin: np.ndarray) -> dict[int, float]:
    largest = np.argsort(-origin, kind="stable")[: max(1, (origin >= LEAST_SOURCE).sum())]
    return {int(source): round(float(origin[source]), 2) for source in largest}


def _read_topic(stored: Mapping[str, Any], folds: int, k_before: int) -> Topic:
    sources = {_within(int(at), k_before - 1): _within(share, 1.0) for at, share in stored["sources"].items()}
    words, label = stored["words"], stored["label"]
    _require(isinstance(words, str) and isinstance(label, str) and bool(sources) == bool(k_before))
    return Topic(words, label, _within(stored["size"], 1.0), _within(stored["found"], folds), sources)


def _within(value: Any, most: float) -> Any:
    """A number from 0 to `most`, and whole if that is."""
    _require(type(value) in (int, type(most)) and 0 <= value <= most)
    return value


def _require(is_so: bool) -> None:
    if not is_so:
        raise ValueError("the tree is damaged")
