"""scikit-learn's two boosters. Both choose their own constant start, and need every class among their rows."""

import math
from typing import Any, ClassVar

import numpy as np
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

        def own_start() -> np.ndarray:
            return model._raw_predict_init(features[:1])[0]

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
