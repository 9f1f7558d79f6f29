"""Streams and events. All work is done in the order given, so only their waits matter."""

import time
from contextlib import contextmanager

from tests.gpu.stand_in.tensor import DEVICE


class Stream:
    device = DEVICE

    def __init__(self, card):
        self._card = card

    def synchronize(self):
        self._card.wait("synchronize")

    def wait_stream(self, stream):
        pass

    def wait_event(self, event):
        pass

    def record_event(self, event=None):
        event = event or Event(self._card)
        event.record(self)
        return event


class Event:
    def __init__(self, card):
        self._card, self._time = card, None

    def record(self, stream=None):
        self._time = time.perf_counter()

    def wait(self, stream=None):
        pass

    def query(self):
        self._card.catch_up()
        return True

    def synchronize(self):
        self._card.wait("synchronize")

    def elapsed_time(self, end):
        return 1000 * (end._time - self._time)


class Streams:
    """Which stream is current."""

    def __init__(self, card):
        self.default = self.current = Stream(card)

    @contextmanager
    def using(self, stream):
        before, self.current = self.current, stream or self.current
        try:
            yield
        finally:
            self.current = before
