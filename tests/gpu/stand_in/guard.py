"""The one part in C++: the guard through which torch switches device, which CPU builds lack."""

import ctypes
import subprocess
import tempfile
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from pathlib import Path

import torch
from filelock import FileLock
from platformdirs import user_cache_path

_SOURCE = """
#include <c10/core/impl/DeviceGuardImplInterface.h>
using namespace c10;

// Swaps CUDA's guard with ours, so a second call undoes the first.
extern "C" void swap_guard() {
  static const impl::DeviceGuardImplInterface* other = new impl::NoOpDeviceGuardImpl<DeviceType::CUDA>();
  other = impl::device_guard_impl_registry[static_cast<size_t>(DeviceType::CUDA)].exchange(other);
}
"""


@contextmanager
def registered():
    _library().swap_guard()
    try:
        yield
    finally:
        _library().swap_guard()


@cache
def _library():
    folder = user_cache_path("topictorch-tests", ensure_exists=True)
    file = folder / f"guard-{sha256((_SOURCE + torch.__version__).encode()).hexdigest()[:16]}.so"
    with FileLock(folder / "lock"):
        if not file.exists():
            _build(file)
    return ctypes.CDLL(str(file))


def _build(file):
    home = Path(torch.__file__).parent
    with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        draft = Path(scratch, file.name)
        flags = "-std=c++20", "-shared", "-fPIC", f"-I{home / 'include'}", f"-L{home / 'lib'}"
        command = "g++", *flags, "-x", "c++", "-", "-lc10", "-o", draft
        subprocess.run(command, input=_SOURCE, text=True, check=True)
        draft.replace(file)
