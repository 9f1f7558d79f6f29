"""Which of a model's topics a researcher adds up, and which they leave out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral

import numpy as np

from topictorch.errors import InputError
from topictorch.settings import require


@dataclass(frozen=True)
class Merging:
    """The topics that are shown keep their order. A merged one has the number of its first member."""

    k: int
    merge: dict[int, str] = field(default_factory=dict)  # topics with the same name are added up
    hide: frozenset[int] = frozenset()

    @classmethod
    def of(cls, k: int, merge: Mapping[str, Iterable[int]], hide: Iterable[int]) -> "Merging":
        """From the topics of each name."""
        are_lists = isinstance(merge, Mapping) and all(isinstance(each, Iterable) for each in merge.values())
        require(are_lists, "merge", merge, 'a dict such as {"Economy": [3, 7]}')
        require(isinstance(hide, Iterable), "hide", hide, "a list of topics, such as [0, 5]")
        pairs, hide = [(topic, str(name)) for name, topics in merge.items() for topic in topics], list(hide)
        for topic in [*(topic for topic, _ in pairs), *hide]:
            require(isinstance(topic, Integral) and topic in range(k), "A topic", topic, f"from 0 to {k - 1}")
        names: dict[int, str] = {}
        for topic, name in pairs:
            if names.setdefault(int(topic), name) != name:
                raise InputError(f"Topic {topic} is merged into {names[topic]!r} and {name!r}; keep one.")
        return cls(k, names, frozenset(map(int, hide)))

    def __post_init__(self) -> None:
        if len(self.hide) == self.k:
            raise InputError("Every topic is hidden; keep at least one.")
        for name, topics in self.named.items():
            if (hidden := self.hide & set(topics)) and len(hidden) < len(topics):
                raise InputError(
                    f"Topic {min(hidden)} is hidden, but also a part of {name!r}; take it out of the merge, "
                    "or hide all the parts."
                )

    def __bool__(self) -> bool:
        return bool(self.merge or self.hide)

    @cached_property
    def named(self) -> dict[str, list[int]]:
        """The topics of each name."""
        named: dict[str, list[int]] = {}
        for topic, name in sorted(self.merge.items()):
            named.setdefault(name, []).append(topic)
        return named

    @cached_property
    def members(self) -> list[list[int]]:
        """The model's topics behind each one that is shown."""
        alone = ([topic] for topic in range(self.k) if topic not in self.merge)
        return sorted(topics for topics in (*self.named.values(), *alone) if topics[0] not in self.hide)

    @cached_property
    def numbers(self) -> list[int]:
        return [topics[0] for topics in self.members]

    @cached_property
    def positions(self) -> dict[int, int]:
        """Where each of the model's topics stands among those shown, unless it is hidden."""
        return {topic: position for position, topics in enumerate(self.members) for topic in topics}

    @property
    def sums(self) -> list[list[int]]:
        """The members of those that have several."""
        return [topics for topics in self.members if len(topics) > 1]

    def add_up(self, scores: np.ndarray) -> np.ndarray:
        """From (..., K) to (..., shown)."""
        return np.stack([scores[..., topics].sum(-1) for topics in self.members], -1) if self else scores


def membership(k: int, sets: Sequence[Sequence[int]]) -> np.ndarray:
    """(K, sets): 1 where a topic belongs to a set."""
    matrix = np.zeros((k, len(sets)))
    for column, topics in enumerate(sets):
        matrix[list(topics), column] = 1
    return matrix
