from typing import ClassVar

import lightgbm
import numpy as np

from tuner.backends.base import TREE_PARAMETERS, AfterRound, Backend, Params, Task, Trees, renamed
from tuner.losses import LOSSES
from tuner.runtime.boosters import LightGBMBooster

_NAMES = {
    "learning_rate": "learning_rate",
    "max_depth": "max_depth",
    "max_leaves": "num_leaves",
    "subsample": "subsample",
    "min_samples_leaf": "min_child_samples",
    "max_features": "colsample_bytree",
    "split_features": "feature_fraction_bynode",
    "smoothing": "path_smooth",
    "l2": "reg_lambda",
    "extra_trees": "extra_trees",
    "max_bins": "max_bin",
    "huber_delta": "alpha",
    "quantile": "alpha",
    "tweedie_power": "tweedie_variance_power",
}


class LightGBM(Backend):
    losses: ClassVar = {
        "squared": "l2",
        "huber": "huber",
        "absolute": "l1",
        "quantile": "quantile",
        "poisson": "poisson",
        "gamma": "gamma",
        "tweedie": "tweedie",
        "log_loss": "binary",
    }
    parameters = TREE_PARAMETERS | {"split_features", "smoothing", "extra_trees", "max_bins"}
    estimators = ("lightgbm.LGBMRegressor", "lightgbm.LGBMClassifier")
    monotone_losses = ("squared", "huber", "poisson", "gamma", "tweedie", "log_loss")
    native_categories = True
    cell_seconds, leaf_seconds = 0.3e-9, 3e-6

    def settings(self, task: Task, params: Params) -> Params:
        settings = renamed(params, _NAMES) | {
            "objective": self.losses[params["loss"]],
            "subsample_freq": 1,  # without it, subsample does nothing
            "random_state": task.seed,
            "data_random_seed": 0,
            "subsample_for_bin": 40_000,
            "feature_pre_filter": False,  # so that one binning serves every leaf size
            "force_col_wise": True,
            "verbose": -1,
        }
        if len(task.target) < 500:  # the defaults would leave a small table no split to make
            settings |= {"min_data_in_bin": 1, "min_data_per_group": 3, "cat_smooth": 2}
        if task.n_classes > 2:
            # A class that is nearly learned has almost no curvature, and an unbounded step would overshoot.
            settings |= {"objective": "multiclass", "num_class": task.n_classes, "max_delta_step": 4.0}
        return settings | ({"monotone_constraints": task.monotone} if task.monotone else {})

    def boost(self, task: Task, params: Params, after_round: AfterRound) -> Trees:
        settings = self.settings(task, params) | {"num_threads": task.threads, "metric": "None"}
        key = "lightgbm", params["max_bins"]
        if key not in task.binned:
            binning = {
                name: value for name, value in settings.items() if name not in _NAMES.values() or name == "max_bin"
            }
            rows = lightgbm.Dataset(
                task.features, task.target, weight=task.weight, categorical_feature=task.categorical, params=binning
            )
            watched = (
                rows.create_valid(task.watched, np.zeros(len(task.watched)), params=binning)
                if len(task.watched)
                else None
            )
            task.binned[key] = rows.construct(), watched and watched.construct()
        rows, watched = task.binned[key]
        booster = lightgbm.Booster(settings, rows.set_label(task.target).set_init_score(task.start.ravel("F")))
        if watched is not None:
            booster.add_valid(watched.set_init_score(task.watched_start.ravel("F")), "watched")

        def margins() -> np.ndarray:
            # A custom evaluation is the one public way to the running predictions, and they come through the link.
            seen = []
            booster.eval_valid(lambda predictions, _: seen.append(predictions) or ("", 0.0, False))  # type: ignore[func-returns-value]
            values = seen[0].reshape(len(task.watched), -1)
            if task.n_classes == 2:
                values = values / np.maximum(1 - values, 1e-16)
            return np.log(np.maximum(values, 1e-300)) if task.n_classes or LOSSES[params["loss"]].log_link else values

        trees_by_round = [0]  # a round that finds no split adds no tree
        while True:
            booster.update()
            trees_by_round.append(booster.current_iteration())
            if after_round(margins):
                return lambda rounds: LightGBMBooster(booster.model_to_string(max(trees_by_round[rounds], 1)).encode())
