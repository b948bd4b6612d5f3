"""When `@champion` moves, and that every command agrees on it."""

import json

import numpy as np
import pytest
from support import POOR, champion_version, cli, same_predictions, table, tune, unique_name, versions

import tuner
from tuner import TunerError
from tuner.store.client import connect

WEAK = {"n_estimators": 12, "learning_rate": 0.05, "start": "constant", "derived": "none"}


def shuffled(seed=1):
    frame = table(seed=seed)
    return frame.assign(y=np.random.default_rng(seed).permutation(frame["y"]))


def leaking(seed=1):
    frame = table(seed=seed)
    return frame.assign(billed=frame["y"] + np.random.default_rng(seed).normal(0, 0.05, len(frame)))


def test_a_first_model_takes_the_alias_whatever_its_verdict():
    result = tune(shuffled())
    assert (result.verdict, result.summary["promoted"]) == ("no_signal", True)
    assert result.summary["comparison"] == "it is the study's first model"


@pytest.mark.parametrize(
    ("feed", "verdict", "why"), [(shuffled, "no_signal", "no signal"), (leaking, "suspect_leak", "'billed'")]
)
@pytest.mark.slow
def test_a_broken_feed_never_displaces_the_champion(feed, verdict, why):
    good = tune(table())
    bad = tune(feed(), name=good.name, max_model_mb=50, monotone={"a": 1})
    assert bad.verdict == verdict
    assert champion_version(good.name) == good.summary["version"] != bad.summary["version"]
    assert "@champion stays" in repr(bad) and why in bad.summary["comparison"]
    assert same_predictions(tuner.load(good.name), good.model)


@pytest.mark.slow
def test_a_suspect_that_is_kept_or_already_accepted_does_not_block():
    name = tune(table()).name
    assert tune(leaking(1), name=name, keep=["BILLED"]).summary["promoted"]
    again = tune(leaking(2), name=name)
    assert (again.verdict, again.summary["promoted"]) == ("suspect_leak", True)


@pytest.mark.parametrize("handicap", [{"space": WEAK}, {"max_rounds": 3, "space": {"start": "constant"}}])
@pytest.mark.slow
def test_on_new_rows_the_old_configuration_is_refitted_if_it_wins(handicap):
    old = tune(table(), max_members=1, space={"start": "constant"})
    later, fresh = (table(rows=900, seed=seed).eval("y = y + 5") for seed in (1, 2))
    new = tune(later, name=old.name, **handicap)
    assert champion_version(old.name) == new.summary["version"] != old.summary["version"]
    [was], [now] = (result.model.about["card"]["members"] for result in (old, new))
    assert now["params"] == was["params"]
    assert now["rounds"] > 12
    error = np.sqrt(np.mean((tuner.load(old.name).predict(fresh) - fresh["y"]) ** 2))
    assert error < 0.8 and new.score.low < error < new.score.high
    assert cli("report", old.name).status == cli("show", old.name, "--code").status == 0


@pytest.mark.parametrize(
    ("setting", "why"),
    [
        ({"max_model_mb": 0.03}, "max_model_mb"),
        ({"max_predict_ms": 3}, "max_predict_ms"),
        ({"monotone": {"b": 1}}, "monotone"),
        ({"drop": ["b"]}, "leaves out"),
    ],
)
@pytest.mark.slow
def test_a_champion_that_breaks_the_new_settings_is_out(setting, why):
    old = tune(table(), trials=1, space={"n_estimators": 600, "learning_rate": 0.02, "start": "constant"})
    new = tune(table(), name=old.name, space=WEAK, **setting)
    assert new.score.value > old.score.value
    assert champion_version(old.name) == new.summary["version"]
    assert why in new.summary["comparison"]


@pytest.mark.slow
def test_a_champion_within_a_new_limit_stays():
    old = tune(table())
    assert not tune(table(), name=old.name, space=WEAK, max_model_mb=100).summary["promoted"]


def test_the_same_run_twice_is_a_tie_and_registers_nothing():
    settings = {"name": unique_name(), "max_rounds": 60, "trials": 4}
    first = tune(table(), **settings)
    before = versions(first.name)
    second = tune(table(), **settings)
    assert versions(first.name) == before
    assert (second.model_uri, second.summary["promoted"]) == (first.model_uri, False)
    assert "nothing was registered" in repr(second)


@pytest.mark.slow
def test_on_the_same_rows_a_better_model_takes_the_alias():
    poor = tune(table(), space=POOR)
    assert tune(table(), name=poor.name).summary["promoted"]


@pytest.mark.slow
def test_promote_false_registers_and_leaves_the_alias():
    first = tune(table(), promote=False)
    with pytest.raises(TunerError, match="tuner promote"):
        tuner.load(first.name)
    assert cli("promote", first.name, first.summary["version"]).status == 0
    second = tune(table(seed=1), name=first.name, promote=False)
    assert champion_version(first.name) == first.summary["version"] != second.summary["version"]
    assert f"tuner promote {first.name} {second.summary['version']}" in repr(second)


@pytest.mark.slow
def test_another_quantile_or_task_is_another_problem():
    target = unique_name()
    frame = table().rename(columns={"y": target})
    names = [tune(frame, target, name=None, trials=1, metric="pinball", quantile=q).name for q in (0.1, 0.9, 0.1)]
    assert names == [target, f"{target}-2", target]
    with pytest.raises(TunerError, match=r"quantile 0\.1, not 0\.9"):
        tune(frame, target, name=target, metric="pinball", quantile=0.9)
    with pytest.raises(TunerError, match="as binary, not multiclass"):
        tune(table("multiclass"), name=tune(table("binary"), trials=1).name)


@pytest.mark.slow
def test_every_command_follows_an_alias_moved_in_mlflow(own_home, tmp_path):
    good = tune(table(), name="orders")
    poor = tune(table(), name="orders", space=POOR)
    connect().set_registered_model_alias("orders", "champion", poor.summary["version"])
    [listed] = json.loads(cli("list", "--json").out)["studies"]
    shown = json.loads(cli("show", "orders", "--json").out)
    assert listed["champion"] == shown["champion"] == poor.summary["version"]
    assert listed["score"] == poor.summary["score"] != good.summary["score"]
    assert [run["is_champion"] for run in shown["runs"]] == [False, True]
    assert "n_estimators=2," in cli("show", "orders", "--code").out
    assert cli("export", "orders", tmp_path / "exported").status == 0
    for reference in ("orders", "models:/orders@champion", "models:/orders/latest", tmp_path / "exported"):
        assert tuner.load(reference).about["run"] == 2


@pytest.mark.slow
def test_an_alias_on_a_version_registered_by_hand_is_left_there(tmp_path):
    first = tune(table())
    trial = first.trials.iloc[0]
    source = connect().get_run(trial["run_id"]).info.artifact_uri + "/model"
    version = connect().create_model_version(first.name, source, trial["run_id"]).version
    connect().set_registered_model_alias(first.name, "champion", version)
    assert not tune(table(seed=1), name=first.name).summary["promoted"]
    assert same_predictions(tuner.load(first.name), tuner.load(trial["model_uri"]))
    assert "trial's model" in cli("export", first.name, tmp_path / "exported").err
