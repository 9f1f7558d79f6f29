import os
import subprocess
import sys

from topictorch.settings import choices_in

SCRIPT = """
import hashlib, sys
from benchmarks import planted
from topictorch.methods.registry import method_named

corpus = planted.draw(300, 200, 5, mean_length=40).corpus
for name in sys.argv[1:]:
    model = method_named(name)(passes=3, **{"truncation" if name == "hdp" else "k": 40}).fit(corpus, "cpu")
    print(name, hashlib.sha256(model.transform(corpus).numpy().tobytes()).hexdigest())
"""


def test_the_run_that_compiles_the_cpu_kernels_gives_the_same_bytes_as_later_ones(tmp_path, request):
    options = {
        "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
        "cwd": request.config.rootpath,
        "text": True,
    }
    command = [sys.executable, "-c", SCRIPT, *choices_in("method")]
    first, later = (subprocess.check_output(command, **options).splitlines() for _ in range(2))
    assert first == later
    assert list(tmp_path.rglob("*.nbi"))
