"""Advice is a whole command, and running it as printed does what the advice says."""

import contextlib
import json
import shlex

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import cli, facts_of, kinds, table, text_of, tune, unique_name

import tuner
from tuner.cli.commands import config_of
from tuner.cli.main import build_parser
from tuner.config import make_config
from tuner.data.audit import likely_missing_code
from tuner.report.rerun import Rerun

QUICK = "trials = 1\nbackends = ['lightgbm']\nn_jobs = 1\ncv = 2\nplain = true\n"
FIXED = "[space]\nlearning_rate = 0.3\nmax_depth = 3\nsmoothing = 0\nextra_trees = false\n"
names = st.text(st.characters(codec="utf-8", exclude_categories=["Cc"]), min_size=1, max_size=8)


def rerun_of(config):
    return Rerun("orders", config.public(), config.call())


@given(
    st.fixed_dictionaries(
        {"target": names},
        optional={
            "drop": st.lists(names, min_size=1, max_size=3),
            "missing_values": st.just(["-200", "n/a"]),
            "monotone": st.dictionaries(names, st.sampled_from([-1, 1]), min_size=1, max_size=2),
            "space": st.just({"max_depth": {"low": 1, "high": 4}, "lightgbm": {"reg_alpha": [0.5, 1]}}),
            "time_budget": st.sampled_from([0.5, 30.0]),
            "pruning": st.booleans(),
            "header": st.booleans(),
            "cv": st.integers(2, 5),
            "n_jobs": st.just(-1),
            "backends": st.just(["xgboost", "histgb"]),
        },
    ),
    st.sampled_from(["my orders.csv", "-orders.csv", "$(orders).csv"]),
)
def test_a_command_gives_back_its_settings(settings, path):
    config = make_config(path, settings | {"name": "orders"})
    _, *words = shlex.split(rerun_of(config).command())
    assert config_of(build_parser()[0].parse_args(words)).public() == config.public()


def test_a_command_has_no_password():
    secrets = {"target": "y", "query": "select 1", "storage": "postgresql://me:s3cret@db/trials"}
    command = rerun_of(make_config("postgresql://me:s3cret@db/shop", secrets)).command()
    assert command == "tuner tune postgresql://me@db/shop --target y --query 'select 1' --name orders"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "settings", "verdict"),
    [
        (table().eval("y = y + 2 * a * b + 5 * sin(index * index)"), f"{FIXED}n_estimators = 300", "overfit"),
        (table(), f"{FIXED}n_estimators = 2", "underfit"),
        (table(), "max_rounds = 3", "underfit"),
        (table().eval("y = a + b + 0.5 * sin(index * index)"), "", "overfit"),
        (table().eval("later = y + 0.01 * b"), "", "suspect_leak"),
    ],
)
def test_following_the_advice_mends_a_study_file(tmp_path, rows, settings, verdict):
    name = unique_name()
    rows.to_csv(tmp_path / "my rows.csv", index=False)
    (tmp_path / f"{name}.toml").write_text(f"data = 'my rows.csv'\ntarget = 'y'\n{QUICK}{settings}")
    with contextlib.chdir(tmp_path):
        result = tuner.tune(f"{name}.toml", progress=False)
        assert result.verdict == verdict
        _, *words = shlex.split(facts_of(result)["advice"][0]["command"])
        summary = json.loads(cli(*words, "--json").out)
    assert (summary["name"], summary["run"], summary["verdict"]) == (name, 2, "good")


@pytest.mark.slow
def test_advice_for_a_call_in_python_is_a_call_in_python():
    data = table()
    X, y = data.drop(columns="y"), data["y"]
    estimator = tuner.TunedRegressor(trials=1, backends=["lightgbm"], cv=2, n_jobs=1).fit(X, y)
    variables = {"tuner": tuner, "data": data, "X": X, "y": y, "estimator": estimator}
    for result in (tune(data, trials=1), tune(X, y, trials=1), estimator.result_):
        again = eval(facts_of(result)["advice"][0]["command"], variables)
        assert len(getattr(again, "result_", again).trials) == 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data", "settings", "kind"),
    [
        (table().assign(y=lambda rows: rows["y"].mask(rows.index % 9 == 0, -200)), {}, "missing_code"),
        (table().assign(y=lambda rows: np.where(rows["y"] > 23, "fraud", "ok")), {"metric": "f1"}, "positive_class"),
    ],
)
def test_a_study_that_probably_asks_the_wrong_question_is_told_so_first(data, settings, kind):
    with pytest.warns(tuner.TunerWarning, match="missing_values|positive_class"):
        result = tune(data, trials=1, **settings)
    assert kind in kinds(result)
    assert "ready to use" not in text_of(result)
    again = eval(facts_of(result)["advice"][0]["command"], {"tuner": tuner, "data": data})
    assert kind not in kinds(again)
    assert again.summary["rows"] < len(data) or again.summary["decision"]["positive_class"] == "fraud"


@pytest.mark.parametrize(("extra", "code"), [(-200, -200), (9999, 9999), (0, None), (-1, None), (5000, None)])
def test_only_a_code_far_from_the_other_values_passes_for_missing(extra, code):
    assert likely_missing_code(np.append(np.linspace(2, 50, 200), [extra] * 20)) == code


def test_space_on_the_command_line_must_be_json():
    done = cli("tune", "orders.csv", "--target", "y", "--space", "max_depth=3")
    assert (done.status, "--space takes JSON" in done.err) == (2, True)
