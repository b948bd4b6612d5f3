"""The script that a practitioner writes: TPE over LightGBM, 5-fold CV, median pruner, one refit."""

import time
from typing import Any

import lightgbm
import numpy as np
import optuna
import pandas as pd
from contest import Predictor, category_encoder, compete


def fit(train: pd.DataFrame, task: str, budget: float) -> dict[str, Predictor]:
    deadline = time.perf_counter() + 0.95 * budget
    encode = category_encoder(train)
    target = train["target"].to_numpy() if task == "regression" else pd.factorize(train["target"], sort=True)[0]
    data = lightgbm.Dataset(encode(train), target, params={"feature_pre_filter": False}, free_raw_data=False)
    fixed: dict[str, Any] = {"objective": task, "verbose": -1, "bagging_freq": 1, "feature_pre_filter": False}
    if task == "multiclass":
        fixed["num_class"] = int(target.max()) + 1

    def objective(trial: optuna.Trial) -> float:
        params = {
            "learning_rate": trial.suggest_float("learning_rate", 0.02, 0.3, log=True),
            "num_leaves": trial.suggest_int("num_leaves", 4, 256, log=True),
            "min_data_in_leaf": trial.suggest_int("min_data_in_leaf", 2, 100, log=True),
            "bagging_fraction": trial.suggest_float("bagging_fraction", 0.6, 1.0),
            "feature_fraction": trial.suggest_float("feature_fraction", 0.4, 1.0),
            "lambda_l2": trial.suggest_float("lambda_l2", 1e-3, 10, log=True),
        }

        def watch(env: Any) -> None:
            if time.perf_counter() > deadline:
                raise lightgbm.callback.EarlyStopException(env.iteration, env.evaluation_result_list)
            if env.iteration % 10 == 0:
                trial.report(env.evaluation_result_list[0][2], env.iteration)
                if trial.should_prune():
                    raise optuna.TrialPruned

        callbacks: list[Any] = [lightgbm.early_stopping(50, verbose=False), watch]
        scores = lightgbm.cv(fixed | params, data, 3000, nfold=5, stratified=task != "regression", callbacks=callbacks)
        curve = np.array(next(values for key, values in scores.items() if key.endswith("-mean")))
        trial.set_user_attr("rounds", int(curve.argmin()) + 1)
        return float(curve.min())

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    pruner = optuna.pruners.MedianPruner(n_warmup_steps=100)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0), pruner=pruner)
    study.optimize(objective, timeout=deadline - time.perf_counter())
    booster = lightgbm.train(fixed | study.best_params, data, study.best_trial.user_attrs["rounds"])

    def predict(rows: pd.DataFrame) -> Any:
        values = np.asarray(booster.predict(encode(rows)))
        return np.column_stack([1 - values, values]) if task == "binary" else values

    return {"model": predict}


compete(fit)
