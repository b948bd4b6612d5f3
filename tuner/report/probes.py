"""Extra fits and measurements that workers make for the report."""

import math
import time

import lightgbm
import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from tuner.data.splits import Fold
from tuner.runtime.features import apply_steps
from tuner.runtime.member import Member
from tuner.search.shipping import predict_ms
from tuner.training.fitting import Workshop, training_rows
from tuner.training.problem import Problem
from tuner.training.recipe import learn_steps
from tuner.training.targets import constant_start, linear_start, scaled_target

CONSTANT, LINEAR, UNTUNED, FOREST = "constant", "linear model", "untuned LightGBM", "random forest"
WITHOUT_SUSPECTS = "untuned LightGBM without the suspect columns"


def baseline(workshop: Workshop, name: str, hidden: list[int], deadline: float = math.inf) -> np.ndarray | None:
    """Raw output for the untouched rows, from the rows that the trials' models saw. None if time runs out."""
    problem, parts = workshop.problem, []
    for search in problem.splits.judged:
        folds = problem.splits.searches[search]
        seen = np.unique(np.concatenate([fold.train for fold in folds]))
        parts.append(_baseline(problem, name, Fold(seen, seen[:0], folds[0].untouched), hidden, deadline))
    return None if any(part is None for part in parts) else np.vstack(parts)  # type: ignore[arg-type]


def _baseline(problem: Problem, name: str, fold: Fold, hidden: list[int], deadline: float) -> np.ndarray | None:
    rows, unseen, metric = training_rows(problem, fold.train), problem.matrix[fold.untouched], problem.scorer.metric
    loss = (
        "log_loss"
        if rows.n_classes
        else "absolute"
        if "absolute" in metric.losses[:2] or metric.losses == ("quantile",)
        else "squared"
    )
    target, output = scaled_target(rows.target, loss, metric.name == "rmsle")
    if name == CONSTANT:
        return output(constant_start(target, rows.weight, rows.n_classes, loss, problem.scorer.quantile).apply(unseen))
    if name in (LINEAR, FOREST):
        steps, rows = learn_steps(rows.sample(50_000), "target", "none")
        target, output = scaled_target(rows.target, loss, metric.name == "rmsle")
        rows, unseen = rows.with_target(target), apply_steps(steps, unseen)
        if name == LINEAR:
            return output(linear_start(rows).apply(unseen))
        forest = (RandomForestClassifier if rows.n_classes else RandomForestRegressor)(
            max_features=0.33, min_samples_leaf=2, warm_start=True, random_state=0
        )
        for size in range(10, 101, 10):
            if time.time() > deadline:
                return None
            forest.set_params(n_estimators=size).fit(rows.matrix, target, rows.weight)
        if not rows.n_classes:
            return output(forest.predict(unseen)[:, None])
        logs = np.full((len(unseen), rows.n_classes), math.log(0.005))
        logs[:, forest.classes_] = np.log(forest.predict_proba(unseen) + 0.005)
        return logs if rows.n_classes > 2 else np.diff(logs)
    shown = np.isin(np.arange(unseen.shape[1]), hidden, invert=True)
    objective = (
        {"objective": "multiclass", "num_class": rows.n_classes}
        if rows.n_classes > 2
        else {"objective": "binary" if rows.n_classes else "l2"}
    )
    data = lightgbm.Dataset(
        rows.matrix * shown if hidden else rows.matrix,
        target,
        weight=rows.weight,
        categorical_feature=rows.categorical,
        params={"verbose": -1},
    )
    booster = lightgbm.Booster(objective | {"num_threads": 1, "force_col_wise": True, "verbose": -1}, data)
    for _ in range(100):
        booster.update()
        if time.time() > deadline:
            return None
    return output(np.asarray(booster.predict(unseen * shown, raw_score=True, num_threads=1)).reshape(len(unseen), -1))


def permutation_importance(
    workshop: Workshop, member: Member, columns: dict[str, list[int]], n_rows: int, deadline: float
) -> dict[str, float]:
    """How much the loss rises when a column is shuffled, for a first-fold model on its validation rows."""
    problem, rng = workshop.problem, np.random.default_rng(0)
    rows = rng.permutation(problem.splits.searches[0][0].valid)[:n_rows]
    matrix, repeats = problem.matrix[rows], int(np.clip(n_rows // len(rows), 1, 5))
    base, rises = problem.guide_loss(rows, member.raw_output(matrix)), {}
    for name, places in columns.items():
        if time.time() > deadline:
            break
        losses = []
        for _ in range(repeats):
            shuffled = matrix.copy()
            shuffled[:, places] = rng.permutation(matrix[:, places])
            losses.append(problem.guide_loss(rows, member.raw_output(shuffled)))
        rises[name] = float(np.mean(losses) - base)
    return rises


def prediction_time(workshop: Workshop, member: Member) -> float:
    return predict_ms(member, workshop.problem.matrix, rows=200)
