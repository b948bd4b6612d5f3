"""Fitting one configuration on one fold, or on all rows. This is what workers run."""

import time
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tuner.backends import get_backend
from tuner.backends.base import Params, Task
from tuner.data.splits import Fold
from tuner.runtime.features import Features, Linear, apply_steps
from tuner.runtime.member import Member, Output
from tuner.training.problem import Problem
from tuner.training.recipe import learn_steps, recipe_of
from tuner.training.rows import Rows
from tuner.training.stopping import Curve, Stopping, Watcher
from tuner.training.targets import constant_start, linear_start, scaled_target

_CACHE_BYTES = 400_000_000
_CACHE_ENTRIES = 60
_NO_ROWS = np.array([], int)


@dataclass(frozen=True)
class Job:
    params: Params
    stopping: Stopping
    fold: int | None = None  # None fits on all rows
    search: int = 0
    keep_model: bool = True
    row_share: float = 1.0  # of the fold's training rows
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
    untouched: np.ndarray = field(default_factory=lambda: np.zeros(0))
    train_loss: float = np.nan


@dataclass
class Prepared:
    """One fold's rows under one recipe of features, with what backends have made of them."""

    steps: list[Any]
    rows: Rows
    watched: np.ndarray  # validation rows, untouched rows, then a sample of the training rows
    train_sample: np.ndarray
    binned: dict[Any, Any] = field(default_factory=dict)
    linear: Linear | None = None


class Workshop:
    """A worker's hold on a problem, with its most recently used folds."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.is_abandoned: Callable[[], bool] = lambda: False  # for workers that cannot be killed
        self._prepared: OrderedDict[Any, Prepared] = OrderedDict()

    def prepared(self, fold: Fold, key: Any, recipe: tuple[str, str, str]) -> Prepared:
        key = key, recipe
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
        sample = rows.places(min(max(len(fold.valid) // 4, 500), 2000) if len(fold.valid) else 0)
        unseen = problem.matrix[np.concatenate([fold.valid, fold.untouched])]
        watched = np.vstack([apply_steps(steps, unseen), rows.matrix[sample]]) if len(unseen) else rows.matrix[:0]
        return Prepared(steps, rows, watched, fold.train[sample])


def training_rows(problem: Problem, rows: np.ndarray) -> Rows:
    target, weight = problem.target[rows], problem.weights(rows)
    if problem.scorer.metric.name == "mape":  # which is the absolute error, weighted by this
        weight = (1 if weight is None else weight) / np.abs(target)
    weight = None if weight is None else weight / weight.mean()
    matrix = problem.matrix if len(rows) == len(problem.target) else problem.matrix[rows]
    return Rows(np.asarray(matrix), target, weight, problem.groups[rows], problem.categorical, problem.n_classes)


def make_task(
    problem: Problem, prepared: Prepared, params: Params, seed: int, threads: int = 1
) -> tuple[Task, Features, Output]:
    rows = prepared.rows
    target, output = scaled_target(rows.target, params["loss"], problem.scorer.metric.name == "rmsle")
    if params["start"] == "linear":
        start = prepared.linear = prepared.linear or linear_start(rows.with_target(target))
    else:
        start = constant_start(target, rows.weight, rows.n_classes, params["loss"], params.get("quantile", 0.5))
    task = Task(
        features=rows.matrix,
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
        binned=prepared.binned,
    )
    return task, Features(prepared.steps, start), output


def fit(workshop: Workshop, job: Job) -> Fit:
    started, problem, params = time.time(), workshop.problem, job.params
    fold = (
        Fold(problem.splits.refit, _NO_ROWS, _NO_ROWS)
        if job.fold is None
        else problem.splits.searches[job.search][job.fold]
    )
    if job.row_share < 1:
        chosen = np.random.default_rng(0).permutation(fold.train)[: max(int(job.row_share * len(fold.train)), 2)]
        fold = replace(fold, train=np.sort(chosen))
    prepared = workshop.prepared(fold, (job.search, job.fold, job.row_share), recipe_of(params))
    task, features, output = make_task(problem, prepared, params, problem.seed, job.threads)
    valid, train = slice(len(fold.valid)), slice(len(fold.valid) + len(fold.untouched), None)

    def judge(margins: np.ndarray) -> tuple[float, float]:
        return problem.guide_loss(prepared.train_sample, output(margins[train])), problem.guide_loss(
            fold.valid, output(margins[valid])
        )

    watcher = Watcher(job.stopping, params["learning_rate"], None if job.fold is None else judge, started)

    def after_round(margins: Callable[[], np.ndarray]) -> bool:
        if workshop.is_abandoned():
            raise CancelledError
        return watcher(margins)

    with np.errstate(over="ignore", invalid="ignore"):
        backend = get_backend(params["backend"])
        trees = backend.boost(task, params | {"n_estimators": job.stopping.max_rounds}, after_round)
    per_round = (watcher.last_round_at - watcher.first_round_at) / max(watcher.rounds - 1, 1)
    result = Fit(
        watcher.best_round,
        watcher.rounds,
        watcher.ended,
        watcher.curve,
        0.0,
        max(watcher.first_round_at - started - per_round, 0),
    )
    if job.keep_model and watcher.ended != "hopeless":
        result.member = Member(features, trees(watcher.best_round), output)
    if job.fold is not None:
        raw = output(watcher.best_margins)
        result.valid, result.untouched = raw[valid], raw[valid.stop : train.start]
        result.train_loss = problem.loss(prepared.train_sample, raw[train])
    result.seconds = time.time() - started
    return result
