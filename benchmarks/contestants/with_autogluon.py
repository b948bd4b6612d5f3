"""AutoGluon: the boosting entries of its zeroshot portfolio, 8 bagged folds, no stacking."""

import tempfile

import autogluon.tabular.models  # noqa: F401  (imports are off the clock)
import catboost  # noqa: F401
import lightgbm  # noqa: F401
import pandas as pd
import torch  # noqa: F401
import xgboost  # noqa: F401
from autogluon.tabular import TabularPredictor
from autogluon.tabular.configs.hyperparameter_configs import get_hyperparameter_config
from contest import Predictor, compete


def fit(train: pd.DataFrame, task: str, budget: float) -> dict[str, Predictor]:
    portfolio = get_hyperparameter_config("zeroshot")
    metric = "root_mean_squared_error" if task == "regression" else "log_loss"
    predictor = TabularPredictor("target", task, metric, path=tempfile.mkdtemp(dir="."), verbosity=1)
    predictor.fit(
        train,
        time_limit=budget,
        hyperparameters={family: portfolio[family] for family in ("GBM", "XGB", "CAT")},
        num_bag_folds=8,
        num_stack_levels=0,
        dynamic_stacking=False,
    )
    predictor.persist()
    if task == "regression":
        return {"model": predictor.predict}
    return {"model": lambda rows: predictor.predict_proba(rows).sort_index(axis=1)}


compete(fit)
