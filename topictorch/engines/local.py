"""What an engine is, the one that works in this process, and what a worker of any engine does."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar

from topictorch import __version__
from topictorch.errors import FitError, InputError, first_line, is_out_of_memory
from topictorch.storage.checksums import class_digest, digest, source_digest

if TYPE_CHECKING:
    from topictorch.methods.core.model import TopicModel

Item = TypeVar("Item")
Result = TypeVar("Result")


class BrokenGpuError(FitError):
    """A fit failed, and its process can no longer use CUDA. The message is the fit's own error."""


@dataclass(frozen=True)
class Cost:
    """About what a fit takes. It goes by sizes, not the clock, so a fit always gets the same threads."""

    seconds: float  # of one core
    memory: float = 0  # in bytes, at its peak

    @classmethod
    def of(cls, model: "TopicModel[Any]", counts: Any, seconds: float) -> Self:
        from topictorch.methods.core.memory import Size

        need = model.memory_needed(Size.of(counts, model.first_k))
        return cls(seconds, need.sparse + need.dense)


class Engine(Protocol):
    @property
    def workers(self) -> int:
        """How many fits can run at once."""

    @property
    def device_type(self) -> str:
        """Of the workers."""

    @property
    def threads(self) -> int:
        """Of each worker."""

    def expect(self, seconds: float) -> None:
        """About so much of one core's work is coming, so workers may load torch while this process does."""

    def map(
        self,
        work: Callable[[Any, Item], Result],
        shared: Any,
        items: Sequence[Item],
        cost: Callable[[Item], Cost] | None = None,
    ) -> Iterator[tuple[Item, Result | Exception]]:
        """Start `work(shared, item)` for each item. Yield each as it ends, or why it failed.

        Given their `cost`, an engine with several workers starts the longest first; otherwise they start in
        order. Raise FitError if nothing is left to run the rest on.
        """


@dataclass
class InProcess:
    device: str

    @property
    def workers(self) -> int:
        return 1

    @property
    def device_type(self) -> str:
        from topictorch.kernels import resolve_device

        return resolve_device(self.device).type

    @property
    def threads(self) -> int:
        import torch

        return torch.get_num_threads()

    def expect(self, seconds: float) -> None:
        pass

    def gives_one_thread(self, cost: Cost) -> bool:
        """Whether `map` would run such a fit with one thread, though there are more."""
        return False

    def map(
        self,
        work: Callable[[Any, Item], Result],
        shared: Any,
        items: Sequence[Item],
        cost: Callable[[Item], Cost] | None = None,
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


def longest_first(items: Sequence[Item], cost: Callable[[Item], Cost] | None) -> list[Item]:
    """So that no worker is left with a long fit when the others have ended."""
    return sorted(items, key=lambda item: -cost(item).seconds if cost else 0)


def code_version(model_class: type = object) -> str:
    """Of the code that fits and measures. An edited checkout keeps its version, so the source is read too."""
    import torch

    source = source_digest("methods", "metrics", "kernels", "measures.py", "selection/trials.py")
    return digest(__version__, torch.__version__, source, class_digest(model_class))
