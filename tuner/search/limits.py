"""Whether a model is within the study's limits on size and prediction time."""

import math
import time
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from tuner.backends.base import Params
from tuner.config import StudyConfig
from tuner.runtime.member import Member
from tuner.schedule.policy import POLICY
from tuner.schedule.refits import Refits
from tuner.training.trial import Trial

_SAFETY = 1.15  # a refit's trees are larger than a fold's
_SMALLER_LOAD = 0.7  # what a shrunken configuration aims at
_SMALLER_ROUNDS = 0.8
_PLAIN_BELOW = 0.3  # of its size, a model has no room for an encoding's table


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


@dataclass(frozen=True)
class Limits:
    """A load is the larger of the shares of the two limits that a model takes."""

    config: StudyConfig
    matrix: np.ndarray
    refits: Refits

    def milliseconds(self, member: Member) -> float:
        return predict_ms(member, self.matrix) if self.config.max_predict_ms else math.nan

    def _load(self, milliseconds: float, size: float) -> float:
        time_share = milliseconds / self.config.max_predict_ms if self.config.max_predict_ms else 0
        return max(time_share, size / 1e6 / (self.config.max_model_mb or math.inf))

    def load(self, trials: list[Trial]) -> float:
        """Of these trials' refits, as far as their first folds tell."""
        growths = [_SAFETY * self.refits.params(trial)["n_estimators"] / trial.fold_rounds[0] for trial in trials]
        measures = np.array([(trial.predict_ms, trial.model_bytes) for trial in trials])
        return self._load(*np.maximum(growths, 1) @ measures)

    def are_kept_by(self, members: list[Member]) -> bool:
        return self._load(sum(map(self.milliseconds, members)), sum(map(member_bytes, members))) <= 1

    def smaller(self, trial: Trial) -> Params:
        """A configuration like the trial's that should be within the limits."""
        params, share = trial.params, _SMALLER_LOAD / self.load([trial])
        leaves = min(params.get("max_leaves", 64), 2 ** params.get("max_depth", 6))
        rounds = max(int(trial.rounds * self.refits.growth() * math.sqrt(share) * _SMALLER_ROUNDS), 1)
        changes = {
            "derived": "none",
            "encoding": "native" if share < _PLAIN_BELOW else params["encoding"],
            "max_leaves": max(round(leaves * math.sqrt(share)), 2),
            "n_estimators": rounds,
            "learning_rate": min(params["learning_rate"] * trial.rounds / rounds, POLICY.coarsest_rate),
        }
        return params | {name: value for name, value in changes.items() if name not in self.config.space}
