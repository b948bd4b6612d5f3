"""Scaling on Dask, the coordinator's cost per trial, a long study, and what a warm start saves."""

import os
import sys
import tempfile
import time
from typing import Any

import distributed
import numpy as np
import psutil

import tuner
from benchmarks.workloads import generated
from tuner.config import make_config
from tuner.execution.clock import Clock
from tuner.store.home import StudyFolder
from tuner.store.trial_log import TrialLog
from tuner.workflow.progress import Listener, Status
from tuner.workflow.tuning import run_study


class Recorder(Listener):
    def __init__(self) -> None:
        self.samples: list[tuple[float, float, float]] = []

    def status(self, status: Status) -> None:
        if status.trials <= len(self.samples):  # progress is also shown between trials
            return
        family = [psutil.Process(), *psutil.Process().children()] if status.trials % 50 == 0 else []
        self.samples.append((time.perf_counter(), time.process_time(), sum(p.memory_info().rss for p in family)))


def recorded(table: Any, **settings: Any) -> np.ndarray:
    config, recorder = make_config(table, {"target": "y", "backends": ["lightgbm"]} | settings), Recorder()
    run_study(config, Clock(), recorder)
    return np.array(recorder.samples)


def scaling() -> None:
    """Equal trials, so that their number measures throughput and not the budget's choice of learning rate."""
    space = {
        "n_estimators": 200,
        "max_depth": 6,
        "max_leaves": 31,
        "max_bins": 255,
        "max_features": 0.8,
        "extra_trees": False,
    }
    space |= {"derived": "none", "encoding": "native", "start": "constant", "loss": "squared", "subsample": 0.8}
    rates = []
    for workers in (1, 2):
        with distributed.LocalCluster(
            n_workers=workers, threads_per_worker=1, dashboard_address="127.0.0.1:0", host="127.0.0.1"
        ) as cluster:
            settings = {"scheduler": cluster.scheduler_address, "space": space, "pruning": False, "cv": 5}
            samples = recorded(
                generated(30_000, 20), name=f"scale{workers}", trials=12 * workers, time_budget=600, **settings
            )
        (wall, cpu, _), trials = samples[-1] - samples[workers - 1], len(samples) - workers
        rates.append(trials / wall)
        print(
            f"{workers} worker(s): {rates[-1]:.2f} trials/s; coordinator and scheduler "
            f"{1000 * cpu / trials:.0f} ms a trial"
        )
    print(f"Two workers give {rates[1] / rates[0]:.2f} times the trials of one")


def long_study(trials: int = 2000) -> None:
    space = {"n_estimators": 20, "derived": "none", "max_leaves": 8}
    samples = recorded(generated(1000, 10), name="long", trials=trials, cv=2, space=space)
    for start in range(0, trials, trials // 5):
        part = samples[start : start + trials // 5]
        wall, cpu, _ = 1000 * (part[-1] - part[0]) / (len(part) - 1)
        print(
            f"trials {start}-{start + len(part)}: {wall:.0f} ms each, coordinator {cpu:.0f} ms, "
            f"{part[:, 2].max() / 1e6:.0f} MB"
        )


def warm_start() -> None:
    table = generated(22_000, 20)
    tuner.tune(table[:20_000], "y", name="warm", time_budget=20, progress=False)
    histories = {}
    for name in ("warm", "cold"):
        tuner.tune(table, "y", name=name, time_budget=20, progress=False)
        histories[name] = TrialLog(study := StudyFolder(name), study.latest_finished(), None).trials()
    earlier_best = StudyFolder("warm").runs()[0].outcome["models"]["champion"]
    quality = min(
        trial.loss for trial in histories["warm"] if any(trial.params == member["params"] for member in earlier_best)
    )
    for name, trials in histories.items():
        reached = next(
            (f"after {trial.finished_at:.1f} s" for trial in trials if trial.loss <= 1.001 * quality), "not within 20 s"
        )
        print(f"{name} start on 10% more rows: a trial as good as the earlier best {reached}")


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ.setdefault("TUNER_HOME", home)
        for part in sys.argv[1:] or ("scaling", "long_study", "warm_start"):
            {"scaling": scaling, "long_study": long_study, "warm_start": warm_start}[part]()


if __name__ == "__main__":
    main()
