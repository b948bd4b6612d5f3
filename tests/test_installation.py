"""The wheel, the manual's examples, and models in environments without this package."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, cli, free_port, shell, table, tune, wait_until

from tuner.store.client import connect
from tuner.store.uris import file_path, local_uri

pytestmark = pytest.mark.slow
OTHER_PYTHON = os.environ.get("OTHER_PYTHON", sys.executable)  # set it to load models under another version


def environment(folder, *requirements):
    shell(OTHER_PYTHON, "-m", "venv", folder)
    shell(folder / "bin" / "python", "-m", "pip", "install", "-q", "--no-compile", *requirements)
    return folder / "bin"


@pytest.fixture(scope="module")
def study():
    return tune(table("multiclass"), backends=["sklearn", "histgb", "xgboost"], trials=4, pruning=False)


@pytest.fixture
def rows(tmp_path):
    (rows := table("multiclass", 20, seed=1).drop(columns="y")).to_csv(tmp_path / "rows.csv", index=False)
    return rows


def test_an_export_installs_and_needs_nothing_else(study, rows, tmp_path):
    assert cli("export", study.name, tmp_path / "source" / "orders_model").status == 0
    python = environment(tmp_path / "env", tmp_path / "source" / "orders_model") / "python"
    assert not re.search("tuner|optuna|mlflow|scikit", shell(python, "-m", "pip", "freeze").replace(str(tmp_path), ""))
    code = "import orders_model, pandas; print(orders_model.load().predict_proba(pandas.read_csv('rows.csv')).tolist())"
    np.testing.assert_allclose(
        json.loads(shell(python, "-c", code, cwd=tmp_path)), study.model.predict_proba(rows), atol=1e-6
    )


def test_mlflow_serves_the_champion_from_its_own_requirements(study, rows, tmp_path):
    needs = Path(file_path(connect().get_model_version_by_alias(study.name, "champion").source), "requirements.txt")
    programs, port = environment(tmp_path / "env", "-r", needs), free_port()
    command = [
        programs / "mlflow",
        "models",
        "serve",
        "-m",
        f"models:/{study.name}@champion",
        "--env-manager",
        "local",
        "-p",
        str(port),
    ]
    variables = os.environ | {"MLFLOW_TRACKING_URI": local_uri(), "PATH": f"{programs}:{os.environ['PATH']}"}
    server = subprocess.Popen(command, env=variables, cwd=tmp_path, start_new_session=True)

    def ask(body=None, **params):
        body = body or {"dataframe_split": json.loads(rows.to_json(orient="split", index=False)), "params": params}
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/invocations", json.dumps(body).encode(), {"Content-Type": "application/json"}
        )
        try:
            return json.load(urllib.request.urlopen(request))["predictions"]
        except urllib.error.HTTPError:
            raise
        except OSError:
            return None

    try:
        assert wait_until(ask, 180) == study.model.predict(rows).tolist()
        shares = [row["probability_high"] for row in ask(probabilities=True)]
        np.testing.assert_allclose(shares, study.model.predict_proba(rows)[:, 0], atol=1e-6)
        records = json.loads(rows.to_json(orient="records"))
        for key in ("inputs", "instances", "dataframe_records"):
            assert ask({key: records}) == study.model.predict(rows).tolist()
        with pytest.raises(urllib.error.HTTPError) as refused:
            ask({"inputs": [{"a": 1, "b": 2, "c": 3}]})
        assert (refused.value.code, "no column 'kind'" in refused.value.read().decode()) == (400, True)
    finally:
        os.killpg(server.pid, 15)
        server.wait()


@pytest.fixture(scope="module")
def wheel_programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    shutil.copytree(ROOT / "tuner", folder / "source" / "tuner")
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder / "source")
    shell(sys.executable, "-m", "build", "--wheel", "--outdir", folder, folder / "source")
    return environment(folder / "env", next(folder.glob("*.whl")))


def run_example(language, code, folder, variables):
    """Its output. A server that it started ends with it."""
    command = ["bash", "-eo", "pipefail", "-c", code] if language == "sh" else ["python", "-c", code]
    with (folder / "output.txt").open("w") as output:
        options = {"cwd": folder, "env": variables, "stdout": output, "stderr": output}
        process = subprocess.Popen(command, start_new_session=True, **options)
        process.wait()
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)
    assert process.returncode == 0, (folder / "output.txt").read_text()
    return (folder / "output.txt").read_text()


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md", "docs/how-to.md"])
def test_the_manuals_examples_run_from_a_wheel(wheel_programs, tmp_path, page):
    shutil.copytree(ROOT / "studies", tmp_path / "studies")
    variables = os.environ | {"PATH": f"{wheel_programs}:{os.environ['PATH']}", "PYTHONDONTWRITEBYTECODE": ""}
    del variables["TUNER_HOME"]
    blocks, output = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M), ""
    assert len(blocks) >= 3
    for language, code in blocks:
        if language == "text":  # figures vary from run to run, so a line is known by its first word
            for first_word in re.findall(r"^\W*([A-Za-z_]+)", code, re.M):
                assert re.search(rf"^\W*{first_word}", output, re.M), output
        elif not code.startswith("make"):
            output = run_example(language, code, tmp_path, variables)
            assert output
