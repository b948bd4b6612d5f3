"""How the search shares out its time: what a fit may take, and when to stop for the final fits."""

import time

from tuner.search.proposer import Allowance
from tuner.search.setup import Setup

_REFIT_SHARE, _SAMPLED_REFIT_SHARE, _NEEDED_REFIT_SHARE = 0.3, 0.55, 0.4  # of the budget
_LONGEST_TRIAL = 3  # times the usual one
_CHEAP_TRIAL = 0.2
_OVERDUE_SECONDS = 0.5
_FIRST_MODEL_SECONDS = 1.5
_RESTART_SECONDS = 3.0  # for a worker's imports


class Timetable:
    def __init__(self, setup: Setup, other_seconds: float) -> None:
        """`other_seconds` are kept free for the report's measurements."""
        self._setup, self._budget, self._other_seconds = setup, setup.budget, other_seconds
        self._n_folds = len(setup.problem.splits.searches[0])
        self.refit_seconds = setup.budget.total * (
            _SAMPLED_REFIT_SHARE if setup.problem.splits.is_sampled else _REFIT_SHARE
        )
        self._reserve: float | None = None  # until there is a model to refit

    def reserve(self, needed: float, useful: float) -> None:
        """Keep time for the current blend's final fits: what they need, and more if they can use it."""
        most = max(self.refit_seconds, _NEEDED_REFIT_SHARE * self._budget.total)
        self._reserve = min(max(needed, min(useful, self.refit_seconds)), most)

    @property
    def ends(self) -> float:
        ends = self._budget.fitting_ends - (self._reserve or 0) - self._other_seconds
        if self._setup.problem.splits.is_nested and not self._has_model:
            # The searches that gave the score may have used up the time, and a model of one round would belie it.
            return max(ends, time.time() + _FIRST_MODEL_SECONDS)
        return ends

    @property
    def left(self) -> float:
        return self.ends - time.time()

    @property
    def _has_model(self) -> bool:
        return self._reserve is not None

    @property
    def _trial_seconds(self) -> float:
        return self._budget.trial_seconds(self._setup.pool.size)

    def takes_jobs(self) -> bool:
        return self.left > 0 or not self._has_model

    def takes_trials(self) -> bool:
        """A trial squeezed into the last moments only loses. The final fits use that time better."""
        return not self._has_model or self.left >= 0.4 * self._trial_seconds

    def is_overdue(self) -> bool:
        """Whether to give up on fits that have not kept their deadline."""
        if not self._has_model:
            return -self._budget.left() > 2 + 0.1 * self._budget.total
        return -self.left > _OVERDUE_SECONDS + 0.02 * self._budget.total

    def can_replace_workers(self) -> bool:
        """With less time, a final fit would be stuck behind the imports. An overdue fit is left to end by itself."""
        return self._budget.left() > 2 * _RESTART_SECONDS

    def allowance(self) -> Allowance:
        if not self._budget.timed:
            return Allowance()
        left = self.left if self._has_model else 0.6 * min(self.left, self._budget.total - self.refit_seconds)
        aim, most = min(self._trial_seconds, 0.7 * left), min(_LONGEST_TRIAL * self._trial_seconds, left)
        return Allowance(max(aim / self._n_folds, 1e-3), max(most / self._n_folds, 1e-3))

    def is_worth_pruning(self, spent: float) -> bool:
        """Ending a trial that has cost next to nothing saves less than storing the next one costs."""
        return not self._budget.timed or spent >= _CHEAP_TRIAL * self._trial_seconds

    def fit_seconds(self, folds_to_go: int) -> float:
        """The most that a fold may take, if its trial's other folds are to end in time."""
        share = self.left * (0.95 if self._has_model else 0.5) / folds_to_go
        is_stated = {"learning_rate", "n_estimators"} & set(
            self._setup.space.dimensions
        ) or self._setup.config.candidates
        return share if is_stated else min(share, _LONGEST_TRIAL * self._trial_seconds / self._n_folds)
