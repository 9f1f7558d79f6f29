"""How much of the host's memory a job may still take."""

import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

from topictorch.settings import require

OVERRIDE = "TOPICTORCH_MEMORY_GB"
_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def available() -> int:
    """In bytes: what the user says is free, or else what the machine and any job limit leave."""
    if (stated := stated_bytes()) is not None:
        return stated
    machine, own = psutil.virtual_memory(), psutil.Process().memory_info()
    if not psutil.LINUX:  # other systems compress memory and grow their swap, so what is free says little
        return machine.total - own.rss
    held = own.rss - own.shared  # mapped files can be dropped
    return max(0, min([machine.available + psutil.swap_memory().free, *(cap - held for cap in _limits())]))


def stated_bytes() -> int | None:
    if not (text := os.environ.get(OVERRIDE)):
        return None
    try:
        gigabytes = float(text)
    except ValueError:
        gigabytes = math.nan
    require(0 < gigabytes < math.inf, OVERRIDE, text, "a number of gigabytes above 0")
    return int(gigabytes * 1e9)


def override_hint() -> str:
    return f"If more is free than that, {'set' if stated_bytes() is None else 'raise'} {OVERRIDE}."


def in_words(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 999.5e6 else f"{n_bytes / 1e6:.3g} MB"


def _limits() -> Iterator[int]:
    """Those of Slurm, Docker and the like, which psutil does not see: any group above ours may set one."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        name = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controllers)  # version 2, version 1
        group = PurePosixPath(path.lstrip("/"))
        for folder in (group, *group.parents) if name else ():
            file = _CGROUPS / controllers / folder / str(name)
            if os.access(file, os.R_OK) and (text := file.read_text().strip()).isdecimal():
                yield int(text)
