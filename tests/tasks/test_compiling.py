import subprocess
import sys

import numba
import pytest

from topictorch.cli import main
from topictorch.engines import helper

SCRIPT = """
import topictorch as tt
from topictorch.kernels.cooccurrence.cpu import _count
from topictorch.kernels.fold_in.cpu import _fold_in
from topictorch.kernels.nnls.cpu import _descend
from topictorch.kernels.precompile import precompile

precompile()
print(*(len(kernel.signatures) for kernel in (_count, _fold_in, _descend)))
corpus = tt.read()
tt.coherence(tt.LDA(k=5).fit(corpus, "cpu").top_words(), corpus)
print(*(len(kernel.signatures) for kernel in (_count, _fold_in, _descend)))
"""


def test_what_is_compiled_ahead_is_what_a_fit_needs():
    said = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert said.stdout.splitlines() == ["1 1 1", "1 1 1"], said.stderr


@pytest.mark.parametrize(("compiles", "options", "expected"), [(2, [], 1), (0, [], 0), (1, ["threads=1"], 0)])
def test_one_second_process_compiles_ahead_and_ends_with_the_job(
    compiles, options, expected, monkeypatch, capsys
):
    started, start = [], helper.start_python

    def recorded(*arguments, **streams):
        started.append(start(*arguments, **streams))
        return started[-1]

    def job(_):
        for _ in range(compiles):
            numba.njit(lambda x: x)(1)

    monkeypatch.setattr(helper, "start_python", recorded)
    monkeypatch.setattr("topictorch.tasks.fit.run", job)
    assert main(options) == 0
    assert len(started) == expected and all(each.returncode is not None for each in started)
    assert capsys.readouterr().out.count("Compiling kernels") == bool(compiles)
