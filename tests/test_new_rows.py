"""On later rows and new entities, the model holds up, and its scores and intervals say how well."""

import json

import mlflow
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from support import city_prices, cli, drifting, kinds, mlflow_runs, problem_of, rmse, stores, text_of, tune

import tuner
from tuner.features.recipes import learn_steps
from tuner.training.folds import training_rows


def untuned_rmse(train, new):
    inputs = pd.concat([train, new]).drop(columns="y")
    inputs = inputs.astype(dict.fromkeys(inputs.select_dtypes(exclude="number"), "category"))
    model = LGBMRegressor(verbose=-1, n_jobs=1).fit(inputs[: len(train)], train["y"])
    return np.sqrt(np.mean((model.predict(inputs[len(train) :]) - new["y"]) ** 2))


def share_held(model, rows):
    lower, upper = model.predict_interval(rows, 0.9).T
    return rows["y"].between(lower, upper).mean()


@pytest.fixture(scope="module")
def prices():
    return tune(city_prices().query("year < 2018"), trials=5, cv=None)


@pytest.fixture(scope="module")
def shops():
    return tune(stores(), trials=3)


def test_later_years_are_scored_and_a_trend_carries_forward(prices):
    earlier, later = city_prices().query("year < 2018"), city_prices().query("year >= 2018")
    assert list(prices.scores) == ["later_rows", "random_rows", "new_city"]
    assert prices.score == prices.scores["later_rows"]
    assert rmse(prices.model, later) < min(1.3 * prices.score.high, 0.85 * untuned_rmse(earlier, later))
    assert share_held(prices.model, later) > 0.85


def test_every_score_is_shown_and_logged(prices):
    page, [parent] = text_of(prices), mlflow_runs(prices.name)[0]
    assert all(rows in page for rows in ("later rows", "new rows like the table's", "rows of a new city"))
    for name, score in prices.scores.items():
        assert name.replace("_", " ") in repr(prices)
        assert score.value in parent.data.metrics.values()
    assert list(json.loads(cli("show", prices.name, "--json").out)["scores"]) == list(prices.scores)


def test_known_and_new_entities_each_get_their_own_score_and_intervals(shops):
    known, new = stores(seed=1), stores(seed=1, first=100, count=300)
    for score, rows in ((shops.score, known), (shops.scores["new_store"], new)):
        assert score.low < rmse(shops.model, rows) < score.high
        assert 0.85 < share_held(shops.model, rows) < 0.97
    assert rmse(shops.model, new) < 1.02 * untuned_rmse(stores(), new)
    assert shops.scores["new_store"].low > shops.score.high


def test_a_mixed_batch_is_scored_as_its_rows_are_alone_however_the_model_is_loaded(shops, tmp_path, monkeypatch):
    rows = stores(rows=12, first=55, count=10)
    rows.loc[0, "store"] = None
    alone = pd.concat([shops.model.predict_table(rows.loc[[place]], 0.9) for place in rows.index])
    assert cli("export", shops.name, tmp_path / "exported").status == 0
    for model in (shops.model, tuner.load(shops.name), tuner.load(tmp_path / "exported")):
        np.testing.assert_allclose(model.predict_table(rows, 0.9), alone, rtol=1e-6)
        np.testing.assert_allclose(model.explain(rows).sum(axis=1), alone["prediction"], rtol=1e-4)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", shops.summary["tracking_uri"])
    served = mlflow.pyfunc.load_model(shops.model_uri).predict(rows.drop(columns="y"))
    np.testing.assert_allclose(np.ravel(served), alone["prediction"], rtol=1e-6)
    assert shops.model.explain(rows)["store"][0] == 0


@pytest.mark.slow
def test_where_many_entities_are_rare_the_main_model_has_met_new_ones():
    def orders(seed, first):
        return pd.concat([stores(1500, seed, count=30), stores(500, seed + 1, first, 5000)])

    result, new = tune(orders(0, 100), max_members=1), stores(seed=7, first=10_000, count=3000)
    assert len(result.model.all_members) == 1
    for score, rows in ((result.score, orders(4, 20_000)), (result.scores["new_store"], new)):
        assert 0.95 * score.low < rmse(result.model, rows) < 1.05 * score.high
    assert 0.85 < share_held(tuner.load(result.name), new) < 0.95


@pytest.mark.slow
def test_a_missing_entity_is_not_a_new_one_where_it_is_common():
    frame = stores(1500)
    frame.loc[::5, "store"], frame.loc[::5, "y"] = None, frame["y"][::5] + 10
    model = tune(frame).model
    guests, new = model.predict(frame[:50].assign(store=None)), model.predict(frame[:50].assign(store="opened today"))
    assert np.mean(guests - new) > 6


@pytest.mark.slow
def test_a_size_limit_counts_the_model_of_new_entities():
    result = tune(stores(), max_model_mb=0.05, trials=4)
    assert sum(len(member.booster.content) for member in result.model.all_members) < 50_000
    assert "new_store" in result.scores or kinds(result)["score_skipped"] == ["store"]


def test_a_stated_group_in_a_panel_gets_later_rows_as_a_second_score():
    assert list(tune(city_prices(), group="city").scores) == ["new_city", "later_rows"]


def test_own_folds_that_run_forward_along_a_period_are_scored_as_later_rows():
    frame = drifting(1500).sample(frac=1, random_state=0)
    frame["day"] = frame["day"].dt.to_period("Q").astype(str)
    is_early = (frame["day"] < "2021").to_numpy()
    result = tune(frame, cv=iter([(is_early, ~is_early)]), space={"start": "linear", "derived": "none"}, max_rounds=50)
    assert next(iter(result.scores)) == "later_rows"
    sooner, later = (result.model.predict(frame.assign(day=day)).mean() for day in ("2022Q3", "2023Q3"))
    assert later > sooner + 0.8


def test_no_encoding_looks_ahead():
    frame = drifting(2000)
    changed = frame.assign(y=np.append(frame["y"][:1600], frame["y"][1600:][::-1]))

    def encodings(rows):
        problem, _ = problem_of(rows, time_column="day")
        return learn_steps(training_rows(problem, np.arange(2000)), "target", "none")[1].matrix

    np.testing.assert_allclose(encodings(frame)[:1600], encodings(changed)[:1600], atol=1e-6)
    assert not np.allclose(encodings(frame)[1900:], encodings(changed)[1900:], equal_nan=True)
