"""engine=ray: one Ray actor for each GPU, fed by Ray's own pool. Nothing passes through a shared disk."""

import logging
import math
import os
import secrets
import signal
import site
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

from topictorch import __version__
from topictorch.errors import FitError, InputError
from topictorch.selection.engine import Item, RayOptions, Result, attempt

_RETRIES = 2  # of a fit whose worker dies
_LOOK_EVERY = 10  # seconds, for machines that have left the cluster
_START_WITHIN = 600  # seconds
_HOMES = ("HOME", "USERPROFILE")
# Ray reads these as it is imported. Despite its name, the first keeps Linux on loopback too.
_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
# Left to itself, Ray would keep its token in the stand-in home, and remember it after that has gone.
_TOKEN = {"RAY_AUTH_TOKEN": secrets.token_hex(32)}
_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}


class Worker:
    def __init__(self, threads: int, environment: Mapping[str, str | None]) -> None:
        _set(environment)
        # Ray's own setting is one thread, and numba never takes more than it saw on import.
        _set(dict.fromkeys(("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "POLARS_MAX_THREADS"), str(threads)))
        from topictorch import kernels

        kernels.set_threads(threads)
        self.reference, self.shared = None, None

    def about(self, device: str) -> tuple[str, str | Exception]:
        from topictorch.kernels import resolve_device
        from topictorch.selection.trials import code_version

        return code_version(), attempt(lambda _, name: resolve_device(name).type, None, device)

    def run(self, work: Callable[[Any, Any], Any], shared: list[Any], number: int, item: Any) -> Any:
        import ray

        if shared[0] != self.reference:
            self.reference = self.shared = None
            # A copy, since Ray lends its arrays read-only and torch and numba want them writable.
            self.reference, self.shared = shared[0], deepcopy(ray.get(shared[0]))
        return number, attempt(work, self.shared, item)


class OnRay:
    def __init__(
        self, options: RayOptions, device: str, threads: int | None, environment: Mapping[str, str | None]
    ) -> None:
        import ray

        free, machines = ray.available_resources(), sum(node["Alive"] for node in ray.nodes())
        gpus = 0 if device == "cpu" else int(free.get("GPU", 0))
        if not gpus and device != "cpu" and (device != "auto" or ray.cluster_resources().get("GPU")):
            raise InputError("Ray has no free GPU; wait for one, or add device=cpu.")
        self.workers = options.workers or gpus or machines
        self.threads = threads or max(1, int(free.get("CPU", 1)) // self.workers)
        # Ray counts in ten-thousandths, and a share that was rounded up would not fit.
        self._gpu_share = gpus and 10_000 // math.ceil(self.workers / gpus) / 10_000
        actor: Any = ray.remote(Worker)
        actor = actor.options(
            num_cpus=0,
            num_gpus=self._gpu_share,
            max_restarts=-1,
            max_task_retries=_RETRIES,
            scheduling_strategy="DEFAULT" if gpus else "SPREAD",
        )
        self.actors = [actor.remote(self.threads, environment) for _ in range(self.workers)]
        self.device_type = ""
        self._shared: Any = None
        self._stored: list[Any] = []

    def wait_until_ready(self, device: str) -> None:
        import ray

        from topictorch.selection.trials import code_version

        try:
            answers = ray.get([actor.about.remote(device) for actor in self.actors], timeout=_START_WITHIN)
        except ray.exceptions.RayError as error:
            reason = str(error).strip().splitlines()[-1]
            raise FitError(
                f"Ray's workers did not start ({reason}). Every machine needs topictorch {__version__}."
            ) from None
        for version, device_type in answers:
            if isinstance(device_type, Exception):
                raise device_type
            if (version, device_type) != (code_version(), answers[0][1]):
                raise InputError(
                    "Ray's machines differ in their devices, or from this one in topictorch or torch; "
                    "install the same on all, and name the kind of device with device=cuda or device=cpu."
                )
        self.device_type = answers[0][1]

    def map(
        self, work: Callable[[Any, Item], Result], shared: Any, items: Sequence[Item]
    ) -> Iterator[tuple[Item, Result | Exception]]:
        import ray
        from ray.util import ActorPool

        if not items:
            return
        # In a list, so that Ray passes the reference, and a worker fetches it only once.
        if self._shared is not shared:
            self._shared, self._stored = shared, [ray.put(shared)]
        stored, pool, waiting = self._stored, ActorPool(self.actors), dict(enumerate(items))
        for numbered in waiting.items():
            pool.submit(lambda actor, pair: actor.run.remote(work, stored, *pair), numbered)
        while pool.has_next():
            try:
                number, outcome = pool.get_next_unordered(timeout=_LOOK_EVERY)
            except TimeoutError:
                self._make_room(pool)
            except ray.exceptions.RayError:
                continue  # the pool does not say whose it was, but that item stays in `waiting`
            else:
                yield waiting.pop(number), outcome
        for item in waiting.values():
            yield item, FitError("Its worker died at every try, perhaps for lack of memory.")

    def _make_room(self, pool: Any) -> None:
        """A worker whose machine has gone can restart, with its fit, only on a GPU that another gives up."""
        import ray

        is_short = len(self.actors) * self._gpu_share > ray.cluster_resources().get("GPU", 0)
        if is_short and (idle := pool.pop_idle()) is not None:
            self.actors.remove(idle)
            ray.kill(idle)


@contextmanager
def on_ray(options: RayOptions, device: str, threads: int | None) -> Iterator[OnRay]:
    if ":" in device:
        raise InputError(
            "Ray gives each worker its own GPU; use device=cuda, and CUDA_VISIBLE_DEVICES to choose."
        )
    with session(options.address) as environment:
        import ray

        engine = OnRay(options, device, threads, environment)
        try:
            engine.wait_until_ready(device)
            yield engine
        finally:
            for actor in engine.actors:
                ray.kill(actor)


@contextmanager
def session(address: str | None, **local_options: Any) -> Iterator[dict[str, str | None]]:
    """Use this process's Ray, or join `address`, or start one. Yield the variables that workers restore."""
    with ExitStack() as stack:
        if address is None:
            has_token = {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"} & set(os.environ)
            stack.enter_context(_environment(_LOOPBACK | ({} if has_token else _TOKEN)))
        try:
            import ray
        except ImportError:
            raise InputError('engine=ray needs Ray; run pip install ".[ray]" in the checkout.') from None
        if ray.is_initialized():
            if address is not None:
                raise InputError("This process has joined a Ray already; leave out the address to use it.")
            yield {}
            return
        if threading.current_thread() is threading.main_thread():  # Ray replaces the handler
            stack.callback(signal.signal, signal.SIGTERM, handler := signal.getsignal(signal.SIGTERM))
        homes = {name: os.environ.get(name) for name in _HOMES} if address is None else {}
        scratch = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        stack.callback(ray.shutdown)
        if address is None:
            _start(ray, Path(scratch), local_options)
        else:
            try:
                ray.init(address=address, **_QUIET)
            except (ConnectionError, ValueError, RuntimeError) as error:
                raise InputError(
                    f"No Ray cluster could be joined at engine.address={address}: {error}"
                ) from None
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
        yield homes


def _start(ray: Any, home: Path, options: Mapping[str, Any]) -> None:
    if ray._private.ray_constants.ENABLE_RAY_CLUSTER:
        raise InputError(
            "Ray was imported before the study, and would now listen on the network; set "
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 before importing it, or call ray.init() yourself."
        )
    # Even with usage statistics off, Ray asks cloud metadata addresses where it is, unless this file exists.
    (home / "ray_bootstrap_config.yaml").write_text("{}", encoding="utf-8")
    # Python would otherwise look for the user's own packages under the stand-in home.
    with _environment(dict.fromkeys(_HOMES, str(home)) | {"PYTHONUSERBASE": site.getuserbase()}):
        ray.init(address="local", include_dashboard=False, **_QUIET, **options)


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    _set(values)
    try:
        yield
    finally:
        _set(before)


def _set(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
