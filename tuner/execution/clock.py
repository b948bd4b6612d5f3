"""The run's one clock. It counts the seconds of the budget that are used, and does the waiting."""

import math
import threading
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from typing import Any

_GLANCE_SECONDS = 0.1


class Clock:
    def __init__(self, excusable: float = math.inf, most_charged: float = math.inf) -> None:
        """Pauses beyond `excusable` seconds count as time used, up to `most_charged`."""
        self.interrupted = threading.Event()
        self.on_glance: Callable[[], None] = lambda: None  # called while waiting, to show progress
        self._excusable, self._most_charged = excusable, most_charged
        self._started, self._paused = self.time_of_day(), 0.0

    def time_of_day(self) -> float:
        return time.time()

    def now(self) -> float:
        return self.time_of_day() - self._started

    def time_of_day_at(self, moment: float) -> float:
        """As a worker, which has a clock of its own, is told a deadline."""
        return self._started + moment

    def charge(self, seconds: float) -> None:
        self._started -= seconds

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For what comes on top of the budget: imports, and opening the store."""
        began, excused = self.time_of_day(), self._excused()
        yield
        self._paused += self.time_of_day() - began
        self._started += self._excused() - excused

    def _excused(self) -> float:
        return max(min(self._paused, self._excusable), self._paused - self._most_charged)

    def glance(self, futures: Collection[Future[Any]]) -> set[Future[Any]]:
        """Those that are done, once one is or a moment has passed."""
        self.on_glance()
        return self._wait(futures, _GLANCE_SECONDS)

    def wait_for(self, futures: Collection[Future[Any]], until: float, heeds_interrupt: bool = False) -> None:
        while (pending := [future for future in futures if not future.done()]) and self.now() < until:
            if heeds_interrupt and self.interrupted.is_set():
                return
            self.glance(pending)

    def _wait(self, futures: Collection[Future[Any]], seconds: float) -> set[Future[Any]]:
        return wait(futures, seconds, FIRST_COMPLETED).done
