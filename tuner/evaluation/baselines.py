"""Simple models to compare the champion with. Each gets its rows, and aims at its metric. Workers run these."""

import math
from dataclasses import replace
from typing import Any

import lightgbm
import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from tuner.features.recipes import learn_steps
from tuner.features.rows import Rows
from tuner.features.screening import SCREENED_COLUMNS
from tuner.features.words import without_texts
from tuner.losses import LOSSES
from tuner.metrics import Metric, run_lengths
from tuner.runtime.features import apply_steps
from tuner.training.folds import FoldCache, training_rows
from tuner.training.splits import Fold
from tuner.training.targets import constant_start, linear_start, scaled_target

CONSTANT, LINEAR, UNTUNED, FOREST = "constant", "linear model", "untuned LightGBM", "random forest"
WITHOUT_SUSPECTS = "untuned LightGBM without the suspect columns"
UNTUNED_ROUNDS = FOREST_TREES = 100
_FOREST_STEP = 10
_FOREST_SMOOTHING = 0.005  # a forest's probabilities can be 0
_OBJECTIVES = {
    "squared": "l2",
    "absolute": "l1",
    "quantile": "quantile",
    "poisson": "poisson",
    "log_loss": "binary",
    "lambdarank": "lambdarank",
}


class _OutOfTimeError(Exception):
    pass


def baseline(cache: FoldCache, name: str, folds: list[Fold], hidden: list[int], deadline: float) -> list[np.ndarray]:
    """Raw output for each fold's holdout. `hidden` columns are not read."""
    return [_Baseline(cache, deadline).predict(name, fold, hidden) for fold in folds]


def _loss_for(metric: Metric) -> str:
    if metric.reads in ("probabilities", "labels"):
        return "log_loss"
    if metric.losses[0] in ("quantile", "lambdarank"):
        return metric.losses[0]
    if LOSSES[metric.losses[0]].log_link:
        return "poisson"
    return "absolute" if "absolute" in metric.losses[:2] else "squared"


class _Baseline:
    def __init__(self, cache: FoldCache, deadline: float) -> None:
        self.cache, self.deadline, self.scorer = cache, deadline, cache.problem.scorer
        self.loss = _loss_for(self.scorer.metric)
        self.quantile = self.scorer.quantile if self.loss == "quantile" else 0.5

    def predict(self, name: str, fold: Fold, hidden: list[int]) -> np.ndarray:
        self._heed_deadline()
        problem = self.cache.problem
        rows, unseen = training_rows(problem, fold.train), problem.inputs(fold.holdout)
        if problem.preprocessing is not None and name == UNTUNED:
            made = problem.preprocessing.apply({}, fold.train, fold.holdout)
            rows, unseen = replace(rows, matrix=made.train, categorical=made.categorical), made.watched
        if hidden:
            rows = rows.without(hidden)
        if name != CONSTANT:
            words, rows = without_texts(rows, "linear" if name == LINEAR else "words")
            unseen = apply_steps(words, unseen)
        if name in (LINEAR, FOREST):
            is_wide = rows.matrix.shape[1] > 2 * SCREENED_COLUMNS and not problem.texts
            steps, rows = learn_steps(rows, "target", "none", "screened" if is_wide else "all")
            unseen = apply_steps(steps, unseen)
        loss = "squared" if name in (LINEAR, FOREST) and self.loss == "poisson" else self.loss
        target, output = scaled_target(rows.target, loss, self.scorer.metric.name == "rmsle")
        learn = {CONSTANT: self._constant, LINEAR: self._linear, FOREST: self._forest}.get(name, self._untuned)
        return problem.totals(fold.holdout, output(learn(replace(rows, target=target), unseen)))

    def _heed_deadline(self) -> None:
        if self.cache.time_of_day() > self.deadline:
            raise _OutOfTimeError

    def _constant(self, rows: Rows, unseen: np.ndarray) -> np.ndarray:
        return constant_start(rows.target, rows.weight, rows.n_classes, self.loss, self.quantile).apply(unseen)

    def _shift(self, rows: Rows, fitted: np.ndarray) -> float:
        """From the mean, which these models estimate, to the median or quantile that the metric asks for."""
        if self.loss not in ("absolute", "quantile"):
            return 0.0
        return float(np.quantile(rows.target - fitted, self.quantile, weights=rows.weight, method="inverted_cdf"))

    def _linear(self, rows: Rows, unseen: np.ndarray) -> np.ndarray:
        model = linear_start(rows)
        return model.apply(unseen) + self._shift(rows, model.apply(rows.matrix)[:, 0])

    def _forest(self, rows: Rows, unseen: np.ndarray) -> np.ndarray:
        kind = RandomForestClassifier if rows.n_classes else RandomForestRegressor
        forest = kind(max_features=0.33, min_samples_leaf=2, warm_start=True, random_state=0)
        for size in range(_FOREST_STEP, FOREST_TREES + 1, _FOREST_STEP):
            self._heed_deadline()
            needs_errors = size == FOREST_TREES and self.loss in ("absolute", "quantile")
            forest.set_params(n_estimators=size, oob_score=needs_errors).fit(rows.matrix, rows.target, rows.weight)
        if not rows.n_classes:
            return forest.predict(unseen)[:, None] + self._shift(rows, getattr(forest, "oob_prediction_", rows.target))
        logs = np.full((len(unseen), rows.n_classes), math.log(_FOREST_SMOOTHING))
        logs[:, forest.classes_] = np.log(forest.predict_proba(unseen) + _FOREST_SMOOTHING)
        return logs if rows.n_classes > 2 else np.diff(logs)

    def _untuned(self, rows: Rows, unseen: np.ndarray) -> np.ndarray:
        settings: dict[str, Any] = {"objective": _OBJECTIVES[self.loss], "alpha": self.quantile}
        if rows.n_classes > 2:
            settings = {"objective": "multiclass", "num_class": rows.n_classes}
        data = lightgbm.Dataset(
            rows.matrix, rows.target, weight=rows.weight, categorical_feature=rows.categorical, params={"verbose": -1}
        )
        if self.loss == "lambdarank":
            data.set_group(run_lengths(rows.groups))
            settings["label_gain"] = list(range(int(rows.target.max()) + 1))
        booster = lightgbm.Booster(settings | {"num_threads": 1, "force_col_wise": True, "verbose": -1}, data)
        for _ in range(UNTUNED_ROUNDS):
            booster.update()
            self._heed_deadline()
        return np.asarray(booster.predict(unseen, raw_score=True, num_threads=1)).reshape(unseen.shape[0], -1)
