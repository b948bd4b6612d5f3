"""Tables and shortcuts that tests share."""

import contextlib
import io
import subprocess
import sys
import time
import uuid
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from tuner.data.splits import make_splits

import tuner
from tuner.cli.main import run
from tuner.config import make_config
from tuner.data.loading import load_dataset
from tuner.search.space import Space
from tuner.training.fitting import FoldCache, Job, fit
from tuner.training.problem import Problem
from tuner.training.scoring import make_scorer
from tuner.training.stopping import Stopping

ROOT = Path(__file__).resolve().parents[1]
TUNER = [sys.executable, "-m", "tuner"]


def table(task="regression", rows=700, seed=0, noise=0.5):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({name: rng.normal(size=rows).round(4) for name in "abc"})
    frame["kind"] = rng.choice(["red", "green", "blue", "grey"], rows)
    signal = 2 * frame["a"] + np.sin(2 * frame["b"]) + (frame["kind"] == "red") + rng.normal(0, noise, rows)
    frame.loc[rng.random(rows) < 0.05, "c"] = np.nan
    targets = {
        "regression": (signal + 20).round(4),
        "binary": np.where(signal > 0, "yes", "no"),
        "multiclass": np.array(["low", "mid", "high"])[np.digitize(signal, [-1, 1])],
    }
    return frame.assign(y=targets[task])


POOR = {"n_estimators": 2, "learning_rate": 0.01, "start": "constant"}


def unique_name():
    return f"s{uuid.uuid4().hex[:10]}"


def tune(data, target="y", **settings):
    """A quick, repeatable study under a name of its own."""
    quick = {"name": unique_name(), "trials": 2, "backends": ["lightgbm"], "n_jobs": 1, "cv": 2, "progress": False}
    return tuner.tune(data, target, **quick | settings)


def dataset(data, target="y", **settings):
    return load_dataset(make_config(data, {"target": target} | settings))


def problem_of(frame, **settings):
    config = make_config(frame, {"target": "y"} | settings)
    data = load_dataset(config)
    scorer = make_scorer(config, data)
    return Problem.of(data, scorer, make_splits(data, config.cv, 3, None, 0), 0), Space(config, data, scorer)


def fit_once(frame, backend, stopping=None, fold=0, settings=None, **params):
    problem, space = problem_of(frame, backends=[backend], **settings or {})
    resolved = space.resolve(space.locate({"min_samples_leaf": 5, "max_depth": 4}) | {"learning_rate": 0.2} | params)
    return problem, fit(FoldCache(problem), Job(resolved, stopping or Stopping(30), fold))


def cli(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = run([str(argument) for argument in arguments])
    return SimpleNamespace(status=status, out=out.getvalue(), err=err.getvalue())


def shell(*command, **options):
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wait_until(condition, seconds=90):
    give_up = time.time() + seconds
    while not (value := condition()):
        assert time.time() < give_up, "timed out"
        time.sleep(0.05)
    return value


def kinds(result):
    return {finding.kind: finding.columns for finding in result.findings}


def mlflow_runs(name):
    """The parent runs and the child runs of a study."""
    from tuner.store.client import connect

    runs = connect().search_runs([connect().get_experiment_by_name(name).experiment_id], max_results=5000)
    children = [run for run in runs if "mlflow.parentRunId" in run.data.tags]
    return [run for run in runs if run not in children], children


def champion_version(name):
    from tuner.store.client import connect

    return str(connect().get_model_version_by_alias(name, "champion").version)


def versions(name):
    from tuner.store.client import connect

    return sorted(int(version.version) for version in connect().search_model_versions(f"name = '{name}'"))


def same_predictions(model, other):
    return np.array_equal(model.predict(table()), other.predict(table()))


def free_port():
    import socket

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
