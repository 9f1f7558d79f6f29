"""How CPU threads wait for their next piece of work.

They spin, which is quickest while each has a core to itself. Beside another program a spinning thread holds
up the one that it waits for, and a fit takes many times as long. So while the machine is shared, they sleep.
Their number stays the same, and so do the results.
"""

import ctypes
import threading
import time
from functools import cache
from typing import Any, NamedTuple

import psutil

LOOK_EVERY, TRUST_FOR = 0.1, 5  # seconds
_BACKGROUND = 0.4  # cores, which a desktop's own chores may take


class Reading(NamedTuple):
    """Seconds so far: on the clock, of this process's work, and of each core's idling."""

    clock: float
    own: float
    idle: list[float]


def read_meters() -> Reading:
    idle = [core.idle + getattr(core, "iowait", 0) for core in psutil.cpu_times(percpu=True)]
    return Reading(time.monotonic(), time.process_time(), idle)


def cores_left(before: Reading, now: Reading) -> float:
    """What other programs left of the cores that this process may use."""
    idle = [late - early for early, late in zip(before.idle, now.idle, strict=False)]
    allowed: list[int] = getattr(psutil.Process(), "cpu_affinity", list)()  # macOS has none
    if allowed and max(allowed) < len(idle):  # a container may number its cores afresh
        idle = [idle[core] for core in allowed]
    return min((now.own - before.own + sum(idle)) / (now.clock - before.clock), _quota())


@cache
def _quota() -> int:
    """A container may see all of its host's cores, and be allowed the time of a few."""
    import joblib

    return joblib.cpu_count()


class Waiting:
    def __init__(self) -> None:
        self._last = read_meters()
        self._until = 0.0  # when the threads may spin again
        self._crowd: threading.Thread | None = None

    def adapt(self, threads: int) -> None:
        """Call it before parallel work. Between its looks at the machine it costs next to nothing."""
        if threads == 1 or time.monotonic() < self._last.clock + LOOK_EVERY:
            return
        before, self._last = self._last, read_meters()
        is_shared = cores_left(before, self._last) + _BACKGROUND < threads
        if is_shared or self._until:
            self._until = self._last.clock + TRUST_FOR if is_shared else 0
            self._let_sleep(is_shared)

    def _let_sleep(self, is_shared: bool) -> None:
        for runtime, usual in _settable_runtimes():
            runtime.kmp_set_blocktime(0 if is_shared else usual)
        if is_shared and _runtimes("libgomp") and not (self._crowd and self._crowd.is_alive()):
            gathered = threading.Event()
            self._crowd = threading.Thread(target=self._keep_crowd, args=[gathered], daemon=True)
            self._crowd.start()
            gathered.wait()

    def _keep_crowd(self, gathered: threading.Event) -> None:
        """GNU's OpenMP reads its settings only as it loads, but hardly spins with more threads than cores.

        So this thread starts a team with nothing to do, which stays asleep until this thread ends.
        """
        try:
            for runtime in _runtimes("libgomp"):
                runtime.GOMP_parallel(runtime.omp_get_thread_num, None, runtime.omp_get_num_procs() + 1, 0)
        finally:
            gathered.set()
        while time.monotonic() < self._until:
            time.sleep(LOOK_EVERY / 4)


@cache
def _settable_runtimes() -> list[tuple[Any, int]]:
    """LLVM's and Intel's OpenMP, each with how long it usually spins."""
    return [(runtime, runtime.kmp_get_blocktime()) for runtime in _runtimes("libomp", "libiomp")]


@cache
def _runtimes(*names: str) -> list[ctypes.CDLL]:
    from threadpoolctl import ThreadpoolController

    return [each.dynlib for each in ThreadpoolController().select(prefix=list(names)).lib_controllers]


adapt = Waiting().adapt
