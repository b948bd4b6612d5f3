"""scikit-learn's two boosters. Both choose their own constant start, and need every class among their rows."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import sklearn
from sklearn import ensemble

from tuner.backends.base import TREE_PARAMETERS, AfterRound, Backend, Library, Params, Task, Trees, in_units, renamed
from tuner.backends.tree_text import Nodes, as_booster, regression_tree, without_missing
from tuner.runtime.boosters import LightGBMBooster, recoded

_NAMES = {
    "learning_rate": "learning_rate",
    "max_depth": "max_depth",
    "max_leaves": "max_leaf_nodes",
    "min_samples_leaf": "min_samples_leaf",
    "max_features": "max_features",
}
_EXACT_NAMES = _NAMES | {"subsample": "subsample", "quantile": "alpha", "huber_delta": "alpha"}
_HISTOGRAM_NAMES = _NAMES | {"l2": "l2_regularization", "quantile": "quantile", "max_bins": "max_bins"}
_MOST_BINS = 255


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
    library = Library(
        "sklearn.ensemble.GradientBoostingRegressor",
        "sklearn.ensemble.GradientBoostingClassifier",
        _EXACT_NAMES,
        objective="loss",
        own_stopping={"n_iter_no_change": None},
        refused={"init": "`start` says what is boosted from"},
        reads_categories=False,
        reads_missing=False,
        keeps_32_bits=True,
    )
    two_class_losses = ("exponential",)
    any_start = False
    cell_seconds, leaf_seconds = 25e-9, 30e-6

    def translated(self, task: Task, params: Params) -> Params:
        settings = {"loss": self.losses.get(params["loss"])} | renamed(params, _EXACT_NAMES)
        if "huber_delta" in params:  # its threshold is a quantile of the residuals; take them as normal
            settings["alpha"] = round(min(math.erf(params["huber_delta"] / math.sqrt(2)), 0.999), 4)
        return settings | {"random_state": task.seed}

    def boost(self, task: Task, params: Params, after_round: AfterRound) -> Trees:
        task = task.with_every_class()
        kind = ensemble.GradientBoostingClassifier if task.n_classes else ensemble.GradientBoostingRegressor
        own = {"n_estimators": params["n_estimators"], "n_iter_no_change": None, "verbose": 0}
        model = kind(**self.settings(task, params) | own)
        ranks = task.level_codes
        features, watched = (without_missing(recoded(rows, ranks)) for rows in (task.features, task.watched))
        watched = watched.astype(np.float32)
        to_log_odds = 2 if params["loss"] == "exponential" else 1  # under which it fits half of them
        rate, from_trees = to_log_odds * params["learning_rate"], np.zeros(task.watched_start.shape)
        starts: list[np.ndarray] = []

        def monitor(number: int, *_: Any) -> bool:
            if len(from_trees):
                starts[:] = starts or [_start_of(model, watched, task.n_classes)]
                for output, tree in enumerate(model.estimators_[number]):
                    from_trees[:, output] += rate * tree.tree_.predict(watched).ravel()
            return after_round(lambda: starts[0] + from_trees)

        model.fit(features, task.target, task.weight, monitor=monitor)
        return lambda rounds: as_booster(
            [[regression_tree(tree, rate, ranks) for tree in trees] for trees in model.estimators_[:rounds]],
            features.shape[1],
            _start_of(model, features[:1], task.n_classes)[0] - task.start[0],
        )


def _start_of(model: Any, rows: Any, n_classes: int) -> np.ndarray:
    """Rows × outputs."""
    if model.init_ == "zero":
        return np.zeros((rows.shape[0], 1))
    if not n_classes:
        return model.init_.predict(rows).astype(float).reshape(-1, 1)
    logs = np.log(model.init_.predict_proba(rows))
    return logs - logs.mean(axis=1, keepdims=True) if n_classes > 2 else np.diff(logs)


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
    library = Library(
        "sklearn.ensemble.HistGradientBoostingRegressor",
        "sklearn.ensemble.HistGradientBoostingClassifier",
        _HISTOGRAM_NAMES,
        rounds="max_iter",
        objective="loss",
        lists={"interaction_cst": 2, "monotonic_cst": 1, "categorical_features": 1, "class_weight": 0},
        own_stopping={"early_stopping": False},
        refused={"categorical_features": "`types` says which columns are categories"},
        reads_text=True,
        most_levels=_MOST_BINS,
    )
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

    def translated(self, task: Task, params: Params) -> Params:
        settings = {"loss": self.losses.get(params["loss"])} | renamed(in_units(task, params), _HISTOGRAM_NAMES)
        # A category needs a bin for each level.
        levels = [len(task.level_ranks[place]) for place in task.categorical if place in task.level_ranks]
        settings["max_bins"] = min(max([params.get("max_bins", _MOST_BINS), *levels]), _MOST_BINS)
        if task.monotone:
            settings["monotonic_cst"] = task.monotone
        return settings | {"early_stopping": False, "random_state": task.seed}

    def settings(self, task: Task, params: Params) -> Params:
        settings = super().settings(task, params)
        if isinstance(groups := settings.get("interaction_cst"), list) and task.categorical and not task.is_verbatim:
            # It moves categories to the front, and reads these positions after that.
            highest = max(place for group in groups for place in group)
            order = [*task.categorical, *(place for place in range(highest + 1) if place not in task.categorical)]
            settings["interaction_cst"] = [[order.index(place) for place in group] for group in groups]
        return settings

    def category_settings(self, places: list[int], width: int) -> Params:
        return {"categorical_features": places}

    def frame_settings(self, names: list[Any]) -> Params:
        return {"categorical_features": names}

    def boost(self, task: Task, params: Params, after_round: AfterRound) -> Trees:
        task = task.with_every_class()
        kind = ensemble.HistGradientBoostingClassifier if task.n_classes else ensemble.HistGradientBoostingRegressor
        own = {"max_iter": params["n_estimators"], "early_stopping": True, "scoring": "loss", "verbose": 0}
        model = kind(**{"categorical_features": task.categorical or None} | self.settings(task, params) | own)

        # It has no per-round callback. Its own stopping check runs before the first round and after each one.
        def check(raw_predictions_val: np.ndarray, **_: Any) -> bool:
            return bool(model._predictors) and after_round(lambda: raw_predictions_val)

        model._check_early_stopping_loss = check
        codes = {place: _within_bins(task.level_ranks[place]) for place in task.categorical if task.level_ranks}
        features = _without_empty_columns(recoded(task.features, codes))
        watched = recoded(task.watched, codes) if len(task.watched_start) else features[:1]
        model.fit(features, task.target, task.weight, X_val=watched, y_val=np.full(len(watched), task.target.max()))

        def cut(rounds: int) -> LightGBMBooster:
            order = [*codes, *(place for place in range(features.shape[1]) if place not in codes)]  # as it has them
            bins = {place: pd.Index(np.unique(features[:, place])).get_indexer(each) for place, each in codes.items()}
            trees = [[_histogram_tree(tree, order, bins) for tree in each] for each in model._predictors[:rounds]]
            return as_booster(trees, features.shape[1], model._baseline_prediction[0] - task.start[0])

        return cut


def _within_bins(ranks: np.ndarray) -> np.ndarray:
    """The commonest levels have the lowest codes. They keep their sorted order, and the rest share the last bin."""
    if len(ranks) <= _MOST_BINS:
        return ranks
    kept = np.argsort(np.argsort(ranks[: _MOST_BINS - 1]))
    return np.append(kept, [len(kept)] * (len(ranks) - len(kept)))


def _histogram_tree(tree: Any, order: list[int], bins: dict[int, np.ndarray]) -> Nodes:
    """`bins` has, for each category, the bin of each code; -1 for one that training never saw."""
    fields = ("left", "right", "feature_idx", "num_threshold", "missing_go_to_left", "value", "count", "gain")
    nodes = Nodes(tree.nodes["is_leaf"].astype(bool), *(tree.nodes[name] for name in fields))
    nodes = replace(nodes, feature=np.array(order)[nodes.feature])
    for node in np.flatnonzero(tree.nodes["is_categorical"].astype(bool) & ~nodes.is_leaf):
        words = tree.raw_left_cat_bitsets[tree.nodes["bitset_idx"][node]]
        goes_left = np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")
        nodes.left_levels[int(node)] = np.append(goes_left, nodes.missing_left[node])[bins[nodes.feature[node]]] > 0
    return nodes
