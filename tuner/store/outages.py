"""Telling a store that may come back from one that has refused us."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from tuner.errors import TunerError, one_line, redact
from tuner.store.uris import registry_uri, tracking_uri

_REMEDIES = {
    401: "Check MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN",
    403: "Ask its owner for permission: READ to load a model, and EDIT on the experiment and the model to tune",
}


class UnavailableError(TunerError):
    """MLflow is away, busy or of another version. Work goes on from the study folder."""


@contextmanager
def asking_mlflow() -> Iterator[None]:
    """Raises `UnavailableError`, or a plain `TunerError` for a refusal, in place of what the libraries raise."""
    import sqlalchemy

    from tuner.store.client import MlflowException

    try:
        yield
    except (MlflowException, OSError, sqlite3.Error, sqlalchemy.exc.DBAPIError) as error:
        place = redact(" and ".join(dict.fromkeys([tracking_uri(), registry_uri()])))
        if (status := _http_status(error)) in _REMEDIES:
            raise TunerError(f"MLflow at {place} refused access ({status}). {_REMEDIES[status]}.") from None
        raise UnavailableError(f"MLflow at {place} cannot be used ({one_line(error)})") from None


def _http_status(error: Exception) -> int:
    if hasattr(error, "get_http_status_code"):
        return error.get_http_status_code()
    return getattr(getattr(error, "response", None), "status_code", 0)  # artifact transfers raise requests' errors
