"""What goes wrong in the user's terms. The command line prints these as one sentence."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

MAKE_ROOM = "Close other programs"
_NO_MEMORY = ("allocate memory", "out of memory", "ALLOC_FAILED")  # the host, CUDA, and its libraries


class InputError(ValueError):
    """The data or a setting cannot be used. The message says why, and what to type next."""


class FitError(RuntimeError):
    """A fit diverged, or the memory or the GPU gave out. The message says what to change."""


class TopictorchWarning(UserWarning):
    """The result stands, but the user should know something about it."""


def warn(message: str) -> None:
    warnings.warn(message, TopictorchWarning, stacklevel=2)


def first_line(error: BaseException) -> str:
    """Of a library's message, which can run to pages."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__).rstrip(".")


def is_out_of_memory(error: BaseException) -> bool:
    """torch and Triton report it as a RuntimeError, in several wordings."""
    said = isinstance(error, RuntimeError) and any(words in str(error) for words in _NO_MEMORY)
    return said or isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"


@contextmanager
def explaining_memory(remedy: str) -> Iterator[None]:
    """Turn a lack of memory into a FitError that advises `remedy`. It also serves as a decorator."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, FitError) or not is_out_of_memory(error):
            raise
        if "cuda" in str(error).lower() or type(error).__name__ == "OutOfMemoryError":
            raise FitError(f"The GPU ran out of memory. {remedy}, or use device=cpu.") from None
        raise FitError(f"This machine ran out of memory. {remedy}.") from None


@contextmanager
def record_warnings(quietly: bool = False) -> Iterator[list[str]]:
    """Collect each of our warnings once. Unless `quietly`, they show as usual too."""
    recorded: list[str] = []
    show = warnings.showwarning

    def record(message: Warning | str, category: type[Warning], *rest: Any, **named: Any) -> None:
        if issubclass(category, TopictorchWarning) and str(message) not in recorded:
            recorded.append(str(message))
        if not quietly:
            show(message, category, *rest, **named)

    with warnings.catch_warnings():
        if quietly:
            warnings.simplefilter("always", TopictorchWarning)
        warnings.showwarning = record
        yield recorded
