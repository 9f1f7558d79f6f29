"""A method that the user can steer: some of its topics are given, by keywords or by an earlier model.

Given topics keep their numbers. The free ones follow, and start from what the given ones leave unexplained.
"""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from topictorch.citations import listed
from topictorch.corpus import Corpus
from topictorch.corpus.keywords import Keywords, entries_of, read_keywords
from topictorch.corpus.variants import with_keywords
from topictorch.errors import InputError, warn
from topictorch.methods.core.data import Documents
from topictorch.methods.core.model import OptionsT, TopicModel
from topictorch.methods.core.options import KeywordTopic, MethodOptions
from topictorch.methods.steering.earlier import Earlier, to_shares
from topictorch.methods.steering.keywords import Anchors
from topictorch.settings import defaults, names_run
from topictorch.storage.checksums import digest

Start = Callable[[Documents, int, torch.Generator], Tensor]  # each word's shares (V, K) in K topics

FREE_TOPICS = 2  # the fewest beside keyword topics, unless the user sets k
# A corpus supports a keyword topic if its keywords keep the same company, and one is among its top words.
LEAST_AGREEMENT, _LEADING_WORDS = 0.05, 25
LEAST_LIKENESS = 0.7
_SHARPNESS = 3  # a keyword topic starts from this power of each word's lift
_PART_OF_THEME = 1.1  # the mean lift of a topic's words
_DOCUMENTS_A_TOPIC = 5  # the fewest with new words from which to start new topics
_NAMED = 10  # keywords or topics, in a warning


@dataclass(frozen=True, kw_only=True)
class SteeredOptions(MethodOptions):
    keywords: Any = None  # as `read_keywords` gives them
    start: str | None = None  # of the free topics. An earlier model is no option, but the model's `earlier`


class Steered(TopicModel[OptionsT]):
    """Its `start` calls `steer`, and begins from `start_shares`; its `finish` follows `topic_order`."""

    earlier: Earlier | None = None
    anchors: Anchors | None = None  # during a fit with keywords

    def __init__(self, k: int | None = None, seed: int | None = None, **options: Any) -> None:
        start = options.get("start")
        goes_on = isinstance(start, TopicModel | PathLike) or names_run(start)
        earlier = Earlier.of(options.pop("start")) if goes_on else None
        inherited = _keywords_of(earlier.model) if earlier else None
        if keywords := read_keywords(options.pop("keywords", None)) or inherited:
            options["keywords"] = keywords
        given = _n_given(keywords, earlier)
        if k is None and given:
            k = given if earlier else max(defaults("config")["k"], given + FREE_TOPICS)
        super().__init__(k, seed, **options)
        self.earlier = earlier
        if self.k < given:
            origin = "earlier model's topics and any new keyword topics" if earlier else "keyword topics"
            raise InputError(
                f"k counts the {origin}, of which there are {given:,}; set k={given} or more, not {self.k}."
            )

    @property
    def keywords(self) -> Keywords | None:
        return _keywords_of(self)

    @property
    def n_given(self) -> int:
        return _n_given(self.keywords, self.earlier)

    @property
    def is_refit(self) -> bool:
        return self.earlier is not None and self.earlier.is_refit

    def prepared(self, documents: Corpus | Iterable[str]) -> Corpus:
        if not isinstance(documents, Corpus):
            return Corpus.from_texts(documents, keywords=self.keywords)
        return documents if self.is_refit else with_keywords(documents, entries_of(self.keywords))

    def fit_from(self, earlier: TopicModel[Any], corpus: Corpus) -> Self:
        """Refit `earlier` to other documents: each topic keeps its place, and the prior its sum."""
        self.earlier = Earlier.of(earlier, is_refit=True)
        try:
            return self.fit(corpus, earlier.device)
        finally:
            self.earlier = None

    def fit_digest(self, corpus: Corpus) -> str:
        own = super().fit_digest(corpus)
        return own if self.earlier is None else digest(own, self.earlier.fingerprint)

    # The start.

    def steer(self, docs: Documents) -> None:
        """Find the keywords in the corpus, and record what the fit is given."""
        places, labels = (
            _places(self.keywords, self.earlier),
            self.earlier.model.labels if self.earlier else {},
        )
        if self.keywords:
            self.anchors = Anchors.of(self.keywords, places, self.k, self._corpus.encoder, docs)
            vocabulary, terms, absent = self._corpus.vocabulary, self.anchors.terms, self.anchors.absent
            self.summary["keyword_topics"] = [
                asdict(KeywordTopic(at, name, [vocabulary[term] for term in terms[at]], absent[at]))
                for name, at in places.items()
            ]
        if self.earlier and not self.is_refit:
            self.summary["earlier_topics"] = self.earlier.k
        if labels := {at: name for name, at in places.items()} | labels:
            self.summary["labels"] = [labels.get(topic, "") for topic in range(self.k)]

    def start_shares(self, docs: Documents, random: torch.Generator, usual: Start) -> Tensor:
        """How each word's tokens are shared among the topics, (V, K). `usual` starts a plain fit."""
        claims, n_earlier = torch.zeros(docs.n_words, self.k), self.earlier.k if self.earlier else 0
        if self.earlier:
            claims[:, :n_earlier] = self.earlier.word_shares(self._corpus.encoder) * n_earlier
        lifts = self.anchors.lifts(docs, n_earlier) if self.anchors else {}
        for topic, lift in lifts.items():
            claims[:, topic] = lift**_SHARPNESS
        if not (free := [topic for topic in range(n_earlier, self.k) if topic not in lifts]):
            return to_shares(claims).to(docs.device)

        # Free topics take those of a plain fit that are least like the given ones.
        frequency, candidates = (
            docs.word_counts.float().cpu()[:, None],
            self._candidates(docs, random, usual, len(free)),
        )
        ours, theirs = (normalize(each * frequency.sqrt(), dim=0) for each in (candidates, to_shares(claims)))
        likeness, is_part = (ours.T @ theirs).amax(1), torch.zeros(candidates.shape[1], dtype=torch.bool)
        for lift in lifts.values():
            is_part |= lift @ normalize(candidates * frequency, 1, dim=0) > _PART_OF_THEME
        chosen = (likeness + is_part).argsort(stable=True)[: len(free)]
        # One that is part of a keyword topic's theme would keep that part, so noise takes its place.
        claims[:, free] = (0.5 + torch.rand(docs.n_words, len(free), generator=random)) * is_part[chosen]
        taken = candidates[:, chosen] * ~is_part[chosen]
        shares = to_shares(claims) * (1 - taken.sum(1, keepdim=True)).clamp(min=0)
        shares[:, free] += taken
        return to_shares(shares).to(docs.device)

    def _candidates(self, docs: Documents, random: torch.Generator, usual: Start, least: int) -> Tensor:
        """Each word's shares in at `least` so many topics: of the newest documents, or else of them all."""
        if self.earlier:
            rows = self.earlier.newest(docs, self._corpus.encoder, len(docs) * least // self.k)
            if len(rows) >= _DOCUMENTS_A_TOPIC * least:
                newest = docs.subset(rows)
                theirs = newest.word_counts / docs.word_counts.clamp(min=1)
                return (usual(newest, least, random) * theirs.float()[:, None]).cpu()
        return usual(docs, self.k, random).cpu()

    # The result.

    def topic_order(self, sizes: Tensor) -> Tensor:
        """The given topics in their places, and then the free ones, largest first."""
        given = self.n_given
        free = sizes[given:].argsort(descending=True, stable=True) + given
        return torch.cat([torch.arange(given, device=sizes.device), free])

    def diagnose(self) -> None:
        super().diagnose()
        if self.anchors and not self.is_refit:
            agreement, leading = self.anchors.agreement(self._docs), self.top_words(_LEADING_WORDS)
            for each in self.summary["keyword_topics"]:
                agrees = each["agreement"] = agreement[each["topic"]]
                leads = not set(each["terms"]).isdisjoint(leading[each["topic"]])
                each["is_supported"] = leads and (agrees is None or agrees >= LEAST_AGREEMENT)
            self._warn_of_keywords(self.anchors.lost)
        if self.earlier and not self.is_refit:
            likeness = self.earlier.likeness(self.topic_word.T, self.encoder)
            self.summary["likeness_to_earlier"] = [round(each, 4) for each in likeness.tolist()]
            if drifted := (likeness < LEAST_LIKENESS).nonzero().flatten().tolist():
                warn(
                    f"Read the words of {self._named(drifted)} again: they are far from the earlier model's "
                    f"(a cosine below {LEAST_LIKENESS:g}), so an earlier label may no longer fit."
                )

    def drop_work(self) -> None:
        super().drop_work()
        self.anchors = None

    def _warn_of_keywords(self, lost: dict[str, str]) -> None:
        topics = self.keyword_topics
        if absent := [f"{word} ({each.name})" for each in topics for word in each.absent]:
            is_prepared = set(entries_of(self.keywords)) <= set(self.encoder.rules.keywords)
            remedy = (
                ""
                if is_prepared
                else " If they were pruned, or are phrases, give the keywords where the corpus is made too, "
                "as in tt.read(path, keywords=keywords) or tt.Corpus.from_tokens(lists, keywords=keywords)."
            )
            warn(f"These keywords are not in the corpus: {_some(absent)}.{remedy}")
        if lost:
            pairs = _some([f"{keyword} as {term}" for keyword, term in lost.items()])
            warn(
                f"Words of one stem are one term, which counts {pairs}; if that is not what you mean, "
                "take the keyword out, or set data.stem=false."
            )
        if weak := [each.topic for each in topics if not each.is_supported]:
            warn(
                f"The corpus does not support keyword {self._named(weak)}: the keywords are missing, too "
                "rare to lead a topic, or scattered over unrelated documents. Such a topic fills up with "
                "other words, so its name misleads; change its keywords, or take it out."
            )

    def _named(self, topics: list[int]) -> str:
        labels = self.labels
        names = [f"{topic} ({labels[topic]})" if topic in labels else str(topic) for topic in topics]
        return f"topic{'s' * (len(topics) > 1)} {_some(names)}"


def earlier_folder(model: TopicModel[Any]) -> Path | None:
    """The folder of the model that this one went on from, if it has just been fitted and there is one."""
    return model.earlier.folder if isinstance(model, Steered) and model.earlier else None


def _keywords_of(model: TopicModel[Any]) -> Keywords | None:
    return model.options.keywords if isinstance(model.options, SteeredOptions) else None


def _places(keywords: Keywords | None, earlier: Earlier | None) -> dict[str, int]:
    """Each keyword topic's number: that of the earlier topic of its name, or else the next."""
    known = {}
    if earlier:
        known = {label: at for at, label in earlier.model.labels.items()}
        known |= {each.name: each.topic for each in earlier.model.keyword_topics}
    new = [name for name in keywords or {} if name not in known]
    known |= {name: at for at, name in enumerate(new, earlier.k if earlier else 0)}
    return {name: known[name] for name in keywords or {}}


def _n_given(keywords: Keywords | None, earlier: Earlier | None) -> int:
    return max([earlier.k if earlier else 0, *(at + 1 for at in _places(keywords, earlier).values())])


def _some(names: list[str]) -> str:
    return listed(names[:_NAMED] + [f"{len(names) - _NAMED:,} more"] * (len(names) > _NAMED))
