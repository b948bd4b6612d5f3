"""tuner with its default settings, or with one part switched off."""

import os
import sys
import time
from functools import cache
from typing import Any

import pandas as pd
from contest import Predictor, compete

VARIANTS: dict[str, dict[str, Any]] = {
    "": {},
    "plain": {"plain": True},
    "unpruned": {"pruning": False},
    "unblended": {"max_members": 1},
    "underived": {"space": {"derived": "none"}},
    "kernelless": {"space": {"derived": ["none", "arithmetic", "projections"]}},
    "neighbours": {"space": {"derived": ["none", "arithmetic", "projections", "kernel", "neighbours"]}},
    "unencoded": {"space": {"encoding": "native"}},
    "unstarted": {"space": {"start": "constant"}},
    "catboost": {"backends": ["sklearn", "histgb", "xgboost", "lightgbm", "catboost"]},
}
os.environ["TUNER_HOME"] = "store"
os.environ.pop("MLFLOW_TRACKING_URI", None)
notes: dict[str, Any] = {}


def prepare() -> None:
    """What is off the clock: imports, here and in the workers, and creating the store."""
    started = time.perf_counter()
    from tuner.execution.local import LocalPool, core_count, warm_up

    warm_up(core_count(None))
    import tuner.workflow.tuning  # noqa: F401
    from tuner.guest import quiet_libraries
    from tuner.store import client, databases

    LocalPool(core_count(None)).close()
    imported = time.perf_counter()
    with quiet_libraries:
        client.open_tracking()
        databases.open_storage(None)
    notes.update(import_seconds=imported - started, store_seconds=time.perf_counter() - imported)


def fit(train: pd.DataFrame, task: str, budget: float) -> dict[str, Predictor]:
    import psutil

    import tuner

    def busy() -> float:
        """With the time of workers that have ended."""
        return sum(sum(process.cpu_times()[:4]) for process in [psutil.Process(), *psutil.Process().children()])

    before = busy()
    settings = {"time_column": "none"} | VARIANTS[sys.argv[5]]  # the test rows are random ones
    result = tuner.tune(train, "target", task=task, time_budget=budget, progress=False, **settings)
    notes.update(
        cpu_seconds=busy() - before, timings=result.timings, trials=result.summary["trials"], verdict=result.verdict
    )
    notes.update(
        members=len(result.model.members), best_params=result.best_params, findings=[f.kind for f in result.findings]
    )
    method = "predict" if task == "regression" else "predict_proba"
    pasted = cache(lambda: result.estimator().fit(train.drop(columns="target"), train["target"]))  # off the clock
    return {
        "model": getattr(result.model, method),
        "single": getattr(result.single_model, method),
        "pasted": lambda rows: getattr(pasted(), method)(rows),
    }


prepare()
compete(fit, notes)
