"""Topic coherence (Röder, Both and Hinneburg 2015), from exact counts of windows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from topictorch.corpus import Corpus
from topictorch.errors import InputError, explaining_memory, warn
from topictorch.kernels import resolve_device
from topictorch.kernels.cooccurrence import WHOLE_DOCUMENT, cooccurrence
from topictorch.measures import COHERENCE_WORDS
from topictorch.metrics.reference import Reference
from topictorch.metrics.topics import SharedTopics, Topics, word_lists
from topictorch.settings import require, require_choice

MAX_TOPIC_WORDS = 1000
EPSILON = 1e-12
_CELLS_AT_ONCE = 2**20

# Each formula takes `joint` (K, n, n): the share of windows with both words; on the diagonal, with one.


def pmi(joint: Tensor) -> Tensor:
    single = joint.diagonal(dim1=1, dim2=2)
    return torch.log((joint + EPSILON) / (single[:, :, None] * single[:, None, :]))


def npmi(joint: Tensor) -> Tensor:
    return torch.where(joint == 1, 1.0, pmi(joint) / -torch.log(joint + EPSILON))


def c_uci(joint: Tensor) -> Tensor:
    return _mean_over_pairs(pmi(joint))


def c_npmi(joint: Tensor) -> Tensor:
    return _mean_over_pairs(npmi(joint))


def c_v(joint: Tensor) -> Tensor:
    vectors = npmi(joint)
    return torch.cosine_similarity(vectors, vectors.sum(1, keepdim=True), dim=2).mean(1)


def u_mass(joint: Tensor) -> Tensor:
    return _mean_over_pairs(torch.log((joint + EPSILON) / joint.diagonal(dim1=1, dim2=2)[:, None, :]))


def _mean_over_pairs(values: Tensor) -> Tensor:
    """Each pair once, with the higher-ranked word as the column."""
    n = values.shape[1]
    return values.tril(-1).sum((1, 2)) / (n * (n - 1) // 2)


_FORMULAS = {"c_v": c_v, "c_npmi": c_npmi, "c_uci": c_uci, "u_mass": u_mass}
MEASURES = tuple(_FORMULAS)
_WINDOWS = {"c_v": 110, "c_npmi": 10, "c_uci": 10}


def coherence(
    topics: Topics,
    corpus: Corpus,
    measure: str = "c_npmi",
    window: int | str | None = None,
    device: str | torch.device = "auto",
) -> Tensor:
    """One value per topic, (K,) in float64 on `device`. Higher is better.

    Every word given is scored, so pass `model.top_words(10)`. `window` is a number of tokens or
    "document"; by default 110 for c_v and 10 for c_npmi and c_uci. u_mass always counts documents.
    A word that `corpus` lacks counts as seen once, alone. A topic with no pair of words scores NaN.
    """
    return coherences(topics, corpus, [measure], window, device)[measure]


@explaining_memory("Count on a smaller corpus")
def coherences(
    topics: Topics,
    corpus: Corpus,
    measures: Iterable[str] = MEASURES,
    window: int | str | None = None,
    device: str | torch.device = "auto",
) -> dict[str, Tensor]:
    """`coherence` for several measures, which share the counts where they share a window."""
    measures = [measures] if isinstance(measures, str) else measures
    widths = {measure: _width(measure, window) for measure in measures}
    distinct = [list(dict.fromkeys(topic)) for topic in word_lists(topics)]
    reference = Reference.of(corpus, resolve_device(device))
    if not reference.has_order and set(widths.values()) - {WHOLE_DOCUMENT}:
        warn("This corpus holds counts without word order, so coherence takes each document as one window.")
        widths = dict.fromkeys(widths, WHOLE_DOCUMENT)

    blank = torch.full((len(distinct),), torch.nan, dtype=torch.float64, device=reference.text.device)
    scores = {measure: blank.clone() for measure in widths}
    absent: dict[str, None] = {}
    for numbers in _batches(distinct):
        batch = [distinct[number] for number in numbers]
        for width in dict.fromkeys(widths.values()):
            counted = topics.counts if isinstance(topics, SharedTopics) else {}
            if (key := (numbers[0], width)) not in counted:
                counts, n_windows = cooccurrence(reference.text, reference.ids(batch), width)
                singles = counts.diagonal(dim1=1, dim2=2)
                absent |= {batch[topic][rank]: None for topic, rank in (singles == 0).nonzero().tolist()}
                singles.clamp_(min=1)  # dropping an absent word would flatter its topic
                counted[key] = counts.double() / n_windows
            for measure in (measure for measure in widths if widths[measure] == width):
                scores[measure][numbers] = _FORMULAS[measure](counted[key])

    if absent:
        warn(f"The reference corpus lacks {_some(list(absent))}; each such word counts as seen once, alone.")
    if pairless := [number for number, topic in enumerate(distinct) if len(topic) < 2]:
        warn(f"Coherence needs two different words, so it is NaN for topic {_some(pairless)}.")
    return scores


def _width(measure: str, window: Any) -> int:
    require_choice("measure", measure, MEASURES)
    allowed = window in (None, "document") or (isinstance(window, Integral) and int(window) >= 2)
    require(allowed, "window", window, 'a whole number of at least 2, or "document"')
    if measure == "u_mass" or window == "document":
        return WHOLE_DOCUMENT
    return min(int(window or _WINDOWS[measure]), WHOLE_DOCUMENT)


def _batches(topics: list[list[str]]) -> Iterator[list[int]]:
    """Numbers of topics that have one length, few enough for their pairs to take little memory."""
    by_length = defaultdict(list)
    for number, topic in enumerate(topics):
        by_length[len(topic)].append(number)
    if max(by_length) > MAX_TOPIC_WORDS:
        raise InputError(
            f"A topic has {max(by_length):,} words, and coherence takes at most {MAX_TOPIC_WORDS:,}; "
            f"pass the top ones, as model.top_words({COHERENCE_WORDS}) does."
        )
    for length, numbers in by_length.items():
        if length >= 2:
            size = _CELLS_AT_ONCE // length**2
            yield from (numbers[start : start + size] for start in range(0, len(numbers), size))


def _some(values: list[Any], shown: int = 10) -> str:
    more = f" and {len(values) - shown:,} more" if len(values) > shown else ""
    return ", ".join(map(repr, values[:shown])) + more


class Coherence(Metric):
    """The mean coherence of all the topics given, counted on the metric's device."""

    is_differentiable = False
    higher_is_better = True
    full_state_update = False
    scores: list[Tensor]

    def __init__(
        self, corpus: Corpus, measure: str = "c_npmi", window: int | str | None = None, **metric_options: Any
    ) -> None:
        super().__init__(**metric_options)
        _width(measure, window)  # refuse a wrong setting now, and not after training
        self.corpus, self.measure, self.window = corpus, measure, window
        self.add_state("scores", [], dist_reduce_fx="cat")

    def update(self, topics: Topics) -> None:
        self.scores.append(coherence(topics, self.corpus, self.measure, self.window, self.device))

    def per_topic(self) -> Tensor:
        """The values behind the mean, in the order given to this process."""
        return dim_zero_cat(self.scores)

    def compute(self) -> Tensor:
        return self.per_topic().nanmean()
