"""Every validation row is scored, where a holdout would tell too little or the folds are the user's.

The rows fall into parts. A part is predicted by fold models that did not train on it, at the rounds that the other
folds chose, in an ensemble and with a threshold that the other parts chose. It needs no fit beyond the search's own.
"""

from functools import cached_property

import numpy as np

from tuner.evaluation.protocols.base import Protocol, Scored
from tuner.schedule.plan import PARTS
from tuner.search.refit import Refitted
from tuner.search.setup import RefitTerms, Setup
from tuner.training.ensemble import Ensemble, choose_ensemble, sharpness
from tuner.training.splits import Fold
from tuner.training.trial import Trial

_SHORT_LIST, _STEPS = 8, 5  # a smaller choice than the real one, since it is made once for each part


class CrossValidation(Protocol):
    name = "cross_validation"

    @cached_property
    def _firsts(self) -> np.ndarray:
        """The places, among the validation rows, at which each row first comes."""
        return np.sort(np.unique(self.splits.validation_rows, return_index=True)[1])

    @cached_property
    def _folds(self) -> np.ndarray:
        """The fold of each of those."""
        sizes = [len(fold.valid) for fold in self.splits.folds]
        return np.repeat(np.arange(len(sizes)), sizes)[self._firsts]

    @cached_property
    def scoring_folds(self) -> list[Fold]:
        rows, folds = self.splits.validation_rows[self._firsts], self.splits.folds
        return [Fold(folds[number].train, holdout=rows[self._folds == number]) for number in np.unique(self._folds)]

    @property
    def description(self) -> str:
        if self.data.group_column:
            return f"unseen {self.data.group_column!r} values, by cross-validation"
        return "out-of-fold rows, by cross-validation"

    @property
    def terms(self) -> RefitTerms:
        return RefitTerms(None, self.later_rows_of_known_groups())

    @property
    def threshold_folds(self) -> list[Fold]:
        return []

    def score(self, setup: Setup, refitted: Refitted) -> Scored:
        valid_rows, parts = self.splits.validation_rows, self._folds % PARTS
        rows, raw = valid_rows[self._firsts], np.zeros((len(self._firsts), self.problem.outputs))
        for part in np.unique(parts):
            others = np.flatnonzero(~np.isin(valid_rows, rows[parts == part]))
            ensemble, calibration = self._chosen_on(others, setup, refitted)
            raw[parts == part] = calibration * ensemble.holdout()[self._firsts[parts == part]]
        return self.decided(rows, raw, raw)

    def score_alone(self, trial: Trial, refitted: Refitted) -> Scored:
        raw = np.asarray(trial.holdout)[self._firsts]
        return self.decided(self.splits.validation_rows[self._firsts], raw, raw)

    def _chosen_on(self, places: np.ndarray, setup: Setup, refitted: Refitted) -> tuple[Ensemble, float]:
        problem, rows = self.problem, self.splits.validation_rows[places]
        if not len(places):  # every fold of the user's validates the same rows
            return refitted.ensemble, 1.0
        ranked = sorted(refitted.candidates, key=lambda trial: problem.loss(rows, np.asarray(trial.valid)[places]))
        ensemble = choose_ensemble(
            problem,
            rows,
            ranked[:_SHORT_LIST],
            lambda trials: setup.can_ship(trials, refitted.ensemble_seconds, refitted.single),
            _STEPS,
            places,
        )
        return ensemble, sharpness(problem, rows, ensemble.valid()[places]) if len(ensemble.trials) > 1 else 1.0

    def decided(self, rows: np.ndarray, raw: np.ndarray, valid: np.ndarray) -> Scored:
        predictions = self.problem.scorer.predictions(raw).copy()
        parts = self._folds % PARTS if len(rows) == len(self._folds) else np.arange(len(rows)) % PARTS
        for part in np.unique(parts):
            is_own = parts == part
            if not is_own.all():
                weights = self.problem.decision_weights(rows[~is_own], raw[~is_own])
                predictions[is_own] = self.problem.scorer.predictions(raw[is_own], weights)
        return Scored(rows, raw, predictions)
