"""The connection to MLflow. It uses explicit ids throughout, and leaves the caller's active run and URI alone."""

import logging
import os
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

import sqlalchemy

from tuner.errors import TunerError, one_line, redact
from tuner.store.databases import tune_sqlite
from tuner.store.home import read_json, store_lock, write_json
from tuner.store.uris import local_database, local_uri, sqlite_url, tracking_uri

QUIET_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # The defaults would wait minutes for a server that is away. A missed write is caught up later.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
}
os.environ.update(QUIET_ENVIRONMENT | {name: os.environ[name] for name in QUIET_ENVIRONMENT if name in os.environ})

from mlflow import MlflowClient, MlflowException  # noqa: E402  (it reads the environment as it is imported)

for _chatty in ("mlflow.store", "alembic", "urllib3.connectionpool"):
    logging.getLogger(_chatty).setLevel(logging.ERROR)

_LOCATIONS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["storage_location", "source"],
}


def connect() -> MlflowClient:
    if tracking_uri() != local_uri():
        return _client(tracking_uri())
    with store_lock():
        database = local_database()
        if not database.exists():
            _create(database)
        _follow_move(database)
        return _client(local_uri())


def open_tracking() -> None:
    """Create the store if need be, and refuse a URI that can never work. A server that is away is no error."""
    try:
        connect()
    except (MlflowException, sqlalchemy.exc.ArgumentError, ImportError) as error:
        raise TunerError(
            f"MLflow cannot use {redact(tracking_uri())} ({one_line(error)}). Check MLFLOW_TRACKING_URI."
        ) from None


@cache
def _client(uri: str) -> MlflowClient:
    client = MlflowClient(uri, uri)
    if uri == local_uri():
        tune_sqlite(client._tracking_client.store.engine)
    return client


def _create(database: Path) -> None:
    """Under another name until it is whole, because a half-migrated database never opens again."""
    from mlflow.store.db.utils import _initialize_tables

    draft = database.with_suffix(".draft")
    draft.unlink(missing_ok=True)
    engine = sqlalchemy.create_engine(sqlite_url(draft))
    sqlalchemy.event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous=OFF"))
    _initialize_tables(engine)
    engine.dispose()
    draft.replace(database)
    if _client.cache_info().currsize:  # a deleted store of this name may still be open in this process
        _client(local_uri())._tracking_client.store.engine.dispose()


def _follow_move(database: Path) -> None:
    """MLflow stores absolute artifact paths. After the folder has moved, point them at its new place."""
    marker, here = database.with_name("location.json"), database.parent.as_uri() + "/"
    there = read_json(marker)
    if there == here:
        return
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        for table, column in ((table, column) for table, columns in _LOCATIONS.items() for column in columns if there):
            update = f"UPDATE {table} SET {column} = ? || substr({column}, ?) WHERE substr({column}, 1, ?) = ?"
            connection.execute(update, (here, len(there) + 1, len(there), there))
    write_json(marker, here)
