"""The report's extra work: what a budget affords of it, sent to the workers and collected."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any

import numpy as np

from tuner.data.dataset import Dataset
from tuner.report import probes
from tuner.runtime.member import Member
from tuner.runtime.model import Model
from tuner.search.costs import TYPICAL
from tuner.search.setup import Setup
from tuner.training.fitting import Workshop
from tuner.training.trial import Trial

_BUDGET_SHARE = 0.02
_PROBE_SECONDS = 0.8
_MOST_COLUMNS = 20


@dataclass
class Measured:
    baselines: dict[str, np.ndarray]  # raw output for the judged rows
    importance: dict[str, float]
    predict_ms: dict[str, float]  # by backend


def best_by_backend(trials: list[Trial]) -> dict[str, Trial]:
    worst_first = sorted((trial for trial in trials if trial.state == "complete"), key=lambda trial: -trial.loss)
    return dict(
        sorted({trial.params["backend"]: trial for trial in worst_first}.items(), key=lambda item: item[1].loss)
    )


class Diagnostics:
    def __init__(self, setup: Setup, data: Dataset, deep: bool = False) -> None:
        self.setup, self.data = setup, data
        budget, splits = setup.budget, setup.problem.splits
        affordable = _BUDGET_SHARE * budget.total * setup.pool.size
        rows = len(splits.searches[0][0].train)
        untuned = 100 * setup.costs.round_seconds(TYPICAL, rows) * len(splits.judged)
        forest = 100 * rows * math.log2(rows + 1) * data.matrix.shape[1] * 1.5e-8 * len(splits.judged)
        wanted = {
            probes.LINEAR: True,
            probes.WITHOUT_SUSPECTS: bool(data.suspects),
            probes.UNTUNED: untuned < 1.5 * affordable,
            probes.FOREST: deep or (budget.timed and budget.has_full_report and forest < affordable / 2),
        }
        self._baselines = [name for name, is_wanted in wanted.items() if is_wanted]
        self.probe_seconds = _PROBE_SECONDS / setup.pool.size if budget.has_full_report else 0.0
        self._places = {
            name: np.flatnonzero(data.schema.sources == place).tolist() for place, name in enumerate(data.schema.names)
        }
        self._futures: dict[tuple[str, str], Future[Any]] = {}

    def start_baselines(self) -> None:
        """They depend on no trial, so they go first, and the final fits have the last moments to themselves."""
        deadline = time.time() + 0.2 * self.setup.budget.total
        hidden = [place for column in self.data.suspects for place in self._places[column]]
        for name in self._baselines:
            arguments = name, hidden if name == probes.WITHOUT_SUSPECTS else [], deadline
            self._futures["baselines", name] = self.setup.pool.submit(probes.baseline, *arguments)

    def start_probes(self, trials: list[Trial], member_of: Callable[[Trial], Member | None]) -> None:
        budget, submit = self.setup.budget, self.setup.pool.submit
        if not budget.has_full_report or budget.interrupted.is_set():
            return
        leaders = best_by_backend(trials)
        members = {backend: member for backend, trial in leaders.items() if (member := member_of(trial))}
        for backend, member in list(members.items())[:1]:
            used = Model(self.data.schema, [member]).importances().sort_values(ascending=False).index[:_MOST_COLUMNS]
            row_seconds = 4e-8 * leaders[backend].rounds * self.setup.problem.outputs + 1e-5 * len(
                member.features.steps
            )
            n_rows = int(np.clip(_PROBE_SECONDS * (0.6 if budget.timed else 3) / row_seconds / len(used), 100, 3000))
            deadline = time.time() + 2 * _PROBE_SECONDS if budget.timed else math.inf
            columns = {name: self._places[name] for name in used}
            self._futures["importance", ""] = submit(probes.permutation_importance, member, columns, n_rows, deadline)
        for backend, member in members.items():
            self._futures["predict_ms", backend] = submit(probes.prediction_time, member)

    def collect(self) -> Measured:
        """The report does without a measurement that failed or is late."""
        budget = self.setup.budget
        wait(self._futures.values(), timeout=max(budget.left(), 0) + 0.1 if budget.timed else None)
        constant = probes.baseline(Workshop(self.setup.problem), probes.CONSTANT, [])
        found: dict[str, dict[str, Any]] = {
            "baselines": {probes.CONSTANT: constant},
            "importance": {},
            "predict_ms": {},
        }
        for (kind, name), future in self._futures.items():
            if future.done() and not future.cancelled() and not future.exception() and future.result() is not None:
                found[kind][name] = future.result()
        return Measured(found["baselines"], found["importance"].get("", {}), found["predict_ms"])
