"""Libraries' own parameters, and other libraries' distributions and scorers."""

import json

import numpy as np
import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import fbeta_score, make_scorer, median_absolute_error
from support import cli, fit_once, problem_of, table, tune

from tuner import TunerError
from tuner.backends.objectives import exponential
from tuner.training.stopping import Stopping


@pytest.mark.slow
def test_native_parameters_are_fixed_or_searched_and_pasted(tmp_path):
    table().to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "natives.toml").write_text(
        'data = "rows.csv"\ntarget = "y"\ntrials = 5\ncv = 2\nn_jobs = 1\nmax_rounds = 100\n'
        'backends = ["lightgbm", "xgboost"]\n'
        "[space.lightgbm]\nlambda_l1 = { low = 0, high = 5 }\nnum_leaves = [5, 9]\ncat_smooth = 33\n"
        '[space.xgboost]\ngamma = 0.5\ndevice = "cpu"\neta = 0.2\n'
    )
    assert cli("tune", tmp_path / "natives.toml").status == 0
    result = tune(
        tmp_path / "natives.toml", None, name="natives", trials=5, backends=["lightgbm", "xgboost"], max_rounds=100
    )
    lightgbm, xgboost = (result.trials.query("backend == @name") for name in ("lightgbm", "xgboost"))
    assert len(result.trials) == 5
    assert lightgbm["lightgbm.reg_alpha"].between(0, 5).all()
    assert (lightgbm["lightgbm.reg_alpha"] % 1).any()
    assert set(lightgbm["max_leaves"]) <= {5, 9}
    assert set(xgboost["learning_rate"]) == {0.2}
    assert result.native_params("lightgbm")["cat_smooth"] == 33
    pasted = json.loads(cli("show", "natives", "--params", "--backend", "xgboost").out)
    assert pasted.items() >= {"gamma": 0.5, "device": "cpu", "learning_rate": 0.2}.items()


@pytest.mark.parametrize("start", ["constant", "linear"])
def test_a_native_parameter_is_in_the_targets_own_units(start):
    def changed_by_trees(scale):
        frame = table().assign(y=lambda rows: rows["y"] * scale)
        _, result = fit_once(frame, "xgboost", settings={"space": {"xgboost": {"gamma": 1e5}}}, start=start)
        return result.member.booster.gains().sum() > 0

    assert (changed_by_trees(1), changed_by_trees(1000)) == (False, True)


@pytest.mark.parametrize(
    ("backend", "name"),
    [("lightgbm", "interaction_constraints"), ("xgboost", "interaction_constraints"), ("histgb", "interaction_cst")],
)
@pytest.mark.slow
def test_interaction_constraints_by_name_hold_in_the_champion(backend, name):
    frame = table().assign(y=lambda rows: rows["y"] + 3 * rows["a"] * rows["b"])
    space = {backend: {name: [["a", "kind"], ["b", "c"]]}, "loss": "squared"}
    result = tune(frame, backends=[backend], space=space, max_rounds=50)
    corners = frame.iloc[[0] * 4].assign(a=[1, 1, -1, -1], b=[1, -1, 1, -1])
    for model in (result.model, result.estimator().fit(frame.drop(columns="y"), frame["y"])):
        assert model.predict(corners.drop(columns="y")) @ [1, -1, -1, 1] == pytest.approx(0, abs=1e-3)
    assert tune(frame, backends=[backend], space=space, max_rounds=50, name=result.name, trials=3).trials.shape[0] == 3


def test_an_objective_and_class_weights_of_the_librarys_own():
    result = tune(table(), space={"lightgbm": {"objective": "fair", "boosting": "goss"}}, trials=1)
    assert (result.native_params()["objective"], result.score.value < 0.8) == ("fair", True)
    frame = table("binary", noise=2)
    result = tune(frame, space={"lightgbm": {"class_weight": {"no": 1, "yes": 9}}}, plain=True, trials=1)
    pasted = result.estimator().fit(frame, frame["y"])
    np.testing.assert_allclose(pasted.predict_proba(frame), result.model.predict_proba(frame), atol=1e-4)
    assert result.model.predict_proba(frame)[:, 1].mean() > np.mean(frame["y"] == "yes") + 0.05


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"space": {"lightgbm": {"reg_alfa": 1}}}, "no parameter 'reg_alfa'. Did you mean 'reg_alpha'"),
        ({"space": {"xgboost": {"gama": 1}}}, "Did you mean 'gamma'"),
        ({"space": {"lightgbm": {"max_features": 1}}}, "Its name there is 'colsample_bytree'"),
        ({"space": {"lightgmb": {"reg_alpha": 1}}}, "Did you mean 'lightgbm'"),
        ({"space": {"num_leaves": 8}}, r"\[space.lightgbm\].*use 'max_leaves'"),
        ({"gamma": 1}, r"\[space.xgboost\]"),
        ({"max_depth": 3}, r"under \[space\]"),
        ({"space": {"lightgbm": {"early_stopping_rounds": 5}}}, "patience"),
        ({"space": {"lightgbm": {"reg_alpha": 1, "lambda_l1": 2}}}, "given twice"),
        ({"space": {"lightgbm": {"reg_alpha": [1, -1]}}}, "lightgbm refuses {'reg_alpha': -1}"),
        ({"space": {"lightgbm": {"objective": "lambdarank"}}}, "does not suit a regression"),
        ({"space": {"lightgbm": {"objective": "multiclassova"}}}, "cannot tune"),
        ({"space": {"lightgbm": {"interaction_constraints": [["a", "knd"]]}}}, "Did you mean 'kind'"),
        ({"space": {"lightgbm": {"objective": "binary"}}}, "does not suit a regression"),
        ({"sampler": optuna.samplers.GridSampler({"max_depth": [2]})}, 'sampler = "grid"'),
        ({"sampler": optuna.samplers.TPESampler}, "an instance"),
    ],
)
def test_mistakes_get_the_right_hint(settings, message):
    with pytest.raises(TunerError, match=message):
        tune(table(), **settings)


def test_distributions_of_scipy_and_optuna():
    space = {
        "max_depth": stats.randint(2, 5),
        "subsample": stats.uniform(0.6, 0.2),
        "max_leaves": optuna.distributions.IntDistribution(4, 16, step=4),
        "min_samples_leaf": np.arange(3, 6),
        "lightgbm": {"reg_alpha": stats.loguniform(1e-3, 1), "min_split_gain": stats.expon(scale=0.01)},
    }
    result = tune(table(), space=space, sampler="random", trials=4, max_rounds=20)
    trials = result.trials
    assert set(trials["max_depth"]) <= {2, 3, 4}
    assert trials["subsample"].between(0.6, 0.8).all()
    assert set(trials["max_leaves"]) <= {4, 8, 12, 16}
    assert trials["lightgbm.min_split_gain"].nunique() > 1
    assert result.study.trials[0].distributions["lightgbm.reg_alpha"].log
    assert cli("report", result.name).status == 0


def test_scikit_learns_scorers():
    fresh = table(rows=3000, seed=1)
    result = tune(table(), metric=make_scorer(median_absolute_error, greater_is_better=False), trials=1)
    assert result.score.metric == "neg_median_absolute_error"
    assert result.score.low < -median_absolute_error(fresh["y"], result.model.predict(fresh)) < result.score.high
    for metric, reads in [("neg_log_loss", "probabilities"), ("roc_auc_ovo", "probabilities"), ("f1_macro", "labels")]:
        assert problem_of(table("multiclass"), metric=metric)[0].scorer.metric.reads == reads
    metric = problem_of(table("binary"), metric=make_scorer(fbeta_score, beta=2, pos_label="no"))[0].scorer.metric
    assert metric(np.array([0, 0, 1]), np.eye(2)[[0, 1, 1]]) == fbeta_score([1, 1, 0], [1, 0, 0], beta=2)


def test_max_leaves_grows_the_best_leaf_first_in_xgboost():
    frame = table().assign(y=lambda rows: np.exp(2 * rows["a"]))
    _, result = fit_once(frame, "xgboost", Stopping(1), max_leaves=8, max_depth=12, min_samples_leaf=1, l2=0.0)
    leaves = [line for line in result.member.booster.native.get_dump()[0].splitlines() if "leaf" in line]
    assert len(leaves) == 8
    assert max(line.count("\t") for line in leaves) > 3


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.slow
def test_a_classifiers_loss_is_searched(task):
    assert set(tune(table(task), trials=14, max_rounds=20).trials["loss"]) == {"log_loss", "exponential"}


@pytest.mark.parametrize("backend", ["lightgbm", "xgboost"])
@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_exponential_loss_gives_probabilities(backend, task):
    losses = [
        min(fit_once(table(task, noise=2), backend, loss=loss)[1].curve.valid) for loss in ("log_loss", "exponential")
    ]
    assert losses[1] == pytest.approx(losses[0], rel=0.05)
    assert losses[1] != losses[0]


@given(st.lists(st.integers(1, 30), min_size=2, max_size=5))
def test_the_classes_log_odds_minimise_exponential_loss(counts):
    target, logs = np.repeat(np.arange(len(counts)), counts), np.log(counts)
    margins = np.tile(logs, (len(target), 1)) if len(counts) > 2 else np.full(len(target), logs[1] - logs[0])
    gradient, curvature = exponential(target, margins, None)
    np.testing.assert_allclose(gradient.sum(axis=0), 0, atol=1e-9)
    assert (curvature > 0).all()
