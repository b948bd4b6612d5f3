"""Every interface on every awkward shape of table: the seconds beyond the budget, and the time to predict."""

import argparse
import json
import os
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

import tuner
from benchmarks.interfaces import python, seconds
from benchmarks.workloads import WORKLOADS, generated
from tuner.store.pyfunc import mlflow
from tuner.store.uris import local_uri

HEADINGS = (
    "Workload | `tuner tune` | `tuner.tune` | estimator | `tuner predict` | `tuner export` | import and first row | "
    "one row, ms | pyfunc, ms | all fresh rows"
)


def fit_estimator(train: pd.DataFrame, is_classifier: bool, settings: dict[str, Any], budget: float) -> None:
    kind = tuner.TunedClassifier if is_classifier else tuner.TunedRegressor
    kind(time_budget=budget, settings=settings).fit(train.drop(columns="y"), train["y"])


def measure(workload: str, budget: float) -> str:
    make, settings = WORKLOADS[workload]
    table, name = make(), f"w{list(WORKLOADS).index(workload)}"
    train, fresh = table[: len(table) * 4 // 5], table[len(table) * 4 // 5 :].drop(columns="y")
    train.to_parquet("train.parquet")
    fresh.to_parquet("fresh.parquet")
    settings = dict(settings)
    budget = settings.pop("time_budget", budget)
    stated = {
        key: f"{value.__module__}:{value.__name__}" if callable(value) else value for key, value in settings.items()
    }
    stated |= {"data": "train.parquet", "target": "y", "time_budget": budget}
    Path(f"{name}.toml").write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in stated.items()))

    command = seconds(python("-m", "tuner", "tune", f"{name}.toml"), 1)
    call = seconds(
        lambda: tuner.tune(train, "y", name=f"{name}-call", time_budget=budget, progress=False, **settings), 1
    )
    model = tuner.load(name)
    estimator = seconds(lambda: fit_estimator(train, model.classes is not None, settings, budget), 1)
    predict = seconds(python("-m", "tuner", "predict", name, "fresh.parquet", "--output", "scored.csv"), 1)
    export = seconds(python("-m", "tuner", "export", name, name), 1)
    libraries = ", ".join({member.booster.library for member in model.members})
    first_row = (
        f"import time, pandas, {libraries}; row = pandas.read_parquet('fresh.parquet')[:1]; t = time.time(); "
        f"import {name}; {name}.load().predict(row); print(time.time() - t)"
    )
    served, one = mlflow.pyfunc.load_model(f"models:/{name}@champion"), fresh[:1]
    cells = [f"{taken - budget:+.1f}" for taken in (command, call, estimator)]
    cells += [f"{predict:.1f}", f"{export:.1f}", f"{float(python('-c', first_row)().stdout):.2f}"]
    cells += [f"{1000 * seconds(lambda each=each: each.predict(one), 30):.1f}" for each in (model, served)]
    return f"| {workload} | {' | '.join(cells)} | {seconds(lambda: model.predict(fresh)):.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[name for name in WORKLOADS if not name.endswith("rows")])
    parser.add_argument("--seconds", type=float, default=6)
    arguments = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parents[1])  # where the custom metric is
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["TUNER_HOME"] = str(Path(folder, "store"))
        tuner.tune(generated(1000, 10), "y", trials=1, progress=False)
        mlflow.set_tracking_uri(local_uri())
        print(f"| {HEADINGS} |")
        for name in arguments.names:
            print(measure(name, arguments.seconds), flush=True)


if __name__ == "__main__":
    main()
