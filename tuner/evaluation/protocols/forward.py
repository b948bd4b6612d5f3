"""The latest rows are held out. Each member is fitted twice: on all rows to ship, and on the earlier ones to score."""

from functools import cached_property

import numpy as np

from tuner.evaluation.protocols.base import LATER_ROWS, RANDOM_ROWS, LeakError, Protocol, assert_apart
from tuner.evaluation.splitting.parts import apart
from tuner.evaluation.splitting.random_rows import LARGEST_SHARE, by_key
from tuner.search.refit import Refitted
from tuner.search.setup import RefitTerms
from tuner.training.splits import Fold
from tuner.training.trial import Trial


class Forward(Protocol):
    name = "forward"
    score_name = LATER_ROWS

    @cached_property
    def scoring_folds(self) -> list[Fold]:
        time, rows, held = np.asarray(self.problem.time), self.splits.refit, self.splits.holdout
        begins = time[held].min()
        if any(time[np.append(fold.train, fold.valid)].max() >= begins for fold in self.splits.folds):
            raise LeakError("a fold holds rows as late as the scored ones")
        return [self.backtest(apart(self.data, rows[time[rows] < begins], held), held)]

    @property
    def description(self) -> str:
        order = f" by {self.data.time_column!r}" if self.data.time_column else ""
        return f"the latest rows{order}, predicted from earlier ones"

    @property
    def terms(self) -> RefitTerms:
        backtests, rows = {LATER_ROWS: self.scoring_folds[0]}, self.splits.refit
        held = by_key(self.data, rows, LARGEST_SHARE)
        if 1 < len(held) < len(rows):
            backtests[RANDOM_ROWS] = fold = self.backtest(np.setdiff1d(rows, held), held)
            assert_apart(self.problem.groups, fold.train, fold.holdout)
        return RefitTerms(rows, backtests, LATER_ROWS)

    def stand_in(self, trial: Trial, refitted: Refitted) -> np.ndarray:
        """If its backtest ran out of time, the newest fold's model, which is staler."""
        return refitted.backtests[LATER_ROWS].get(trial, np.asarray(trial.holdout))
