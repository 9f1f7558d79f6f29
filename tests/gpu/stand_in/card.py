"""The card's state: its traits, its counts, its queue of work and the faults planned for it."""

from collections import defaultdict

import torch
from torch.utils._python_dispatch import _disable_current_modes

from tests.gpu.stand_in.memory import Memory, out_of_memory, spoil
from tests.gpu.stand_in.tally import Tally

ARCHITECTURES = (75, 80, 86, 90, 100, 120)  # that PyPI's torch is built for


class Card:
    """`launches` counts torch operations, Triton kernels and replays; `waits` counts synchronisations."""

    def __init__(self, size=80 << 30, capability=(9, 0), name="Stand-in card"):
        self.capability, self.name = capability, name
        self.memory = Memory(size, lambda: self._count_down("allocation"))
        self.launches, self.waits = Tally(), Tally()
        self.variants = defaultdict(set)  # what Triton would compile, by kernel
        self.capture = None  # the graph that is being captured
        self._faults = {}
        self._on_idle = []

    def reset_counts(self):
        for counts in (self.launches, self.waits, self.variants):
            counts.clear()
        self.memory.peak = self.memory.used

    def fail_at(self, *, allocation=None, launch=None, error=None):
        """Raise `error`, by default torch.OutOfMemoryError, once: at the n-th of these from now, from 1."""
        for event, n in (("allocation", allocation), ("launch", launch)):
            if n is not None:
                self._faults[event] = n, error

    def _count_down(self, event):
        if event in self._faults:
            n, error = self._faults.pop(event)
            if n <= 1:
                raise error or out_of_memory(f"This {event} was planned to fail.")
            self._faults[event] = n - 1, error

    def launch(self, what):
        if self.capture:
            return
        if 10 * self.capability[0] + self.capability[1] < min(ARCHITECTURES):
            raise torch.AcceleratorError(
                "CUDA error: no kernel image is available for execution on the device"
            )
        self._count_down("launch")
        self.launches.note(what)

    def run(self, work):
        """Do `work` on the numbers behind the card's tensors: now, or at each replay if capturing."""
        if self.capture:
            self.capture.steps.append(work)
        else:
            with _disable_current_modes():
                work()

    def wait(self, what):
        if self.capture:
            self.capture.refuse(f"{what} waits for the card")
        self.waits.note(what)
        self.catch_up()

    def catch_up(self):
        """Finish the copies that did not block."""
        pending, self._on_idle = self._on_idle, []
        with _disable_current_modes():
            for finish in pending:
                finish()

    def deliver_later(self, host):
        """A download that does not block has not arrived until the next wait."""
        arrived = host.clone()
        poison = host.clone()
        spoil(poison)
        host.copy_(poison)
        self._on_idle.append(lambda: host.copy_(arrived))

    def read_later(self, pinned):
        """An upload that does not block may read its pinned source at any time until the next wait."""
        sent = pinned.clone()

        def check():
            if not torch.equal(pinned, sent) and not torch.allclose(pinned, sent, 0, 0, equal_nan=True):
                raise RuntimeError("Pinned memory was overwritten while the card could still be reading it.")

        self._on_idle.append(check)
