"""tuner neither adopts nor deletes what it did not make."""

from pathlib import Path

import mlflow
import pytest
from support import POOR, champion_version, cli, mlflow_runs, same_predictions, table, tune, unique_name, versions

import tuner
from tuner import TunerError
from tuner.store.client import connect
from tuner.store.home import home
from tuner.store.uris import local_uri


def foreign_model(name):
    connect().create_registered_model(name)
    connect().create_model_version(name, "s3://bucket/theirs")
    connect().set_registered_model_alias(name, "champion", "1")


def foreign_experiment(name):
    connect().create_run(connect().create_experiment(name, (home() / "theirs").as_uri()))


@pytest.mark.parametrize("make", [foreign_model, foreign_experiment])
@pytest.mark.slow
def test_a_name_that_is_someone_elses_is_never_adopted(make):
    make(name := unique_name())
    with pytest.raises(TunerError, match="tuner did not make"):
        tune(table(), name=name)
    assert tune(table().rename(columns={"y": name}), name, name=None).name == f"{name}-2"
    assert cli("delete", name, "--yes").status == 2
    assert cli("delete", f"{name}-2", "--yes").status == 0
    if make is foreign_model:
        assert (versions(name), champion_version(name)) == ([1], "1")
    else:
        assert len(mlflow_runs(name)[0]) == 1


def test_a_stated_experiment_may_be_a_path_or_someone_elses_and_outlives_the_study():
    foreign_experiment(path := f"/Users/me/{unique_name()}")
    result = tune(table(), experiment=path)
    assert [len(runs) for runs in mlflow_runs(path)] == [2, 2]
    assert "Left the experiment" in cli("delete", result.name, "--yes").out
    assert [len(runs) for runs in mlflow_runs(path)] == [1, 0]
    with pytest.raises(TunerError, match="`experiment`"):
        tune(table(), name=path)


@pytest.mark.slow
def test_delete_leaves_a_colleagues_versions_and_runs(own_home, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", local_uri())
    tune(table(), name="orders")
    monkeypatch.setenv("TUNER_HOME", str(own_home.with_name("colleague")))
    with pytest.raises(TunerError, match="belongs to"):
        tune(table("binary"), name="orders")
    assert not tune(table(), name="orders", space=POOR).summary["promoted"]
    theirs = tune(table(seed=1), name="orders")
    assert theirs.summary["promoted"]

    monkeypatch.setenv("TUNER_HOME", str(own_home))
    assert same_predictions(tuner.load("orders"), theirs.model)
    assert "made elsewhere" in cli("show", "orders").out
    assert "that others made" in cli("delete", "orders", "--yes").out
    assert 1 not in versions("orders") and champion_version("orders") == theirs.summary["version"]
    assert len(mlflow_runs("orders")[0]) == 2
    assert same_predictions(mlflow.pyfunc.load_model("models:/orders@champion"), theirs.model)


def test_delete_and_clean_leave_a_model_that_was_registered_under_another_name(own_home):
    result = tune(table(), name="orders")
    run_id = result.trials["run_id"][0]
    connect().create_registered_model("mine")
    connect().create_model_version("mine", connect().get_run(run_id).info.artifact_uri + "/model", run_id)
    assert cli("clean").status == cli("delete", "orders", "--yes").status == 0
    assert len(tuner.load("models:/mine/latest").predict(table())) == 700
    assert [path.name for path in Path(own_home, "artifacts", "orders").iterdir()] == [run_id]
