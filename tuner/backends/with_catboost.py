"""CatBoost shows no predictions while it trains, so it boosts in short stretches that are joined afterwards."""

import tempfile
from functools import partial
from pathlib import Path
from typing import ClassVar

import catboost
import numpy as np

from tuner.backends.base import AfterRound, Backend, Params, Task, Trees, renamed
from tuner.runtime.boosters import CatBoostBooster

_NAMES = {
    "learning_rate": "learning_rate",
    "subsample": "subsample",
    "max_features": "rsm",
    "l2": "l2_leaf_reg",
    "max_bins": "border_count",
}
_SHAPES = {"huber_delta": "delta", "quantile": "alpha"}


class CatBoost(Backend):
    losses: ClassVar = {
        "squared": "RMSE",
        "huber": "Huber",
        "absolute": "MAE",
        "quantile": "Quantile",
        "log_loss": "Logloss",
    }
    parameters = frozenset({"max_depth", "subsample", "max_features", "l2", "max_bins"})
    cell_seconds, leaf_seconds = 0.8e-9, 5e-6

    def translated(self, task: Task, params: Params) -> Params:
        loss = "MultiClass" if task.n_classes > 2 else self.losses[params["loss"]]
        return renamed(params, _NAMES) | {
            "loss_function": loss + "".join(f":{name}={value}" for name, value in renamed(params, _SHAPES).items()),
            "depth": min(params["max_depth"], 8),  # its trees are full, so each level doubles their cost
            "bootstrap_type": "Bernoulli",
            "thread_count": task.threads,
            "allow_writing_files": False,
            "allow_const_label": True,
            "logging_level": "Silent",
        }

    def boost(self, task: Task, params: Params, after_round: AfterRound) -> Trees:
        task = task.with_every_class()
        # A pool makes its array read-only, so it gets a copy.
        rows = catboost.Pool(task.features.copy(), task.target, weight=task.weight)
        watched = catboost.Pool(task.watched.copy()) if len(task.watched) else None
        margins, watched_margins, done = task.start, task.watched_start, 0
        stretches: list[catboost.CatBoost] = []

        def after(pool: catboost.Pool | None, before: np.ndarray, rounds: int) -> np.ndarray:
            if pool is None:
                return before
            added = stretches[-1].predict(pool, "RawFormulaVal", ntree_end=rounds, thread_count=task.threads)
            return before + added.reshape(before.shape)

        unlabelled = catboost.Pool(task.features.copy())
        while True:
            length = min(max(10, done // 3), params["n_estimators"] - done)
            rows.set_baseline(margins)
            settings = self.settings(task, params) | {"iterations": length, "random_seed": task.seed + done}
            stretches.append(catboost.CatBoost(settings).fit(rows))
            if any(after_round(partial(after, watched, watched_margins, count + 1)) for count in range(length)):
                return partial(_joined, stretches)
            margins, watched_margins = after(unlabelled, margins, length), after(watched, watched_margins, length)
            done += length


def _joined(stretches: list[catboost.CatBoost], rounds: int) -> CatBoostBooster:
    model = catboost.sum_models(stretches)
    model.shrink(rounds)
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(f"{folder}/model")
        return CatBoostBooster(Path(folder, "model").read_bytes())
