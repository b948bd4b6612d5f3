"""Tables and shortcuts that tests share."""

import contextlib
import html
import io
import json
import re
import shutil
import subprocess
import sys
import time
import uuid
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import tuner
from tuner.cli.main import run
from tuner.config import make_config
from tuner.data.loading import load_dataset
from tuner.evaluation.development import assembled
from tuner.evaluation.splitting.choice import choose_splits
from tuner.schedule.plan import Plan
from tuner.search.space import Space
from tuner.training.fitting import Job, fit
from tuner.training.folds import FoldCache
from tuner.training.problem import Problem
from tuner.training.scoring import make_scorer
from tuner.training.splits import Fold, Splits
from tuner.training.stopping import Stopping

ROOT = Path(__file__).resolve().parents[1]
TUNER = [sys.executable, "-m", "tuner"]
chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")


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


def rare(rows, positives, seed=0):
    frame = table(rows=rows, seed=seed)
    return frame.assign(y=frame["y"].rank(method="first") > rows - positives)


def drifting(rows=700):
    days = pd.Timestamp("2016") + pd.to_timedelta(np.arange(rows) * 2400 // rows, "D")
    return table(rows=rows).assign(day=days, y=lambda frame: frame["y"] + 8 * frame.index / rows)


def stores(rows=3000, seed=0, first=0, count=60):
    """Each store has a level of its own, whatever the seed."""
    store = first + np.random.default_rng(seed + 1).integers(count, size=rows)
    levels = np.random.default_rng(100).normal(0, 1.5, first + count)
    frame = table(rows=rows, seed=seed)
    return frame.assign(store=[f"s{number}" for number in store], y=frame["y"] + levels[store])


def city_prices():
    """Monthly, on a trend, with the year and month as integers."""
    rng = np.random.default_rng(0)
    names = ["city", "year", "month"]
    frame = pd.MultiIndex.from_product([range(30), range(2010, 2020), range(1, 13)], names=names).to_frame(index=False)
    frame["rate"] = rng.normal(size=len(frame))
    level = rng.normal(200, 40, 30)[frame["city"]] + 9 * (frame["year"] - 2010 + frame["month"] / 12)
    return frame.assign(
        city="c" + frame["city"].astype(str), y=level - 4 * frame["rate"] + rng.normal(0, 4, len(frame))
    )


def rmse(model, rows):
    return np.sqrt(np.mean((model.predict(rows) - rows["y"]) ** 2))


POOR = {"n_estimators": 2, "learning_rate": 0.01, "start": "constant"}


def unique_name():
    return f"s{uuid.uuid4().hex[:10]}"


def tune(data, target="y", **settings):
    """A quick, repeatable study under a name of its own."""
    quick = {"name": unique_name(), "trials": 2, "backends": ["lightgbm"], "n_jobs": 1, "cv": 2, "progress": False}
    return tuner.tune(data, target, **quick | {"max_rounds": 400} | settings)


def dataset(data, target="y", **settings):
    return load_dataset(make_config(data, {"target": target} | settings))


def problem_of(frame, **settings):
    config = make_config(frame, {"target": "y"} | settings)
    data = load_dataset(config)
    scorer = make_scorer(config, data)
    splits = choose_splits(data, config.cv, lambda rows, least: Plan(3), 0)
    return Problem.of(data, scorer, splits, 0), Space(config, data, scorer)


def fit_once(frame, backend, stopping=None, fold=0, settings=None, **params):
    problem, space = problem_of(frame, backends=[backend], **settings or {})
    resolved = space.resolve(space.locate({"min_samples_leaf": 5, "max_depth": 4}) | {"learning_rate": 0.2} | params)
    fold = Fold(problem.splits.refit) if fold is None else fold
    return problem, fit(FoldCache(problem), Job(resolved, stopping or Stopping(30), fold))


def model_of(source, backend="lightgbm", settings=None, **params):
    """One configuration on all rows, without a study around it."""
    config = make_config(source, {"target": "y", "backends": [backend]} | (settings or {}))
    data = load_dataset(config)
    scorer, rows = make_scorer(config, data), np.arange(len(data.target))
    problem, space = (
        Problem.of(data, scorer, Splits("", "given", [Fold(rows, rows[:9])], rows), 0),
        Space(config, data, scorer),
    )
    resolved = space.resolve(space.locate({"min_samples_leaf": 5, "max_depth": 4}) | {"learning_rate": 0.2} | params)
    member = fit(FoldCache(problem), Job(resolved, Stopping(30, early=False), Fold(rows))).member
    return assembled(problem, data, [member], member.raw_output(data.matrix[:9]))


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


def facts_of(result):
    return json.loads(result.report_path.with_name("report.json").read_text())


def text_of(result):
    """The report as it reads."""
    return html.unescape(re.sub("<style>.*?</style>|<[^>]*>", "", result.report_path.read_text(), flags=re.S))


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
