"""What a backend is given for one configuration on one fold."""

from dataclasses import replace

import numpy as np

from tuner.backends import get_backend
from tuner.backends.base import Params, Task
from tuner.backends.natives import as_passed, has_stated_natives, is_plain
from tuner.config import USUAL_TWEEDIE_POWER
from tuner.features.rows import Rows
from tuner.metrics import run_lengths
from tuner.runtime.features import Features
from tuner.runtime.member import Output
from tuner.training.folds import Prepared
from tuner.training.problem import Problem
from tuner.training.targets import (
    constant_start,
    curvature_of,
    fixed_start,
    linear_start,
    scaled_target,
    unscaled_target,
)


def make_task(problem: Problem, prepared: Prepared, params: Params, threads: int = 1) -> tuple[Task, Features, Output]:
    rows, features, binned = prepared.rows, prepared.rows.matrix, prepared.binned
    task, output = task_without_rows(problem, prepared.train, params, prepared.columns, rows.categorical)
    if problem.preprocessing is not None:  # every fold gets the very parameters that the search will report
        task = replace(task, natives=estimator_settings(problem, params, prepared.columns), is_verbatim=True)
    if task.is_plain:
        start = fixed_start(np.zeros(problem.outputs))
        starts = [np.zeros((each.shape[0], problem.outputs)) for each in (features, prepared.watched)]
    else:
        task = replace(task, weight=rows.weight)
        if params["start"] == "linear":
            in_own_units = has_stated_natives(params)
            if in_own_units not in prepared.linear:
                prepared.linear[in_own_units] = linear_start(rows.with_target(task.target))
            start = prepared.linear[in_own_units]
        else:
            quantile = params.get("quantile", 0.5)
            start = constant_start(task.target, rows.weight, rows.n_classes, params["loss"], quantile)
        starts = [start.apply(each) for each in (features, prepared.watched)]
    if hidden := _hidden_from_trees(rows, params):
        features, binned = rows.without(hidden).matrix, binned.setdefault("timeless", {})
    task = replace(
        task,
        features=features,
        start=starts[0],
        watched=prepared.watched,
        watched_start=starts[1],
        monotone=problem.monotone and (problem.monotone + [0] * features.shape[1])[: features.shape[1]],
        threads=threads,
        binned=binned,
    )
    return task, Features(prepared.steps, start), output


def task_without_rows(
    problem: Problem, train: np.ndarray, params: Params, columns: list[str], categorical: list[int]
) -> tuple[Task, Output]:
    """All that a backend's settings depend on. A plain fit gets the target and weights just as the user has them."""
    plain, loss, nothing = is_plain(params), params["loss"], np.zeros((0, 0))
    in_own_units = plain or has_stated_natives(params)  # as the library's own parameters are
    as_trained = unscaled_target if in_own_units else scaled_target
    (target, weight), spread, curvature = problem.to_learn(train), 1.0, 1.0
    target, output = as_trained(target, loss, problem.scorer.metric.name == "rmsle" and not plain)
    if in_own_units and not problem.n_classes:
        spread = float(target.std()) or 1.0
        curvature = curvature_of(target, loss, params.get("tweedie_power", USUAL_TWEEDIE_POWER))
    if plain and weight is not None:
        weight, curvature = weight * problem.mean_weight, curvature * problem.mean_weight
    if plain and problem.exposure is not None:
        curvature *= float(problem.exposure[train].mean())
    own = problem.preprocessing
    if own is not None and own.weight is not None:
        weight, curvature = own.weight[train], curvature * own.weight.mean() / problem.mean_weight
    task = Task(
        features=nothing,
        target=target,
        start=nothing,
        watched=nothing,
        watched_start=nothing,
        n_classes=problem.n_classes,
        weight=weight,
        categorical=categorical if params["encoding"] == "native" else [],
        monotone=problem.monotone,
        seed=problem.seed,
        is_plain=plain,
        natives=as_passed(params, columns, problem.classes, own.objects if own else {}),
        is_verbatim=own is not None and own.is_verbatim,
        spread=spread,
        curvature=curvature,
        level_ranks=problem.level_ranks,
        pools=problem.pools,
        query_sizes=run_lengths(problem.groups[train]) if problem.is_ranking else None,
    )
    return task, replace(output, is_rate=problem.exposure is not None)


def estimator_settings(problem: Problem, params: Params, columns: list[str]) -> Params:
    """Those of the library's class, for a fit on all rows."""
    task, _ = task_without_rows(problem, problem.splits.refit, params, columns, problem.categorical)
    return get_backend(params["backend"]).settings(task, params)


def _hidden_from_trees(rows: Rows, params: Params) -> list[int]:
    """A linear start carries the trend. Trees that read the time too would hold the last season's level for ever."""
    if params["start"] != "linear" or rows.matrix.shape[1] == len(rows.time_columns):
        return []
    return list(rows.time_columns)
