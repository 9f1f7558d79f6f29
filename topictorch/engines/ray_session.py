"""Starting or joining Ray, on loopback unless the user names a cluster."""

import logging
import os
import secrets
import signal
import site
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from topictorch.errors import InputError

_HOMES = ("HOME", "USERPROFILE")
# Ray reads these as it is imported. Despite its name, the first keeps Linux on loopback too.
_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
# Left to itself, Ray would keep its token in the stand-in home, and remember it after that has gone.
_TOKEN = {"RAY_AUTH_TOKEN": secrets.token_hex(32)}
_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}


def usable_cores() -> int:
    """Those that Slurm or taskset has left to this process. Ray counts the whole machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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
    # Ray's own count heeds a container's quota, but not the affinity mask.
    cores = min(usable_cores(), ray._private.utils.get_num_cpus(override_docker_cpu_warning=True))
    # Python would otherwise look for the user's own packages under the stand-in home.
    with _environment(dict.fromkeys(_HOMES, str(home)) | {"PYTHONUSERBASE": site.getuserbase()}):
        ray.init(address="local", include_dashboard=False, **_QUIET, **{"num_cpus": cores, **options})


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    set_variables(values)
    try:
        yield
    finally:
        set_variables(before)


def set_variables(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
