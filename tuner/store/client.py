"""The connection to MLflow. It uses explicit ids throughout, and leaves the caller's active run and URI alone."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import sqlalchemy

from tuner.errors import TunerError, one_line, redact
from tuner.guest import environment_defaults, quiet_libraries
from tuner.store import local_store
from tuner.store.outages import UnavailableError, asking_mlflow
from tuner.store.schema_versions import require_current, revision_at
from tuner.store.uris import is_database, local_database, local_uri, registry_uri, tracking_uri

with quiet_libraries:  # it reads some of these settings as it is imported
    from mlflow import MlflowClient, MlflowException
    from mlflow.entities import Metric, Param, RunInfo, RunTag, ViewType

__all__ = ["Metric", "MlflowClient", "MlflowException", "Param", "RunInfo", "RunTag", "ViewType"]

_NO_KEPT_CONNECTIONS = {"MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool"}


def connect() -> MlflowClient:
    for uri in {tracking_uri(), registry_uri()}:
        if uri == local_uri():
            local_store.prepare(local_database())
        elif is_database(uri) and _exists(uri):
            require_current(revision_at(uri), uri)
    try:
        return _client(tracking_uri(), registry_uri())
    except MlflowException as error:
        raise _unusable(error) from None


def open_tracking() -> None:
    """Create the store if need be, and refuse a URI that can never work. A store that is away is no error."""
    try:
        with suppress(UnavailableError), asking_mlflow():
            connect()
    except (sqlalchemy.exc.ArgumentError, ImportError) as error:
        raise _unusable(error) from None


def _unusable(error: Exception) -> TunerError:
    return TunerError(f"MLflow cannot use {redact(tracking_uri())} ({one_line(error)}). Check MLFLOW_TRACKING_URI.")


def _exists(uri: str) -> bool:
    url = sqlalchemy.make_url(uri)
    return url.get_backend_name() != "sqlite" or Path(url.database or "").exists()


@cache
def _client(tracking: str, registry: str) -> MlflowClient:
    # MLflow keeps its engines for the life of the process. With no connection kept, the file may be replaced.
    with environment_defaults(_NO_KEPT_CONNECTIONS if local_uri() in (tracking, registry) else {}):
        client = MlflowClient(tracking, registry)
        if registry == local_uri():
            client.search_registered_models(max_results=1)  # the registry's engine is made at first use
    return client


def is_absent(error: MlflowException) -> bool:
    return error.error_code in ("RESOURCE_DOES_NOT_EXIST", "NOT_FOUND")


def all_pages(search: Callable[..., Any], *arguments: Any, **options: Any) -> Iterator[Any]:
    page = search(*arguments, **options)
    yield from page
    while page.token:
        page = search(*arguments, **options, page_token=page.token)
        yield from page
