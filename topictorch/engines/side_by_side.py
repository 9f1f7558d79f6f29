"""engine=local. A second thread gains a small fit little, so on a CPU each core takes a fit of its own."""

import os
import pickle
import shutil
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from types import SimpleNamespace
from typing import Any

import psutil

from topictorch import memory
from topictorch.engines.helper import Helper, Reply
from topictorch.engines.local import Cost, InProcess, Item, Result, attempt, longest_first
from topictorch.errors import FitError

LARGE = 60  # seconds of one core. Longer fits take turns, with all the threads and all the memory.
_HELPER_SECONDS, _HELPER_BYTES = 5, 700e6  # what a helper takes before its first fit

Ended = SimpleQueue[tuple[Any, Reply | None]]  # without a reply, the item is this process's to run


@dataclass
class SideBySide(InProcess):
    """A small fit has one thread whether or not helpers run beside it, so its result is always the same."""

    cores: int | None = None  # by default, torch's threads
    _helpers: list[Helper] = field(default_factory=list)

    @property
    def workers(self) -> int:
        return _usable(self.cores or super().threads) if self.device_type == "cpu" else 1

    @property
    def threads(self) -> int:
        return 1 if self.workers > 1 else super().threads

    def gives_one_thread(self, cost: Cost) -> bool:
        return cost.seconds <= LARGE and self.workers > 1

    def expect(self, seconds: float) -> None:
        """torch is not loaded yet, so the device and the threads that it will find are guessed."""
        if self.device == "cpu" or (self.device == "auto" and not shutil.which("nvidia-smi")):
            stated = os.environ.get("OMP_NUM_THREADS", "")
            threads = int(stated) if stated.isdecimal() else psutil.cpu_count(logical=False) or 1
            room = int(memory.available() / 2 / _HELPER_BYTES)  # the fits' own need is not known yet
            self._start(min(_usable(self.cores or threads) - 1, _repaid(seconds), room))

    def map(
        self,
        work: Callable[[Any, Item], Result],
        shared: Any,
        items: Sequence[Item],
        cost: Callable[[Item], Cost] | None = None,
    ) -> Iterator[tuple[Item, Result | Exception]]:
        if cost is None or self.workers == 1:
            yield from super().map(work, shared, items)
            return
        costed = longest_first([(item, cost(item)) for item in items], lambda pair: pair[1])
        if large := [item for item, each in costed if each.seconds > LARGE]:
            self.close()  # they may need the helpers' memory
            yield from super().map(work, shared, large)
        if small := costed[len(large) :]:
            try:
                yield from self._share_out(work, shared, *zip(*small, strict=True))
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        helpers, self._helpers = self._helpers, []
        for helper in helpers:
            helper.stop()
        for helper in helpers:
            helper.wait()

    def _share_out(
        self, work: Callable[[Any, Item], Result], shared: Any, items: Sequence[Item], costs: Sequence[Cost]
    ) -> Iterator[tuple[Item, Result | Exception]]:
        """This process works too, so a helper that is slow to start, or never does, holds nothing up."""
        from threadpoolctl import ThreadpoolController

        waiting, libraries = deque(items), ThreadpoolController()
        ended: Ended = SimpleQueue()
        if helpers := self._helpers_for((work, shared), costs):
            task = pickle.dumps((Path.cwd(), work, shared), pickle.HIGHEST_PROTOCOL)  # before fits add caches
            for helper in helpers:
                threading.Thread(target=_feed, args=(helper, task, waiting, ended), daemon=True).start()
            del task
        try:
            for _ in items:
                item, reply = _next(waiting, ended)
                if reply is None:
                    with on_one_core(libraries):
                        reply = Reply(attempt(work, shared, item))
                yield item, reply.told()
        except KeyboardInterrupt:
            waiting.clear()
            finished = [ended.get() for _ in range(ended.qsize())]
            yield from ((item, reply.told()) for item, reply in finished if reply)  # for the caller to record
            raise
        finally:
            waiting.clear()

    def _helpers_for(self, task: Any, costs: Sequence[Cost]) -> list[Helper]:
        """As many as the cores allow, the work repays, and the memory holds with the largest fit in each."""
        self._helpers = [helper for helper in self._helpers if helper.is_alive]
        repaid = _repaid(sum(cost.seconds for cost in costs))
        wanted = min(self.workers - 1, len(costs) - 1, max(repaid, len(self._helpers)))
        if wanted < 1 or (size := _pickled_size(task)) is None:
            return []
        peak = max(cost.memory for cost in costs) + 2 * size  # a task is held as bytes while it is read
        wanted = min(wanted, max(0, int((memory.available() - peak) / (_HELPER_BYTES + peak))))
        self._start(wanted)
        return self._helpers[:wanted]

    def _start(self, helpers: int) -> None:
        with suppress(OSError):  # such as a limit on the user's processes
            while len(self._helpers) < helpers:
                self._helpers.append(Helper())


def _usable(threads: int) -> int:
    from joblib import cpu_count  # which heeds Slurm's mask and a container's quota

    return min(threads, cpu_count())


def _repaid(seconds: float) -> int:
    """How many helpers so much work is worth: each process should fit for as long as one takes to start."""
    return int(seconds / _HELPER_SECONDS) - 1


def _feed(helper: Helper, task: bytes, waiting: deque[Any], ended: Ended) -> None:
    """Keep a helper busy until no item waits, or it dies."""
    with helper.turn, suppress(ChildProcessError, IndexError):
        is_able = bool(waiting) and helper.load(task)
        del task
        while is_able:
            item, reply = waiting.popleft(), None
            try:
                reply = helper.run(item)
            except ChildProcessError:
                reply = Reply(FitError("Its process died, perhaps for lack of memory; try threads=1."))
                raise
            finally:
                ended.put((item, reply))


def _next(waiting: deque[Item], ended: Ended) -> tuple[Item, Reply | None]:
    """What has ended comes first, so that it is recorded soon."""
    if ended.empty():
        with suppress(IndexError):
            return waiting.popleft(), None
    return ended.get()


def _pickled_size(task: Any) -> int | None:
    """None if it cannot be pickled."""
    sizes: list[int] = []
    counter = SimpleNamespace(write=lambda part: sizes.append(memoryview(part).nbytes))
    try:
        pickle.dump(task, counter, pickle.HIGHEST_PROTOCOL)
    except Exception:  # each library refuses in its own way
        return None
    return sum(sizes)


@contextmanager
def on_one_core(libraries: Any = None) -> Iterator[None]:
    """For numpy too. Finding its `libraries` takes milliseconds, so a caller may keep them."""
    from threadpoolctl import ThreadpoolController

    from topictorch.kernels.threads import one_thread

    with one_thread(), (libraries or ThreadpoolController()).limit(limits=1, user_api="blas"):
        yield
