"""Where the fits of a study or sweep run: in this process, or on Ray's workers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from topictorch.errors import FitError, InputError, is_out_of_memory
from topictorch.settings import require, require_choice, resolve

Item = TypeVar("Item")
Result = TypeVar("Result")


class BrokenGpuError(FitError):
    """A fit failed, and its process can no longer use CUDA. The message is the fit's own error."""


@dataclass(frozen=True)
class RayOptions:
    name: str
    address: str | None
    workers: int | None

    def __post_init__(self) -> None:
        require(self.workers is None or self.workers >= 1, "engine.workers", self.workers, "at least 1")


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


@contextmanager
def open_engine(options: Mapping[str, Any], device: str, threads: int | None) -> Iterator[Engine]:
    """`options` are those of conf/engine/."""
    require_choice("engine", options["name"], ("local", "ray"))
    if options["name"] == "local":
        yield InProcess(device)
        return
    from topictorch.engines.ray_engine import on_ray

    with on_ray(resolve(RayOptions, "engine/ray", options), device, threads) as engine:
        yield engine


def attempt(work: Callable[[Any, Item], Result], shared: Any, item: Item) -> Result | Exception:
    """One fit's failure must not end the rest. The error is made anew, so that it holds on to no tensor."""
    try:
        return work(shared, item)
    except Exception as error:
        from topictorch import kernels

        # First, since a broken context may show as any error, a failed allocation included.
        if kernels.is_broken():
            return BrokenGpuError(_in_brief(error))
        if isinstance(error, InputError | FitError):
            return type(error)(str(error))
        if is_out_of_memory(error):
            return FitError("It ran out of memory. Lower k or data.max_words, or fit fewer documents.")
        return FitError(_in_brief(error))


def _in_brief(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).splitlines()[:1])}"
