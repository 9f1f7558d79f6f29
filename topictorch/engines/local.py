"""What an engine is, the one that works in this process, and what a worker of any engine does."""

import hashlib
import inspect
import secrets
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Protocol, TypeVar

from topictorch import __version__
from topictorch.errors import FitError, InputError, TopictorchWarning, first_line, is_out_of_memory
from topictorch.storage.checksums import digest, source_digest

Item = TypeVar("Item")
Result = TypeVar("Result")


class BrokenGpuError(FitError):
    """A fit failed, and its process can no longer use CUDA. The message is the fit's own error."""


class Engine(Protocol):
    workers: int

    @property
    def device_type(self) -> str:
        """Of the workers."""

    @property
    def threads(self) -> int:
        """Of each worker."""

    def map(
        self, work: Callable[[Any, Item], Result], shared: Any, items: Sequence[Item]
    ) -> Iterator[tuple[Item, Result | Exception]]:
        """Start `work(shared, item)` for the items in order. Yield each as it ends, or why it failed.

        Raise FitError if nothing is left to run the rest on.
        """


@dataclass
class InProcess:
    device: str
    workers: int = 1

    @property
    def device_type(self) -> str:
        from topictorch.kernels import resolve_device

        return resolve_device(self.device).type

    @property
    def threads(self) -> int:
        import torch

        return torch.get_num_threads()

    def map(
        self, work: Callable[[Any, Item], Result], shared: Any, items: Sequence[Item]
    ) -> Iterator[tuple[Item, Result | Exception]]:
        for item in items:
            outcome = attempt(work, shared, item)
            if isinstance(outcome, BrokenGpuError):
                raise FitError(
                    f"The GPU failed ({outcome}) and this process can no longer use it; the same command "
                    "resumes from the fits that were saved, and if it fails again, try kernels=torch or "
                    "device=cpu."
                )
            yield item, outcome


def attempt(work: Callable[[Any, Item], Result], shared: Any, item: Item) -> Result | Exception:
    """One fit's failure must not end the rest. The error is made anew, so that it holds on to no tensor."""
    try:
        return work(shared, item)
    except Exception as error:
        from topictorch import kernels

        brief = f"{type(error).__name__}: {first_line(error)}"
        # First, since a broken context may show as any error, a failed allocation included.
        if kernels.is_broken():
            return BrokenGpuError(brief)
        if isinstance(error, InputError | FitError):
            return type(error)(str(error))
        if is_out_of_memory(error):
            return FitError("It ran out of memory. Use fewer topics or documents, or lower data.max_words.")
        return FitError(brief)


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


def code_version(model_class: type = object) -> str:
    """Of the code that fits and measures. An edited checkout keeps its version, so the source is read too."""
    import torch

    source = source_digest("methods", "metrics", "kernels", "measures.py", "selection/trials.py")
    return digest(__version__, torch.__version__, source, _class_version(model_class))


@cache
def _class_version(model_class: type) -> list[str]:
    """Of the files that define a class and its bases, since a user's own lie outside the package."""
    try:
        files = [Path(inspect.getfile(each)) for each in model_class.__mro__[:-1]]
        return [model_class.__qualname__, *(hashlib.sha256(file.read_bytes()).hexdigest() for file in files)]
    except (OSError, TypeError):  # a notebook's class has no file, so it is never taken for an earlier one
        return [secrets.token_hex()]
