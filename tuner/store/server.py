"""The MLflow UI on the local store."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from tuner.errors import TunerError
from tuner.store.client import connect
from tuner.store.home import home
from tuner.store.uris import tracking_uri

LOOPBACK = "127.0.0.1"


def remote_server() -> str | None:
    uri = os.environ.get("MLFLOW_TRACKING_URI", "")
    return uri.rstrip("/") if uri.startswith("http") else None


def _is_taken(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def serve(port: int, on_ready: Callable[[str], None]) -> None:
    if _is_taken(port):
        raise TunerError(f"Port {port} is in use. Choose another with --port.")
    connect()
    command = [sys.executable, "-m", "mlflow", "server", "--host", LOOPBACK, "--port", str(port), "--workers", "1"]
    command += ["--artifacts-destination", (home() / "artifacts").as_uri()]
    environment = os.environ | {
        "MLFLOW_BACKEND_STORE_URI": tracking_uri(),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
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
