"""Reading topics from a network's word vectors, and noticing when it has fewer than were asked for.

A network's axes are arbitrary, and its largest weights belong to rare words. So by default each topic is
the direction of a cluster of documents, and rare words are weighed down.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from topictorch.kernels.threads import decompose
from topictorch.methods.linear.varimax import varimax

_IDENTICAL_COSINE = 0.9
_UNUSED_SHARE = 0.01  # of the average direction's effect
_FLOOR = 0.1  # of the mean variance, added to each direction's, so that faint ones are not blown up
_PLAIN_STEPS, _STEPS, _TOLERANCE = 3, 40, 1e-4
_CANDIDATES = 32
_WORTH_MOVING = 0.4  # of what the average cluster adds to the criterion


def read(
    words: Tensor, documents: Tensor, frequency: Tensor, reading: str, decodes: bool
) -> tuple[Tensor, Tensor]:
    """Topics (K, V), strongest first, and the (K, K) matrix that turns centred document vectors into scores.

    `words` (V, K) and the centred `documents` (N, K) are the network's vectors. If it `decodes`, by
    multiplying the two, a topic is what a step in its direction does to the words' logits.
    """
    centred, weighted = words - frequency @ words, _weighted(words, frequency)
    if reading == "varimax":
        rotation = varimax(weighted)
        return rotation.T @ weighted.T, rotation.contiguous()
    if reading == "raw":
        order = weighted.square().sum(0).argsort(descending=True, stable=True)
        return words.T[order], torch.eye(len(order), device=order.device)[:, order].contiguous()

    variances, axes = decompose(torch.linalg.eigh, documents.T @ documents / len(documents))
    spreads = (variances + _FLOOR * variances.mean() + 1e-8).sqrt()
    whiten, colour = ((axes * scale @ axes.T).float() for scale in (1 / spreads, spreads))
    used = used_directions(words, documents, frequency)
    directions = cluster_directions(documents.float() @ (whiten @ used @ used.T))
    strength = (weighted @ (colour @ directions)).square().sum(0)
    directions = directions[:, strength.argsort(descending=True, stable=True)]
    topics = (colour @ directions if decodes else directions).T @ centred.T
    return topics * frequency**0.25, whiten @ directions


def _weighted(words: Tensor, frequency: Tensor) -> Tensor:
    """Scaled so that a column's sum of squares is its variance over the corpus's tokens."""
    return (words - frequency @ words) * frequency.sqrt()[:, None]


def cluster_directions(points: Tensor) -> Tensor:
    """K unit columns that the points (N, K) gather around, by spherical k-means.

    After a few plain steps a point weighs its projection squared, which climbs the sum of cubed
    projections: clear examples of a theme then count for more than the mixtures between themes.
    """
    # Start from points that are as far from each other in angle as can be.
    units = normalize(points, dim=1)
    nearness, anchors = -points.square().sum(1), []
    for number in range(points.shape[1]):
        anchors.append(units.index_select(0, nearness.argmin()[None])[0])
        cosines = units @ anchors[-1]
        nearness = nearness.maximum(cosines) if number else cosines
    directions, moves = _climb(points, torch.stack(anchors, 1), _PLAIN_STEPS), 0
    while moves < points.shape[1] - 1 and _move_spare_cluster(points, units, directions):
        moves += 1
    return _climb(points, directions, 0) if moves else directions


def _climb(points: Tensor, directions: Tensor, plain_steps: int) -> Tensor:
    previous = 0.0
    for step in range(_STEPS):
        projections = points @ directions
        nearest = projections.amax(1, keepdim=True).relu_()
        criterion = float(nearest.pow(3).sum())
        if step > plain_steps and criterion <= previous * (1 + _TOLERANCE):
            break
        members = projections.eq_(nearest).mul_(1 if step < plain_steps else nearest.square())
        # A cluster without members keeps its direction.
        directions, previous = normalize(points.T @ members + 1e-6 * directions, dim=0), criterion
    return directions


def _move_spare_cluster(points: Tensor, units: Tensor, directions: Tensor) -> bool:
    """k-means can settle with two clusters on one theme and none on another. Mend one such case, if any."""
    cubes, owners = (points @ directions).relu_().topk(2, 1)
    best, second = cubes.pow_(3).T
    worth = torch.zeros_like(points).scatter_(1, owners[:, :1], (best - second)[:, None]).sum(0)
    neglected = (points.norm(dim=1).pow(3) - best).topk(min(_CANDIDATES, len(points))).indices
    candidates = units[neglected].T
    for _ in range(_PLAIN_STEPS):
        projections = points @ candidates
        won = projections.pow(3) > best[:, None]
        candidates = normalize(points.T @ (projections.square() * won), dim=0)
    gains = ((points @ candidates).pow(3) - best[:, None]).relu_().sum(0)
    if gains.max() - worth.min() <= _WORTH_MOVING * best.sum() / len(worth):
        return False
    directions[:, worth.argmin()] = candidates[:, gains.argmax()]
    return True


def used_directions(words: Tensor, documents: Tensor, frequency: Tensor) -> Tensor:
    """Orthonormal columns, among the whitened documents, along which both they and the words differ."""
    variances, axes = decompose(torch.linalg.eigh, documents.T @ documents)
    effects = _weighted(words, frequency).double() @ (axes * variances.clamp(min=0).sqrt() @ axes.T)
    sizes, directions = decompose(torch.linalg.eigh, effects.T @ effects)
    return directions[:, sizes > _UNUSED_SHARE * sizes.mean()].float()


def near_identical(topics: Tensor, reading: str) -> list[list[int]]:
    """Pairs of a topic and a later one that nearly repeats it. Only a cluster differs from its opposite."""
    directions = normalize(topics, dim=1)
    cosines = directions @ directions.T
    cosine, earlier = (cosines if reading == "clusters" else cosines.abs()).tril(-1).max(1)
    later = (cosine > _IDENTICAL_COSINE).nonzero()[:, 0]
    return torch.stack([earlier[later], later], 1).tolist()
