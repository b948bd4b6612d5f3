"""The folds and training rows that a budget affords."""

import math
from dataclasses import dataclass

from tuner.schedule.costs import TYPICAL, Costs
from tuner.schedule.policy import POLICY

PARTS = 5  # rows are dealt into this many, each of which may validate
_SEARCHED_SHARE = 0.9  # of the rows, beside a usual holdout
_STEADYING_FOLDS = 3  # the most that few validation rows are given beyond what the budget affords


@dataclass(frozen=True)
class Plan:
    n_folds: int
    max_train_rows: int | None = None


def plan_folds(costs: Costs, workers: int, n_rows: int, least_folds: int = 1) -> Plan:
    """As many folds as give enough validation rows, if the budget affords them."""
    budget, fold_rows = costs.budget, _SEARCHED_SHARE * n_rows / PARTS
    if not budget.timed:
        return Plan(max(min(PARTS, math.ceil(POLICY.enough_validation_rows / fold_rows)), least_folds))

    train_rows = int((PARTS - 1) * fold_rows)
    typical_seconds = POLICY.typical_rounds * costs.round_seconds(TYPICAL, train_rows)
    affordable = budget.trial_seconds(workers) / typical_seconds
    wanted_rows = POLICY.validation_rows_scale * math.sqrt(budget.total * workers / 2)
    wanted = min(wanted_rows, POLICY.enough_validation_rows) / fold_rows
    steadying = min(POLICY.few_validation_rows / fold_rows, _STEADYING_FOLDS, PARTS * affordable)
    n_folds = min(round(max(min(wanted, affordable), steadying)), POLICY.most_folds)
    if n_folds > PARTS:
        n_folds -= n_folds % PARTS
    n_folds = max(n_folds, least_folds)

    per_fold = affordable / least_folds
    if per_fold >= POLICY.sampling_below:
        return Plan(n_folds)
    smallest = POLICY.smallest_sample / math.sqrt(least_folds)
    return Plan(n_folds, int(max(POLICY.sample_stretch * per_fold * train_rows, smallest)))
