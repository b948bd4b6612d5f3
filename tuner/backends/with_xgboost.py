import json
from itertools import count
from typing import Any, ClassVar

import numpy as np
import xgboost

from tuner.backends.base import (
    TREE_PARAMETERS,
    AfterRound,
    Backend,
    Library,
    Params,
    Task,
    Trees,
    in_units,
    renamed,
    rounded,
)
from tuner.backends.objectives import gradients_of
from tuner.losses import OWN_LOSS
from tuner.runtime.boosters import LEVEL_CODES, Booster, XGBoostBooster, recoded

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
_LIBRARY = Library(
    "xgboost.XGBRegressor",
    "xgboost.XGBClassifier",
    _NAMES,
    ranker="xgboost.XGBRanker",
    objectives={"multi:softprob": "log_loss", "multi:softmax": "log_loss", "reg:squaredlogerror": OWN_LOSS},
    lists={"interaction_constraints": 2, "monotone_constraints": 1, "feature_weights": 1, "feature_types": 1},
    own_stopping={"early_stopping_rounds": None},
    refused={
        "missing": "`missing_values` names further marks of a missing value",
        "feature_types": "`types` says which columns are categories",
    },
    bad_name_characters="[]<",
    keeps_32_bits=True,
    reads_labels=False,
)
# Its scikit-learn classes take these too, but do not list them.
_UNLISTED = (
    *("huber_slope", "quantile_alpha", "tweedie_variance_power", "updater", "refresh_leaf", "max_cached_hist_node"),
    *("sample_type", "normalize_type", "rate_drop", "one_drop", "skip_drop", "seed_per_iteration", "num_class"),
    *("lambdarank_pair_method", "lambdarank_num_pair_per_sample", "lambdarank_normalization", "ndcg_exp_gain"),
)
_ALIASES = {"eta": "learning_rate", "lambda": "reg_lambda", "alpha": "reg_alpha", "min_split_loss": "gamma"}
_ALIASES |= {"seed": "random_state", "nthread": "n_jobs", "num_boost_round": "n_estimators"}
_OF_THE_MATRIX = ("missing", "feature_types", "feature_weights")
_WRAPPERS_OWN = (*_OF_THE_MATRIX, "enable_categorical", "importance_type", "callbacks", "eval_metric", "n_jobs")
_RANKING_CURVATURE = 0.05  # about that of a row
_LONGEST_HUBER_STEP = 5.0  # in standard deviations of the target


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
        "lambdarank": "rank:ndcg",
        "pairwise": "rank:pairwise",
    }
    parameters = TREE_PARAMETERS | {"split_features", "max_bins"}
    added_losses = ("exponential",)
    library = _LIBRARY
    fixed_natives: ClassVar = {"grow_policy": "lossguide"}  # best leaf first, so that `max_leaves` is as elsewhere
    category_natives: ClassVar = {"max_cat_to_onehot": (4, 16, 64), "max_cat_threshold": (64, 16, 4)}
    unlisted_fractions = (
        *("gamma", "reg_alpha", "reg_lambda", "min_child_weight", "scale_pos_weight", "max_delta_step", "huber_slope"),
        *("learning_rate", "subsample", "colsample_bytree", "colsample_bylevel", "colsample_bynode", "rate_drop"),
        "tweedie_variance_power",
    )
    monotone_losses = ("squared", "huber", "poisson", "gamma", "tweedie", "log_loss", "lambdarank", "pairwise")
    native_categories = True
    cell_seconds, leaf_seconds = 0.5e-9, 3e-6

    def translated(self, task: Task, params: Params) -> Params:
        # XGBoost bounds a leaf's curvature, not its rows. A row has curvature 1 under squared loss, and
        # about p(1 - p) in a classifier.
        shares = np.bincount(task.target) / len(task.target) if task.n_classes else None
        curvature = task.curvature * (1.0 if shares is None else float(np.mean(shares * (1 - shares))))
        if task.query_sizes is not None:
            curvature = _RANKING_CURVATURE
        settings = {"objective": self.losses.get(params["loss"])} | renamed(in_units(task, params), _NAMES)
        settings["min_child_weight"] = rounded(params["min_samples_leaf"] * curvature)
        if task.n_classes > 2:
            settings["objective"] = "multi:softprob"
        if params["loss"] == "huber":  # far from the fit, pseudo-Huber has no curvature to limit a step
            settings["max_delta_step"] = rounded(_LONGEST_HUBER_STEP * task.spread)
            if task.is_plain:
                settings["base_score"] = float(np.median(task.target))
        if task.query_sizes is not None:  # as in the metric, the gain is the relevance and no power of it
            settings["ndcg_exp_gain"] = False
        if task.monotone:
            settings["monotone_constraints"] = tuple(task.monotone)
        return settings | {"random_state": task.seed}

    def settings(self, task: Task, params: Params) -> Params:
        settings = super().settings(task, params)
        if isinstance(settings.get("interaction_constraints"), list):  # only as text does it take positions
            settings["interaction_constraints"] = json.dumps(settings["interaction_constraints"])
        if isinstance(settings.get("monotone_constraints"), list):
            settings["monotone_constraints"] = tuple(settings["monotone_constraints"])
        return settings

    def category_settings(self, places: list[int], width: int) -> Params:
        return {"enable_categorical": True, "feature_types": ["c" if each in places else "q" for each in range(width)]}

    def frame_settings(self, names: list[Any]) -> Params:
        return {"enable_categorical": True}

    def intercept(self, booster: Booster) -> np.ndarray:
        assert isinstance(booster, XGBoostBooster)
        blank = np.full((1, booster.native.num_features()), np.nan, np.float32)
        with_intercept = booster.native.inplace_predict(blank, predict_type="margin")
        return (with_intercept.astype(float) - booster.margins(blank)).ravel()

    def native_names(self) -> dict[str, str]:
        return super().native_names() | {name: name for name in _UNLISTED} | _ALIASES

    def can_stop_early(self, natives: Params) -> bool:
        return natives.get("booster") in (None, "gbtree") and not natives.get("rate_drop")

    def boost(self, task: Task, params: Params, after_round: AfterRound) -> Trees:
        stated = {name: value for name, value in self.settings(task, params).items() if value is not None}
        settings = {name: value for name, value in stated.items() if name not in _WRAPPERS_OWN}
        settings |= {"nthread": task.threads, "verbosity": 0}
        gradients = gradients_of(task, params, settings.get("objective"), task.weight)
        if task.n_classes > 2:
            settings |= {"objective": "multi:softprob", "num_class": task.n_classes}
        elif gradients or "objective" not in settings:
            settings["objective"] = "binary:logistic" if task.n_classes else "reg:squarederror"

        layout = self.category_settings(task.categorical, task.features.shape[1]) | {"nthread": task.threads}
        layout |= {name: stated[name] for name in _OF_THE_MATRIX if name in stated}
        is_binned = settings.get("tree_method", "hist") in ("hist", "auto") and settings.get("booster") != "gblinear"
        key = "xgboost", task.is_plain, is_binned and settings.get("max_bin"), repr(layout)

        codes = task.level_codes

        def matrices() -> tuple[xgboost.DMatrix, xgboost.DMatrix]:
            features, bins = recoded(task.features, codes), settings.get("max_bin")
            watched = xgboost.DMatrix(recoded(task.watched, codes), np.zeros(len(task.watched_start)), **layout)
            if not is_binned:
                return xgboost.DMatrix(features, weight=task.weight, **layout), watched
            return xgboost.QuantileDMatrix(features, weight=task.weight, max_bin=bins, **layout), watched

        rows, watched = task.bins(key, matrices)
        rows.set_info(label=task.target, group=task.query_sizes, base_margin=None if task.is_plain else task.start)
        if len(task.watched_start) and not task.is_plain:
            watched.set_base_margin(task.watched_start)
        booster = xgboost.Booster(settings, [rows, watched])

        def margins() -> np.ndarray:
            values = booster.predict(watched, output_margin=True, validate_features=False)
            return values.reshape(task.watched_start.shape)

        for number in count():
            booster.update(rows, number, gradients)
            if after_round(margins):
                break

        def cut(rounds: int) -> XGBoostBooster:
            trees = booster[:rounds]
            if codes:
                trees.set_attr(**{LEVEL_CODES: task.stored_codes()})
            return XGBoostBooster(bytes(trees.save_raw("ubj")))

        return cut
