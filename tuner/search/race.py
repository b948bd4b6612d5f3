"""The standing of finished trials, and the pruning thresholds that it sets for running ones."""

import math
from collections.abc import Callable

import numpy as np
import optuna

from tuner.training.ensemble import Ensemble, choose_ensemble
from tuner.training.problem import Problem
from tuner.training.trial import Trial

_CONTENDERS = 20
_UNLIKE_MARGIN = 0.05  # a model this much worse than the best may still improve an ensemble
_FOLD_NOISE, _STANDING_NOISE = 0.5, 0.4  # over √rows: the share by which two like losses differ by chance
_TRIED_WEIGHT = 0.2  # at which a trial is tried in the ensemble
_HELPFUL = 0.05  # of that noise, the gain that keeps it running
_ENSEMBLE_STEPS = 8


class RacePruner(optuna.pruners.BasePruner):
    """Prunes a trial whose latest staged score is above the threshold that the race set for that stage."""

    def __init__(self) -> None:
        self.thresholds: dict[int, float] = {}

    def prune(self, study: optuna.Study, trial: optuna.trial.FrozenTrial) -> bool:
        threshold = self.thresholds.pop(trial.number, math.inf)
        return trial.last_step is not None and trial.intermediate_values[trial.last_step] > threshold


class Race:
    def __init__(self, problem: Problem, can_ship: Callable[[list[Trial]], bool]) -> None:
        self.problem, self.can_ship = problem, can_ship
        self.rows = problem.splits.validation_rows
        sizes = [len(fold.valid) for fold in problem.splits.folds]
        self._places = np.split(np.arange(len(self.rows)), np.cumsum(sizes)[:-1])
        self.contenders: list[Trial] = []  # best first
        self.ensemble: Ensemble | None = None

    def enter(self, trial: Trial) -> None:
        """Take in a complete trial. Those that drop out of contention free their predictions and model."""
        members = self.ensemble.trials if self.ensemble else []
        ranked = sorted([*self.contenders, trial], key=lambda other: other.loss)
        self.ensemble = choose_ensemble(
            self.problem,
            self.rows,
            list(dict.fromkeys([ranked[0], *members, trial])),
            self.can_ship,
            steps=_ENSEMBLE_STEPS,
        )
        self.contenders = [
            other for place, other in enumerate(ranked) if place < _CONTENDERS or other in self.ensemble.trials
        ]
        for other in set(ranked) - set(self.contenders):
            other.valid = other.holdout = other.member = None

    def limits_within(self, fold: int) -> dict[str, float]:
        """The loss that a fit on this fold must still be able to reach, and how long the leader boosted."""
        if not self.contenders:
            return {}
        places, leader = self._places[fold], self.contenders[0]
        threshold = self._above_leader(places, _UNLIKE_MARGIN + _FOLD_NOISE / math.sqrt(len(places)))
        return {"prune_above": threshold, "horizon": leader.params["learning_rate"] * leader.rounds}

    def standing(self, valid: dict[int, np.ndarray]) -> tuple[float, float]:
        """A trial's loss on the folds that it has finished, and the threshold that it must be under to go on."""
        places, raw = np.concatenate([self._places[fold] for fold in valid]), np.vstack(list(valid.values()))
        loss = self.problem.stopping_loss(self.rows[places], raw)
        if self.ensemble is None:
            return loss, math.inf
        noise = _STANDING_NOISE * math.sqrt(1 / len(places) - 1 / len(self.rows))
        combined = self.ensemble.valid()[places]
        before, after = (
            self.problem.stopping_loss(self.rows[places], mix)
            for mix in (combined, (1 - _TRIED_WEIGHT) * combined + _TRIED_WEIGHT * raw)
        )
        helps = after < before - _HELPFUL * noise * self.problem.scorer.stopping.metric.shortfall(before)
        return loss, math.inf if helps else self._above_leader(places, noise)

    def _above_leader(self, places: np.ndarray, margin: float) -> float:
        loss = self.problem.stopping_loss(self.rows[places], np.asarray(self.contenders[0].valid)[places])
        return loss + margin * self.problem.scorer.stopping.metric.shortfall(loss)
