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
from tuner.features.recipes import learn_steps, recipe_of, text_method
from tuner.features.rows import Rows
from tuner.features.words import without_texts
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
        problem, method = self.problem, text_method(params)
        if problem.preprocessing is not None:
            steps = owned_by(STEPS, params)
            return self._kept(fold, json.dumps(steps, sort_keys=True), lambda: _preprocessed(problem, fold, steps))

        def read() -> Prepared:
            if problem.texts:  # slow enough to be shared among recipes
                return self._kept(fold, method, lambda: _read(problem, fold, method))
            return _read(problem, fold, method)

        recipe = recipe_of(params)
        return self._kept(fold, (method, recipe), lambda: _widened(problem, read(), fold, recipe))

    def _kept(self, fold: Fold, recipe: Any, make: Callable[[], Prepared]) -> Prepared:
        key, cache = (hash(fold.train.tobytes()), hash(fold.valid.tobytes()), recipe), self._prepared
        if key not in cache:
            while len(cache) >= _CACHE_ENTRIES or sum(each.size for each in cache.values()) > _CACHE_BYTES:
                cache.popitem(last=False)
            cache[key] = make()
        cache.move_to_end(key)
        return cache[key]


def _watched_places(problem: Problem, fold: Fold) -> np.ndarray:
    """Among the training rows, for the training loss. A refit watches nothing."""
    if not len(fold.valid):
        return fold.valid
    return problem.some_of(fold.train, min(max(len(fold.valid) // 4, _FEWEST_WATCHED), _MOST_WATCHED))


def _preprocessed(problem: Problem, fold: Fold, steps: Params) -> Prepared:
    assert problem.preprocessing is not None
    sample = fold.train[_watched_places(problem, fold)]
    made = problem.preprocessing.apply(steps, fold.train, np.concatenate([fold.valid, fold.holdout, sample]))
    rows = replace(training_rows(problem, fold.train), matrix=made.train, categorical=made.categorical)
    return Prepared([], rows, made.watched, fold.train, sample, made.columns)


def _read(problem: Problem, fold: Fold, method: str) -> Prepared:
    """With the table's own columns, and those of its texts."""
    steps, rows = without_texts(training_rows(problem, fold.train), method)
    unseen, places = (
        np.append(fold.valid, fold.holdout) if len(fold.valid) else fold.valid,
        _watched_places(problem, fold),
    )
    watched = np.vstack([apply_steps(steps, problem.inputs(unseen)), rows.matrix[places]])
    return Prepared(steps, rows, watched, fold.train, fold.train[places], problem.columns)


def _widened(problem: Problem, read: Prepared, fold: Fold, recipe: tuple[str, str, str]) -> Prepared:
    steps, rows = learn_steps(read.rows, *recipe)
    watched = rows.matrix[:0]
    if len(fold.valid):
        unseen = read.watched[: len(fold.valid) + len(fold.holdout)]
        watched = np.vstack([apply_steps(steps, unseen), rows.matrix[_watched_places(problem, fold)]])
    return Prepared([*read.steps, *steps], rows, watched, read.train, read.train_sample, read.columns)


def training_rows(problem: Problem, rows: np.ndarray) -> Rows:
    target, weight = problem.to_learn(rows)
    if problem.scorer.metric.name == "mape":  # which is the absolute error, weighted by this
        weight = (1 if weight is None else weight) / np.abs(target)
    table = Rows(
        problem.inputs(rows),
        target,
        None if weight is None else weight / weight.mean(),
        problem.groups[rows],
        problem.categorical,
        problem.n_classes,
        None if problem.time is None else problem.time[rows],
        tuple(problem.time_columns),
        texts=problem.texts,
    )
    return table.without(problem.hidden) if problem.hidden else table
