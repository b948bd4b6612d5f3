"""Measurements of a trial's model for the report. Workers run these."""

import numpy as np

from tuner.runtime.member import Member
from tuner.search.limits import predict_ms
from tuner.training.folds import FoldCache

_MOST_REPEATS = 5
_TIMED_ROWS = 200


def permutation_importance(
    cache: FoldCache, member: Member, columns: dict[str, list[int]], n_rows: int, deadline: float
) -> dict[str, float]:
    """How much the loss rises when a column is shuffled, for a first-fold model on its validation rows."""
    problem, rng = cache.problem, np.random.default_rng(0)
    valid = problem.splits.folds[0].valid
    rows = valid[problem.some_of(valid, n_rows)]
    matrix, repeats = problem.matrix[rows], int(np.clip(n_rows // len(rows), 1, _MOST_REPEATS))
    base, rises = problem.stopping_loss(rows, member.raw_output(matrix)), {}
    for name, places in columns.items():
        if cache.time_of_day() > deadline:
            break
        losses = []
        for _ in range(repeats):
            shuffled = matrix.copy()
            shuffled[:, places] = rng.permutation(matrix[:, places])
            losses.append(problem.stopping_loss(rows, member.raw_output(shuffled)))
        rises[name] = float(np.mean(losses) - base)
    return rises


def prediction_time(cache: FoldCache, member: Member) -> float:
    return predict_ms(member, cache.problem.matrix, _TIMED_ROWS)
