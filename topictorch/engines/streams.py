"""Work on more pieces than memory holds at once, such as the parts of an archive.

Each piece gets one thread, and results come in order. So they are the same on any number of cores or workers.
"""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from topictorch import memory
from topictorch.corpus.parts import PART_BYTES, PART_ROWS
from topictorch.engines import ray_engine
from topictorch.engines.side_by_side import SideBySide, on_one_core
from topictorch.settings import resolve

if TYPE_CHECKING:
    from topictorch.methods.core.model import TopicModel

_COPIES = 4  # of a part's text and scores, on the way to its file

Work = Callable[["TopicModel[Any]", Any, Any], Any]  # of the model, what all pieces share, and a piece


@dataclass(frozen=True)
class Stream:
    """On this machine, unless it has Ray's `workers`."""

    model: "TopicModel[Any]"
    kernels: str = "auto"
    workers: ray_engine.OnRay | None = None

    def map(self, work: Work, shared: Any, pieces: Iterable[Any]) -> Generator[Any]:
        """`work(model, shared, piece)` for each. A piece is drawn only when a worker is about to be free."""
        if self.workers is None:
            return self._here(work, shared, pieces)
        return self._on_ray(self.workers, work, shared, pieces)

    def _here(self, work: Work, shared: Any, pieces: Iterable[Any]) -> Generator[Any]:
        """Threads will do, since the kernels, torch and polars all let go of Python's lock."""
        from topictorch import kernels

        room = memory.available() // (_COPIES * (PART_BYTES + 4 * PART_ROWS * self.model.k))
        cores, own = min(SideBySide(str(self.model.device)).workers, room), threading.local()
        if cores <= 1:
            with on_one_core():
                yield from (work(self.model, shared, piece) for piece in pieces)
            return

        def run(piece: Any) -> Any:
            if not hasattr(own, "model"):
                own.model = deepcopy(self.model)  # it and its encoder keep working memory
            with kernels.use(self.kernels):
                return work(own.model, shared, piece)

        pool, running = ThreadPoolExecutor(cores), deque[Future[Any]]()
        with on_one_core():
            try:
                for piece in pieces:
                    running.append(pool.submit(run, piece))
                    if len(running) > cores:
                        yield running.popleft().result()
                while running:
                    yield running.popleft().result()
            finally:
                pool.shutdown(cancel_futures=True)

    def _on_ray(
        self, workers: ray_engine.OnRay, work: Work, shared: Any, pieces: Iterable[Any]
    ) -> Generator[Any]:
        task, ended, due = partial(_on_worker, work, workers.device, self.kernels), {}, 0
        model = self.model.snapshot().to("cpu")  # a worker has its own GPU
        for (number, _), outcome in workers.map(task, (model, shared), enumerate(pieces)):
            if isinstance(outcome, Exception):
                raise outcome
            ended[number] = outcome
            while due in ended:
                yield ended.pop(due)
                due += 1


@contextmanager
def open_stream(
    model: "TopicModel[Any]", options: dict[str, Any], device: str, kernels: str
) -> Iterator[Stream]:
    """`options` are those of conf/engine/."""
    if options["name"] == "local":
        yield Stream(model, kernels)
        return
    chosen = resolve(ray_engine.RayOptions, "engine/ray", options)
    with ray_engine.on_ray(chosen, device, 1, per_core=True) as workers:
        yield Stream(model, kernels, workers)


def _on_worker(work: Work, device: str, backend: str, shared: Any, numbered: tuple[int, Any]) -> Any:
    from topictorch import kernels

    with kernels.use(backend):
        return work(shared[0].to(kernels.resolve_device(device)), shared[1], numbered[1])
