"""engine=ray: Ray actors that each keep one GPU. Nothing passes through a shared disk."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from topictorch import __version__
from topictorch.engines.local import BrokenGpuError, Cost, Item, Result, attempt, code_version, longest_first
from topictorch.engines.ray_session import session, set_variables, usable_cores
from topictorch.errors import FitError, InputError, warn
from topictorch.settings import require

_TRIES = 3  # of a fit whose worker dies or loses its GPU
_RESERVE_WITHIN = 60  # seconds
_START_WITHIN = 600  # seconds
_NO_GPU = "Ray has no free GPU; wait for one, or add device=cpu."


@dataclass(frozen=True)
class RayOptions:
    name: str
    address: str | None
    workers: int | None

    def __post_init__(self) -> None:
        require(self.workers is None or self.workers >= 1, "engine.workers", self.workers, "at least 1")


class Worker:
    def __init__(
        self, threads: int | None, share: int, sharers: int, environment: Mapping[str, str | None]
    ) -> None:
        """`share` is this worker's cores by Ray's count, and `sharers` the workers on its machine."""
        self.threads = threads or max(1, min(share, usable_cores() // sharers))
        set_variables(environment)
        # Ray's own setting is one thread, and numba never takes more than it saw on import.
        set_variables(
            dict.fromkeys(("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "POLARS_MAX_THREADS"), str(self.threads))
        )
        self.reference, self.shared = None, None

    def start(self, device: str) -> tuple[str, str | Exception, int]:
        """Load torch, and tell this worker's code, kind of device and threads."""
        from topictorch import kernels

        kernels.set_threads(self.threads)
        device_type = attempt(lambda _, name: kernels.resolve_device(name).type, None, device)
        return code_version(), device_type, self.threads

    def run(self, work: Callable[[Any, Any], Any], shared: list[Any], item: Any) -> Any:
        import ray

        if shared[0] != self.reference:
            self.reference = self.shared = None
            # A copy, since Ray lends its arrays read-only and torch and numba want them writable.
            self.reference, self.shared = shared[0], deepcopy(ray.get(shared[0]))
        return attempt(work, self.shared, item)


class OnRay:
    """Workers are replaced here and not by Ray, which would give fits to one that came back without a GPU."""

    def __init__(self, device: str) -> None:
        self.device, self.device_type, self.workers, self.threads = device, "", 0, 0
        self._gpus: list[Any] = []  # a placement group for each
        # By the worker's number: what starts an actor in its place, and the latest such actor.
        self._makers: list[Callable[[], Any]] = []
        self._actors: dict[int, Any] = {}
        self._ready: set[int] = set()
        self._starting: dict[Any, int] = {}  # by the answer awaited
        self._shared: Any = None
        self._stored: list[Any] = []

    def start(
        self,
        workers: int | None,
        threads: int | None,
        environment: Mapping[str, str | None],
        per_core: bool = False,
    ) -> None:
        """By default there is a worker for each GPU, or else for each machine or, if `per_core`, core."""
        import ray

        free, machines = ray.available_resources(), sum(node["Alive"] for node in ray.nodes())
        gpus = 0 if self.device == "cpu" else int(free.get("GPU", 0))
        wants_gpus = self.device != "cpu" and (self.device != "auto" or ray.cluster_resources().get("GPU"))
        if wants_gpus and not gpus:
            raise InputError(_NO_GPU)
        self.workers = workers or gpus or max(int(free.get("CPU", 0)) * per_core, machines)
        if gpus:
            placements = self._placements_on_gpus(gpus)
        else:
            placements = [
                ({"scheduling_strategy": "SPREAD"}, math.ceil(self.workers / machines))
            ] * self.workers
        actor: Any = ray.remote(Worker)
        share = int(free.get("CPU", 1)) // self.workers
        self._makers = [
            partial(actor.options(num_cpus=0, **placement).remote, threads, share, sharers, environment)
            for placement, sharers in placements
        ]
        for worker in range(self.workers):
            self._renew(worker)
        self._wait_until_ready()

    def close(self) -> None:
        import ray

        for actor in self._actors.values():
            ray.kill(actor)
        for gpu in self._gpus:
            ray.util.remove_placement_group(gpu)

    def expect(self, seconds: float) -> None:
        """The workers have started already."""

    def map(
        self,
        work: Callable[[Any, Item], Result],
        shared: Any,
        items: Iterable[Item],
        cost: Callable[[Item], Cost] | None = None,
    ) -> Iterator[tuple[Item, Result | Exception]]:
        """Without their `cost`, items are drawn as they are needed, so memory need not hold them all."""
        import ray

        # In a list, so that Ray passes the reference, and a worker fetches it only once.
        if items and self._shared is not shared:
            self._shared, self._stored = shared, [ray.put(shared)]
        coming = ((item, 1) for item in (longest_first(list(items), cost) if cost else items))
        waiting = deque(islice(coming, 1))
        running: dict[Any, tuple[int, Item, int]] = {}

        def hand_out() -> None:
            idle = self._ready - {worker for worker, *_ in running.values()}
            while idle and waiting:
                worker, (item, tries) = idle.pop(), waiting.popleft()
                running[self._actors[worker].run.remote(work, self._stored, item)] = worker, item, tries
                waiting.extend(islice(coming, 0 if waiting else 1))

        while waiting or running:
            hand_out()
            answers, _ = ray.wait([*self._starting, *running], timeout=None if running else _START_WITHIN)
            if not answers:
                raise FitError(
                    "Ray has no worker left; the same command resumes from the fits that were saved."
                )
            if answers[0] in self._starting:
                self._admit(answers[0])
                continue
            worker, item, tries = running.pop(answers[0])
            outcome, is_worker_lost = _outcome(answers[0])
            if is_worker_lost:
                self._renew(worker)
                if tries < _TRIES:
                    waiting.appendleft((item, tries + 1))
                    continue
            hand_out()  # so that no worker waits while the caller writes this result
            yield item, outcome

    def _placements_on_gpus(self, free: int) -> list[tuple[dict[str, Any], int]]:
        """For each worker, its options for Ray and the number of workers on its machine.

        Ray fills one GPU with fractions before it starts on the next, so whole GPUs are reserved and shared.
        """
        import ray
        from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

        self._gpus = [ray.util.placement_group([{"GPU": 1}]) for _ in range(min(free, self.workers))]
        if not all(gpu.wait(_RESERVE_WITHIN) for gpu in self._gpus):
            raise InputError(_NO_GPU)
        assigned = [self._gpus[worker % len(self._gpus)] for worker in range(self.workers)]
        machines = [ray.util.placement_group_table(gpu)["bundles_to_node_id"][0] for gpu in assigned]
        # Ray counts in ten-thousandths, and a fraction that was rounded up would not fit.
        fraction = 10_000 // math.ceil(self.workers / len(self._gpus)) / 10_000
        return [
            (
                {"num_gpus": fraction, "scheduling_strategy": PlacementGroupSchedulingStrategy(gpu, 0)},
                machines.count(machine),
            )
            for gpu, machine in zip(assigned, machines, strict=True)
        ]

    def _renew(self, worker: int) -> None:
        """Start a new process in the worker's place. Nothing less mends a CUDA context."""
        import ray

        if worker in self._actors:
            ray.kill(self._actors[worker])
        self._ready.discard(worker)
        self._actors[worker] = self._makers[worker]()
        self._starting[self._actors[worker].start.remote(self.device)] = worker

    def _wait_until_ready(self) -> None:
        import ray

        try:
            answers = ray.get(list(self._starting), timeout=_START_WITHIN)
        except ray.exceptions.RayError as error:
            raise FitError(
                f"Ray's workers did not start ({_last_line(error)}). "
                f"Every machine needs topictorch {__version__}."
            ) from None
        for version, device_type, _ in answers:
            if isinstance(device_type, Exception):
                raise device_type
            if (version, device_type) != (code_version(), answers[0][1]):
                raise InputError(
                    "Ray's machines differ in their devices, or from this one in topictorch or torch; "
                    "install the same on all, and name the kind of device with device=cuda or device=cpu."
                )
        self.device_type, self.threads = answers[0][1], min(threads for *_, threads in answers)
        self._ready, self._starting = set(self._starting.values()), {}

    def _admit(self, answer: Any) -> None:
        """A renewed worker gets fits only if it is what the first ones were."""
        import ray

        worker = self._starting.pop(answer)
        try:
            version, device_type, _ = ray.get(answer)
        except ray.exceptions.RayError as error:
            fault = f"could not start again ({_last_line(error)})"
        else:
            if (version, device_type) == (code_version(), self.device_type):
                self._ready.add(worker)
                return
            fault = "can no longer use its GPU" if version == code_version() else "found other code installed"
        ray.kill(self._actors.pop(worker))
        warn(f"One of Ray's workers {fault}, so it gets no more fits.")


def _outcome(answer: Any) -> tuple[Any, bool]:
    """What a fit comes to unless it is tried again, and whether its worker is lost."""
    import ray

    try:
        outcome = ray.get(answer)
    except ray.exceptions.RayTaskError as error:
        return FitError(f"It could not be sent to or from its worker ({_last_line(error)})."), False
    except ray.exceptions.RayError:
        return FitError(f"Its worker died at the last of {_TRIES} tries, perhaps for lack of memory."), True
    if isinstance(outcome, BrokenGpuError):
        advice = "try kernels=torch or device=cpu"
        return FitError(f"The GPU failed at the last of {_TRIES} tries ({outcome}); {advice}."), True
    return outcome, False


def _last_line(error: Exception) -> str:
    return str(error).strip().splitlines()[-1]


@contextmanager
def on_ray(options: RayOptions, device: str, threads: int | None, per_core: bool = False) -> Iterator[OnRay]:
    if ":" in device:
        raise InputError(
            "Ray gives each worker its own GPU; use device=cuda, and CUDA_VISIBLE_DEVICES to choose."
        )
    with session(options.address) as environment, closing(OnRay(device)) as engine:
        engine.start(options.workers, threads, environment, per_core)
        yield engine
