"""Before a Triton kernel first runs on a card, it must give the results of plain torch on the CPU.

Triton compiles for the card in hand, with whatever versions are installed, so no test of ours can do this.
"""

import ctypes
import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from topictorch.errors import FitError, first_line, is_out_of_memory
from topictorch.kernels.devices import is_broken
from topictorch.storage.checksums import source_digest
from topictorch.storage.files import cache_folder

Launch = Callable[..., Any]
Example = Callable[[Launch, int, torch.device], list[Tensor]]  # the results of a small problem of some width

_TOLERANCE = 1e-3  # of the largest value in a result


@torch.inference_mode(False)  # a reference may use autograd
def fault_of(
    name: str, example: Example, launch: Launch, reference: Launch, width: int, card: torch.device
) -> str | None:
    """What is wrong with `launch`, if anything. A pass or a crash is remembered on disk under `name`."""
    if _is_noted(name, card, "crashed"):
        return f"crashed this GPU in an earlier run (to try it again, delete {_folder(card)})"
    if _is_noted(name, card, "passed"):
        return None
    expected = example(reference, width, torch.device("cpu"))
    torch.cuda.synchronize(card)  # a fault in earlier work is not this kernel's
    try:
        with torch.cuda.device(card):
            found = [result.cpu() for result in example(launch, width, card)]
    except Exception as error:  # the compiler, the assembler and the driver each raise their own
        if is_out_of_memory(error):
            raise
        if not is_broken():
            return f"failed on this GPU ({first_line(error)})"
        again = "run again, which avoids it" if _note(name, card, "crashed") else "add kernels=torch"
        raise FitError(f"A Triton kernel crashed the GPU in its self-test; {again}.") from None
    for ours, theirs in zip(found, expected, strict=True):
        if not (ours - theirs).abs().max() <= _TOLERANCE * theirs.abs().max():  # so that NaN fails
            return "gave wrong results on this GPU"
    _note(name, card, "passed")
    return None


def _is_noted(name: str, card: torch.device, verdict: str) -> bool:
    with suppress(OSError):
        return (_folder(card) / f"{name}.{verdict}").exists()
    return False


def _note(name: str, card: torch.device, verdict: str) -> bool:
    """Whether it could be written. If not, the next process tests again."""
    with suppress(OSError):
        _folder(card).mkdir(parents=True, exist_ok=True)
        (_folder(card) / f"{name}.{verdict}").touch()
        return True
    return False


def _folder(card: torch.device) -> Path:
    import triton

    software = driver_version(), torch.__version__, triton.__version__, source_digest("kernels")
    setting = torch.cuda.get_device_name(card), *software
    return cache_folder() / "kernels" / hashlib.sha256(repr(setting).encode()).hexdigest()[:24]


@cache
def driver_version() -> str:
    """From NVIDIA's management library, which comes with the driver. An OSError if it does not answer."""
    library, text = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.create_string_buffer(80)
    if library.nvmlInit_v2() or library.nvmlSystemGetDriverVersion(text, len(text)):
        raise OSError("The driver did not give its version.")
    library.nvmlShutdown()
    return text.value.decode()
