"""TunedSearchCV against a 60 × 5-fold RandomizedSearchCV on the same Pipeline, with a tenth of its time.

A finished search is kept, so the command resumes.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import stats
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder

import tuner
from benchmarks.tables import WORK, Table, read_tables

TIME_SHARE = 0.1
DISTRIBUTIONS = {
    "model__n_estimators": stats.randint(100, 1000),
    "model__learning_rate": stats.loguniform(0.01, 0.3),
    "model__num_leaves": stats.randint(8, 128),
    "model__min_child_samples": stats.randint(5, 100),
    "model__subsample": stats.uniform(0.6, 0.4),
    "model__colsample_bytree": stats.uniform(0.5, 0.5),
    "model__reg_lambda": stats.loguniform(1e-3, 10),
}


def pipeline(task: str, **settings: Any) -> Pipeline:
    columns = make_column_transformer(
        (SimpleImputer(strategy="median"), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", max_categories=50),
    )
    kind = LGBMRegressor if task == "regression" else LGBMClassifier
    return Pipeline([("columns", columns), ("model", kind(subsample_freq=1, verbose=-1, **settings))])


def compare(table: Table, kept: Path) -> dict[str, float]:
    train, test = (pd.read_parquet(table.split() / f"{part}.parquet") for part in ("train", "test"))
    scoring = "neg_root_mean_squared_error" if table.task == "regression" else "neg_log_loss"
    record = json.loads(kept.read_text()) if kept.exists() else {}

    def run(name: str, search: Any) -> None:
        if name in record:
            return
        started = time.perf_counter()
        search.fit(train.drop(columns="target"), train["target"])
        record[f"{name} s"] = time.perf_counter() - started
        record[name] = table.loss(search.predict(test) if table.task == "regression" else search.predict_proba(test))
        kept.write_text(json.dumps(record))

    shared = {"scoring": scoring, "cv": 5, "random_state": 0}
    run("random", RandomizedSearchCV(pipeline(table.task, n_jobs=1), DISTRIBUTIONS, n_iter=60, n_jobs=-1, **shared))
    tuner.TunedSearchCV(LGBMRegressor(), n_iter=1, cv=2).fit(np.eye(10), np.arange(10))  # imports and the store
    for name, distributions in (("our space", None), ("its distributions", DISTRIBUTIONS)):
        budget = TIME_SHARE * record["random s"]
        run(name, tuner.TunedSearchCV(pipeline(table.task), distributions, time_budget=budget, **shared))
    return record


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", nargs="+", help="default: the tables set aside for judging")
    parser.add_argument("--results", type=Path, default=WORK / "search_cv")
    arguments = parser.parse_args()
    tables = [t for t in read_tables(arguments.data) if (t.name in arguments.tables if arguments.tables else t.judged)]
    arguments.results.mkdir(parents=True, exist_ok=True)
    records = {}
    with tempfile.TemporaryDirectory() as home:
        os.environ["TUNER_HOME"] = home
        for table in tables:
            records[table.name] = compare(table, arguments.results / f"{table.name}.json")
            print(table.name, records[table.name], flush=True)
    results = pd.DataFrame(records).T
    for name in ("our space", "its distributions"):
        results[name], results[f"{name} s"] = (
            results[name] / results["random"],
            results[f"{name} s"] / results["random s"],
        )
    results.loc["geometric mean"] = np.exp(np.log(results).mean())
    print("Ours are shares of the random search's loss and seconds.\n", results.round(3).to_string())


if __name__ == "__main__":
    main()
