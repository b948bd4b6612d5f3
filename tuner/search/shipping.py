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
        rounds = min(max(round(trial.rounds * self.growth), 1), self.config.max_rounds)
        return {"n_estimators": rounds} | trial.params

    def refit_seconds(self, trial: Trial) -> tuple[float, float]:
        """The set-up, and the boosting."""
        params, rows = self.final_params(trial), len(self.problem.splits.refit)
        per_round = (
            trial.round_seconds
            * self.costs.round_seconds(params, rows)
            / self.costs.round_seconds(params, self.train_rows)
        )
        return self.costs.setup_seconds(params, rows), 1.05 * per_round * params["n_estimators"]

    def wall_seconds(self, trials: list[Trial]) -> float:
        lanes = [0.0] * self.workers
        for seconds in sorted((sum(self.refit_seconds(trial)) for trial in trials), reverse=True):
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
        return params | plain | {"max_leaves": fewer_leaves, "n_estimators": rounds, "learning_rate": rate}
