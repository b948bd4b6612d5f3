"""Random rows or groups are held out. The members' fold models score them, and are then refitted on all rows."""

from functools import cached_property

import numpy as np

from tuner.evaluation.protocols.base import Protocol
from tuner.evaluation.splitting.parts import apart
from tuner.search.setup import RefitTerms
from tuner.training.splits import Fold


class Holdout(Protocol):
    name = "holdout"
    calibrates_on_scored = False  # the validation rows are more, and leave the holdout to check the intervals
    averages_folds = True

    @cached_property
    def scoring_folds(self) -> list[Fold]:
        seen = np.unique(np.concatenate([fold.train for fold in self.splits.folds]))
        return [Fold(seen, holdout=self.splits.holdout)]

    @property
    def seen_share(self) -> float:
        return len(self.splits.folds[0].train) / len(self.splits.refit)

    @property
    def terms(self) -> RefitTerms:
        # A coarse refit is not the model that the folds had, so it leaves the holdout out and is scored itself.
        return RefitTerms(apart(self.data, self.splits.refit, self.splits.holdout), self.later_rows_of_known_groups())
