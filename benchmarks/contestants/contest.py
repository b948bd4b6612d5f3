"""What every contestant script shares. Each runs in its own environment, so only pandas is assumed."""

import json
import sys
import time
from collections.abc import Callable
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

# Predictions are values, or probabilities with one column per class in sorted order.
Predictor = Callable[[pd.DataFrame], Any]
Fit = Callable[[pd.DataFrame, str, float], dict[str, Predictor]]

LIBRARIES = {"autogluon.tabular", "catboost", "flaml", "lightgbm", "optuna", "scikit-learn", "xgboost-cpu"}


def compete(fit: Fit, notes: dict[str, Any] | None = None) -> None:
    """Time `fit` on the training rows, then save each of its models' predictions for the test rows."""
    split, output, task, budget = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], float(sys.argv[4])
    train, test = pd.read_parquet(split / "train.parquet"), pd.read_parquet(split / "test.parquet")
    started, cpu_started = time.perf_counter(), time.process_time()
    models = fit(train, task, budget)
    record: dict[str, Any] = {
        "fit_seconds": time.perf_counter() - started,
        "cpu_seconds": time.process_time() - cpu_started,
        "versions": {d.name.lower(): d.version for d in distributions() if d.name.lower() in LIBRARIES},
        "predict_seconds": {},
        **(notes or {}),
    }
    for name, predict in models.items():
        timings = []
        for _ in range(2):
            started = time.perf_counter()
            predictions = predict(test)
            timings.append(time.perf_counter() - started)
        record["predict_seconds"][name] = min(timings)
        np.save(output / f"{name}.npy", np.asarray(predictions, dtype=float))
    (output / "record.json").write_text(json.dumps(record))


def category_encoder(train: pd.DataFrame) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """Give text columns the training rows' categories, and all columns names that LightGBM accepts."""
    features = train.drop(columns="target")
    text = features.select_dtypes(exclude=["number", "bool"])
    levels = {name: pd.Index(text[name].dropna().unique()).sort_values() for name in text}

    def encode(rows: pd.DataFrame) -> pd.DataFrame:
        coded = {n: pd.Categorical.from_codes(v.get_indexer(rows[n]), v) for n, v in levels.items()}
        encoded = rows[features.columns].assign(**coded)
        return encoded.set_axis([f"f{i}" for i in range(encoded.shape[1])], axis=1)

    return encode
