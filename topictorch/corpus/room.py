"""Refusing a corpus that the machine cannot hold, before the system kills the process for it."""

from topictorch import memory
from topictorch.errors import InputError

SMALL_BYTES = 64 * 2**20  # not worth a check
BYTES_A_TOKEN = 12  # its id, and at worst an entry of the counts


def has_room(needed: float) -> bool:
    return needed <= SMALL_BYTES or needed <= memory.available()


def require_room(needed: float, task: str) -> None:
    if not has_room(needed):
        free = memory.available()
        raise InputError(
            f"{task} needs about {memory.in_words(needed)} of memory, and {memory.in_words(free)} is free; "
            f"fit a sample of at most {free / needed:.0%} of the documents, and score the rest in parts with "
            f"task=apply. {memory.override_hint()}"
        )
