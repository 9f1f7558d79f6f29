"""Where many fits run: on this machine's cores or GPU, or on Ray's workers."""

from contextlib import AbstractContextManager, closing
from typing import Any

from topictorch.engines import ray_engine
from topictorch.engines.local import Engine
from topictorch.engines.side_by_side import SideBySide
from topictorch.settings import require_choice, resolve

ENGINES = ("local", "ray")


def open_engine(options: dict[str, Any], device: str, threads: int | None) -> AbstractContextManager[Engine]:
    """`options` are those of conf/engine/."""
    require_choice("engine", options["name"], ENGINES)
    if options["name"] == "local":
        return closing(SideBySide(device, threads))
    return ray_engine.on_ray(resolve(ray_engine.RayOptions, "engine/ray", options), device, threads)
