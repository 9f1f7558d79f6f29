import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import topictorch.kernels


@pytest.mark.parametrize("chip", [75, 86, 90])
def test_every_triton_kernel_compiles_and_fits_the_registers(chip):
    pytest.importorskip("triton")
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    # Triton turns an argument of 1 into a constant, which is a path of its own.
    command = [Path(__file__).with_name("compile_for_chip.py"), *map(str, (chip, 1, 10, 50, 200, 1000))]
    result = subprocess.run([sys.executable, *command], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    compiled = [json.loads(line) for line in result.stdout.splitlines()]
    files = Path(topictorch.kernels.__file__).parent.rglob("*.py")
    kernels = {file.parent.name for file in files if "@triton.jit" in file.read_text(encoding="utf-8")}
    assert len(kernels) >= 5
    assert {each["module"] for each in compiled} == {f"topictorch.kernels.{name}.gpu" for name in kernels}
    assert [each for each in compiled if each["spilled"] or not 0 < each["registers"] <= 128] == []
