"""Settings that libraries take only for the whole process. They hold while a call runs, and are then put back."""

import logging
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

# MLflow reads these at each call, and has no such options on a client.
QUIET_MLFLOW = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_CONFIGURE_LOGGING": "false",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # The defaults would wait minutes for a server that is away. A missed write is caught up later.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
}
_CHATTY_LOGGERS = ("optuna.storages", "optuna.study", "mlflow.store", "alembic")


@contextmanager
def environment_defaults(variables: Mapping[str, str]) -> Iterator[None]:
    """Set those of `variables` that the caller has not."""
    added = {name: value for name, value in variables.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name, value in added.items():
            if os.environ.get(name) == value:
                del os.environ[name]


class _Quiet:
    """Calls may nest, or overlap in threads. The first in applies the settings, and the last out undoes them."""

    def __init__(self) -> None:
        self._calls, self._undo = 0, ExitStack()
        self._renew_lock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._renew_lock)

    def _renew_lock(self) -> None:
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        with self._lock:
            self._calls += 1
            if self._calls > 1:
                return
            self._undo.enter_context(environment_defaults(QUIET_MLFLOW))
            for logger in map(logging.getLogger, _CHATTY_LOGGERS):
                if logger.level == logging.NOTSET:
                    logger.setLevel(logging.WARNING)
                    self._undo.callback(logger.setLevel, logging.NOTSET)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._calls -= 1
            if not self._calls:
                self._undo.close()


quiet_libraries = _Quiet()
