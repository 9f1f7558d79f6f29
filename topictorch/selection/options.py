"""The settings of a study, whose defaults and presets stand in conf/study/."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from topictorch.corpus.keywords import read_keywords
from topictorch.errors import InputError
from topictorch.settings import choices_in, defaults, names_run, require, require_choice, resolve

MOST_FOLDS, MOST_SEEDS = 20, 100
WITH_KEYWORDS = ["nmf", "lda"]  # the methods that are compared unless others are named


@dataclass(frozen=True)
class StudyOptions:
    methods: list[str]
    k: list[int] | None
    keywords: Any  # as `read_keywords` gives them
    codes: str | None
    folds: int
    seeds: Any
    sample: Any
    spectrum: int | None
    truncation: int | None
    as_published: bool
    options: dict[str, Any]
    alpha: list[float] | None
    eta: list[float] | None
    published: dict[str, Any]

    @classmethod
    def of(
        cls, overrides: Mapping[str, Any], preset: str = "default", classes: Iterable[str] = ()
    ) -> "StudyOptions":
        """`classes` are the names of the methods that were given as classes, and have no file in conf/."""
        require_choice("preset", preset, choices_in("study"))
        given = {key: value for key, value in defaults(f"study/{preset}").items() if key != "defaults"}
        given |= overrides
        if keywords := read_keywords(given.get("keywords")):
            given["keywords"] = keywords
            if given.get("methods") in (None, defaults("study/default")["methods"]):
                given["methods"] = WITH_KEYWORDS
        for name in ("methods", "k", "alpha", "eta"):
            if given.get(name) is not None:
                given[name] = as_list(given[name])
        if isinstance(given.get("seeds"), Iterable):
            given["seeds"] = as_list(given["seeds"])
        known = tuple(dict.fromkeys([*choices_in("method"), *classes]))
        for method in given["options"] if isinstance(given.get("options"), Mapping) else ():
            if method not in known:
                raise InputError(
                    f"study.options.{method} names no method; write the method and then its option, as in "
                    f"study.options.lda.eta=0.05. The methods are {', '.join(known)}."
                )
        study = resolve(cls, "study/default", given)
        for method in study.methods:
            require_choice("A study's method", method, known)
        return study

    def __post_init__(self) -> None:
        require(bool(self.methods), "study.methods", self.methods, "a list of one method or more")
        for method, options in self.options.items():
            example = f"a set of options, as in study.options.{method}.passes=50"
            require(isinstance(options, dict), f"study.options.{method}", options, example)
            if taken := {"k", "seed"} & set(options):
                raise InputError(
                    f"A study sets each fit's {min(taken)} itself; use study.k= and study.seeds=."
                )
            if "keywords" in options:
                raise InputError("A study's methods share their keywords; give them as study.keywords=FILE.")
            if not isinstance(start := options.get("start"), str | None) or names_run(start):
                raise InputError(
                    "A study cannot go on from an earlier fit, which has seen the documents that it holds "
                    "out; compare such fits with -m method.start=RUN k=20,25,30."
                )
        is_grid = self.k is None or (bool(self.k) and min(self.k) >= 1)
        require(is_grid, "study.k", self.k, "a list of whole numbers of at least 1")
        require(2 <= self.folds <= MOST_FOLDS, "study.folds", self.folds, f"from 2 to {MOST_FOLDS}")
        seeds = self.seeds
        are_seeds = (
            0 < len(seeds) <= MOST_SEEDS and all(type(seed) is int and seed >= 0 for seed in seeds)
            if isinstance(seeds, list)
            else type(seeds) is int and 1 <= seeds <= MOST_SEEDS
        )
        require(are_seeds, "study.seeds", seeds, f"a count from 1 to {MOST_SEEDS}, or a list such as [0,1,2]")
        is_size = (type(self.sample) is int and self.sample >= 1) or (
            type(self.sample) is float and 0 < self.sample <= 1
        )
        allowed = "auto, null, a number of documents, or a share such as 0.2"
        require(is_size or self.sample in ("auto", None), "study.sample", self.sample, allowed)
        for name in ("spectrum", "truncation"):
            value = getattr(self, name)
            require(value is None or value >= 2, f"study.{name}", value, "at least 2")
        if self.is_of_priors and self.codes is not None:
            raise InputError("A study of priors goes by held-out fit alone; leave out study.codes.")
        if (self.alpha, self.eta) != (None, None) and not (
            self.alpha and self.eta and self.methods == ["lda"]
        ):
            raise InputError(
                "A grid of priors takes lists study.alpha= and study.eta=, for LDA alone; use study=priors."
            )

    @property
    def is_of_priors(self) -> bool:
        return self.alpha is not None

    @property
    def least_k(self) -> int:
        return len(self.keywords) if self.keywords else 1

    def seed_list(self, first: int) -> list[int]:
        return self.seeds if isinstance(self.seeds, list) else list(range(first, first + self.seeds))

    def for_method(self, method: str, k: int | None, finds_own_k: bool) -> dict[str, Any]:
        """Where one fit departs from the method's defaults."""
        options = dict(self.published.get(method, {})) if self.as_published else {}
        if method == "lda" and not self.is_of_priors:
            # Its own choice changes with K, and the step in the scores would look like a level.
            options.setdefault("update", "leave_out")
        if self.truncation is not None and finds_own_k:
            options["truncation"] = self.truncation
        options |= self.options.get(method, {}) | ({"keywords": self.keywords} if self.keywords else {})
        return {name: 1 / k if k and value == "1/k" else value for name, value in options.items()}


def as_list(value: Any) -> list[Any]:
    """One value or several, numpy's included, as a plain list without repeats."""
    value = value.tolist() if hasattr(value, "tolist") else value
    values = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    values = [item.item() if hasattr(item, "item") else item for item in values]
    return [item for position, item in enumerate(values) if item not in values[:position]]
