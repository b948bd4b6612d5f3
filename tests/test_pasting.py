"""What is pasted must train the model that we scored."""

import json
import pickle
import runpy
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.pipeline import Pipeline
from support import cli, kinds, mlflow_runs, shell, table, tune

import tuner
from tuner import TunerError
from tuner.backends import get_backend
from tuner.config import make_config
from tuner.data.loading import load_dataset
from tuner.losses import LOSSES
from tuner.pasting.booster import PlainBooster
from tuner.pasting.calls import built
from tuner.pasting.script import training_script
from tuner.runtime.model import Model
from tuner.search.space import Space
from tuner.training.fitting import Job, fit
from tuner.training.folds import FoldCache
from tuner.training.problem import Problem
from tuner.training.scoring import make_scorer
from tuner.training.splits import Fold, Splits
from tuner.training.stopping import Stopping

ALL = ["lightgbm", "xgboost", "histgb", "sklearn"]
every_backend = pytest.mark.parametrize("backend", ALL)
SAMPLING = {"subsample": 0.7, "max_features": 0.7, "split_features": 0.8, "min_samples_leaf": 5, "max_leaves": 12}


def plain_fit(source, backend, settings=None, **params):
    """Our model of a plain configuration on all rows, and its description for pasting."""
    config = make_config(source, {"target": "y", "backends": [backend], "plain": True} | (settings or {}))
    data = load_dataset(config)
    scorer, rows = make_scorer(config, data), np.arange(len(data.target))
    problem, space = Problem.of(data, scorer, Splits("", "given", [], rows), 3), Space(config, data, scorer)
    resolved = space.resolve(space.locate(SAMPLING) | {"learning_rate": 0.2, "n_estimators": 25} | params)
    member = fit(FoldCache(problem), Job(resolved, Stopping(25, early=False), Fold(rows))).member
    return Model(data.schema, [member], data.classes), PlainBooster(resolved, problem, data, data.source)


def output(model, rows, is_classifier):
    return model.predict_proba(rows) if is_classifier else model.predict(rows)


def assert_alike(ours, theirs, share=0.01):
    """Much closer than scores within 1% need: the typical difference is that share of the predictions' spread."""
    difference = float(np.abs(ours - theirs).mean() / ours.std(axis=0).mean())
    assert difference <= share


def assert_pastes(frame, fresh, backend, settings=None, share=0.01, **params):
    model, booster = plain_fit(frame, backend, settings, **params)
    paste, is_classifier, new = booster.paste(), model.classes is not None, fresh.drop(columns="y")
    exec(paste.code, names := {"X": frame.drop(columns="y"), "y": frame["y"]})
    assert repr(names["model"]) == repr(built(paste.estimator))
    pasted = names["model"].fit(names["X"], names["y"])
    assert b"tuner" not in pickle.dumps(pasted)
    assert_alike(output(model, new, is_classifier), output(pasted, new, is_classifier), share)
    return model, booster, pasted


def run_script(code, tmp_path):
    (tmp_path / "train.py").write_text(code, encoding="utf-8")
    return runpy.run_path(str(tmp_path / "train.py"))


def with_categories(frame):
    return frame.astype({"kind": pd.CategoricalDtype(["blue", "green", "grey", "red"])})


@pytest.mark.parametrize(
    ("backend", "loss"),
    [(name, loss) for name in ALL for loss in get_backend(name).losses if LOSSES[loss].estimates != "order"],
)
def test_the_librarys_class_repeats_our_fit_in_the_targets_units(backend, loss):
    def rows(seed):
        frame = with_categories(table(LOSSES[loss].tasks[0], seed=seed))
        frame = (
            frame.assign(y=frame["y"] == "yes") if frame["y"].dtype.kind == "O" else frame.assign(y=frame["y"] * 900)
        )
        return frame.drop(columns=["kind", "c"]) if backend == "sklearn" else frame

    model, booster, pasted = assert_pastes(rows(0), rows(1), backend, loss=loss)
    bare = type(pasted)(**json.loads(json.dumps(booster.native_params()))).fit(rows(0).drop(columns="y"), rows(0)["y"])
    new, is_classifier = rows(1).drop(columns="y"), model.classes is not None
    assert type(bare).__name__ in get_backend(backend).library.class_path(booster.data.task)
    assert_alike(output(model, new, is_classifier), output(bare, new, is_classifier))
    assert np.corrcoef(model.predict(new), rows(1)["y"])[0, 1] > 0.7


@every_backend
@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_text_columns_and_labels_get_stock_parts(backend, task, tmp_path):
    model, booster, pasted = assert_pastes(table(task), table(task, seed=1), backend)
    new, script = table(task, seed=1), training_script(booster, None)
    if task != "regression":
        assert np.mean(pasted.predict(new.drop(columns="y")) == model.predict(new)) > 0.99
    predict = run_script(script, tmp_path)["fit"](table(task))
    assert_alike(output(model, new, task != "regression"), predict(new, *[True][: task != "regression"]))
    assert len([line for line in script.splitlines() if line]) <= 50


def awkward(seed):
    rng, frame = np.random.default_rng(seed), table(rows=1200, seed=seed)
    days, shop = rng.integers(0, 900, 1200), np.minimum(rng.zipf(1.3, 1200), 5000)
    price, hours = rng.integers(500, 9000, 1200), rng.integers(0, 24, 1200)
    moments = pd.Timestamp("2020") + pd.to_timedelta(days, "D")
    effects = (moments.day_of_week > 4) + np.sin(shop) * (shop < 9) + price / 4000 + hours / 12
    columns = {
        "id": rng.permutation(1200) + 10_000 * (seed + 1),
        "day": moments.strftime("%d/%m/%Y"),
        "shop [no]": [f"s{number}" for number in shop],
        " price": [f"${value:,}" for value in price],
        "seen": moments + pd.to_timedelta(hours, "h"),
        "at": [f"{hour}:30" for hour in hours],
        "is_new": rng.random(1200) < 0.3,
        "count": pd.array(np.where(rng.random(1200) < 0.1, None, rng.integers(5, size=1200)), "Int64"),
        "b": np.where(rng.random(1200) < 0.03, "?", frame["b"].astype(str)),
        "a": np.where(rng.random(1200) < 0.02, np.inf, frame["a"]),
        "level": np.where(rng.random(1200) < 0.1, -200, rng.normal(size=1200)),
        "kind": np.where(rng.random(1200) < 0.2, frame["kind"].str.upper() + " ", frame["kind"]),
        "y": frame["y"] + effects,
    }
    return frame.assign(**columns)


@every_backend
@pytest.mark.slow
def test_awkward_columns_are_read_as_we_read_them(backend, tmp_path):
    settings = {"missing_values": [-200], "group": "none", "time_column": "none", "drop": ["id"]}
    whole = {"subsample": 1.0, "max_features": 1.0, "split_features": 1.0}
    model, booster, pasted = assert_pastes(awkward(0), awkward(1), backend, settings, 0.1, **whole)
    from_script = run_script(training_script(booster, None), tmp_path)["fit"](awkward(0))(awkward(1))
    ours = np.std(model.predict(awkward(1)) - awkward(1)["y"])
    for predictions in (pasted.predict(awkward(1)), from_script):
        assert np.std(predictions - awkward(1)["y"]) == pytest.approx(ours, rel=0.01)


_DAYS = pd.Series(pd.Timestamp("2019") + pd.to_timedelta(np.random.default_rng(0).integers(1500, size=700), "D"))
_AMOUNTS = pd.Series(np.random.default_rng(0).integers(-9000, 9000, 700))
_SPANS = pd.to_timedelta(_AMOUNTS.abs() * 50, "s")
SPELLED_COLUMNS = {
    "duration as text": _SPANS.astype(str).mask(_SPANS.index % 9 == 0, "?"),
    "accounting": _AMOUNTS.map(
        lambda value: f" $({-value:,}.00)" if value < 0 else f" ${value:,}.00 " if value > 900 else " $-   "
    ),
    "currency codes": _AMOUNTS.map("EUR {:,}".format),
    "decimals": _AMOUNTS.map(lambda value: Decimal(value) / 1000),
    "arrow": (_AMOUNTS / 8).astype("double[pyarrow]"),
    "long": _AMOUNTS + 10**18,
    "long as text": (_AMOUNTS + 10**18).astype(str),
    "tiny": _AMOUNTS * 1e-49,
    "two clusters": (_AMOUNTS / 1000).where(_AMOUNTS < 0, _AMOUNTS // 3000 + 4e12),
    "compact": _DAYS.dt.strftime("%Y%m%d").astype(int),
    "compact with blanks": _DAYS.dt.strftime("%Y%m%d").astype(float).mask(_DAYS.index % 9 == 0),
    "compact as text": _DAYS.dt.strftime("%Y%m%d"),
    "iso": _DAYS.dt.strftime("%Y-%m-%d").mask(_DAYS.index % 9 == 0, "?"),
    "day first": _DAYS.dt.strftime("%d.%m.%Y"),
    "two formats": _DAYS.dt.strftime("%d/%m/%Y").mask(_DAYS.index % 2 == 0, _DAYS.dt.strftime("%d %b %Y")),
    "day first and iso": _DAYS.dt.strftime("%d/%m/%Y").mask(_DAYS.index % 2 == 0, _DAYS.dt.strftime("%Y-%m-%d")),
    "dates": _DAYS.dt.date,
    "zoned": _DAYS.dt.tz_localize("Asia/Tokyo"),
    "quarters": _DAYS.dt.year.astype(str) + "-Q" + _DAYS.dt.quarter.astype(str),
    "durations": _DAYS - _DAYS.min(),
    "accounts": _AMOUNTS.map(lambda amount: f"(${-amount:,})" if amount < 0 else f"${amount:,}"),
    "decimal commas": _AMOUNTS.map(lambda amount: f"{amount / 7:_.2f}".replace(".", ",").replace("_", ".")),
    "percent": _AMOUNTS.map(lambda amount: f"{amount / 100}%"),
    "truth": (_AMOUNTS > 0).map({True: "TRUE", False: "false"}).mask(_DAYS.index % 9 == 0),
}


@pytest.mark.parametrize("name", SPELLED_COLUMNS)
def test_stock_steps_order_a_columns_values_as_ours_do(name):
    frame = table()[["y"]].assign(x=SPELLED_COLUMNS[name], a=table()["a"])
    model, booster = plain_fit(frame, "lightgbm", {"time_column": "none", "keep": ["x"]})
    theirs = built(booster.paste().estimator)[:-1].fit_transform(frame).astype(float)
    pd.testing.assert_frame_equal(*(pd.DataFrame(each).rank() for each in (theirs, model.schema.encode(frame))))


@every_backend
def test_many_small_categories_keep_the_seeds_choices(backend):
    def rows(seed):
        levels = np.random.default_rng(seed).choice(list("zaqm"), (700, 8), p=[0.85, 0.05, 0.05, 0.05])
        frame = table(seed=seed).join(pd.DataFrame(levels).add_prefix("k"))
        return frame.assign(y=frame["y"] + (levels == "q").sum(axis=1))

    assert_pastes(rows(0), rows(1), backend, extra_trees=True)


@every_backend
def test_weights_keep_their_scale(backend):
    frame = with_categories(table()).assign(w=np.random.default_rng(0).random(700) / 350)
    model, booster = plain_fit(frame, backend, {"weight": "w"}, l2=5.0)
    pasted = built(booster.paste().estimator)
    pasted.fit(frame, frame["y"], **{f"{pasted.steps[-1][0]}__sample_weight": frame["w"]})
    assert_alike(model.predict(frame), pasted.predict(frame))
    assert np.std(model.predict(frame) - frame["y"]) < 0.7


def test_a_files_headings_are_as_pandas_reads_them(tmp_path):
    table().rename(columns={"a": " a ", "kind": " the  kind"}).to_csv(tmp_path / "rows.csv", index=False)
    (model, booster), rows = plain_fit(tmp_path / "rows.csv", "lightgbm"), pd.read_csv(tmp_path / "rows.csv")
    assert_alike(model.predict(rows), built(booster.paste().estimator).fit(rows, rows["y"]).predict(rows))


def test_an_array_is_pasted_by_position():
    frame = table()[["y", "a", "b"]].assign(noise=np.arange(700))
    model, booster = plain_fit(frame.to_numpy(), "lightgbm", {"target": 0, "drop": [3]})
    inputs = frame.to_numpy()[:, 1:]
    assert_alike(model.predict(inputs[:, :2]), built(booster.paste().estimator).fit(inputs, frame["y"]).predict(inputs))


def test_a_script_trains_on_our_labels_and_levels_or_stops(tmp_path):
    rng, frame = np.random.default_rng(0), table("binary")
    frame["kind"] = frame["kind"].replace({"grey": "NA", "blue": "007"})
    messy = frame.assign(
        y=np.where(rng.random(700) < 0.3, frame["y"].str.title() + " ", frame["y"]),
        kind=np.where(rng.random(700) < 0.3, " " + frame["kind"].replace({"red": "RED"}), frame["kind"]),
    ).rename(columns={"a": "a'\"); import os #"})
    messy.to_csv(tmp_path / "messy.csv", index=False, sep=";")
    model, booster = plain_fit(tmp_path / "messy.csv", "lightgbm")
    script = run_script(training_script(booster, None), tmp_path)
    printed = shell(sys.executable, tmp_path / "train.py", tmp_path / "messy.csv", tmp_path / "messy.csv")
    assert printed.split() == model.predict(messy).tolist()
    with pytest.raises(ValueError, match="not in list"):
        script["fit"](messy.assign(y=messy["y"].mask(messy.index == 3, "maybe")))


@pytest.fixture(scope="module")
def study():
    return tune(with_categories(table()), backends=ALL, trials=7, n_jobs=2)


def test_the_single_model_is_the_best_plain_booster(study):
    frame, new = with_categories(table()), with_categories(table(seed=1)).drop(columns="y")
    plain = study.trials.query("plain and state == 'complete'")
    best = plain.loc[plain["score"].idxmin()]
    assert set(plain["backend"]) == set(ALL)
    assert all(best[name] == value for name, value in study.best_params.items() if name != "n_estimators")
    assert_alike(
        study.single_model.predict(new), study.estimator().fit(frame.drop(columns="y"), frame["y"]).predict(new)
    )
    assert isinstance(study.estimator("lightgbm"), LGBMRegressor)
    assert isinstance(study.estimator("sklearn"), Pipeline)
    assert study.estimator("lightgbm").get_params().items() >= study.native_params("lightgbm").items()


def test_the_leaderboard_holds_on_fresh_rows(study):
    board, frame, fresh = study.leaderboard.set_index("model"), table(), table(rows=3000, seed=1)
    assert {"champion", *ALL, "constant", "untuned LightGBM"} <= set(board.index)
    assert board.loc["champion", "score"] == study.score.value
    np.testing.assert_allclose(board["gain"], board["score"] - study.score.value, atol=1e-9)
    for backend in ALL:
        pasted = study.estimator(backend).fit(with_categories(frame).drop(columns="y"), frame["y"])
        errors = pasted.predict(with_categories(fresh).drop(columns="y")) - fresh["y"]
        # Each of the two folds' models had half of the rows.
        assert 0.7 < np.sqrt(np.mean(errors**2)) / board.loc[backend, "score"] < 1


def test_the_call_is_in_the_summary_the_report_mlflow_and_the_shell(study):
    call, [parent] = f"{type(study.estimator()).__name__}(", mlflow_runs(study.name)[0]
    for text in (repr(study), study.report_path.read_text(), parent.data.tags["mlflow.note.content"]):
        assert call in text or "make_pipeline(" in text
    assert parent.data.metrics["gain_over_single"] == study.leaderboard["gain"][1]
    assert json.loads(cli("show", study.name, "--params").out) == study.native_params()
    assert json.loads(cli("show", study.name, "--params", "--backend", "xgboost").out) == study.native_params("xgboost")
    assert "Did you mean" in cli("show", study.name, "--params", "--backend", "xgbost").err
    assert pickle.loads(pickle.dumps(study)).native_params() == study.native_params()


@pytest.mark.slow
def test_plain_spends_the_whole_study_on_plain_boosters_and_takes_the_alias():
    first = tune(table(), space={"start": ["linear", "constant"]}, trials=3)
    result = tune(table(), name=first.name, space={"start": ["linear", "constant"]}, trials=5, plain=True)
    assert result.trials["plain"][3:].all()
    np.testing.assert_array_equal(result.model.predict(table()), result.single_model.predict(table()))
    np.testing.assert_array_equal(tuner.load(first.name).predict(table()), result.model.predict(table()))
    with pytest.raises(TunerError, match="plain booster has start"):
        tune(table(), plain=True, space={"start": "linear"})


def test_best_params_and_other_growth_serve_as_candidates(study):
    candidates = [
        study.best_params,
        {"backend": "xgboost", "xgboost": {"grow_policy": "depthwise"}},
        {"backend": "xgboost"},
    ]
    trials = tune(with_categories(table()), backends=ALL, candidates=candidates, trials=3, max_rounds=30).trials
    assert trials.loc[0, list(study.best_params)].to_dict() == study.best_params
    assert trials["xgboost.grow_policy"][1:].tolist() == ["depthwise", "lossguide"]


def test_a_space_without_plain_boosters_still_yields_one():
    result = tune(table(), space={"start": "linear"}, max_members=1)
    assert set(result.trials["start"]) == {"linear"}
    assert (len(result.trials), result.best_params["start"]) == (2, "constant")
    assert len(result.model.members[0].features.start.columns)
    pasted = result.estimator().fit(table().drop(columns="y"), table()["y"])
    assert_alike(tuner.load(result.name, single=True).predict(table()), pasted.predict(table()))


def test_a_tuned_threshold_is_pasted_too():
    frame = table(rows=2000, noise=2).assign(y=lambda rows: np.where(rows["y"] > 24, "rare", "common"))
    result = tune(frame, metric="f1", backends=["xgboost"], trials=1)
    pasted = result.estimator().fit(frame.drop(columns="y"), frame["y"])
    assert pasted.threshold < 0.5
    assert np.mean(pasted.predict(frame) == result.single_model.predict(frame)) > 0.998


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.slow
def test_among_many_classes_the_single_model_has_the_pasted_labels(plain):
    frame = table(rows=1500, noise=1.5).assign(y=lambda rows: np.digitize(rows["y"], [16.5, 24]))
    result = tune(frame, metric="balanced_accuracy", trials=1, plain=plain, max_rounds=60)
    pasted = result.estimator().fit(frame, frame["y"]).predict(frame)
    np.testing.assert_array_equal(tuner.load(result.name, single=True).predict(frame), pasted)
    assert (result.model.predict(frame) == pasted).all() == plain


@every_backend
def test_the_call_cleans_the_target_as_we_did(backend):
    frame = table("binary")
    frame["y"] = (
        frame["y"].mask((frame.index % 9 == 0) & (frame["y"] == "yes"), "Yes ").mask(frame.index % 20 == 1, "?")
    )
    model, _, pasted = assert_pastes(frame, table("binary", seed=1), backend)
    assert pasted.classes_.tolist() == model.classes == ["no", "yes"]


@pytest.mark.slow
def test_a_relative_metric_gets_a_loss_that_needs_no_logarithm():
    frame = table().assign(y=lambda rows: np.exp(rows["y"] - 15))
    result = tune(frame, metric="rmsle")
    assert result.best_params["loss"] == "gamma"
    assert_alike(result.single_model.predict(frame), result.estimator().fit(frame, frame["y"]).predict(frame))


def test_a_backend_without_a_class_says_so():
    result = tune(table(), backends=["reference"], trials=1, max_rounds=5)
    assert "no_plain_booster" not in kinds(result)
    with pytest.raises(TunerError, match="Add one, such as lightgbm"):
        result.native_params()
