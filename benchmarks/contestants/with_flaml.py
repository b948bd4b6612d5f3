"""FLAML with its three boosting learners."""

import pandas as pd
from contest import Predictor, category_encoder, compete
from flaml import AutoML


def fit(train: pd.DataFrame, task: str, budget: float) -> dict[str, Predictor]:
    encode = category_encoder(train)
    regression = task == "regression"
    target = train["target"].to_numpy() if regression else pd.factorize(train["target"], sort=True)[0]
    automl = AutoML()
    automl.fit(
        encode(train),
        target,
        task="regression" if regression else "classification",
        metric="rmse" if regression else "log_loss",
        estimator_list=["lgbm", "xgboost", "xgb_limitdepth"],
        time_budget=budget,
        seed=0,
        verbose=0,
    )
    predict = automl.predict if regression else automl.predict_proba
    return {"model": lambda rows: predict(encode(rows))}


compete(fit)
