"""What was done in a run (run.json), and what was measured (metrics.json)."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from topictorch.analysis.estimates import Adjustment
from topictorch.measures import MEASURES

FORMAT = 1
# The data options that only a fit uses: new documents get the treatment that the model's corpus got.
FIT_ONLY = (
    *("language", "stop_words", "keep_words", "phrases", "max_phrases", "phrase_list", "stem", "segment"),
    *("mentions", "min_length", "min_df", "max_df", "max_words", "deduplicate", "passage", "pool"),
)


@dataclass(frozen=True)
class Tally:
    """Of the rows of a run that was scored in parts."""

    status: dict[str, int]  # how many rows have each
    parts: int
    entries: int  # of their counts
    whole: list[str] = field(default_factory=list)  # the formats in which they also stand in one file

    @property
    def rows(self) -> int:
        return sum(self.status.values())

    @property
    def scored(self) -> int:
        return self.status.get("ok", 0)


@dataclass(frozen=True)
class RunInfo:
    """The fields are the keys of run.json."""

    created: str
    title: str  # of the method
    scores: str  # "shares", "weights" or "signed"
    seed: int
    options: dict[str, Any]  # method.*
    description: str  # of the fit, for a paper
    references: list[str]  # which that cites
    source: str  # the corpus's name
    fitted_text: list[str]  # the columns that the model was fitted to; task=apply may score others
    columns: dict[str, str | None]  # those of the date, the group and the cluster
    data: dict[str, Any]  # data.*, without folders and long lists
    corpus: dict[str, Any]  # the numbers of `Corpus.summary`
    foreign_corpus: bool  # from Python, a corpus may have been prepared with another vocabulary
    tokenised: bool
    segmented: str | None  # the language whose segmenter found the words
    stemmed: bool
    stemmer: str | None
    found_phrases: bool
    notes: list[str]  # from reading the corpus
    warnings: list[str]  # from the fit
    versions: dict[str, str]
    adjustment: Adjustment = "none"  # of the scores behind groups.csv and trends.csv
    left_out: list[str] = field(default_factory=list)  # the columns that a private run dropped
    held_out: int = 0  # documents
    resumed_at: int | None = None  # the passes that a checkpoint held
    export: list[str] = field(default_factory=list)
    k_reason: str = ""  # for a paper: how a study chose the number of topics
    all_rows: Tally | None = None  # if the run's own rows are a sample, and all were scored in parts

    @property
    def modelled(self) -> list[str]:
        """The columns of text."""
        return [*(self.data["text"] or ()), *self.fitted_text]

    @property
    def is_applied(self) -> bool:
        """Whether the model was fitted to other documents than these."""
        return "unknown_words" in self.corpus or self.foreign_corpus

    def to_json(self) -> dict[str, Any]:
        stored = {"format": FORMAT, **asdict(self)}
        return {key: value for key, value in stored.items() if value or key not in ("left_out", "all_rows")}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        known = {each.name: stored[each.name] for each in fields(cls) if each.name in stored}
        if "all_rows" in known:
            known["all_rows"] = Tally(**known["all_rows"])
        return cls(**known)


@dataclass(frozen=True)
class Validated:
    """What task=validate found, as far as the run's own report tells of it."""

    recurs: list[float]  # the share of refits that find each of the model's topics again; empty if none ran
    description: str  # for a paper
    references: list[str]  # which that cites
    coded: list[list[int]] | None = None  # the model's topics behind each that was compared with codes


@dataclass(frozen=True)
class HeldOut:
    """The method's own measure of documents that it was not fitted to."""

    value: float
    measure: str
    documents: int
    higher_is_better: bool


@dataclass(frozen=True)
class Measurements:
    """A measure is None where it has no value."""

    method: str
    k: int
    seed: int
    values: dict[str, float | None]  # the measures of top words, by name
    fit: dict[str, Any]  # the model's `summary`
    coherence_corpus: str
    coherence_on_reference: bool  # or else on the run's own corpus
    coherence_windows: bool  # or else over whole documents
    by_topic: dict[str, list[float | None]]
    sizes: list[float] = field(default_factory=list)  # of the topics, in the run's documents
    heldout: HeldOut | None = None
    unknown_words: dict[str, int] | None = None  # the terms and tokens that task=apply ignored

    def to_json(self) -> dict[str, Any]:
        shown = (MEASURES[name] for name in self.values if MEASURES[name].shown)
        stored: dict[str, Any] = {"method": self.method, "k": self.k, "seed": self.seed}
        stored |= self.values | self.fit
        stored |= {
            "higher_is_better": {measure.name: measure.higher_is_better for measure in shown},
            "coherence_corpus": self.coherence_corpus,
            "coherence_on_reference": self.coherence_on_reference,
            "coherence_windows": self.coherence_windows,
            "topics": self.by_topic | {"size": self.sizes},
        }
        if held := self.heldout:
            stored["higher_is_better"]["heldout"] = held.higher_is_better
            stored.update(heldout=held.value, heldout_measure=held.measure, heldout_documents=held.documents)
        if self.unknown_words:
            stored["unknown_words"] = self.unknown_words
        return stored

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        rest = dict(stored)
        directions, by_topic, heldout = rest.pop("higher_is_better"), dict(rest.pop("topics")), None
        if "heldout" in rest:
            value, measure, documents = map(rest.pop, ("heldout", "heldout_measure", "heldout_documents"))
            heldout = HeldOut(value, measure, documents, directions["heldout"])
        return cls(
            method=rest.pop("method"),
            k=rest.pop("k"),
            seed=rest.pop("seed"),
            values={name: rest.pop(name) for name in MEASURES if name in rest},
            coherence_corpus=rest.pop("coherence_corpus"),
            coherence_on_reference=rest.pop("coherence_on_reference"),
            coherence_windows=rest.pop("coherence_windows"),
            sizes=by_topic.pop("size"),
            by_topic=by_topic,
            heldout=heldout,
            unknown_words=rest.pop("unknown_words", None),
            fit=rest,
        )
