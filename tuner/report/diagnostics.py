"""The report's extra work: what a budget affords of it, sent to the workers and collected."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import numpy as np

from tuner.data.dataset import Dataset
from tuner.report import probes
from tuner.runtime.member import Member
from tuner.runtime.model import Model
from tuner.search.costs import TYPICAL
from tuner.search.engine import Setup
from tuner.training.trial import Trial

_BUDGET_SHARE = 0.02
_MOST_COLUMNS = 25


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
        self._affordable = _BUDGET_SHARE * budget.total * setup.pool.size
        rows = len(splits.searches[0][0].train)
        untuned = 100 * setup.costs.round_seconds(TYPICAL, rows) * len(splits.judged)
        forest = 100 * rows * math.log2(rows + 1) * data.matrix.shape[1] * 1.5e-8 * len(splits.judged)
        costs = {probes.CONSTANT: 0.0, probes.LINEAR: 0.0}
        if data.suspects:
            costs[probes.WITHOUT_SUSPECTS] = untuned
        if untuned < 1.5 * self._affordable:
            costs[probes.UNTUNED] = untuned
        if deep or (budget.timed and budget.has_full_report and forest < self._affordable / 2):
            costs[probes.FOREST] = forest
        self._baselines = list(costs)
        self.seconds = min(sum(costs.values()) / setup.pool.size + 0.4 * budget.has_full_report, 0.1 * budget.total)
        self._futures: dict[tuple[str, str], Future[Any]] = {}

    def start(self, trials: list[Trial], member_of: Callable[[Trial], Member | None]) -> None:
        budget, schema, submit = self.setup.budget, self.data.schema, self.setup.pool.submit
        deadline = max(budget.fitting_ends, time.time()) + 0.3
        places = {name: np.flatnonzero(schema.sources == place).tolist() for place, name in enumerate(schema.names)}
        for name in self._baselines:
            hidden = (
                [place for column in self.data.suspects for place in places[column]]
                if name == probes.WITHOUT_SUSPECTS
                else []
            )
            self._futures["baselines", name] = submit(
                probes.baseline, name, hidden, deadline + 1 if hidden else deadline
            )
        if not budget.has_full_report or budget.interrupted.is_set():
            return
        leaders = best_by_backend(trials)
        members = {backend: member for backend, trial in leaders.items() if (member := member_of(trial))}
        for backend, member in list(members.items())[:1]:
            used = Model(schema, [member]).importances().sort_values(ascending=False).index[:_MOST_COLUMNS]
            row_seconds = 4e-8 * leaders[backend].rounds * self.setup.problem.outputs + 2e-5 * len(
                member.features.steps
            )
            n_rows = int(np.clip((0.6 if budget.timed else 2) / row_seconds / len(used), 100, 3000))
            self._futures["importance", ""] = submit(
                probes.permutation_importance, member, {name: places[name] for name in used}, n_rows, deadline
            )
        for backend, member in members.items():
            self._futures["predict_ms", backend] = submit(probes.prediction_time, member)

    def collect(self) -> Measured:
        found: dict[str, dict[str, Any]] = {"baselines": {}, "importance": {}, "predict_ms": {}}
        for (kind, name), future in self._futures.items():
            # The report does without a measurement that failed, but the verdict needs the constant.
            if (name == probes.CONSTANT or not future.exception()) and (value := future.result()) is not None:
                found[kind][name] = value
        return Measured(found["baselines"], found["importance"].get("", {}), found["predict_ms"])
