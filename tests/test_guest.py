"""tuner in someone else's process and environment."""

import ast
import csv
import io
import os
import pickle
import re
import sys
import tomllib
from importlib import metadata

import numpy as np
import pandas as pd
import pytest
from support import ROOT, cli, kinds, same_predictions, shell, table, tune

import tuner
from tuner.backends import get_backend
from tuner.store import schema_versions


def python(code, *arguments, **variables):
    """In a process of its own, with none of the settings that the tests run under."""
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("MLFLOW", "OMP", "OPENBLAS"))
    }
    environment = inherited | {"PYTHONPATH": str(ROOT / "tests"), "DO_NOT_TRACK": "1"} | variables
    return shell(sys.executable, "-c", code, *arguments, env=environment, timeout=120)


@pytest.mark.slow
def test_the_callers_process_is_as_it_was():
    code = """
import logging, multiprocessing, os, signal, alembic, optuna, polars, sklearn
def state():
    names = ("", "optuna", "optuna.storages", "mlflow", "mlflow.store", "alembic", "urllib3.connectionpool")
    loggers = [(logger.level, list(logger.handlers), logger.propagate) for logger in map(logging.getLogger, names)]
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    return dict(os.environ), loggers, handlers, multiprocessing.get_start_method(allow_none=True)
before = state()
import tuner
from support import table, tune
result = tune(table())
tuner.load(result.trials["model_uri"][0]).predict(table())
assert state() == before
from mlflow import active_run, environment_variables as variables, is_tracking_uri_set
print(variables.MLFLOW_HTTP_REQUEST_MAX_RETRIES.get(), variables.MLFLOW_HTTP_REQUEST_TIMEOUT.get())
print(is_tracking_uri_set(), active_run())
"""
    assert python(code, MLFLOW_HTTP_REQUEST_TIMEOUT="77").split() == ["7", "77", "False", "None"]


@pytest.mark.slow
def test_tune_works_in_a_pool_and_in_a_forked_child_after_a_study():
    code = """
import multiprocessing
from support import table, tune
def study(seed):
    result = tune(table(seed=seed), trials=1)
    assert len(result.model.explain(table())) == 700
    return result.summary["promoted"]
study(0)
context = multiprocessing.get_context("fork")
child = context.Process(target=study, args=(1,))
child.start()
child.join()
pool = context.Pool(1)
print(child.exitcode, *pool.map(study, [2]))
pool.close()
pool.join()
print(study(3))
"""
    assert python(code).split() == ["0", "True", "True"]


@pytest.mark.parametrize("backend", ["lightgbm", "xgboost"])
@pytest.mark.slow
def test_threads_predict_and_explain_side_by_side(backend):
    name = tune(table(), backends=[backend], trials=1, space={"encoding": "pairs", "n_estimators": 30}).name
    code = """
import sys, numpy, tuner
from concurrent.futures import ThreadPoolExecutor
from support import table
sys.setswitchinterval(1e-5)
rows = table().head(150)
expected = tuner.load(sys.argv[1]).predict(rows)
for _ in range(10):
    model = tuner.load(sys.argv[1])
    calls = [model.predict, lambda rows: model.explain(rows).sum(axis=1)] * 8
    with ThreadPoolExecutor(8) as pool:
        for answer in pool.map(lambda call: call(rows), calls):
            numpy.testing.assert_allclose(answer, expected, rtol=1e-4)
print("agreed")
"""
    assert python(code, name, OMP_NUM_THREADS="4").strip() == "agreed"


def test_a_pickled_model_does_not_carry_an_unfilled_index():
    model = tune(table(), trials=1, space={"encoding": "target"}).model
    model.predict(table())
    copy = pickle.loads(pickle.dumps(model))
    assert not any(isinstance(value, pd.Index) for value in vars(copy.members[0].features.steps[0]).values())
    assert same_predictions(copy, model)


def test_an_export_loads_after_a_checkout_that_changes_line_ends(tmp_path):
    result = tune(table(), trials=1)
    source = tmp_path / "source" / "orders_model"
    assert cli("export", result.name, source).status == 0
    (source / ".gitattributes").unlink()
    for command in (["init", "-q"], ["add", "."], ["checkout-index", "-a", f"--prefix={tmp_path}/out/"]):
        shell("git", "-c", "core.autocrlf=true", *command, cwd=source.parent)
    assert b"\r\n" in (tmp_path / "out" / "orders_model" / "model" / "member-0.txt").read_bytes()
    assert same_predictions(tuner.load(tmp_path / "out" / "orders_model"), result.model)


def test_carried_text_with_line_breaks_stays_in_its_cell(tmp_path):
    notes = ["ok\r=cmd()", "two\r\nlines", 'say "hi"\n@x', "plain"]
    table().head(4).assign(note=notes).to_parquet(tmp_path / "new.parquet")
    written = cli("predict", tune(table(), trials=1).name, tmp_path / "new.parquet", "--carry", "note").out
    assert [row[0] for row in csv.reader(io.StringIO(written, newline=""))] == ["note", *notes]
    assert written.startswith("note,prediction\n")


def test_requirements_name_xgboost_itself_and_follow_the_installed_version(tmp_path, shared_home):
    import xgboost

    result = tune(table(), backends=["xgboost"], trials=1)
    assert result.model.about["versions"]["xgboost"] == xgboost.__version__
    assert cli("export", result.name, tmp_path / "exported").status == 0
    logged = next(shared_home.glob(f"artifacts/{result.name}/models/*/artifacts/requirements.txt"))
    for path in (logged, tmp_path / "exported" / "requirements.txt", ROOT / "constraints.txt"):
        assert re.findall(r"^xgboost[\w-]*", path.read_text(), re.M) == ["xgboost"]


def test_a_wrapper_is_written_anew_when_a_library_changes(tmp_path):
    from tuner.store.pyfunc import _wrapper

    for version in ("4.6.0", "4.9.0"):
        model = {"about": {"versions": {"lightgbm": version}}, "members": [{"library": "lightgbm"}]}
        assert f"lightgbm>={version[:3]}" in (_wrapper(model, tmp_path) / "requirements.txt").read_text()


def test_every_import_is_declared_and_core_libraries_are_capped():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = [*project["dependencies"], *project["optional-dependencies"]["distributed"], "catboost"]
    declared = {re.match(r"[\w-]+", line)[0]: line for line in lines}
    nodes = [node for path in (ROOT / "tuner").rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))]
    modules = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    modules |= {node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
    providers = metadata.packages_distributions()
    for package in {module.split(".")[0] for module in modules} - {"tuner", *sys.stdlib_module_names}:
        assert {name.lower().replace("_", "-") for name in providers.get(package, [package])} & set(declared), package
    for library in ("mlflow", "optuna", "scikit-learn", "lightgbm", "xgboost", "pandas", "numpy", "sqlalchemy"):
        assert ",<" in declared[library]


@pytest.mark.slow
def test_trials_are_stored_without_optunas_private_tables(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna.storages._rdb.models", None)
    first = tune(table())
    assert tune(table(), name=first.name, trials=3).trials["run_id"][:2].tolist() == first.trials["run_id"].tolist()


@pytest.mark.slow
def test_a_database_is_made_and_known_without_mlflows_inner_modules(monkeypatch, tmp_path):
    current = schema_versions.known_revisions()[0]
    monkeypatch.setitem(sys.modules, "mlflow.db", None)
    monkeypatch.setattr(schema_versions, "files", lambda _: tmp_path)
    assert schema_versions.known_revisions.__wrapped__() == [current]


def test_a_study_goes_on_without_the_histogram_boosters_private_hook(monkeypatch):
    from sklearn.ensemble import HistGradientBoostingRegressor

    monkeypatch.setattr(HistGradientBoostingRegressor, "fit", lambda model, *_, **__: model)
    get_backend.cache_clear()
    try:
        result = tune(table(), backends=["histgb", "lightgbm"])
    finally:
        get_backend.cache_clear()
    assert set(result.trials["backend"]) == {"lightgbm"} and "backend_skipped" in kinds(result)
    assert np.isfinite(result.score.value)
