"""Where many fits run: in this process, or on Ray's workers."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from topictorch.engines import ray_engine
from topictorch.engines.local import Engine, InProcess
from topictorch.settings import require_choice, resolve

ENGINES = ("local", "ray")


def open_engine(options: dict[str, Any], device: str, threads: int | None) -> AbstractContextManager[Engine]:
    """`options` are those of conf/engine/."""
    require_choice("engine", options["name"], ENGINES)
    if options["name"] == "local":
        return nullcontext(InProcess(device))
    return ray_engine.on_ray(resolve(ray_engine.RayOptions, "engine/ray", options), device, threads)
