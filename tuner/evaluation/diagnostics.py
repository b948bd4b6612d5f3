"""Baselines and probes: what a budget affords of them, sent to the workers and collected."""

import math
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import numpy as np

from tuner.evaluation import baselines
from tuner.evaluation.ablation import Ablation
from tuner.evaluation.importance import Importance, importance, inputs_of
from tuner.evaluation.protocols.base import Protocol, Scored
from tuner.execution.pool import result_or_none
from tuner.runtime.member import Member
from tuner.schedule.costs import TYPICAL
from tuner.schedule.policy import POLICY
from tuner.search.limits import predict_ms
from tuner.search.setup import Setup
from tuner.training.fitting import Job
from tuner.training.folds import FoldCache
from tuner.training.splits import Fold
from tuner.training.stopping import Stopping
from tuner.training.trial import Trial, best_by_backend

_TIMED_ROWS = 200
_ENOUGH_ROWS, _MOST_FOLDS = 400, 5  # for permutation importance
_TIMED_SHARE, _UNTIMED_SHARE = 0.5, 3  # of the probes' seconds
_LATE_SECONDS = 0.1
# First guesses, in seconds.
_PER_FOREST_CELL, _PER_TREE_ROW, _PER_STEP_ROW = 1.5e-8, 4e-8, 1e-5


@dataclass(frozen=True)
class Measured:
    baselines: dict[str, Scored]
    importance: Importance
    probed_trial: int | None  # whose model the importance is of
    predict_ms: dict[str, float]  # by backend
    ablation: dict[str, Any]


def _prediction_time(cache: FoldCache, member: Member) -> float:
    return predict_ms(member, cache.problem.matrix, _TIMED_ROWS)


class Diagnostics:
    """Starts the baselines at once. They depend on no trial, and so leave the last moments to the refits."""

    def __init__(self, setup: Setup, protocol: Protocol, deep: bool = False, scored: list[Fold] | None = None) -> None:
        """`scored` replaces the protocol's scoring folds."""
        self.setup, self.protocol, self.data = setup, protocol, protocol.data
        self._scored = scored or protocol.scoring_folds
        self._folds = [*self._scored, *protocol.threshold_folds]
        self._importance: Future[Importance] | None = None
        self._probed: int | None = None
        self._ablation: Ablation | None = None
        self._timings: dict[str, Future[float]] = {}
        self._baselines: dict[str, Future[Any]] = {}
        clock, suspect = setup.clock, [place for name in self.data.suspects for place in self.data.places(name)]
        deadline = clock.time_of_day_at(clock.now() + POLICY.baseline_deadline_share * setup.budget.total)
        for name in self._affordable_baselines(deep):
            hidden = suspect if name == baselines.WITHOUT_SUSPECTS else []
            self._baselines[name] = setup.pool.submit(baselines.baseline, name, self._folds, hidden, deadline)

    def _affordable_baselines(self, deep: bool) -> list[str]:
        costs, budget, width = self.setup.costs, self.setup.budget, len(self.setup.problem.columns)
        worker_seconds, sizes = budget.total * self.setup.pool.size, [len(fold.train) for fold in self._folds]
        linear_params = TYPICAL | {"encoding": "target", "start": "linear", "columns": "screened", "text": "linear"}
        linear = sum(costs.setup_seconds(linear_params, rows) for rows in sizes) / 2  # it bins nothing
        untuned = sum(baselines.UNTUNED_ROUNDS * costs.round_seconds(TYPICAL, rows) for rows in sizes)
        forest = sum(baselines.FOREST_TREES * rows * math.log2(rows + 1) * width * _PER_FOREST_CELL for rows in sizes)
        has_time_for_forest = budget.timed and budget.has_full_report and forest < POLICY.forest_share * worker_seconds
        wanted = {
            baselines.LINEAR: linear < max(POLICY.baseline_share * worker_seconds, POLICY.linear_seconds),
            baselines.WITHOUT_SUSPECTS: bool(self.data.suspects),
            baselines.UNTUNED: untuned < POLICY.baseline_share * worker_seconds,
            baselines.FOREST: deep or has_time_for_forest,
        }
        if self.setup.problem.preprocessing is not None:  # the others read the table through features of ours
            wanted = {baselines.UNTUNED: wanted[baselines.UNTUNED]}
        return [name for name, is_wanted in wanted.items() if is_wanted]

    def start_probes(self, trials: list[Trial], member_of: Callable[[Trial], Member | None]) -> None:
        if not self.setup.budget.has_full_report or self.setup.clock.interrupted.is_set():
            return
        for backend, trial in best_by_backend(trials).items():
            if member := member_of(trial):
                if self._importance is None:
                    self._importance, self._probed = self._start_importance(trial, member), trial.number
                self._timings[backend] = self.setup.pool.submit(_prediction_time, member)

    def _start_importance(self, trial: Trial, member: Member) -> Future[Importance]:
        clock, budget = self.setup.clock, self.setup.budget
        trees = trial.rounds * self.setup.problem.outputs
        row_seconds = _PER_TREE_ROW * trees + _PER_STEP_ROW * len(member.features.steps)
        seconds = budget.probe_seconds * (_TIMED_SHARE if budget.timed else _UNTIMED_SHARE)
        deadline = clock.time_of_day_at(clock.now() + 2 * POLICY.probe_seconds) if budget.timed else math.inf
        folds, inputs = self.setup.problem.splits.folds, inputs_of(self.data.schema)
        n_folds = min(math.ceil(_ENOUGH_ROWS / len(folds[0].valid)), len(folds), _MOST_FOLDS)
        if budget.timed:
            n_folds = min(n_folds, 1 + int(seconds / (trial.round_seconds * trial.rounds + trial.setup_seconds)))
        further = [Job(trial.params, Stopping(trial.rounds, early=False), fold) for fold in range(1, n_folds)]
        return self.setup.pool.submit(importance, member, further, inputs, int(seconds / row_seconds), deadline)

    def start_ablation(self, trial: Trial, worker_seconds: float) -> None:
        clock = self.setup.clock
        if worker_seconds and not clock.interrupted.is_set():
            self._ablation = Ablation(
                self.setup, trial, worker_seconds, clock.time_of_day_at(self.setup.budget.fitting_ends)
            )

    def collect(self) -> Measured:
        """The report does without a measurement that failed or is late."""
        clock = self.setup.clock
        futures = [*self._baselines.values(), *self._timings.values(), *filter(None, [self._importance])]
        futures += self._ablation.futures if self._ablation else []
        clock.wait_for(futures, max(self.setup.budget.fitting_ends, clock.now()) + _LATE_SECONDS, heeds_interrupt=True)
        constant = baselines.baseline(FoldCache(self.setup.problem), baselines.CONSTANT, self._folds, [], math.inf)
        outputs = {baselines.CONSTANT: constant} | {name: result_or_none(job) for name, job in self._baselines.items()}
        timings = {backend: result_or_none(job) for backend, job in self._timings.items()}
        return Measured(
            {name: self._decided(parts) for name, parts in outputs.items() if parts},
            (self._importance and result_or_none(self._importance)) or Importance(),
            self._probed,
            {backend: milliseconds for backend, milliseconds in timings.items() if milliseconds is not None},
            self._ablation.collect() if self._ablation else {},
        )

    def _decided(self, parts: list[np.ndarray]) -> Scored:
        rows, raw = np.concatenate([fold.holdout for fold in self._scored]), np.vstack(parts)
        return self.protocol.decided(rows, raw[: len(rows)], raw[len(rows) :])
