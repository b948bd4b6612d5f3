"""Predictions that are proportional to a column, and the metrics that go with them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from support import cli, dataset, kinds, model_of, problem_of, table, tune
from test_pasting import assert_alike, plain_fit, run_script

from studies.generate import claim_rate, policies
from tuner import TunerError, TunerWarning
from tuner.backends import get_backend
from tuner.metrics import named_metric
from tuner.pasting.script import training_script

YEARS = {"exposure": "years"}
LOG_LINKS = [
    (backend, loss)
    for backend in ("lightgbm", "xgboost", "histgb")
    for loss in ("poisson", "gamma", "tweedie")
    if loss in get_backend(backend).losses
]


def rows(count=3000, seed=0):
    return policies(count, seed).rename(columns={"claims": "y"})


def amounts(seed=0):
    frame = rows(1500, seed)
    return frame.assign(y=np.random.default_rng(seed).gamma(20 * frame["years"], 50 * claim_rate(frame)) + 1e-3)


@pytest.fixture(scope="module")
def study():
    return tune(rows(8000), **YEARS, backends=["lightgbm", "xgboost"])


@given(st.floats(1e-6, 1e6))
def test_a_prediction_is_proportional_to_the_exposure(study, years):
    frame = rows(5)
    for model in (study.model, study.single_model):
        np.testing.assert_allclose(
            model.predict(frame.assign(years=years)), years * model.predict(frame.assign(years=1)), rtol=1e-6
        )


def test_the_score_and_the_level_hold_on_fresh_rows(study):
    fresh = rows(40_000, seed=1)
    predictions = study.model.predict(fresh)
    assert study.score.metric == "poisson_deviance"
    assert study.score.low < metrics.mean_poisson_deviance(fresh["y"], predictions) < study.score.high
    assert predictions.sum() == pytest.approx(fresh["y"].sum(), rel=0.08)
    np.testing.assert_allclose(study.model.explain(fresh[:50]).sum(axis=1), predictions[:50], atol=1e-6)


def test_parameters_say_how_to_pass_it(study):
    with pytest.warns(TunerWarning, match="sample_weight=exposure"):
        study.native_params()
    assert "y / exposure, sample_weight=exposure" in cli("show", study.name, "--params").err


@pytest.mark.parametrize(("backend", "loss"), LOG_LINKS)
def test_every_log_link_learns_the_rate_and_pastes(backend, loss, tmp_path):
    frame, fresh = amounts(), amounts(1)
    model, booster = plain_fit(frame, backend, YEARS, loss=loss)
    for each in (model, model_of(frame, backend, YEARS, loss=loss, encoding="pairs", derived="kernel")):
        assert metrics.r2_score(1000 * claim_rate(fresh) * fresh["years"], each.predict(fresh)) > 0.8
    paste, names = booster.paste(), {"X": frame.drop(columns="y"), "y": frame["y"], "new": fresh}
    exec("\n".join([paste.code, *paste.fitting_lines]), names)
    assert_alike(model.predict(fresh), names["predictions"])
    assert_alike(model.predict(fresh), run_script(training_script(booster, 1e-9), tmp_path)["fit"](frame)(fresh))


def test_rows_without_exposure_are_left_out_and_cost_nothing(study):
    frame = rows()
    frame.loc[:9, ["years", "y"]] = 0
    data = dataset(frame, **YEARS)
    assert (len(data.target), kinds(data)["no_exposure"]) == (2990, ["years"])
    assert not study.model.predict(frame[:10]).any()
    for wrong in (None, -1):
        with pytest.raises(TunerError, match="exposure 'years' must be 0 or more"):
            study.model.predict(frame.assign(years=wrong))


@pytest.mark.parametrize(
    ("changes", "settings", "message"),
    [
        ({"years": -1}, {}, "is -1 in data row 4"),
        ({"years": np.nan}, {}, "is blank in data row 4"),
        ({"years": 0, "y": 2}, {}, "can only be 0"),
        ({"y": -1}, {}, "target must be 0 or more"),
        ({}, {"task": "binary"}, "applies to a regression"),
        ({}, {"metric": "pinball"}, "predicts a mean"),
        ({}, {"metric": "gamma_deviance"}, "has zeros"),
        ({}, {"weight": "years"}, "cannot be both"),
        ({}, {"backends": ["sklearn"]}, "No backend can run"),
    ],
)
def test_bad_input_gets_one_message(changes, settings, message):
    frame = rows(300)
    for name, value in changes.items():
        frame.loc[3, name] = value
    with pytest.raises(TunerError, match=message):
        problem_of(frame, **YEARS, **settings)


@given(st.integers(0, 1000), st.floats(1.05, 1.95))
def test_the_deviances_are_scikit_learns(seed, power):
    y, p, w = np.random.default_rng(seed).gamma(2, 3, (3, 50))
    assert named_metric("gamma_deviance")(y, p, w) == pytest.approx(metrics.mean_gamma_deviance(y, p, sample_weight=w))
    y[:20] = 0
    expected = metrics.mean_tweedie_deviance(y, p, sample_weight=w, power=power)
    assert named_metric("tweedie_deviance", power=power)(y, p, w) == pytest.approx(expected)


def test_gini_orders_by_rate_and_is_twice_the_auc_less_one():
    gini, rng = named_metric("gini"), np.random.default_rng(0)
    y, p, years = (rng.random(500) < 0.3) * 1.0, rng.random(500).round(1), 2.0 ** rng.integers(-3, 1, 500)
    assert gini(y, p + y / 4) == pytest.approx(2 * metrics.roc_auc_score(y, p + y / 4) - 1)
    assert (gini(y, y, None, years), gini(y, 0.3 * years, None, years)) == pytest.approx((1, 0))
    assert problem_of(table("binary"), metric="gini")[0].n_classes == 2


@pytest.mark.slow
def test_a_champion_without_the_exposure_gives_way():
    first = tune(rows(), task="regression", metric="poisson_deviance")
    second = tune(
        rows().assign(years=lambda frame: pd.to_timedelta(365 * frame["years"], "D")), name=first.name, **YEARS
    )
    assert second.summary["promoted"]
    assert "has no exposure" in second.summary["comparison"]
    assert cli("report", first.name, "--deep").status == 0
