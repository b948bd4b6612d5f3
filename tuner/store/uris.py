"""Where MLflow's store is. Asking needs no import of MLflow, which takes seconds."""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from tuner.errors import redact
from tuner.store.home import Run, home

_DATABASE = re.compile(r"(sqlite|postgresql|mysql|mssql)(\+\w+)?://")


def sqlite_url(path: Path) -> str:
    import sqlalchemy  # a quarter of a second, which the default store's readers are spared

    return sqlalchemy.URL.create("sqlite", database=str(path)).render_as_string()


def file_path(uri: str) -> Path | None:
    """None if the URI is not of this machine's disk."""
    from urllib.request import url2pathname

    parts = urlsplit(uri)
    return Path(url2pathname(parts.path)) if parts.scheme == "file" else None


def local_database() -> Path:
    return home() / "mlflow.db"


def local_uri() -> str:
    return sqlite_url(local_database())


def is_database(uri: str) -> bool:
    """Otherwise it is a server or a managed service, which keeps artifacts itself."""
    return bool(_DATABASE.match(uri))


def _elsewhere(uri: str | None) -> str | None:
    """One spelling of a URI, which holds in any working folder. None if it names the store under TUNER_HOME."""
    if not uri or not uri.startswith("sqlite:///"):
        return uri or None
    import sqlalchemy

    url = sqlalchemy.make_url(uri)
    path = Path(url.database or "").resolve()
    return None if path == local_database().resolve() else url.set(database=str(path)).render_as_string()


def tracking_uri() -> str:
    return _elsewhere(os.environ.get("MLFLOW_TRACKING_URI")) or local_uri()


def registry_uri() -> str:
    """By MLflow's own rule: its variable, or else the tracking store, which on Databricks means Unity Catalog."""
    if stated := os.environ.get("MLFLOW_REGISTRY_URI"):
        return _elsewhere(stated) or local_uri()
    return re.sub(r"^databricks(?=$|://)", "databricks-uc", tracking_uri())


def is_unity_catalog() -> bool:
    return registry_uri().startswith("databricks-uc")


def is_registry_local() -> bool:
    return _elsewhere(os.environ.get("MLFLOW_REGISTRY_URI") or os.environ.get("MLFLOW_TRACKING_URI")) is None


def recorded_uri() -> str | None:
    """What a run remembers of its tracking store. The local one moves with the folder, so it has no name."""
    uri = _elsewhere(os.environ.get("MLFLOW_TRACKING_URI"))
    return uri and redact(uri)


def is_tracked_here(run: Run) -> bool:
    return _elsewhere(run.tracking_uri) == recorded_uri()


def separate_registry_uri() -> str | None:
    """Without its password. None if the registry is the tracking store."""
    return None if registry_uri() == tracking_uri() else redact(registry_uri())
