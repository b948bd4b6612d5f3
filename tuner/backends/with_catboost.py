"""CatBoost shows no predictions while it trains, so it boosts in short stretches that are joined afterwards."""

import tempfile
from pathlib import Path
from typing import ClassVar

import catboost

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

    def boost(self, task: Task, params: Params, after_round: AfterRound) -> Trees:
        loss = "MultiClass" if task.n_classes > 2 else self.losses[params["loss"]]
        settings = renamed(params, _NAMES) | {
            "loss_function": loss + "".join(f":{name}={value}" for name, value in renamed(params, _SHAPES).items()),
            "depth": min(params["max_depth"], 8),  # its trees are full, so each level doubles their cost
            "bootstrap_type": "Bernoulli",
            "thread_count": task.threads,
            "allow_writing_files": False,
            "allow_const_label": True,
            "logging_level": "Silent",
        }
        settings |= {"classes_count": task.n_classes} if task.n_classes > 2 else {}
        rows, margins, watched_margins = (
            catboost.Pool(task.features.copy(), task.target, weight=task.weight),
            task.start,
            task.watched_start,
        )
        stretches: list[catboost.CatBoost] = []
        raw: Params = {"prediction_type": "RawFormulaVal", "thread_count": task.threads}
        watched = catboost.Pool(task.watched.copy()) if len(task.watched) else None
        done = 0
        while True:
            length = min(max(10, done // 3), params["n_estimators"] - done)
            rows.set_baseline(margins)
            stretch = catboost.CatBoost(settings | {"iterations": length, "random_seed": task.seed + done}).fit(rows)
            stretches.append(stretch)

            def margins_after(rounds: int, stretch: catboost.CatBoost = stretch, before=watched_margins):  # type: ignore[no-untyped-def]
                return before + stretch.predict(watched, ntree_end=rounds, **raw).reshape(before.shape)

            if any(after_round(lambda rounds=rounds: margins_after(rounds)) for rounds in range(1, length + 1)):  # type: ignore[misc]
                return lambda rounds: _joined(stretches, rounds)
            done += length
            margins = margins + stretch.predict(task.features.copy(), **raw).reshape(margins.shape)
            watched_margins = watched_margins if watched is None else margins_after(length)


def _joined(stretches: list[catboost.CatBoost], rounds: int) -> CatBoostBooster:
    model = catboost.sum_models(stretches)
    model.shrink(rounds)
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(f"{folder}/model")
        return CatBoostBooster(Path(folder, "model").read_bytes())
