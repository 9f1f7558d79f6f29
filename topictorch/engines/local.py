"""What an engine is, the one that works in this process, and what a worker of any engine does."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from topictorch import __version__
from topictorch.errors import FitError, InputError, first_line, is_out_of_memory
from topictorch.storage.checksums import class_digest, digest, source_digest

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


def code_version(model_class: type = object) -> str:
    """Of the code that fits and measures. An edited checkout keeps its version, so the source is read too."""
    import torch

    source = source_digest("methods", "metrics", "kernels", "measures.py", "selection/trials.py")
    return digest(__version__, torch.__version__, source, class_digest(model_class))
