"""What a blend would cost to refit and to use, and whether that is within the study's limits."""

import math
import time

import numpy as np
from threadpoolctl import threadpool_limits

from tuner.backends.base import Params
from tuner.config import StudyConfig
from tuner.runtime.member import Member
from tuner.search.costs import Costs
from tuner.training.problem import Problem
from tuner.training.trial import Trial

_SAFETY = 1.15
_FINE_RATE = 0.02  # below this, a lower learning rate gains little


def member_bytes(member: Member) -> int:
    steps = [*member.features.steps, member.features.start]
    arrays = [value for step in steps for value in vars(step).values() if isinstance(value, np.ndarray)]
    return len(member.booster.content) + sum(array.nbytes + 250 for array in arrays) + 1000


def predict_ms(member: Member, matrix: np.ndarray, rows: int = 1000) -> float:
    """Milliseconds of one core for 1,000 rows."""
    sample, timings = matrix[np.arange(rows) % len(matrix)], []
    with threadpool_limits(1):
        for _ in range(3):
            started = time.thread_time()
            member.raw_output(sample)
            timings.append(time.thread_time() - started)
    return 1e6 * min(timings) / rows


class Shipping:
    def __init__(self, config: StudyConfig, problem: Problem, costs: Costs, workers: int) -> None:
        self.config, self.problem, self.costs, self.workers = config, problem, costs, workers
        self.train_rows = int(np.mean([len(fold.train) for fold in problem.splits.searches[0]]))
        self.growth = (len(problem.splits.refit) / self.train_rows) ** 0.4  # more rows bear more rounds

    def final_params(self, trial: Trial) -> Params:
        most_rounds = max(self.config.max_rounds, trial.rounds)  # a champion's member was made under its own cap
        rounds = min(max(round(trial.rounds * self.growth), 1), most_rounds)
        return {"n_estimators": rounds} | trial.params

    def refinement(self, trial: Trial, at_most: float) -> float:
        """By how much the final fit lowers the learning rate and raises the rounds. Under 1 if time is short."""
        params, config = self.final_params(trial), self.config
        if (
            not self.costs.timed
            or "n_estimators" in trial.params
            or "learning_rate" in config.space
            or config.candidates
        ):
            return 1.0
        most_rounds = min(self.costs.most_rounds * (2 if self.problem.splits.is_sampled else 1.3), config.max_rounds)
        useful = min(params["learning_rate"] / _FINE_RATE, most_rounds / params["n_estimators"], 4)
        useful = 1.0 if config.max_predict_ms or config.max_model_mb or useful < 1.2 else useful
        return max(min(useful, at_most), params["learning_rate"] / 0.5)

    def refined_params(self, trial: Trial, at_most: float) -> Params:
        params, factor = self.final_params(trial), self.refinement(trial, at_most)
        rate, rounds = float(f"{params['learning_rate'] / factor:.3g}"), max(round(params["n_estimators"] * factor), 1)
        return params if factor == 1 else params | {"learning_rate": rate, "n_estimators": rounds}

    def refit_seconds(self, trial: Trial, refined: float = 1.0) -> float:
        params, rows = self.final_params(trial), len(self.problem.splits.refit)
        slowdown = self.costs.round_seconds(params, rows) / self.costs.round_seconds(params, self.train_rows)
        # A trial's rounds also scored its validation rows.
        boosting = 0.92 * trial.round_seconds * slowdown * params["n_estimators"] * self.refinement(trial, refined)
        return self.costs.setup_seconds(params, rows) + boosting

    def wall_seconds(self, trials: list[Trial], refined: float = 1.0) -> float:
        lanes = [0.0] * self.workers
        for seconds in sorted((self.refit_seconds(trial, refined) for trial in trials), reverse=True):
            lanes[lanes.index(min(lanes))] += seconds
        return max(lanes)

    def measure(self, trial: Trial, member: Member) -> None:
        trial.model_bytes = member_bytes(member)
        if self.config.max_predict_ms:
            trial.predict_ms = predict_ms(member, self.problem.matrix)

    def load_of(self, milliseconds: float, size: float) -> float:
        """The larger of the shares of the two limits that these figures take."""
        time_share = milliseconds / self.config.max_predict_ms if self.config.max_predict_ms else 0
        return max(time_share, size / 1e6 / (self.config.max_model_mb or math.inf))

    def load(self, trials: list[Trial]) -> float:
        factors = [_SAFETY * self.final_params(trial)["n_estimators"] / trial.fold_rounds[0] for trial in trials]
        milliseconds, size = np.maximum(factors, 1) @ np.array(
            [(trial.predict_ms, trial.model_bytes) for trial in trials]
        )
        return self.load_of(milliseconds, size)

    def allows(self, trials: list[Trial], seconds: float) -> bool:
        if len(trials) > self.config.max_members or self.load(trials) > 1:
            return False
        # The best trial is refitted in any case, so whatever fits beside it is free.
        return math.isinf(seconds) or self.wall_seconds(trials) <= max(
            seconds, self.wall_seconds([min(trials, key=lambda trial: trial.loss)])
        )

    def smaller(self, trial: Trial) -> Params:
        """A configuration like the trial's that should be within the limits."""
        params, share = trial.params, 0.7 / self.load([trial])
        leaves = min(params.get("max_leaves", 64), 2 ** params["max_depth"])
        fewer_leaves = max(round(leaves * math.sqrt(share)), 2)
        rounds = max(int(trial.rounds * self.growth * math.sqrt(share) * 0.8), 1)
        rate = min(params["learning_rate"] * trial.rounds / rounds, 0.5)
        plain = {"derived": "none", "encoding": "native" if share < 0.3 else params["encoding"]}
        changes = plain | {"max_leaves": fewer_leaves, "n_estimators": rounds, "learning_rate": rate}
        return params | {name: value for name, value in changes.items() if name not in self.config.space}
