"""LightGBM with its default settings."""

import lightgbm
import pandas as pd
from contest import Predictor, category_encoder, compete


def fit(train: pd.DataFrame, task: str, budget: float) -> dict[str, Predictor]:
    encode = category_encoder(train)
    kind = lightgbm.LGBMRegressor if task == "regression" else lightgbm.LGBMClassifier
    model = kind(verbose=-1).fit(encode(train), train["target"])
    predict = getattr(model, "predict_proba", model.predict)
    return {"model": lambda rows: predict(encode(rows))}


compete(fit)
