"""The settings of an analysis of effects, whose defaults stand in conf/effects/default.yaml."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from topictorch.errors import InputError
from topictorch.settings import require, require_choice, resolve

VARIATIONS = ("k", "method", "text", "split")
MOST_REFITS = 10_000


@dataclass(frozen=True)
class EffectsOptions:
    formula: str
    reference: dict[str, Any]
    merge: list[Any]
    refits: int | None
    correction: str
    vary: list[str]

    @classmethod
    def of(cls, overrides: Mapping[str, Any]) -> "EffectsOptions":
        given = dict(overrides)
        if not given.get("formula"):
            raise InputError('Say what the topics may depend on, as in effects.formula="treatment + age".')
        if isinstance(given.get("vary"), str):
            given["vary"] = [given["vary"]]
        return resolve(cls, "effects/default", given)

    def __post_init__(self) -> None:
        is_count = self.refits in (None, 0) or 2 <= (self.refits or 0) <= MOST_REFITS
        require(is_count, "effects.refits", self.refits, f"0, or from 2 to {MOST_REFITS:,}")
        require_choice("effects.correction", self.correction, ("holm", "bh", "none"))
        for variation in self.vary:
            require_choice("effects.vary", variation, VARIATIONS)

    def merged(self, k: int) -> list[list[int]]:
        """The sets of topics to add up. A plain list of numbers is one set."""
        sets = [self.merge] if self.merge and type(self.merge[0]) is int else self.merge
        for topics in sets:
            is_set = isinstance(topics, list) and all(
                type(topic) is int and 0 <= topic < k for topic in topics
            )
            allowed = f"lists of two or more different topics from 0 to {k - 1}, such as [[0,1]]"
            require(is_set and len(set(topics)) == len(topics) > 1, "effects.merge", self.merge, allowed)
        return [list(topics) for topics in dict.fromkeys(tuple(sorted(topics)) for topics in sets)]
