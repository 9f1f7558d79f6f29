"""Refusing a fit that cannot fit, before it starts."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import torch

from topictorch import kernels, memory
from topictorch.errors import InputError
from topictorch.kernels.fold_in import padded_width
from topictorch.methods.core.options import OptionNames

_CPU = torch.device("cpu")
# Bytes an entry. The host shares the corpus's indices, and a card needs its own. It transposes by sorting.
_CARD_INDICES, _CARD_TRANSPOSE, _CARD_SORTING = 4, 8, 32


@dataclass(frozen=True)
class Size:
    documents: int
    words: int
    entries: int  # of the count matrix
    topics: int  # use this and not the model's k, so that a k that fits can be searched for
    device: torch.device = _CPU

    @classmethod
    def of(cls, counts: Any, topics: int) -> "Size":
        return cls(counts.shape[0], counts.shape[1], counts.nnz, topics)

    @property
    def is_on_card(self) -> bool:
        """Whether the counts live on a GPU, and not in host memory."""
        return self.device.type == "cuda" and kernels.block_entries(self.device, self.entries) is None

    def part(self, share: float) -> "Size":
        """With this share of the documents."""
        return replace(self, documents=ceil(share * self.documents), entries=ceil(share * self.entries))

    @property
    def by_document(self) -> int:
        """The bytes of one documents x topics matrix."""
        return 4 * self.documents * padded_width(self.topics, self.device)

    @property
    def by_word(self) -> int:
        """The bytes of one words x topics matrix."""
        return 4 * self.words * padded_width(self.topics, self.device)


@dataclass(frozen=True)
class Need:
    """A fit's peak in bytes, beyond the Corpus."""

    sparse: float  # copies of the counts, which stay on the host if they are too many for a GPU
    dense: float  # what must be on the device


def check_fit(
    name: str, need: Callable[[Size], Need], size: Size, device: torch.device, options: OptionNames
) -> None:
    """Raise an InputError that says what to lower, unless a fit of this size and its scores fit in memory."""
    free = _free_bytes(device)

    def shortfall(topics: int) -> tuple[str, float] | None:
        needed = _bytes_needed(need, replace(size, topics=topics, device=device))
        return next(((kind, needed[kind]) for kind in free if needed[kind] > free[kind]), None)

    if not (short := shortfall(size.topics)):
        return
    kind, needed = short
    most = bisect_left(range(1, size.topics), True, key=lambda topics: shortfall(topics) is not None)
    remedies = [f"set {options.size} to {most:,} or less"] if most else []
    remedies += ["lower data.max_words", options.fewer_documents] + ["use device=cpu"] * (kind != "memory")
    raise InputError(
        f"{name} with {size.topics:,} topics on {size.documents:,} documents and {size.words:,} words "
        f"needs about {memory.in_words(needed)} of {kind}, and {memory.in_words(free[kind])} is free; "
        f"{', '.join(remedies[:-1])} or {remedies[-1]}. {memory.override_hint()}"
    )


def check_scores(
    size: Size,
    device: torch.device,
    copies: int = 1,
    remedy: str = "score the documents in several parts, as data.sample=N does",
) -> None:
    kind, free = _free_bytes(device).popitem()  # the device's own
    needed = copies * size.by_document
    if needed > free:
        raise InputError(
            f"The scores of {size.documents:,} documents on {size.topics:,} topics need about "
            f"{memory.in_words(needed)} of {kind}, and {memory.in_words(free)} is free; {remedy}. "
            f"{memory.override_hint()}"
        )


def _free_bytes(device: torch.device) -> dict[str, int]:
    free = {"memory": memory.available()}
    if device.type == "cuda":
        free["GPU memory"] = memory.stated_bytes() or kernels.free_memory(device)
    return free


def _bytes_needed(memory_needed: Callable[[Size], Need], size: Size) -> dict[str, float]:
    need = memory_needed(size)
    dense = max(need.dense, size.by_document)
    if size.device.type == "cpu":
        return {"memory": need.sparse + dense}
    if size.is_on_card:
        further = (_CARD_INDICES + _CARD_TRANSPOSE + _CARD_SORTING) * size.entries
        return {"memory": size.by_document, "GPU memory": need.sparse + further + dense}
    return {"memory": max(need.sparse, size.by_document), "GPU memory": dense}
