"""The MLflow UI on the local store."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import metadata

import psutil

from tuner.errors import TunerError, redact
from tuner.store.client import connect
from tuner.store.home import home
from tuner.store.outages import asking_mlflow
from tuner.store.uris import is_database, registry_uri, tracking_uri

LOOPBACK = "127.0.0.1"
_HIGHEST_PORT = 65535


def remote_server() -> str | None:
    uri = os.environ.get("MLFLOW_TRACKING_URI", "")
    return uri.rstrip("/") if uri.startswith("http") else None


def _is_taken(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def serve(port: int, on_ready: Callable[[str], None]) -> None:
    if not 1 <= port <= _HIGHEST_PORT:
        raise TunerError(f"There is no port {port}. Give --port a number from 1 to {_HIGHEST_PORT}.")
    if _is_taken(port):
        raise TunerError(f"Port {port} is in use. Choose another with --port.")
    if not is_database(tracking_uri()):
        raise TunerError(f"The runs are in {redact(tracking_uri())}. Open them in that service's own UI.")
    with asking_mlflow():
        connect()
    command = [sys.executable, "-m", "mlflow", "server", "--host", LOOPBACK, "--port", str(port), "--workers", "1"]
    command += ["--artifacts-destination", (home() / "artifacts").as_uri()]
    if metadata.entry_points(group="mlflow.app", name="tuner"):  # absent from a checkout that is not installed
        command += ["--app-name", "tuner"]
    environment = os.environ | {
        "MLFLOW_BACKEND_STORE_URI": tracking_uri(),
        "MLFLOW_TRACKING_URI": tracking_uri(),  # a relative path would mean another file in the server's folder
        "MLFLOW_REGISTRY_STORE_URI": registry_uri() if is_database(registry_uri()) else tracking_uri(),
        "MLFLOW_CONFIGURE_LOGGING": "true",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    home().mkdir(parents=True, exist_ok=True)
    with (home() / "ui.log").open("w") as log:
        server = psutil.Popen(command, env=environment, cwd=home(), stdout=log, stderr=subprocess.STDOUT)
    try:
        while server.poll() is None and not _is_taken(port):
            time.sleep(0.1)
        if server.poll() is not None:
            raise TunerError(f"The MLflow server did not start. {home() / 'ui.log'} says why.")
        on_ready(f"http://{LOOPBACK}:{port}")
        server.wait()
    finally:
        with suppress(psutil.Error):
            for process in [*server.children(recursive=True), server]:
                process.terminate()
