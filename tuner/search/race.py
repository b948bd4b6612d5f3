"""The standing of finished trials, and the pruning thresholds that it sets for running ones."""

import math
from collections.abc import Callable

import numpy as np
import optuna

from tuner.backends.base import Params
from tuner.backends.natives import is_plain
from tuner.search.attempt import Attempt
from tuner.training.ensemble import Ensemble, choose_ensemble
from tuner.training.problem import Problem
from tuner.training.trial import Trial, best_by_backend

_CONTENDERS = 20
_UNLIKE_MARGIN = 0.05  # a model this much worse than the best may still improve an ensemble
_FOLD_NOISE, _STANDING_NOISE = 0.5, 0.4  # over √rows: the share by which two like losses differ by chance
_TRIED_WEIGHT = 0.2  # at which a trial is tried in the ensemble
_HELPFUL = 0.05  # of that noise, the gain that keeps it running
_ENSEMBLE_STEPS = 8


class Race:
    def __init__(self, problem: Problem, can_ship: Callable[[list[Trial]], bool], has_ensembles: bool) -> None:
        self.problem, self.can_ship, self.has_ensembles = problem, can_ship, has_ensembles
        self.rows = problem.splits.validation_rows
        sizes = [len(fold.valid) for fold in problem.splits.folds]
        self._places = np.split(np.arange(len(self.rows)), np.cumsum(sizes)[:-1])
        # Without a tuned threshold, class weights can spoil the log loss of the very trial whose labels are best.
        self._scorer = problem.scorer.stopping if problem.scorer.tunes_threshold else problem.scorer
        self.contenders: list[Trial] = []  # best first
        self.ensemble: Ensemble | None = None
        self.plain: dict[str, Trial] = {}  # each backend's best plain booster, the best first

    def enter(self, trial: Trial) -> None:
        """Take in a complete trial. Those that drop out of contention free their predictions and model."""
        if trial.is_plain:
            self.enter_plain(trial)
        members = self.ensemble.trials if self.ensemble else []
        ranked = sorted([*self.contenders, trial], key=lambda other: other.loss)
        self.ensemble = choose_ensemble(
            self.problem,
            self.rows,
            list(dict.fromkeys([ranked[0], *members, trial])),
            self.can_ship,
            steps=_ENSEMBLE_STEPS,
        )
        kept = {*self.ensemble.trials, *self.plain.values()}
        self.contenders = [other for place, other in enumerate(ranked) if place < _CONTENDERS or other in kept]
        for other in set(ranked) - set(self.contenders):
            other.valid = other.holdout = other.member = None

    def enter_plain(self, trial: Trial) -> None:
        self.plain = best_by_backend([*self.plain.values(), trial])

    @property
    def single(self) -> Trial | None:
        return next(iter(self.plain.values()), None)

    def plain_leaders(self, count: int) -> list[Trial]:
        return [trial for trial in self.contenders if trial.is_plain][:count]

    def _rival(self, params: Params) -> Trial | None:
        """What a trial must keep up with. Each backend's first plain booster runs to its end."""
        if is_plain(params):
            return self.single if params["backend"] in self.plain else None
        return next(iter(self.contenders), None)

    def limits_within(self, fold: int, params: Params) -> dict[str, float]:
        """The loss that a fit on this fold must still be able to reach, and how long its rival boosted."""
        places, rival = self._places[fold], self._rival(params)
        if rival is None or self._scorer.metric.reads == "labels":
            return {}
        threshold = self._above(rival, places, _UNLIKE_MARGIN + _FOLD_NOISE / math.sqrt(len(places)))
        return {"prune_above": threshold, "horizon": rival.params["learning_rate"] * rival.rounds}

    def loss_so_far(self, valid: dict[int, np.ndarray]) -> float:
        """`valid` is a trial's output for the folds that it has finished."""
        places = np.concatenate([self._places[fold] for fold in valid])
        return self.problem.stopping_loss(self.rows[places], np.vstack(list(valid.values())))

    def is_behind(self, params: Params, valid: dict[int, np.ndarray]) -> bool:
        """Whether it trails its rival by more than noise, and would not help the ensemble either."""
        rival = self._rival(params)
        if rival is None or self.ensemble is None:
            return False
        places, raw = np.concatenate([self._places[fold] for fold in valid]), np.vstack(list(valid.values()))
        noise = _STANDING_NOISE * math.sqrt(1 / len(places) - 1 / len(self.rows))
        if self._loss(places, raw) <= self._above(rival, places, noise):
            return False
        if not self.has_ensembles:
            return True
        combined = self.ensemble.valid()[places]
        before, after = (
            self.problem.stopping_loss(self.rows[places], mix)
            for mix in (combined, (1 - _TRIED_WEIGHT) * combined + _TRIED_WEIGHT * raw)
        )
        return after >= before - _HELPFUL * noise * self.problem.scorer.stopping.metric.shortfall(before)

    def _above(self, rival: Trial, places: np.ndarray, margin: float) -> float:
        loss = self._loss(places, np.asarray(rival.valid)[places])
        return loss + margin * self._scorer.metric.shortfall(loss)

    def _loss(self, places: np.ndarray, raw: np.ndarray) -> float:
        return self.problem.loss(self.rows[places], raw, self._scorer)


class RacePruner(optuna.pruners.BasePruner):
    """Our rule between folds. It compares predictions row by row, which a trial's reported scores cannot."""

    def __init__(self, race: Race) -> None:
        self.race: Race | None = race  # None once the search is over
        self.running: dict[int, Attempt] = {}  # by Optuna's number

    def prune(self, study: optuna.Study, trial: optuna.trial.FrozenTrial) -> bool:
        attempt = self.running.get(trial.number)
        return attempt is not None and self.race is not None and self.race.is_behind(attempt.params, attempt.valid)
