"""How a search shares out its time: what a fit may take, and when to stop for the refits."""

import math
from dataclasses import dataclass, replace

from tuner.schedule.budget import Budget
from tuner.schedule.policy import POLICY

_INSTANT = 1e-3


@dataclass(frozen=True)
class Allowance:
    """Seconds for one fit: what to aim at, and the most that a fit may be expected to take."""

    aim: float = math.inf
    most: float = math.inf


@dataclass(frozen=True)
class Timetable:
    budget: Budget
    workers: int
    n_folds: int
    is_sampled: bool = False
    is_length_stated: bool = False  # the user has set rates or rounds, so a fit may take what it needs
    probe_seconds: float = 0.0  # kept free for the report's measurements
    reserve: float | None = None  # for the refits; None until there is a model

    @property
    def refit_seconds(self) -> float:
        return self.budget.total * (POLICY.sampled_refit_share if self.is_sampled else POLICY.refit_share)

    def reserving(self, needed: float, useful: float) -> Timetable:
        """With time kept for the current ensemble's refits: what they need, and more if they can use it."""
        most = max(self.refit_seconds, POLICY.needed_refit_share * self.budget.total)
        return replace(self, reserve=min(max(needed, min(useful, self.refit_seconds)), most))

    @property
    def has_model(self) -> bool:
        return self.reserve is not None

    @property
    def ends(self) -> float:
        return self.budget.fitting_ends - (self.reserve or 0) - self.probe_seconds

    @property
    def trial_seconds(self) -> float:
        return self.budget.trial_seconds(self.workers)

    def takes_jobs(self, now: float) -> bool:
        return now < self.ends or not self.has_model

    def takes_trials(self, now: float) -> bool:
        return not self.has_model or self.ends - now >= POLICY.last_trial * self.trial_seconds

    def is_overdue(self, now: float) -> bool:
        """Whether to give up on fits that have not kept their deadline."""
        total = self.budget.total
        if self.has_model:
            return now > self.ends + POLICY.overdue_seconds + POLICY.overdue_share * total
        return now > self.budget.fitting_ends + POLICY.first_overdue_seconds + POLICY.first_overdue_share * total

    def can_replace_workers(self, now: float) -> bool:
        return self.budget.left(now) > POLICY.restart_seconds

    def allowance(self, now: float) -> Allowance:
        if not self.budget.timed:
            return Allowance()
        left = self.ends - now
        if not self.has_model:
            left = POLICY.first_trial_share * min(left, self.budget.total - self.refit_seconds)
        aim = min(self.trial_seconds, POLICY.aim_share * left)
        most = min(POLICY.longest_trial * self.trial_seconds, left)
        return Allowance(max(aim / self.n_folds, _INSTANT), max(most / self.n_folds, _INSTANT))

    def is_worth_pruning(self, spent: float) -> bool:
        return not self.budget.timed or spent >= POLICY.cheap_trial * self.trial_seconds

    def fit_seconds(self, now: float, folds_to_go: int) -> float:
        """The most that a fold may take, if its trial's other folds are to end in time."""
        share = POLICY.fold_share if self.has_model else POLICY.first_fold_share
        seconds = share * (self.ends - now) / folds_to_go
        if not self.has_model:  # folds that grow longer would score better models than the first, which may ship
            searching = (1 - POLICY.refit_share) * self.budget.total
            return min(seconds, share * searching / math.ceil(self.n_folds / self.workers))
        if self.is_length_stated:
            return seconds
        return min(seconds, POLICY.longest_trial * self.trial_seconds / self.n_folds)
