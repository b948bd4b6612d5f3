"""Does the interval cover the score on fresh rows, and is noise called noise? On generated problems."""

import argparse
import json
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics

import tuner
from benchmarks.tables import WORK

FRESH_ROWS = 20_000
KINDS = ("noise", "rmse", "roc_auc", "noise", "log_loss", "mae", "noise", "accuracy", "grouped")


def generate(number: int) -> tuple[pd.DataFrame, pd.DataFrame, str]:
    """Training rows, fresh rows from the same source, and the kind of problem."""
    rng, kind = np.random.default_rng(number), KINDS[number % len(KINDS)]
    n_rows, width = int(np.exp(rng.uniform(np.log(100), np.log(5000)))), rng.integers(4, 12)
    total = n_rows + FRESH_ROWS
    entity = np.arange(total) // (4 if kind == "grouped" else 1)
    inputs = rng.normal(size=(total, width))[entity] + rng.normal(0, 0.05, (total, width))
    level = rng.integers(8, size=total)
    weights = rng.normal(size=4)
    signal = (
        inputs[:, :4] @ weights
        + rng.normal() * np.sin(2 * inputs[:, 0])
        + rng.normal() * inputs[:, 1] * (inputs[:, 2] > 0)
    )
    signal = (signal + rng.normal(0, 0.5, 8)[level]) / signal.std()
    noisy = signal + rng.uniform(0.2, 1.5) * rng.standard_t(rng.choice([6, 50]), total)[entity]
    targets = {"noise": rng.random(total) < rng.uniform(0.25, 0.5), "roc_auc": noisy > 0.5, "accuracy": noisy > 0}
    targets["log_loss"] = np.digitize(noisy, [-0.5, 0.5])
    table = (
        pd.DataFrame(inputs)
        .add_prefix("x")
        .assign(level=np.char.add("l", level.astype(str)), y=targets.get(kind, noisy))
    )
    if kind == "grouped":
        table["customer"] = np.char.add("c", entity.astype(str))
    return table[:n_rows], table[n_rows:], kind


def run(number: int, seconds: float) -> dict[str, Any]:
    kept = WORK / "honesty" / f"{number}.json"
    if not kept.exists():
        train, fresh, kind = generate(number)
        metric = {"noise": "roc_auc", "grouped": "rmse"}.get(kind, kind)
        task = "regression" if metric in ("rmse", "mae") else None
        result = tuner.tune(
            train, "y", name=f"p{number}", task=task, metric=metric, time_budget=seconds, n_jobs=1, progress=False
        )
        model, y = result.model, fresh["y"]
        truth = {
            "rmse": lambda: metrics.root_mean_squared_error(y, model.predict(fresh)),
            "mae": lambda: metrics.mean_absolute_error(y, model.predict(fresh)),
            "accuracy": lambda: metrics.accuracy_score(y, model.predict(fresh)),
            "log_loss": lambda: metrics.log_loss(y, model.predict_proba(fresh)),
            "roc_auc": lambda: metrics.roc_auc_score(y, model.predict_proba(fresh)[:, 1]),
        }[metric]()
        record = vars(result.score) | {"kind": kind, "rows": len(train), "truth": truth, "verdict": result.verdict}
        if task:
            lower, upper = model.predict_interval(fresh, 0.9).T
            record["row_coverage"] = np.mean((lower <= y) & (y <= upper))
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(record))
    return json.loads(kept.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=135)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=2)
    arguments = parser.parse_args()
    numbers = range(arguments.first, arguments.first + arguments.problems)
    with tempfile.TemporaryDirectory() as home:
        os.environ["TUNER_HOME"] = home
        with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
            results = pd.DataFrame(pool.map(run, numbers, [arguments.seconds] * len(numbers)))
    results["covered"] = results["truth"].between(results["low"], results["high"])
    results["width"] = (results["high"] - results["low"]) / results["truth"]
    noise, signal = results[results["kind"] == "noise"], results[results["kind"] != "noise"]
    print(results.groupby(["kind", results["rows"] >= 600])[["covered", "width"]].mean().round(2).unstack())
    print(f"The interval covered the fresh-row score in {results['covered'].sum()} of {len(results)} problems,")
    print(
        f"  and in {signal['covered'].sum()} of the {len(signal)} with a signal: "
        f"{signal['verdict'].value_counts().to_dict()}"
    )
    print(
        f"Noise: mean AUC {noise['value'].mean():.3f}; no_signal in {(noise['verdict'] == 'no_signal').sum()} "
        f"of {len(noise)}"
    )
    print(
        f"90% prediction intervals held {results['row_coverage'].mean():.1%} of fresh rows (least "
        f"{results['row_coverage'].min():.1%})"
    )


if __name__ == "__main__":
    main()
