import math
import time

import numpy as np
import pytest
from support import table

import tuner
from tuner.execution.local import _Worker
from tuner.schedule.budget import Budget
from tuner.schedule.timetable import Timetable
from tuner.training.stopping import Stopping, Watcher


@pytest.fixture
def wait(monkeypatch):
    """Moves the clock on, without waiting."""
    now = [time.time()]
    monkeypatch.setattr(time, "time", lambda: now[0])
    return lambda seconds: now.append(now.pop() + seconds)


@pytest.mark.parametrize(
    ("seconds", "excusable", "charged"), [(60, math.inf, 0), (60, 5, 0), (60, 3, 1), (2, 3, 0.5), (None, math.inf, 0)]
)
def test_a_slow_start_takes_only_its_excess_and_at_most_a_quarter(wait, seconds, excusable, charged):
    budget = Budget(seconds, excusable, time.time())
    for pause in (2.5, 1.5):
        with budget.paused():
            wait(pause)
    assert budget.elapsed == pytest.approx(charged, abs=1e-3)


@pytest.mark.parametrize(("deadline", "rounds"), [(100, 9), (1, 1)])
def test_slow_features_leave_time_to_boost_unless_the_deadline_has_passed(wait, deadline, rounds):
    watcher = Watcher(Stopping(1000, seconds=3, deadline=time.time() + deadline), 0.1, None, time.time())
    wait(5)
    while not watcher(lambda: np.zeros(0)):
        wait(0.13)
    assert watcher.rounds == rounds


def test_a_short_budget_spends_nothing_on_replacing_an_overdue_worker(monkeypatch):
    starts, start = [], _Worker.start

    def is_overdue(timetable):
        monkeypatch.setattr(_Worker, "start", lambda worker: starts.append(start(worker)))
        return timetable._has_model

    monkeypatch.setattr(Timetable, "is_overdue", is_overdue)
    assert tuner.tune(table(), "y", time_budget=5, n_jobs=2, progress=False).model.members
    assert not starts
