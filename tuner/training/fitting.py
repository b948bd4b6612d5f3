"""Fitting one configuration on one fold, or on all rows. This is what workers run."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass, field

import numpy as np

from tuner.backends import get_backend
from tuner.backends.base import Params
from tuner.runtime.features import Features
from tuner.runtime.member import Member
from tuner.training.folds import FoldCache
from tuner.training.splits import Fold
from tuner.training.stopping import Curve, Stopping, Watcher
from tuner.training.targets import fixed_start
from tuner.training.tasks import make_task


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


def fit(cache: FoldCache, job: Job) -> Fit:
    started, problem, params = cache.time_of_day(), cache.problem, job.params
    fold = job.fold if isinstance(job.fold, Fold) else problem.splits.folds[job.fold]
    prepared = cache.prepared(fold, params)
    task, features, output = make_task(problem, prepared, params, job.threads)
    first_holdout, first_train = len(fold.valid), len(fold.valid) + len(fold.holdout)  # among the watched rows

    def raw_output(rows: np.ndarray, margins: np.ndarray) -> np.ndarray:
        return problem.totals(rows, output(margins))

    def judge(margins: np.ndarray) -> tuple[float, float]:
        parts = (prepared.train_sample, margins[first_train:]), (fold.valid, margins[:first_holdout])
        train_loss, valid_loss = (problem.stopping_loss(rows, raw_output(rows, part)) for rows, part in parts)
        return train_loss, valid_loss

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

    def member() -> Member:
        booster = trees(watcher.best_round)
        if task.is_plain:
            return Member(
                Features(features.steps, fixed_start(task.start[0] + backend.intercept(booster))), booster, output
            )
        return Member(features, booster, output)

    if job.keep_model and watcher.ended != "hopeless" and problem.preprocessing is None:
        result.member = member()
    if len(fold.valid):
        raw = raw_output(np.concatenate([fold.valid, fold.holdout, prepared.train_sample]), watcher.best_margins)
        result.valid, result.holdout = raw[:first_holdout], raw[first_holdout:first_train]
        result.train_loss = problem.loss(prepared.train_sample, raw[first_train:])
        result.stages = {
            rounds: raw_output(fold.valid, margins[:first_holdout]) for rounds, margins in watcher.stages.items()
        }
    elif len(fold.holdout):
        result.holdout = member().raw_output(problem.matrix[fold.holdout])
    result.seconds = cache.time_of_day() - started
    return result
