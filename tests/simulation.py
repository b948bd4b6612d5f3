"""A study on a machine of any speed. Fits are real, but each round takes its time on a clock that never waits."""

from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass

from support import unique_name

from tuner.config import make_config
from tuner.execution.clock import Clock
from tuner.guest import quiet_libraries
from tuner.training.fitting import Job
from tuner.training.folds import FoldCache
from tuner.workflow.progress import Listener
from tuner.workflow.result import Result
from tuner.workflow.tuning import run_on


class SimulatedClock(Clock):
    def __init__(self, *limits):
        self.time, self.pool = 0.0, None
        super().__init__(*limits)

    def time_of_day(self):
        return self.time

    def _wait(self, futures, seconds):
        until = self.time + seconds
        while not any(future.done() for future in futures) and self.time < until:
            self.pool.advance(until)
        return {future for future in futures if future.done()}


@dataclass
class _Running:
    ends: float
    future: Future
    result: object = None
    error: Exception | None = None


class SimulatedPool:
    def __init__(self, clock, size, round_seconds, refit_slowdown=1):
        """`round_seconds` is for a round on all of the refit's rows. Refits take `refit_slowdown` times that."""
        self.clock, self.size, self.round_seconds, self.refit_slowdown = clock, size, round_seconds, refit_slowdown
        self.queue, self.running, self.trial_starts = deque(), [], []
        clock.pool = self

    def deliver(self, problem, matrix_path):
        self.problem, self.cache = problem, FoldCache(problem)

    def submit(self, function, *arguments):
        self.queue.append((future := Future(), function, arguments))
        self._start()
        return future

    def advance(self, until):
        self.clock.time = min([until, *(job.ends for job in self.running)])
        for job in [job for job in self.running if job.ends <= self.clock.time]:
            self.running.remove(job)
            if job.error:
                job.future.set_exception(job.error)
            else:
                job.future.set_result(job.result)
        self._start()

    def abandon(self):
        self.queue.clear()
        self.running.clear()

    def _start(self):
        while self.queue and len(self.running) < self.size:
            future, function, arguments = self.queue.popleft()
            if future.set_running_or_notify_cancel():
                self.running.append(self._run(future, function, arguments))

    def _run(self, future, function, arguments):
        running, tick = _Running(self.clock.time, future), self._tick(arguments[0])

        def time_of_day():  # a fit asks once a round
            running.ends += tick
            return running.ends

        self.cache.time_of_day = time_of_day
        try:
            running.result = function(self.cache, *arguments)
        except Exception as error:
            running.error = error
        return running

    def _tick(self, job):
        if not isinstance(job, Job):
            return self.round_seconds
        row_seconds = self.round_seconds / len(self.problem.splits.refit)
        if not isinstance(job.fold, int):
            return row_seconds * len(job.fold.train) * self.refit_slowdown
        self.trial_starts.append(self.clock.now())
        return row_seconds * len(self.problem.splits.folds[job.fold].train)


class Watching(Listener):
    def __init__(self, clock, interrupts_if):
        self.clock, self.interrupts_if, self.shown_at, self.interrupted_at = clock, interrupts_if, [0.0], None

    def note(self, finding):
        pass

    def status(self, status):
        self.shown_at.append(self.clock.now())
        if self.interrupted_at is None and self.interrupts_if(status):
            self.interrupted_at = self.clock.now()
            self.clock.interrupted.set()


@dataclass
class Simulated:
    result: Result
    seconds: float
    watching: Watching
    pool: SimulatedPool


def simulate(frame, round_seconds, workers=2, refit_slowdown=1, interrupts_if=lambda status: False, **settings):
    clock = SimulatedClock()
    pool, listener = SimulatedPool(clock, workers, round_seconds, refit_slowdown), Watching(clock, interrupts_if)
    config = make_config(frame, {"target": "y", "name": unique_name(), "backends": ["lightgbm"]} | settings)
    with quiet_libraries:
        result = run_on(pool, config, clock, listener)
    return Simulated(result, clock.now(), listener, pool)
