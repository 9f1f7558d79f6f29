"""Compile every Triton kernel to machine code, as its launcher calls it, without a GPU.

    python compile_for_chip.py 90 10 50    # for sm_90, at 10 and at 50 topics

The interpreter runs a kernel as Python, and so misses what only the compiler refuses, and what the code
takes of the chip. Each line that this prints is JSON: a kernel, its registers, and its bytes in spills.
"""

import json
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from tempfile import NamedTemporaryFile
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from topictorch import kernels
from topictorch.kernels.fold_in import padded_width
from topictorch.kernels.tree import table_width

WIDTHS = {"fold_in": lambda k: padded_width(k, torch.device("cuda")), "tree": table_width}
chip, *topics = map(int, sys.argv[1:])
launch, seen = triton.JITFunction.run, set()


def compile_only(kernel, *arguments, grid, warmup, **options):
    compiled = launch(kernel, *arguments, grid=grid, warmup=True, **options)
    if compiled.hash in seen:
        return
    seen.add(compiled.hash)
    with NamedTemporaryFile() as file:
        Path(file.name).write_bytes(compiled.asm["cubin"])
        command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name]
        usage = dict(re.findall(r"(\w+):(\d+)", subprocess.check_output(command, text=True)))
    facts = {"registers": int(usage["REG"]), "spilled": int(usage["STACK"]) + int(usage["LOCAL"])}
    print(json.dumps({"module": kernel.__module__, "kernel": kernel.__name__, "k": k, **facts}))


triton.JITFunction.run = compile_only
triton.runtime.driver.set_active(
    SimpleNamespace(
        get_current_target=lambda: GPUTarget("cuda", chip, 32),
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
    )
)
for file in sorted(Path(kernels.__file__).parent.glob("*/gpu.py")):
    name = file.parent.name
    example = import_module(f"topictorch.kernels.{name}.reference").example
    for k in topics:
        width = WIDTHS.get(name, int)(k)
        example(import_module(f"topictorch.kernels.{name}.gpu").launch, width, torch.device("cpu"))
