"""The time that a run has, as a value."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass
class Budget:
    seconds: float | None  # None if no decision may read a clock
    excusable: float = math.inf  # seconds of pauses that may come on top
    started: float = field(default_factory=time.time)
    interrupted: threading.Event = field(default_factory=threading.Event)
    _paused: float = 0.0

    @property
    def timed(self) -> bool:
        return self.seconds is not None

    @property
    def total(self) -> float:
        return math.inf if self.seconds is None else self.seconds

    @property
    def elapsed(self) -> float:
        return time.time() - self.started

    @property
    def has_full_report(self) -> bool:
        return self.total >= 30

    @property
    def fitting_ends(self) -> float:
        """The time of day by which the last fit ends, leaving enough to save, log and report."""
        closing = 1.0 if self.has_full_report else 0.25
        return self.started + self.total - min(closing, 0.2 * self.total)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For what comes on top of the budget: imports, and opening the store."""
        began, excused = time.time(), self._excused()
        yield
        self._paused += time.time() - began
        self.started += self._excused() - excused

    def _excused(self) -> float:
        """However slow the machine, a start-up takes no more than a quarter of the budget."""
        return max(min(self._paused, self.excusable), self._paused - self.total / 4)

    def left(self) -> float:
        return self.fitting_ends - time.time()

    def trial_seconds(self, workers: int) -> float:
        """The processor time to aim at for one trial. A larger budget buys both more trials and finer ones."""
        return 0.16 * self.total**0.6 * math.sqrt(workers)
