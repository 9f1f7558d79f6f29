"""The documents on a map, filed under the topic and the pole that lead them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from topictorch.results.maps import DocumentMap, leading_topics

if TYPE_CHECKING:
    from topictorch.results.run import Run

_SAMPLED_FOR_CENTRE = 300


@dataclass(frozen=True)
class MapCluster:
    topic: int
    is_negative: bool
    number: str  # the topic's, with the pole's sign if scores are signed
    name: str
    members: np.ndarray  # places among the map's points
    centre: np.ndarray  # where they lie thickest


def map_clusters(run: "Run", drawn: DocumentMap) -> list[MapCluster]:
    """In the order in which they deserve room for a name: labelled topics, then the largest."""
    scores = run.scores[drawn.rows].to_numpy()
    leading = leading_topics(scores, run.kind)
    negative = scores[np.arange(len(scores)), leading] < 0
    words = [run.top_words(3, pole) for pole in run.poles]
    clusters = []
    for topic, is_negative in sorted(set(zip(leading.tolist(), negative.tolist(), strict=True))):
        number, name = str(topic), run.names[topic]
        if run.kind == "signed":
            number += "\N{MINUS SIGN}" if is_negative else "+"
            # A label names the whole axis, so the words must say which end this is.
            name = ": ".join(filter(None, [run.labels.get(topic), ", ".join(words[is_negative][topic])]))
        members = np.flatnonzero((leading == topic) & (negative == is_negative))
        centre = _thickest(drawn.points[members[:_SAMPLED_FOR_CENTRE]])
        clusters.append(MapCluster(topic, is_negative, number, name, members, centre))
    return sorted(clusters, key=lambda cluster: (cluster.topic not in run.labels, -len(cluster.members)))


def _thickest(points: np.ndarray) -> np.ndarray:
    distances = np.linalg.norm(points[:, None] - points[None], axis=2)
    return points[np.median(distances, axis=1).argmin()]
