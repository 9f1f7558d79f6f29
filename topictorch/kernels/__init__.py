"""The hot loops, and the only code that knows the device.

Each kernel is one function with three forms: plain torch (the oracle, and the path for other
devices), numba on CPU and Triton on CUDA.
"""

from topictorch.kernels.backend import backend_for, use
from topictorch.kernels.csr import Csr
from topictorch.kernels.devices import block_entries, free_memory, is_broken, resolve_device
from topictorch.kernels.spmm import spmm
from topictorch.kernels.threads import set_threads

__all__ = [
    "Csr",
    "backend_for",
    "block_entries",
    "free_memory",
    "is_broken",
    "resolve_device",
    "set_threads",
    "spmm",
    "use",
]
