import json
import os
import subprocess
import sys

import psutil
import pytest

from topictorch.kernels import waiting
from topictorch.kernels.waiting import Reading, cores_left

# torch is loaded first, so that no environment variable can reach its OpenMP.
SCRIPT = """
import json, time, torch
import topictorch as tt
from benchmarks import planted
from topictorch import kernels
from topictorch.kernels import waiting

kernels.set_threads(2)
corpus, ones = planted.draw(400, 2000, 4, 60, 0).corpus, torch.ones(1 << 17)


def with_cores(left):
    waiting.cores_left = lambda *_: left
    time.sleep(waiting.LOOK_EVERY)
    model = tt.LDA(k=20).fit(corpus, "cpu")
    time.sleep(0.5)
    others = time.process_time() - time.thread_time()
    for _ in range(20):
        ones.add_(1)
        time.sleep(0.02)
    return time.process_time() - time.thread_time() - others, model.topic_word


(spun, free), (slept, shared), (spun_again, _) = map(with_cores, (2, 1, 2))
print(json.dumps([spun, slept, spun_again, torch.equal(free, shared), torch.get_num_threads()]))
"""


@pytest.mark.skipif(not psutil.LINUX or len(os.sched_getaffinity(0)) < 2, reason="needs two cores of Linux")
def test_waiting_threads_burn_no_time_while_the_machine_is_shared_and_results_stay_the_same():
    plain = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    said = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, env=plain)
    assert said.returncode == 0, said.stderr
    spun, slept, spun_again, is_same, threads = json.loads(said.stdout)
    assert slept < min(spun, spun_again) / 3
    assert is_same and threads == 2


@pytest.mark.parametrize(
    ("own", "idle", "allowed", "left"),
    [
        (4, [0, 0], [0, 1], 2),  # all ours
        (2, [0, 2], [0, 1], 2),  # one core at work, and the other free
        (2, [0, 0], [0, 1], 1),  # beside one other program
        (1, [0, 0, 2, 2], [0, 1], 0.5),  # idle cores that we may not use
        (2, [0, 2], [6, 7], 2),  # a container's own numbers
        (2, [1, 1, 2], [], 3),
        (2, [2] * 8, [], 4),  # more than the quota
    ],
)
def test_the_cores_left_are_those_that_we_used_or_nobody_did(own, idle, allowed, left, monkeypatch):
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda _: allowed, raising=False)
    monkeypatch.setattr(waiting, "_quota", lambda: 4)
    before = Reading(10, 5, [7] * len(idle))
    assert cores_left(before, Reading(12, 5 + own, [7 + each for each in idle])) == left


def test_llvms_and_intels_threads_are_told_to_sleep_and_later_get_their_own_setting_back(monkeypatch):
    told, left = [], iter([2, 1, 2, 2])
    runtime = type("Runtime", (), {"kmp_set_blocktime": staticmethod(told.append)})
    monkeypatch.setattr(waiting, "_settable_runtimes", lambda: [(runtime, 200)])
    monkeypatch.setattr(waiting, "_runtimes", lambda *_: [])
    monkeypatch.setattr(waiting, "cores_left", lambda *_: next(left))
    monkeypatch.setattr(waiting, "LOOK_EVERY", 0)
    state = waiting.Waiting()
    for _ in range(4):
        state.adapt(2)
    assert told == [0, 200]
