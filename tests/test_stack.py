"""The team stack: real PostgreSQL, MLflow server and Dask workers, each in a folder of its own."""

import glob
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import distributed
import mlflow
import numpy as np
import psutil
import pytest
from support import ROOT, TUNER, cli, free_port, mlflow_runs, rmse, shell, stores, table, tune, wait_until

import tuner
from tuner.store.home import StudyFolder

HAS_POSTGRES = glob.glob("/usr/lib/postgresql/*/bin/initdb") or shutil.which("initdb")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not HAS_POSTGRES, reason="PostgreSQL is not installed")]


@pytest.fixture(scope="module")
def running_stack():
    folder = Path(tempfile.mkdtemp())
    folder.chmod(0o755)  # as root, PostgreSQL runs as another user
    ports = {f"STACK_{part}_PORT": str(free_port()) for part in ("POSTGRES", "MLFLOW", "SCHEDULER")}
    environment = (
        os.environ | ports | {"STACK_DATA": str(folder), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    )

    def control(*arguments):
        shell("bash", ROOT / "mlflow" / "stack.sh", *arguments, env=environment)

    try:
        control("start")
        variables = dict(
            line.removeprefix("export ").split("=", 1) for line in (folder / "env").read_text().splitlines()
        )
        yield SimpleNamespace(
            folder=folder,
            control=control,
            variables=variables,
            scheduler=f"tcp://127.0.0.1:{ports['STACK_SCHEDULER_PORT']}",
        )
    finally:
        control("stop")
        shutil.rmtree(folder)


@pytest.fixture
def stack(running_stack, own_home, monkeypatch):
    for name, value in running_stack.variables.items():
        monkeypatch.setenv(name, value)
    return running_stack


def processes_of(stack, part):
    leader = psutil.Process(int((stack.folder / part / "pid").read_text().split()[0]))
    return [leader, *leader.children(recursive=True)]


def test_a_cluster_gives_the_same_study_and_everything_is_on_loopback(stack, own_home, monkeypatch):
    result = tune(table(), trials=1, scheduler=stack.scheduler)
    np.testing.assert_array_equal(result.model.predict(table()), tune(table(), trials=1).model.predict(table()))
    password = (stack.folder / "postgres" / "password").read_bytes()
    files = [
        path
        for folder in (own_home, stack.folder / "artifacts", stack.folder / "mlflow")
        for path in folder.rglob("*")
        if path.is_file()
    ]
    assert not any(password in path.read_bytes() for path in files)
    assert password.decode() not in str(mlflow_runs(result.name))
    processes = [process for part in ("mlflow", "scheduler", "worker-1") for process in processes_of(stack, part)]
    assert {c.laddr.ip for p in processes for c in p.net_connections() if c.status == "LISTEN"} == {"127.0.0.1"}

    monkeypatch.setenv("TUNER_HOME", str(own_home / "colleague"))
    for model in (tuner.load(result.name), mlflow.pyfunc.load_model(f"models:/{result.name}@champion")):
        np.testing.assert_array_equal(model.predict(table()), result.model.predict(table()))
    poor = tune(table(), name=result.name, space={"n_estimators": 1, "start": "constant"})
    assert not poor.summary["promoted"]


def test_a_killed_run_frees_its_table_and_stops_its_fits(stack, own_home):
    table(rows=20_000).to_csv(own_home.parent / "long.csv", index=False)
    (study := own_home.parent / "long.toml").write_text(
        'data = "long.csv"\ntarget = "y"\ntrials = 2\nbackends = ["sklearn"]\n[space]\nn_estimators = 100000\n'
    )
    process = subprocess.Popen([*TUNER, "tune", study, "--scheduler", stack.scheduler])
    with distributed.Client(stack.scheduler, set_as_default=False) as client:

        def holds_table():
            plugins = client.run(lambda dask_worker: list(dask_worker.plugins)).values()
            return any(name.startswith("tuner-") for names in plugins for name in names)

        def busy_workers():
            return sum(client.run(lambda dask_worker: len(dask_worker.active_threads)).values())

        wait_until(lambda: StudyFolder("long").runs() and holds_table() and busy_workers() == 2)
        time.sleep(3)  # past the baselines, into fits that would take an hour
        process.kill()
        process.wait()
        wait_until(lambda: not holds_table() and not busy_workers(), 30)


def test_a_study_survives_losing_a_worker_the_database_and_mlflow(stack, own_home):
    table(rows=3000).to_csv(data := own_home.parent / "rough.csv", index=False)
    command = [*TUNER, "tune", data, "--target", "y", "--trials", "60", "--scheduler", stack.scheduler, "--json"]
    process, study = subprocess.Popen(command, stdout=subprocess.PIPE), StudyFolder("rough")
    wait_until(lambda: study.trial_path(1, 0).exists())
    stack.control("stop", "mlflow")
    for part in processes_of(stack, "worker-1"):
        part.send_signal(signal.SIGKILL)
    stack.control("stop", "postgres")
    assert process.poll() is None
    stack.control("start", "postgres", "worker-3")
    result = json.loads(process.communicate(timeout=300)[0])
    assert (result["version"], result["trials"]["complete"] + result["trials"]["pruned"]) == (None, 60)

    stack.control("start", "mlflow")
    wait_until(lambda: cli("sync").status == 0)
    [parent], children = mlflow_runs("rough")
    assert len(children) == sum(result["trials"].values())
    assert all(run.info.status != "RUNNING" for run in [parent, *children])
    assert len(mlflow.pyfunc.load_model("models:/rough@champion").predict(table())) == 700


def test_a_cluster_also_trains_the_model_of_new_entities(stack):
    result = tune(stores(), scheduler=stack.scheduler)
    score = result.scores["new_store"]
    assert score.low < rmse(result.model, stores(seed=1, first=100, count=300)) < score.high
