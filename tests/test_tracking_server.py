"""A real MLflow server, behind a proxy that can refuse, throttle or delay."""

import http.client
import os
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import mlflow
import pytest
from support import champion_version, cli, free_port, mlflow_runs, same_predictions, table, tune, wait_until

import tuner
from tuner import TunerError, TunerWarning
from tuner.store.uris import sqlite_url
from tuner.workflow.surroundings import plain_failures

pytestmark = pytest.mark.slow


def answers(port):
    try:
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False


@pytest.fixture(scope="module")
def server_port(tmp_path_factory, empty_store):
    folder, port = tmp_path_factory.mktemp("server"), free_port()
    (folder / "server.db").write_bytes(empty_store.read_bytes())
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    command += ["--backend-store-uri", sqlite_url(folder / "server.db")]
    variables = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    server = subprocess.Popen(
        command, cwd=folder, env=variables, start_new_session=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    wait_until(lambda: answers(port))
    yield port
    os.killpg(server.pid, signal.SIGTERM)
    server.wait()


@pytest.fixture
def proxy(server_port, own_home, monkeypatch):
    """`statuses` answer the next requests, and `status` all after them. `uploads` lists the files that were sent."""
    state = SimpleNamespace(status=None, statuses=[], upload_seconds=0, uploads=[])

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, content = state.statuses.pop() if state.statuses else state.status, b"refused"
            if self.command == "PUT":
                time.sleep(state.upload_seconds)
                state.uploads.append(self.path)
            if status is None:
                upstream = http.client.HTTPConnection("127.0.0.1", server_port)
                upstream.request(self.command, self.path, body, dict(self.headers))
                response = upstream.getresponse()
                status, content = response.status, response.read()
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.05,), daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{listener.server_port}")
        yield state
        listener.shutdown()


@pytest.mark.parametrize(("status", "remedy"), [(401, "MLFLOW_TRACKING_PASSWORD"), (403, "EDIT")])
def test_a_refusal_is_an_error_for_every_command(proxy, status, remedy):
    name = tune(table(), trials=1).name
    proxy.status = status
    for attempt in (lambda: tuner.load(name), lambda: tuner.load(f"models:/{name}/1"), lambda: tune(table())):
        with pytest.raises(TunerError, match=remedy):
            attempt()
    assert [cli(*command).status for command in (["show", name], ["list"], ["sync"])] == [2, 2, 2]


def test_a_busy_server_is_asked_again_and_then_the_last_known_champion_comes_with_a_warning(proxy, recwarn):
    first = tune(table(), trials=1)
    second = tune(table(seed=1), trials=1, name=first.name)
    proxy.statuses = [429, 503]
    assert same_predictions(tuner.load(first.name), second.model)
    assert not [warning for warning in recwarn if warning.category is TunerWarning]
    proxy.status = 429
    with pytest.warns(TunerWarning, match="run 2, the last @champion known here"):
        assert same_predictions(tuner.load(first.name), second.model)


def test_runs_that_end_during_an_outage_pass_the_alias_on_in_order(proxy):
    name = tune(table(), trials=1).name
    proxy.status = 503
    with pytest.warns(TunerWarning, match="nothing is lost"):
        tune(table(seed=1), trials=1, name=name)
        last = tune(table(seed=2), trials=1, name=name)
    proxy.status = None
    assert "2 run(s)" in cli("sync").out
    assert champion_version(name) == "3"
    assert same_predictions(mlflow.pyfunc.load_model(f"models:/{name}@champion"), last.model)
    assert cli("clean").status == 0
    assert not any(mlflow.MlflowClient().list_artifacts(run.info.run_id) for run in mlflow_runs(name)[1])


def test_a_slow_artifact_store_gets_the_champion_first_and_the_other_trials_later(proxy):
    proxy.upload_seconds = 1
    with pytest.warns(TunerWarning, match="lacks some trials"):
        result = tune(table(), trials=None, time_budget=3, pruning=False, space={"n_estimators": 5})
    assert result.summary["promoted"]
    assert [run.info.status for run in mlflow_runs(result.name)[0]] == ["FINISHED"]
    copied = result.trials["run_id"].notna().sum()
    assert copied < len(result.trials)
    assert len([path for path in proxy.uploads if "/model/" in path]) <= 8 * copied
    proxy.upload_seconds = 0
    assert cli("sync").status == 0
    assert len(mlflow_runs(result.name)[1]) == len(result.trials)


def test_a_database_that_is_away_is_named_and_tuning_goes_on(own_home, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"postgresql+psycopg://me:hunter2@127.0.0.1:{free_port()}/mlflow")
    with pytest.warns(TunerWarning, match="connection") as warned:
        assert tune(table(), trials=1).summary["version"] is None
    assert not any(word in str(warned[-1].message) for word in ("disk", "hunter2"))


def test_a_network_error_is_not_blamed_on_the_disk():
    with pytest.raises(TunerError, match="ConnectionResetError") as raised, plain_failures():
        raise ConnectionResetError(104, "Connection reset by peer")
    assert "disk" not in str(raised.value)
