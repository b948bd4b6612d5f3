"""The refits: their rounds and rate, what they cost, and when they must end."""

import math
from dataclasses import dataclass, replace

from tuner.backends.base import Params
from tuner.config import StudyConfig
from tuner.schedule.budget import Budget
from tuner.schedule.costs import Costs
from tuner.schedule.policy import POLICY
from tuner.training.trial import Trial


@dataclass(frozen=True)
class RefitWindow:
    seconds: float  # that the refits have
    deadline: float  # at which they stop boosting
    gives_up: float  # after which they are no longer waited for

    @classmethod
    def at(cls, now: float, budget: Budget, probe_seconds: float, is_interrupted: bool) -> RefitWindow:
        seconds = max(budget.left(now) - probe_seconds, POLICY.least_refit_seconds)
        if is_interrupted:
            least, most = POLICY.interrupted_seconds
            seconds = min(max(seconds, least), most)
        deadline = now + probe_seconds + POLICY.overrun * seconds + POLICY.grace_seconds
        return cls(seconds, deadline, deadline + POLICY.delivery_seconds + POLICY.delivery_share * budget.total)

    @property
    def ensemble_seconds(self) -> float:
        return POLICY.ensemble_share * self.seconds

    def allows(self, seconds: float, refinement: float, threads: int) -> bool:
        """Whether refits fit, if they take `seconds` on one thread each."""
        available = self.seconds * threads**POLICY.thread_gain
        if refinement > 1:
            return seconds <= available / POLICY.refining_margin
        return seconds <= available + POLICY.grace_seconds / 2


@dataclass(frozen=True)
class Refits:
    """A refinement multiplies a trial's rounds and divides its learning rate. It is under 1 if time is short."""

    config: StudyConfig
    costs: Costs
    workers: int
    trial_rows: int
    refit_rows: int
    backtest_rows: tuple[int, ...] = ()  # of each further fit that a member needs for its scores
    is_sampled: bool = False
    is_length_stated: bool = False  # the user has set rates or rounds
    is_exact: bool = False  # a refit has its trial's parameters, as scikit-learn's searches promise
    single_backtest_rows: tuple[int, ...] = ()
    single: Trial | None = None  # refitted too, whether or not it is a member

    def beside(self, single: Trial | None) -> Refits:
        return replace(self, single=single)

    def _with_single(self, trials: list[Trial]) -> list[Trial]:
        return trials if self.single is None or self.single in trials else [*trials, self.single]

    def params(self, trial: Trial, refinement: float = 1.0, rows: int | None = None) -> Params:
        """For a fit on `rows`, by default all of the refit's."""
        params, factor = self._unrefined(trial, rows), self.usable(trial, refinement)
        if factor == 1:
            return params
        rate = float(f"{params['learning_rate'] / factor:.3g}")
        return params | {"learning_rate": rate, "n_estimators": max(round(params["n_estimators"] * factor), 1)}

    def growth(self, rows: int | None = None) -> float:
        """More rows bear more rounds."""
        return 1.0 if self.is_exact else ((rows or self.refit_rows) / self.trial_rows) ** POLICY.rounds_growth

    def _unrefined(self, trial: Trial, rows: int | None = None) -> Params:
        most_rounds = max(self.config.max_rounds, trial.rounds)  # a champion's member was made under its own cap
        return {"n_estimators": min(max(round(trial.rounds * self.growth(rows)), 1), most_rounds)} | trial.params

    def usable(self, trial: Trial, refinement: float) -> float:
        """As much of a refinement as this trial can use."""
        config, budget = self.config, self.costs.budget
        if "n_estimators" in trial.params or self.is_length_stated or self.is_exact or not budget.timed:
            return 1.0
        params = self._unrefined(trial)
        stretch = POLICY.sampled_refit_rounds if self.is_sampled else POLICY.refit_rounds
        most_rounds = min(budget.most_rounds * stretch, config.max_rounds)
        useful = min(
            params["learning_rate"] / POLICY.fine_rate, most_rounds / params["n_estimators"], max(POLICY.refinements)
        )
        if config.max_predict_ms or config.max_model_mb or useful < POLICY.least_refinement:
            useful = 1.0
        return max(min(useful, refinement), params["learning_rate"] / POLICY.coarsest_rate)

    def seconds(self, trial: Trial, refinement: float = 1.0, rows: int | None = None) -> float:
        params, rows = self.params(trial, refinement, rows), rows or self.refit_rows
        slowdown = self.costs.round_seconds(params, rows) / self.costs.round_seconds(params, self.trial_rows)
        per_round = POLICY.unwatched_round * trial.round_seconds * slowdown
        return self.costs.setup_seconds(params, rows) + per_round * params["n_estimators"]

    def refined_rate(self, trial: Trial, seconds: float) -> float | None:
        """The lowest useful rate at which its folds, and then its refit, take `seconds`; None if that gains little."""
        n_folds, rate = len(trial.fold_rounds), trial.params["learning_rate"]
        needed = math.ceil(n_folds / self.workers) * trial.seconds / n_folds + self.seconds(trial)
        affordable = seconds / (POLICY.refining_margin * needed)
        factor = min(affordable, rate / POLICY.fine_rate, self.config.max_rounds / trial.rounds)
        return float(f"{rate / factor:.3g}") if factor >= POLICY.least_refinement else None

    def in_order(self, trials: list[Trial], refinement: float) -> list[Trial]:
        """The heaviest member, which is given first, and then the slowest first."""
        return [trials[0], *sorted(self._with_single(trials)[1:], key=lambda trial: -self.seconds(trial, refinement))]

    def wall_seconds(self, trials: list[Trial], refinement: float = 1.0) -> float:
        jobs = [self.seconds(trial, refinement) for trial in self.in_order(trials, refinement)]
        jobs += [self.seconds(trial, min(refinement, 1), rows) for rows in self.backtest_rows for trial in trials]
        for single in self._with_single(trials)[len(trials) :]:
            jobs += [self.seconds(single, min(refinement, 1), rows) for rows in self.single_backtest_rows]
        lanes = [0.0] * self.workers
        for seconds in jobs:
            lanes[lanes.index(min(lanes))] += seconds
        return max(lanes)

    def fit_within(self, trials: list[Trial], seconds: float) -> bool:
        if math.isinf(seconds):
            return True
        # The best trial is refitted in any case, so whatever fits beside it is free.
        best = min(trials, key=lambda trial: trial.loss)
        return self.wall_seconds(trials) <= max(seconds, self.wall_seconds([best]))

    def threads(self, trials: list[Trial]) -> int:
        """Sums over several threads do not repeat exactly, so a run without a clock uses one."""
        if self.costs.budget.timed and not self.config.scheduler and self.refit_rows > POLICY.threaded_rows:
            return max(self.workers // (len(self._with_single(trials)) * (1 + len(self.backtest_rows))), 1)
        return 1

    def refinement(self, trials: list[Trial], window: RefitWindow, may_be_coarse: bool) -> float:
        """The finest that the window allows, or else the coarsest."""
        steps = [step for step in POLICY.refinements if may_be_coarse or step >= POLICY.coarse_below]
        for step in steps:
            if window.allows(self.wall_seconds(trials, step), step, self.threads(trials)):
                return step
        return min(steps)
