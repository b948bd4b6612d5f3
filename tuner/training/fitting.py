"""Fitting one configuration on one fold, or on all rows. This is what workers run."""

import time
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tuner.backends import get_backend
from tuner.backends.base import Params, Task
from tuner.features.recipes import learn_steps, recipe_of
from tuner.features.rows import Rows
from tuner.runtime.features import Features, Linear, apply_steps
from tuner.runtime.member import Member, Output
from tuner.training.problem import Problem
from tuner.training.splits import Fold
from tuner.training.stopping import Curve, Stopping, Watcher
from tuner.training.targets import constant_start, linear_start, scaled_target

_CACHE_BYTES = 400_000_000
_CACHE_ENTRIES = 60
_FEWEST_WATCHED, _MOST_WATCHED = 500, 2000  # training rows, for the training loss


@dataclass(frozen=True)
class Job:
    params: Params
    stopping: Stopping
    fold: int | Fold  # the number of one of the study's folds, or other rows
    keep_model: bool = True
    threads: int = 1


@dataclass
class Fit:
    rounds: int
    rounds_run: int
    ended: str
    curve: Curve
    seconds: float
    setup_seconds: float  # learning features and binning, which later fits on this fold may not need
    member: Member | None = None
    valid: np.ndarray = field(default_factory=lambda: np.zeros(0))  # raw output at the best round
    holdout: np.ndarray = field(default_factory=lambda: np.zeros(0))
    train_loss: float = np.nan
    stages: dict[int, np.ndarray] = field(default_factory=dict)  # `valid` at some rounds, if there is no holdout


@dataclass
class Prepared:
    """One fold's rows under one recipe of features, with what backends have made of them."""

    steps: list[Any]
    rows: Rows
    watched: np.ndarray  # validation rows, holdout rows, then a sample of the training rows
    train_sample: np.ndarray
    binned: dict[Any, Any] = field(default_factory=dict)
    linear: Linear | None = None


class FoldCache:
    """A worker's hold on a problem, with its most recently used folds."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.time_of_day: Callable[[], float] = time.time
        self.is_abandoned: Callable[[], bool] = lambda: False  # for workers that cannot be killed
        self._prepared: OrderedDict[Any, Prepared] = OrderedDict()

    def prepared(self, fold: Fold, recipe: tuple[str, str, str]) -> Prepared:
        key = hash(fold.train.tobytes()), hash(fold.valid.tobytes()), recipe
        if key not in self._prepared:
            cache = self._prepared
            while (
                len(cache) >= _CACHE_ENTRIES
                or sum(p.rows.matrix.nbytes * (1 + len(p.binned)) for p in cache.values()) > _CACHE_BYTES
            ):
                cache.popitem(last=False)
            cache[key] = self._prepare(fold, recipe)
        self._prepared.move_to_end(key)
        return self._prepared[key]

    def _prepare(self, fold: Fold, recipe: tuple[str, str, str]) -> Prepared:
        problem = self.problem
        steps, rows = learn_steps(training_rows(problem, fold.train), *recipe)
        if not len(fold.valid):
            return Prepared(steps, rows, rows.matrix[:0], fold.valid)
        sample = rows.places(min(max(len(fold.valid) // 4, _FEWEST_WATCHED), _MOST_WATCHED))
        unseen = problem.matrix[np.concatenate([fold.valid, fold.holdout])]
        watched = np.vstack([apply_steps(steps, unseen), rows.matrix[sample]])
        return Prepared(steps, rows, watched, fold.train[sample])


def training_rows(problem: Problem, rows: np.ndarray) -> Rows:
    target, weight = problem.target[rows], problem.weights(rows)
    if problem.scorer.metric.name == "mape":  # which is the absolute error, weighted by this
        weight = (1 if weight is None else weight) / np.abs(target)
    weight = None if weight is None else weight / weight.mean()
    matrix = problem.matrix if len(rows) == len(problem.target) else problem.matrix[rows]
    table = Rows(
        np.asarray(matrix),
        target,
        weight,
        problem.groups[rows],
        problem.categorical,
        problem.n_classes,
        None if problem.time is None else problem.time[rows],
        tuple(problem.time_columns),
    )
    return table.without(problem.hidden) if problem.hidden else table


def hidden_from_trees(rows: Rows, params: Params) -> list[int]:
    """A linear start carries the trend. Trees that read the time too would hold the last season's level for ever."""
    if params["start"] != "linear" or rows.matrix.shape[1] == len(rows.time_columns):
        return []
    return list(rows.time_columns)


def make_task(
    problem: Problem, prepared: Prepared, params: Params, seed: int, threads: int = 1
) -> tuple[Task, Features, Output]:
    rows = prepared.rows
    target, output = scaled_target(rows.target, params["loss"], problem.scorer.metric.name == "rmsle")
    if params["start"] == "linear":
        start = prepared.linear = prepared.linear or linear_start(rows.with_target(target))
    else:
        start = constant_start(target, rows.weight, rows.n_classes, params["loss"], params.get("quantile", 0.5))
    features, binned = rows.matrix, prepared.binned
    if hidden := hidden_from_trees(rows, params):
        features, binned = rows.without(hidden).matrix, binned.setdefault("timeless", {})
    task = Task(
        features=features,
        target=target,
        start=start.apply(rows.matrix),
        watched=prepared.watched,
        watched_start=start.apply(prepared.watched),
        n_classes=rows.n_classes,
        weight=rows.weight,
        categorical=rows.categorical if params["encoding"] == "native" else [],
        monotone=problem.monotone and problem.monotone + [0] * (rows.matrix.shape[1] - len(problem.monotone)),
        seed=seed,
        threads=threads,
        binned=binned,
    )
    return task, Features(prepared.steps, start), output


def fit(cache: FoldCache, job: Job) -> Fit:
    started, problem, params = cache.time_of_day(), cache.problem, job.params
    fold = job.fold if isinstance(job.fold, Fold) else problem.splits.folds[job.fold]
    prepared = cache.prepared(fold, recipe_of(params))
    task, features, output = make_task(problem, prepared, params, problem.seed, job.threads)
    first_holdout, first_train = len(fold.valid), len(fold.valid) + len(fold.holdout)  # among the watched rows

    def judge(margins: np.ndarray) -> tuple[float, float]:
        train_loss = problem.stopping_loss(prepared.train_sample, output(margins[first_train:]))
        return train_loss, problem.stopping_loss(fold.valid, output(margins[:first_holdout]))

    watcher = Watcher(
        job.stopping,
        params["learning_rate"],
        judge if len(fold.valid) else None,
        started,
        cache.time_of_day,
        keeps_stages=not len(fold.holdout),
    )

    def after_round(margins: Callable[[], np.ndarray]) -> bool:
        if cache.is_abandoned():
            raise CancelledError
        return watcher(margins)

    with np.errstate(over="ignore", invalid="ignore"):
        backend = get_backend(params["backend"])
        trees = backend.boost(task, params | {"n_estimators": job.stopping.max_rounds}, after_round)
    per_round = (watcher.last_round_at - watcher.first_round_at) / max(watcher.rounds - 1, 1)
    setup_seconds = max(watcher.first_round_at - started - per_round, 0)
    result = Fit(watcher.best_round, watcher.rounds, watcher.ended, watcher.curve, 0.0, setup_seconds)
    if job.keep_model and watcher.ended != "hopeless":
        result.member = Member(features, trees(watcher.best_round), output)
    if len(fold.valid):
        raw = output(watcher.best_margins)
        result.valid, result.holdout = raw[:first_holdout], raw[first_holdout:first_train]
        result.train_loss = problem.loss(prepared.train_sample, raw[first_train:])
        result.stages = {rounds: output(margins[:first_holdout]) for rounds, margins in watcher.stages.items()}
    elif len(fold.holdout):
        result.holdout = Member(features, trees(watcher.best_round), output).raw_output(problem.matrix[fold.holdout])
    result.seconds = cache.time_of_day() - started
    return result
