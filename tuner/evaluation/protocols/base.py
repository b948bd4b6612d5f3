"""What a protocol declares, and the check that every one must pass."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from tuner.data.dataset import Dataset
from tuner.evaluation.splitting.parts import sample, training_sample
from tuner.evaluation.splitting.random_rows import MOST_HOLDOUT_ROWS
from tuner.evaluation.splitting.time_order import latest
from tuner.search.refit import Refitted
from tuner.search.setup import RefitTerms, Setup
from tuner.training.problem import Problem
from tuner.training.splits import Fold
from tuner.training.trial import Trial

RANDOM_ROWS, LATER_ROWS = "random_rows", "later_rows"
_BACKTEST_SAMPLE = 2  # times the trials' sample
_THRESHOLD_FOLDS = 5


class LeakError(AssertionError):
    """A fault in this package, never in its input."""


def assert_apart(groups: np.ndarray, trained: np.ndarray, scored: np.ndarray) -> None:
    has_trained = np.zeros(len(groups), bool)
    has_trained[groups[trained]] = True
    if shared := int(has_trained[groups[scored]].sum()):
        raise LeakError(f"{shared} scored rows, or their copies or groups, would train the model that scores them")


@dataclass(frozen=True)
class Scored:
    rows: np.ndarray
    raw: np.ndarray
    predictions: np.ndarray  # as the metric reads them, the decision threshold applied


class Protocol(ABC):
    name: ClassVar[str]
    calibrates_on_scored: ClassVar[bool] = True  # whether prediction intervals are made from the scored rows' errors
    averages_folds: ClassVar[bool] = False  # whether the fold models predict the scored rows together

    def __init__(self, data: Dataset, problem: Problem) -> None:
        self.data, self.problem, self.splits = data, problem, problem.splits
        for fold in self.splits.folds:
            assert_apart(problem.groups, fold.train, fold.valid)
            assert_apart(problem.groups, np.append(fold.train, fold.valid), fold.holdout)
        for fold in self.scoring_folds:
            assert_apart(problem.groups, fold.train, fold.holdout)

    @cached_property
    @abstractmethod
    def scoring_folds(self) -> list[Fold]:
        """Each part of the scored rows, as `holdout`, with the rows that train its scorers. Baselines get the same."""

    @property
    @abstractmethod
    def terms(self) -> RefitTerms: ...

    @property
    def score_name(self) -> str:
        if self.splits.is_time_ordered:
            return LATER_ROWS
        return f"new_{self.data.group_column}" if self.data.group_column else RANDOM_ROWS

    @property
    def description(self) -> str:
        """Completes "the score is measured on ..."."""
        if self.data.group_column:
            return f"a holdout of unseen {self.data.group_column!r} values"
        return "the holdout"

    @property
    def seen_share(self) -> float:
        """The rows that trained a scorer, as a share of those that train the model that ships."""
        return min(len(self.scoring_folds[0].train) / len(self.splits.refit), 1)

    def score(self, setup: Setup, refitted: Refitted) -> Scored:
        raw = {trial: self._output(trial, refitted) for trial in refitted.members}
        valid = refitted.calibration * refitted.ensemble.valid()
        return self.decided(self.splits.holdout, refitted.combined(raw), valid)

    def score_alone(self, trial: Trial, refitted: Refitted) -> Scored:
        """One configuration, on the same rows."""
        return self.decided(self.splits.holdout, self._output(trial, refitted), np.asarray(trial.valid))

    def _output(self, trial: Trial, refitted: Refitted) -> np.ndarray:
        rows, fitted = self.splits.holdout, refitted.fits.get(trial)
        if fitted is None or rows[0] in fitted.rows:
            return self.stand_in(trial, refitted)
        assert_apart(self.problem.groups, fitted.rows, rows)
        return fitted.member.raw_output(self.problem.matrix[rows])

    def stand_in(self, trial: Trial, refitted: Refitted) -> np.ndarray:
        """Output for the holdout in place of a member that has trained on it: that of its fold models."""
        return np.asarray(trial.holdout)

    @property
    def threshold_folds(self) -> list[Fold]:
        """What a baseline must predict for its decision threshold to be chosen as the champion's is."""
        if self.problem.scorer.metric.reads != "labels":
            return []
        return [Fold(fold.train, holdout=fold.valid) for fold in self.splits.folds[:_THRESHOLD_FOLDS]]

    def decided(self, rows: np.ndarray, raw: np.ndarray, valid: np.ndarray) -> Scored:
        """With the threshold that `valid` chooses, which is output for the first validation rows."""
        weights = self.problem.decision_weights(self.splits.validation_rows[: len(valid)], valid)
        return Scored(rows, raw, self.problem.scorer.predictions(raw, weights))

    def backtest(self, train: np.ndarray, held: np.ndarray) -> Fold:
        if self.splits.is_sampled:
            train = training_sample(self.data, train, _BACKTEST_SAMPLE * self.splits.trial_rows, self.problem.seed)
        return Fold(train, holdout=sample(self.data, held, MOST_HOLDOUT_ROWS, self.problem.seed))

    def later_rows_of_known_groups(self) -> dict[str, Fold]:
        """A second score, where later rows are harder and the user's `group` decides the first."""
        places, rows = self.data.places(self.data.time_column), self.splits.refit
        if self.problem.time is not None or not places:
            return {}
        held = latest(np.nan_to_num(self.data.matrix[:, places[0]], nan=-np.inf), rows)
        return {LATER_ROWS: self.backtest(np.setdiff1d(rows, held), held)} if len(held) < len(rows) else {}
