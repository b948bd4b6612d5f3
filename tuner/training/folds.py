"""A fold's rows as features, which a worker keeps for the next fit that needs them."""

import json
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from tuner.backends.base import Params
from tuner.backends.natives import STEPS, owned_by
from tuner.features.recipes import learn_steps, recipe_of
from tuner.features.rows import Rows
from tuner.runtime.features import Linear, apply_steps
from tuner.training.problem import Problem
from tuner.training.splits import Fold

_CACHE_BYTES = 400_000_000
_CACHE_ENTRIES = 60
_FEWEST_WATCHED, _MOST_WATCHED = 500, 2000  # training rows, for the training loss


@dataclass
class Prepared:
    """One fold's rows under one recipe of features, with what backends have made of them."""

    steps: list[Any]
    rows: Rows
    watched: Any  # validation rows, holdout rows, then a sample of the training rows
    train: np.ndarray  # the numbers of `rows`
    train_sample: np.ndarray
    columns: list[str]  # the names of the features, but for derived ones
    binned: dict[Any, Any] = field(default_factory=dict)
    linear: dict[bool, Linear] = field(default_factory=dict)  # by whether the target is in its own units

    @property
    def size(self) -> int:
        matrix = self.rows.matrix
        return (matrix.data if sparse.issparse(matrix) else matrix).nbytes * (1 + len(self.binned))


class FoldCache:
    """A worker's hold on a problem, with its most recently used folds."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.time_of_day: Callable[[], float] = time.time
        self.is_abandoned: Callable[[], bool] = lambda: False  # for workers that cannot be killed
        self._prepared: OrderedDict[Any, Prepared] = OrderedDict()

    def prepared(self, fold: Fold, params: Params) -> Prepared:
        recipe = recipe_of(params), json.dumps(owned_by(STEPS, params), sort_keys=True)
        key, cache = (hash(fold.train.tobytes()), hash(fold.valid.tobytes()), recipe), self._prepared
        if key not in cache:
            while len(cache) >= _CACHE_ENTRIES or sum(each.size for each in cache.values()) > _CACHE_BYTES:
                cache.popitem(last=False)
            cache[key] = _prepare(self.problem, fold, params)
        cache.move_to_end(key)
        return cache[key]


def _prepare(problem: Problem, fold: Fold, params: Params) -> Prepared:
    rows, unseen = training_rows(problem, fold.train), np.concatenate([fold.valid, fold.holdout])
    sample = rows.places(min(max(len(fold.valid) // 4, _FEWEST_WATCHED), _MOST_WATCHED))
    if problem.preprocessing is not None:
        made = problem.preprocessing.apply(owned_by(STEPS, params), fold.train, np.append(unseen, fold.train[sample]))
        rows = replace(rows, matrix=made.train, categorical=made.categorical)
        return Prepared([], rows, made.watched, fold.train, fold.train[sample], made.columns)
    steps, rows = learn_steps(rows, *recipe_of(params))
    if not len(fold.valid):
        return Prepared(steps, rows, rows.matrix[:0], fold.train, fold.valid, problem.columns)
    watched = np.vstack([apply_steps(steps, problem.matrix[unseen]), rows.matrix[sample]])
    return Prepared(steps, rows, watched, fold.train, fold.train[sample], problem.columns)


def training_rows(problem: Problem, rows: np.ndarray) -> Rows:
    target, weight = problem.target[rows], problem.weights(rows)
    if problem.scorer.metric.name == "mape":  # which is the absolute error, weighted by this
        weight = (1 if weight is None else weight) / np.abs(target)
    weight = None if weight is None else weight / weight.mean()
    is_whole = len(rows) == len(problem.target)
    table = Rows(
        np.asarray(problem.matrix if is_whole else problem.matrix[rows]),
        target,
        weight,
        problem.groups[rows],
        problem.categorical,
        problem.n_classes,
        None if problem.time is None else problem.time[rows],
        tuple(problem.time_columns),
    )
    return table.without(problem.hidden) if problem.hidden else table
