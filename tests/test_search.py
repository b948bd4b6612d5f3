import os

import numpy as np
import optuna
import pandas as pd
import pytest
from sklearn.metrics import f1_score, mean_squared_log_error
from support import ROOT, cli, kinds, mlflow_runs, problem_of, table, tune

from tuner import TunerError
from tuner.features.recipes import DERIVED, learn_steps
from tuner.runtime.features import apply_steps
from tuner.search.limits import member_bytes, predict_ms
from tuner.store.client import connect
from tuner.store.databases import open_storage
from tuner.training.fitting import Job, fit
from tuner.training.folds import FoldCache, training_rows
from tuner.training.stopping import Stopping

ALL = ["sklearn", "histgb", "xgboost", "lightgbm"]
COMPARED = ["backend", "state", "score", "learning_rate", "n_estimators", "max_depth"]


@pytest.fixture(scope="module")
def study():
    return tune(table(), backends=ALL, trials=16, cv=3, n_jobs=2)


def test_every_backend_and_lever_is_searched(study):
    trials = study.trials
    assert len(trials) == 16
    assert set(trials["backend"]) == set(ALL)
    assert set(trials["state"]) == {"complete", "pruned"}
    for name in ("learning_rate", "n_estimators", "max_depth", "subsample", "min_samples_leaf", "max_features", "loss"):
        assert trials[name].nunique() > 1, name


def test_the_score_holds_on_fresh_rows(study):
    assert study.trials["score"][study.trials["state"] == "pruned"].isna().all()
    fresh = table(rows=3000, seed=9)
    assert study.score.low < np.sqrt(np.mean((study.model.predict(fresh) - fresh["y"]) ** 2)) < study.score.high


@pytest.mark.slow
def test_the_same_seed_repeats_under_another_name(study):
    again = tune(table(), backends=ALL, trials=16, cv=3, n_jobs=2)
    pd.testing.assert_frame_equal(again.trials[COMPARED], study.trials[COMPARED])
    np.testing.assert_array_equal(again.model.predict(table()), study.model.predict(table()))


def test_mlflow_and_optuna_hold_every_trial(study):
    [parent], children = mlflow_runs(study.name)
    assert parent.data.metrics["score"] == study.score.value
    assert {"report.html", "report.json", "plots"} <= {a.path for a in connect().list_artifacts(study.run_id)}
    assert {run.info.run_id for run in children} == set(study.trials["run_id"])
    assert all(run.info.status == "FINISHED" for run in [parent, *children])
    assert len(connect().get_metric_history(study.trials["run_id"][0], "validation_rmse_by_round")) > 5
    stored = optuna.load_study(study_name=study.name, storage=open_storage(None))
    assert stored.best_value == study.trials["score"].min()
    assert list(stored.best_trial.intermediate_values) == [1, 2, 3, 4, 5, 6]


def test_logged_parameters_give_the_logged_score(study):
    problem, _ = problem_of(table(), cv=3)
    for row in study.trials.query("state == 'complete'").drop_duplicates("backend").itertuples():
        stored = optuna.load_study(study_name=study.name, storage=open_storage(None)).trials[row.number]
        fits = [fit(FoldCache(problem), Job(stored.params, Stopping(5000, tolerance=1e-4), fold)) for fold in range(3)]
        assert problem.loss(problem.splits.validation_rows, np.vstack([each.valid for each in fits])) == pytest.approx(
            row.score
        )


def test_a_maximised_metric_picks_the_highest():
    result = tune(table("binary"), metric="roc_auc", trials=4, pruning=False, plain=True)
    assert result.best_params["max_features"] == result.trials.loc[result.trials["score"].idxmax(), "max_features"]
    assert result.score.value > 0.9


@pytest.mark.slow
def test_grids_ranges_and_fixed_values():
    grid = tune(
        table(), sampler="grid", trials=20, space={"max_depth": [2, 4], "learning_rate": [0.1, 0.3], "subsample": 0.8}
    )
    assert sorted(zip(grid.trials["max_depth"], grid.trials["learning_rate"], strict=True)) == [
        (2, 0.1),
        (2, 0.3),
        (4, 0.1),
        (4, 0.3),
    ]
    drawn = tune(
        table(),
        sampler="random",
        trials=5,
        space={"max_depth": {"low": 2, "high": 3}, "n_estimators": 7, "loss": "huber"},
    )
    assert drawn.trials["max_depth"].between(2, 3).all()
    assert (drawn.best_params["n_estimators"], drawn.best_params["loss"]) == (7, "huber")


def test_a_backend_that_cannot_take_part_is_named():
    result = tune(table(), backends=["histgb", "lightgbm"], space={"loss": "huber"})
    assert "histgb" in next(finding.message for finding in result.findings if finding.kind == "backend_skipped")


def test_a_timed_study_gives_a_model():
    result = tune(table(), trials=None, time_budget=3, backends=ALL)
    assert result.verdict == "good"


@pytest.mark.slow
def test_a_wide_table_is_screened():
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(700, 250))).add_prefix("n")
    result = tune(table().join(noise), trials=1)
    assert (result.trials["columns"].tolist(), result.best_params["columns"]) == (["screened"], "all")
    used = result.model.importances().loc[lambda shares: shares > 0].index
    assert {"a", "b", "kind"} <= set(used)
    assert len(used) <= 30
    assert result.score.value < 0.6 * table()["y"].std()


def test_stating_max_features_leaves_no_other_feature_sampling(study):
    assert study.trials["split_features"].nunique() > 1
    assert "split_features" not in tune(table(), space={"max_features": 1.0}).trials


def test_a_budget_too_short_is_a_clear_error():
    with pytest.raises(TunerError, match="time_budget"):
        tune(table(), trials=None, time_budget=1e-4)


def test_if_every_trial_fails_the_error_says_why():
    parent = os.getpid()

    def metric(y, p):
        if os.getpid() != parent:
            raise ArithmeticError("no good")
        return np.abs(y - p).mean()

    with pytest.raises(TunerError, match="no good"):
        tune(table(), metric=metric)


@pytest.mark.slow
def test_a_crashed_worker_fails_one_trial(tmp_path):
    parent, flag = os.getpid(), tmp_path / "crashed"

    def metric(y, p):
        if os.getpid() != parent and not flag.exists():
            flag.touch()
            os._exit(1)
        return np.abs(y - p).mean()

    result = tune(table(), metric=metric, pruning=False)
    assert result.trials["state"].tolist() == ["failed", "complete", "complete"]
    assert cli("report", result.name).status == 0


def test_a_metric_by_import_path(tmp_path, monkeypatch):
    (tmp_path / "my_metrics.py").write_text("def worst(y, p):\n    return abs(y - p).max()\n")
    monkeypatch.chdir(tmp_path)
    assert tune(table(), metric="my_metrics:worst").score.metric == "worst"


def test_the_threshold_serves_the_positive_class():
    def rare(seed, rows):
        frame = table(rows=rows, seed=seed, noise=3)
        return frame.assign(y=np.where(frame["y"] > 25, "fraud", "ok"))

    model, fresh = tune(rare(0, 4000), metric="f1", positive_class="fraud").model, rare(1, 5000)
    plain = model.classes_[model.predict_proba(fresh).argmax(axis=1)]
    assert (
        f1_score(fresh["y"], model.predict(fresh), pos_label="fraud")
        > f1_score(fresh["y"], plain, pos_label="fraud") + 0.05
    )


def test_intervals_cover_fresh_rows():
    model, fresh = tune(table(rows=2000)).model, table(rows=4000, seed=1)
    lower, upper = model.predict_interval(fresh, 0.9).T
    assert 0.87 < np.mean((lower <= fresh["y"]) & (fresh["y"] <= upper)) < 0.96


@pytest.mark.parametrize("task", ["regression", "binary"])
@pytest.mark.slow
def test_monotone_constraints_hold(task):
    settings = {"metric": "mae"} if task == "regression" else {}
    result = tune(table(task), monotone={"b": 1, "c": -1}, backends=ALL, trials=8, **settings)
    assert "backend_skipped" in kinds(result)
    for name, sign in (("b", 1), ("c", -1)):
        rows = (
            table(rows=30, seed=1).loc[np.repeat(range(30), 40)].assign(**{name: np.tile(np.linspace(-4, 4, 40), 30)})
        )
        assert (sign * np.diff(result.model.raw_output(rows).reshape(30, 40)) >= -1e-6).all()


@pytest.mark.parametrize(("positive", "place"), [("no", 0), ("yes", 1)])
@pytest.mark.slow
def test_monotone_and_explain_follow_the_positive_class(positive, place):
    model = tune(table("binary"), monotone={"b": 1}, positive_class=positive).model
    rows = table(rows=1).loc[[0] * 40].assign(a=0, b=np.linspace(-4, 4, 40))
    probabilities = model.predict_proba(rows)[:, place]
    assert np.diff(probabilities).min() >= -1e-6
    assert np.ptp(probabilities) > 0.01
    log_odds = np.log(probabilities / (1 - probabilities))
    np.testing.assert_allclose(model.explain(rows, label=positive).sum(axis=1), log_odds, atol=1e-4)


def test_pairs_of_a_screened_table_are_the_same_in_training_and_prediction():
    noise = pd.DataFrame(np.random.default_rng(1).integers(8, size=(700, 250))).add_prefix("n")
    problem, _ = problem_of(table().join(noise))
    steps, rows = learn_steps(training_rows(problem, np.arange(700)), "pairs", "none", "screened")
    width, blanked = problem.matrix.shape[1], list(rows.blanked)
    changed = problem.matrix.copy()
    changed[:, blanked] = 0
    assert blanked
    np.testing.assert_array_equal(apply_steps(steps, changed)[:, width:], apply_steps(steps, problem.matrix)[:, width:])


@pytest.mark.slow
def test_the_champion_obeys_size_and_time_limits():
    model = tune(table(rows=2000), max_model_mb=0.05, max_predict_ms=50, trials=8).model
    assert sum(map(member_bytes, model.members)) <= 50_000
    assert sum(predict_ms(member, model.schema.encode(table())) for member in model.members) <= 50


@pytest.mark.parametrize("task", ["regression", "binary"])
@pytest.mark.slow
def test_ten_rows_run_and_say_how_little_they_tell(task):
    result = tune(table(task, rows=10), cv=None, backends=ALL, trials=4)
    assert "few_rows" in kinds(result)
    assert "failed" not in set(result.trials["state"])
    assert len(result.model.predict([0.1, 0.2, 0.3, "red"])) == 1


@pytest.mark.parametrize("path", sorted((ROOT / "studies").glob("*.toml")), ids=lambda path: path.stem)
@pytest.mark.slow
def test_example_studies_run(path):
    done = cli("tune", path, "--trials", 1, "--n-jobs", 1, "--cv", 2)
    assert done.status == 0, done.err
    assert "Verdict" in done.out


@pytest.mark.parametrize("task", ["regression", "multiclass"])
@pytest.mark.parametrize("column", ["kind", "a"])
@pytest.mark.slow
def test_one_column_of_either_kind_suits_every_recipe(task, column):
    space = {"derived": list(DERIVED), "encoding": ["native", "pairs"], "start": "linear"}
    result = tune(table(task)[[column, "y"]], sampler="grid", space=space, trials=8)
    assert "failed" not in set(result.trials["state"])


def test_a_users_metric_never_sees_a_value_that_it_refuses():
    result = tune(table().assign(y=lambda rows: np.exp(rows["y"] - 20)), metric=mean_squared_log_error)
    assert result.model.predict(table(seed=1)).min() >= 0
