"""The contract that every backend keeps."""

import importlib.util

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.metrics import r2_score
from support import fit_once, table

from tuner.backends import BACKENDS, get_backend
from tuner.losses import LOSSES
from tuner.training.stopping import Stopping

INSTALLED = [name for name in BACKENDS if name != "catboost" or importlib.util.find_spec("catboost")]
SHAPES = {"quantile": 0.5, "huber_delta": 1.0, "tweedie_power": 1.5}
every_backend = pytest.mark.parametrize("backend", INSTALLED)


def assert_saved_model_is_the_scored_one(problem, result):
    rows = problem.splits.folds[0].valid
    saved, scored = map(problem.scorer.predictions, (result.member.raw_output(problem.matrix[rows]), result.valid))
    np.testing.assert_allclose(saved, scored, rtol=2e-4)


@every_backend
@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_learns_with_missing_values_and_categories(backend, task):
    problem, result = fit_once(table(task), backend)
    assert min(result.curve.valid) < 0.8 * result.curve.valid[0]
    assert_saved_model_is_the_scored_one(problem, result)


@pytest.mark.parametrize(
    ("backend", "loss"),
    [(name, loss) for name in INSTALLED for loss in get_backend(name).losses if LOSSES[loss].estimates != "order"],
)
def test_every_loss_learns(backend, loss):
    problem, result = fit_once(table(LOSSES[loss].tasks[0]), backend, loss=loss, **SHAPES)
    assert min(result.curve.valid) < 0.85 * result.curve.valid[0]
    assert_saved_model_is_the_scored_one(problem, result)


@every_backend
@pytest.mark.parametrize("noise", [3, 1000])
def test_the_saved_model_stops_at_the_best_round(backend, noise):
    problem, result = fit_once(table(noise=noise), backend, Stopping(200), learning_rate=0.6, min_samples_leaf=1)
    assert result.rounds < result.rounds_run < 200
    assert result.rounds == result.curve.rounds[np.argmin(result.curve.valid)]
    assert_saved_model_is_the_scored_one(problem, result)


@every_backend
def test_a_hopeless_fit_is_stopped(backend):
    _, result = fit_once(table(), backend, Stopping(500, prune_above=0.7), learning_rate=1e-4)
    assert (result.ended, result.member) == ("hopeless", None)
    assert result.rounds_run < 40


def test_a_slow_learner_is_not_stopped():
    _, result = fit_once(table(), "lightgbm", Stopping(5000, prune_above=0.7), learning_rate=0.01)
    assert result.ended == "converged"


@every_backend
def test_each_declared_parameter_changes_the_trees(backend):
    changes = {"max_depth": 1, "max_leaves": 3, "subsample": 0.5, "min_samples_leaf": 60, "max_features": 0.3}
    changes |= {"l2": 500.0, "max_bins": 8, "extra_trees": True, "split_features": 0.3, "smoothing": 100.0}
    frame, stopping = table(), Stopping(5, early=False)
    base = fit_once(frame, backend, stopping)[1].valid
    for name in get_backend(backend).parameters:
        assert not np.allclose(base, fit_once(frame, backend, stopping, **{name: changes[name]})[1].valid), name


@pytest.mark.parametrize("backend", [name for name in INSTALLED if "huber" in get_backend(name).losses])
def test_huber_does_not_depend_on_the_unit(backend):
    scores = []
    for target in (table()["y"], table()["y"] + 1000, table()["y"] * 1000):
        problem, result = fit_once(table().assign(y=target), backend, fold=None, loss="huber")
        scores.append(r2_score(problem.target, result.member.raw_output(problem.matrix)))
    assert min(scores) > 0.85
    assert np.ptp(scores) < 0.005


@every_backend
def test_awkward_columns_and_a_class_of_one(backend):
    rng, frame = np.random.default_rng(0), table("binary")
    frame = frame.assign(
        empty=np.nan, wild=rng.choice([np.inf, -np.inf, 1], 700), many=rng.integers(300, size=700).astype(str)
    )
    frame.loc[5, "y"] = "once"
    frame["many"] = "m" + frame["many"]
    for fold in range(3):
        _, result = fit_once(frame, backend, Stopping(3), fold, settings={"cv": 3})
        assert result.valid.shape[1] == 3
        assert np.isfinite(result.valid).all()


@every_backend
def test_weights_steer_the_fit(backend):
    frame = table()
    heavy = np.arange(700) % 2 == 0
    frame = frame.assign(y=frame["y"] + 10 * heavy, w=np.where(heavy, 1e-2, 1e-6))
    _, result = fit_once(frame, backend, settings={"weight": "w"})
    assert result.valid.mean() == pytest.approx(30.2, abs=0.6)


@every_backend
@pytest.mark.parametrize("task", ["regression", "multiclass"])
def test_contributions_add_up(backend, task):
    problem, result = fit_once(table(task), backend, start="linear")
    rows = problem.matrix[:20]
    np.testing.assert_allclose(
        result.member.contributions(rows).sum(axis=-1), result.member.raw_output(rows), atol=1e-3
    )


def test_reference_follows_the_worked_example():
    sizes = [1000, 1200, 1500, 1800, 2000, 2200, 2500, 2800, 3000, 3200]
    houses = pd.DataFrame({"size": sizes, "y": [180, 210, 260, 320, 360, 400, 450, 510, 550, 590]})
    problem, result = fit_once(
        houses, "reference", Stopping(1), None, learning_rate=0.5, max_depth=1, min_samples_leaf=1
    )
    member = result.member
    assert member.output(member.features.start.intercept) == pytest.approx(383)
    assert member.raw_output(problem.matrix)[:, 0] == pytest.approx([324.5] * 5 + [441.5] * 5)


def test_reference_agrees_with_scikit_learn():
    frame = table()[["a", "b", "y"]]
    problem, result = fit_once(frame, "reference", Stopping(40), None, max_depth=3)
    theirs = GradientBoostingRegressor(n_estimators=40, learning_rate=0.2, max_depth=3, min_samples_leaf=5)
    theirs.fit(problem.matrix, problem.target)
    np.testing.assert_allclose(
        result.member.raw_output(problem.matrix)[:, 0], theirs.predict(problem.matrix), rtol=1e-9
    )
