from functools import cache
from typing import Any, ClassVar

import lightgbm
import numpy as np
from sklearn.utils.class_weight import compute_sample_weight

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
from tuner.losses import LOSSES, OWN_LOSS
from tuner.runtime.boosters import LEVEL_CODES, LightGBMBooster, recoded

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
_SQUARED = ("regression", "regression_l2", "mean_squared_error", "mse", "l2_root", "root_mean_squared_error", "rmse")
_CHANGES_OUTPUT = "it changes how the trees' sum becomes a prediction"
_LIBRARY = Library(
    "lightgbm.LGBMRegressor",
    "lightgbm.LGBMClassifier",
    _NAMES,
    ranker="lightgbm.LGBMRanker",
    objectives=dict.fromkeys(_SQUARED, "squared")
    | dict.fromkeys(("regression_l1", "mean_absolute_error", "mae"), "absolute")
    | dict.fromkeys(("multiclass", "softmax", "cross_entropy", "xentropy"), "log_loss")
    | dict.fromkeys(("fair", "mape", "mean_absolute_percentage_error"), OWN_LOSS),
    lists={"interaction_constraints": 2, "categorical_column": 1, "class_weight": 0}
    | dict.fromkeys(("monotone_constraints", "feature_contri", "max_bin_by_feature"), 1)
    | dict.fromkeys(("cegb_penalty_feature_lazy", "cegb_penalty_feature_coupled"), 1),
    own_stopping={"early_stopping_round": None},
    refused={
        "reg_sqrt": _CHANGES_OUTPUT,
        "sigmoid": _CHANGES_OUTPUT,
        "categorical_column": "`types` says which columns are categories",
    },
    bad_name_characters='[]{}:,"',
    ignores_rare_levels=True,
)
_BINNED_ROWS = 40_000
_SMALL_TABLE_ROWS = 500
_LEAST_CURVATURE = 1e-3  # of a leaf, by default
_WRAPPERS_OWN = ("class_weight", "importance_type", "categorical_column", "n_jobs", "early_stopping_round")
# These leave the bins as they are.
_OF_TREES = {
    *_NAMES.values(),
    "objective",
    "num_class",
    "label_gain",
    "min_child_weight",
    "reg_alpha",
    "min_split_gain",
    "subsample_freq",
}
_OF_TREES |= {"cat_smooth", "cat_l2", "min_data_per_group", "max_cat_to_onehot", "max_cat_threshold"}
_OF_TREES -= {"max_bin"}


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
        "lambdarank": "lambdarank",
        "xendcg": "rank_xendcg",
    }
    added_losses = ("exponential",)
    parameters = TREE_PARAMETERS | {"split_features", "smoothing", "extra_trees", "max_bins"}
    library = _LIBRARY
    category_natives: ClassVar = {"max_cat_to_onehot": (4, 16, 64), "max_cat_threshold": (32, 16, 6)}
    unlisted_fractions = (
        *("cat_smooth", "cat_l2", "path_smooth", "scale_pos_weight", "max_delta_step", "alpha", "fair_c"),
        *("linear_lambda", "tweedie_variance_power", "monotone_penalty", "feature_fraction_bynode", "drop_rate"),
    )
    monotone_losses = ("squared", "huber", "poisson", "gamma", "tweedie", "log_loss", "lambdarank", "xendcg")
    native_categories = skips_zeros = True
    cell_seconds, leaf_seconds = 0.3e-9, 3e-6

    def translated(self, task: Task, params: Params) -> Params:
        settings = {"objective": self.losses.get(params["loss"])} | renamed(in_units(task, params), _NAMES)
        if "subsample" in params:
            settings["subsample_freq"] = 1  # without it, subsample does nothing
        if task.curvature != 1:
            settings["min_child_weight"] = rounded(_LEAST_CURVATURE * task.curvature)
        if len(task.target) < _SMALL_TABLE_ROWS:  # the defaults would leave a small table no split to make
            settings |= {"min_data_in_bin": 1, "min_data_per_group": 3, "cat_smooth": 2}
        if len(task.target) > _BINNED_ROWS:
            settings["subsample_for_bin"] = _BINNED_ROWS
        if task.n_classes > 2:
            # A class that is nearly learned has almost no curvature, and an unbounded step would overshoot.
            settings |= {"objective": "multiclass", "max_delta_step": 4.0}
        if params["loss"] == "lambdarank":  # as in the metric, the gain is the relevance and no power of it
            settings["label_gain"] = list(range(int(task.target.max()) + 1))
        if task.monotone:
            settings["monotone_constraints"] = task.monotone
        # Without the filter, one binning serves every leaf size.
        return settings | {"feature_pre_filter": False, "random_state": task.seed, "verbose": -1}

    def category_settings(self, places: list[int], width: int) -> Params:
        return {"categorical_column": places}  # under its main name, the class warns that it is ignored

    def native_names(self) -> dict[str, str]:
        return _native_names()

    def ruled_out(self, natives: Params) -> set[str]:
        return {"subsample"} if "goss" in (natives.get("boosting_type"), natives.get("data_sample_strategy")) else set()

    def can_stop_early(self, natives: Params) -> bool:
        return natives.get("boosting_type") != "dart"

    def boost(self, task: Task, params: Params, after_round: AfterRound) -> Trees:
        stated = self.settings(task, params)
        settings = {name: value for name, value in stated.items() if name not in _WRAPPERS_OWN and value is not None}
        settings |= {"num_threads": task.threads, "metric": "None", "verbose": -1}
        settings.setdefault("force_col_wise", not settings.get("force_row_wise"))
        settings.setdefault("objective", {0: "l2", 2: "binary"}.get(task.n_classes, "multiclass"))
        if task.n_classes > 2:
            settings["num_class"] = task.n_classes
        weight = task.weight
        if stated.get("class_weight") is not None and task.n_classes:
            weight = compute_sample_weight(stated["class_weight"], task.target) * (1 if weight is None else weight)
        gradients = gradients_of(task, params, settings["objective"], weight)
        if gradients:
            settings["objective"] = "none"

        binning = {name: value for name, value in settings.items() if name not in _OF_TREES}
        if settings.get("feature_pre_filter", True) and "min_child_samples" in settings:
            binning["min_child_samples"] = settings["min_child_samples"]
        categorical = stated.get("categorical_column") or task.categorical
        key = "lightgbm", task.is_plain, repr([binning, categorical, stated.get("class_weight")])
        rows, watched = task.bins(key, lambda: _binned(task, weight, categorical, binning))
        rows.set_label(task.target)
        if not task.is_plain:
            rows.set_init_score(task.start.ravel("F"))
        booster = lightgbm.Booster(settings, rows)
        if watched is not None:
            if not task.is_plain:
                watched.set_init_score(task.watched_start.ravel("F"))
            booster.add_valid(watched, "watched")

        def margins() -> np.ndarray:
            # A custom evaluation is the one public way to the running predictions, and they come through the link.
            seen = []
            booster.eval_valid(lambda predictions, _: seen.append(predictions) or ("", 0.0, False))  # type: ignore[func-returns-value]
            values = seen[0].reshape(len(task.watched_start), -1)
            if gradients or not (task.n_classes or LOSSES[params["loss"]].log_link):
                return values
            if task.n_classes == 2:
                values = values / np.maximum(1 - values, 1e-16)
            return np.log(np.maximum(values, 1e-300))

        trees_by_round = [0]  # a round that finds no split adds no tree
        while True:
            booster.update(fobj=gradients)
            trees_by_round.append(booster.current_iteration())
            if after_round(margins):
                return lambda rounds: _saved(booster, max(trees_by_round[rounds], 1), task)


def _saved(booster: lightgbm.Booster, n_rounds: int, task: Task) -> LightGBMBooster:
    text = booster.model_to_string(n_rounds)
    if task.level_codes:  # the library skips what follows its parameters, but for the last line
        body, mark, last_line = text.rpartition("\npandas_categorical:")
        text = f"{body}\n{LEVEL_CODES}:{task.stored_codes()}\n{mark}{last_line}"
    return LightGBMBooster(text.encode())


def _binned(task: Task, weight: np.ndarray | None, categorical: list[Any], binning: Params) -> tuple[Any, Any]:
    features, watched = recoded(task.features, task.level_codes), recoded(task.watched, task.level_codes)
    if task.is_plain:  # given the rare levels themselves, the library would count them as missing
        for place, code in task.pools.items():
            features[features[:, place] == code, place] = np.nan
    rows = lightgbm.Dataset(
        features, task.target, weight=weight, group=task.query_sizes, categorical_feature=categorical, params=binning
    )
    if not len(task.watched_start):
        return rows.construct(), None
    valid = rows.create_valid(watched, np.zeros(len(task.watched_start)), params=binning)
    return rows.construct(), valid.construct()


@cache
def _native_names() -> dict[str, str]:
    """The library has many names for each parameter. Its scikit-learn class's own is used, where it has one."""
    preferred = {*_LIBRARY.defaults(is_classifier=True), "categorical_column", "verbose"}
    names = {name: name for name in preferred}
    for main, aliases in lightgbm.basic._ConfigAliases._get_all_param_aliases().items():
        used = next((alias for alias in aliases if alias in preferred), main)
        names |= dict.fromkeys([main, *aliases], used)
    return names
