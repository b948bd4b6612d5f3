"""Where MLflow's store is. Asking needs no import of MLflow, which takes seconds."""

import os
from pathlib import Path

import sqlalchemy

from tuner.errors import redact
from tuner.store.home import home


def sqlite_url(path: Path) -> str:
    return sqlalchemy.URL.create("sqlite", database=str(path)).render_as_string()


def local_database() -> Path:
    return home() / "mlflow.db"


def local_uri() -> str:
    return sqlite_url(local_database())


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or local_uri()


def recorded_uri() -> str | None:
    """What a run remembers of its tracking store. The local one moves with the folder, so it has no name."""
    return None if tracking_uri() == local_uri() else redact(tracking_uri())
