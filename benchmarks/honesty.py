"""In every protocol, does the interval cover the score on fresh rows? And is noise called noise?"""

import argparse
import json
import os
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics

import tuner
from benchmarks.generated_problems import KINDS, generate
from benchmarks.tables import WORK
from tuner.runtime.model import Model

OF_PREDICTIONS = {
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "accuracy": metrics.accuracy_score,
    "f1": metrics.f1_score,
}
OF_PROBABILITIES = {"roc_auc": metrics.roc_auc_score, "average_precision": metrics.average_precision_score}


def true_score(model: Model, fresh: pd.DataFrame, metric: str) -> float:
    if metric in OF_PREDICTIONS:
        return OF_PREDICTIONS[metric](fresh["y"], model.predict(fresh))
    if metric in OF_PROBABILITIES:
        return OF_PROBABILITIES[metric](fresh["y"], model.predict_proba(fresh)[:, 1])
    return metrics.log_loss(fresh["y"], model.predict_proba(fresh), labels=model.classes)


def measure(kind: str, number: int, seconds: float) -> dict[str, Any]:
    problem = generate(kind, number)
    with warnings.catch_warnings(action="ignore"):
        result = tuner.tune(
            problem.train,
            "y",
            name=f"{kind}{number}",
            time_budget=seconds,
            n_jobs=1,
            progress=False,
            **problem.settings,
        )
    record = vars(result.score) | {"kind": kind, "rows": len(problem.train), "verdict": result.verdict}
    record |= {"score": next(iter(result.scores)), "seconds": result.summary["seconds"]}
    record["truth"] = true_score(result.model, problem.fresh, result.score.metric)
    if result.model.intervals:
        lower, upper = result.model.predict_interval(problem.fresh, 0.9).T
        record["held"] = np.mean(problem.fresh["y"].between(lower, upper))
    return record


def kept_or_measured(folder: Path, seconds: float, case: tuple[str, int]) -> dict[str, Any]:
    kept = folder / "{}-{}.json".format(*case)
    if not kept.exists():
        kept.write_text(json.dumps(measure(*case, seconds)))
    return json.loads(kept.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=100, help="of each kind")
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--kinds", nargs="+", choices=list(KINDS), default=list(KINDS))
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--results", type=Path, default=WORK / "honesty")
    arguments = parser.parse_args()
    arguments.results.mkdir(parents=True, exist_ok=True)
    numbers = range(arguments.first, arguments.first + arguments.problems)
    cases = [(kind, number) for number in numbers for kind in arguments.kinds]
    with tempfile.TemporaryDirectory() as home:
        os.environ["TUNER_HOME"] = home
        with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
            results = pd.DataFrame(pool.map(partial(kept_or_measured, arguments.results, arguments.seconds), cases))
    results = results.reindex(columns=results.columns.union(["held"])).assign(
        covered=results["truth"].between(results["low"], results["high"]),
        width=(results["high"] - results["low"]) / results["truth"],
        no_signal=results["verdict"] == "no_signal",
    )
    table = results.groupby("kind", sort=False).agg(
        problems=("covered", "size"),
        covered=("covered", "mean"),
        median_width=("width", "median"),
        rows_held=("held", "mean"),
        fewest_held=("held", "min"),
        no_signal=("no_signal", "mean"),
        most_seconds=("seconds", "max"),
    )
    print(table.to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
