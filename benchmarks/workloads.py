"""Whole studies on generated tables of awkward shapes and sizes, beside default LightGBM."""

import argparse
import contextlib
import os
import tempfile
import threading
import time
from collections.abc import Callable
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import psutil
from sklearn.metrics import mean_absolute_error
from threadpoolctl import threadpool_limits

import tuner
from benchmarks.portfolio import prepared
from studies.generate import linear_deliveries, linear_minutes
from tuner.metrics import named_metric
from tuner.schedule.costs import TYPICAL
from tuner.training.fitting import Job, fit
from tuner.training.folds import FoldCache
from tuner.training.splits import Fold
from tuner.training.stopping import Stopping

BACKENDS = ["lightgbm", "xgboost", "histgb"]  # the exact booster is never given so many rows


def generated(rows: int, columns: int, classes: int = 0, levels: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows, columns), np.float32)
    signal = (
        x[:, :10] @ rng.normal(size=10) / 2
        + np.sin(2 * x[:, 0])
        + x[:, 1] * x[:, 2]
        + 2 * (x[:, 3] > 0.5) * np.abs(x[:, 4])
    )
    table = pd.DataFrame(x, copy=False).add_prefix("x")
    if levels:
        level = rng.integers(levels, size=rows)
        table["level"], signal = np.char.add("l", level.astype(str)), signal + rng.normal(size=levels)[level]
    if classes > 2:
        return table.assign(
            y=(x[:, :10] @ rng.normal(size=(10, classes)) + rng.gumbel(size=(rows, classes))).argmax(axis=1)
        )
    noisy = signal + rng.normal(size=rows)
    return table.assign(y=(noisy > 2.5).astype(int) if classes else noisy)


def mean_error(y: np.ndarray, predictions: np.ndarray) -> float:
    return mean_absolute_error(y, predictions)


def ordinary(**extra: Any) -> Callable[[], pd.DataFrame]:
    return lambda: generated(25_000, 20).assign(**extra)


WORKLOADS: dict[str, tuple[Callable[[], pd.DataFrame], dict[str, Any]]] = {
    "wide": (lambda: generated(4000, 2000), {}),
    "100 classes": (lambda: generated(25_000, 20, classes=100), {"task": "multiclass"}),
    "100,000 levels": (lambda: generated(400_000, 10, levels=100_000), {}),
    "grouped": (ordinary(g=np.arange(25_000) // 5), {"group": "g"}),
    "time-ordered": (ordinary(t=np.arange(25_000)), {"time_column": "t"}),
    "weighted": (ordinary(w=1 + np.arange(25_000) % 7), {"weight": "w"}),
    "custom metric": (ordinary(), {"metric": mean_error}),
    "roc_auc": (lambda: generated(25_000, 20, classes=2), {"metric": "roc_auc"}),
    "f1": (lambda: generated(25_000, 20, classes=2), {"metric": "f1"}),
    "100,000 rows": (lambda: generated(125_000, 50), {"time_budget": 60}),
    "1,000,000 rows": (lambda: generated(1_250_000, 50), {"time_budget": 60}),
}


class PeakMemory(threading.Thread):
    """Of this process and its workers, counting shared pages once."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.gigabytes, self.stopped = 0.0, threading.Event()
        self.start()

    def run(self) -> None:
        while not self.stopped.wait(0.5):
            family = [psutil.Process(), *psutil.Process().children()]
            with contextlib.suppress(psutil.NoSuchProcess):  # a worker that was replaced
                self.gigabytes = max(self.gigabytes, sum(each.memory_full_info().pss for each in family) / 1e9)


def measure(name: str, seconds: float, verbose: bool) -> str:
    make, settings = WORKLOADS[name]
    table = make()
    train, test = table[: len(table) * 4 // 5], table[len(table) * 4 // 5 :]
    memory, started = PeakMemory(), time.perf_counter()
    result = tuner.tune(
        train, "y", **{"time_budget": seconds, "name": f"w{list(WORKLOADS).index(name)}", "progress": False} | settings
    )
    wall = time.perf_counter() - started
    memory.stopped.set()
    is_classifier = result.model.classes is not None
    metric = named_metric(result.score.metric.replace("mean_error", "mae"))
    inputs = table[result.model.schema.names].astype({"level": "category"} if "level" in table else {})
    default = (lightgbm.LGBMClassifier if is_classifier else lightgbm.LGBMRegressor)(verbose=-1).fit(
        inputs[: len(train)], train["y"]
    )
    ours = (
        result.model.predict_proba(test) * (result.model.class_tilt or 1)
        if is_classifier
        else result.model.predict(test)
    )
    theirs = (default.predict_proba if is_classifier else default.predict)(inputs[len(train) :])
    ours, theirs = (metric(test["y"].to_numpy(), predictions) for predictions in (ours, theirs))
    if verbose:
        print(result.trials.drop(columns=["run_id", "model_uri", "note"]).to_string(float_format="{:.3g}".format))
    cells = [
        name,
        f"{len(train):,} × {inputs.shape[1]:,}",
        f"{wall:.1f} of {settings.get('time_budget', seconds):g}",
        len(result.trials),
    ]
    cells += [f"{memory.gigabytes:.1f}", metric.name, f"{result.score.value:.4f}", f"{ours:.4f}", f"{theirs:.4f}"]
    return "| " + " | ".join(map(str, cells)) + " |"


def noise_floor(seeds: int = 3) -> str:
    ratios = []
    for seed in range(seeds):
        columns = ["distance_km", "prep_minutes", "traffic", "order_value", "minutes"]
        train, fresh = (
            linear_deliveries(rows, seed + offset, missing_share=0)[columns]
            for rows, offset in ((2400, 100), (100_000, 200))
        )
        model = tuner.tune(train, "minutes", name=f"floor{seed}", metric="mae", time_budget=8, progress=False).model
        ratios.append(
            mean_error(fresh["minutes"], model.predict(fresh)) / mean_error(fresh["minutes"], linear_minutes(fresh))
        )
    return "Near-linear deliveries, MAE over the true formula's: " + ", ".join(f"{ratio - 1:+.2%}" for ratio in ratios)


def growth() -> str:
    """One round of each backend on all rows, as in a final fit."""
    lines = []
    for rows in (100_000, 1_000_000):
        problem, space, _ = prepared(generated(rows, 50).rename(columns={"y": "target"}), "regression", BACKENDS)
        cells, all_rows = [], Fold(problem.splits.refit)
        for backend in BACKENDS:
            params = space.resolve(space.locate(TYPICAL | {"backend": backend})) | {"learning_rate": 0.1}
            with threadpool_limits(1):
                result = fit(FoldCache(problem), Job(params, Stopping(15, early=False), all_rows, keep_model=False))
            cells.append(f"{backend} {1000 * (result.seconds - result.setup_seconds) / result.rounds_run:.0f} ms")
        lines.append(f"One round on {rows:,} rows × 50: {', '.join(cells)}")
    return "\n".join(lines)


CHECKS = {"noise floor": noise_floor, "growth": growth}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*WORKLOADS, *CHECKS])
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--verbose", action="store_true", help="print the trials too")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["TUNER_HOME"] = home
        tuner.tune(generated(1000, 10), "y", trials=1, progress=False)  # imports and the new store are off the clock
        print(
            "| Workload | Rows × columns | Wall s | Trials | Peak GB | Metric | Reported | Fresh rows | "
            "Default LightGBM |"
        )
        for name in arguments.names:
            print(
                CHECKS[name]() if name in CHECKS else measure(name, arguments.seconds, arguments.verbose),
                flush=True,
            )


if __name__ == "__main__":
    main()
