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
    started: float = field(default_factory=time.time)
    interrupted: threading.Event = field(default_factory=threading.Event)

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
        """For what comes on top of the budget: imports, and creating the store."""
        began = time.time()
        yield
        self.started += time.time() - began

    def left(self) -> float:
        return self.fitting_ends - time.time()

    def trial_seconds(self, workers: int) -> float:
        """The processor time to aim at for one trial. A larger budget buys both more trials and finer ones."""
        return 0.16 * self.total**0.6 * math.sqrt(workers)
