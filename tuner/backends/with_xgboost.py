from itertools import count
from typing import ClassVar

import numpy as np
import xgboost

from tuner.backends.base import TREE_PARAMETERS, AfterRound, Backend, Params, Task, Trees, renamed
from tuner.runtime.boosters import XGBoostBooster

_NAMES = {
    "learning_rate": "learning_rate",
    "max_depth": "max_depth",
    "max_leaves": "max_leaves",
    "subsample": "subsample",
    "max_features": "colsample_bytree",
    "split_features": "colsample_bynode",
    "l2": "reg_lambda",
    "max_bins": "max_bin",
    "huber_delta": "huber_slope",
    "quantile": "quantile_alpha",
    "tweedie_power": "tweedie_variance_power",
}


class XGBoost(Backend):
    losses: ClassVar = {
        "squared": "reg:squarederror",
        "huber": "reg:pseudohubererror",
        "absolute": "reg:absoluteerror",
        "quantile": "reg:quantileerror",
        "poisson": "count:poisson",
        "gamma": "reg:gamma",
        "tweedie": "reg:tweedie",
        "log_loss": "binary:logistic",
    }
    parameters = TREE_PARAMETERS | {"split_features", "max_bins"}
    estimators = ("xgboost.XGBRegressor", "xgboost.XGBClassifier")
    monotone_losses = ("squared", "huber", "poisson", "gamma", "tweedie", "log_loss")
    native_categories = True
    cell_seconds, leaf_seconds = 0.5e-9, 3e-6

    def settings(self, task: Task, params: Params) -> Params:
        # XGBoost bounds a leaf's curvature, not its rows. A row has curvature 1 under squared loss, and
        # about p(1 - p) in a classifier.
        shares = np.bincount(task.target) / len(task.target) if task.n_classes else None
        curvature = 1.0 if shares is None else float(np.mean(shares * (1 - shares)))
        settings = renamed(params, _NAMES) | {
            "objective": self.losses[params["loss"]],
            "min_child_weight": params["min_samples_leaf"] * curvature,
            "random_state": task.seed,
            "verbosity": 0,
        }
        if task.n_classes > 2:
            settings |= {"objective": "multi:softprob", "num_class": task.n_classes}
        if params["loss"] == "huber":
            settings["max_delta_step"] = 5.0  # far from the fit, pseudo-Huber has no curvature to limit a step
        return settings | ({"monotone_constraints": tuple(task.monotone)} if task.monotone else {})

    def boost(self, task: Task, params: Params, after_round: AfterRound) -> Trees:
        key = "xgboost", params["max_bins"]
        if key not in task.binned:
            types = ["c" if place in task.categorical else "q" for place in range(task.features.shape[1])]
            layout: Params = {"feature_types": types, "enable_categorical": True, "nthread": task.threads}
            rows = xgboost.QuantileDMatrix(task.features, weight=task.weight, max_bin=params["max_bins"], **layout)
            task.binned[key] = rows, xgboost.DMatrix(task.watched, np.zeros(len(task.watched)), **layout)
        rows, watched = task.binned[key]
        rows.set_info(label=task.target, base_margin=task.start)
        if len(task.watched):
            watched.set_base_margin(task.watched_start)
        booster = xgboost.Booster(self.settings(task, params) | {"nthread": task.threads}, [rows, watched])

        def margins() -> np.ndarray:
            return booster.predict(watched, output_margin=True, validate_features=False).reshape(len(task.watched), -1)

        for number in count():
            booster.update(rows, number)
            if after_round(margins):
                break
        return lambda rounds: XGBoostBooster(bytes(booster[:rounds].save_raw("ubj")))
