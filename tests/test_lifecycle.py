"""Studies that are continued, changed, moved, cleaned and deleted."""

import json
import sys

import mlflow
import numpy as np
import pytest
from support import POOR, champion_version, cli, free_port, mlflow_runs, shell, table, tune, unique_name

import tuner
from tuner import TunerError
from tuner.errors import redact
from tuner.store.client import connect
from tuner.store.home import StudyFolder
from tuner.store.uris import local_uri


def test_more_trials_continue_a_study():
    first = tune(table(), trials=5, sampler="random")
    second = tune(table(), trials=10, sampler="random", name=first.name)
    assert second.trials["run_id"][:5].tolist() == first.trials["run_id"].tolist()
    assert second.trials["max_features"].nunique() == len(second.trials) == 10
    assert [len(runs) for runs in mlflow_runs(first.name)] == [2, 10]
    assert tune(table(), trials=10, sampler="random", name=first.name).model_uri == second.model_uri


@pytest.mark.slow
def test_new_rows_start_from_the_earlier_best_and_never_mix_scores():
    first = tune(table(), trials=3, max_members=1)
    second = tune(table(rows=900, seed=1), trials=3, max_members=1, name=first.name)
    assert len(second.trials) == 3
    assert not set(second.trials["run_id"]) & set(first.trials["run_id"])
    assert second.trials["learning_rate"][0] == first.model.about["card"]["members"][0]["params"]["learning_rate"]
    assert champion_version(first.name) == second.summary["version"]
    np.testing.assert_array_equal(tuner.load(first.model_uri).predict(table()), first.model.predict(table()))


@pytest.mark.slow
def test_a_worse_model_becomes_champion_only_by_hand():
    good = tune(table())
    poor = tune(table(), space=POOR, name=good.name)
    assert champion_version(good.name) == good.summary["version"] != poor.summary["version"]
    assert "@champion stays" in repr(poor)
    np.testing.assert_array_equal(tuner.load(good.name).predict(table()), good.model.predict(table()))
    assert cli("promote", good.name, 99).status == 2
    assert cli("promote", good.name, poor.summary["version"]).status == 0
    np.testing.assert_array_equal(tuner.load(good.name).predict(table()), poor.model.predict(table()))


@pytest.mark.parametrize("crippling", [{"max_rounds": 3}, {"tolerance": 0.5, "patience": 1}])
@pytest.mark.slow
def test_new_stopping_settings_do_not_handicap_the_champion(crippling):
    good = tune(table(), space={"start": "constant"})
    poor = tune(table(), space={"start": "constant"}, name=good.name, **crippling)
    assert poor.best_params["n_estimators"] <= 3
    assert not poor.summary["promoted"]


@pytest.mark.slow
def test_candidates_run_as_written_even_beside_a_champion():
    name = tune(table()).name
    result = tune(table(), name=name, candidates=[{"subsample": 1, "l2": 0}, {"subsample": 0.55}])
    assert result.trials["subsample"].tolist() == [1, 0.55]


@pytest.mark.slow
def test_another_table_never_takes_over_a_name():
    target = unique_name()
    frame = table().rename(columns={"y": target})
    other = frame.rename(columns=lambda name: name if name == target else name * 2)
    assert [tune(rows, target, name=None, trials=1).name for rows in (frame, other, other)] == [
        target,
        f"{target}-2",
        f"{target}-2",
    ]
    with pytest.raises(TunerError, match="belongs to"):
        tune(table(), name=target)


def test_a_second_command_on_a_study_is_told_so():
    name = unique_name()
    with StudyFolder(name).locked(), pytest.raises(TunerError, match="Another command"):
        tune(table(), name=name)


@pytest.mark.slow
def test_loading_follows_an_alias_moved_in_mlflow_without_importing_it():
    good = tune(table())
    poor = tune(table(), space=POOR, name=good.name)
    connect().set_registered_model_alias(good.name, "champion", poor.summary["version"])
    code = f"import sys, tuner; print(tuner.load({good.name!r}).about['run'], 'mlflow' in sys.modules)"
    assert shell(sys.executable, "-c", code).split() == ["2", "False"]


@pytest.mark.slow
def test_a_moved_store_is_repaired(own_home, monkeypatch):
    result = tune(table())
    monkeypatch.setenv("TUNER_HOME", str(own_home.rename(own_home.with_name("moved here"))))
    assert cli("sync").status == 0
    monkeypatch.setenv("MLFLOW_TRACKING_URI", local_uri())
    for uri in (f"models:/{result.name}@champion", result.trials["model_uri"][0]):
        assert len(mlflow.pyfunc.load_model(uri).predict(table())) == 700
    assert not own_home.exists()


@pytest.mark.slow
def test_without_mlflow_nothing_is_lost_and_no_password_is_kept(own_home, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{free_port()}")
    with pytest.warns(tuner.TunerWarning) as warned:
        result = tune(table())
        np.testing.assert_array_equal(tuner.load(result.name).predict(table()), result.model.predict(table()))
    assert "tuner sync" in repr(result)
    assert "last @champion known here" in str(warned[-1].message)
    done = cli("sync")
    assert done.status == 2
    assert "hunter2" not in done.err + repr(result) + str([each.message for each in warned])
    assert not any(b"hunter2" in path.read_bytes() for path in own_home.rglob("*") if path.is_file())


@pytest.mark.parametrize("url", ["postgresql://me:p@ss/w0rd@db:5432/x", "postgresql://db/x?password=w0rd&a=1"])
def test_passwords_are_redacted(url):
    assert "w0rd" not in redact(f"cannot reach {url} now")


@pytest.mark.slow
def test_list_clean_and_delete(own_home, monkeypatch):
    result = tune(table(), name="orders")
    [before] = json.loads(cli("list", "--json").out)["studies"]
    assert json.loads(cli("clean", "--json").out)["freed_bytes"] > 0
    assert json.loads(cli("list", "--json").out)["studies"][0]["disk_bytes"] < before["disk_bytes"]
    assert len(tuner.load(result.model_uri).predict(table())) == 700
    assert cli("report", "orders").status == 0
    assert len(tune(table(), name="orders", trials=3).trials) == 3
    monkeypatch.setattr("sys.stdin.readline", lambda: "\n", raising=False)
    assert cli("delete", "orders").status == 2
    assert cli("delete", "orders", "--yes").status == 0
    assert tune(table("binary"), name="orders").summary["version"] == "1"
