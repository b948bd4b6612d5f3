import json
import re
import subprocess

import pytest
from support import TUNER, cli, shell, table


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TUNER_HOME", str(tmp_path / "home"))
    table().to_csv("orders.csv", index=False)
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tune order.csv --target y", "Did you mean 'orders.csv'"),
        ("tune orders.csv", "'target' is required"),
        ("tune orders.csv --target kinds", "Did you mean 'kind'"),
        ("tune orders.csv --target y --time-budget -1", "time_budget cannot be"),
        ("tune orders.csv --target y --time-budgett 1", "Did you mean '--time-budget'"),
        ("tune orders.csv --target y --metric rsme", "Did you mean 'rmse'"),
        ("tune orders.csv --target kind --metric mae", "cannot be read as numbers"),
        ("tune orders.csv --target y --backends lgbm", "no backend 'lgbm'"),
        ("tune orders.csv --target y --name ../up", "cannot name a study"),
        ("tune orders.csv --target y --weight a", "Weights must be"),
        ("tune orders.csv --target y --monotone kind=1", "numeric input"),
        ("tune missing.toml", "Cannot read the study file"),
        ("show nothing", "no study 'nothing'"),
        ("predict nothing orders.csv", "no study 'nothing'"),
    ],
)
def test_a_mistake_is_one_message_and_leaves_nothing(folder, arguments, message):
    done = cli(*arguments.split())
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert message in done.err
    assert not (folder / "home").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("target = ", "not valid TOML"),
        ('traget = "y"', "Did you mean 'target'"),
        ('target = "y"\n[space]\nmax_dept = 3', "Did you mean 'max_depth'"),
        ('target = "y"\n[space]\nsubsample = 1.5', "from 0.01 to 1"),
        ('target = "y"\n[space]\nl2 = {low = 5, high = 1}', "lowest first"),
        ('target = "y"\nsampler = "grid"\n[space]\nl2 = {low = 1, high = 5}', "list of values"),
    ],
)
def test_a_bad_study_file(folder, text, message):
    (folder / "study.toml").write_text(f'data = "orders.csv"\n{text}')
    done = cli("tune", "study.toml")
    assert done.status == 2
    assert message in done.err
    assert not (folder / "home").exists()


@pytest.mark.slow
def test_the_real_command_keeps_stdout_for_results(folder):
    command = [*TUNER, "tune", "orders.csv", "--target", "y", "--trials", "4", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not re.search(r"warn|\r|\x1b", done.stderr, re.I)
    result = json.loads(done.stdout)
    assert (result["name"], result["model_uri"], result["promoted"]) == ("orders", "models:/orders/1", True)
    assert len(shell(*TUNER, "predict", "orders", "orders.csv").splitlines()) == 701
    assert {path.name for path in folder.iterdir()} == {"home", "orders.csv"}


def test_help_and_list_import_nothing_heavy(folder):
    code = (
        "import sys; from tuner.cli.main import run; run(['list']); print({'pandas', 'mlflow', 'numpy'} & "
        "set(sys.modules))"
    )
    assert shell(TUNER[0], "-c", code).endswith("set()\n")
