"""What a task does before and while it computes: loading torch, and choosing threads and kernels."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from topictorch import console
from topictorch.tasks.job import Job


def load_torch() -> None:
    """Importing torch and Lightning makes a million lasting objects, so none is searched for garbage."""
    if "pytorch_lightning" in sys.modules:
        return
    gc.disable()
    try:
        with console.working("Loading PyTorch"):
            import_module("pytorch_lightning")
        gc.freeze()
    finally:
        gc.enable()


@contextmanager
def computing(job: Job) -> Iterator[None]:
    """Apply the job's threads= and kernels=."""
    import torch

    from topictorch import kernels

    before = torch.get_num_threads()
    try:
        if job.config["threads"] is not None:
            kernels.set_threads(job.config["threads"])
        with kernels.use(job.config["kernels"]):
            yield
    finally:
        torch.set_num_threads(before)
