import os
import shutil

import pytest
from hypothesis import settings

os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
os.environ["OMP_WAIT_POLICY"] = "passive"  # a pasted LightGBM takes all cores, and must not spin on a busy one
for name in ("MLFLOW_TRACKING_URI", "TUNER_STORAGE"):
    os.environ.pop(name, None)
settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def shared_home(tmp_path_factory):
    os.environ["TUNER_HOME"] = str(folder := tmp_path_factory.mktemp("home"))
    return folder


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    from tuner.store.local_store import create

    create(database := tmp_path_factory.mktemp("template") / "mlflow.db")
    return database


@pytest.fixture
def own_home(tmp_path, monkeypatch, empty_store):
    """A store for this test alone."""
    (folder := tmp_path / "home").mkdir()
    shutil.copy(empty_store, folder)
    monkeypatch.setenv("TUNER_HOME", str(folder))
    return folder
