"""scikit-learn's two boosters. Both choose their own constant start, and need every class among their rows."""

import math
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, ClassVar

import numpy as np
import sklearn
from sklearn import ensemble

from tuner.backends.base import TREE_PARAMETERS, AfterRound, Backend, Params, Task, Trees, renamed
from tuner.backends.tree_text import Nodes, as_booster, regression_tree, without_missing

_NAMES = {
    "learning_rate": "learning_rate",
    "max_depth": "max_depth",
    "max_leaves": "max_leaf_nodes",
    "min_samples_leaf": "min_samples_leaf",
    "max_features": "max_features",
}


def _without_empty_columns(features: np.ndarray) -> np.ndarray:
    """A column with no value at all crashes the histogram booster's binning."""
    return np.where(np.isnan(features).all(axis=0), 0, features)


class Exact(Backend):
    losses: ClassVar = {
        "squared": "squared_error",
        "huber": "huber",
        "absolute": "absolute_error",
        "quantile": "quantile",
        "log_loss": "log_loss",
        "exponential": "exponential",
    }
    parameters = TREE_PARAMETERS - {"l2"}
    estimators = ("sklearn.ensemble.GradientBoostingRegressor", "sklearn.ensemble.GradientBoostingClassifier")
    any_start = False
    cell_seconds, leaf_seconds = 25e-9, 30e-6

    def settings(self, task: Task, params: Params) -> Params:
        settings = renamed(params, _NAMES | {"subsample": "subsample", "quantile": "alpha"})
        if "huber_delta" in params:  # its threshold is a quantile of the residuals; take them as normal
            settings["alpha"] = min(math.erf(params["huber_delta"] / math.sqrt(2)), 0.999)
        return settings | {"loss": self.losses[params["loss"]], "random_state": task.seed}

    def boost(self, task: Task, params: Params, after_round: AfterRound) -> Trees:
        task = task.with_every_class()
        kind = ensemble.GradientBoostingClassifier if task.n_classes else ensemble.GradientBoostingRegressor
        model = kind(n_estimators=params["n_estimators"], **self.settings(task, params))
        features, watched, rate = without_missing(task.features), without_missing(task.watched), params["learning_rate"]
        from_trees = np.zeros(task.watched_start.shape)

        @cache
        def own_start() -> np.ndarray:
            if not task.n_classes:
                return model.init_.predict(features[:1]).astype(float)
            logs = np.log(model.init_.predict_proba(features[:1])[0])
            if task.n_classes > 2:
                return logs - logs.mean()
            return np.diff(logs) / (2 if params["loss"] == "exponential" else 1)

        def monitor(number: int, *_: Any) -> bool:
            for output, tree in enumerate(model.estimators_[number] if len(watched) else []):
                from_trees[:, output] += rate * tree.tree_.predict(watched).ravel()
            return after_round(lambda: own_start() + from_trees)

        model.fit(features, task.target, task.weight, monitor=monitor)
        return lambda rounds: as_booster(
            [[regression_tree(tree, rate) for tree in trees] for trees in model.estimators_[:rounds]],
            features.shape[1],
            own_start() - task.start[0],
        )


class Histogram(Backend):
    losses: ClassVar = {
        "squared": "squared_error",
        "absolute": "absolute_error",
        "quantile": "quantile",
        "poisson": "poisson",
        "gamma": "gamma",
        "log_loss": "log_loss",
    }
    parameters = TREE_PARAMETERS - {"subsample"} | {"max_bins"}
    estimators = ("sklearn.ensemble.HistGradientBoostingRegressor", "sklearn.ensemble.HistGradientBoostingClassifier")
    monotone_losses = ("squared", "poisson", "gamma", "log_loss")
    any_start = False
    cell_seconds, leaf_seconds = 0.6e-9, 45e-6

    @cached_property
    def obstacle(self) -> str | None:
        """Its trees and a per-round hook are private, with no public way to either. One tiny fit tests them."""
        rows, start, reported = np.arange(8, dtype=np.float32)[:, None], np.zeros((8, 1)), []

        def after_round(margins: Callable[[], np.ndarray]) -> bool:
            reported.append(margins())
            return True

        params = {"loss": "squared", "n_estimators": 1, "max_bins": 4, "min_samples_leaf": 1}
        try:
            self.boost(Task(rows, rows[:, 0], start, rows, start), params, after_round)(1)
        except AttributeError, TypeError, ValueError:
            reported.clear()
        return None if reported else f"cannot read the trees of scikit-learn {sklearn.__version__}"

    def settings(self, task: Task, params: Params) -> Params:
        return renamed(params, _NAMES | {"l2": "l2_regularization", "quantile": "quantile"}) | {
            "loss": self.losses[params["loss"]],
            "max_bins": min(params["max_bins"], 255),
            "monotonic_cst": task.monotone or None,
            "early_stopping": False,
            "random_state": task.seed,
        }

    def boost(self, task: Task, params: Params, after_round: AfterRound) -> Trees:
        task = task.with_every_class()
        kind = ensemble.HistGradientBoostingClassifier if task.n_classes else ensemble.HistGradientBoostingRegressor
        model = kind(max_iter=params["n_estimators"], **self.settings(task, params) | {"early_stopping": True})

        # It has no per-round callback. Its own stopping check runs before the first round and after each one.
        def check(raw_predictions_val: np.ndarray, **_: Any) -> bool:
            return bool(model._predictors) and after_round(lambda: raw_predictions_val)

        model._check_early_stopping_loss = check
        features = _without_empty_columns(task.features)
        watched = task.watched if len(task.watched) else features[:1]
        model.fit(features, task.target, task.weight, X_val=watched, y_val=np.full(len(watched), task.target.max()))
        return lambda rounds: as_booster(
            [[_histogram_tree(tree.nodes) for tree in trees] for trees in model._predictors[:rounds]],
            features.shape[1],
            model._baseline_prediction[0] - task.start[0],
        )


def _histogram_tree(nodes: np.ndarray) -> Nodes:
    fields = ("left", "right", "feature_idx", "num_threshold", "missing_go_to_left", "value", "count", "gain")
    return Nodes(nodes["is_leaf"].astype(bool), *(nodes[name] for name in fields))
