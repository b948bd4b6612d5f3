"""From the search's contenders to the two models that ship, refitted on all rows."""

import math
import time
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

from tuner.backends.base import Params
from tuner.data.dataset import Dataset
from tuner.errors import TunerError
from tuner.runtime.member import Member
from tuner.runtime.model import Model
from tuner.search.engine import Search
from tuner.search.shipping import member_bytes, predict_ms
from tuner.training.blending import Blend, choose_blend, error_quantiles, sharpness
from tuner.training.fitting import Fit, Job, fit
from tuner.training.problem import Problem
from tuner.training.stopping import Stopping
from tuner.training.trial import Trial

_INTERRUPTED_SECONDS = 20.0
_GRACE_SECONDS = 0.4
_REFINING_MARGIN = 1.25  # fits overrun their estimates, and a missed one loses more than a finer one gains
_REFINEMENTS = (4, 3, 2.4, 1.9, 1.5, 1.2, 1, 0.8, 0.6, 0.45, 0.3, 0.2, 0.1)


@dataclass(frozen=True)
class Winners:
    champion: Model
    single: Model
    best_params: Params
    not_refitted: int  # members that ship as their first fold's model
    is_hurried: bool  # the final fits were coarser than the trials that they repeat


class Finals:
    """Chooses the blend and starts its refits. `winners` waits for them."""

    def __init__(self, search: Search, other_seconds: float, rivals: list[Blend]) -> None:
        """One of `rivals` ships in place of the search's own blend if it is better on the folds."""
        self.search, self.problem, self.shipping = search, search.problem, search.shipping
        budget, self.pool = search.budget, search.setup.pool
        seconds = max(budget.left() - other_seconds, 0.05)
        if budget.interrupted.is_set():
            seconds = min(max(seconds, 2), _INTERRUPTED_SECONDS)
        self.deadline = time.time() + other_seconds + 1.02 * seconds + _GRACE_SECONDS

        def can_ship(trials: list[Trial]) -> bool:
            return self.shipping.allows(trials, 0.9 * seconds)

        own = choose_blend(self.problem, search.race.rows, search.race.contenders, can_ship)
        blends = [own, *(rival for rival in rivals if can_ship(rival.trials))]
        self.blend = min(blends, key=lambda blend: self.problem.loss(search.race.rows, blend.valid()))
        self.best = search.race.contenders[0] if self.blend is own else min(self.blend.trials, key=lambda t: t.loss)
        for trial in self.blend.trials:
            search.adopt(trial)
        # Sums over several threads do not repeat exactly, and small tables gain nothing from them.
        may_thread = budget.timed and not search.config.scheduler and len(self.problem.target) > 5000
        self._threads = max(self.pool.size // len(self.blend.trials), 1) if may_thread else 1
        self._refined = refined = self._affordable_refinement(seconds * self._threads**0.7)
        self.params = {trial: self.shipping.refined_params(trial, refined) for trial in self.blend.trials}
        longest_first = sorted(self.blend.trials, key=lambda trial: -self.shipping.refit_seconds(trial, refined))
        # The heaviest member starts at once, so that it is never the one that the deadline cuts.
        order = dict.fromkeys([self.blend.trials[0], *longest_first])
        self._refits = {trial: self._submit(self.params[trial]) for trial in order}

    def _affordable_refinement(self, seconds: float) -> float:
        for step in _REFINEMENTS:
            allowed = seconds / _REFINING_MARGIN if step > 1 else seconds + _GRACE_SECONDS / 2
            if self.shipping.wall_seconds(self.blend.trials, step) <= allowed:
                return step
        return _REFINEMENTS[-1]

    def _submit(self, params: Params) -> Future[Fit]:
        stopping = Stopping(params["n_estimators"], early=False, deadline=self.deadline)
        return self.pool.submit(fit, Job(params, stopping, threads=self._threads))

    def winners(self, data: Dataset) -> Winners:
        members = {trial: self._refitted(trial) for trial in self.blend.trials}
        if not self._within_limits([member for member in members.values() if member]):
            members = dict.fromkeys(members)
        shipped = {trial: member or trial.member for trial, member in members.items()}
        if not all(shipped.values()):
            raise TunerError("The time ran out in the final fit. Run the study again with a larger time_budget.")
        if members[self.best] is None:
            self.params[self.best] = self.best.params | {"n_estimators": self.best.fold_rounds[0]}
        champion, single = (
            assembled(self.problem, data, blend, shipped) for blend in (self.blend, Blend([self.best], [1.0]))
        )
        not_refitted = sum(member is None for member in members.values())
        best_params = dict.fromkeys(("backend", "loss", "learning_rate", "n_estimators")) | self.params[self.best]
        return Winners(champion, single, best_params, not_refitted, not_refitted > 0 or self._refined < 0.8)

    def _refitted(self, trial: Trial) -> Member | None:
        patience = max(self.deadline - time.time(), 0) + 0.3 + 0.03 * self.search.budget.total
        try:
            result = self._refits[trial].result(patience if math.isfinite(patience) else None)
        except Exception:
            return None
        params = self.params[trial]
        progress = result.rounds * params["learning_rate"] / (trial.rounds * trial.params["learning_rate"])
        if progress < 0.7 and trial.member:
            return None
        params["n_estimators"] = result.rounds
        return result.member

    def _within_limits(self, members: list[Member]) -> bool:
        milliseconds = (
            sum(predict_ms(member, self.problem.matrix) for member in members)
            if self.search.config.max_predict_ms
            else 0
        )
        return self.shipping.load_of(milliseconds, sum(map(member_bytes, members))) <= 1


def assembled(problem: Problem, data: Dataset, blend: Blend, members: dict[Trial, Any]) -> Model:
    """A model of the blend's members, calibrated on their out-of-fold output."""
    rows, raw = problem.validation_rows(), blend.valid()
    factor = sharpness(problem, rows, raw) if len(blend.trials) > 1 else 1.0
    weighted = [
        replace(members[trial], weight=weight * factor)
        for trial, weight in zip(blend.trials, blend.weights, strict=True)
    ]
    tilt = problem.scorer.best_tilt(problem.target[rows], raw * factor, problem.weights(rows))
    intervals = None if data.classes else error_quantiles(problem.target[rows], raw[:, 0])
    about = {"target": data.target_name, "hides_rare_rows": True}
    return Model(data.schema, weighted, data.classes, tilt, intervals, problem.scorer.metric.floor, about)
