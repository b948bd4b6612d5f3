"""Budgets, on a simulated clock."""

import math

import numpy as np
import pytest
from simulation import SimulatedClock, simulate
from sklearn.model_selection import KFold
from support import drifting, kinds, rare, rmse, stores, table, unique_name

import tuner
from tuner.execution.local import _Worker
from tuner.schedule.timetable import Timetable
from tuner.store import snapshot
from tuner.store.home import StudyFolder
from tuner.training.stopping import Stopping, Watcher

# A table and its settings, with the protocol that they get.
STUDIES = {
    "tiny": (lambda: table(rows=200, seed=2), {}, "cross_validation"),
    "random rows": (lambda: table(rows=3000), {}, "holdout"),
    "few groups": (lambda: table(rows=3000).assign(g=np.arange(3000) % 40), {"group": "g"}, "cross_validation"),
    "time": (lambda: drifting(2000), {}, "forward"),
    "entities": (lambda: stores(), {}, "holdout"),
    "rare class": (lambda: rare(100_000, 40), {"time_budget": 2}, "cross_validation"),
    "sampled": (lambda: table(rows=300_000), {"time_budget": 1}, "fixed_holdout"),
    "own folds": (lambda: table(rows=1000), {"cv": KFold(4)}, "cross_validation"),
    "own test": (lambda: table(rows=1000), {"test": table(rows=300, seed=1)}, "fixed_holdout"),
}


def splits_of(result):
    study = StudyFolder(result.name)
    return snapshot.load_splits(study.generation_path(study.latest_finished().generation))


@pytest.mark.parametrize(("workers", "rounds"), [(1, 120), (3, 300)], ids=["crawling", "slow"])
@pytest.mark.parametrize("study", STUDIES)
@pytest.mark.slow
def test_every_protocol_keeps_the_budget_and_shows_progress(study, workers, rounds):
    make, settings, protocol = STUDIES[study]
    settings = {"time_budget": 10} | settings
    budget = settings["time_budget"]
    run = simulate(make(), budget * workers / rounds, workers, **settings)
    assert splits_of(run.result).protocol == protocol
    assert 0.5 * budget < run.seconds < 1.02 * budget + 0.4
    assert np.diff([*run.watching.shown_at, run.seconds]).max() < 0.2
    assert run.result.verdict != "no_signal"


@pytest.mark.parametrize("study", STUDIES)
@pytest.mark.slow
def test_every_protocol_heeds_ctrl_c(study):
    make, settings, _ = STUDIES[study]
    settings = {"time_budget": 20, "max_rounds": 30} | settings
    run = simulate(make(), 0.002, interrupts_if=lambda status: status.best is not None, **settings)
    assert "interrupted" in kinds(run.result)
    assert max(run.pool.trial_starts) <= run.watching.interrupted_at
    assert run.seconds < run.watching.interrupted_at + 0.3


def test_ctrl_c_before_any_model_leaves_at_once():
    with pytest.raises(tuner.TunerError, match="Interrupted before any trial"):
        simulate(table(rows=200), 1.0, interrupts_if=lambda status: True, time_budget=600)


@pytest.mark.parametrize("refit_slowdown", [1, 5, 200])
@pytest.mark.parametrize("study", ["tiny", "random rows", "few groups", "own test"])
@pytest.mark.slow
def test_however_the_refit_ends_the_score_is_the_shipped_models(study, refit_slowdown):
    make, settings, _ = STUDIES[study]
    space = {"start": "constant", "derived": "none"}
    run = simulate(make(), 0.01, workers=1, refit_slowdown=refit_slowdown, time_budget=10, space=space, **settings)
    score, error = run.result.score, rmse(run.result.model, table(rows=5000, seed=9))
    assert 0.95 * score.low < error < 1.05 * score.high
    assert run.seconds < 11.3
    if refit_slowdown == 200:
        assert "not_refitted" in kinds(run.result)


@pytest.mark.slow
def test_a_longer_run_is_not_held_to_a_shorter_ones_sample():
    frame, settings = table(rows=300_000), {"name": unique_name(), "max_rounds": 10, "space": {"derived": "none"}}
    short = splits_of(simulate(frame, 0.05, time_budget=1, **settings).result)
    longer = splits_of(simulate(frame, 2.0, time_budget=100, **settings).result)
    assert short.trial_rows < 120_000
    assert longer.trial_rows > 200_000
    assert len(longer.refit) == len(frame)


@pytest.mark.slow
def test_a_run_of_like_length_goes_on_from_the_last():
    first = simulate(table(rows=3000), 0.01, time_budget=5).result
    second = simulate(table(rows=3000), 0.01, time_budget=6, name=first.name).result
    assert second.trials["run_id"][: len(first.trials)].tolist() == first.trials["run_id"].tolist()


@pytest.mark.slow
def test_a_killed_run_resumes_with_the_rest_of_its_budget(monkeypatch):
    class KilledError(BaseException):
        pass

    def wait(clock, futures, seconds, wait=SimulatedClock._wait):
        if StudyFolder(name).runs()[0].elapsed > 8:
            raise KilledError
        return wait(clock, futures, seconds)

    name = unique_name()
    with monkeypatch.context() as patch, pytest.raises(KilledError):
        patch.setattr(SimulatedClock, "_wait", wait)
        simulate(table(rows=1000), 0.02, name=name, time_budget=20)
    spent = StudyFolder(name).runs()[0].elapsed
    resumed = simulate(table(rows=1000), 0.02, name=name, time_budget=20)
    assert resumed.result.summary["run"] == 1
    assert 0.5 * (20 - spent) < resumed.pool.clock.time < 20 - spent + 0.5


@pytest.mark.parametrize(
    ("excusable", "most_charged", "charged"), [(math.inf, 15, 0), (5, 15, 0), (3, 15, 1), (3, 0.5, 0.5)]
)
def test_a_slow_start_takes_only_its_excess_and_that_within_a_limit(excusable, most_charged, charged):
    clock = SimulatedClock(excusable, most_charged)
    for pause in (2.5, 1.5):
        with clock.paused():
            clock.time += pause
    assert clock.now() == pytest.approx(charged)


@pytest.mark.parametrize(("deadline", "rounds"), [(100, 9), (1, 1)])
def test_slow_features_leave_time_to_boost_unless_the_deadline_has_passed(deadline, rounds):
    clock = SimulatedClock()
    watcher = Watcher(Stopping(1000, seconds=3, deadline=deadline), 0.1, None, clock.time, clock.time_of_day)
    clock.time += 5
    while not watcher(lambda: np.zeros(0)):
        clock.time += 0.13
    assert watcher.rounds == rounds


@pytest.mark.slow
def test_a_short_budget_spends_nothing_on_replacing_an_overdue_worker(monkeypatch):
    starts, start = [], _Worker.start

    def is_overdue(timetable, now):
        monkeypatch.setattr(_Worker, "start", lambda worker: starts.append(start(worker)))
        return timetable.has_model

    monkeypatch.setattr(Timetable, "is_overdue", is_overdue)
    assert tuner.tune(table(), "y", time_budget=5, n_jobs=2, progress=False).model.members
    assert not starts
