"""The model that ships never trains on the holdout, and is scored itself: for `test`, and for sampled tables."""

from functools import cached_property

from tuner.data.dataset import TEST
from tuner.evaluation.protocols.base import Protocol
from tuner.search.setup import RefitTerms
from tuner.training.splits import Fold


class FixedHoldout(Protocol):
    name = "fixed_holdout"

    @cached_property
    def scoring_folds(self) -> list[Fold]:
        return [Fold(self.splits.refit, holdout=self.splits.holdout)]

    @property
    def description(self) -> str:
        return "the test table" if self.data.origin[self.splits.holdout[0]] == TEST else super().description

    @property
    def terms(self) -> RefitTerms:
        return RefitTerms(self.splits.refit, self.later_rows_of_known_groups())
