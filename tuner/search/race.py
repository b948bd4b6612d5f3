"""The standing of finished trials, and the bars that it sets for running ones."""

import math
from collections.abc import Callable

import numpy as np
import optuna

from tuner.training.blending import Blend, choose_blend
from tuner.training.problem import Problem
from tuner.training.trial import Trial

_CONTENDERS = 20
_UNLIKE_MARGIN = 0.05  # a model this much worse than the best may still improve a blend


class BarPruner(optuna.pruners.BasePruner):
    """Prunes a trial whose latest staged score is above the bar that the race set for that stage."""

    def __init__(self) -> None:
        self.bars: dict[int, float] = {}

    def prune(self, study: optuna.Study, trial: optuna.trial.FrozenTrial) -> bool:
        bar = self.bars.pop(trial.number, math.inf)
        return trial.last_step is not None and trial.intermediate_values[trial.last_step] > bar


class Race:
    def __init__(self, problem: Problem, can_ship: Callable[[list[Trial]], bool]) -> None:
        self.problem, self.can_ship = problem, can_ship
        self.rows = problem.validation_rows()
        sizes = [len(fold.valid) for fold in problem.splits.searches[0]]
        self._places = np.split(np.arange(len(self.rows)), np.cumsum(sizes)[:-1])
        self.contenders: list[Trial] = []  # best first
        self.blend: Blend | None = None

    def enter(self, trial: Trial) -> None:
        """Take in a complete trial. Those that drop out of contention free their predictions and model."""
        members = self.blend.trials if self.blend else []
        ranked = sorted([*self.contenders, trial], key=lambda other: other.loss)
        self.blend = choose_blend(
            self.problem, self.rows, list(dict.fromkeys([ranked[0], *members, trial])), self.can_ship, steps=8
        )
        self.contenders = [
            other for place, other in enumerate(ranked) if place < _CONTENDERS or other in self.blend.trials
        ]
        for other in set(ranked) - set(self.contenders):
            other.valid = other.untouched = other.member = None

    def limits_within(self, fold: int) -> dict[str, float]:
        """The loss that a fit on this fold must still be able to reach, and how long the leader boosted."""
        if not self.contenders:
            return {}
        places, leader = self._places[fold], self.contenders[0]
        bar = self._above_leader(places, _UNLIKE_MARGIN + 0.5 / math.sqrt(len(places)))
        return {"bar": bar, "horizon": leader.params["learning_rate"] * leader.rounds}

    def standing(self, valid: dict[int, np.ndarray]) -> tuple[float, float]:
        """A trial's loss on the folds that it has finished, and the bar that it must be under to go on."""
        places, raw = np.concatenate([self._places[fold] for fold in valid]), np.vstack(list(valid.values()))
        loss = self.problem.guide_loss(self.rows[places], raw)
        if self.blend is None:
            return loss, math.inf
        noise = 0.4 * math.sqrt(1 / len(places) - 1 / len(self.rows))
        blended = self.blend.valid()[places]
        before, after = (
            self.problem.guide_loss(self.rows[places], mix) for mix in (blended, 0.8 * blended + 0.2 * raw)
        )
        helps = after < before - 0.05 * noise * self.problem.scorer.guide.metric.shortfall(before)
        return loss, math.inf if helps else self._above_leader(places, noise)

    def _above_leader(self, places: np.ndarray, margin: float) -> float:
        loss = self.problem.guide_loss(self.rows[places], np.asarray(self.contenders[0].valid)[places])
        return loss + margin * self.problem.scorer.guide.metric.shortfall(loss)
