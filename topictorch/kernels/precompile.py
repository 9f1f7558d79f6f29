"""The CPU kernels that take longest to compile, for a second process to put into numba's cache."""

from functools import partial
from importlib import import_module

import torch

from topictorch.kernels import examples
from topictorch.kernels.backend import run
from topictorch.kernels.cooccurrence import cooccurrence


def precompile() -> None:
    """In the order in which a run of LDA comes to them."""
    cpu = torch.device("cpu")
    for kernel in ("nnls", "fold_in"):
        example = import_module(f"topictorch.kernels.{kernel}.reference").example
        example(partial(run, kernel, cpu), 16, cpu)
    cooccurrence(examples.sparse(cpu), torch.tensor([[0, 1]]), 2)
