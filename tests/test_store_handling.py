"""The store after ordinary handling: copied, partly deleted, upgraded, mounted read-only."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import mlflow
import optuna
import pytest
from support import (
    POOR,
    TUNER,
    champion_version,
    cli,
    kinds,
    mlflow_runs,
    same_predictions,
    shell,
    table,
    tune,
    versions,
)

import tuner
from tuner.store import schema_versions
from tuner.store.client import connect
from tuner.store.uris import local_uri, recorded_uri, sqlite_url, tracking_uri


def sql(database, statement):
    with closing(sqlite3.connect(database)) as connection, connection:
        return connection.execute(statement).fetchall()


def as_pyfunc(uri, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", local_uri())
    return mlflow.pyfunc.load_model(uri)


@pytest.mark.slow
def test_a_copy_of_the_documented_files_is_whole_and_stands_alone(own_home, monkeypatch):
    result = tune(table(), name="orders")
    (copy := own_home.with_name("copy")).mkdir()
    for name in ("optuna.db", "mlflow.db"):
        shutil.copy(own_home / name, copy)
    for name in ("artifacts", "studies"):
        shutil.copytree(own_home / name, copy / name)
    assert len(optuna.load_study(study_name="orders", storage=sqlite_url(copy / "optuna.db")).trials) == 2
    assert sql(copy / "mlflow.db", "SELECT count(*) FROM model_versions") == [(len(versions("orders")),)]

    monkeypatch.setenv("TUNER_HOME", str(copy))
    assert "0 run(s)" in cli("sync").out
    assert cli("clean").status == 0
    assert len(list(own_home.glob("artifacts/orders/*/artifacts/model"))) == 2
    shutil.rmtree(own_home)
    assert same_predictions(as_pyfunc("models:/orders@champion", monkeypatch), result.model)


@pytest.mark.slow
def test_sync_rebuilds_a_deleted_database(own_home, monkeypatch):
    good = tune(table(), name="orders", trials=3)
    trial_model = tuner.load(good.trials["model_uri"][0])
    poor = tune(table(), name="orders", space=POOR)
    assert cli("promote", "orders", poor.summary["version"]).status == 0
    before = versions("orders"), [len(runs) for runs in mlflow_runs("orders")]
    shutil.rmtree(own_home / "studies" / "orders" / "generations" / "1" / "trials")  # their artifacts remain
    with closing(sqlite3.connect(own_home / "mlflow.db")) as connection:  # the log that format 1 left behind
        connection.executescript("PRAGMA journal_mode=WAL; UPDATE experiments SET name = name || ' stale'")
        stale_log = (own_home / "mlflow.db-wal").read_bytes()
    (own_home / "mlflow.db").unlink()
    (own_home / "mlflow.db-wal").write_bytes(stale_log)

    with pytest.warns(tuner.TunerWarning, match="tuner sync"):
        assert same_predictions(tuner.load("orders"), poor.model)
    assert "2 run(s) were behind" in cli("sync").out
    assert (versions("orders"), [len(runs) for runs in mlflow_runs("orders")]) == before
    assert champion_version("orders") == poor.summary["version"]
    [first] = [run for run in mlflow_runs("orders")[1] if run.info.run_name == "run 1 trial 0"]
    assert same_predictions(as_pyfunc(f"runs:/{first.info.run_id}/model", monkeypatch), trial_model)
    assert "0 run(s)" in cli("sync").out


@pytest.mark.slow
def test_a_run_after_a_deleted_database_still_meets_the_champion(own_home):
    good = tune(table(), name="orders")
    (own_home / "mlflow.db").unlink()
    assert not tune(table(), name="orders", space=POOR).summary["promoted"]
    assert champion_version("orders") == good.summary["version"]


@pytest.mark.slow
def test_sync_rebuilds_deleted_artifacts_and_a_deleted_registered_model(own_home, monkeypatch):
    result = tune(table(), name="orders")
    for lose in (lambda: shutil.rmtree(own_home / "artifacts"), lambda: connect().delete_registered_model("orders")):
        lose()
        assert "1 run(s)" in cli("sync").out
        for uri in ("models:/orders@champion", result.model_uri):
            assert same_predictions(as_pyfunc(uri, monkeypatch), result.model)
        assert len(as_pyfunc(result.trials["model_uri"][0], monkeypatch).predict(table())) == 700


@pytest.mark.slow
def test_clean_works_after_runs_were_collected(own_home):
    result = tune(table(), name="orders")
    connect().delete_run(result.trials["run_id"][0])
    shell(sys.executable, "-m", "mlflow", "gc", "--backend-store-uri", local_uri(), "--tracking-uri", local_uri())
    assert cli("clean").status == 0
    assert not list(own_home.glob("artifacts/orders/*/artifacts/model"))


@pytest.mark.slow
def test_under_a_newer_database_tuning_goes_on_and_says_so(own_home):
    tune(table(), name="orders")
    [(ours,)] = sql(own_home / "mlflow.db", "SELECT version_num FROM alembic_version")
    sql(own_home / "mlflow.db", "UPDATE alembic_version SET version_num = 'ffffffffffff'")
    before = (own_home / "mlflow.db").read_bytes()
    with pytest.warns(tuner.TunerWarning, match="newer MLflow"):
        later = tune(table(seed=1), name="orders")
    with pytest.warns(tuner.TunerWarning, match="behind"):
        assert same_predictions(tuner.load("orders"), later.model)
    assert (own_home / "mlflow.db").read_bytes() == before
    assert "Upgrade MLflow" in cli("sync").err

    sql(own_home / "mlflow.db", f"UPDATE alembic_version SET version_num = '{ours}'")
    assert cli("sync").status == 0
    assert tuner.load(f"models:/orders/{champion_version('orders')}").about["run"] == 2


@pytest.fixture
def older_database(tmp_path):
    """As an earlier MLflow left it: its migrations, up to a few before the last."""
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config
    from mlflow.store.tracking.dbmodels.initial_models import Base
    from sqlalchemy import create_engine

    url = sqlite_url(database := tmp_path / "older.db")
    Base.metadata.create_all(create_engine(url))
    command.upgrade(_get_alembic_config(url), schema_versions.known_revisions()[8])
    sql(database, "INSERT INTO experiments (name, lifecycle_stage) VALUES ('kept', 'active')")
    return database


@pytest.mark.slow
def test_our_own_older_database_is_backed_up_and_migrated(own_home, older_database):
    revision = schema_versions.revision_of(older_database)
    shutil.copy(older_database, own_home / "mlflow.db")
    with pytest.warns(tuner.TunerWarning, match="was migrated"):
        assert tune(table()).summary["promoted"]
    assert connect().get_experiment_by_name("kept")
    [backup] = own_home.glob("*.backup")
    assert schema_versions.revision_of(backup) == revision


def test_a_shared_database_is_never_migrated(own_home, older_database, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", sqlite_url(older_database))
    before = older_database.read_bytes()
    with pytest.warns(tuner.TunerWarning, match="mlflow db upgrade"):
        tune(table())
    assert cli("sync").status == 2
    assert older_database.read_bytes() == before


@pytest.mark.slow
def test_a_failure_to_draw_the_report_costs_no_model(monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr("matplotlib.backends.backend_agg.FigureCanvasAgg.draw", lambda _: 1 / 0)
        result = tune(table())
    assert "report_failed" in kinds(result) and result.summary["promoted"]
    assert "ZeroDivisionError" in result.report_path.read_text()
    assert same_predictions(tuner.load(result.name), result.model)
    assert cli("report", result.name).status == 0
    assert "<img" in result.report_path.read_text()
    assert "could not be drawn" not in cli("show", result.name).out


@pytest.mark.slow
@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_a_read_only_store_predicts_and_exports(own_home, tmp_path, journal):
    tune(table(), name="orders")
    sql(own_home / "mlflow.db", f"PRAGMA journal_mode={journal}")
    table().head(3).to_csv(tmp_path / "new.csv", index=False)
    mounted = own_home.rename(tmp_path / "mounted")
    shutil.rmtree(mounted / "locks")
    # Root may write anywhere, unless it gives that power up.
    without_power = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []

    def run(*arguments):
        variables = os.environ | {"TUNER_HOME": str(mounted)}
        return subprocess.run([*without_power, *TUNER, *arguments], env=variables, capture_output=True, text=True)

    shell("chmod", "-R", "a-w", mounted)
    try:
        for reference in ("orders", "models:/orders/1")[: 2 if journal == "DELETE" else 1]:
            done = run("predict", reference, tmp_path / "new.csv")
            assert (done.stderr, len(done.stdout.splitlines())) == ("", 4)
        assert run("export", "orders", tmp_path / "exported").returncode == 0
        assert "Permission denied" in run("clean").stderr
    finally:
        shell("chmod", "-R", "u+w", mounted)


def test_a_relative_uri_of_the_local_database_is_the_same_store(own_home, monkeypatch):
    result = tune(table(), name="orders")
    monkeypatch.chdir(own_home.parent)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///home/mlflow.db")
    assert (tracking_uri(), recorded_uri()) == (local_uri(), None)
    assert cli("show", "orders").err == ""
    assert same_predictions(tuner.load("orders"), result.model)


def test_loading_by_uri_leaves_no_database_behind(own_home, tmp_path, monkeypatch):
    result = tune(table(), name="orders", plain=True)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    assert same_predictions(tuner.load("models:/orders/latest"), result.model)
    for uri in ("models:/orders/9", "models:/orders@none", "models:/absent/latest", "models:/orders/Staging"):
        with pytest.raises(tuner.TunerError, match="Cannot load"):
            tuner.load(uri)
    monkeypatch.delenv("TUNER_HOME")
    for uri in ("models:/orders/latest", result.trials["model_uri"][0]):
        with pytest.raises(tuner.TunerError, match="TUNER_HOME"):
            tuner.load(uri)
    assert not list(elsewhere.iterdir())


def test_a_registry_apart_from_the_tracking_store_is_honoured(own_home, empty_store, tmp_path, monkeypatch):
    shutil.copy(empty_store, registry := tmp_path / "registry.db")
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", sqlite_url(registry))
    result = tune(table(), name="orders", plain=True)
    counts = [sql(path, "SELECT count(*) FROM model_versions") for path in (registry, own_home / "mlflow.db")]
    assert counts == [[(1,)], [(0,)]]
    assert "set_registry_uri" in repr(result)
    assert same_predictions(tuner.load("orders"), result.model)


@pytest.mark.parametrize(
    ("settings", "remedy"), [({}, "workspace path"), ({"experiment": "/Users/me/x"}, "CATALOG.SCHEMA.MODEL")]
)
def test_names_that_databricks_would_refuse_are_refused_first(settings, remedy, monkeypatch):
    from tuner.config import make_config
    from tuner.store.naming import find_study

    monkeypatch.setenv("MLFLOW_TRACKING_URI", "databricks")
    with pytest.raises(tuner.TunerError, match=remedy):
        find_study(make_config(table(), {"target": "y"} | settings), None, "rmse")
