"""Word- and document-intrusion tasks (Chang and others 2009): can a person find what does not belong?"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np

from topictorch.corpus.text.segmenting import is_unspaced
from topictorch.storage.checksums import digest

OWN_WORDS, OWN_TOPICS = 5, 3  # that stand beside the intruder
OPTIONS = {"word": OWN_WORDS + 1, "document": OWN_TOPICS + 1}
SECONDS = {"word": 15, "document": 45}  # allowed for a task, in telling coders what to expect
LEAD = 0.05  # of a document's third share over the intruder's; with less, the task has no right answer
_TOP = (10, 50)  # an intruder's rank in its own topic: the second only if the first gives none
_DESCRIBING_WORDS = 8
_COMPARED_WORDS = 25  # of a topic, none of which its intruder may resemble
_MOST_SOURCES = 50  # topics in which one intruder is sought

Option = tuple[str, ...]  # a word, or a topic's words
Question = tuple[str, tuple[Option, ...]]  # all that a coder sees of a task: a text, if any, and the options


@dataclass(frozen=True)
class WordList:
    """A topic, or one pole of a signed topic."""

    run: str
    topic: int
    words: Sequence[str]  # all that rank high in it, heaviest first
    exclusivity: Sequence[float]  # the part of each word's weight that falls to this topic

    @cached_property
    def distinct(self) -> Option:
        """Its first words, less those like an earlier one: "tax" would vouch for "taxes" and "tax cut"."""
        kept: list[str] = []
        for word in self.words[:_COMPARED_WORDS]:
            if len(kept) < _DESCRIBING_WORDS and not any(are_alike(word, other) for other in kept):
                kept.append(word)
        return tuple(kept)


@dataclass(frozen=True)
class Task:
    run: str
    topic: int  # that is tested, or that leads in the document
    options: tuple[Option, ...]  # sorted, so that their order says nothing
    intruder: int  # its place among them
    document: str | None = None  # its id
    text: str = ""
    shares: tuple[float, ...] = ()  # of the options in the document; signed scores are none

    @property
    def kind(self) -> str:
        return "word" if self.document is None else "document"

    @property
    def question(self) -> Question:
        return self.text, self.options


@dataclass(frozen=True)
class CodingTasks:
    """The tasks of one coding page, with their right answers."""

    page: str  # its id
    runs: tuple[str, ...]
    tasks: tuple[Task, ...]
    numbers: tuple[int, ...]  # of each task on the page; one that several runs share is asked once
    notes: tuple[str, ...]  # on the tasks that could not be made
    language: str  # its code, if known, for screen readers and the choice of fonts

    @classmethod
    def of(
        cls, runs: Iterable[str], tasks: Iterable[Task], notes: Iterable[str] = (), language: str = ""
    ) -> Self:
        """The order and the id follow from what coders see alone, so neither gives anything away."""
        ordered = sorted(tasks, key=lambda task: (task.kind != "word", digest(task.question)))
        number: dict[Question, int] = {}
        numbers = tuple(number.setdefault(task.question, len(number)) for task in ordered)
        return cls(digest(list(number))[:12], tuple(runs), tuple(ordered), numbers, tuple(notes), language)

    @cached_property
    def asked(self) -> dict[int, Task]:
        """The page's tasks, by number."""
        return dict(zip(self.numbers, self.tasks, strict=True))

    def count(self, kind: str) -> int:
        return sum(task.kind == kind for task in self.asked.values())

    @property
    def minutes(self) -> int:
        return math.ceil(sum(SECONDS[task.kind] for task in self.asked.values()) / 60)

    @property
    def on_page(self) -> dict[int, Task]:
        """Those of `asked` that can still be shown, which a document task cannot without its text."""
        return {number: task for number, task in self.asked.items() if task.kind == "word" or task.text}

    def without_text(self) -> Self:
        """Answers that were given to the document tasks can still be scored."""
        return replace(self, tasks=tuple(replace(task, text="") for task in self.tasks))


def word_tasks(
    runs: Sequence[Sequence[WordList]], frequency: Mapping[str, float], most: int, random: np.random.Generator
) -> list[Task]:
    """At most one for a list of words, since the words that two had in common would show both intruders."""
    usable = [[own for own in lists if len(own.distinct) >= OWN_WORDS] for lists in runs]
    queue = [
        (turn, random.random(), own, lists)
        for testable, lists in zip(usable, runs, strict=True)
        for turn, own in zip(random.permutation(len(testable)), testable, strict=True)
    ]
    queue.sort(key=lambda entry: entry[:2])  # the runs take turns, so that each gets as many
    seen = Counter(word for _, _, own, _ in queue[:most] for word in own.distinct[:OWN_WORDS])
    made: list[tuple[set[str], str]] = []
    tasks: list[Task] = []
    for _, _, own, lists in queue:
        if len(tasks) == most:
            break
        five = own.distinct[:OWN_WORDS]
        intruder = _intruding_word(own, lists, frequency, seen, made, random)
        if intruder is not None:
            made.append((set(five), intruder))
            seen[intruder] += 1
            options = sorted((word,) for word in (*five, intruder))
            tasks.append(Task(own.run, own.topic, tuple(options), options.index((intruder,))))
    return tasks


def _intruding_word(
    own: WordList,
    lists: Sequence[WordList],
    frequency: Mapping[str, float],
    seen: Mapping[str, int],
    made: Sequence[tuple[set[str], str]],
    random: np.random.Generator,
) -> str | None:
    """A top word of another topic that ranks low in this one, and could pass for one of its five.

    `seen` counts the page's words, and `made` has the five and the intruder of each task so far.
    """
    five, high = own.distinct[:OWN_WORDS], set(own.words)
    model = five[
        random.integers(OWN_WORDS)
    ]  # any of them, so that the intruder is not always the middling one
    forms, used = set(map(_form, five)), {intruder for _, intruder in made}
    # Runs find much the same topics, and two tasks that differed only in their intruders would show them.
    twins = [intruder for words, intruder in made if len(words.intersection(five)) > OWN_WORDS / 2]
    others = [lists[i] for i in random.permutation(len(lists)) if lists[i].topic != own.topic]

    def oddness(word: str, exclusivity: float) -> tuple[bool, bool, bool, float]:
        rarity = abs(math.log((1 + frequency.get(word, 0)) / (1 + frequency.get(model, 0))))
        familiarity = abs(seen.get(word, 0) + 1 - seen.get(model, 1))  # from the page's other tasks
        cost = rarity + familiarity / 2 - exclusivity  # a word of all topics, like "great", fits in anywhere
        return word not in twins, _form(word) not in forms, word in used, cost

    for top in _TOP:
        ranked = sorted(
            (oddness(word, exclusivity), word)
            for place, other in enumerate(others)
            for word, exclusivity in zip(other.words[:top], other.exclusivity, strict=False)
            if word not in high and (place < _MOST_SOURCES or word in twins)
        )
        for _, word in ranked:
            if not any(are_alike(word, other) for other in own.words[:_COMPARED_WORDS]):
                return word
    return None


def document_tasks(
    lists: Sequence[WordList],
    shares: np.ndarray,
    documents: Iterable[tuple[int, str, str]],
    has_shares: bool,
    random: np.random.Generator,
) -> Iterator[Task]:
    """`shares` is (N, lists). `documents` gives the row, id and text of those to use, of `with_three_topics`.

    An intruder is drawn by its size: were all as likely, the small topics would mostly be the intruders.
    """
    sizes = shares.mean(0, dtype=np.float64) + 1e-12
    for row, document, text in documents:
        own = np.argsort(-shares[row], kind="stable")[:OWN_TOPICS]
        chances = sizes * _lacking(shares[row : row + 1])[0]
        intruder = random.choice(len(lists), p=chances / chances.sum())
        shown = sorted([*own, intruder], key=lambda place: lists[place].distinct)
        options = tuple(lists[place].distinct for place in shown)
        if len(set(options)) == len(options):
            found = tuple(float(f"{share:.4g}") for share in shares[row, shown]) if has_shares else ()
            yield Task(
                lists[0].run, lists[own[0]].topic, options, shown.index(intruder), document, text, found
            )


def with_three_topics(shares: np.ndarray) -> np.ndarray:
    """Whether each document has three topics that it can be asked about, and lacks another."""
    if shares.shape[1] <= OWN_TOPICS:
        return np.zeros(len(shares), bool)
    return _lacking(shares).sum(1) > 0


def _lacking(shares: np.ndarray) -> np.ndarray:
    """Each document's topics that are in its lower half, and well behind its third."""
    third = np.partition(shares, -OWN_TOPICS, axis=1)[:, [-OWN_TOPICS]]
    return shares <= np.minimum(third - LEAD, np.median(shares, axis=1, keepdims=True))


def are_alike(first: str, second: str) -> bool:
    """Whether two terms share a word or, by the look of them, a stem."""
    if is_unspaced(first) or is_unspaced(second):
        return first in second or second in first
    return first == second or any(_share_a_stem(*pair) for pair in product(_parts(first), _parts(second)))


def _share_a_stem(first: str, second: str) -> bool:
    """Most of the shorter word begins the other: economy and economic, but not interest and international."""
    stem = max(3, math.ceil(0.75 * min(len(first), len(second))))
    return len(first) >= stem and second.startswith(first[:stem])


def _parts(term: str) -> list[str]:
    return re.split("[ _-]", term.casefold().lstrip("#@"))


def _form(term: str) -> tuple[bool, str]:
    """What shows at a glance: whether it is a phrase, and its script, or that it is a number or a hashtag."""
    return " " in term or "_" in term, unicodedata.name(term[:1] or " ", "").partition(" ")[0]
